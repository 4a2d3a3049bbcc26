"""The one error that users can mend, and the words that messages are made of."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import SupportsInt


class InputError(ValueError):
    """Bad data, options or files. The message names the cause and, where it can, the fix."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message about a mistyped name, or nothing.

    >>> suggestion("Levl", ["flow", "level"])
    " Did you mean 'level'?"
    """
    folded = {option.casefold(): option for option in known}
    nearest = get_close_matches(name.casefold(), folded, n=1)
    return f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""


def in_words(items: Iterable[str], most: int = 30, word: str = "and") -> str:
    """
    >>> in_words("abc"), in_words("abcd", most=2), in_words("ab", word="or")
    ('a, b and c', 'a, b and 2 more', 'a or b')
    """
    if len(items := list(items)) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def listed(names: Iterable[str], most: int = 6) -> str:
    """Some names in quotes, for a message.

    >>> listed(["year", "month", "day"])
    "'year', 'month' and 'day'"
    """
    return in_words(map(shown, names), most)


def shown(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def counted(count: SupportsInt, thing: str) -> str:
    return f"{int(count):,} {thing}{'' if int(count) == 1 else 's'}"


def number(value: float) -> str:
    """Three significant digits, without an exponent where people wouldn't write one.

    >>> number(0.5), number(1234.5), number(0.000012)
    ('0.500', '1,234', '1.20e-05')
    """
    return f"{value:,.0f}" if 99.95 <= abs(value) < 1e9 else f"{value:#.3g}"


def percent(share: float) -> str:
    """With more digits near either end, so that a few mistakes never read as none.

    >>> percent(0.256), percent(0.04), percent(0.982), percent(0.9996), percent(1)
    ('26%', '4%', '98.2%', '99.96%', '100%')
    """
    nearest = min(share, 1 - share)
    digits = 0 if nearest >= 0.1 else 1 if nearest >= 0.001 else 3
    return f"{round(100 * share, digits):g}%"


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."

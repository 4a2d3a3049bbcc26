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


def listed(names: Iterable[str], most: int = 6) -> str:
    """Some names, for a message."""
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(shown, names[:most])) + more


def together(names: Iterable[str]) -> str:
    """
    >>> together(["year", "month", "day"])
    "'year', 'month' and 'day'"
    """
    *others, last = map(shown, names)
    return f"{', '.join(others)} and {last}" if others else last


def shown(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def counted(count: SupportsInt, thing: str) -> str:
    return f"{int(count):,} {thing}{'' if int(count) == 1 else 's'}"


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."

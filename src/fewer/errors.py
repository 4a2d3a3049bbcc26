"""The one error that users can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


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

"""The terminal, set up so that users' text stays text."""

import sys
import unicodedata
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console


def plain(text: str) -> str:
    r"""`text` with control characters spelled out, so that a name can't steer the terminal.

    >>> print(plain("Temp °C\x1b[2J"))
    Temp °C\x1b[2J
    """
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cf") else c for c in text)


def say(message: str) -> None:
    """Print a one-line message for the user on stderr."""
    print(plain(message), file=sys.stderr, flush=True)


def console(stderr: bool = False) -> "Console":
    """A Rich console that reads no markup. Pass names through `plain` first."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)

"""The terminal, set up so that users' text stays text."""

import sys
import unicodedata
from collections.abc import Iterable, Sequence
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


def print_table(texts: Sequence[str], numbers: Sequence[str], rows: Iterable[list[str]]) -> None:
    """Print columns of text, then columns of numbers, under these heads."""
    from rich import box
    from rich.table import Column, Table

    columns = [Column(head, overflow="fold") for head in texts]
    columns += [Column(head, justify="right", no_wrap=True) for head in numbers]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(plain, row))
    terminal = console()
    if not terminal.is_terminal:
        terminal.width = 10_000  # in a pipe, a long name should stay on one line
    terminal.print(table)
    print()

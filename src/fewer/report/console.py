"""The terminal, set up so that users' text stays text."""

import os
import shlex
import sys
import unicodedata
from collections.abc import Iterable, Sequence


def plain(text: str) -> str:
    r"""`text` with control characters spelled out, so that a name can't steer the terminal.

    >>> print(plain("Temp °C\x1b[2J"))
    Temp °C\x1b[2J
    """
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cf") else c for c in text)


def command_line() -> str:
    """The command that is running, as it could be typed again."""
    return shlex.join(["fewer", *sys.argv[1:]])


def say(message: str) -> None:
    """Print a one-line message for the user on stderr."""
    print(plain(message), file=sys.stderr, flush=True)


def print_line(text: str, colour: str | None = None, bold: bool | None = None) -> None:
    """Print on stdout, in colour if that is a terminal and its user doesn't mind."""
    import typer  # not for those who only use the library

    typer.secho(plain(text), fg=None if os.environ.get("NO_COLOR") else colour, bold=bold)


def print_table(texts: Sequence[str], numbers: Sequence[str], rows: Iterable[list[str]]) -> None:
    """Print columns of text, then columns of numbers, under these heads."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(plain(head), overflow="fold") for head in texts]
    columns += [Column(plain(head), justify="right", no_wrap=True) for head in numbers]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(plain, row))
    terminal = Console(markup=False, emoji=False, highlight=False)
    if not terminal.is_terminal:
        terminal.width = 10_000  # in a pipe, a long name should stay on one line
    terminal.print(table)
    print()

"""The `fewer` command. Each command imports the library only once its options are parsed."""

import atexit
import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

import fewer
from fewer.cli.compare import compare
from fewer.cli.demo import demo
from fewer.cli.evaluate import evaluate
from fewer.cli.export import export
from fewer.cli.map import draw_map
from fewer.cli.predict import predict
from fewer.cli.screen import screen
from fewer.cli.select import select
from fewer.cli.select_help import SelectHelp
from fewer.cli.stream import stream
from fewer.errors import InputError
from fewer.report.console import say

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo)
app.command(cls=SelectHelp)(select)
app.command()(predict)
app.command()(evaluate)
app.command()(compare)
app.command()(screen)
app.command("map")(draw_map)
app.command()(stream)
app.command()(export)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"fewer {fewer.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Which of my sensors do I need, and what is the small model that uses them?"""


class _Messages(logging.Handler):
    """A command may pass over the same rows several times, but says each thing once in a row."""

    last = ""

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) != self.last:
            say(message)
        self.last = message


def main() -> None:
    # fewer runs its own threads; idle BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing makes many objects and no garbage; collecting it would cost a tenth of a short run.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    for output in sys.stdout, sys.stderr:
        if isinstance(output, io.TextIOWrapper):
            # A file or a pipe gets UTF-8, which fewer reads back. A terminal shows what it can.
            encoding = None if output.isatty() else "utf-8"
            output.reconfigure(encoding=encoding, errors="backslashreplace")
    logging.getLogger("fewer").addHandler(_Messages())
    try:
        app(prog_name="fewer")
    except InputError as error:
        say(f"Error: {error}")
        sys.exit(2)
    except OSError as error:
        say(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
        sys.exit(2)

"""`fewer stream`: forecast row by row while learning."""

from __future__ import annotations

import csv
import io
import math
import os
import select
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from fewer.errors import InputError
from fewer.report.console import plain, say

if TYPE_CHECKING:
    from fewer.streaming import Forecaster
    from fewer.streaming.keeper import Keeper
    from fewer.streaming.lines import Lines

REPEATS = 5  # lines running on which one complaint is printed


def stream(
    target: Annotated[str, Option(metavar="COL", help="The column to forecast.")],
    file: Annotated[Path, Argument(metavar="[FILE]", help="Delimited text; - is stdin.")] = Path(
        "-"
    ),
    horizon: Annotated[int, Option(metavar="H", help="Forecast this many rows ahead.")] = 1,
    period: Annotated[
        int | None, Option(metavar="N", help="The length of a known cycle, in rows.")
    ] = None,
    state: Annotated[
        Path | None, Option(metavar="FILE", help="Resume from this file, and keep it up to date.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COL", help="Not an input (repeatable).")
    ] = None,
    missing: Annotated[
        list[float] | None,
        Option(metavar="VALUE", help="A number that stands for no reading (repeatable)."),
    ] = None,
    columns: Annotated[
        str, Option(metavar="A,B,C", help="Names for lines without a header.", show_default=False)
    ] = "",
    decimal: Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")] = None,
    encoding: Annotated[str, Option(metavar="NAME", help="The text's encoding.")] = "utf-8",
) -> None:
    """Forecast a column row by row, choosing terms and learning weights on the way.

    Prints a header, then one line as each row arrives: the forecast for H rows later.
    """
    from fewer.streaming import Forecaster
    from fewer.streaming.keeper import Keeper, Stopped, resume
    from fewer.streaming.lines import Lines

    forecaster = resume(state, Forecaster(period, horizon, target))
    names = [name.strip() for name in columns.split(",")] if columns else []
    keeper, status = Keeper(forecaster, state), 0
    with _open(file, encoding) as text:
        lines = Lines(text, target, ignore or (), names, missing or (), decimal)
        if absent := [name for name in forecaster.inputs if name not in lines.inputs]:
            raise InputError(
                f"{state} was made with the input {absent[0]!r}, which is absent or ignored now. "
                "Give that column, or name another --state."
            )
        lines.numeric.update(forecaster.inputs)
        tally: Counter[str] = Counter()
        try:
            with keeper.running():
                csv.writer(sys.stdout, lineterminator="\n").writerow([plain(target)])
                sys.stdout.flush()
                _forecast(lines, forecaster, keeper, tally)
        except Stopped as stop:
            status = 128 + stop.args[0]
        except BrokenPipeError:
            # Python flushes once more at exit, and would complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return
    if not (status or forecaster.rows):
        raise InputError("There are no rows after the header.")
    if not status and math.isnan(forecaster.forecast()):
        raise InputError(f"The column {target!r} holds no numbers.")
    _summarise(forecaster, lines, tally)
    raise typer.Exit(status)


def _open(file: Path, encoding: str) -> io.TextIOWrapper:
    source = sys.stdin.buffer if str(file) == "-" else file.open("rb")
    try:
        return io.TextIOWrapper(source, encoding, errors="replace")
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}.") from None


def _forecast(lines: Lines, forecaster: Forecaster, keeper: Keeper, tally: Counter[str]) -> None:
    runs: dict[str, int] = {}
    for row in lines:
        runs = {complaint: runs.get(complaint, 0) + 1 for complaint in row.complaints}
        for complaint, run in runs.items():
            if run <= REPEATS:
                more = " Not repeated while it lasts." if run == REPEATS else ""
                say(f"Line {row.line}: {complaint}.{more}")
        # A row is learned and printed as one step, so wait for a slow reader before it starts.
        with suppress(OSError, ValueError):
            select.select([], [sys.stdout], [])
        with keeper:
            if not row.blank:
                forecaster.learn_one(row.target, row.inputs)
            tally["lines"] += 1
            tally["faulty"] += bool(runs)
            sys.stdout.write(f"{forecaster.forecast()}\n")
            sys.stdout.flush()


def _summarise(forecaster: Forecaster, lines: Lines, tally: Counter[str]) -> None:
    say(f"Lines read: {tally['lines']:,}. With a missing or unreadable value: {tally['faulty']:,}.")
    if unused := [name for name in lines.inputs if name not in lines.numeric]:
        say(f"Not used, as they held no numbers: {', '.join(unused)}.")
    say(f"Rows so far: {forecaster.rows:,}. Spikes not learned from: {forecaster.spikes:,}.")
    naive = forecaster.errors
    if not math.isnan(error := naive.pop("forecast")):
        others = ", ".join(f"{value:.6g} for the {name}" for name, value in naive.items())
        say(f"RMS error: {error:.6g}. Naive forecast: {others}.")
    formulas = forecaster.formulas()
    say("Terms in use:")
    for formula in dict.fromkeys(formulas):
        places = [str(place) for place, other in enumerate(formulas) if other == formula]
        where = f"at position {', '.join(places)}: " if len(places) < len(formulas) else ""
        say(f"  {where}{formula}")

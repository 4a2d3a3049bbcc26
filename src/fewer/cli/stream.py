"""`fewer stream`: forecast row by row while learning."""

from __future__ import annotations

import csv
import math
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from fewer.cli.checkpoint import Checkpoint
from fewer.errors import InputError
from fewer.report.console import plain, say
from fewer.storage import locked

if TYPE_CHECKING:
    from fewer.files.lines import FaultLog, LineReader
    from fewer.streaming import Forecaster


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
        list[str] | None,
        Option(metavar="VALUE", help="A value that stands for no reading (repeatable)."),
    ] = None,
    columns: Annotated[
        str, Option(metavar="A,B,C", help="Names for lines without a header.", show_default=False)
    ] = "",
    decimal: Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="The text's encoding.")] = None,
) -> None:
    """Forecast a column row by row, choosing terms and learning weights on the way.

    Prints a header, then one line as each row arrives: the forecast for H rows later.
    """
    from fewer.files.lines import FaultLog, LineReader, open_lines
    from fewer.files.request import Options, Request
    from fewer.streaming import Forecaster

    options = Options.parse(
        ignore=ignore, missing=missing, columns=columns or None, decimal=decimal, encoding=encoding
    )
    with locked(state) if state else nullcontext(), open_lines(file, options.encoding) as text:
        forecaster = _resume(state, Forecaster(period, horizon, target))
        reader = LineReader(text, Request((target,), given=options), known=forecaster.inputs)
        _check_columns(reader, forecaster, state)
        checkpoint, faults = Checkpoint(state, forecaster.save), FaultLog()
        with checkpoint.running():
            csv.writer(sys.stdout, lineterminator="\n").writerow([plain(target)])
            sys.stdout.flush()
            for record in reader:
                with checkpoint:
                    faults.add(record)
                    if record.is_row:
                        forecaster.learn_one(record.numbers.pop(target, None), record.numbers)
                    sys.stdout.write(f"{forecaster.forecast()}\n")
                    sys.stdout.flush()
    if checkpoint.pipe_closed:
        return
    if not checkpoint.signal and math.isnan(forecaster.forecast()):
        raise InputError(f"There are no rows after the header, or {target!r} holds no numbers.")
    _summarise(forecaster, reader, faults)
    raise typer.Exit(checkpoint.exit_status)


def _resume(path: Path | None, wanted: Forecaster) -> Forecaster:
    """The forecaster saved at `path` if it has the settings of `wanted`, or `wanted` if none is."""
    if path is None or not path.exists():
        return wanted
    saved = wanted.load(path)
    for option, was, now in [
        ("target", saved.target, wanted.target),
        ("horizon", saved.horizon, wanted.horizon),
        ("period", saved.period, wanted.period),
    ]:
        if str(was).casefold() != str(now).casefold():
            made = f"without --{option}" if was is None else f"with --{option} {was}"
            raise InputError(f"{path} was made {made}. Do the same, or name another --state.")
    return saved


def _check_columns(reader: LineReader, forecaster: Forecaster, state: Path | None) -> None:
    columns = set(reader.columns)
    if absent := [name for name in forecaster.inputs if name not in columns]:
        raise InputError(
            f"{state} was made with the input {absent[0]!r}, which is absent or ignored now. "
            "Give that column, or name another --state."
        )


def _summarise(forecaster: Forecaster, reader: LineReader, faults: FaultLog) -> None:
    say(f"Lines read: {faults.lines:,}. With a missing or unreadable value: {faults.faulty:,}.")
    if reader.unused:
        say(f"Not used, as they held no numbers: {', '.join(reader.unused)}.")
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

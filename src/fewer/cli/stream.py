"""`fewer stream`: forecast row by row while learning."""

from __future__ import annotations

import csv
import math
import sys
from collections import deque
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer
from typer import Argument, Option

from fewer.cli.checkpoint import Checkpoint
from fewer.errors import InputError
from fewer.report.console import plain, say
from fewer.storage import locked

if TYPE_CHECKING:
    from fewer.files.lines import LineReader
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
    quantile: Annotated[
        float | None,
        Option(metavar="Q", help="Print a value that the target stays under this often, as 0.99."),
    ] = None,
    formulas: Annotated[
        bool, Option("--formulas", help="End the summary with the formulas in use.")
    ] = False,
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
    from fewer.files.formats.decoding import open_lines
    from fewer.files.lines import LineReader
    from fewer.files.request import Options, Request
    from fewer.streaming import Forecaster

    options = Options.parse(
        ignore=ignore, missing=missing, columns=columns or None, decimal=decimal, encoding=encoding
    )
    request = Request((target,), given=options)
    with locked(state) if state else nullcontext(), open_lines(file, request) as lines:
        forecaster = _resume(state, Forecaster(period, horizon, target))
        answer = forecaster.forecast(quantile)
        reader = LineReader(lines, request, known=forecaster.inputs)
        _check_columns(reader, forecaster, state)
        checkpoint = Checkpoint(state, forecaster.save)
        overflows = _Overflows(horizon)
        with checkpoint.running():
            csv.writer(sys.stdout, lineterminator="\n").writerow([plain(target)])
            sys.stdout.flush()
            for record in reader:
                with checkpoint:
                    if record.kind != "blank":
                        numbers = cast(dict[str, float], record.readings)  # none is a category
                        reading = numbers.pop(target, math.nan)
                        forecaster.learn_one(reading, numbers)
                        answer = forecaster.forecast(quantile)
                        if quantile is not None:
                            overflows.add(reading, answer)
                    sys.stdout.write(f"{answer}\n")
                    sys.stdout.flush()
    if checkpoint.pipe_closed:
        return
    if not checkpoint.signal and math.isnan(answer):
        raise InputError(f"There are no rows after the header, or {target!r} holds no numbers.")
    _summarise(forecaster, reader)
    if overflows.judged:
        share = overflows.above / overflows.judged
        say(f"The target was above its {quantile:g} quantile on {share:.2%} of the rows.")
    if formulas:
        _say_formulas(forecaster)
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
    from fewer.streaming.dictionary import check_input_count

    columns = set(reader.columns)
    check_input_count(len(columns) - 1)
    if absent := [name for name in forecaster.inputs if name not in columns]:
        raise InputError(
            f"{state} was made with the input {absent[0]!r}, which is absent or ignored now. "
            "Give that column, or name another --state."
        )


def _summarise(forecaster: Forecaster, reader: LineReader) -> None:
    say(f"Lines read: {reader.count:,}. With a missing or unreadable value: {reader.faulty:,}.")
    if reader.unused:
        say(f"Not used, as they held no numbers: {', '.join(reader.unused)}.")
    say(f"Rows so far: {forecaster.rows:,}. Spikes not learned from: {forecaster.spikes:,}.")
    naive = forecaster.errors
    if not math.isnan(error := naive.pop("forecast")):
        others = ", ".join(f"{value:.6g} for the {name}" for name, value in naive.items())
        say(f"RMS error: {error:.6g}. Naive forecast: {others}.")


def _say_formulas(forecaster: Forecaster) -> None:
    formulas = forecaster.formulas()
    say("Terms in use:")
    for formula in dict.fromkeys(formulas):
        places = [str(place) for place, other in enumerate(formulas) if other == formula]
        where = f"at position {', '.join(places)}: " if len(places) < len(formulas) else ""
        say(f"  {where}{formula}")


class _Overflows:
    """Counts the rows on which the target passed the value that was printed for it."""

    def __init__(self, horizon: int) -> None:
        self.judged = self.above = 0
        self._printed = deque([math.nan] * horizon, maxlen=horizon)

    def add(self, reading: float, printed: float) -> None:
        if not math.isnan(excess := reading - self._printed[0]):
            self.judged += 1
            self.above += excess > 0
        self._printed.append(printed)

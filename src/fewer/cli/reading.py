"""The options for reading files, which every command that takes whole files shares."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from fewer.errors import InputError

Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        help="CSV and its kin, JSON Lines, xlsx, Parquet, MATLAB, TDMS or MDF, or folders of them.",
        show_default=False,
    ),
]
Targets = Annotated[
    list[str] | None,
    typer.Option("--target", metavar="COL", help="A column to predict. Repeatable."),
]

_OPTIONS: list[tuple[str, Any, str | None, str]] = [
    ("recording", str, "COL", "Rows that share this value form a recording."),
    ("time", str, "COL", "Orders the rows; never an input. A date-time column is found by itself."),
    ("ignore", list[str], "COL", "Not an input. Repeatable."),
    ("missing", list[str], "VALUE", "A value that stands for no reading, or none. Repeatable."),
    ("columns", str, "A,B,C", "Names for a file without a header."),
    ("long", str, "NAME:VALUE", "One row per reading: make a column for each sensor in NAME."),
    ("step", str, "TIME", "Means on a grid with this time between rows, as 10min or 600."),
    ("angle", list[str], "COL[:PERIOD]", "A column that wraps around, at 360 if left out."),
    ("tabular", bool, None, "Rows are independent, not a time series."),
    ("as_is", bool, None, "Set no label, reading or row aside, and change none."),
    ("target_from", str, "file|folder", "The class is the name of each file, or of its folder."),
    ("encoding", str, "NAME", "The text's encoding, such as cp1251."),
    ("decimal", str, "MARK", "The decimal mark: a point or a comma."),
    ("date_format", str, "FORMAT", "How dates are written, such as %d/%m/%Y."),
    ("zone", str, "NAME", "The zone of dates that name none, such as Europe/Rome."),
    ("sheet", str, "NAME", "The sheet of a workbook."),
]


def target_names(targets: list[str] | None, reading: dict[str, Any]) -> list[str]:
    if not targets and "target_from" not in reading:
        raise InputError(
            "Missing option '--target'. Name the column to predict, or take classes from the "
            "names of the files with --target-from. Without a target, select takes --all."
        )
    return targets or []


def _angle(text: str) -> tuple[str, float]:
    """
    >>> _angle("heading:6.28"), _angle("mast:wind")
    (('heading', 6.28), ('mast:wind', 360.0))
    """
    name, _, period = text.rpartition(":")
    try:
        return (name, float(period)) if name else (text, 360.0)
    except ValueError:
        return text, 360.0


def _parameter(name: str, kind: Any, metavar: str | None, text: str) -> inspect.Parameter:
    option = typer.Option("--" + name.replace("_", "-"), metavar=metavar, help=text)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the reading options to a command, whose parameter `reading` gets those given."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        values = {name: arguments.pop(name, None) for name, *_ in _OPTIONS}
        given = {name: value for name, value in values.items() if value not in (None, [])}
        if "angle" in given:
            given["angles"] = dict(map(_angle, given.pop("angle")))
        command(**arguments, reading=given)

    own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [p for p in own if p.name != "reading"] + [_parameter(*row) for row in _OPTIONS]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run

"""`fewer map`."""

import itertools
import json
from pathlib import Path
from typing import Annotated, Any

import typer

from fewer.cli.reading import Files, with_reading_options
from fewer.errors import InputError
from fewer.report.console import say
from fewer.storage import write_atomically


@with_reading_options
def draw_map(
    files: Files,
    reading: dict[str, Any],
    targets: Annotated[
        list[str] | None,
        typer.Option("--target", metavar="COL", help="A target, to leave off the map. Repeatable."),
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="distance|angle", help="What stands for a correlation.")
    ] = "distance",
    dimensions: Annotated[int, typer.Option(metavar="2|3", help="A flat map, or one to turn.")] = 2,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.html", help="Default: a new fewer-map-N.html; none with --json."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the points as JSON.")] = False,
) -> None:
    """Draw the inputs so that correlated ones lie close.

    FILE holds readings, or a correlation matrix.
    """
    if out is not None and out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The map is a web page, so --out must end in .html, unlike {out}.")
    from fewer.files import read
    from fewer.report.map import correlation_map, map_page, print_map

    table = read(files, targets or [], **reading)
    say(table.summary())
    found = correlation_map(table.X, method, dimensions, repair=not reading.get("as_is"))
    if out is not None or not as_json:
        out = out or _unused_name()
        write_atomically(out, map_page(found))
        say(f"Wrote {out}.")
    if as_json:
        print(json.dumps(found.to_dict(), allow_nan=False))
    else:
        print_map(found)


def _unused_name() -> Path:
    paths = (Path(f"fewer-map-{number}.html") for number in itertools.count(1))
    return next(path for path in paths if not path.exists())

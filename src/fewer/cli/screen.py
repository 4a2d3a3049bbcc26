"""`fewer screen`."""

import json
from typing import Annotated, Any

import typer

from fewer.cli.reading import Files, Targets, target_names, with_reading_options
from fewer.report.console import say


@with_reading_options
def screen(
    files: Files,
    reading: dict[str, Any],
    targets: Targets = None,
    classes: Annotated[
        bool,
        typer.Option("--classes", help="The target's numbers are codes. Text needs no option."),
    ] = False,
    max_lag: Annotated[
        str | None,
        typer.Option(
            metavar="ROWS", help="The longest delay to try, in rows or as 1h. Default: 30."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Seeds the sign flips.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Test each input against chance, and group the redundant ones."""
    from fewer import screening
    from fewer.files import read
    from fewer.report.screening import print_screen, screen_as_dict

    table = read(files, target_names(targets, reading), classes=classes, **reading)
    say(table.summary())
    tabular = reading.get("tabular", False)
    result = screening.screen(
        table.X,
        table.y,
        table.groups,
        tabular=tabular,
        classes=classes,
        max_lag=max_lag,
        repair=not reading.get("as_is"),
        random_state=seed,
    )
    if as_json:
        print(json.dumps(screen_as_dict(result), allow_nan=False))
    else:
        print_screen(result)

"""`fewer export`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from fewer.cli.predict import ModelPath
from fewer.report.console import say


def export(
    model: ModelPath,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the two files.")] = Path("."),
    name: Annotated[
        str, Option(metavar="PREFIX", help="Of the files, and of the names in them.")
    ] = "fewer_model",
    as_json: Annotated[bool, Option("--json", help="Print the sizes as JSON.")] = False,
) -> None:
    """Write a saved model as C source for a microcontroller."""
    from fewer.export import source
    from fewer.predictor.model_file import ModelFile

    needs = source.export(ModelFile.load(model).predictor, out, name)
    if as_json:
        print(json.dumps(asdict(needs)))
    else:
        print(f"Flash: at most {needs.flash:,} bytes of code and constants (Cortex-M4, libm aside)")
        print(f"RAM:   at most {needs.ram:,} bytes of state and stack")
        print(f"Work:  about {needs.operations:,} floating-point operations per step")
    say(f"Saved {name}.h and {name}.c in {out}")

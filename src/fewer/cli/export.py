"""`fewer export`"""

import json
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fewer.cli.predict import ModelPath
from fewer.cli.reading import with_reading_options
from fewer.errors import InputError
from fewer.report.console import say

Kind = StrEnum("Kind", ["c", "arduino", "fmu"])
_WRITTEN = {"c": "{0}.h and {0}.c", "arduino": "the library {0}", "fmu": "{0}.fmu"}
_UNO_FLASH, _UNO_RAM = 32_256 - 4096, 2048 - 320  # less what the sketch and Serial take


@with_reading_options
def export(
    model: ModelPath,
    reading: dict[str, Any],
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[FILE]...", help="Readings on which --integer measures its rounding."),
    ] = None,
    kind: Annotated[
        Kind, Option("--as", help="Two C files, an Arduino library, or an FMI co-simulation unit.")
    ] = Kind.c,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write in.")] = Path("."),
    name: Annotated[
        str, Option(metavar="PREFIX", help="Of the files, and of the names in them.")
    ] = "fewer_model",
    integer: Annotated[
        bool, Option("--integer", help="For chips without a floating-point unit.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print the sizes as JSON.")] = False,
) -> None:
    """Write a saved model as C, for a microcontroller, a simulator or a PLC."""
    from fewer.export.cadence import Cadence
    from fewer.export.rounding import excerpt_of
    from fewer.export.saved import export_saved
    from fewer.files.reader import read_as
    from fewer.predictor.model_file import ModelFile

    if files and not integer:
        raise InputError("Files serve only to measure the rounding of --integer. Leave them out.")
    if kind is Kind.fmu and out.suffix == ".fmu":
        raise InputError(f"--out names a folder. For {out.name}, pass --name {out.stem} instead.")
    saved, rows = ModelFile.load(model), None
    if files:
        predictor = saved.predictor
        table = read_as(files, predictor.request(saved.reading, labelled=False, **reading))
        rows = excerpt_of(predictor, predictor.arrange_table(table))
    done = export_saved(saved, out, name, integer, kind.value, rows)
    if as_json:
        print(json.dumps(asdict(done)))
    else:
        arithmetic = "integer" if integer else "floating-point"
        print(f"Flash: at most {done.flash:,} bytes of code and constants (Cortex-M4, libm aside)")
        print(f"       at most {done.program:,} bytes as a linked program (AVR or Cortex-M)")
        print(f"RAM:   at most {done.ram:,} bytes of state and stack")
        print(f"Work:  about {done.operations:,} {arithmetic} operations per step")
        if done.rounding:
            print(f"Rounding {done.rounding.describe()}")
        print(Cadence.of(saved.predictor, saved.reading).describe())
    if kind is Kind.fmu:
        say("Its binary is for this kind of machine. Elsewhere, build it from the sources inside.")
    if kind is Kind.arduino and (done.program > _UNO_FLASH or done.ram > _UNO_RAM):
        say("This may not fit an Uno. For one, select with --max-flash 24KB --max-ram 1.5KB.")
    if done.rounding and not done.rounding.real:
        say(
            "This model's file holds no rows. To measure on real ones, name a file after the model."
        )
    say(f"Saved {_WRITTEN[kind].format(name)} in {out}")

"""`fewer compare`"""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fewer.cli.evaluate import Page, check_page
from fewer.cli.reading import Files, with_reading_options
from fewer.report.console import command_line, say
from fewer.storage import write_atomically


@with_reading_options
def compare(
    first: Annotated[Path, Argument(metavar="MODEL", help="The old model, or its run folder.")],
    second: Annotated[Path, Argument(metavar="MODEL", help="The new one.")],
    files: Files,
    reading: dict[str, Any],
    out: Page = None,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Score two saved models on the same labelled rows, and say whether one is better."""
    check_page(out)
    from fewer.files.blocks import read_in_batches
    from fewer.predictor.model_file import ModelFile
    from fewer.report.comparison import Compared
    from fewer.selection.comparison import Comparison, check_comparable, luck_of_training
    from fewer.selection.result import Result

    saved = ModelFile.load(first), ModelFile.load(second)
    models = saved[0].predictor, saved[1].predictor
    check_comparable(*models)
    batches = (
        map(
            model.arrange_table, read_in_batches(files, model.request(own.reading, True, **reading))
        )
        for model, own in zip(models, saved, strict=True)
    )
    results = [Result.from_dict(own.selection) for own in saved]
    found = Comparison.of(models, batches, luck_of_training(results))
    compared = Compared(found, results, [str(first), str(second)])
    if as_json:
        print(json.dumps(compared.to_data(), allow_nan=False))
    else:
        compared.show()
    if out is not None:
        write_atomically(out, compared.render(command_line()))
        say(f"Wrote {out}.")

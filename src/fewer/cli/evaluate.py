"""`fewer evaluate`"""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from fewer.cli.predict import LabelDelay, ModelPath, delay_in_rows
from fewer.cli.reading import Files, with_reading_options
from fewer.errors import InputError
from fewer.files.formats.paths import PARTS
from fewer.report.console import command_line, say
from fewer.storage import write_atomically

if TYPE_CHECKING:
    from fewer.files import Table

Page = Annotated[
    Path | None, Option("--out", metavar="FILE.html", help="Also write a page that plots it.")
]


def check_page(out: Path | None) -> None:
    if out is not None and out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out is a web page, so it must end in .html, unlike {out}.")


@with_reading_options
def evaluate(
    model: ModelPath,
    files: Files,
    reading: dict[str, Any],
    label_delay: LabelDelay = None,
    check: Annotated[bool, Option("--check", help="Exit with 1 unless the model holds.")] = False,
    out: Page = None,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Score a saved model on new labelled files, and say whether it still holds."""
    check_page(out)
    from fewer.files.blocks import read_in_batches
    from fewer.predictor.model_file import ModelFile
    from fewer.report import evaluation as report
    from fewer.selection.evaluation import Evaluation
    from fewer.selection.result import Result

    saved = ModelFile.load(model)
    predictor, selection = saved.predictor, Result.from_dict(saved.selection)
    delay = delay_in_rows(predictor, label_delay)
    tables = read_in_batches(files, predictor.request(saved.reading, labelled=True, **reading))
    numbers = count(1)
    batches = ((predictor.arrange_table(own), _recording_names(own, numbers)) for own in tables)
    found = Evaluation.of(predictor, selection, batches, delay)
    if as_json:
        print(json.dumps(report.to_data(found), allow_nan=False))
    else:
        report.show(found)
    if out is not None:
        write_atomically(out, report.render(found, command_line()))
        say(f"Wrote {out}.")
    if check and found.standing != "holds":
        raise Exit(1)


def _recording_names(table: Table, numbers: Iterator[int]) -> list[str]:
    """Each one's own name, or its file's, or else its number and its first time."""
    keys, own = table.keys, list(islice(numbers, int(table.groups[-1]) + 1))
    if keys is not None:
        return keys[table.clock.starts].tolist()
    if len(own) == len(table.files):
        return [str(file.parent if file.name == PARTS else file) for file in table.files]
    firsts = table.labels.fillna("").groupby(table.groups[table.clock.slot]).first()
    return [" from ".join([str(n), *firsts.iloc[i, -1:]]) for i, n in enumerate(own)]

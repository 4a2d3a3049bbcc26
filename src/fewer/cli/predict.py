"""`fewer predict`"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from fewer.cli.reading import with_reading_options
from fewer.errors import InputError, listed
from fewer.report.console import say

if TYPE_CHECKING:
    from fewer.predictor.predictor import Predictor

ModelPath = Annotated[
    Path, Argument(metavar="MODEL", help="A model.json, or the run folder that holds it.")
]
LabelDelay = Annotated[
    str | None,
    Option(
        metavar="ROWS",
        help="Learn from the target column where it is filled in, so many rows (or so long, "
        "as in 1h) after each label's own row.",
    ),
]


@with_reading_options
def predict(
    model: ModelPath,
    files: Annotated[
        list[Path],
        Argument(
            metavar="FILE...",
            help="Files as for select, or - to answer each line of stdin as it arrives.",
            show_default=False,
        ),
    ],
    reading: dict[str, Any],
    interval: Annotated[
        float | None,
        Option(metavar="PERCENT", help="Add the ends of an interval that is right this often."),
    ] = None,
    status: Annotated[
        bool, Option("--status", help="Add a column that says ok, or what is wrong.")
    ] = False,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add p_CLASS for each class.")
    ] = False,
    label_delay: LabelDelay = None,
    state: Annotated[
        Path | None, Option(metavar="FILE", help="Resume from this file, and keep it up to date.")
    ] = None,
) -> None:
    """Apply a saved model to new files, or to a live feed. Prints CSV, one line for each row."""
    from fewer.cli.answering import Asked, answer_files, answer_lines
    from fewer.files.blocks import read_in_batches
    from fewer.predictor.model_file import ModelFile

    saved = ModelFile.load(model)
    predictor = saved.predictor
    if interval is not None:
        predictor.engine.error_model().half_widths(interval)  # refuses before any work
    if probabilities and predictor.task.continuous:
        raise InputError(
            "--probabilities is for classes, but this model predicts numbers. Try --interval 90."
        )
    delay = delay_in_rows(predictor, label_delay)
    asked = Asked(predictor, interval, status, delay, state, probabilities)
    request = predictor.request(saved.reading, labelled=bool(label_delay), **reading)
    request = replace(request, late_labels=bool(label_delay))
    if files == [Path("-")]:
        return answer_lines(asked, request)
    if Path("-") in files:
        raise InputError("- stands for a live feed, so it can't go with files. Pass one or other.")
    return answer_files(asked, read_in_batches(files, request), request)


def delay_in_rows(predictor: Predictor, label_delay: str | None) -> int | None:
    from fewer.data.durations import to_rows

    if label_delay is None:
        return None
    predictor.engine.error_model()
    rows = to_rows(label_delay, predictor.timing.step, "--label-delay")
    if rows and predictor.own_past:
        names = dict.fromkeys(predictor.engine.keys[i][0] for i in predictor.own_past)
        say(
            f"The model also reads the past of {listed(names)}, which gets there just as late. "
            "It will do better if you select again with that delay added to the horizon."
        )
    return rows

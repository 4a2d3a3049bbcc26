"""`fewer predict`"""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from fewer.cli.reading import Files, with_reading_options

ModelPath = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model.json, or the run folder that holds it.")
]


@with_reading_options
def predict(model: ModelPath, files: Files, reading: dict[str, Any]) -> None:
    """Apply a saved model to new files. Prints CSV, one line for each row."""
    from fewer.files import read_like
    from fewer.predictor.model_file import ModelFile

    saved = ModelFile.load(model)
    predictor = saved.predictor
    table = read_like(
        files, saved.reading, predictor.kept, categories=predictor.text_columns, **reading
    )
    predictions = predictor.predict(table.X, table.groups)
    table.write_predictions(predictions, predictor.target_names, sys.stdout)

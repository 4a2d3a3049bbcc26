"""The C source as an Arduino library, with an example sketch that keeps the pace."""

import math
from dataclasses import replace
from pathlib import Path

import fewer
from fewer.export.source import CSource, write_files
from fewer.predictor.predictor import Predictor

_SAMPLES = 16  # readings in a mean: they leave a quarter of one reading's noise
_SHORTEST_WAIT = 1e-3  # seconds between two of them, in which a chip can read a few sensors


def write_library(source: CSource, folder: Path) -> None:
    name, cadence, model = source.name, source.cadence, source.predictor
    samples = (
        min(_SAMPLES, int((cadence.period or 1) / _SHORTEST_WAIT) or 1) if cadence.means else 1
    )
    wraps = [_wrap(model, column) for column in model.kept]
    files = {f"src/{file}": text for file, text in source.files.items()}
    files["library.properties"] = source.render("library.properties", version=fewer.__version__)
    # The decimals show a thousandth of the smallest target's SD.
    decimals = max(4, 3 - math.floor(math.log10(model.task.outputs.sd.min())))
    samples = samples if wraps else 1
    sketch = source.render("sketch.ino", samples=samples, wraps=wraps, decimals=decimals)
    files["examples/Predict/Predict.ino"] = sketch
    write_files(replace(source, files=files), folder / name)


def _wrap(model: Predictor, column: str) -> float:
    """How the sketch averages an input: -1 for not at all, an angle's period, or else 0."""
    if model.categories(column) or column in model.from_calendar:
        return -1
    return model.period_of(column) or 0

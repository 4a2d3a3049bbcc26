"""model.json: a predictor, how its files were read and how it was chosen, as plain data.

Every key is spelled out, here or in a `to_data`, so that renaming an attribute changes no file.
"""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from fewer.data.arrange import Timing
from fewer.data.channels import Channel
from fewer.data.classes import Classes
from fewer.data.numbers import Numbers
from fewer.data.task import Task
from fewer.predictor.cold_start import ColdStart
from fewer.predictor.error_model import ErrorModel
from fewer.predictor.excerpt import Excerpt
from fewer.predictor.fallback import Fallback
from fewer.predictor.fingerprint import Fingerprint
from fewer.predictor.memory import guess_cold_start
from fewer.predictor.migrations import MIGRATIONS
from fewer.predictor.parts import KINDS, Parts
from fewer.predictor.predictor import Predictor
from fewer.predictor.watch import Watch
from fewer.storage import Content, StrPath, load_document, save_document

_TASKS: dict[str, type[Task]] = {task.kind: task for task in (Numbers, Classes)}


@dataclass(frozen=True)
class ModelFile:
    predictor: Predictor
    selection: Content  # result.json
    settings: Content  # the options of the selection
    reading: Content | None = None  # how the command line read the training files

    def save(self, path: StrPath) -> None:
        content = {
            "reading": self.reading,
            "settings": self.settings,
            "selection": self.selection,
            "predictor": _write(self.predictor),
        }
        save_document(path, "model", MIGRATIONS, content)

    @staticmethod
    def load(path: StrPath) -> "ModelFile":
        path = Path(path, "model.json") if Path(path).is_dir() else path
        return load_document(path, "model", MIGRATIONS, _open)


def _open(content: Content) -> ModelFile:
    predictor = _read(content["predictor"])
    if not content["selection"]["finished"]:
        logging.getLogger("fewer").warning("This model's search was interrupted before its end.")
    return ModelFile(predictor, content["selection"], content["settings"], content["reading"])


def _write(predictor: Predictor) -> Content:
    return {
        "columns": predictor.columns,
        "features": predictor.features,
        "named": predictor.named,
        "flat": predictor.flat,
        "tabular": predictor.tabular,
        "timing": predictor.timing.to_data(),
        "kept": predictor.kept,
        "channels": [channel.to_data() for channel in predictor.channels],
        "task": predictor.task.to_data(),
        "watch": predictor.watch.to_data(),
        "errors": predictor.errors.to_data() if predictor.errors else None,
        "excerpt": predictor.excerpt.to_data() if predictor.excerpt else None,
        "cold_start": predictor.cold_start.to_data() if predictor.cold_start else None,
        "fingerprint": predictor.fingerprint.to_data() if predictor.fingerprint else None,
        "parts": _write_parts(predictor.parts),
        "fallbacks": [
            {"columns": list(fallback.columns), "parts": _write_parts(fallback.parts)}
            for fallback in predictor.fallbacks
        ],
    }


def _write_parts(parts: Parts) -> list[Content]:
    return [{"weight": weight} | part.to_data() for weight, part in parts]


def _read_parts(stored: list[Content], channels: list[Channel], task: Task) -> Parts:
    parts = [
        (float(part["weight"]), KINDS[part["kind"]].from_data(part, len(task.targets)))
        for part in stored
    ]
    _check_readings(parts, channels)
    return parts


def _check_readings(parts: Parts, channels: list[Channel]) -> None:
    if not {r for _, part in parts for r in part.readings} <= {c.term for c in channels}:
        raise ValueError("a term needs a column that the model doesn't keep")


def _read(data: Content) -> Predictor:
    channels = [Channel.from_data(channel) for channel in data["channels"]]
    task = _TASKS[data["task"]["kind"]].from_data(data["task"])
    errors = data["errors"]
    predictor = Predictor(
        columns=data["columns"],
        features=data["features"],
        named=data["named"],
        flat=data["flat"],
        tabular=data["tabular"],
        timing=Timing.from_data(data["timing"]),
        kept=data["kept"],
        channels=channels,
        task=task,
        parts=_read_parts(data["parts"], channels, task),
        fallbacks=[
            Fallback(tuple(own["columns"]), _read_parts(own["parts"], channels, task))
            for own in data["fallbacks"]
        ],
        excerpt=data["excerpt"] and Excerpt.from_data(data["excerpt"], len(channels)),
        fingerprint=data["fingerprint"] and Fingerprint.from_data(data["fingerprint"]),
        watch=Watch.from_data(data["watch"], channels),
        errors=errors and ErrorModel.from_data(errors, len(channels), len(task.outputs.targets)),
    )
    if predictor.errors and predictor.errors.terms:
        _check_readings([(1.0, predictor.errors.terms)], channels)
    if data["cold_start"] is None:
        # A guess can't tell a brief start from one at rest, where the stored intervals are right.
        guess = guess_cold_start(predictor.engine, predictor.excerpt)
        return replace(predictor, cold_start=guess and replace(guess, widens=guess.flagged))
    return replace(predictor, cold_start=ColdStart.from_data(data["cold_start"], len(task.targets)))

"""model.json: a predictor, how its files were read and how it was chosen, as plain data."""

import logging
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from fewer.data.channels import Channel
from fewer.errors import InputError
from fewer.predictor.network import DIAGONALS, Network
from fewer.predictor.parts import Foreign, Part, Readout
from fewer.predictor.predictor import Predictor, Target
from fewer.storage import Migration, StrPath, load_document, save_document
from fewer.terms import Program, Term

MIGRATIONS: list[Migration] = []


@dataclass(frozen=True)
class ModelFile:
    predictor: Predictor
    selection: dict[str, Any]
    reading: dict[str, Any] | None = None

    def save(self, path: StrPath) -> None:
        predictor = {f.name: getattr(self.predictor, f.name) for f in fields(Predictor)} | {
            "channels": [asdict(channel) for channel in self.predictor.channels],
            "targets": [asdict(target) for target in self.predictor.targets],
            "parts": [_write_part(*part) for part in self.predictor.parts],
        }
        content = {"reading": self.reading, "selection": self.selection, "predictor": predictor}
        save_document(path, "model", MIGRATIONS, content)

    @staticmethod
    def load(path: StrPath) -> "ModelFile":
        path = Path(path, "model.json") if Path(path).is_dir() else path
        return load_document(path, "model", MIGRATIONS, _read)


def _write_part(weight: float, part: Part) -> dict[str, Any]:
    if isinstance(part, Foreign):
        raise InputError(
            f"{type(part.regressors[0]).__name__} can't be stored as data, and fewer never "
            "pickles. Save the kept inputs' names, or select with one of fewer's own models."
        )
    assert isinstance(part, Readout)
    features = part.features
    readout = {"readout": part.weights.tolist(), "intercept": part.intercept.tolist()}
    if isinstance(features, Program):
        return {"weight": weight, "terms": [term.to_data() for term in features.terms]} | readout
    network = {name: np.asarray(getattr(features, name)).tolist() for name in _NETWORK}
    return {"weight": weight, "network": network} | readout


_NETWORK = {
    "input_weights": np.int8,
    "gain": np.float64,
    "shifts": np.int64,
    "diagonals": np.float32,
    "bias": np.float32,
    "leak": np.float32,
}


def _read(content: dict[str, Any]) -> ModelFile:
    saved = content["predictor"]
    channels = [Channel(**channel) for channel in saved["channels"]]
    targets = [Target(**target) for target in saved["targets"]]
    parts = [(part["weight"], _read_part(part, channels, len(targets))) for part in saved["parts"]]
    if not content["selection"]["finished"]:
        logging.getLogger("fewer").warning("This model's search was interrupted before its end.")
    predictor = Predictor(**saved | {"channels": channels, "targets": targets, "parts": parts})
    return ModelFile(predictor, content["selection"], content["reading"])


def _read_part(part: dict[str, Any], channels: list[Channel], targets: int) -> Readout:
    features: Program | Network
    if "terms" in part:
        features = Program([Term.from_data(term) for term in part["terms"]])
        width = len(features.terms)
        if not {*features.readings} <= {channel.term for channel in channels}:
            raise ValueError("a term needs a column that the model doesn't keep")
    else:
        # The kernel checks no bounds, so every shape is checked here.
        saved: Any = {
            name: np.array(part["network"][name], kind) for name, kind in _NETWORK.items()
        }
        width, shifts = len(saved["bias"]), saved["shifts"]
        if len(shifts) > DIAGONALS or not ((shifts >= 0) & (shifts < width)).all():
            raise ValueError("a shift lies outside the network")
        features = Network(
            channels=tuple(channels),
            input_weights=saved["input_weights"].reshape(len(channels), width),
            gain=float(saved["gain"]),
            shifts=shifts,
            diagonals=saved["diagonals"].reshape(len(shifts), width),
            bias=saved["bias"].reshape(width),
            leak=saved["leak"].reshape(width),
        )
    weights = np.array(part["readout"], float).reshape(width, targets)
    return Readout(features, weights, np.array(part["intercept"], float).reshape(targets))

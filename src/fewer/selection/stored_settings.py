"""A selection's options in the model file, so that a loaded selector can be fitted again."""

import json
from collections.abc import Mapping
from dataclasses import fields
from datetime import timedelta
from typing import Any

import numpy as np

from fewer.data.metrics import find_metric
from fewer.selection.settings import Settings
from fewer.storage import Content
from fewer.terms import Term
from fewer.training.model import Model

# Where the work runs changes no result, and a scheduler's address may hold a secret.
_NOT_STORED = ("n_jobs", "scheduler")


def settings_to_data(settings: Settings) -> Content:
    """The keys are `Selector`'s public parameters. What is code is stored as its name alone."""
    given = {f.name: getattr(settings, f.name) for f in fields(settings)}
    data = {name: value for name, value in given.items() if name not in _NOT_STORED}
    data["metric"] = find_metric(settings.metric).name
    if not isinstance(settings.model, str | Model | None):
        data["model"] = type(settings.model).__name__
    if not isinstance(settings.cv, int | np.integer | None):
        data["cv"] = f"{type(settings.cv).__name__} of your own, which a model file can't hold"
    if isinstance(weights := data.get("class_weight"), Mapping):
        data["class_weight"] = list(weights.items())  # JSON would turn classes into text, as keys
    return json.loads(json.dumps(data, default=_plain), parse_constant=lambda _: None)


def settings_from_data(data: Content) -> Content:
    """As `Selector`'s parameters, but for the model."""
    weights = data.get("class_weight")
    return data | {"class_weight": dict(weights)} if isinstance(weights, list) else data


def _plain(value: Any) -> object:
    if isinstance(value, Model):
        return {"kind": value.kind} | {f.name: getattr(value, f.name) for f in fields(value)}  # type: ignore[arg-type]
    if isinstance(value, Term):
        return str(value) if any(node.function for node in value.nodes) else value.to_data()
    if isinstance(value, timedelta | np.timedelta64):
        return f"{np.timedelta64(value) / np.timedelta64(1, 's'):f}s"
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping) or hasattr(value, "items"):
        return dict(value.items())
    return list(value) if hasattr(value, "__iter__") else str(value)

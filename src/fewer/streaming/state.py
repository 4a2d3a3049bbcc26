"""The state file: a forecaster's terms, recipes and sums, exact to the last bit.

The file carries its own terms and recipes, so it doesn't depend on today's defaults. Its keys
are the fields of the classes stored here, and renaming one makes a new version of the format.
"""

from __future__ import annotations

import base64
from collections import deque
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np

from fewer.storage import Migration, StrPath, load_document, save_document
from fewer.streaming.changes import KEPT, Change
from fewer.streaming.gauge import Gauge
from fewer.streaming.panel import Panel
from fewer.streaming.past import Past
from fewer.streaming.profile import Profile
from fewer.terms import Term

if TYPE_CHECKING:
    from fewer.streaming.forecaster import Forecaster

KIND = "stream state"
MIGRATIONS: list[Migration] = []
_PUBLIC = ("target", "period", "horizon", "rows", "spikes")
_PRIVATE = ("still", "wait", "in_use", "waiting", "entries", "given", "squares", "scored")


def save(forecaster: Forecaster, path: StrPath) -> None:
    past = forecaster._past
    columns = {term: column for column, term in enumerate(past.terms, 1)}
    content = {name: getattr(forecaster, name) for name in _PUBLIC}
    content |= {
        "terms": [term.to_data() for term in past.terms],
        "readings": [term.name for term in past.readings],
        "changes": [(row, at, columns[term], added) for row, at, term, added in forecaster.changes],
        "past": past.table(),
        "gauges": [_fields(gauge) for gauge in (forecaster._gauge, *forecaster._inputs.values())],
        "profile": _fields(forecaster._profile),
        "panel": _fields(forecaster._panel),
    }
    content |= {name: getattr(forecaster, f"_{name}") for name in _PRIVATE}
    save_document(path, KIND, MIGRATIONS, _encode(content))


def load(blank: Forecaster, path: StrPath) -> Forecaster:
    return load_document(path, KIND, MIGRATIONS, lambda data: _fill(blank, _decode(data)))


def _fill(forecaster: Forecaster, content: dict[str, Any]) -> Forecaster:
    vars(forecaster).update({name: content[name] for name in _PUBLIC})
    vars(forecaster).update({f"_{name}": content[name] for name in _PRIVATE})
    terms, names = [*map(Term.from_data, content["terms"])], content["readings"]
    forecaster._past = Past(terms, [*map(Term.of, names)], content["past"])
    forecaster._gauge, *gauges = (Gauge(**gauge) for gauge in content["gauges"])
    forecaster._inputs = dict(zip(names[2:], gauges, strict=True))
    forecaster._profile = Profile(**content["profile"])
    forecaster._panel = Panel(**content["panel"])
    changes = (
        Change(row, at, terms[term - 1], added) for row, at, term, added in content["changes"]
    )
    forecaster.changes = deque(changes, KEPT)
    return forecaster


def _fields(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in fields(instance)}


def _encode(value: Any) -> Any:
    """`value` as strict JSON data: an array as its bytes, and NaN or infinity by name."""
    if isinstance(value, np.ndarray):
        data = base64.b64encode(value.tobytes()).decode()
        dtype = np.lib.format.dtype_to_descr(value.dtype)
        return {"dtype": dtype, "shape": value.shape, "base64": data}
    if isinstance(value, dict):
        return {key: _encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encode(item) for item in value]
    return {"float": str(value)} if isinstance(value, float) and not np.isfinite(value) else value


def _decode(value: Any) -> Any:
    match value:
        case {"dtype": descr, "shape": shape, "base64": data}:
            dtype = np.dtype(descr if isinstance(descr, str) else [*map(tuple, descr)])
            array = np.frombuffer(base64.b64decode(data), dtype).reshape(shape)
            return array.astype(dtype.newbyteorder("="))
        case {"float": name}:
            return float(name)
        case dict():
            return {key: _decode(item) for key, item in value.items()}
        case list():
            return [_decode(item) for item in value]
    return value

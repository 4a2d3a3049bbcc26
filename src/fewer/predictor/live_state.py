"""A live state's file: what one model remembers of each open recording, as plain data."""

import json
import zlib
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from fewer.errors import InputError
from fewer.predictor.engine import Engine, State
from fewer.storage import Content, Migration, StrPath, load_document, save_document

T = TypeVar("T")
# The names in the file of the watch's rows, and of the error model's columns, in their order.
_READINGS = ("last", "value", "offset", "silence", "repeats", "ceded")
_ERRORS = (
    *("bias", "drift", "bias_variance", "covariance", "drift_variance"),
    *("bias_left", "drift_left", "since", "width", "doubt", "agreed", "offered", "stretch"),
    "lingering",
)


def _from_1(content: Content) -> Content:
    """Version 2 has the error that lost inputs have left in the model's memory, and what
    a feed needs to get over a repeated line or a wrong time."""
    for recording in content["recordings"]:
        if feed := recording["feed"]:
            position = feed["position"]
            pacer = {"spare": position["spare"], "hurried": 0, "elapsed": 0.0}
            position |= {"pacer": pacer, "last": position["step"]["states"]}
            feed |= {"before_jump": None, "since_jump": 0}
        if (state := recording["state"]) and (errors := state["errors"]):
            errors["lingering"] = [0.0] * len(errors["stretch"])
    return content


def _from_2(content: Content) -> Content:
    """Version 3 has the size that each recent prediction's error was given."""
    for recording in content["recordings"]:
        for own in recording, (recording["feed"] or {}).get("before_jump"):
            if own and (state := own["state"]):
                state["sizes"] = np.ones(np.shape(state["offers"])).tolist()
    return content


MIGRATIONS: list[Migration] = [_from_1, _from_2]


def save_recordings(path: StrPath, engine: Engine, recordings: list[Content]) -> None:
    """The recording that had the latest row comes last."""
    content = {"model": _fingerprint(engine), "recordings": recordings}
    save_document(path, "live state", MIGRATIONS, content)


def load_recordings(path: StrPath, engine: Engine, build: Callable[[list[Content]], T]) -> T:
    def checked(content: Content) -> T:
        if content["model"] != _fingerprint(engine):
            raise InputError(
                f"{path} is the state of another model. Use that model, or start a new state."
            )
        return build(content["recordings"])

    return load_document(path, "live state", MIGRATIONS, checked)


def _fingerprint(engine: Engine) -> int:
    """From what no migration of a model file changes: its names and its readouts."""
    stamp = zlib.crc32(json.dumps([engine.keys, engine.task.names]).encode())
    for weight, part in engine.every_part:
        numbers = np.concatenate([[weight], part.weights.ravel(), part.intercept])
        stamp = zlib.crc32(numbers.astype("<f8").tobytes(), stamp)
    return stamp


def listed_numbers(values: np.ndarray) -> list[float | None]:
    """JSON has no NaN, so it is written as null."""
    cells = values.astype(object)
    cells[~np.isfinite(values)] = None
    return cells.tolist()


def state_to_data(engine: Engine, state: State) -> Content:
    recent = np.arange(max(state.rows - len(state.past), 0), state.rows) % len(state.past)
    parts = zip(engine.every_part, state.memories, strict=True)
    return {
        "rows": state.rows,
        "readings": dict(zip(_READINGS, map(listed_numbers, state.readings), strict=True)),
        "terms": [
            {"term": str(node), "past": listed_numbers(past)}
            for node, past in engine.program.pasts(state.tape).items()
        ],
        "parts": [listed_numbers(part.remembered(memory)) for (_, part), memory in parts],
        "present": state.present.tolist(),
        "errors": dict(zip(_ERRORS, map(listed_numbers, state.errors.T), strict=False)),
        "predictions": listed_numbers(state.past[recent, 0]),
        "offers": listed_numbers(state.past[recent, 1]),
        "sizes": listed_numbers(state.past[recent, 2]),
    }


def state_from_data(engine: Engine, data: Content, kept: int) -> State:
    """Every array is copied into one of the engine's own shape, which the kernels rely on."""
    state = engine.start(kept)
    state.rows = max(int(data["rows"]), 0)
    _put(state.readings, [data["readings"][name] for name in _READINGS])
    for past, term in zip(engine.program.pasts(state.tape).values(), data["terms"], strict=True):
        _put(past, term["past"])
    for (_, part), memory, own in zip(
        engine.every_part, state.memories, data["parts"], strict=True
    ):
        part.recall(memory, np.array(own, float).reshape(part.remembered(memory).shape))
    _put(state.present, data["present"])
    if engine.errors:
        _put(state.errors.T, [data["errors"][name] for name in _ERRORS])
    state.past[:] = np.nan  # for rows older than the file's, whose labels can't be used
    past = np.array([data[key][-kept:] for key in ("predictions", "offers", "sizes")], float)
    recent = np.arange(state.rows - past.shape[1], state.rows) % kept
    state.past[recent] = past.reshape(3, len(recent), len(state.present)).transpose(1, 0, 2)
    return state


def _put(array: np.ndarray, numbers: list) -> None:
    array[...] = np.array(numbers, float).reshape(array.shape)

"""From each released version of the state file to the next. These never change."""

import base64

import numpy as np

from fewer.storage import Content, Migration
from fewer.streaming.packing import pack


def _from_1(old: Content) -> Content:
    """Plain names, no arrays of records, and quantiles that have yet to be calibrated."""
    panel = old["panel"]
    recipes, models = _records(panel["recipes"]), _records(panel["models"])
    models |= {key: panel[key] for key in ("fees", "chosen", "weights", "means", "sums")}
    kept = ("target", "period", "horizon", "rows", "spikes", "terms", "changes", "in_use")
    return {key: old[key] for key in kept} | {
        "readings": old["readings"],
        "history": old["past"],
        "ranges": old["gauges"],
        "season": old["profile"],
        "stall": {"rows": old["still"], "usual_wait": old["wait"]},
        "errors": {"rows": old["scored"], "squares": old["squares"]},
        "experts": recipes,
        "ranking": {key: panel[key] for key in ("leaders", "scores", "scales")},
        "models": models,
        "pending": {"terms": old["waiting"], "experts": old["entries"], "forecasts": old["given"]},
        "quantiles": None,
    }


def _records(data: Content) -> Content:
    """An array of records, as an array for each field."""
    kind = np.dtype([*map(tuple, data["dtype"])])
    records = np.frombuffer(base64.b64decode(data["base64"]), kind)
    return {name: pack(records[name]) for name, _ in data["dtype"]}


MIGRATIONS: list[Migration] = [_from_1]

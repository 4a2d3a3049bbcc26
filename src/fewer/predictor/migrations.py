"""From each version of the model file to the next. A migration sees plain data, never classes."""

import numpy as np

from fewer.data.metrics import likely_range
from fewer.predictor.watch import leash_of
from fewer.storage import Content, Migration


def _from_1(content: Content) -> Content:
    """Version 2 has a task, a kind for each part, and the settings of the selection."""
    old, selection = content["predictor"], content["selection"]
    targets = [target | {"scale": target["sd"], "change": False} for target in old["targets"]]
    predictor = {
        "columns": old["columns"],
        "features": old["features"],
        "named": old["named"],
        "flat": old["flat"],
        "tabular": old["tabular"],
        "timing": {"pace": None, "held": [], "device": None},
        "kept": old["kept"],
        "channels": [channel | {"differenced": False} for channel in old["channels"]],
        "task": {
            "kind": "numbers",
            "targets": targets,
            "metric": selection["metric"],
            "horizon": old["horizon"],
        },
        "watch": _watch_from_1(len(old["channels"]), old["tabular"]),
        "errors": None,
        "excerpt": None,
        "parts": [_part_from_1(part, old["channels"]) for part in old["parts"]],
    }
    required = [n for n, entry in selection["verdicts"].items() if entry["verdict"] == "required"]
    settings = {
        "model": selection["model"],
        "search": selection["search"],
        "metric": selection["metric"],
        "horizon": old["horizon"],
        "tabular": old["tabular"],
        "tolerance": selection["tolerance"],
        "nested": selection["expected_error"] is not None or not selection["finished"],
        "keep": required or None,
        "costs": selection["prices"],
        "sensors": selection["sensors"] or None,
        "max_bytes": (selection["size"] or {}).get("limit"),
    }
    chosen = [entry for entry in selection["path"] if entry["inputs"] == selection["kept"]]
    folds = chosen[0]["fold_errors"] if chosen and selection["expected_error"] is not None else None
    return {
        "reading": content["reading"],
        "settings": settings,
        "selection": selection | {"expected_range": likely_range(folds) if folds else None},
        "predictor": predictor,
    }


def _watch_from_1(channels: int, tabular: bool) -> Content:
    """It holds a lost reading for ever. Its usual gaps aren't known, so ten rows pass as one."""
    return {
        "patience": [0 if tabular else 10] * channels,
        "frozen_after": [0] * channels,
        "pace": [0.0] * channels,
        "shrink": [0.0] * channels,
        "stand_ins": None,
    }


def _part_from_1(part: Content, channels: list[Content]) -> Content:
    if "terms" in part:
        return part | {"kind": "terms"}
    return {
        "kind": "network",
        "weight": part["weight"],
        "terms": [["reading", channel["column"], channel["category"]] for channel in channels],
        "readout": part["readout"],
        "intercept": part["intercept"],
        "centre": [channel["mean"] for channel in channels],
        "spread": [channel["sd"] for channel in channels],
        "settling": 24,
    } | part["network"]


def _from_2(content: Content) -> Content:
    """Version 3 reads every model's files by the same rules, and states why a size was chosen."""
    reading, selection = content["reading"], content["selection"]
    if reading is not None:
        reading = {key: value for key, value in reading.items() if key != "skipped"}
    elif content["predictor"]["tabular"]:
        reading = {"tabular": True}
    if any("lighter" in entry for entry in selection["path"]):
        reason = "But for the chosen set, these errors are those of a lighter model."
        selection = selection | {"size_reason": reason}
    return content | {"reading": reading, "selection": selection}


def _from_3(content: Content) -> Content:
    """Version 4 has the cost of a cold start, dead values, and twins for sensors that stick."""
    old = content["predictor"]
    watch = old["watch"] | {"leashes": _leashes_from_3(old), "dead_values": {}}
    pace = old["timing"]["pace"] and old["timing"]["pace"] | {"fastest": 0.0, "bridged": 0}
    timing = old["timing"] | {"pace": pace, "repair": True}
    return content | {
        "selection": content["selection"] | {"error_with_outliers": None},
        "predictor": old | {"timing": timing, "watch": watch, "cold_start": None},
    }


def _leashes_from_3(predictor: Content) -> dict[str, float]:
    """The excerpt's rows show how closely the stand-ins follow the readings."""
    watch, excerpt = predictor["watch"], predictor["excerpt"]
    if not excerpt or not np.any(watch["stand_ins"]):
        return {}
    channels = predictor["channels"]
    centred = np.array(excerpt["values"]) - [channel["mean"] for channel in channels]
    misses = centred - centred @ np.transpose(watch["stand_ins"])
    return {
        channel["column"]: leash
        for channel, can_freeze, missed in zip(
            channels, watch["frozen_after"], misses.T, strict=True
        )
        if can_freeze and not channel["differenced"] and (leash := leash_of(missed, channel["sd"]))
    }


def _from_4(content: Content) -> Content:
    """Version 5 has fallbacks, sensors that sleep, angles, floors, several horizons, the calendar,
    and errors whose size differs from row to row."""
    old, selection = content["predictor"], content["selection"]
    plain: Content = dict.fromkeys(["source", "ahead", "circle", "sine"])
    plain |= {"floored": False, "reach": 0.0, "lift": 0.0}
    targets = [target | plain for target in old["task"]["targets"]]
    even = [[[0, 1, 2, 3, 4], [1] * 5, [0] * 5]] * len(targets)
    predictor = old | {
        "watch": old["watch"] | {"periods": {}},
        "fallbacks": [],
        "task": old["task"] | {"targets": targets},
        "channels": [channel | {"wave": None} for channel in old["channels"]],
        "timing": old["timing"] | {"calendar": False, "angles": {}},
        "errors": old["errors"] and old["errors"] | {"profile": even, "terms": None},
    }
    lost = [
        e["error_if_lost"] for e in selection.get("effects", {}).values() if "error_if_lost" in e
    ]
    return content | {
        "selection": selection | {"worst_error_if_lost": max(lost, default=None)},
        "predictor": predictor,
    }


def _from_5(content: Content) -> Content:
    """Version 6 has a fingerprint of the training rows, and wider intervals after a brief start."""
    old = content["predictor"]
    cold = old["cold_start"] and old["cold_start"] | {"widens": old["cold_start"]["flagged"]}
    return content | {"predictor": old | {"fingerprint": None, "cold_start": cold}}


MIGRATIONS: list[Migration] = [_from_1, _from_2, _from_3, _from_4, _from_5]

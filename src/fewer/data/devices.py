"""Finds the column that tells apart devices which log into one table."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from fewer.data.times import times_repeat
from fewer.significance.sign_flips import block_sums, significant

_DEVICE = re.compile(r"(?i)(^|[ _])(id|no|nr)$|device|node|unit|station|machine|site|tag|mote|run")
_SAMPLE, _SIGNALS = 50_000, 20  # rows and columns that are judged: more would only take time
_FEWEST_ROWS = 3  # for each device, on average: a column with more values numbers the rows
_APART = 0.98  # of the rows get a time and device of their own; the rest may be messages sent twice
_ABSENT = 3  # times the most rows at one time: with more values, any column would tell rows apart
# A device's rows are at least as smooth as the mix, but for chance. Those with one number in a
# burst of samples lie further apart, and are rougher.
_AS_SMOOTH = 1.2
_TURNS = 0.4  # of the rows follow another device's: two that report at random give a half
# A false device tears the series apart, so this test has only a tenth of the usual level.
_STRICTER = 10


def find_device(
    seconds: np.ndarray,
    columns: Mapping[str, np.ndarray],
    text: Iterable[str],
    sensors: np.ndarray | None = None,
) -> str | None:
    """Its name, if there is one. `text` columns hold codes."""
    text, repeat = set(text), times_repeat(seconds, sensors)
    names = [name for name in columns if repeat or name in text or _DEVICE.search(name)]
    if not names or (sensors is not None and not repeat):
        return None
    order = np.argsort(seconds, kind="stable")
    moments = pd.factorize(seconds)[0]
    moments = moments if sensors is None else moments * (sensors.max() + 1) + sensors
    at_once = np.unique(moments, return_counts=True)[1].max()
    signals = [own[order[:_SAMPLE]] for name, own in columns.items() if name not in text][:_SIGNALS]
    found = {}
    for name in names:
        if np.isnan(values := columns[name]).any() or (values % 1).any():
            continue
        keys, devices = pd.factorize(values)
        if not 1 < len(devices) <= len(keys) / _FEWEST_ROWS:
            continue
        in_time = keys[order[:_SAMPLE]]
        if repeat:
            apart = len(np.unique(moments * len(devices) + keys)) > _APART * len(keys)
            likely = (
                name in text or _DEVICE.search(name) or _roughness(signals, in_time) < _AS_SMOOTH
            )
            fits = apart and likely and len(devices) <= _ABSENT * at_once
        else:  # devices on their own clocks take turns
            fits = np.mean(np.diff(keys[order]) != 0) > _TURNS and (
                _own_past_is_better(signals, in_time)
                or (
                    _own_clock_is_steadier(seconds[order[:_SAMPLE]], in_time)
                    and _roughness(signals, in_time) < _AS_SMOOTH
                )
            )
        if fits:
            found[name] = (len(devices), name not in text, not _DEVICE.search(name))
    return min(found, key=lambda name: found[name], default=None)


def _own_past_is_better(signals: Sequence[np.ndarray], keys: np.ndarray) -> bool:
    """Whether the last row of the same key foresees a row better than the row just before it does.

    The first holds for devices. The second holds for a category such as a product, once each key's
    own level and spread are taken out.
    """
    gains = np.zeros(len(keys))
    for values in signals:
        by_key = pd.Series(values, dtype=float).groupby(keys)
        scores = (values - by_key.transform("mean")) / by_key.transform("std")
        gains += (scores.diff().abs() - scores.groupby(keys).diff().abs()).fillna(0).to_numpy()
    return _beyond_luck(gains)


def _own_clock_is_steadier(seconds: np.ndarray, keys: np.ndarray) -> bool:
    """The same question for the times. It tells devices apart that measure the very same thing."""

    def misses(steps: pd.Series, usual: pd.Series | float) -> pd.Series:
        return (steps / usual - 1).abs().clip(upper=1)  # a long pause counts once

    mixed, own = pd.Series(seconds).diff(), pd.Series(seconds).groupby(keys).diff()
    # Sums of uneven steps are steadier by themselves, so it must be twice as steady.
    gains = misses(mixed, mixed.median()) - 2 * misses(own, own.groupby(keys).transform("median"))
    return _beyond_luck(gains.fillna(0).to_numpy())


def _beyond_luck(gains: np.ndarray) -> bool:
    return bool(significant([block_sums(gains[:, None])], comparisons=_STRICTER)[0])


def _roughness(signals: Sequence[np.ndarray], keys: np.ndarray) -> float:
    """How far signals move from row to row within each key, over how far they do regardless."""
    order = np.argsort(keys, kind="stable")
    same, ratios = np.diff(keys[order]) == 0, []
    for values in signals:
        within, across = abs(np.diff(values[order]))[same], abs(np.diff(values))
        if np.nansum(within) > 0 and np.nansum(across) > 0:
            ratios.append(np.nanmean(within) / np.nanmean(across))
    return float(np.median(ratios)) if ratios else 1.0

"""Finds targets that a historian repeats between lab values, and keeps only the fresh ones."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np
import pandas as pd

from fewer.data.counters import FEWEST
from fewer.errors import counted, in_words, shown
from fewer.significance.sign_flips import block_sums, significant

# Of the labels are fresh, at most. A value that is repeated just once is nearly as good a label
# then as it was before.
_MOST_FRESH = 0.4
_REPEATED = 0.8  # of the fresh values: a historian repeats all, but for a few that come in a burst
_JUMP = 1.5  # times the rounding: halfway from creeping by one level to jumping by two
# The trial fit's terms reach back as far as a lab's usual delay, or a slow response.
_LAGS, _WINDOWS = np.r_[0:4, 4:65:4], np.array([4, 16, 64, 128])
_ALONG = np.array([0.25, 0.5, 0.75, 1])  # where a value's repeats are tried
_FOLDS, _MOST_TERMS, _MOST_VALUES, _MOST_PAIRED = 4, 6, 500, 20  # more would only take time
_STALE = 0.05  # of the usual change from one value to the next: less error spoils no fit
_NAMED = 5


def repeats(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Which rows hold the value that their recording last had."""
    known = np.flatnonzero(~np.isnan(values))
    same = (np.diff(values[known]) == 0) & (np.diff(np.cumsum(starts)[known]) == 0)
    return np.isin(np.arange(len(values)), known[1:][same])


def is_held(target: np.ndarray, inputs: Iterable[np.ndarray], starts: np.ndarray) -> bool:
    """Whether a target is a lab value that a historian repeats until the next one comes."""
    if np.count_nonzero(target[1:] > target[:-1]) > _MOST_FRESH * len(target):  # a quick look
        return False
    known = ~np.isnan(target)
    fresh = np.flatnonzero(known & ~repeats(target, starts))
    if not FEWEST <= len(fresh) <= _MOST_FRESH * known.sum():
        return False
    rows = np.flatnonzero(known)
    last = rows[np.r_[np.searchsorted(rows, fresh[1:]), len(rows)] - 1]
    levels, within = np.unique(target[fresh]), np.diff(np.cumsum(starts)[fresh]) == 0
    # Nearly every value is repeated, and they are many, unlike a switch's or a few set points.
    if np.mean(last > fresh) < _REPEATED or len(levels) < FEWEST or within.sum() < FEWEST:
        return False
    # A slow signal that is rounded creeps from one level to the next. Lab values jump.
    jumps = np.diff(target[fresh])[within]
    if np.median(abs(jumps)) < _JUMP * np.quantile(np.diff(levels), 0.1):
        return False
    return _fresh_fit_better(target, inputs, fresh[last > fresh], last[last > fresh])


def _fresh_fit_better(
    target: np.ndarray, inputs: Iterable[np.ndarray], fresh: np.ndarray, last: np.ndarray
) -> bool:
    """Whether the inputs foresee held-out values where they are fresh, and better than where they
    are repeated. A real level is as true at its end as at its start, but a lab value goes stale."""
    some = slice(None, None, 1 + len(fresh) // _MOST_VALUES)
    fresh, last = fresh[some], last[some]
    repeated = fresh[:, None] + np.ceil((last - fresh)[:, None] * _ALONG).astype(int)
    rows = np.column_stack([fresh - 1, fresh, repeated]).clip(0)
    if not (each := [_recent_past(values, rows) for values in inputs]):
        return False
    pairs = combinations(each[:_MOST_PAIRED], 2)
    features = np.concatenate([*each, *(a[..., :1] * b[..., :1] for a, b in pairs)], axis=2)
    # From one value to the next, since a slow drift would hide the difference between the fits.
    features, labels = np.diff(features, axis=0), np.diff(target[fresh])
    # No single value, such as a glitch or a start-up, may steer the fits.
    sizes = np.abs(labels) / labels.std() + np.abs(features).mean(axis=(1, 2))
    weights = 1 / np.maximum(sizes, np.median(sizes))
    features, labels = features * weights[:, None, None], labels * weights
    # The risk inflation criterion: a term costs twice the log of how many are like it. So few
    # values are fitted by the present readings, and it takes more to find a lag among so many.
    costs = np.full(features.shape[2], 2 * np.log(features.shape[2]))
    costs[np.arange(len(each)) * each[0].shape[2]] = 2 * np.log(len(each) + 1)
    just_before, when_fresh, when_repeated = (
        _held_out_errors(part, labels, costs) for part in np.split(features, [1, 2], axis=1)
    )
    # An input that jumps with a real step shows it best at once, but not at all just before. So
    # the repeats are held against both sides of the change.
    staler = when_repeated - (just_before + when_fresh) / 2
    # A repeat that is nearly as well foreseen is still a good label, however sure the difference.
    matters = staler.mean() > _STALE * np.abs(labels).mean()
    gains = staler, np.abs(labels) - when_fresh
    return bool(matters) and all(significant([block_sums(gain[:, None])])[0] for gain in gains)


def _recent_past(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Along a further axis: an input's readings at some lags, its means, and its square."""
    values = pd.Series(values, dtype=float).ffill().bfill().fillna(0).to_numpy()
    values = (values - values.mean()) / (values.std() or 1)
    running, rows = np.r_[0, np.cumsum(values)], rows[..., None]
    firsts = np.maximum(rows + 1 - _WINDOWS, 0)
    means = (running[rows + 1] - running[firsts]) / (rows + 1 - firsts)
    terms = [values[np.maximum(rows - _LAGS, 0)], means, values[rows] ** 2]
    return np.concatenate(terms, axis=-1, dtype=np.float32)


def _held_out_errors(features: np.ndarray, labels: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Each label's mean absolute error over its rows, from a short linear fit on other blocks."""
    errors, (_, rows, width) = np.empty(len(labels)), features.shape
    for test in np.array_split(np.arange(len(labels)), _FOLDS):
        x = np.delete(features, test, axis=0).reshape(-1, width)
        y = np.repeat(np.delete(labels, test), rows)
        used = _forward_selection(x, y, costs / (len(labels) - len(test)))
        weights = np.linalg.lstsq(x[:, used], y, rcond=None)[0]
        predictions = features[test][..., used] @ weights
        errors[test] = np.abs(predictions - labels[test, None]).mean(axis=1)
    return errors


def _forward_selection(x: np.ndarray, y: np.ndarray, costs: np.ndarray) -> list[int]:
    """Adds columns while the log of the squared error falls by more than a column's cost."""
    used: list[int] = []
    floor = 1e-6 * np.sum(x**2, axis=0) + 1e-30  # below this, a column is only rounding
    while len(used) < _MOST_TERMS and y.any():
        squares = np.sum(x**2, axis=0) + floor
        gains = -np.log1p(-np.minimum((y @ x) ** 2 / squares / (y @ y), 1 - 1e-6)) - costs
        if gains[best := int(gains.argmax())] <= 0:
            break
        unit = x[:, best] / np.sqrt(squares[best])
        x, y, used = x - np.outer(unit, unit @ x), y - unit * (unit @ y), [*used, best]
    return used


def fresh_only(target: np.ndarray, starts: np.ndarray, name: str) -> tuple[np.ndarray, str]:
    """A held target without its repeats, and a note on it."""
    fresh = np.where(repeats(target, starts), np.nan, target)
    rows = np.flatnonzero(~np.isnan(fresh))
    return fresh, (
        f"took only the {counted(len(rows), 'fresh value')} of {shown(name)} as labels, since it "
        f"is held between them (rows {in_words(map(str, rows), _NAMED)}, counting from 0)"
    )

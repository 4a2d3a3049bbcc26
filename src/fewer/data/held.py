"""Finds targets that a historian repeats between lab values, and keeps only the fresh ones."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from fewer.data.counters import FEWEST
from fewer.errors import counted, shown

# Of the labels are fresh, at most. A value that is repeated just once is nearly as good a label
# then as it was before.
_MOST_FRESH = 0.4
_REPEATED = 0.8  # of the fresh values: a historian repeats all, but for a few that come in a burst
_JUMP = 1.5  # times the rounding: halfway from creeping by one level to jumping by two


def repeats(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Which rows hold the value that their recording last had."""
    known = np.flatnonzero(~np.isnan(values))
    same = (np.diff(values[known]) == 0) & (np.diff(np.cumsum(starts)[known]) == 0)
    return np.isin(np.arange(len(values)), known[1:][same])


def is_held(target: np.ndarray, inputs: Iterable[np.ndarray], starts: np.ndarray) -> bool:
    """Whether a target is a lab value that a historian repeats until the next one comes."""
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
    return not _stays_level(jumps, inputs, fresh, last, within)


def _stays_level(
    jumps: np.ndarray,
    inputs: Iterable[np.ndarray],
    fresh: np.ndarray,
    last: np.ndarray,
    within: np.ndarray,
) -> bool:
    """Whether the inputs bear a target out until its next jump. They drift from a held value."""
    best, level = 4 / np.sqrt(len(jumps) + 16), False  # less than this may be chance
    for values in inputs:
        values = pd.Series(values).ffill().bfill().to_numpy()
        early, late = (_likeness(np.diff(values[rows])[within], jumps) for rows in (fresh, last))
        if max(early, late) > best:
            moves, changes = abs(np.diff(values)), fresh[1:] - 1
            jumps_too = np.median(moves[changes]) > 2 * np.median(np.delete(moves, changes))
            best, level = max(early, late), bool(late > early or jumps_too)
    return level


def _likeness(a: np.ndarray, b: np.ndarray) -> float:
    return float(abs(a @ b) / (np.sqrt((a @ a) * (b @ b)) or 1))


def fresh_only(target: np.ndarray, starts: np.ndarray, name: str) -> tuple[np.ndarray, str]:
    """A held target without its repeats, and a note on it."""
    fresh = np.where(repeats(target, starts), np.nan, target)
    count = counted(np.count_nonzero(~np.isnan(fresh)), "fresh value")
    return fresh, f"took only the {count} of {shown(name)} as labels, since it is held between them"

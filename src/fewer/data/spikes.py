"""Finds glitches in the inputs. One of them would squash its column once that is standardised."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fewer.data.labels import main_directions
from fewer.data.outliers import bounds_of, glitches, rows_and_values
from fewer.errors import counted, shown

_FAR = (
    10.0  # widths beyond the bulk; nearer readings leave the bulk enough of the column's variance
)
_WIDTHS = 1, 4, 16, 64  # rows, over which a target's response may build up
_MOST_INPUTS = 40  # of those that correlate most with a target: more would explain little more
_WITNESSES, _RANKED_ROWS = 3, 2000  # in a network: the nearest sensors, and rows to find them by
UNFOLLOWED = "that no target follows"


def find_spikes(
    readings: np.ndarray, suspects: np.ndarray, targets: np.ndarray | None = None
) -> dict[int, np.ndarray]:
    """For those of the suspect columns that have glitches, their rows."""
    bounds = {i: bounds_of(readings[:, i], _FAR) for i in suspects.tolist()}
    far = {i: (readings[:, i] < low) | (readings[:, i] > high) for i, (low, high) in bounds.items()}
    far = {i: rows for i, rows in far.items() if rows.any()}
    if far and targets is not None:
        calm = readings.copy()
        for i, rows in far.items():
            calm[rows, i] = np.nan
        calm = _centred(calm)
        fits = [*_linear_fits(calm, main_directions(targets))]
        rises = _rises(np.column_stack([left for _, left in fits]))
        for i, rows in far.items():
            excess = readings[rows, i] - np.mean(bounds[i])
            carried_on = any(_explains(slopes[i] * excess, left[rows]) for slopes, left in fits)
            # Time runs backwards here, since these witnesses come after the reading. A single
            # row that is wild in all its columns would bear itself out, so it takes two events.
            found = glitches(readings[::-1, i], bounds[i], rises[::-1], fewest_events=2)
            far[i] = found[::-1] & (not carried_on)
    return {i: np.flatnonzero(rows) for i, rows in far.items() if rows.any()}


def find_unshared_spikes(readings: np.ndarray, suspects: np.ndarray) -> dict[int, np.ndarray]:
    """In a network, the sensors that are most like a suspect take the place of the targets."""
    if not len(suspects) or readings.shape[1] < 2:
        return {}
    some = readings[:: 1 + len(readings) // _RANKED_ROWS]
    ranks = _centred(pd.DataFrame(some).rank().to_numpy())
    sizes = np.linalg.norm(ranks, axis=0)
    found: dict[int, np.ndarray] = {}
    for i in suspects.tolist():
        alike = np.argsort(-np.abs(ranks[:, i] @ ranks) / np.maximum(sizes, 1e-300))
        witnesses = readings[:, [k for k in alike if k != i and sizes[k]][:_WITNESSES]]
        own = find_spikes(readings[:, [i]], np.zeros(1, int), witnesses if witnesses.size else None)
        if own:
            found[i] = own[0]
    return found


def _centred(table: np.ndarray) -> np.ndarray:
    """Less each column's mean, which also fills its gaps."""
    known = ~np.isnan(table)
    means = np.sum(table, axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
    return np.where(known, table - means, 0)


def _linear_fits(calm: np.ndarray, targets: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each target, its slopes and residuals. A response may only show once the other inputs'
    share is taken out."""
    norms = np.maximum(np.linalg.norm(calm, axis=0), 1e-300)
    for target in targets.T:
        known = ~np.isnan(target)
        low, high = bounds_of(target, widths=0)  # the bulk, so that no event steers the fit
        bulk = known & (low <= target) & (target <= high)
        target = target - target[bulk].mean()
        used = np.argsort(-np.abs(np.where(bulk, target, 0) @ calm) / norms)[:_MOST_INPUTS]
        x, slopes = calm[:, used][bulk] / norms[used], np.zeros(len(norms))
        slopes[used] = np.linalg.lstsq(x.T @ x, x.T @ target[bulk], rcond=1e-8)[0] / norms[used]
        yield slopes, target - calm @ slopes


def _explains(expected: np.ndarray, residuals: np.ndarray) -> bool:
    """Whether the relation on all other rows carries on to these, and halves their error. This
    bears out even a lone event."""
    return bool(np.nansum((residuals - expected) ** 2) < np.nansum(residuals**2) / 4)


def _rises(residuals: np.ndarray) -> np.ndarray:
    """For each width and column, the mean of the window that begins on a row, less that before."""
    # Under a horizon, a glitch in a target comes just before the same one in its past readings.
    low, high = np.transpose([bounds_of(column, widths=0) for column in residuals.T])
    before = pd.DataFrame(np.where((low <= residuals) & (residuals <= high), residuals, np.nan))
    after = pd.DataFrame(residuals)[::-1]
    rises = np.hstack(
        [
            after.rolling(width, 1).mean()[::-1] - before.rolling(width, 1).mean().shift()
            for width in _WIDTHS
        ]
    )
    return rises / np.maximum(_centred(rises).std(axis=0), 1e-300)


def spike_note(column: str, rows: np.ndarray, values: np.ndarray) -> str:
    return (
        f"Clipped {counted(len(rows), 'spike')} of {shown(column)} {UNFOLLOWED}: "
        f"{rows_and_values(rows, values)}."
    )

"""The regular time grid of a long log, in which each row is one reading of one sensor."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fewer.errors import InputError
from fewer.files.recordings import PAUSE, clock_changes, is_newest_first, rows_by_key, usual_step
from fewer.files.request import Request
from fewer.files.timing import Time

MOST_CELLS = 200_000_000


class Grid(NamedTuple):
    slot: np.ndarray  # each reading's row on the grid
    starts: np.ndarray  # true on each recording's first row
    seconds: np.ndarray  # when each row begins
    source: np.ndarray  # for each row, a reading of the same recording

    def means(self, values: np.ndarray, readings: np.ndarray | slice = slice(None)) -> np.ndarray:
        known = ~np.isnan(values)
        slots, rows = self.slot[readings][known], len(self.starts)
        with np.errstate(invalid="ignore"):
            return np.bincount(slots, values[known], rows) / np.bincount(slots, minlength=rows)


def make_grid(
    origin: str, time: Time, sensors: np.ndarray, keys: np.ndarray | None, request: Request
) -> Grid:
    """Steps begin at multiples of their length, so they don't depend on which sensors are heard."""
    step, shifts = float(request.options.step or 0), _shifts(time, sensors, keys)
    # The allowance keeps 0.3 s, which is stored as 0.2999..., in the step that starts there.
    ticks = np.floor((time.seconds + shifts + min(1e-6, step / 1000)) / step)
    order = np.lexsort((ticks,) if keys is None else (ticks, keys))
    gaps = np.diff(ticks[order], prepend=np.nan)
    if keys is not None:
        gaps[1:][np.diff(keys[order]) != 0] = np.nan
    longest = PAUSE * max(usual_step(origin, gaps * step, request) / step, 1)
    first = np.isnan(gaps) | (keys is None and gaps > longest + 1e-3)
    position = np.cumsum(np.where(first, 1, gaps)) - 1
    if (position[-1] + 1) * (sensors.max() + 5) > MOST_CELLS:
        raise InputError(
            f"{origin}: --step {step:g} makes {position[-1] + 1:,.0f} rows, which is past the "
            f"limit of {MOST_CELLS:,} cells. Pass a longer step."
        )
    if position[-1] == 0 and request.inputs is None:
        raise InputError(
            f"{origin}: every reading falls in one --step of {step:g}. Pass a shorter one; "
            "where the time is a plain number, the step is in its unit."
        )
    rows = np.arange(int(position[-1]) + 1)
    slot = np.empty(len(order), int)
    slot[order] = position
    source = order[np.searchsorted(position, rows, side="right") - 1]
    seconds = (ticks[source] + rows - slot[source]) * step - shifts[source]
    return Grid(slot, np.isin(rows, position[first]), seconds, source)


def _shifts(time: Time, sensors: np.ndarray, keys: np.ndarray | None) -> np.ndarray:
    shifts = np.zeros(len(sensors))
    for rows in rows_by_key(keys, len(sensors)):
        # In a log of one sensor after another, the time goes back for another reason.
        if np.count_nonzero(np.diff(sensors[rows])) >= len(np.unique(sensors[rows])):
            rows = rows[::-1] if is_newest_first(time.seconds[rows]) else rows
            shifts[rows] = clock_changes(time.seconds[rows], time.kind)
    return shifts


def time_labels(grid: Grid, time: Time) -> pd.Series:
    """When each row begins, in the terms of the file's time."""
    if time.kind == "number":
        return pd.Series(np.round(grid.seconds, 6) * time.unit).map("{:.16g}".format)
    ticks = np.round(grid.seconds * 1e6).astype(np.int64)
    stamps = pd.Series(ticks.astype("datetime64[us]")).astype(str)
    if time.kind == "clock":
        return stamps.str[11:]
    return stamps + "Z" if time.kind == "zoned" else stamps

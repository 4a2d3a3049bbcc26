"""Means on a regular grid of times, which --step asks for."""

from datetime import timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from fewer.data.clock import usual_step
from fewer.data.ordering import PAUSE
from fewer.errors import InputError
from fewer.files.request import Request
from fewer.files.schema.timing import Time

MOST_CELLS = 200_000_000


class Grid(NamedTuple):
    slot: np.ndarray  # each reading's row on the grid
    starts: np.ndarray  # true on each recording's first row
    seconds: np.ndarray  # when each row begins
    source: np.ndarray  # for each row, a reading of the same recording


def gather(slots: np.ndarray, values: np.ndarray, rows: int, codes: bool = False) -> np.ndarray:
    """The mean of each row's values. `codes`, of classes or states, have none: the last counts."""
    known = ~np.isnan(values)
    slots, values = slots[known], values[known]
    if codes:
        last = np.full(rows, np.nan)
        last[slots] = values
        return last
    with np.errstate(invalid="ignore"):
        return np.bincount(slots, values, rows) / np.bincount(slots, minlength=rows)


def grid_step(origin: str, time: Time | None, request: Request) -> float:
    """--step in the terms of `time.seconds`."""
    step = request.options.step
    if time is None:
        raise InputError(f"{origin}: --step needs the time of each reading. Pass --time COL.")
    if not isinstance(step, timedelta):
        return float(step or 0) * time.plain_step
    if time.kind == "number":
        raise InputError(
            f"{origin}: the time is a number of no known unit, so --step can't be a duration. "
            "Pass a plain number in the column's own unit."
        )
    return step.total_seconds()


def tick_of(seconds: np.ndarray | float, step: float) -> np.ndarray:
    # The allowance keeps 0.3 s, which is stored as 0.2999..., in the step that starts there.
    return np.floor((seconds + min(1e-6, step / 1000)) / step)


def make_grid(
    origin: str,
    seconds: np.ndarray,
    keys: np.ndarray | None,
    step: float,
    request: Request,
    *,
    pauses: bool,
    width: int,
) -> Grid:
    """Steps begin at multiples of their length, so they don't depend on which sensors are heard."""
    ticks = tick_of(seconds, step)
    order = np.lexsort((ticks,) if keys is None else (ticks, keys))
    gaps = np.diff(ticks[order], prepend=np.nan)
    if keys is not None:
        gaps[1:][np.diff(keys[order]) != 0] = np.nan
    usual = usual_step(gaps * step, request.found.usual_step)
    request.found.usual_step = request.found.usual_step or usual
    first = np.isnan(gaps) | (pauses and gaps > PAUSE * max((usual or step) / step, 1) + 1e-3)
    position = np.cumsum(np.where(first, 1, gaps)) - 1
    check_size(origin, position[-1] + 1, width, step, request)
    rows = np.arange(int(position[-1]) + 1)
    slot = np.empty(len(order), int)
    slot[order] = position
    source = order[np.searchsorted(position, rows, side="right") - 1]
    seconds = (ticks[source] + rows - slot[source]) * step
    return Grid(slot, np.isin(rows, position[first]), seconds, source)


def check_size(origin: str, rows: float, width: int, step: float, request: Request) -> None:
    if rows * (width + 4) > MOST_CELLS:
        raise InputError(
            f"{origin}: a step of {step:g} makes {rows:,.0f} rows, which is past the "
            f"limit of {MOST_CELLS:,} cells. Pass a longer --step."
        )
    if rows == 1 and request.training:
        raise InputError(
            f"{origin}: every reading falls in one --step of {step:g}. Pass a shorter one; "
            "where the time is a plain number, the step is in its unit."
        )


def time_stamps(seconds: np.ndarray, time: Time) -> pa.Array:
    """The times of rows that no file holds, in the terms of a file's time."""
    if time.kind in ("number", "seconds"):
        return pa.array(pd.Series(np.round(seconds, 6) * time.unit).map("{:.16g}".format))
    ticks = np.round(seconds * 1e6).astype(np.int64).astype("datetime64[us]")
    if time.kind == "date" and (np.rint(seconds) == seconds).all() and (seconds[:9] % 86_400).any():
        return pa.array(ticks)  # these are written alike, and only if someone asks
    stamps = pd.Series(ticks).astype(str)
    if time.kind == "clock":
        return pa.array(stamps.str[11:])
    return pa.array(stamps + "Z" if time.kind == "zoned" else stamps)

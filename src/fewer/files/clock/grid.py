"""Means on a regular grid of times, which --step asks for."""

from dataclasses import replace
from datetime import timedelta, timezone
from decimal import Context, Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from fewer.data.angles import Circle, is_angle, period_of
from fewer.data.ordering import DAY, HOUR, PAUSE
from fewer.data.pace import LONGEST_GAP, usual_step
from fewer.errors import InputError
from fewer.files.request import Findings, Request
from fewer.files.schema.timing import Time

MOST_CELLS = 200_000_000
_JITTER = 0.1  # of the usual wait; a sensor that is read on a timer keeps within it


class Grid(NamedTuple):
    step: float
    times: np.ndarray  # of the readings
    slot: np.ndarray  # each reading's row on the grid
    starts: np.ndarray  # true on each recording's first row
    seconds: np.ndarray  # when each row begins
    source: np.ndarray  # for each row, a reading of the same recording

    def means(
        self, name: str, rows: np.ndarray, values: np.ndarray, is_text: bool, request: Request
    ) -> np.ndarray:
        """Of the column `name`, whose `values` are those of these readings.

        An input that is logged on change counts for as long as each value lasted. Categories and
        classes have no mean, and take their last value. An angle's mean is its mean direction.
        """
        known, is_target = ~np.isnan(values), name in request.targets
        rows, values = rows[known], values[known]
        is_code = is_text or (is_target and request.options.classes)
        if is_code or not (period := _period(name, values, request)):
            return self._plain_means(name, rows, values, is_code, request)
        circle, known = Circle.of(values, period), is_angle(values, period)
        rows, values = rows[known], values[known]
        return circle.angle(
            *(self._plain_means(name, rows, w.of(values), False, request) for w in circle.waves)
        )

    def _plain_means(
        self, name: str, rows: np.ndarray, values: np.ndarray, is_code: bool, request: Request
    ) -> np.ndarray:
        is_target, count = name in request.targets, len(self.starts)
        if not is_code and not self.is_lasting(name, rows, request):
            with np.errstate(invalid="ignore"):
                slots = self.slot[rows]
                return np.bincount(slots, values, count) / np.bincount(slots, minlength=count)
        order = np.lexsort((self.times[rows], self.slot[rows]))
        slots, values, recording = self.slot[rows[order]], values[order], np.cumsum(self.starts)
        last = np.full(count, np.nan)
        last[slots] = values
        if not is_target and (not is_code or request.options.long):
            last = pd.Series(last).groupby(recording).ffill().to_numpy()
        if is_code:
            return last
        # A step's mean is its last value, less each change for the time before it was made.
        since = np.maximum(self.times[rows[order]] - self.seconds[slots], 0)
        first, unheard = np.diff(recording[slots], prepend=0) > 0, np.zeros(count)
        unheard[slots[first]] = since[first]
        changes = np.where(first, 0, np.diff(values, prepend=0)) * (since - unheard[slots])
        return last - np.bincount(slots, changes, count) / np.maximum(self.step - unheard, 1e-300)

    def is_lasting(self, name: str, rows: np.ndarray, request: Request) -> bool:
        """Whether an input is logged on change, and not on a timer. Training settles it."""
        if name in request.targets:
            return False
        if request.training and name not in request.found.lasting:
            rows = rows[np.lexsort((self.times[rows], self.slot[rows]))]
            waits = np.diff(self.times[rows])[np.diff(np.cumsum(self.starts)[self.slot[rows]]) == 0]
            if _is_uneven(waits[waits > 0]):
                request.found.lasting.append(name)
        return name in request.found.lasting


def _period(name: str, values: np.ndarray, request: Request) -> float | None:
    """Training settles whether a column wraps around, before any mean hides that."""
    given, known = request.period_given(name), request.found.angles
    if request.training and given is None and name not in known and (period := period_of(values)):
        known[name] = period
    return known.get(name) if given is None else given


def _is_uneven(waits: np.ndarray) -> bool:
    """Whether the usual wait fills less than half of the time, a few outages aside."""
    if len(waits) < 3:
        return False
    usual, longest = np.quantile(waits, [0.5, 0.95], method="lower")
    return bool(2 * waits[abs(waits / usual - 1) < _JITTER].sum() < waits.clip(max=longest).sum())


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


def grid_pause(step: float, found: Findings) -> float:
    """The most steps from one reading to the next within a recording."""
    return max(PAUSE * max((found.usual_step or step) / step, 1), found.bridged + 1) + 1e-3


def local_shift(offsets: np.ndarray | float, step: float) -> np.ndarray | float:
    """What to add to UTC, so that days are cut at local midnight but no short step comes twice."""
    return offsets % step if HOUR % step == 0 else offsets * (step > HOUR)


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
    pause = grid_pause(step, replace(request.found, usual_step=usual))
    first = np.isnan(gaps) | (pauses and gaps > pause)
    position = np.cumsum(np.where(first, 1, gaps if pauses else gaps.clip(max=LONGEST_GAP + 1))) - 1
    check_size(origin, position[-1] + 1, width, step, request)
    rows = np.arange(int(position[-1]) + 1)
    slot = np.empty(len(order), int)
    slot[order] = position
    source = order[np.searchsorted(position, rows, side="right") - 1]
    begins = (ticks[source] + rows - slot[source]) * step
    return Grid(step, seconds, slot, np.isin(rows, position[first]), begins, source)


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


def time_stamps(seconds: np.ndarray, time: Time, offsets: np.ndarray | None = None) -> pa.Array:
    """The times of rows that no file holds, in the terms of a file's time."""
    if time.kind in ("number", "seconds"):
        unit = Decimal(f"{time.unit:.12g}")  # a float would lose the digits of nanoseconds
        digits = Context(prec=10 if unit < 1 else 28)
        numbers = (Decimal(f"{own:.6f}") * unit for own in seconds.tolist())
        return pa.array([f"{number.normalize(digits):f}" for number in numbers])
    offsets = np.zeros(len(seconds)) if offsets is None or time.kind != "zoned" else offsets
    ticks = np.round((seconds + offsets) * 1e6).astype(np.int64).astype("datetime64[us]")
    if time.kind == "date" and (np.rint(seconds) == seconds).all() and (seconds[:9] % DAY).any():
        return pa.array(ticks)  # these are written alike, and only if someone asks
    stamps = pd.Series(ticks).astype(str)
    if time.kind != "zoned":
        return pa.array(stamps.str[11:] if time.kind == "clock" else stamps)
    zones = {own: str(timezone(timedelta(seconds=own)))[3:] or "Z" for own in {*offsets.tolist()}}
    midnight = " 00:00:00" if len(stamps[0]) == len("1970-01-01") else ""
    return pa.array(stamps + midnight + pd.Series(offsets).map(zones))

"""Puts a file's rows in time order, and cuts them into recordings."""

import logging

import numpy as np
import pandas as pd

from fewer.files.request import Request
from fewer.files.timing import UNIX_TIME, Kind

PAUSE = 10  # usual steps
_HOUR, _DAY = 3600, 86_400
_SETTLED = 10  # steps from which a file shows its own pace


def arrange(
    origin: str, seconds: np.ndarray, kind: Kind, keys: np.ndarray | None, request: Request
) -> tuple[np.ndarray, np.ndarray]:
    """The rows' order, and which of the ordered rows start a recording."""
    runs = [_in_order(rows, seconds[rows], kind) for rows in rows_by_key(keys, len(seconds))]
    if keys is None and not request.options.tabular:
        runs = _restarts(origin, *runs[0])
    else:
        runs = runs[::-1] if is_newest_first(seconds) else runs
        if kind in ("date", "zoned") or seconds.min() > UNIX_TIME[0]:  # not each its own stopwatch
            runs.sort(key=lambda run: run[1].min())
    orders = [np.argsort(times, kind="stable") for _, times in runs]
    order = np.concatenate([rows[own] for (rows, _), own in zip(runs, orders, strict=True)])
    steps = np.concatenate(
        [np.diff(t[own], prepend=np.nan) for (_, t), own in zip(runs, orders, strict=True)]
    )
    if request.options.tabular:
        return order, np.isnan(steps)
    longest = PAUSE * usual_step(origin, steps, request)
    return order, np.isnan(steps) | (keys is None and steps > longest * (1 + 1e-4))


def rows_by_key(keys: np.ndarray | None, count: int) -> list[np.ndarray]:
    if keys is None:
        return [np.arange(count)]
    return np.split(np.argsort(keys, kind="stable"), np.cumsum(np.bincount(keys))[:-1])


def usual_step(origin: str, steps: np.ndarray, request: Request) -> float:
    """The time between rows: as in training or a longer file, unless this one clearly differs."""
    steps, known = steps[steps > 0], request.found.usual_step
    slower = known and len(steps) > 2 and steps.min() > PAUSE * known
    if not len(steps) or (known and len(steps) < _SETTLED and not slower):
        return known or np.inf
    own = np.quantile(steps, 0.5, method="lower")
    between_bursts = steps[steps > PAUSE * own]
    if len(between_bursts) > max(_SETTLED, len(steps) / 8):
        own = np.median(between_bursts)
    own = float(f"{own:.6g}")
    if known and not known / 1.5 < own < known * 1.5:
        logging.getLogger("fewer").warning(
            f"{origin}: the time between rows is {own:g}, but it is {known:g} in "
            f"{'other files' if request.inputs is None else 'training'}. Lags count rows, not time."
        )
        return own
    request.found.usual_step = known or own
    return request.found.usual_step


def _in_order(rows: np.ndarray, seconds: np.ndarray, kind: Kind) -> tuple[np.ndarray, np.ndarray]:
    if is_newest_first(seconds):
        rows, seconds = rows[::-1], seconds[::-1]
    return rows, seconds + clock_changes(seconds, kind)


def is_newest_first(seconds: np.ndarray) -> bool:
    earlier, later = seconds[:-1], seconds[1:]
    return bool(np.count_nonzero(later < earlier) > np.count_nonzero(later > earlier))


def clock_changes(seconds: np.ndarray, kind: Kind) -> np.ndarray:
    """What to add to a wall clock's readings, oldest first, so that they run on evenly."""
    steps, shifts = np.diff(seconds), np.zeros(len(seconds))
    if kind == "clock" and seconds.max() <= _DAY:
        shifts[1:][steps < -_DAY / 2] = _DAY
    jumps = len(steps) and steps.max() > 0 and (steps.min() < 0 or steps.max() > _HOUR)
    if kind == "date" and jumps and (usual := np.median(steps[steps > 0])) < _HOUR:
        slack = max(usual / 2, min(PAUSE * usual, 600) * (usual < 300))
        calm = np.pad((steps >= 0) & (steps <= usual + slack), 1, constant_values=True)
        back = (abs(steps + _HOUR - usual) <= slack) & (steps < 0) & calm[:-2] & calm[2:]
        shifts[1:][back] = _HOUR
        # An hour's pause is common, so a skipped hour must also fall where clocks skip one.
        ahead = np.flatnonzero(abs(steps - _HOUR - usual) <= slack) + 1
        when = pd.to_datetime(seconds[ahead], unit="s")
        spring = (
            (when.day_of_week == 6) & when.month.isin([3, 4, 9, 10]) & when.hour.isin([2, 3, 4])
        )
        shifts[ahead[spring & (seconds[ahead] % _HOUR <= usual + slack)]] = -_HOUR
    return np.cumsum(shifts) if shifts.any() else shifts


def _restarts(
    origin: str, rows: np.ndarray, seconds: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Long stretches that cover the same times are recordings, which sorting would interleave."""
    back = np.r_[False, seconds[1:] < seconds[:-1]]
    if back.any():
        stretch = np.cumsum(back)[np.argsort(seconds, kind="stable")]
        if np.count_nonzero(np.diff(stretch)) > 8 * back.sum():
            logging.getLogger("fewer").warning(
                f"{origin}: the time starts over, and each new start begins a recording. "
                "If a column names the recordings, pass it with --recording."
            )
            cuts = np.flatnonzero(back)
            return list(zip(np.split(rows, cuts), np.split(seconds, cuts), strict=True))
    return [(rows, seconds)]

"""Puts rows in time order, whatever a logger's clock did."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

PAUSE = 10  # usual steps without a row, after which a new recording starts
HOUR, DAY = 3600, 86_400
_YEAR = 365 * DAY
UNIX_TIME = (5e8, 5e9)  # seconds, from 1985 to 2128
# A wall clock's dates; dates with a zone; times of day; numbers of seconds; of an unknown unit.
Kind = Literal["date", "zoned", "clock", "seconds", "number"]


class Ordered(NamedTuple):
    """Rows in time order, one recording after another."""

    rows: np.ndarray  # their positions as given
    starts: np.ndarray  # true on each recording's first row
    seconds: np.ndarray  # NaN where there is no time
    notes: list[str]
    originals: np.ndarray | None = None  # if repeats were left out: each given row's first copy

    def for_given_rows(self, values: np.ndarray) -> np.ndarray:
        """From a value for each of `rows`."""
        given = np.empty(len(self.rows if self.originals is None else self.originals), values.dtype)
        given[self.rows] = values
        return given if self.originals is None else given[self.originals]

    @property
    def steps(self) -> np.ndarray:
        """The time since the row before; NaN on a recording's first row."""
        steps = np.empty(len(self.seconds))
        np.subtract(self.seconds[1:], self.seconds[:-1], out=steps[1:])
        steps[self.starts] = np.nan
        return steps


def concatenated(pieces: list[Ordered]) -> Ordered:
    """Several tables' rows, as if the tables were written one below the other."""
    if len(pieces) == 1:
        return pieces[0]
    offsets = np.cumsum([0, *(len(piece.rows) for piece in pieces[:-1])])
    return Ordered(
        np.concatenate([piece.rows + at for piece, at in zip(pieces, offsets, strict=True)]),
        np.concatenate([piece.starts for piece in pieces]),
        np.concatenate([piece.seconds for piece in pieces]),
        list(dict.fromkeys(note for piece in pieces for note in piece.notes)),
    )


def in_given_order(keys: np.ndarray | None, count: int) -> Ordered:
    """For rows without times. Those that share a key form a recording."""
    rows = joined(rows_by_key(keys, count))
    starts = rows == 0 if keys is None else np.diff(keys[rows], prepend=-1) != 0
    return Ordered(rows, starts, np.broadcast_to(np.nan, count), [])


def in_time_order(
    seconds: np.ndarray, kind: Kind, keys: np.ndarray | None, restarts: bool = True
) -> Ordered:
    """Rows that share a key form a recording. With `restarts`, so does a time that starts over."""
    steps = np.diff(seconds)
    if keys is None and steps.min(initial=1) > 0 and steps.max(initial=0) <= HOUR:  # as most logs
        return in_given_order(None, len(seconds))._replace(seconds=seconds)
    runs = [_oldest_first(rows, seconds[rows], kind) for rows in rows_by_key(keys, len(seconds))]
    notes = []
    if keys is None and restarts:
        runs = _cut_at_restarts(*runs[0])
        if len(runs) > 1:
            notes.append(
                "began a recording wherever the time starts over (if a column names the "
                "recordings, pass it with --recording)"
            )
    else:
        runs = runs[::-1] if is_newest_first(seconds) else runs
        if is_absolute(seconds, kind):
            runs.sort(key=lambda run: run[1].min())
    runs = [(rows[own], t[own]) for rows, t in runs for own in [rising(t)]]
    rows, times = map(joined, zip(*runs, strict=True))
    starts = np.zeros(len(rows), bool)
    starts[np.cumsum([0, *(len(own) for own, _ in runs[:-1])])] = True
    if kind == "date" and (times != seconds[rows]).any():
        notes.append("let the time run on where the clock changed for daylight saving")
    return Ordered(rows, starts, times, notes)


def is_absolute(seconds: np.ndarray, kind: Kind) -> bool:
    """Whether all recordings share one clock, and not each has its own stopwatch."""
    return kind in ("date", "zoned") or bool(seconds.min() > UNIX_TIME[0])


def rising(seconds: np.ndarray) -> np.ndarray | slice:
    """The order that sorts times, which costs nothing where they are sorted."""
    return slice(None) if (seconds[1:] >= seconds[:-1]).all() else seconds.argsort(kind="stable")


def joined(pieces: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenated, without a copy of a lone piece."""
    return np.concatenate(pieces) if len(pieces) > 1 else pieces[0]


def rows_by_key(keys: np.ndarray | None, count: int) -> list[np.ndarray]:
    if keys is None:
        return [np.arange(count)]
    return np.split(np.argsort(keys, kind="stable"), np.cumsum(np.bincount(keys))[:-1])


def is_newest_first(seconds: np.ndarray) -> bool:
    earlier, later = seconds[:-1], seconds[1:]
    return bool(np.count_nonzero(later < earlier) > np.count_nonzero(later > earlier))


def runs_one_way(seconds: np.ndarray) -> bool:
    """Whether nine steps in ten agree, which leaves room for midnights and late rows."""
    steps = np.sign(np.diff(seconds[~np.isnan(seconds)]))
    return bool(steps.any() and abs(steps.sum()) >= 0.8 * np.count_nonzero(steps))


def _oldest_first(
    rows: np.ndarray, seconds: np.ndarray, kind: Kind
) -> tuple[np.ndarray, np.ndarray]:
    if is_newest_first(seconds):
        rows, seconds = rows[::-1], seconds[::-1]
    return rows, seconds + clock_changes(seconds, kind)


def clock_changes(seconds: np.ndarray, kind: Kind) -> np.ndarray:
    """What to add to a wall clock's readings, oldest first, so that they run on evenly."""
    steps, shifts = np.diff(seconds), np.zeros(len(seconds))
    if kind == "clock" and seconds.max() <= DAY:
        shifts[1:][steps < -DAY / 2] = DAY
    if kind == "date" and seconds.max() < 3 * _YEAR:  # dates without a year, which starts over
        shifts[1:][steps < -0.9 * _YEAR] = _YEAR
    jumps = len(steps) and steps.max() > 0 and (steps.min() < 0 or steps.max() > HOUR)
    shuffled = np.count_nonzero(steps < 0) > 1 + len(steps) / 4  # some steps fit by chance
    if kind == "date" and jumps and not shuffled and (usual := np.median(steps[steps > 0])) < HOUR:
        slack = max(usual / 2, min(PAUSE * usual, 600) * (usual < 300))
        calm = np.pad((steps >= 0) & (steps <= usual + slack), 1, constant_values=True)
        back = (abs(steps + HOUR - usual) <= slack) & (steps < 0) & calm[:-2] & calm[2:]
        ahead = (abs(steps - HOUR - usual) <= slack) & (seconds[1:] % HOUR <= usual + slack)
        # Pauses and overlaps of an hour are common, so it must also be when clocks are changed.
        changes = np.flatnonzero(back | ahead) + 1
        when = pd.to_datetime(seconds[changes], unit="s", errors="coerce")
        night = (when.day_of_week == 6) & (when.hour >= 1) & (when.hour <= 4)
        changes = changes[night & when.month.isin([3, 4, 9, 10, 11])]
        shifts[changes] = np.where(back[changes - 1], HOUR, -HOUR)
    return np.cumsum(shifts) if shifts.any() else shifts


def mend_midnights(seconds: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Some loggers write the midnight that ends a day as 00:00 under that day's date."""
    earlier, later = seconds[:-1], seconds[1:]
    back, ahead = np.count_nonzero(later < earlier), np.count_nonzero(later > earlier)
    # One row a day is out of place at most. In a shuffled table, neighbours tell nothing.
    if not 0 < min(back, ahead) < max(back, ahead) / 2.5:
        return seconds, []
    forwards = slice(None, None, -1 if back > ahead else 1)
    times = seconds[forwards]
    others = pd.Series(np.where(times % DAY == 0, np.nan, times))
    before, after = others.ffill().to_numpy() - times, others.bfill().to_numpy() - times
    late = ((before >= DAY / 2) & (before < DAY) & ~(after < DAY))[forwards]
    note = "read 00:00 as the end of the day where it follows that day's rows"
    return seconds + DAY * late, [note] if late.any() else []


def _cut_at_restarts(rows: np.ndarray, seconds: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Long stretches that cover the same times are recordings, which sorting would interleave."""
    back = np.r_[False, seconds[1:] < seconds[:-1]]
    if back.any():
        stretch = np.cumsum(back)[np.argsort(seconds, kind="stable")]
        # A late row changes stretch twice in the sorted order. Many more changes show an overlap.
        if np.count_nonzero(np.diff(stretch)) > 8 * back.sum():
            cuts = np.flatnonzero(back)
            return list(zip(np.split(rows, cuts), np.split(seconds, cuts), strict=True))
    return [(rows, seconds)]

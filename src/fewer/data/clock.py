"""One even clock for all rows. Models count rows, so each row must stand for the same time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fewer.data.durations import spoken
from fewer.data.ordering import PAUSE, Ordered
from fewer.errors import InputError, counted

OTHER_PACE = 1.5  # steps that differ by this factor are two paces; jitter stays below it
SAME_TIME = 5e-7  # seconds; twice what a float resolves of Unix time
_SETTLED = 10  # steps from which a table shows its own pace
STRETCH = 16  # steps in a row that show a pace; lost rows and jitter never line up for so long
_LATE = 0.6  # of a step: a row that is later than this follows a lost one
LONGEST_GAP = 1000  # rows; no model remembers further back, so more would only cost time
_OUTLINED = 200  # rows; an outline travels with a table, and pandas copies it at every step
_MOST_GAPS = 20_000_000


@dataclass(frozen=True)
class Pace:
    """How often rows come."""

    step: float  # between times
    rows: int = 1  # in each step; more where times are coarse, or rows come in bursts
    slowest: float = 0.0  # the step of the slowest stretch, if the pace changes

    @property
    def pause(self) -> float:
        """A longer wait starts a new recording."""
        return PAUSE * max(self.step, self.slowest) * (1 + 1e-4)

    def lost_rows(self, steps: np.ndarray | float) -> np.ndarray:
        """How many rows are missing within each of these steps; below 0 for a short one."""
        return np.floor(steps / self.step - _LATE) * self.rows

    def to_data(self) -> dict[str, Any]:
        return {"step": self.step, "rows": self.rows, "slowest": self.slowest}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "Pace":
        return cls(float(data["step"]), int(data["rows"]), float(data["slowest"]))


@dataclass(frozen=True, eq=False)
class Clock:
    """Where the given rows land. A lost row is a gap; one that came too soon shares a row."""

    source: np.ndarray  # for each row on the clock, the given row; -1 in a gap
    slot: np.ndarray  # for each given row, the row on the clock that answers for it
    starts: np.ndarray  # true on each recording's first row
    seconds: np.ndarray  # each row's time, or NaN
    notes: list[str]
    passed: np.ndarray  # the given rows that came too soon, in time order
    resumes: np.ndarray | None = None  # in a sample: the starts that go on with the same recording

    @classmethod
    def of(cls, ordered: Ordered, pause: float = np.inf) -> "Clock":
        """The rows as they are, with no gaps."""
        slot = np.empty(len(ordered.rows), int)
        slot[ordered.rows] = np.arange(len(slot))
        starts = ordered.starts | (ordered.steps > pause)
        return cls(ordered.rows, slot, starts, ordered.seconds, ordered.notes, slot[:0])

    def readings(self, values: np.ndarray) -> np.ndarray:
        """Inputs on the clock. A row that lacks one takes the latest that was passed over."""
        placed = self._place(values)
        if len(self.passed):
            later = np.minimum(self.slot[self.passed] + 1, len(placed) - 1)
            own = (later > self.slot[self.passed]) & ~self.starts[later]
            _fill_in(placed, later[own], values[self.passed[own]])
        return placed

    def labels(self, values: np.ndarray) -> np.ndarray:
        """Targets on the clock. A row that lacks one takes the next that was passed over."""
        placed = self._place(values)
        if len(self.passed):
            _fill_in(placed, self.slot[self.passed[::-1]], values[self.passed[::-1]])
        return placed

    def labels_at(self, seconds: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Labels with rising times of their own, each on the last row that is no later.

        That row knows no reading from after the label. Of several, a row takes the first.
        """
        rows = latest_before(self.seconds, seconds)
        # A recording's last row stands for as long as the row before it did.
        ends = np.r_[self.starts[1:], True]
        lasts = np.where(self.starts, 0, np.diff(self.seconds, prepend=0))
        beyond = ends[rows] & (seconds - self.seconds[rows] > 0.99 * lasts[rows] + SAME_TIME)
        own = np.flatnonzero((rows >= 0) & ~beyond & ~np.isnan(values))[::-1]
        placed = np.full(len(self.seconds), np.nan)
        placed[rows[own]] = values[own]
        return placed

    def outline(self) -> list[list[float]] | None:
        """The rows that begin or end a recording, and their times: all that a chart needs."""
        ends = np.flatnonzero(self.starts | np.r_[self.starts[1:], True])
        if len(ends) > _OUTLINED or np.isnan(self.seconds[ends]).any():
            return None
        return [ends.astype(float).tolist(), self.seconds[ends].tolist()]

    def timed(self, outline: list[list[float]] | None) -> "Clock":
        """With the times in another clock's outline, if that had as many rows."""
        if outline is None or outline[0][-1] != len(self.slot) - 1:
            return self
        return replace(self, seconds=np.interp(self.source, outline[0], outline[1]))

    def once(self, labels: np.ndarray) -> np.ndarray:
        """Labels on the clock, back on the given rows. Rows that were passed over have none."""
        given = labels[self.slot]
        given[self.passed] = np.nan
        return given

    @cached_property
    def _moves_nothing(self) -> bool:
        return np.array_equal(self.source, np.arange(len(self.slot)))

    def _place(self, values: np.ndarray) -> np.ndarray:
        if self._moves_nothing:
            return values
        placed = values[self.source]
        placed[self.source < 0] = np.nan
        return placed


def latest_before(readings: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each time, the last of some rising times that is no later; -1 if there is none."""
    index = pd.Index(readings, copy=False)
    if len(times) > len(readings) / 8 and index.is_monotonic_increasing and index.is_unique:
        return index.get_indexer(times + SAME_TIME, method="pad")  # one pass over both
    return np.searchsorted(readings, times + SAME_TIME, side="right") - 1


def _fill_in(placed: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    """Write values into empty cells. Of several for one cell, the last stays."""
    which, *column = np.nonzero(np.isnan(placed[rows]) & ~np.isnan(values))
    placed[rows[which], *column] = values[which, *column]


def usual_step(steps: np.ndarray, known: float | None = None) -> float | None:
    """The time between rows: the `known` one, unless these steps clearly differ."""
    steps = steps[steps > 0]
    slower = known and len(steps) > 2 and steps.min() > PAUSE * known
    if not len(steps) or (known and len(steps) < _SETTLED and not slower):
        return known
    own = np.quantile(steps, 0.5, method="lower")
    between_bursts = steps[steps > PAUSE * own]
    if len(between_bursts) > max(_SETTLED, len(steps) / 8):
        own = np.median(between_bursts)
    own = _rounded(own)
    return known if known and known / OTHER_PACE < own < known * OTHER_PACE else own


def find_pace(steps: np.ndarray) -> Pace | None:
    """The one pace that suits these steps best, or None if time never moves."""
    if len(steps) and 0 < (least := np.fmin.reduce(steps)) == np.fmax.reduce(steps):
        return Pace(_rounded(least))
    steps = steps[~np.isnan(steps)]
    if (usual := usual_step(steps)) is None:
        return None
    paces = _steady_paces(steps)
    # A thousandth at either end may be chance, in a long log that loses many rows.
    fastest, slowest = np.quantile(paces, [0.001, 0.999]) if len(paces) else (usual, usual)
    if slowest > OTHER_PACE * fastest:
        step = paces[np.searchsorted(np.cumsum(paces), paces.sum() / 2)]  # that of most of the time
        if np.minimum(steps / step, 1).mean() < 0.05:  # too few rows would be left to learn from
            step = paces[len(paces) // 2]
        return Pace(_rounded(step), 1, _rounded(slowest))
    moving = steps[steps > usual / PAUSE]
    # Where most rows are lost, the usual step is a multiple of the logger's.
    short = np.quantile(moving, 0.2, method="lower")
    whole = abs(moving / short - np.round(moving / short)) < 0.1
    if len(moving) > STRETCH and usual > OTHER_PACE * short and whole.mean() > 0.9:
        usual = _rounded(short)
    single = moving[abs(moving / usual - 1) < 1 - _LATE]  # lost rows draw a quantile off centre
    usual = _rounded(np.quantile(single, 0.5, method="lower")) if len(single) else usual
    return Pace(usual, round(len(steps) / len(moving)))


def _steady_paces(steps: np.ndarray) -> np.ndarray:
    """The step of each stretch in which the rows come evenly, in rising order."""
    stretches = np.sort(steps[: len(steps) // STRETCH * STRETCH].reshape(-1, STRETCH))
    least, middle = stretches[:, 0], stretches[:, STRETCH // 2]
    return np.sort(middle[(least > 0) & (middle < 1.25 * least)])


def _rounded(step: float) -> float:
    """Without the noise that large Unix times leave in their differences."""
    return float(f"{step:.6g}")


def make_clock(
    ordered: Ordered, trained: Pace | None, *, pauses: bool, in_seconds: bool = True
) -> tuple[Clock, Pace | None]:
    """Lay rows out at their own pace, or at that of training. `pauses` may start recordings."""
    steps, notes = ordered.steps, list(ordered.notes)
    said = spoken if in_seconds else "{:g}".format
    if (pace := trained or find_pace(steps)) is None:
        return Clock.of(ordered), None
    least, most = np.fmin.reduce(steps) / pace.step, np.fmax.reduce(steps) / pace.step
    if 1 / OTHER_PACE < least <= most < OTHER_PACE:  # most logs keep their pace and lose no row
        return Clock.of(ordered), pace
    own = usual_step(steps, pace.step) or pace.step
    if trained and own != pace.step and not pace.step < own < OTHER_PACE * pace.slowest:
        notes.append(
            f"kept the pace of training: the time between rows is {said(own)}, "
            f"but it is {said(trained.step)} in training"
        )
        pace = replace(trained, slowest=max(trained.slowest, own))
    elif not trained and pace.slowest:
        notes.append(f"put all rows {said(pace.step)} apart, since the logger's pace changes")
    kept = ~_too_soon(ordered, pace)
    if not kept.all():
        notes.append(f"passed over {counted(np.count_nonzero(~kept), 'row')} at a faster pace")
    rows, seconds = ordered.rows[kept], ordered.seconds[kept]
    steps = np.diff(seconds, prepend=np.nan)
    starts = ordered.starts[kept] | (pauses & (steps > pace.pause))
    gaps = _gaps(np.where(starts, np.nan, steps), pace, sure=trained is not None)
    if gaps.sum() > _MOST_GAPS:
        raise InputError(
            f"At {said(pace.step)} between rows, {gaps.sum():,} of them are lost, which is past "
            f"the limit of {_MOST_GAPS:,}. Pass a longer --step, or --tabular."
        )
    notes += _on_gaps(steps[~starts], gaps, pace)
    position = np.arange(len(rows)) + np.cumsum(gaps)
    source, slot = np.full(position[-1] + 1, -1), np.empty(len(kept), int)
    source[position], slot[ordered.rows] = rows, position[np.cumsum(kept) - 1]
    first = np.zeros(len(source), bool)
    first[position[starts]] = True
    times = np.interp(np.arange(len(source)), position, seconds) if gaps.any() else seconds
    return Clock(source, slot, first, times, notes, ordered.rows[~kept]), trained or pace


def _gaps(steps: np.ndarray, pace: Pace, sure: bool) -> np.ndarray:
    """How many rows were lost before each."""
    lost = pace.lost_rows(np.nan_to_num(steps))
    if pace.rows == 1 and (steps == 0).any():  # a row that repeats a time stands in for the next
        repeats = np.cumsum(steps == 0)
        lost[1:] -= (repeats - np.maximum.accumulate(np.where(steps == 0, 0, repeats)))[:-1]
    if not sure and np.count_nonzero(steps < OTHER_PACE * pace.step) < 3:  # too few show no pace
        lost[:] = 0
    return np.clip(lost, 0, LONGEST_GAP).astype(int)


def _too_soon(ordered: Ordered, pace: Pace) -> np.ndarray:
    """In stretches at a faster pace, every row but the first of each step.

    A mean would be less noisy than the slower rows are, and would know later readings.
    """
    steps, count = ordered.steps, len(ordered.rows)
    fast = (steps > 0) & (steps < pace.step / pace.rows / OTHER_PACE)
    if not fast.any():
        return fast
    first = np.maximum.accumulate(np.where(fast, 0, np.arange(count)))
    ticks = np.floor((ordered.seconds - ordered.seconds[first]) / pace.step * pace.rows + 1e-3)
    return fast & (np.bincount(first)[first] > STRETCH) & (np.diff(ticks, prepend=0) == 0)


def _on_gaps(steps: np.ndarray, gaps: np.ndarray, pace: Pace) -> list[str]:
    notes = []
    if gaps.any():
        notes.append(f"left gaps for {counted(gaps.sum(), 'lost row')}")
    if long := np.count_nonzero(gaps == LONGEST_GAP):
        notes.append(f"cut {counted(long, 'pause')} to {LONGEST_GAP:,} rows")
    if repeats := np.count_nonzero(steps == 0):
        notes.append(
            f"kept the order of {counted(repeats, 'row')} with the time of the row before "
            "(--recording tells devices apart, and --step takes means)"
        )
    return notes

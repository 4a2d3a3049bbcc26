"""One even clock for all rows. Models count rows, so each row must stand for the same time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fewer.data.durations import spoken
from fewer.data.ordering import Ordered
from fewer.data.pace import LONGEST_GAP, OTHER_PACE, Pace, find_pace, place_rows, usual_step
from fewer.errors import InputError, counted

SAME_TIME = 5e-7  # seconds; twice what a float resolves of Unix time
_OUTLINED = 200  # rows; an outline travels with a table, and pandas copies it at every step
_MOST_LOST = 20_000_000
_REACH = 0.1  # of a recording: as far back as a model that is trained on it looks


@dataclass(frozen=True, eq=False)
class Clock:
    """Where the given rows land. A lost row is a gap, and a repeated one shares a row."""

    source: np.ndarray  # for each row on the clock, the given row; -1 in a gap
    slot: np.ndarray  # for each given row, the row on the clock that answers for it
    starts: np.ndarray  # true on each recording's first row
    seconds: np.ndarray  # each row's time, or NaN
    notes: list[str]
    early: np.ndarray | None = None  # in new data: rows that are answered, but take no time
    resumes: np.ndarray | None = None  # in a sample: the starts that go on with the same recording

    @classmethod
    def of(cls, ordered: Ordered) -> "Clock":
        """The rows as they are, with no gaps."""
        rows = ordered.rows
        as_given = ordered.originals is None and (rows[1:] > rows[:-1]).all()
        slot = rows if as_given else ordered.for_given_rows(np.arange(len(rows)))
        return cls(rows, slot, ordered.starts, ordered.seconds, ordered.notes)

    def readings(self, values: np.ndarray) -> np.ndarray:
        """Inputs on the clock."""
        if self._moves_nothing:
            return values
        placed = values[self.source]
        placed[self.source < 0] = np.nan
        return placed

    def labels(self, values: np.ndarray) -> np.ndarray:
        """Targets on the clock. A row that lacks one takes that of a row that repeats it."""
        placed = self.readings(values)
        if len(self.slot) > np.count_nonzero(self.source >= 0):
            rows, *columns = np.nonzero(np.isnan(placed[self.slot]) & ~np.isnan(values))
            placed[self.slot[rows], *columns] = values[rows, *columns]
        return placed

    def by_steps(
        self, move: Callable[[np.ndarray, np.ndarray], np.ndarray], labels: np.ndarray
    ) -> np.ndarray:
        """`move(labels, starts)`, which counts rows. Early rows don't count, and get no label."""
        if self.early is None:
            return move(labels, self.starts)
        moved = np.full(labels.shape, np.nan)
        moved[~self.early] = move(labels[~self.early], self.starts[~self.early])
        return moved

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

    @cached_property
    def _moves_nothing(self) -> bool:
        return self.source is self.slot


def latest_before(readings: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each time, the last of some rising times that is no later; -1 if there is none."""
    index = pd.Index(readings, copy=False)
    if len(times) > len(readings) / 8 and index.is_monotonic_increasing and index.is_unique:
        return index.get_indexer(times + SAME_TIME, method="pad")  # one pass over both
    return np.searchsorted(readings, times + SAME_TIME, side="right") - 1


def make_clock(
    ordered: Ordered,
    trained: Pace | None,
    *,
    pauses: bool,
    bridged: int | None,
    in_seconds: bool = True,
) -> tuple[Clock, Pace | None]:
    """Lay rows out at their own pace, or at that of training. `pauses` may start recordings.

    A pause of up to `bridged` rows is a gap; by default, one that is short for these recordings.
    """
    waits, notes = ordered.steps, list(ordered.notes)
    said = spoken if in_seconds else "{:g}".format
    if (pace := trained or find_pace(waits)) is None:
        return Clock.of(ordered), None
    least, most = np.fmin.reduce(waits) / pace.step, np.fmax.reduce(waits) / pace.step
    if 1 / OTHER_PACE < least <= most < OTHER_PACE:  # most logs keep their pace and lose no row
        return Clock.of(ordered), pace
    own = usual_step(waits, pace.step) or pace.step
    known = (pace.fastest or pace.step) / OTHER_PACE < own < OTHER_PACE * pace.slowest
    if trained and own != pace.step and not known:
        notes.append(
            f"kept the pace of training: the time between rows is {said(own)}, "
            f"but it is {said(trained.step)} in training"
        )
        pace = replace(trained, slowest=max(trained.slowest, own))
    elif not trained and pace.slowest:
        notes.append(
            f"took each row as a step of {said(pace.step)}, though the logger's pace changes "
            f"from {said(pace.fastest)} to {said(pace.slowest)}"
        )
    if bridged is None:
        bridged = _reach(ordered.starts | (waits > pace.pause))
    pace = pace.bridging(bridged)
    starts = ordered.starts | (pauses & (waits > pace.pause))
    waits[starts] = np.nan
    gaps, early = place_rows(waits, pace)
    if not trained and np.count_nonzero(waits < OTHER_PACE * pace.step) < 3:
        gaps[:] = 0  # so few rows show no pace
    if gaps.sum() > _MOST_LOST:
        raise InputError(
            f"At {said(pace.step)} between rows, {gaps.sum():,} of them are lost, which is past "
            f"the limit of {_MOST_LOST:,}. Pass a longer --step, or --tabular."
        )
    position = np.arange(len(gaps)) + np.cumsum(gaps)
    rows = np.arange(position[-1] + 1)
    source = np.full(len(rows), -1)
    source[position] = ordered.rows
    clock = Clock(
        source,
        ordered.for_given_rows(position),
        np.isin(rows, position[starts]),
        np.interp(rows, position, ordered.seconds) if gaps.any() else ordered.seconds,
        notes + _on_gaps(waits, gaps),
        np.isin(rows, position[early]) if trained and early.any() else None,
    )
    return clock, trained or pace


def _reach(starts: np.ndarray) -> int:
    """In rows, for the usual stretch between two starts."""
    lengths = np.diff(np.flatnonzero(starts), append=len(starts))
    return int(min(_REACH * np.median(lengths), LONGEST_GAP))


def _on_gaps(waits: np.ndarray, gaps: np.ndarray) -> list[str]:
    notes = []
    if gaps.any():
        notes.append(f"left gaps for {counted(gaps.sum(), 'lost row')}")
    if long := np.count_nonzero(gaps == LONGEST_GAP):
        notes.append(f"cut {counted(long, 'pause')} to {LONGEST_GAP:,} rows")
    if repeats := np.count_nonzero(waits == 0):
        notes.append(
            f"kept the order of {counted(repeats, 'row')} with the time of the row before "
            "(--recording tells devices apart, and --step takes means)"
        )
    return notes

"""The rows that one fit simulates, and the labels among them that it learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from fewer.models.state_space.system import System

EARLY = 200  # rows of a recording, at most, that are not used to compare models
_STRETCH = 256  # labelled rows, at least
_RUN_UPS = 4  # a stretch is this many run-ups long, so that most simulated rows are fitted
_DISTURBED, _DISTURBANCES = 0.25, 250  # SDs, and how many fit into the rows
_RESTARTS, _LONGEST_RUN_UP = 4, 1024
# Of the squared error. A start is forgotten once it adds less, even when the fit has improved.
_FORGOTTEN = 0.01


@dataclass(frozen=True, eq=False)
class Series:
    readings: np.ndarray  # standardised, with a column for each source
    starts: np.ndarray
    rows: np.ndarray  # those that have labels to learn from
    truth: np.ndarray  # their scores
    _columns: dict[tuple[int, ...], np.ndarray] = field(default_factory=dict)

    def of(self, inputs: tuple[int, ...]) -> np.ndarray:
        if inputs not in self._columns:
            self._columns[inputs] = np.take(self.readings, inputs, axis=1)
        return self._columns[inputs]

    @cached_property
    def recordings(self) -> np.ndarray:
        return np.cumsum(self.starts) - 1

    @cached_property
    def firsts(self) -> np.ndarray:
        return np.flatnonzero(self.starts)

    @cached_property
    def ages(self) -> np.ndarray:
        """Of the labelled rows."""
        return self.rows - self.firsts[self.recordings[self.rows]]

    @property
    def few_rows(self) -> np.ndarray:
        """Enough of the labelled rows for a mean or a correlation."""
        return self.rows[:: 1 + len(self.rows) // 2048]

    def likeness(self, sources: Sequence[int]) -> np.ndarray:
        """For each of these sources, the size of its correlation with every source."""
        table = self.readings[self.few_rows] - self.readings[self.few_rows].mean(axis=0)
        table /= np.linalg.norm(table, axis=0) + 1e-300
        return np.abs(table[:, sources].T @ table)

    def features(self, system: System) -> np.ndarray:
        return system.features(self.of(system.inputs), self.starts)

    def residuals(self, system: System) -> np.ndarray:
        return self.truth - (self.features(system) @ system.readout.T)[self.rows]

    def error(self, system: System) -> float:
        return float(np.mean(self.residuals(system) ** 2))

    @property
    def is_dense(self) -> bool:
        """Whether enough labels follow each other to tell how residuals persist."""
        return bool(4 * np.sum(np.diff(self.rows) == 1) > len(self.rows))

    def persistence(self, system: System) -> float:
        """How much its residuals correlate with the last row's; 1 where that can't be told."""
        if not self.is_dense:
            return 1.0
        residuals, follows = self.residuals(system), np.flatnonzero(np.diff(self.rows) == 1)
        products = np.abs(np.sum(residuals[follows] * residuals[follows + 1], axis=0))
        return float(np.max(products / (np.sum(residuals**2, axis=0) + 1e-300)))

    @cached_property
    def settled(self) -> Self:
        """Without the first labels of each recording, whose errors tell of its start alone."""
        lengths = np.diff(self.firsts, append=len(self.starts))[self.recordings[self.rows]]
        late = self.ages >= np.minimum(lengths // 20, EARLY)
        return self.labelled(late) if 2 * late.sum() > len(late) else self

    def labelled(self, which: np.ndarray) -> Self:
        """With only some of the labels."""
        return replace(self, rows=self.rows[which], truth=self.truth[which])

    def disturbed(self) -> Self:
        """With the readings' own changes added from other times. Those sum to nothing."""
        backwards = self.readings[::-1]
        changes = backwards - np.roll(backwards, 1 + len(backwards) // _DISTURBANCES, axis=0)
        readings = self.readings + _DISTURBED * changes / (changes.std(axis=0) + 1e-300)
        return type(self)(readings, self.starts, self.rows, self.truth)

    def spread_rows(self, most: int) -> np.ndarray:
        """The rows of the labels that `thinned` keeps."""
        return self.rows[_spread(len(self.rows), min(most, len(self.rows)))]

    def thinned(self, most: int) -> Self:
        """With up to `most` labels, evenly spread, and without the rows that those don't need."""
        some = self.labelled(_spread(len(self.rows), min(most, len(self.rows))))
        lasts = some.rows[np.diff(some.recordings[some.rows], append=-1) != 0]
        return some.cut(some.firsts[some.recordings[lasts]], lasts + 1, 0)

    def cut(self, begins: Sequence[int] | np.ndarray, ends: np.ndarray, run_up: int) -> Self:
        """These spans as recordings, without the labels of their first `run_up` rows."""
        spans = [np.arange(begin, end) for begin, end in zip(begins, ends, strict=True)]
        rows, ages = np.concatenate(spans), np.concatenate([span - span[0] for span in spans])
        label = np.full(len(self.starts), -1)
        label[self.rows] = np.arange(len(self.rows))
        kept = np.flatnonzero((label[rows] >= 0) & (ages >= run_up))
        return type(self)(self.readings[rows], ages == 0, kept, self.truth[label[rows[kept]]])

    def in_stretches(self, most: int, run_up: int, urgency: Sequence[np.ndarray] = ()) -> Self:
        """About `most` labels in stretches, each after a run-up.

        They are spread evenly, but for a quarter that has the most of each kind of `urgency`.
        """
        late = self.ages >= run_up
        rows, length = self.rows[late], max(min(_RUN_UPS * run_up, most // 4), _STRETCH)
        firsts = np.arange(0, len(rows), length)
        count, picked = min(max(most // length, 2), len(firsts)), np.zeros(len(firsts), bool)
        for each in urgency:
            totals = np.where(picked, -1, np.add.reduceat(each[late], firsts))
            picked[np.argsort(-totals, kind="stable")[: count // 4]] = True
        others = np.flatnonzero(~picked)
        picked[others[_spread(len(others), count - picked.sum())]] = True
        rows = rows[np.repeat(picked, length)[: len(rows)]]
        apart = (np.diff(rows) > run_up) | (np.diff(self.recordings[rows]) > 0)
        begins, ends = rows[np.r_[True, apart]] - run_up, rows[np.r_[apart, True]] + 1
        return self.cut(begins, ends, run_up)

    def run_up(self, system: System, features: np.ndarray, error: float) -> int | None:
        """The rows after which a system has forgotten its start, beside its squared `error`.

        None if that takes too much of these recordings. Their starts must then be learnt.
        """
        lengths = np.diff(self.firsts, append=len(self.starts))
        span = min(int(np.median(lengths[self.recordings[self.rows]])) // 6, _LONGEST_RUN_UP)
        possible = self.rows[self.ages >= 2 * span]
        if span < 2 or len(possible) < len(self.rows) // 2:
            return None
        rows = (possible[_spread(len(possible), _RESTARTS), None] + np.arange(-span, 0)).ravel()
        cold = system.features(self.of(system.inputs)[rows], np.arange(len(rows)) % span == 0)
        added = np.sum(((cold - features[rows]) @ system.readout.T) ** 2, axis=1)
        matters = added.reshape(-1, span).mean(axis=0) > _FORGOTTEN * error
        needed = 8 + 5 * int(np.flatnonzero(matters).max(initial=0)) // 4
        return needed if needed < span else None


def _spread(count: int, most: int) -> np.ndarray:
    return (2 * np.arange(most) + 1) * count // (2 * most)

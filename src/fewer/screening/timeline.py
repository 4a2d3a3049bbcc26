"""Where a series' values lie in time, and fits that stay inside each recording."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

ROUNDING = 1e-9  # what a fit leaves below this share of a series' size is rounding error


@dataclass(frozen=True, eq=False)
class Timeline:
    """Some of a dataset's rows, in order, each with the first row of its recording."""

    rows: np.ndarray
    origins: np.ndarray

    @classmethod
    def of(cls, starts: np.ndarray) -> "Timeline":
        rows = np.arange(len(starts))
        return cls(rows, np.maximum.accumulate(np.where(starts, rows, 0)))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: np.ndarray) -> "Timeline":
        return Timeline(self.rows[chosen], self.origins[chosen])

    @cached_property
    def firsts(self) -> np.ndarray:
        """Where each recording begins in the series."""
        return np.flatnonzero(np.diff(self.origins, prepend=-1))

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.firsts, append=len(self))

    @cached_property
    def spans(self) -> np.ndarray:
        """Each recording's rows, from its first value to its last."""
        return self.rows[self.firsts + self.lengths - 1] - self.rows[self.firsts] + 1

    @cached_property
    def recording(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.firsts)), self.lengths)

    @cached_property
    def history(self) -> np.ndarray:
        """How many values of its recording come before each value."""
        return np.arange(len(self)) - self.firsts[self.recording]

    @cached_property
    def elapsed(self) -> np.ndarray:
        return self.rows - self.origins

    @cached_property
    def ramp(self) -> np.ndarray:
        """A straight line through each recording, with mean 0 and length 1."""
        time = self.centre(self.elapsed[:, None])[:, 0]
        norms = np.sqrt(np.add.reduceat(time**2, self.firsts))
        return time / np.where(norms > 0, norms, 1)[self.recording]

    def lagged(self, lag: int) -> np.ndarray:
        """The rows `lag` earlier, but none before its recording's first."""
        return np.maximum(self.rows - lag, self.origins)

    def means(self, table: np.ndarray) -> np.ndarray:
        """A row per recording."""
        return np.add.reduceat(table, self.firsts) / self.lengths[:, None]

    def centre(self, table: np.ndarray) -> np.ndarray:
        return without_rounding(table - self.means(table)[self.recording], table)

    def detrend(self, table: np.ndarray) -> np.ndarray:
        """Each column less its own straight line in each recording."""
        centred, ramp = self.centre(table), self.ramp[:, None]
        slopes = np.add.reduceat(centred * ramp, self.firsts)
        return without_rounding(centred - slopes[self.recording] * ramp, centred)


def without_rounding(residuals: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Zero the columns that a fit explained in full, so that rounding can't pass for a signal."""
    return residuals * (np.abs(residuals).max(axis=0) > ROUNDING * np.abs(table).max(axis=0))


def standardise(table: np.ndarray) -> np.ndarray:
    """Columns with mean 0 and SD 1. A constant one is all 0."""
    centred = (table - table.mean(axis=0)) * (np.ptp(table, axis=0) > 0)
    sd = centred.std(axis=0)
    return centred / np.where(sd > 0, sd, 1)


def group_means(series: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each value, the mean of its group."""
    return np.bincount(groups, series)[groups] / np.bincount(groups)[groups]

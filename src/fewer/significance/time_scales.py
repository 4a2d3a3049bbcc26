"""Block sums that drift can't inflate: of the gain of one fit on another, and of a relation.

Two series that wander often match by luck, even out of fold, but what their own past can't
predict of them stays unrelated. So both series pass through the filter that whitens the first. A
slow relation only rises above the noise in long averages, so this is done at several time scales.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from fewer.jit import frozen, kernel
from fewer.significance.sign_flips import BLOCKS, block_sums
from fewer.significance.whitening import filtered, whiten

COARSER = 4  # each scale averages this many steps of the one before; closer ones would repeat it
LOCAL = 12  # steps in a run that loses its own mean, which costs one of them in freedom
_FEWEST_STEPS = 12  # a coarser scale could hardly reach the level
_COLUMNS_AT_ONCE = 64  # whitening copies them several times
_ORDER = 2  # takes out a random walk or a trend; higher orders lose power and gain no validity


@dataclass(frozen=True, eq=False)
class Scale:
    """Some rows, averaged over windows. Each window is one step of the coarser series."""

    width: int  # the most rows in a step
    rows: np.ndarray
    firsts: np.ndarray  # where each step begins among `rows`
    history: np.ndarray  # for each step, how many come before it without a break

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.firsts, append=len(self.rows))

    def means(self, table: np.ndarray, rows: np.ndarray, columns: Sequence[int]) -> np.ndarray:
        """Over each step, of a part of a table, which isn't copied."""
        table, picked = frozen(np.asarray(table, float)), np.array(columns, np.int64)
        return np.asarray(_step_means(table, rows[self.rows], picked, self.lengths))

    def _whitened(self, means: np.ndarray) -> np.ndarray:
        """Through the filter that whitens the first column."""
        series = means[:, 0].astype(float)
        return filtered(means, self.history, whiten(series, self.history, _ORDER).reflections)

    def gains(self, errors: np.ndarray, better: np.ndarray) -> np.ndarray:
        """How much lower the `better` errors' squares are, by block and column. Both are means."""
        gains = []
        for pair in zip(errors.T, better.T, strict=True):
            before, after = self._whitened(np.column_stack(pair)).T
            gains.append(block_sums((before**2 - after**2) * self.lengths))
        return np.column_stack(gains)

    def products(self, signal: np.ndarray, others: np.ndarray, lags: int = 1) -> np.ndarray:
        """Of one signal's means with each of the others', by block, column and lag in steps."""
        pieces = np.array_split(others, 1 + others.shape[1] // _COLUMNS_AT_ONCE, axis=1)
        return np.hstack([self._products(signal, piece, lags) for piece in pieces])

    def _products(self, signal: np.ndarray, others: np.ndarray, lags: int) -> np.ndarray:
        table = np.column_stack([signal, others])
        table = self._whitened(table - self.lengths @ table / len(self.rows))
        sums = np.zeros((min(BLOCKS, len(table)), lags, others.shape[1]))
        _sum_products(table, self.history, self.lengths, bool(self.history.any()), sums)
        return sums.transpose(0, 2, 1)


def at_each(scales: Sequence[Scale], finest: np.ndarray) -> Iterator[np.ndarray]:
    """The means at each of some scales of the same rows, from those at the first."""
    yield (means := finest)
    for finer, scale in pairwise(scales):
        yield (means := _merged(means, finer.lengths, scale.lengths))


def means_at(scales: Sequence[Scale], table: np.ndarray) -> Iterator[np.ndarray]:
    """The same for a whole table."""
    return at_each(scales, scales[0].means(table, np.arange(len(table)), range(table.shape[1])))


@kernel
def _sum_products(
    table: np.ndarray, history: np.ndarray, lengths: np.ndarray, in_time: bool, sums: np.ndarray
) -> None:
    """Adds the products of the first column with the others' lags, and uses up the table.

    A filter that suits the quick changes leaves a trace of a slower drift, or of an offset.
    Local means take that out, and leave it to the coarser scales. Each step loses the mean of
    the steps before it in its run (Helmert's contrasts), which keeps the steps independent.
    """
    totals, block = np.zeros(table.shape[1]), 0
    for step in range(len(table)):
        row = table[step]
        before = max(history[step] - 1, 0) % LOCAL  # a first step is still unfiltered
        factor, kept = 1 / np.sqrt(max(before * (before + 1), 1)), 1.0 * (before > 0)
        for k in range(len(row) if in_time else 0):
            total = kept * totals[k]
            row[k], totals[k] = (before * row[k] - total) * factor, total + row[k]
        if step >= (block + 1) * len(table) // len(sums):
            block += 1
        signal = row[0] * lengths[step]
        for lag in range(min(sums.shape[1], history[step] + 1)):
            own, earlier = sums[block, lag], table[step - lag, 1:]
            for k in range(len(own)):
                own[k] += signal * earlier[k]


@kernel
def _step_means(
    table: np.ndarray, rows: np.ndarray, columns: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    means, first = np.zeros((len(lengths), len(columns))), 0
    for step in range(len(means)):
        share = 1 / lengths[step]
        for t in range(first, first + lengths[step]):
            for k in range(len(columns)):
                means[step, k] += share * table[rows[t], np.uint64(columns[k])]
        first += lengths[step]
    return means


@kernel
def _merged(means: np.ndarray, lengths: np.ndarray, longer: np.ndarray) -> np.ndarray:
    """From the means over steps of some `lengths`, those over `longer` steps that they make up."""
    merged, finer = np.zeros((len(longer), means.shape[1])), 0
    for step in range(len(merged)):
        left = longer[step]
        while left > 0:
            share = lengths[finer] / longer[step]
            for k in range(means.shape[1]):
                merged[step, k] += share * means[finer, k]
            left, finer = left - lengths[finer], finer + 1
    return merged


def time_scales(
    known: np.ndarray, folds: np.ndarray, recordings: np.ndarray, tabular: bool
) -> Iterator[Scale]:
    """Of the `known` rows, from single rows up. No step or filter reaches across folds.

    The last scale has a step for each recording, since runs may each hold a steady state.
    """
    rows = np.flatnonzero(known)
    rows = rows[np.argsort(folds[rows], kind="stable")]
    if tabular:
        yield Scale(1, rows, np.arange(len(rows)), np.zeros(len(rows), int))
        return
    new_fold = np.diff(folds[rows], prepend=-1) != 0
    breaks = new_fold | (np.diff(recordings[rows], prepend=-1) != 0)
    ages, width = _ages(breaks), 1
    while len(firsts := np.flatnonzero(ages % width == 0)) >= _FEWEST_STEPS or width == 1:
        if len(firsts) == breaks.sum():
            yield Scale(width, rows, firsts, _ages(new_fold[firsts]))
            return
        yield Scale(width, rows, firsts, ages[firsts] // width)
        width *= COARSER


def _ages(starts: np.ndarray) -> np.ndarray:
    positions = np.arange(len(starts))
    return positions - np.maximum.accumulate(np.where(starts, positions, 0))

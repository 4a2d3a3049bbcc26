"""Which inputs can be trusted where each class is only a few long stretches of rows.

Folds must then cut the stretches, and anything that wanders tells one stretch from another as
well as a real sign does. So an input that wanders must show the classes in a way that needs no
fit: by a jump where the class changes, or by levels further apart than its wandering explains.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewer.data.dataset import Dataset, Subset

_BLOCKS = 16  # in a usual stretch
_SHORTEST = 2  # rows in a block
# The correlation of neighbouring blocks. A random walk has about 0.8, and seldom under this.
_WANDERS = 0.3
_PROOF = 3.7  # standard errors: chance passes this with one input in a few thousand
_NO_JUMP = 2.0


def wandering_inputs(data: Dataset, stretches: np.ndarray) -> tuple[Subset, Subset]:
    """The inputs that wander and show no sign of the classes, and those that do show one.

    `stretches` has an entry for each labelled row.
    """
    rows = np.flatnonzero(data.labelled)
    channels = data.channels_of(data.everything)
    values = data.standardised(channels, rows)
    moves = np.abs(np.diff(values, axis=0, prepend=values[:1]))
    firsts = np.flatnonzero(np.diff(stretches, prepend=-1))
    moves[firsts] = moves[np.minimum(firsts + 1, len(rows) - 1)]
    means = np.add.reduceat(values, firsts) / np.bincount(stretches)[:, None]
    signs = _Stretches(
        np.hstack([values, moves, np.abs(values - means[stretches])]),
        firsts,
        data.targets[rows[firsts]].argmax(axis=1),
    )
    joins = np.diff(data.recordings[rows[firsts]]) > 0
    wanders = signs.persistence[: len(channels)] > _WANDERS
    # Recordings that were cut from one run may be compared across their joins as well.
    if wanders.any() and np.median(signs.jumps(joins)[: len(channels)][wanders]) < _NO_JUMP:
        joins[:] = False
    shown = (np.maximum(signs.jumps(~joins), signs.levels()) > _PROOF).reshape(3, -1).any(axis=0)
    places = [np.searchsorted(channels, each.channels) for each in data.inputs]
    proven = frozenset(i for i, own in enumerate(places) if shown[own].any())
    return frozenset(i for i, own in enumerate(places) if wanders[own].any()) - proven, proven


@dataclass(frozen=True, eq=False)
class _Stretches:
    """Each method gives a figure for each column of `values`."""

    values: np.ndarray
    firsts: np.ndarray  # each stretch's first row
    labels: np.ndarray  # each stretch's class

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.diff(self.firsts, append=len(self.values))

    @cached_property
    def _block(self) -> int:
        """Its rows, for the stretch that a usual row of a usual class lies in."""
        own = [self._lengths[self.labels == label] for label in np.unique(self.labels)]
        return max(int(np.median([n @ n / n.sum() for n in own])) // _BLOCKS, _SHORTEST)

    @cached_property
    def _sums(self) -> np.ndarray:
        return np.vstack([np.zeros(self.values.shape[1]), np.cumsum(self.values, axis=0)])

    def _means(self, firsts: np.ndarray, rows: np.ndarray | int) -> np.ndarray:
        return (self._sums[firsts + rows] - self._sums[firsts]) / np.reshape(rows, (-1, 1))

    def _blocks(self, rows: int) -> list[np.ndarray]:
        """The means of whole blocks, for each stretch that has two or more."""
        spans = zip(self.firsts, self._lengths // rows, strict=True)
        return [self._means(first + rows * np.arange(n), rows) for first, n in spans if n > 1]

    def _steps(self, rows: int) -> tuple[np.ndarray, int]:
        """The mean squared step from one block to the next, and how many steps there are."""
        steps = np.vstack([self.values[:0], *(np.diff(b, axis=0) for b in self._blocks(rows))])
        return (steps**2).sum(axis=0) / max(len(steps), 1) + 1e-12, len(steps)

    @cached_property
    def _variance(self) -> np.ndarray:
        """Of the blocks around their stretch's mean."""
        blocks = self._blocks(self._block)
        squares = sum((len(own) * own.var(axis=0) for own in blocks), np.zeros(1))
        return squares / max(sum(len(own) - 1 for own in blocks), 1)

    @cached_property
    def persistence(self) -> np.ndarray:
        """The correlation of neighbouring blocks."""
        return 1 - self._steps(self._block)[0] / (2 * self._variance + 1e-12)

    def jumps(self, where: np.ndarray) -> np.ndarray:
        """How surely the steps at these changes of class exceed those within a class."""
        scores = np.zeros(self.values.shape[1])
        for rows in {_SHORTEST, *(max(self._block // n, _SHORTEST) for n in (1, 4))}:
            room = np.minimum(self._lengths[1:], self._lengths[:-1]) >= rows
            at = self.firsts[1:][where & room & (np.diff(self.labels) != 0)]
            usual, count = self._steps(rows)
            if len(at) and count:
                jumps = self._means(at, rows) - self._means(at - rows, rows)
                own = _f_as_normal((jumps**2).mean(axis=0) / usual, len(at), count)
                scores = np.maximum(scores, own)
        return scores

    def levels(self) -> np.ndarray:
        """How surely the classes' means lie further apart than the stretches' means would."""
        steps, count = self._steps(self._block)
        if not count:
            return np.zeros(self.values.shape[1])
        blocks = np.maximum(self._lengths / self._block, 1)[:, None]
        # The estimate is low in short stretches, and uncertain. Where it may be 1, a stretch's
        # mean is taken to stray as a random walk's would over all the stretches.
        likely = self.persistence + (1 + 3 * self.persistence) / _BLOCKS + count**-0.5 / 2
        likely = likely.clip(0, 1 - 1e-9)
        settled = self._variance * (1 + likely) / (1 - likely) / blocks
        chance = np.minimum(settled, steps * blocks.sum() / 2) + 1e-12
        means, weights = self._means(self.firsts, self._lengths), 1 / chance
        member = self.labels == np.unique(self.labels)[:, None]
        totals = member @ weights
        levels = member @ (weights * means) / totals
        overall = (totals * levels).sum(axis=0) / totals.sum(axis=0)
        between = (totals * (levels - overall) ** 2).sum(axis=0) / (len(member) - 1)
        # Stretches of one class may differ by more than each one's rows would suggest.
        within = (weights * (means - member.T @ levels) ** 2).sum(axis=0)
        within = np.maximum(within / max(len(means) - len(member), 1), 1)
        return _f_as_normal(between / within, len(member) - 1, count // 2 + 1)


def _f_as_normal(ratio: np.ndarray, above: int, below: int) -> np.ndarray:
    """A ratio of variances as the normal score with the same tail, by Paulson's approximation."""
    root, first, second = np.cbrt(ratio), 2 / (9 * above), 2 / (9 * below)
    return ((1 - second) * root - (1 - first)) / np.sqrt(second * root**2 + first)

"""Which inputs can be trusted where each class is only a few long stretches of rows.

Folds must then cut the stretches, and anything that wanders tells one stretch from another as
well as a real sign does. So an input that wanders must show the classes in a way that needs no
fit: by a jump where the class changes, or by levels further apart than its wandering explains.
So few stretches have too few signs to flip, so these are F tests, at the same level.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fewer.data.class_folds import stretches_of
from fewer.data.dataset import Dataset, Subset
from fewer.significance.sign_flips import LEVEL

_BLOCKS = 16  # in a usual stretch
_SWING = 4  # blocks: long enough for a slow sway to show, and well within a usual stretch
_SHORTEST = 2  # rows in a block
# The correlation of neighbouring blocks. A random walk has about 0.8, and seldom under this.
_WANDERS = 0.3
_UNLIKE = 2.0  # times the expected variance: stretches then have offsets of their own


def is_one_run(data: Dataset, rows: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the inputs that wander go on across the joins, as if the recordings were one."""
    joins = np.flatnonzero(np.diff(data.wholes[rows])) + 1
    if not len(joins):
        return False
    values = data.standardised(data.channels_of(data.everything), rows)
    whole = _Stretches.of(values, stretches_of(labels, 0 * labels), labels)
    wanders = whole.persistence > _WANDERS
    return bool(wanders.any() and np.median(whole.jumps(joins, _SHORTEST)[wanders]) > LEVEL)


def wandering_inputs(
    data: Dataset, rows: np.ndarray, labels: np.ndarray, runs: np.ndarray
) -> Subset:
    """The inputs that wander and show no sign of the classes.

    `labels` and `runs` say, for each of `rows`, its class and which unbroken run it is in.
    """
    channels, stretches = data.channels_of(data.everything), stretches_of(labels, runs)
    values = data.standardised(channels, rows)
    level = _Stretches.of(values, stretches, labels)
    moves = np.abs(np.diff(values, axis=0, prepend=values[:1]))
    joins = np.flatnonzero(np.diff(runs, prepend=-1))  # the step into a new run is no move
    moves[joins] = moves[np.minimum(joins + 1, len(rows) - 1)]
    motion = _Stretches.of(moves, stretches, labels)
    spread = _Stretches.of(np.abs(level.swings(runs)), stretches, labels)
    changes = np.flatnonzero((np.diff(labels) != 0) & (np.diff(runs) == 0)) + 1
    p_values = [view.levels() for view in (level, motion, spread)]
    p_values += [view.jumps(changes, n) for view in (level, motion) for n in level.scales]
    shown = np.min(p_values, axis=0) * np.size(p_values) < LEVEL  # Bonferroni's correction
    wanders = level.persistence > _WANDERS
    places = [np.searchsorted(channels, each.channels) for each in data.inputs]
    return frozenset(i for i, at in enumerate(places) if wanders[at].any() and not shown[at].any())


@dataclass(frozen=True, eq=False)
class _Stretches:
    """Each method gives a figure for each column of `values`."""

    values: np.ndarray
    firsts: np.ndarray  # each stretch's first row
    labels: np.ndarray  # each stretch's class

    @classmethod
    def of(cls, values: np.ndarray, stretches: np.ndarray, labels: np.ndarray) -> Self:
        """From each row's stretch and class."""
        firsts = np.flatnonzero(np.diff(stretches, prepend=-1))
        return cls(values, firsts, labels[firsts])

    @cached_property
    def means(self) -> np.ndarray:
        return self._means(self.firsts, self._lengths)

    @property
    def scales(self) -> set[int]:
        """The rows on each side of a change that a jump is measured over."""
        return {_SHORTEST, max(self._block // 4, _SHORTEST), self._block}

    def swings(self, runs: np.ndarray) -> np.ndarray:
        """The values less their means over a few blocks.

        These pay no heed to the stretches, since anything strays further in a longer one.
        """
        ages = np.arange(len(runs)) - np.searchsorted(runs, runs)
        firsts = np.flatnonzero(ages % (_SWING * self._block) == 0)
        lengths = np.diff(firsts, append=len(runs))
        return self.values - np.repeat(self._means(firsts, lengths), lengths, axis=0)

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.diff(self.firsts, append=len(self.values))

    @cached_property
    def _block(self) -> int:
        """Its rows, for the stretch that a usual row of a usual class lies in."""
        lengths = [self._lengths[self.labels == label] for label in np.unique(self.labels)]
        return max(int(np.median([n @ n / n.sum() for n in lengths])) // _BLOCKS, _SHORTEST)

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
        squares = sum((len(means) * means.var(axis=0) for means in blocks), np.zeros(1))
        return squares / max(sum(len(means) - 1 for means in blocks), 1)

    @cached_property
    def persistence(self) -> np.ndarray:
        """The correlation of neighbouring blocks."""
        return 1 - self._steps(self._block)[0] / (2 * self._variance + 1e-12)

    def jumps(self, at: np.ndarray, rows: int) -> np.ndarray:
        """The p-value of steps `at` some rows over the usual ones, in means of so many `rows`."""
        at = at[(at >= rows) & (at + rows <= len(self.values))]
        usual, count = self._steps(rows)
        if not len(at) or not count:
            return np.ones(self.values.shape[1])
        jumps = self._means(at, rows) - self._means(at - rows, rows)
        apart = len(np.unique(at // (2 * rows)))  # steps that share their rows count once
        return _f_tail(apart, count, (jumps**2).mean(axis=0) / usual)

    def levels(self) -> np.ndarray:
        """The p-value of the classes' means lying further apart than the stretches' means would."""
        steps, count = self._steps(self._block)
        if not count:
            return np.ones(self.values.shape[1])
        blocks = np.maximum(self._lengths / self._block, 1)[:, None]
        # The estimate is low in short stretches, and uncertain. Where it may be 1, a stretch's
        # mean is taken to stray as a random walk's would over all the stretches.
        likely = self.persistence + (1 + 3 * self.persistence) / _BLOCKS + count**-0.5 / 2
        likely = likely.clip(0, 1 - 1e-9)
        settled = self._variance * (1 + likely) / (1 - likely) / blocks
        chance = np.minimum(settled, steps * blocks.sum() / 2) + 1e-12
        means, weights = self.means, 1 / chance
        member = self.labels == np.unique(self.labels)[:, None]
        totals = member @ weights
        levels = member @ (weights * means) / totals
        overall = (totals * levels).sum(axis=0) / totals.sum(axis=0)
        between = (totals * (levels - overall) ** 2).sum(axis=0) / (len(member) - 1)
        # Stretches of one class may differ by more than each one's rows would suggest.
        within = (weights * (means - member.T @ levels) ** 2).sum(axis=0)
        repeats = max(len(means) - len(member), 1)
        within = np.maximum(within / repeats, 1)
        free = np.where(within > _UNLIKE, repeats, count // 2 + 1)
        return _f_tail(len(member) - 1, free, between / within)


def _f_tail(above: int, below: int | np.ndarray, ratios: np.ndarray) -> np.ndarray:
    from scipy.special import fdtrc  # it is slow to load, and most selections never need it

    return np.asarray(fdtrc(above, below, ratios))

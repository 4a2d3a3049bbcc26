"""Least squares on a changing set of columns: the Cholesky factor is updated, never redone."""

from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from fewer.jit import brief_kernel

_PIVOT = 1e-9  # a column with less than this share of it unexplained counts as dependent


class Chosen(NamedTuple):
    subset: frozenset[int]
    loss: float  # the residual sum of squares


class LeastSquares:
    """Works on centred sums. `column(j)` gives a column of the Gram matrix when it is needed.

    `cross` has a row per target. A ridge is part of `diagonal`.
    """

    def __init__(
        self,
        column: Callable[[int], np.ndarray],
        diagonal: np.ndarray,
        cross: np.ndarray,
        total: float,
        most: int,
    ) -> None:
        self.column, self.total, self.most = column, total, min(most, len(diagonal))
        self.order: list[int] = []
        self._floor = _PIVOT * np.abs(diagonal) + np.finfo(float).tiny
        # Row k holds what is left of each column, and of its products with the targets, once
        # the first k chosen columns are taken out. So going back to k costs nothing.
        self._left = np.empty((self.most + 1, len(diagonal)))
        self._cross = np.empty((self.most + 1, *cross.shape))
        self._gains = np.empty_like(self._left)
        self._factor = np.empty_like(self._left)
        self._rss = [total]
        self._left[0], self._cross[0] = diagonal, cross
        self._gains[0] = (diagonal > self._floor) * (cross**2).sum(0) / (diagonal + self._floor)
        # For each k, the column that gains most. NumPy's argmax would give up the GIL each time.
        self._best = [int(self._gains[0].argmax()) if len(diagonal) else 0]

    def at(self, subset: Iterable[int]) -> Chosen:
        """Move to `subset`, keeping as much of the factor as possible."""
        subset = frozenset(subset)
        if not subset.issuperset(self.order):
            keep = next(k for k, j in enumerate(self.order) if j not in subset)
            again = [j for j in self.order[keep:] if j in subset]
            del self.order[keep:], self._rss[keep + 1 :], self._best[keep + 1 :]
            for j in again:
                self._add(j)
        for j in sorted(subset.difference(self.order)):
            self._add(j)
        return Chosen(subset, self._rss[-1])

    def _add(self, j: int) -> None:
        k, column = len(self.order), self.column(j)  # first, since it may look at the gains
        self._rss.append(self._rss[k] - self._gains.item(k, j))
        self.order.append(j)
        state = self._floor, self._factor, self._left, self._cross, self._gains
        self._best.append(extend(k, j, column, *state))

    @property
    def gains(self) -> np.ndarray:
        """How much adding each column would lower the residual sum of squares."""
        return self._gains[len(self.order)]

    def solve(self) -> tuple[np.ndarray, np.ndarray]:
        """For the columns in `order`: their weights, and what removing each would cost."""
        return solve_factor(np.array(self.order, np.int64), self._factor, self._cross)

    def best_addition(self, step: Chosen) -> Chosen | None:
        self.at(step.subset)
        best = self._best[-1]
        if len(self.order) == self.most or self.gains[best] <= 1e-14 * self.total:
            return None
        self._add(best)
        return Chosen(step.subset | {best}, self._rss[-1])

    def best_removal(self, step: Chosen) -> Chosen | None:
        if len(step.subset) < 2:
            return None
        rss = self.at(step.subset).loss
        harm, weakest = min(
            zip(self.solve()[1].tolist(), self.order, strict=True), key=itemgetter(0)
        )
        # The margin keeps rounding from passing for an improvement, which could cycle.
        return Chosen(step.subset - {weakest}, rss + harm + 1e-12 * self.total)


@brief_kernel
def extend(
    k: int,
    j: int,
    column: np.ndarray,
    floor: np.ndarray,
    factor: np.ndarray,
    left: np.ndarray,
    cross: np.ndarray,
    gains: np.ndarray,
) -> int:
    """Takes column j as the kth, and gives the column that would then gain most."""
    size, row = len(column), factor[k]
    scale = 1 / np.sqrt(left[k, j]) if left[k, j] > floor[j] else 0.0
    for i in range(size):
        row[i] = column[i] * scale
    for earlier in range(k):
        share = factor[earlier, j] * scale
        for i in range(size):
            row[i] -= share * factor[earlier, i]
    row[j] = left[k, j] * scale
    for i in range(size):
        left[k + 1, i] = left[k, i] - row[i] * row[i]
        gains[k + 1, i] = 0
    for target in range(cross.shape[1]):
        share = cross[k, target, j] * scale
        for i in range(size):
            cross[k + 1, target, i] = rest = cross[k, target, i] - share * row[i]
            gains[k + 1, i] += rest * rest
    for i in range(size):
        gains[k + 1, i] = gains[k + 1, i] / left[k + 1, i] if left[k + 1, i] > floor[i] else 0.0
    best = 0
    for i in range(size):  # Numba's argmax would load SciPy
        best = i if gains[k + 1, i] > gains[k + 1, best] else best
    return best


@brief_kernel
def solve_factor(
    order: np.ndarray, factor: np.ndarray, cross: np.ndarray
) -> tuple[np.ndarray, ...]:
    size, targets = len(order), cross.shape[1]
    inverse = np.zeros((size, size))  # of the upper triangle, factor[:size, order]
    weights, harms = np.zeros((size, targets)), np.empty(size)
    for i in range(size - 1, -1, -1):
        pivot = factor[i, order[i]]
        harms[i] = 0
        if pivot == 0:
            continue
        inverse[i, i] = 1 / pivot
        for target in range(targets):
            weights[i, target] = cross[i, target, order[i]] / pivot**2
        for later in range(i + 1, size):
            share = factor[i, order[later]] / pivot
            for j in range(later, size):
                inverse[i, j] -= share * inverse[later, j]
            for target in range(targets):
                weights[i, target] -= share * weights[later, target]
        spread = 0.0
        for j in range(i, size):
            spread += inverse[i, j] ** 2
        for target in range(targets):
            harms[i] += weights[i, target] ** 2 / spread
    return weights, harms

"""Finds the inputs that explain all the others best: forward, and then by swaps.

It works on one covariance matrix. Sweeping an input's terms out of it leaves what they don't
explain, and sweeping them again brings that back (Goodnight's sweep operator).
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg.blas import dgemm

from fewer.data.dataset import Subset
from fewer.search.constraints import Constraints
from fewer.workers import stopping

Loss = Callable[[np.ndarray], np.ndarray]  # from the targets' squared errors, on the last axis
_RIDGE = 0.01  # on the terms' correlations, since an input's averages are nearly alike
_SWAPPING = 5e8  # numbers to sweep on the way to a size, and again at it: about a second each


class Representatives:
    """A subset that grows. `terms` and `targets` list those of each input."""

    def __init__(
        self,
        covariance: np.ndarray,
        variances: np.ndarray,
        terms: Sequence[np.ndarray],
        targets: Sequence[Sequence[int]],
        limits: Constraints,
        loss: Loss,
    ) -> None:
        """`covariance` has a row for each term, and columns for the terms and then the targets."""
        width = len(covariance)
        sd = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
        self._matrix = np.divide(covariance, sd[:, None], order="C")
        self._matrix[:, :width] /= sd
        self._matrix[np.arange(width), np.arange(width)] = 1 + _RIDGE
        self._left, self._terms, self._limits, self._loss = variances, terms, limits, loss
        self._own = np.zeros((len(terms), len(variances)), bool)
        for i, own in enumerate(targets):
            self._own[i, own] = True
        self.subset: Subset = frozenset()
        self._work = 0.0
        self.move_to(limits.keep)

    @property
    def loss(self) -> float:
        return float(self._loss(self._left * ~self._own[list(self.subset)].any(axis=0)))

    def move_to(self, subset: Subset) -> None:
        for i in sorted(subset ^ self.subset):
            self._sweep(i)

    def grow(self) -> Iterator[Subset]:
        """An input more each time, for as long as the limits allow."""
        while self._add(self._limits, by_price=True):
            self._swap(replace(self._limits, budget=self._price, most=len(self.subset)))
            yield self.subset

    def best_within_limits(self) -> Subset:
        """Once it has grown. A dear input may be worth more than the cheap ones that came first."""
        found = []
        for start in [self.subset, self._limits.keep][: 1 + self._limits.priced]:
            self.move_to(start)
            while self._add(self._limits, by_price=False):
                pass
            self._work = 0
            self._swap(self._limits)
            found.append((self.loss, sorted(self.subset)))
        return frozenset(min(found)[1])

    @property
    def _price(self) -> float:
        return self._limits.price(self.subset)

    def _swap(self, limits: Constraints) -> None:
        """Each input makes room for the best that then fit, until that changes nothing."""
        settled: Subset = limits.keep
        while self._work < _SWAPPING and self.subset - settled:
            before, loss, i = self.subset, self.loss, min(self.subset - settled)
            self._sweep(i)
            while self._add(limits, by_price=False):
                pass
            if self.subset != before and self.loss < loss * (1 - 1e-6):
                settled = limits.keep
            else:
                self.move_to(before)
                settled |= {i}

    def _add(self, limits: Constraints, by_price: bool) -> bool:
        room = (limits.budget - self._price) * (1 + 1e-9) + 1e-12
        options = [
            i for i in np.flatnonzero(limits.prices <= room).tolist() if i not in self.subset
        ]
        if not options or len(self.subset) >= limits.most:
            return False
        gains = np.maximum(self.loss - self._losses_with(options), 1e-12)
        merits = gains / np.maximum(limits.prices[options], 1e-9) if by_price else gains
        ranked = (options[k] for k in np.argsort(-merits, kind="stable"))
        if (best := next((i for i in ranked if limits.fits(self.subset | {i})), None)) is not None:
            self._sweep(best)
        return best is not None

    def _losses_with(self, options: list[int]) -> np.ndarray:
        """With each of these inputs added. Those with equally many terms are solved together."""
        losses, sizes = np.empty(len(options)), np.array([len(self._terms[i]) for i in options])
        dropped = ~self._own[list(self.subset)].any(axis=0)
        for size in np.unique(sizes):
            inputs = np.array(options)[sizes == size]
            terms = np.array([self._terms[i] for i in inputs])
            roots = np.linalg.cholesky(self._matrix[terms[:, :, None], terms[:, None]])
            explained = np.linalg.inv(roots) @ self._matrix[terms, len(self._matrix) :]
            left = self._left - np.einsum("itj,itj->ij", explained, explained)
            losses[sizes == size] = self._loss(left * (dropped & ~self._own[inputs]))
        return losses

    def _sweep(self, i: int) -> None:
        stopping.check()
        matrix, own, sign = self._matrix, self._terms[i], -1 if i in self.subset else 1
        inverse, rows = np.linalg.inv(matrix[np.ix_(own, own)]), matrix[own]
        inverse = (inverse + inverse.T) / 2  # or rounding would grow with every sweep
        solved, width = inverse @ rows, len(matrix)
        self._left = self._left - np.einsum("tj,tj->j", rows[:, width:], solved[:, width:])
        dgemm(-1.0, solved.T, rows[:, :width], 1.0, matrix.T, overwrite_c=True)
        matrix[own], matrix[:, own] = sign * solved, sign * solved[:, :width].T
        matrix[np.ix_(own, own)] = -inverse
        self.subset, self._work = self.subset ^ {i}, self._work + matrix.size

"""Linear readouts from per-cell sums, so that features never need to be in memory at once.

*Moments* are, for each cell, the sums of products of (features, one, standardised targets).
A fit's weights have a row per feature and a last row for the intercept.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from fewer.data.folds import Cells, Plan
from fewer.linalg.cholesky import solve_ridges
from fewer.predictor.parts import CHUNK, Features, Readout, blocks, thin_product
from fewer.training.problem import Fit, Problem
from fewer.workers import stopping

_KEEP_BYTES = 48_000_000  # features up to this size are kept for the second pass
RIDGES = 10 ** np.arange(-5, 1.5, 0.8)  # times the features' sum of squares
_NEARLY = 0.03
_NEIGHBOURS = 4  # ridge values tried after tuning


class Sheet:
    """The features of every row, less `shift`, which keeps their sums of squares accurate."""

    def __init__(self, problem: Problem, features: Features, shift: Any = None) -> None:
        self.problem, self.features, self.shift = problem, features, shift
        self._columns = [problem.data.position[reading] for reading in features.readings]
        self._kept: list[np.ndarray] = []

    def blocks(self, span: range | None = None, warm: int = 0) -> Iterator[np.ndarray]:
        """The chunks of `span`, after a run-up of at least `warm` rows."""
        span = span or range(len(self.problem.pieces))
        data, skipped = self.problem.data, min(-(-warm // CHUNK), span.start)
        rows = slice((span.start - skipped) * CHUNK, span.stop * CHUNK)
        starts = data.starts[rows].copy()
        starts[0] = True
        for i, block in enumerate(blocks(self.features, data.values[rows], self._columns, starts)):
            stopping.check()
            if self.shift is None:
                self.shift = block[:: 1 + len(block) // 64].mean(axis=0)
            if i >= skipped:
                yield np.subtract(block, self.shift, out=block)

    def moments(self, double: bool = False) -> np.ndarray:
        small = 4 * self.features.width * len(self.problem.data) < _KEEP_BYTES
        self._kept = list(self.blocks()) if small else []
        chunks = range(len(self.problem.pieces))
        return sum_moments(self.problem, chunks, self._kept or self.blocks(), double)

    def fit(self, plan: Plan, weights: np.ndarray, setting: int = 0) -> Fit:
        slopes = weights[-1, :-1].copy()
        part = Readout(self.features, slopes, weights[-1, -1] - self.shift @ slopes)
        return Fit(
            part,
            predict_left_out(self.problem, plan, self._kept or self.blocks(), weights),
            setting,
        )


def sum_moments(
    problem: Problem, span: range, blocks: Iterable[np.ndarray], double: bool = False
) -> np.ndarray:
    """Over the chunks of `span`. Products have the features' own precision, unless `double`."""
    moments = np.empty(0)
    for i, block in zip(span, blocks, strict=True):
        width = block.shape[1]
        if i == span.start:
            size = width + problem.target_moments.shape[1]
            moments = np.zeros((problem.folds.count, size, size))
        for cell, rows, right in problem.pieces[i]:
            left = block[rows].astype(np.float64 if double else block.dtype, copy=False)
            moments[cell, :width, :width] += left.T @ left
            moments[cell, width:, :width] += thin_product(left.T, right).T
    moments[:, :width, width:] = moments[:, width:, :width].transpose(0, 2, 1)
    if span.start == 0:
        moments[:, width:, width:] = problem.target_moments
    return moments


def predict_left_out(
    problem: Problem,
    plan: Plan,
    blocks: Iterable[np.ndarray],
    weights: np.ndarray,
    limits: np.ndarray | None = None,
) -> np.ndarray:
    """`limits` has each fit's least and greatest value of every feature."""
    fit_of = {cell: k for k, (_, test) in enumerate(plan.fits) for cell in test}
    predictions = np.zeros(problem.data.targets.shape)
    for i, block in enumerate(blocks):
        for cell, rows, _ in problem.pieces[i]:
            if (k := fit_of.get(cell)) is not None:
                features = block[rows] if limits is None else block[rows].clip(*limits[k])
                sums = thin_product(features, weights[k, :-1])
                predictions[i * CHUNK :][rows] = sums + weights[k, -1]
    return predictions


def variances(moments: np.ndarray, width: int) -> np.ndarray:
    """Of the features, over all cells."""
    rows = moments[:, width, width].sum()
    mean = moments[:, width, :width].sum(axis=0) / rows
    return np.maximum(np.einsum("cii->i", moments)[:width] / rows - mean**2, 0)


def settings_near(count: int, near: int | None) -> range:
    if near is None:
        return range(count)
    first = max(min(near - _NEIGHBOURS // 2, count - _NEIGHBOURS), 0)
    return range(first, min(first + _NEIGHBOURS, count))


def ridge_fits(
    moments: np.ndarray, plan: Plan, penalties: np.ndarray, per_row: bool = True
) -> tuple[np.ndarray, int]:
    """Weights for each of the plan's fits, and which row of `penalties` validates best.

    The penalties are added to the Gram matrix's diagonal, times the rows if `per_row`.
    """
    rows = moments[:, penalties.shape[1], penalties.shape[1]]

    def solve(cells: Cells, own: np.ndarray) -> np.ndarray:
        ids = np.array(cells)
        return solve_ridges(moments, ids, own * rows[ids].sum() if per_row else own)

    tried = [solve(train, penalties) for train, _ in plan.splits]
    errors = [
        squared_errors(moments, test, weights)
        for (_, test), weights in zip(plan.splits, tried, strict=True)
    ]
    total = np.maximum(np.sum(errors, axis=0), np.finfo(float).tiny)
    # Ridges that validate nearly as well as the best share its say, which steadies the choice.
    say = np.exp(-np.minimum(total - total.min(), total.min()) / (_NEARLY * total.min()))
    used = np.flatnonzero(say > 0.05)
    final = solve(plan.cells, penalties[used])
    stack = np.array([weights[used] for weights in tried] + [final])
    return np.tensordot(stack, say[used] / say[used].sum(), (1, 0)), int(total.argmin())


def squared_errors(moments: np.ndarray, cells: Sequence[int], weights: np.ndarray) -> np.ndarray:
    """On `cells`, for each set of weights in a stack."""
    count, size, targets = weights.shape
    residual = np.empty((size + targets, count, targets))
    residual[:size], residual[size:] = weights.transpose(1, 0, 2), -np.eye(targets)[:, None]
    flat = residual.reshape(size + targets, -1)
    products = sum(moments[cell] @ flat for cell in cells) * flat
    return products.sum(axis=0).reshape(count, targets).sum(axis=1)

"""Sums per cell, so that features never need to be in memory at once.

*Moments* are, for each cell, the sums of products of (features, one, true scores).
"""

from collections.abc import Iterable, Iterator

import numpy as np

from fewer.data.dataset import Dataset
from fewer.data.folds import Plan
from fewer.predictor.network import Network
from fewer.predictor.parts.base import CHUNK, term_blocks, thin_product
from fewer.terms import Program
from fewer.training.problem import Problem
from fewer.workers import stopping

_KEEP_BYTES = 48_000_000  # features up to this size are kept for the second pass


class Features:
    """Every row's terms, or the states of a network that they drive.

    All is less `shift`, which keeps the sums of squares accurate.
    """

    def __init__(
        self,
        problem: Problem,
        program: Program,
        network: Network | None = None,
        shift: np.ndarray | None = None,
    ) -> None:
        self._problem, self._program, self._network, self._shift = problem, program, network, shift
        self._columns = [problem.data.position[reading] for reading in program.readings]
        self._kept: list[np.ndarray] = []

    def blocks(self, span: range | None = None, warm: int = 0) -> Iterator[np.ndarray]:
        """The chunks of `span`, after a run-up of at least `warm` rows."""
        span = span or range(len(self._problem.chunks))
        data, skipped = self._problem.data, min(-(-warm // CHUNK), span.start)
        rows = slice((span.start - skipped) * CHUNK, span.stop * CHUNK)
        starts = data.starts[rows].copy()
        starts[0] = True
        blocks = term_blocks(self._program, data.values[rows], self._columns, starts)
        tape = self._network.tape() if self._network else np.empty(0)
        for i, (block, fresh) in enumerate(blocks):
            stopping.check()
            if self._network:
                block = self._network.run(block, fresh, tape)
            if self._shift is None:
                self._shift = block[:: 1 + len(block) // 64].mean(axis=0)
            if i >= skipped:
                yield np.subtract(block, self._shift, out=block) if self._shift.any() else block

    def at(self, rows: np.ndarray) -> np.ndarray:
        """The features of some rows, given in order."""
        ends = np.searchsorted(rows, CHUNK * np.arange(1, len(self._problem.chunks)))
        picked = zip(self, np.split(rows % CHUNK, ends), strict=True)
        return np.concatenate([block[own] for block, own in picked])

    def __iter__(self) -> Iterator[np.ndarray]:
        """All blocks. Small features are computed only once."""
        width = self._network.units if self._network else 2 * self._program.width
        if not self._kept and 4 * width * len(self._problem.data) < _KEEP_BYTES:
            self._kept = list(self.blocks())
        return iter(self._kept or self.blocks())

    def moments(self, double: bool = False) -> np.ndarray:
        chunks = range(len(self._problem.chunks))
        return sum_moments(self._problem, chunks, self, double)

    def readout(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slopes and the intercept of the last of a plan's fits, on the unshifted features."""
        slopes = weights[-1, :-1].copy()
        return slopes, weights[-1, -1] - self._shift @ slopes

    def left_out(self, plan: Plan, weights: np.ndarray) -> np.ndarray:
        """Each cell's scores by the fit that left it out."""
        fit_of = {cell: k for k, (_, test) in enumerate(plan.fits) for cell in test}
        scores = np.zeros(self._problem.data.scores.shape)
        for i, block in enumerate(self):
            for cell, rows, _ in self._problem.chunks[i]:
                if (k := fit_of.get(cell)) is not None:
                    sums = thin_product(rows_of(block, rows), weights[k, :-1])
                    scores[i * CHUNK :][rows] = sums + weights[k, -1]
        return scores


def values_at(data: Dataset, program: Program, rows: np.ndarray) -> np.ndarray:
    """The terms on some rows, given in order."""
    columns = [data.position[reading] for reading in program.readings]
    ends = np.searchsorted(rows, np.arange(CHUNK, len(data), CHUNK))
    blocks = term_blocks(program, data.values, columns, data.starts)
    picked = zip(blocks, np.split(rows % CHUNK, ends), strict=True)
    return np.concatenate([block[own] for (block, _), own in picked])


def sum_moments(
    problem: Problem, span: range, blocks: Iterable[np.ndarray], double: bool = False
) -> np.ndarray:
    """Over the chunks of `span`. Products have the features' own precision, unless `double`."""
    moments = np.empty(0)
    for i, block in zip(span, blocks, strict=True):
        width = block.shape[1]
        if i == span.start:
            size = width + problem.score_moments.shape[1]
            moments = np.zeros((problem.folds.count, size, size))
        for cell, rows, right in problem.chunks[i]:
            left = rows_of(block, rows).astype(np.float64 if double else block.dtype, copy=False)
            moments[cell, :width, :width] += left.T @ left
            moments[cell, width:, :width] += thin_product(left.T, right).T
    moments[:, :width, width:] = moments[:, width:, :width].transpose(0, 2, 1)
    if span.start == 0:
        moments[:, width:, width:] = problem.score_moments
    return moments


def rows_of(block: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
    """Terms lie term after term, where picking rows by indexing is several times slower."""
    if isinstance(rows, slice):
        return block[rows]
    return np.take(block.T, rows, axis=1).T if block.flags.f_contiguous else np.take(block, rows, 0)


def variances(moments: np.ndarray, width: int) -> np.ndarray:
    """Of the features, over all cells."""
    rows = moments[:, width, width].sum()
    mean = moments[:, width, :width].sum(axis=0) / rows
    return np.maximum(np.einsum("cii->i", moments)[:width] / rows - mean**2, 0)

"""What every training of one selection has in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewer.data.dataset import Dataset
from fewer.data.folds import Folds
from fewer.predictor.parts.base import CHUNK
from fewer.workers.parallel import Workers

# Runs `function(problem, *task)` for each task, on workers that hold the problem already.
Spread = Callable[[Callable[..., Any], Sequence[tuple[Any, ...]]], list[Any]]


@dataclass(frozen=True, eq=False)
class Problem:
    data: Dataset
    folds: Folds
    seed: int = 0

    def spread_over(self, workers: Workers) -> Spread:
        shared = workers.share(self)
        return lambda function, tasks: workers.map(function, [(shared, *task) for task in tasks])

    @cached_property
    def chunks(self) -> list[list[tuple[int, slice | np.ndarray, np.ndarray]]]:
        """For each chunk of rows and each cell in it: the cell, its rows within the chunk, and
        on those rows a column of ones beside the true scores."""
        right = np.column_stack([np.ones(len(self.data)), self.data.scores])
        chunks = []
        for start in range(0, len(right), CHUNK):
            cells = self.folds.cell[start : start + CHUNK]
            pieces: list[tuple[int, slice | np.ndarray, np.ndarray]] = []
            for cell in np.unique(cells[cells >= 0]).tolist():
                at = np.flatnonzero(cells == cell)
                rows = slice(at[0], at[-1] + 1) if at[-1] - at[0] < len(at) else at
                pieces.append((cell, rows, right[start + at]))
            chunks.append(pieces)
        return chunks

    @cached_property
    def score_moments(self) -> np.ndarray:
        """For each cell, the sums of products of one and the true scores."""
        size = 1 + self.data.scores.shape[1]
        moments = np.zeros((self.folds.count, size, size))
        for pieces in self.chunks:
            for cell, _, right in pieces:
                moments[cell] += right.T @ right
        return moments

"""What every training of one selection has in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fewer.data.dataset import Dataset, Subset
from fewer.data.folds import Cells, Folds, Plan, split_rows
from fewer.data.responses import Response
from fewer.data.sources import Source
from fewer.predictor.parts.base import CHUNK
from fewer.workers.parallel import Workers

# Runs `function(problem, *task)` for each task, on workers that hold the problem already.
Spread = Callable[[Callable[..., Any], Sequence[tuple[Any, ...]]], list[Any]]
Memories = dict[Plan, tuple[Source, ...]]  # the delayed and slow sources that each plan found

_MOST_DIRECTIONS = 16  # more than most tasks have targets or classes


@dataclass(frozen=True, eq=False)
class Problem:
    data: Dataset
    folds: Folds
    seed: int = 0
    memories: Memories = field(default_factory=dict)
    responses: tuple[Response, ...] = ()  # that all rows show, whether or not they are offered
    confounded: Subset = frozenset()  # inputs whose drift can't be told from a sign of the class

    @property
    def plan(self) -> Plan:
        """The one that learns from all rows."""
        return self.folds.plan

    @property
    def responding(self) -> Subset:
        """The inputs to which the targets show a response."""
        return self.data.inputs_of(self.data.channels[r.position].column for r in self.responses)

    def memory(self, plan: Plan) -> tuple[Source, ...]:
        """The delayed and slow sources that a search in this plan may use."""
        return self.memories.get(plan, ())

    def sources(self, inputs: Subset, memory: Sequence[Source]) -> list[Source]:
        """Those of some inputs: their present readings, and their part of `memory`."""
        present = self.data.sources_of(inputs)
        positions = {source.position for source in present}
        return present + [source for source in memory if source.position in positions]

    def rows(self, cells: Cells) -> np.ndarray:
        if cells not in self._rows:
            self._rows[cells] = self.folds.rows(cells)
        return self._rows[cells]

    @cached_property
    def _rows(self) -> dict[Cells, np.ndarray]:
        return {}

    def fold_of_rows(self, plan: Plan) -> np.ndarray:
        """For each row, which of the plan's splits validates it; -1 where none does."""
        fold = np.full(len(self.data), -1)
        for k, (_, test) in enumerate(plan.splits):
            fold[self.rows(test)] = k
        return fold

    def on(self, data: Dataset) -> "Problem":
        """With other labels, and so with folds that are made anew."""
        return Problem(data, split_rows(data, self.folds.cv, self.seed), self.seed)

    @cached_property
    def groups(self) -> list["Problem"]:
        """One for each group of targets that are labelled on the same rows."""
        each = [self.data.for_targets(targets) for targets in self.data.label_groups]
        return [Problem(data, self.folds.within(data.labelled), self.seed) for data in each]

    def spread_over(self, workers: Workers) -> Spread:
        shared = workers.share(self)
        return lambda function, tasks: workers.map(function, [(shared, *task) for task in tasks])

    @cached_property
    def directions(self) -> np.ndarray:
        """Columns that span the scores: all of them or, of many, their main directions.

        A member whose time grows with every score fits these, and leaves the rest to the others.
        """
        scores = self.data.scores[self.rows(self.plan.cells)]
        if scores.shape[1] <= _MOST_DIRECTIONS:
            return np.eye(scores.shape[1])
        return np.linalg.eigh(scores.T @ scores)[1][:, -_MOST_DIRECTIONS:]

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

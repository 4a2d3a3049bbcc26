"""What a model is given, and what it gives back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from fewer.data.dataset import Dataset
from fewer.data.folds import Folds, Plan
from fewer.predictor.parts import CHUNK, Part


class Piece(NamedTuple):
    """The rows of one chunk that lie in one cell."""

    cell: int
    rows: slice | np.ndarray  # within the chunk
    right: np.ndarray  # a column of ones, then the standardised targets


@dataclass(frozen=True, eq=False)
class Problem:
    data: Dataset
    folds: Folds

    @cached_property
    def pieces(self) -> list[list[Piece]]:
        right = np.column_stack([np.ones(len(self.data)), self.data.scaled_targets])
        chunks = []
        for start in range(0, len(right), CHUNK):
            cells = self.folds.cell[start : start + CHUNK]
            pieces = []
            for cell in np.unique(cells[cells >= 0]).tolist():
                at = np.flatnonzero(cells == cell)
                rows = slice(at[0], at[-1] + 1) if at[-1] - at[0] < len(at) else at
                pieces.append(Piece(cell, rows, right[start + at]))
            chunks.append(pieces)
        return chunks

    @cached_property
    def target_moments(self) -> np.ndarray:
        """For each cell, the sums of products of one and the standardised targets."""
        size = 1 + len(self.data.target_names)
        moments = np.zeros((self.folds.count, size, size))
        for pieces in self.pieces:
            for cell, _, right in pieces:
                moments[cell] += right.T @ right
        return moments


class Fit(NamedTuple):
    part: Part  # fitted on all the plan's cells
    predictions: np.ndarray  # standardised; each row's from a fit that never saw it
    setting: int = 0  # which of its ridge values, or the like, validated best


class Learner(Protocol):
    """One model with fixed settings, but for a list of cheap ones that it picks from itself."""

    def fit(self, problem: Problem, plan: Plan, channels: list[int], near: int | None) -> Fit:
        """Fit each of the plan's splits. `near` is the setting that tuning found, if any."""


@runtime_checkable
class Drawn(Protocol):
    """A learner with random weights for each channel."""

    def borrowing(self, lenders: dict[int, int]) -> Learner:
        """The same, but some channels have the weights of others."""


# A team is averaged. A family is teams to choose one from. A model blends its families.
Team = Sequence[Learner]
Family = Sequence[Team]
# Runs `function(problem, *task)` for each task, on workers that hold the problem already.
Spread = Callable[[Callable[..., Any], Sequence[tuple[Any, ...]]], list[Any]]


class Recipe(Protocol):
    """What a search needs of a model."""

    @property
    def name(self) -> str: ...

    @property
    def abilities(self) -> frozenset[str]:
        """Any of "esnigma", "ranks by esnigma", "least squares" and "may ignore inputs"."""

    def prepare(
        self, problem: Problem, channels: list[int], seed: int, spread: Spread
    ) -> list[Family]:
        """Do the work that all subsets of `channels`, in all plans, have in common."""

    def smaller(self) -> Iterator["Recipe"]:
        """Ever smaller versions of the model."""

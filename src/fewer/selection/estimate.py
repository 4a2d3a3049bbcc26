"""Out-of-fold predictions: the one source of every error, range and interval that fewer states."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewer.data.folds import Plan
from fewer.data.task import Task
from fewer.training.problem import Problem
from fewer.training.trainer import Step


@dataclass(frozen=True, eq=False)
class Estimate:
    """Each array has an entry for each scored row, in time order."""

    task: Task
    rows: np.ndarray  # positions in the dataset, which count its time
    folds: np.ndarray  # which fit made the prediction
    recordings: np.ndarray
    truth: np.ndarray  # NaN where a target has no label
    predictions: np.ndarray

    @staticmethod
    def of(problem: Problem, plans: Sequence[Plan], steps: Sequence[Step]) -> "Estimate":
        """From a step for each outer plan or, without outer folds, one on all rows."""
        data, own = problem.data, [problem.folds.rows(plan.scored) for plan in plans]
        rows, order = np.unique(np.concatenate(own), return_index=True)
        folds = np.repeat(np.arange(len(own)), [len(each) for each in own])[order]
        scores = np.concatenate([np.asarray(step.scores, float) for step in steps])[order]
        recordings, predictions = np.cumsum(data.starts)[rows] - 1, data.task.decode(scores)
        return Estimate(data.task, rows, folds, recordings, data.targets[rows], predictions)

    @cached_property
    def residuals(self) -> np.ndarray:
        """Predictions less the truth, in the unit of the scores."""
        return (self.predictions - self.truth) / self.task.scale

    @cached_property
    def _masks(self) -> list[np.ndarray]:
        return [self.folds == fold for fold in np.unique(self.folds)]

    @cached_property
    def fold_errors(self) -> list[float]:
        return [self.task.error(self.truth[own], self.predictions[own]) for own in self._masks]

    @cached_property
    def error(self) -> float:
        return float(np.mean(self._masks, axis=1) @ self.fold_errors)

    @cached_property
    def target_errors(self) -> dict[str, float]:
        each = [self.task.target_errors(self.truth[m], self.predictions[m]) for m in self._masks]
        shares = np.mean(self._masks, axis=1)
        return {name: float(shares @ [own[name] for own in each]) for name in self.task.names}

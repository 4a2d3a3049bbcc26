"""Out-of-fold predictions: the one source of every error, range and interval that fewer states."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewer.data.folds import Plan
from fewer.data.metrics import labelled_mean, likely_range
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
    present: np.ndarray | None  # under a horizon, what "no change" forecasts
    scores: np.ndarray
    # Where the targets have levels that no input explains: those, less the fit's mean level.
    unexplained: np.ndarray | None = None

    @staticmethod
    def of(problem: Problem, plans: Sequence[Plan], steps: Sequence[Step]) -> "Estimate":
        """From a step for each outer plan or, without outer folds, one on all rows."""
        data, fits = problem.data, [fit for plan in plans for fit in plan.scored_fits]
        fold, scores = np.full(len(data), -1), np.zeros(data.targets.shape)
        for k, (_, test) in enumerate(fits):
            fold[problem.rows(test)] = k
        for plan, step in zip(plans, steps, strict=True):
            scores[problem.rows(plan.scored)] = step.scores
        rows = np.flatnonzero((fold >= 0) & (data.ends if data.task.pools else True))
        folds, scores, unexplained = fold[rows], scores[rows], None
        if data.levels is not None:
            known = np.array([data.levels[problem.rows(train)].mean(axis=0) for train, _ in fits])
            scores, unexplained = (
                scores + (known / data.task.scale)[folds],
                data.levels[rows] - known[folds],
            )
        present = None if data.present is None else data.present_at(rows)
        truth, recordings = data.targets[rows], data.recordings[rows]
        task = data.task.calibrated(scores, truth)
        return Estimate(task, rows, folds, recordings, truth, present, scores, unexplained)

    @cached_property
    def predictions(self) -> np.ndarray:
        """For stated errors. A fold's classes are calibrated without its own labels."""
        if self.task.continuous or len(self._by_fold) < 2:
            return self._pooled
        predictions = np.empty(self.scores.shape)
        for k, own in enumerate(self._by_fold):
            others = self.folds != k
            task = self.task.calibrated(self.scores[others], self.truth[others])
            predictions[own] = task.decode(self.scores[own])
        return predictions

    @cached_property
    def _pooled(self) -> np.ndarray:
        """For comparing subsets, which one calibration on all folds flatters alike."""
        return self.task.decode(self.scores, self.present)

    @cached_property
    def true_scores(self) -> np.ndarray:
        return self.task.encode(self.truth, self.present)

    @cached_property
    def residuals(self) -> np.ndarray:
        """Predictions less the truth, in the unit of the scores, and without unexplained levels."""
        return (self._pooled - self._aims) / self.task.scale

    @cached_property
    def squares(self) -> np.ndarray:
        """Each row's mean squared residual."""
        squares = labelled_mean(((self.residuals * self.task.importance) ** 2).T)
        return squares * self.task.row_weights(self.truth)

    @cached_property
    def _aims(self) -> np.ndarray:
        return self.truth if self.unexplained is None else self.truth - self.unexplained

    @cached_property
    def _by_fold(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.folds == k) for k in range(self.folds.max() + 1)]

    @cached_property
    def error(self) -> float:
        """Over all rows at once, exactly as on test data."""
        return self.task.error(self.truth, self.predictions)

    @cached_property
    def fold_errors(self) -> list[float]:
        return [self.task.error(self.truth[own], self.predictions[own]) for own in self._by_fold]

    @cached_property
    def fold_losses(self) -> np.ndarray:
        """What a search makes least, in each fold."""
        losses = [self.task.loss(self._aims[own], self._pooled[own]) for own in self._by_fold]
        return np.array(losses)

    @cached_property
    def target_errors(self) -> dict[str, float]:
        return self.task.target_errors(self.truth, self.predictions)

    @property
    def range(self) -> list[float]:
        return likely_range(self.fold_errors, 0 if self.task.continuous else len(self.rows))

    @property
    def naive_error(self) -> float | None:
        """Under a horizon, that of forecasting no change."""
        return None if self.present is None else self.task.error(self.truth, self.present)

    def mean_error(self, problem: Problem, plans: Sequence[Plan]) -> float:
        """The error of predicting, in each fold, the mean of its training rows."""
        targets, fits = problem.data.targets, [fit for plan in plans for fit in plan.scored_fits]
        means = np.array([labelled_mean(targets[problem.rows(train)]) for train, _ in fits])
        means = np.where(np.isnan(means), labelled_mean(targets), means)
        return self.task.error(self.truth, means[self.folds])

    def settled(self, rows: int) -> np.ndarray:
        """Which rows lie beyond a recording's first `rows`, or beyond its first quarter."""
        first = self.rows[np.searchsorted(self.recordings, self.recordings)]
        last = self.rows[np.searchsorted(self.recordings, self.recordings, "right") - 1]
        return self.rows - first >= np.minimum(rows, (last - first) // 4)

"""Out-of-fold predictions: the one source of every error, range and interval that fewer states."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from fewer.data.folds import Plan
from fewer.data.labels import same_rows
from fewer.data.metrics import labelled_mean
from fewer.data.task import Task
from fewer.significance.time_scales import Scale, time_scales
from fewer.training.problem import Problem
from fewer.training.trainer import Step


class _Figures(NamedTuple):
    error: float
    fold_errors: list[float]
    target_errors: dict[str, float]
    residuals: np.ndarray


@dataclass(frozen=True, eq=False)
class Estimate:
    """Each array has an entry for each scored row, in time order."""

    task: Task
    tabular: bool
    rows: np.ndarray  # positions in the dataset, which count its time
    folds: np.ndarray  # which fit made the prediction
    recordings: np.ndarray
    truth: np.ndarray  # NaN where a target has no label
    present: np.ndarray | None  # under a horizon, what "no change" forecasts
    scores: np.ndarray

    @staticmethod
    def of(
        problem: Problem, plans: Sequence[Plan], steps: Sequence[Step], with_offsets: bool = True
    ) -> "Estimate":
        """From a step for each outer plan or, without outer folds, one on all rows.

        Offsets between recordings, which no model can know, count as errors `with_offsets`.
        """
        data, fits = problem.data, [fit for plan in plans for fit in plan.scored_fits]
        fold, scores = np.full(len(data), -1), np.zeros(data.targets.shape, np.float32)
        for k, (_, test) in enumerate(fits):
            fold[problem.rows(test)] = k
        for plan, step in zip(plans, steps, strict=True):
            scores[problem.rows(plan.scored)] = step.scores
        rows = np.flatnonzero((fold >= 0) & (data.ends if data.task.pools else True))
        folds, scores = fold[rows], scores[rows]
        # A selection holds dozens of estimates, so they share the labels where they can.
        truth = data.targets if len(rows) == len(data) else data.targets[rows]
        present = data.present_at(rows)
        if data.offsets is not None and with_offsets:
            known = np.array([data.offsets[problem.rows(train)].mean(axis=0) for train, _ in fits])
            scores = scores + (known / data.task.scale)[folds]
        elif data.offsets is not None:
            residuals = data.task.residuals(truth, data.task.decode(scores))
            biases = pd.DataFrame(residuals).groupby(data.wholes[rows]).transform("mean")
            truth = truth + biases.to_numpy() * data.offsets.any(axis=0)
        return Estimate(
            data.task, data.tabular, rows, folds, data.recordings[rows], truth, present, scores
        )

    @cached_property
    def predictions(self) -> np.ndarray:
        return self.task.decode_by_fold(self.scores, self.present, self.truth, self.folds)

    @property
    def outputs(self) -> tuple[np.ndarray, np.ndarray]:
        """The truth and the predictions, as users see them."""
        return self.task.as_outputs(self.truth), self.task.as_outputs(self.predictions)

    @cached_property
    def _figures(self) -> _Figures:
        """Most estimates need only these, and so don't hold on to their predictions."""
        task, truth = self.task, self.truth
        predictions = task.decode_by_fold(self.scores, self.present, truth, self.folds)
        in_folds = (self.folds == k for k in range(self.folds.max() + 1))
        weights = np.sqrt(np.reshape(task.row_weights(truth), (-1, 1))) * task.importance
        return _Figures(
            task.error(truth, predictions),
            [task.error(truth[rows], predictions[rows]) for rows in in_folds],
            task.target_errors(truth, predictions),
            (task.residuals(truth, predictions) / task.scale * weights).astype(np.float32),
        )

    @property
    def residuals(self) -> np.ndarray:
        """Scaled so that their squares add up as the metric's do."""
        return self._figures.residuals

    @cached_property
    def scales(self) -> list[tuple[list[int], Scale]]:
        """The time scales of each group of targets that are labelled on the same rows."""
        known = ~np.isnan(self.truth)
        return [
            (targets, scale)
            for targets in same_rows(known)
            if known[:, targets[0]].any()
            for scale in time_scales(
                known[:, targets[0]], self.folds, self.recordings, self.tabular
            )
        ]

    @property
    def squared_error(self) -> float:
        return float(np.nansum(self.residuals**2))

    def squared_changes(self, longest: int) -> np.ndarray:
        """For each time scale of up to so many rows, the residuals' squared first differences."""
        steps = [
            np.diff(scale.means(self.residuals[:, targets]), axis=0)[scale.history[1:] > 0]
            for targets, scale in self.scales
            if scale.width <= longest
        ]
        return np.array([np.sum(changes**2) for changes in steps])

    @property
    def error(self) -> float:
        """Over all rows at once, exactly as on test data."""
        return self._figures.error

    @property
    def fold_errors(self) -> list[float]:
        return self._figures.fold_errors

    @property
    def target_errors(self) -> dict[str, float]:
        return self._figures.target_errors

    @property
    def range(self) -> list[float]:
        return self.task.likely_range(self.fold_errors, len(self.rows))

    @property
    def naive_error(self) -> float | None:
        """Under a horizon, that of forecasting no change."""
        return None if self.present is None else self.task.error(self.truth, self.present)

    @property
    def naive_target_errors(self) -> dict[str, float] | None:
        return None if self.present is None else self.task.target_errors(self.truth, self.present)

    def means(self, problem: Problem, plans: Sequence[Plan]) -> np.ndarray:
        """The predictions without inputs: in each fold, the mean of its training rows.

        For classes, it is always one answer. A fold of whole recordings that has
        more of a class leaves less of it to the others, which then favour the wrong one.
        """
        if not self.task.continuous:
            return np.broadcast_to(labelled_mean(self.truth), self.truth.shape)
        targets, fits = problem.data.targets, [fit for plan in plans for fit in plan.scored_fits]
        means = np.array([labelled_mean(targets[problem.rows(train)]) for train, _ in fits])
        means = np.where(np.isnan(means), labelled_mean(targets), means)
        return means[self.folds]

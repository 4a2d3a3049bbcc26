"""Out-of-fold predictions: the one source of every error, range and interval that fewer states."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from fewer.data.folds import Plan
from fewer.data.labels import same_rows
from fewer.data.metrics import labelled_mean
from fewer.data.task import Task
from fewer.significance.time_scales import Scale, means_at, time_scales
from fewer.training.problem import Problem
from fewer.training.trainer import Step


class _Figures(NamedTuple):
    error: float
    fold_errors: list[float]
    target_errors: dict[str, float]
    residuals: np.ndarray


class Scales(NamedTuple):
    """The time scales of a group of targets that are labelled on the same rows, from the finest."""

    targets: list[int]
    each: list[Scale]

    def between(self, shortest: float, longest: float) -> "Scales":
        """Those whose steps have so many rows."""
        return Scales(self.targets, [s for s in self.each if shortest <= s.width <= longest])

    def means(self, table: np.ndarray) -> Iterator[np.ndarray]:
        """Of these targets' columns, at each scale."""
        return means_at(self.each, table[:, self.targets]) if self.each else iter(())


class _ScoredRows:
    """What the dozens of estimates that a selection makes with the same plans have in common."""

    def __init__(self, problem: Problem, plans: Sequence[Plan]) -> None:
        data, fold = problem.data, np.full(len(problem.data), -1)
        for k, (_, test) in enumerate(fit for plan in plans for fit in plan.scored_fits):
            fold[problem.rows(test)] = k
        self.rows = rows = np.flatnonzero((fold >= 0) & (data.ends if data.task.pools else True))
        self.folds, self.recordings, self._tabular = fold[rows], data.recordings[rows], data.tabular
        self.in_folds = [np.flatnonzero(self.folds == k) for k in range(self.folds.max() + 1)]
        self.truth = data.targets if len(rows) == len(data) else data.targets[rows]
        self.present = data.present_at(rows)

    @cached_property
    def scales(self) -> list[Scales]:
        known, where = ~np.isnan(self.truth), (self.folds, self.recordings, self._tabular)
        groups = [targets for targets in same_rows(known) if known[:, targets[0]].any()]
        return [Scales(own, [*time_scales(known[:, own[0]], *where)]) for own in groups]


_SCORED = WeakKeyDictionary[Problem, dict[tuple[Plan, ...], _ScoredRows]]()


def _scored_rows(problem: Problem, plans: tuple[Plan, ...]) -> _ScoredRows:
    if plans not in (known := _SCORED.setdefault(problem, {})):
        known[plans] = _ScoredRows(problem, plans)
    return known[plans]


@dataclass(frozen=True, eq=False)
class Estimate:
    """Each array has an entry for each scored row, in time order."""

    task: Task
    _scored: _ScoredRows
    truth: np.ndarray  # NaN where a target has no label
    scores: np.ndarray

    @staticmethod
    def of(
        problem: Problem, plans: Sequence[Plan], steps: Sequence[Step], with_offsets: bool = True
    ) -> "Estimate":
        """From a step for each outer plan or, without outer folds, one on all rows.

        Offsets between recordings, which no model can know, count as errors `with_offsets`.
        """
        data, scored = problem.data, _scored_rows(problem, tuple(plans))
        scores = np.zeros(data.targets.shape, np.float32)
        for plan, step in zip(plans, steps, strict=True):
            scores[problem.rows(plan.scored)] = step.scores
        rows, truth, scores = scored.rows, scored.truth, np.take(scores, scored.rows, axis=0)
        if data.offsets is not None and with_offsets:
            fits = [fit for plan in plans for fit in plan.scored_fits]
            known = np.array([data.offsets[problem.rows(train)].mean(axis=0) for train, _ in fits])
            scores = scores + (known / data.task.scale)[scored.folds]
        elif data.offsets is not None:
            residuals = data.task.residuals(truth, data.task.decode(scores))
            biases = pd.DataFrame(residuals).groupby(data.wholes[rows]).transform("mean")
            truth = truth + biases.to_numpy() * data.offsets.any(axis=0)
        return Estimate(data.task, scored, truth, scores)

    @property
    def rows(self) -> np.ndarray:
        """Positions in the dataset, which count its time."""
        return self._scored.rows

    @property
    def folds(self) -> np.ndarray:
        """Which fit made the prediction."""
        return self._scored.folds

    @property
    def recordings(self) -> np.ndarray:
        return self._scored.recordings

    @property
    def present(self) -> np.ndarray | None:
        """Under a horizon, what "no change" forecasts."""
        return self._scored.present

    @property
    def scales(self) -> list[Scales]:
        return self._scored.scales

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
        weights = np.sqrt(np.reshape(task.row_weights(truth), (-1, 1))) * task.importance
        return _Figures(
            task.error(truth, predictions),
            [task.error(truth.take(k, 0), predictions.take(k, 0)) for k in self._scored.in_folds],
            task.target_errors(truth, predictions),
            (task.residuals(truth, predictions) / task.scale * weights).astype(np.float32),
        )

    @property
    def residuals(self) -> np.ndarray:
        """Scaled so that their squares add up as the metric's do."""
        return self._figures.residuals

    @property
    def squared_error(self) -> float:
        return float(np.nansum(self.residuals**2))

    def squared_changes(self, longest: int) -> np.ndarray:
        """For each time scale of up to so many rows, the residuals' squared first differences."""
        steps = [
            np.diff(means, axis=0)[scale.history[1:] > 0]
            for scales in (group.between(1, longest) for group in self.scales)
            for scale, means in zip(scales.each, scales.means(self.residuals), strict=True)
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

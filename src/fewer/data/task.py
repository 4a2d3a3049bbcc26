"""What is predicted: how targets become the scores that models fit, and how answers are judged.

*Truth* and *predictions* have a column for each of a task's `targets`, in the user's units.
*Scores* are the same, centred and scaled, and only a task turns one into the other.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from fewer.data.columns import Columns
from fewer.data.labels import shift
from fewer.data.metrics import Metric, labelled_mean, likely_range, stored_metric, weighted_mean
from fewer.errors import InputError
from fewer.storage import Content
from fewer.terms import Term, format_sum

# A prediction may lie this many training ranges outside that range: enough for a trend to carry
# on into the next season, and little enough that a spike in an input does no great harm.
OVERSHOOT = 0.75
# An end at which this share of the rows sits is a cap or a floor, and is never passed. A rounded
# reading also repeats its extreme a few times, so it takes more than `_PILED_ROWS` as well.
_PILED, _PILED_ROWS = 0.1, 10
_ROUNDING = 1e-6  # of a target's SD: a smaller difference between two errors is none


@dataclass(frozen=True)
class Target:
    """prediction = clip(mean + scale*score, low, high), or where `change` is set,
    prediction = the target's present value + clip(scale*score, low, high)."""

    name: str
    mean: float  # of the training labels
    sd: float
    scale: float
    low: float
    high: float
    change: bool = False

    def to_data(self) -> Content:
        return {
            "name": self.name,
            "mean": self.mean,
            "sd": self.sd,
            "scale": self.scale,
            "low": self.low,
            "high": self.high,
            "change": self.change,
        }

    @staticmethod
    def from_data(data: Content) -> "Target":
        numbers = (float(data[key]) for key in ("mean", "sd", "scale", "low", "high"))
        mean, sd, scale, low, high = numbers
        return Target(data["name"], mean, sd, scale, low, high, bool(data["change"]))


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """`present` is each target's last known value on each row, for forecasts of a change."""

    kind: ClassVar[str]  # its name in a model file
    continuous: ClassVar[bool] = False  # whether a label can be an outlier, or have an offset

    targets: tuple[Target, ...]  # one for each score
    metric: Metric
    horizon: int

    @property
    def names(self) -> list[str]:
        """The user's target columns."""
        return [target.name for target in self.targets]

    @property
    def pools(self) -> bool:
        """Whether a label belongs to a whole recording, which models must then sum up."""
        return False

    @cached_property
    def sd(self) -> np.ndarray:
        return np.array([target.sd for target in self.targets])

    @cached_property
    def scale(self) -> np.ndarray:
        """How much of each target one unit of its score is."""
        return np.array([target.scale for target in self.targets])

    @cached_property
    def changes(self) -> np.ndarray:
        return np.array([target.change for target in self.targets])

    @property
    def importance(self) -> np.ndarray:
        """Factors for the scores, under which their squared errors add up as the metric's do."""
        factors = self.scale if self.metric.in_units else self.scale / self.sd
        return factors / np.sqrt(np.mean(factors**2))

    @property
    def ranking_weights(self) -> np.ndarray:
        """Factors for the scores, by which a search ranks the inputs."""
        return self.importance

    def events(self, truth: np.ndarray) -> dict[int, np.ndarray]:
        """For each score that only counts on a few rows, those rows."""
        return {}

    @cached_property
    def centre(self) -> np.ndarray:
        """What a score of zero stands for: the mean, or no change."""
        return np.array([0.0 if target.change else target.mean for target in self.targets])

    def encode(self, truth: np.ndarray, present: np.ndarray | None = None) -> np.ndarray:
        if present is not None:
            truth = truth - np.where(self.changes, present, 0)
        return (truth - self.centre) / self.scale

    @abstractmethod
    def truth(self, labels: Columns) -> np.ndarray:
        """The user's target columns, in the order of `names`, as a column for each score."""

    @abstractmethod
    def decode(self, scores: np.ndarray, present: np.ndarray | None = None) -> np.ndarray:
        """The predictions."""

    def decode_by_fold(
        self, scores: np.ndarray, present: np.ndarray | None, truth: np.ndarray, folds: np.ndarray
    ) -> np.ndarray:
        """The predictions for out-of-fold scores, in which no fold's own labels have a part."""
        return self.decode(scores, present)

    def residuals(self, truth: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """How far each prediction lies above the truth."""
        return predictions - truth

    @property
    def past_keys(self) -> list[tuple[str, str | None]]:
        """For each score, the column and category that hold its past under a horizon."""
        return [(target.name, None) for target in self.targets]

    def exceeds(self, error: float, best: float, percent: float, of: Target | None = None) -> bool:
        """Whether an error is beyond the tolerance: that of one target, or else of all together."""
        unit = of.sd if of else self.sd.mean() if self.metric.in_units else 1.0
        return bool(error > best * (1 + percent / 100) + _ROUNDING * unit)

    def tolerance_in_words(self, percent: float) -> str:
        """Completes "The chosen set is the smallest that is ..."."""
        each = ", overall and for each target" * (len(self.targets) > 1)
        return f"within {percent:g}% of the best{each}"

    def likely_range(self, fold_errors: list[float], answers: int) -> list[float]:
        """Where the error on a new stretch of data is likely to fall, after so many answers."""
        return likely_range(fold_errors)

    def aimed(self, truth: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """What each row should predict, from each row's own truth."""
        return shift(truth, starts, self.horizon)

    def as_input(self, labels: Columns) -> Columns:
        """The target columns as inputs, which they are under a horizon."""
        return labels

    def calibrated(self, scores: np.ndarray, truth: np.ndarray) -> Self:
        """The task that decodes these out-of-fold scores best."""
        return self

    def score_limits(self, scores: np.ndarray) -> np.ndarray:
        """The least and greatest scores of a model that was trained on only these true ones."""
        return np.outer([-np.inf, np.inf], np.ones(len(self.targets)))

    def relearned(self, truth: np.ndarray, present: np.ndarray | None) -> Self:
        """The task once some labels have been left out."""
        return self

    def of(self, targets: Sequence[int]) -> Self:
        return replace(self, targets=tuple(self.targets[k] for k in targets))

    def row_weights(self, truth: np.ndarray) -> np.ndarray | float:
        """What each row counts for in the loss."""
        return 1.0

    def error(self, truth: np.ndarray, predictions: np.ndarray) -> float:
        """The figure that users read."""
        error = self.metric.measure(truth, predictions, self.sd)
        if not np.isfinite(error):
            raise InputError("A fold's score is undefined: the model predicted NaN or an infinity.")
        return error

    def loss(self, truth: np.ndarray, predictions: np.ndarray) -> float:
        """The figure that guides a search."""
        return self.error(truth, predictions)

    def target_errors(self, truth: np.ndarray, predictions: np.ndarray) -> dict[str, float]:
        """The RMSE of each target that has a label, in its own units."""
        errors = np.sqrt(labelled_mean(self.residuals(truth, predictions) ** 2)).tolist()
        return {name: e for name, e in zip(self.names, errors, strict=True) if not np.isnan(e)}

    def label_counts(self, truth: np.ndarray) -> np.ndarray:
        """How many rows each of `target_errors` is from."""
        return np.sum(~np.isnan(truth), axis=0)

    def pooled_errors(self, errors: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The targets' errors on several sets of rows together. Both have a row for each set."""
        return np.sqrt(weighted_mean(errors**2, counts))

    def strata(self, truth: np.ndarray) -> list[np.ndarray]:
        """Masks of the labelled rows, in groups of which a sample must have some each."""
        return [~np.isnan(truth).all(axis=1)]

    @property
    def text_columns(self) -> list[str]:
        """The target columns that hold text."""
        return []

    def leading_score(self, responses: np.ndarray) -> int:
        """The score that shows an input's effect best, from its squared responses."""
        return int(np.argmax(responses * self.importance**2))

    def equations(self, terms: list[Term], weights: np.ndarray, intercept: np.ndarray) -> list[str]:
        """A sum of terms for each score, in the user's units."""
        equations = []
        for k, target in enumerate(self.targets):
            present = [Term.of(target.name)] * target.change
            factors = [1.0] * target.change + [*target.scale * weights[:, k]]
            level = self.centre[k] + target.scale * intercept[k]
            equations.append(format_sum(target.name, present + terms, factors, level, self.horizon))
        return equations

    def to_data(self) -> Content:
        return {
            "kind": self.kind,
            "targets": [target.to_data() for target in self.targets],
            "metric": self.metric.name,
            "horizon": self.horizon,
        }

    @classmethod
    def from_data(cls, data: Content) -> Self:
        targets = tuple(map(Target.from_data, data["targets"]))
        return cls(targets, stored_metric(data["metric"]), int(data["horizon"]))


@dataclass(frozen=True, eq=False)
class Numbers(Task):
    kind = "numbers"
    continuous = True

    @classmethod
    def learn(
        cls,
        names: Sequence[str],
        truth: np.ndarray,
        metric: Metric,
        horizon: int,
        present: np.ndarray | None = None,
        changes: np.ndarray | None = None,
    ) -> Self:
        """`changes` marks the targets that are to be forecast as changes from `present`."""
        targets = []
        for k, name in enumerate(names):
            known = ~np.isnan(truth[:, k])
            labels = aims = truth[known, k]
            mean, sd = float(labels.mean()), float(labels.std()) or 1.0
            change, scale = changes is not None and bool(changes[k]), sd
            if present is not None and change:
                aims = labels - present[known, k]
                scale = float(np.sqrt(np.mean(aims**2))) or sd
            targets.append(Target(name, mean, sd, scale, *_limits(aims, change), change))
        return cls(tuple(targets), metric, horizon)

    @cached_property
    def limits(self) -> np.ndarray:
        """The targets' `low`, then their `high`."""
        return np.array([(target.low, target.high) for target in self.targets]).T

    def truth(self, labels: Columns) -> np.ndarray:
        for name, texts in labels.labels.items():
            raise InputError(
                f"The target {name!r} holds text such as {''.join(texts[:1])!r}, "
                "but this model predicts numbers, not classes."
            )
        return labels.numbers

    def decode(self, scores: np.ndarray, present: np.ndarray | None = None) -> np.ndarray:
        predictions = np.clip(scores * self.scale + self.centre, *self.limits)
        return predictions if present is None else predictions + np.where(self.changes, present, 0)

    def score_limits(self, scores: np.ndarray) -> np.ndarray:
        limits = super().score_limits(scores)
        for k, target in enumerate(self.targets):
            if len(known := scores[~np.isnan(scores[:, k]), k]):
                limits[:, k] = _limits(known, target.change)
        return limits

    def relearned(self, truth: np.ndarray, present: np.ndarray | None) -> Self:
        return self.learn(self.names, truth, self.metric, self.horizon, present, self.changes)


def _limits(aims: np.ndarray, change: bool) -> tuple[float, float]:
    ends = np.array([aims.min(), aims.max()])
    piled = (aims == ends[:, None]).sum(axis=1) > max(_PILED * len(aims), _PILED_ROWS)
    low, high = (ends + OVERSHOOT * np.ptp(ends) * np.array([-1, 1]) * ~piled).tolist()
    return (min(low, 0.0), max(high, 0.0)) if change else (low, high)

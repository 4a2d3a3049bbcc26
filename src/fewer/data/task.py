"""What is predicted: how targets become the scores that models fit, and how answers are judged.

*Truth* and *predictions* have a column for each of a task's `targets`, in the user's units.
*Scores* are the same, centred and scaled, and only a task turns one into the other.
*Outputs* are what users get. They are the same as predictions, but that an angle has one, not two.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from fewer.data.angles import Circle
from fewer.data.channels import Key
from fewer.data.columns import Columns
from fewer.data.labels import shift
from fewer.data.metrics import Metric, labelled_mean, likely_range, stored_metric, weighted_mean
from fewer.data.target import Target
from fewer.errors import InputError
from fewer.storage import Content
from fewer.terms import Term, format_sum

_ROUNDING = 1e-6  # of a target's SD: a smaller difference between two errors is none


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """`present` is each target's last known value on each row, for forecasts of a change."""

    kind: ClassVar[str]  # its name in a model file
    continuous: ClassVar[bool] = False  # whether a label can be an outlier, or have an offset

    targets: tuple[Target, ...]  # one for each score
    metric: Metric
    horizon: int  # the longest

    @cached_property
    def names(self) -> list[str]:
        """The user's target columns."""
        return list(dict.fromkeys(target.column for target in self.targets))

    @property
    def outputs(self) -> Self:
        """The task as users see it, with a target for each output."""
        return self

    @property
    def output_names(self) -> list[str]:
        """Of the columns that `predict` gives."""
        return self.names

    def as_outputs(self, table: np.ndarray) -> np.ndarray:
        """Truth or predictions, with a column for each output."""
        return table

    def output_residuals(self, truth: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return self.outputs.residuals(self.as_outputs(truth), self.as_outputs(predictions))

    @cached_property
    def output_of(self) -> np.ndarray:
        """Each score's."""
        return np.cumsum([not (t.wave and t.wave.sine) for t in self.targets]) - 1

    @cached_property
    def first_scores(self) -> np.ndarray:
        """Each output's."""
        return np.unique(self.output_of, return_index=True)[1]

    @cached_property
    def cosines(self) -> dict[int, Circle]:
        """The scores that are an angle's cosine. Each is followed by its sine."""
        each = enumerate(self.targets[:-1])
        return {k: t.circle for k, t in each if t.circle and t.wave and not t.wave.sine}

    @cached_property
    def units(self) -> np.ndarray:
        """How much of its output one unit of each score is."""
        return self.scale * [
            t.circle.per_radian if t.circle and t.wave else 1 for t in self.targets
        ]

    @cached_property
    def horizons(self) -> np.ndarray:
        """Each score's."""
        return np.array([self.horizon if t.ahead is None else t.ahead for t in self.targets])

    @property
    def several_horizons(self) -> bool:
        return self.targets[0].ahead is not None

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

    def unwrapped(
        self, truth: np.ndarray, predictions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Outputs for a plain metric: each angle lies near its mean, and near its prediction."""
        return truth, predictions

    def holds(self, truth: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Which true outputs lie in their intervals."""
        return np.asarray((low <= truth) & (truth <= high))

    @property
    def past_keys(self) -> list[Key]:
        """For each score, the channel that holds its past under a horizon."""
        return [(target.column, target.wave) for target in self.targets]

    def exceeds(self, error: float, best: float, percent: float, of: Target | None = None) -> bool:
        """Whether an error is beyond the tolerance: that of one target, or else of all together."""
        unit = of.sd if of else self.sd.mean() if self.metric.in_units else 1.0
        return bool(error > best * (1 + percent / 100) + _ROUNDING * unit)

    def tolerance_in_words(self, percent: float) -> str:
        """Completes "The chosen set is the smallest that is ..."."""
        each = ", overall and for each target" * (len(self.outputs.targets) > 1)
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
        errors = np.sqrt(labelled_mean(self.output_residuals(truth, predictions) ** 2)).tolist()
        each = zip(self.outputs.targets, errors, strict=True)
        return {target.name: error for target, error in each if not np.isnan(error)}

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
            present, left = [Term.of(target.column)] * target.change, Term.of(target.column)
            factors = np.r_[[1.0] * target.change, target.scale * weights[:, k]]
            level = self.centre[k] + target.scale * intercept[k]
            if target.wave:
                left = Term.wave_of(target.column, *target.wave)
            elif reach := target.reach:
                left, factors = left.scaled(target.mean - reach).log(), factors / reach
                level = (level + target.lift - target.mean) / reach + np.log(reach)
            equations.append(format_sum(left, present + terms, factors, level, self.horizons[k]))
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

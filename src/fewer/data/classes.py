"""A class as the target. Truth has a column of 0 and 1 for each class; predictions are chances."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from fewer.data.calibration import calibrate, softmax
from fewer.data.channels import Key
from fewer.data.columns import Columns, as_frame, label_text
from fewer.data.labels import FEWEST_ROWS, at_ends, shift
from fewer.data.metrics import BALANCED, WRONG, likely_range, stored_metric, weighted_mean
from fewer.data.target import Target
from fewer.data.task import Task
from fewer.errors import InputError, counted, listed, shown
from fewer.storage import Content
from fewer.terms import Term, format_sum

Class = str | int | float | bool
ClassWeight = str | Mapping[Any, float] | None
MOST_CLASSES = 100  # each costs a readout, and more than this are names or measurements
_SCALE = 0.5  # of every score, so that the true scores of two even classes are -1 and 1
_SHARPNESS = 2.0  # until calibration: a score at its aim is then about 95% sure
# Of the Brier score without inputs. It is added to every loss, so that where next to no answer is
# wrong, a tolerance in percent doesn't keep a sensor for the sake of a row or two.
_FLOOR = 0.1
_FEW_WRONG = 0.05  # a tolerance on a smaller share would keep a sensor for a row or two
_RARE = 0.02  # of the rows: such a class may fill too few of the 200 blocks of a test to pass it
_CALIBRATED_ROWS = 1000  # of each class


@dataclass(frozen=True)
class Labelling:
    """What the user says of a target that holds classes."""

    per_recording: bool = False
    class_weight: ClassWeight = None


@dataclass(frozen=True, eq=False)
class Classes(Task):
    """probabilities = softmax(sharpness*scores + bias), and the answer is the likeliest class.

    Each of `targets` is a class, whose `mean` is its share of the labels.
    """

    kind = "classes"

    column: str
    classes: tuple[Class, ...]  # in sorted order
    weights: tuple[float, ...]  # what one row of each class counts for in training
    per_recording: bool  # whether only each recording's last row is scored
    sharpness: np.ndarray  # for each class, as `bias` is
    bias: np.ndarray

    @classmethod
    def learn(
        cls, labels: Columns, y: Any, starts: np.ndarray, horizon: int, labelling: Labelling
    ) -> Self:
        """`y` is the target as the user gave it, for the type of its values."""
        if len(labels.names) > 1:
            raise InputError(
                f"Classes need one target, not {len(labels.names)}: {listed(labels.names)}. "
                "Select for each by itself, or join them into one column."
            )
        if labelling.per_recording and horizon:
            raise InputError("A recording's class never changes, so it can't go with a horizon.")
        [column], classes = labels.names, _classes_in(labels, y)
        truth = _indicators(labels, classes)
        truth = _aimed(truth, starts, horizon, labelling.per_recording, column)
        counts = np.nansum(truth, axis=0)
        _check_counts(column, classes, counts, labelling.per_recording)
        shares = counts / counts.sum()
        targets = tuple(
            Target(label_text(name), share, _SCALE, _SCALE, 0.0, 1.0)
            for name, share in zip(classes, shares.tolist(), strict=True)
        )
        sharpness = np.full(len(classes), _SHARPNESS)
        return cls(
            targets, BALANCED if labelling.class_weight == "balanced" else WRONG, horizon,
            column, classes, _weights(labelling.class_weight, classes, shares),
            labelling.per_recording, sharpness, sharpness * shares / _SCALE,
        )  # fmt: skip

    @cached_property
    def names(self) -> list[str]:
        return [self.column]

    @property
    def pools(self) -> bool:
        return self.per_recording

    @property
    def class_names(self) -> list[str]:
        return [target.name for target in self.targets]

    @cached_property
    def values(self) -> np.ndarray:
        """The classes as an array."""
        return np.array(self.classes, object if isinstance(self.classes[0], str) else None)

    def answers(self, predictions: np.ndarray) -> np.ndarray:
        """Each row's likeliest class."""
        return self.values[predictions.argmax(axis=1)]

    def truth(self, labels: Columns) -> np.ndarray:
        truth = _indicators(labels, self.classes)
        if unseen := sorted({*_texts(labels, labels.numbers[truth.sum(axis=1) == 0, 0])}):
            raise InputError(
                f"The target {shown(self.column)} holds {listed(unseen)}, which training never "
                f"saw. The model knows {listed(self.class_names)}. Select again with rows of "
                "every class, or leave those labels empty."
            )
        return truth

    def as_input(self, labels: Columns) -> Columns:
        codes = self.truth(labels) @ np.arange(len(self.classes))
        return Columns(self.names, codes[:, None], {self.column: self.class_names}, True)

    def aimed(self, truth: np.ndarray, starts: np.ndarray) -> np.ndarray:
        return _aimed(truth, starts, self.horizon, self.per_recording, self.column)

    def decode(self, scores: np.ndarray, present: np.ndarray | None = None) -> np.ndarray:
        return softmax(scores * self.sharpness + self.bias)

    def decode_by_fold(
        self, scores: np.ndarray, present: np.ndarray | None, truth: np.ndarray, folds: np.ndarray
    ) -> np.ndarray:
        predictions = np.empty(scores.shape)
        for fold in range(folds.max() + 1):
            others = (folds != fold) | (folds.max() == 0)
            task = self.calibrated(scores[others], truth[others])
            predictions[folds == fold] = task.decode(scores[folds == fold])
        return predictions

    @property
    def past_keys(self) -> list[Key]:
        return [(self.column, name) for name in self.class_names]

    def exceeds(self, error: float, best: float, percent: float, of: Target | None = None) -> bool:
        """For one class, the tolerance is on the share that is caught."""
        if of is None:
            return error > best + percent / 100 * max(best, _FEW_WRONG)
        return super().exceeds(1 - best, 1 - error, percent)

    def tolerance_in_words(self, percent: float) -> str:
        return (
            f"within {percent:g}% or {percent * _FEW_WRONG:g} points of the best, and that catches "
            f"each class within {percent:g}% as often"
        )

    @property
    def ranking_weights(self) -> np.ndarray:
        """Each class counts alike, or the one sensor of a rare fault would be the first to go."""
        weights = (
            1 / np.sqrt(np.maximum(self.centre * (1 - self.centre), 1e-12)) * (self.centre > 0)
        )
        return weights / np.sqrt(np.mean(weights**2))

    def events(self, truth: np.ndarray) -> dict[int, np.ndarray]:
        rare = np.flatnonzero((truth.mean(axis=0) < _RARE) & truth.any(axis=0))
        return {k: np.flatnonzero(truth[:, k]) for k in rare.tolist()}

    def likely_range(self, fold_errors: list[float], answers: int) -> list[float]:
        return likely_range(fold_errors, answers)

    def calibrated(self, scores: np.ndarray, truth: np.ndarray) -> Self:
        each = [np.flatnonzero(own) for own in truth.T]
        picked = [rows[:: 1 + len(rows) // _CALIBRATED_ROWS] for rows in each]
        worth = [
            weight * len(rows) / max(len(own), 1)
            for weight, rows, own in zip(self.weights, each, picked, strict=True)
        ]
        rows, weights = np.concatenate(picked), np.repeat(worth, [*map(len, picked)])
        sharpness, bias = calibrate(scores[rows], truth[rows], weights / weights.mean())
        return replace(self, sharpness=sharpness, bias=bias)

    def row_weights(self, truth: np.ndarray) -> np.ndarray:
        return truth @ self.weights

    def loss(self, truth: np.ndarray, predictions: np.ndarray) -> float:
        """The Brier score, which goes with the share of wrong answers, but is smoother."""
        squares, weights = (predictions - truth) ** 2, self.row_weights(truth)
        brier = np.einsum("i,ik->", weights, squares) / weights.sum()
        return float(brier + _FLOOR * self._brier_of_guessing)

    @cached_property
    def _brier_of_guessing(self) -> float:
        shares = self.centre * self.weights / (self.centre @ self.weights)
        return float(1 - shares @ shares)

    def confusion(self, truth: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Counts, with a row for each true class and a column for each answer."""
        known, count = ~np.isnan(truth[:, 0]), len(self.classes)
        pairs = count * truth[known].argmax(axis=1) + predictions[known].argmax(axis=1)
        return np.bincount(pairs, minlength=count**2).reshape(count, count)

    def target_errors(self, truth: np.ndarray, predictions: np.ndarray) -> dict[str, float]:
        """The share that is missed of each class that occurs."""
        rows = enumerate(zip(self.class_names, self.confusion(truth, predictions), strict=True))
        return {name: float(1 - row[k] / row.sum()) for k, (name, row) in rows if row.any()}

    def label_counts(self, truth: np.ndarray) -> np.ndarray:
        return np.nansum(truth, axis=0)

    def pooled_errors(self, errors: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return weighted_mean(errors, counts)

    def strata(self, truth: np.ndarray) -> list[np.ndarray]:
        return list((truth == 1).T)

    @property
    def text_columns(self) -> list[str]:
        return self.names * isinstance(self.classes[0], str)

    def leading_score(self, responses: np.ndarray) -> int:
        """Two classes move alike, and rounding shouldn't choose the direction."""
        return 1 if len(self.classes) == 2 else super().leading_score(responses)

    def equations(self, terms: list[Term], weights: np.ndarray, intercept: np.ndarray) -> list[str]:
        """The class with the greatest sum wins, and the sums' softmax is the probabilities."""
        factors, levels = (weights * self.sharpness).T, intercept * self.sharpness + self.bias
        each = zip(self.class_names, factors, levels, strict=True)
        return [format_sum(name, terms, factor, level) for name, factor, level in each]

    def to_data(self) -> Content:
        return super().to_data() | {
            "column": self.column,
            "classes": list(self.classes),
            "weights": list(self.weights),
            "per_recording": self.per_recording,
            "sharpness": self.sharpness.tolist(),
            "bias": self.bias.tolist(),
        }

    @classmethod
    def from_data(cls, data: Content) -> Self:
        targets, classes = tuple(map(Target.from_data, data["targets"])), tuple(data["classes"])
        each = [data[key] for key in ("weights", "sharpness", "bias")]
        weights, sharpness, bias = np.array(each, float).reshape(3, len(classes))
        if len(targets) != len(classes):
            raise ValueError("a task needs a score for each class")
        return cls(
            targets, stored_metric(data["metric"]), int(data["horizon"]), data["column"], classes,
            tuple(weights.tolist()), bool(data["per_recording"]), sharpness, bias,
        )  # fmt: skip


def _texts(labels: Columns, numbers: np.ndarray) -> list[str]:
    """The names of some of the target's values."""
    texts = labels.labels.get(labels.names[0])
    return [texts[int(n)] if texts else label_text(n) for n in numbers.tolist()]


def _classes_in(labels: Columns, y: Any) -> tuple[Class, ...]:
    [column], codes = labels.names, labels.numbers[~np.isnan(labels.numbers)]
    distinct = np.unique(codes)
    names, measured = _texts(labels, distinct), not labels.labels and (distinct % 1).any()
    if len(names) > MOST_CLASSES or (measured and 2 * len(names) > len(codes)):
        kind = "continuous numbers" if measured else "different values"
        raise InputError(
            f"The target {shown(column)} holds {len(names):,} {kind}, such as {shown(names[0])}, "
            f"which is too many for classes: each needs several rows, and there may be "
            f"{MOST_CLASSES}. If they are numbers, predict them as numbers; else merge rare ones."
        )
    frame = as_frame(y)
    given = (
        pd.unique(np.asarray(y if frame is None else frame.dropna()).ravel())
        if _is_plain(y)
        else []
    )
    values: Sequence[Class] = [v.item() if isinstance(v, np.generic) else v for v in given]
    numbers = [value for value in values if isinstance(value, int | float) and value == value]
    if all(isinstance(value, bool) for value in numbers) and numbers and not labels.labels:
        return tuple(map(bool, distinct))
    if not labels.labels:
        return tuple(n if measured else int(n) for n in distinct.tolist())
    as_numbers = {label_text(number): number for number in numbers}  # a categorical of numbers
    return tuple(
        sorted(as_numbers[n] for n in names) if {*names} <= {*as_numbers} else sorted(names)
    )


def _is_plain(y: Any) -> bool:
    """Whether y is one table or column, rather than one for each recording."""
    return not isinstance(y, list | tuple) or not len(y) or not np.ndim(y[0])


def _indicators(labels: Columns, classes: Sequence[Class]) -> np.ndarray:
    """A row is NaN without a label, and all 0 if its class is none of these."""
    known = ~np.isnan(numbers := labels.numbers[:, 0])
    distinct, which = np.unique(numbers[known], return_inverse=True)
    spellings = [
        {label_text(c), label_text(c if isinstance(c, str) else float(c))} for c in classes
    ]
    matches = [[text in own for own in spellings] for text in _texts(labels, distinct)]
    truth = np.full((len(numbers), len(classes)), np.nan)
    truth[known] = np.reshape(matches, (-1, len(classes)))[which]
    return truth


def _aimed(
    truth: np.ndarray, starts: np.ndarray, horizon: int, per_recording: bool, column: str
) -> np.ndarray:
    if not per_recording:
        return shift(truth, starts, horizon)
    aims = at_ends(truth, starts)
    for row in np.flatnonzero(np.nansum(aims, axis=1) > 1)[:1]:
        raise InputError(
            f"With one class per recording, {shown(column)} must not change within one, but it "
            f"does in recording {starts[: row + 1].sum():,} of {starts.sum():,}. Say which column "
            "names the recordings, or predict a class for each row."
        )
    return aims


def _check_counts(
    column: str, classes: Sequence[Class], counts: np.ndarray, per_recording: bool
) -> None:
    fewest, unit = (FEWEST_ROWS // 2, "recording") if per_recording else (FEWEST_ROWS, "row")
    seen = [label_text(name) for name, count in zip(classes, counts, strict=True) if count]
    if len(seen) == 1:
        raise InputError(
            f"The target {shown(column)} has only one class, {shown(seen[0])}, so there is "
            "nothing to tell apart. Add rows of another class."
        )
    if counts.sum() < fewest:
        raise InputError(
            f"Too few {unit}s: {counts.sum():.0f} sample(s) have a class, and a fit needs at least "
            f"{fewest}."
        )
    if per_recording and counts.max() < 2:
        raise InputError(
            "Each class has a single recording, so none is left to check an answer on. Record "
            "each class again, or predict a class for each row."
        )
    if counts.max() < 2:
        raise InputError(
            f"The target {shown(column)} holds {counted(len(seen), 'value')} that never repeat, so "
            "they are not classes."
        )


def _weights(
    class_weight: ClassWeight, classes: Sequence[Class], shares: np.ndarray
) -> tuple[float, ...]:
    if class_weight == "balanced":
        return tuple((1 / len(classes) / np.where(shares > 0, shares, 1)).tolist())
    if not isinstance(class_weight, Mapping | None):
        raise InputError(f'class_weight must be "balanced", a dict or None, not {class_weight!r}.')
    for name, weight in (given := class_weight or {}).items():
        if name not in classes or not 0 < weight < np.inf:
            raise InputError(
                f"class_weight needs a class and a weight above 0, not {name!r}: {weight!r}. "
                f"The classes are {listed(map(label_text, classes))}."
            )
    return tuple(float(given.get(name, 1)) for name in classes)

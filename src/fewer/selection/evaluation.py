"""A saved model on new labelled rows: its errors, what has shifted, and whether it still holds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from fewer.data.arrange import Arranged
from fewer.data.channels import expand
from fewer.data.classes import Classes
from fewer.data.metrics import BUILT_IN, METRICS, labelled_mean
from fewer.data.task import Task
from fewer.predictor.engine import Answers
from fewer.predictor.error_model import LEVEL
from fewer.predictor.predictor import Predictor
from fewer.predictor.status import Tally
from fewer.predictor.watch import OUT_OF_RANGE
from fewer.selection.result import Result
from fewer.storage import Content

Standing = Literal["holds", "doubtful", "fails", "undecided"]
FEWEST_LABELS = 20  # an RMS error from fewer is off by a sixth, even if they are independent
# The range comes from four folds, so a sound model may pass its top, but seldom by this much.
_CLEARLY_WORSE = 1.25
_UNKNOWN_RANGE = 1.4  # times the expected error; the usual top of the range, where none is stored
_SHIFT, _OUTSIDE = 1.0, 0.05  # SDs by which a mean has moved, or a share of rows out of range


class Piece(NamedTuple):
    """Some rows in a run, such as a recording."""

    name: str
    rows: slice
    labels: int
    error: float | None
    bias: dict[str, float]


class Shift(NamedTuple):
    input: str
    mean_shift: float  # in the input's training SDs
    out_of_range: float  # the share of rows

    def describe(self) -> str:
        share = self.out_of_range
        outside = f", out of range on {share:.0%} of rows" if share >= 0.01 else ""
        return f"{self.input} (mean {self.mean_shift:+.1f} SD{outside})"


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Its arrays have a row for each row on the clock."""

    predictor: Predictor
    task: Task
    arranged: Arranged
    names: Sequence[str]  # of the recordings
    truth: np.ndarray
    answers: Answers
    expected_error: float
    expected_range: list[float] | None
    label_delay: int | None

    @classmethod
    def of(
        cls,
        predictor: Predictor,
        selection: Result,
        arranged: Arranged,
        names: Sequence[str] = (),
        label_delay: int | None = None,
    ) -> Self:
        task, (expected, limits) = predictor.task, _expected(selection)
        if task.metric.name not in BUILT_IN:  # the user's own function, which no file holds
            task, limits = replace(task, metric=METRICS["relative"]), None
            expected = float(np.sqrt(np.mean(([*selection.target_errors.values()] / task.sd) ** 2)))
        truth = predictor.truth(arranged)
        answers = predictor.answer(arranged, LEVEL if predictor.errors else None, label_delay)
        return cls(predictor, task, arranged, names, truth, answers, expected, limits, label_delay)

    def piece(self, rows: slice, name: str = "") -> Piece:
        truth, predictions = self.truth[rows], self.answers.values[rows]
        known = ~np.isnan(truth).all(axis=1)
        if not known.any():
            return Piece(name, rows, 0, None, {})
        means = zip(self.task.targets, labelled_mean(predictions - truth).tolist(), strict=True)
        bias = {t.name: mean for t, mean in means if self.task.continuous and not np.isnan(mean)}
        error = self.task.error(truth[known], predictions[known])
        return Piece(name, rows, int(known.sum()), error, bias)

    @cached_property
    def whole(self) -> Piece:
        return self.piece(slice(0, len(self.truth)))

    @property
    def error(self) -> float:
        assert self.whole.error is not None
        return self.whole.error

    @cached_property
    def recordings(self) -> list[Piece]:
        firsts = np.flatnonzero(self.arranged.clock.starts).tolist()
        spans = map(slice, firsts, [*firsts[1:], len(self.truth)])
        return [self.piece(rows, name) for rows, name in zip(spans, self.names, strict=True)]

    @cached_property
    def target_errors(self) -> dict[str, float]:
        return self.task.target_errors(self.truth, self.answers.values)

    @property
    def class_figures(self) -> Content:
        """`classes` and `confusion`, as in a selection's result; nothing for numbers."""
        if not isinstance(task := self.task, Classes):
            return {}
        confusion = task.confusion(self.truth, self.answers.values)
        return {"classes": list(task.classes), "confusion": confusion.tolist()}

    @cached_property
    def frozen_error(self) -> float | None:
        """The error without the late labels, if they were used."""
        if self.label_delay is None:
            return None
        return replace(self, answers=self.predictor.answer(self.arranged)).error

    @cached_property
    def coverage(self) -> float | None:
        """The share of the labels that lie in their 90% interval."""
        if not self.predictor.errors:
            return None
        low, high = self.answers.table[:, 1], self.answers.table[:, 2]
        return float(((low <= self.truth) & (self.truth <= high))[~np.isnan(self.truth)].mean())

    @cached_property
    def tally(self) -> Tally:
        return Tally(self.predictor.channels).add(self.answers.flags)

    @cached_property
    def shifts(self) -> list[Shift]:
        """The inputs that have moved away from training, the furthest first."""
        channels, shifts = self.predictor.channels, []
        raw = expand(self.arranged.inputs, [(c.column, c.category) for c in channels])
        moves = np.nan_to_num(labelled_mean(raw) - [c.mean for c in channels])
        moves *= [0 if c.differenced else 1 / c.sd for c in channels]
        for name in self.tally.columns:
            moved = float(max(moves[[c.column == name for c in channels]], key=abs))
            outside = self.tally.of(name)[OUT_OF_RANGE] / self.tally.rows
            if abs(moved) > _SHIFT or outside > _OUTSIDE:
                shifts.append(Shift(name, moved, outside))
        return sorted(shifts, key=lambda shift: -abs(shift.mean_shift))

    @property
    def limit(self) -> float:
        """The most error that is to be expected."""
        known = self.expected_range
        return known[1] if known else _UNKNOWN_RANGE * self.expected_error

    @property
    def standing(self) -> Standing:
        if self.whole.labels < FEWEST_LABELS:
            return "undecided"
        if self.error <= self.limit + 1e-6:  # a perfect model's errors are all rounding
            return "holds"
        return "doubtful" if self.error <= _CLEARLY_WORSE * self.limit else "fails"

    def _biases(self, share: float) -> dict[str, float]:
        """Those that make up more than this share of their target's squared error."""
        biases, errors = self.whole.bias.items(), self.target_errors
        return {name: bias for name, bias in biases if bias**2 > share * errors[name] ** 2}

    @property
    def is_mostly_bias(self) -> bool:
        return bool(self._biases(0.5))

    @property
    def large_biases(self) -> dict[str, float]:
        """Without any of these, its target's error would fall by a tenth or more."""
        return self._biases(0.19)


def _expected(selection: Result) -> tuple[float, list[float] | None]:
    """A file of version 1 has no range, but the folds' errors that one is made of."""
    if selection.expected_error is None:
        return selection.validation_error, selection.expected_range
    folds = next((e.fold_errors for e in selection.path if e.inputs == selection.kept), None)
    made = [0.9 * min(folds), 1.1 * max(folds)] if folds else None
    return selection.expected_error, selection.expected_range or made

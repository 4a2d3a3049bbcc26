"""Two saved models on the same labelled rows: which errs less, and whether luck may explain it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewer.data.arrange import Arranged
from fewer.data.metrics import BUILT_IN
from fewer.data.task import Task
from fewer.errors import InputError, listed
from fewer.predictor.predictor import NO_LABELS, Predictor
from fewer.selection.evaluation import FEWEST_LABELS, trained_share
from fewer.selection.result import Result
from fewer.significance.sign_flips import significant

# Errors of neighbouring rows go together, so few, long stretches are compared. With this many, a
# model that wins thirteen of them clearly is a winner.
STRETCHES = 16
# Of the error, the least and the most that the luck of training is taken to change it by. On the
# public tasks, another seed mostly changes it by under the first, but now and then by the second.
_LUCK = 0.03, 0.1
_UNFAIR = 0.1  # of the rows: a model that was trained on so many more of them has a head start


class Answered(NamedTuple):
    """One model on the rows that have a label, in the order of its clock."""

    source: np.ndarray  # each one's place in the files
    seconds: np.ndarray
    recordings: np.ndarray
    truth: np.ndarray
    predictions: np.ndarray


def _answered(model: Predictor, batches: Iterable[Arranged]) -> tuple[Answered, float]:
    """With the share of the rows that it was trained on."""
    pieces, matches, before = [], [], 0
    for arranged in batches:
        clock, truth = arranged.clock, model.truth(arranged)
        slots, sources = np.unique(clock.slot, return_index=True)
        labelled = ~np.isnan(truth[slots]).all(axis=1)
        each = clock.seconds, before + np.cumsum(clock.starts), truth, model.answer(arranged).values
        pieces.append((before + sources[labelled], *(own[slots[labelled]] for own in each)))
        matches.append(model.training_matches(arranged))
        before += len(clock.slot)
    return Answered(*map(np.concatenate, zip(*pieces, strict=True))), trained_share(matches)


def luck_of_training(results: Iterable[Result]) -> float:
    """The share by which two equally good selections may differ, however many rows score them.

    A model whose error depends much on how many rows it got depends on its luck too.
    """
    gains = [
        s.with_fewer_rows.error / s.error - 1 for s in results if s.with_fewer_rows and s.error
    ]
    return round(float(np.clip(max(gains, default=np.mean(_LUCK)), *_LUCK)), 2)


def check_comparable(first: Predictor, second: Predictor) -> None:
    ours, theirs = ({*model.task.output_names} for model in (first, second))
    if ours != theirs:
        raise InputError(
            f"The first model predicts {listed(sorted(ours))} and the second "
            f"{listed(sorted(theirs))}, so their errors can't be compared."
        )
    if len({(own.task.kind, own.task.pools, own.horizon) for own in (first, second)}) > 1:
        raise InputError(
            "The models answer different questions. They need the same horizon in rows, "
            "and both must predict numbers, a class for each row, or one for each recording."
        )


@dataclass(frozen=True, eq=False)
class Comparison:
    """Errors are in the first model's metric, and where that has SDs, in its SDs."""

    models: tuple[Predictor, Predictor]
    names: list[str]  # of the columns of truth and predictions
    rows: Answered  # the first model's
    predictions: tuple[np.ndarray, np.ndarray]
    trained_on: tuple[float, float]  # the share of the rows that each has seen
    luck: float  # of training, as a share of the error

    @staticmethod
    def of(
        models: tuple[Predictor, Predictor], batches: Iterable[Iterable[Arranged]], luck: float
    ) -> "Comparison":
        """Each model has its own reading of the same files."""
        (first, first_seen), (second, second_seen) = map(_answered, models, batches)
        names = [*dict.fromkeys(t.name for own in models for t in own.task.outputs.targets)]
        ours = np.flatnonzero(np.isin(first.source, second.source))
        order = np.argsort(second.source)
        theirs = order[np.searchsorted(second.source[order], first.source[ours])]
        first, second = (
            _taken(first, ours, models[0], names),
            _taken(second, theirs, models[1], names),
        )
        if not len(ours):
            raise InputError(NO_LABELS)
        if (~np.isclose(first.truth, second.truth) & ~np.isnan(first.truth + second.truth)).any():
            raise InputError(
                "The models read different rows from these files, as they do if they were "
                "selected with different steps. Score each with fewer evaluate."
            )
        predictions = first.predictions, second.predictions
        return Comparison(models, names, first, predictions, (first_seen, second_seen), luck)

    @property
    def task(self) -> Task:
        return self.models[0].task.outputs

    @property
    def metric_name(self) -> str:
        """A model file only names a user's function."""
        return self.task.metric.name if self.task.metric.name in BUILT_IN else "relative"

    def _error(self, predictions: np.ndarray, rows: np.ndarray | slice) -> float:
        pair = self.task.unwrapped(self.rows.truth[rows], predictions[rows])
        return BUILT_IN[self.metric_name].measure(*pair, self.task.sd)

    @cached_property
    def errors(self) -> list[float]:
        return [self._error(own, slice(None)) for own in self.predictions]

    @cached_property
    def target_errors(self) -> list[dict[str, float]]:
        """For numbers, each model's RMSEs."""
        each = self.predictions if self.task.continuous else ()
        return [self.task.target_errors(self.rows.truth, own) for own in each]

    @cached_property
    def stretches(self) -> list[np.ndarray]:
        """Each holds an equal share of the rows or, where classes count alike, of every class."""
        rows, truth = np.arange(len(self.rows.truth)), self.rows.truth
        strata = [rows]
        if self.metric_name == "balanced":
            strata = [rows[own > 0] for own in truth.T]
        pieces = zip(*(np.array_split(own, STRETCHES) for own in strata), strict=True)
        return [np.sort(joined) for own in pieces if len(joined := np.concatenate(own))]

    @cached_property
    def stretch_errors(self) -> np.ndarray:
        """A row for each model."""
        return np.array([[self._error(p, own) for own in self.stretches] for p in self.predictions])

    @property
    def leader(self) -> int:
        return int(self.errors[1] < self.errors[0])

    @property
    def has_enough_labels(self) -> bool:
        return len(self.rows.truth) >= FEWEST_LABELS

    @property
    def is_small(self) -> bool:
        """Whether the difference is no more than another seed would make."""
        return not self.task.exceeds(max(self.errors), min(self.errors), 100 * self.luck)

    @property
    def is_steady(self) -> bool:
        """Whether the leader gains more than a seed could, in more stretches than luck explains."""
        ours, theirs = self.stretch_errors[[self.leader, 1 - self.leader]]
        return bool(significant([(theirs - (1 + self.luck) * ours)[:, None]], comparisons=2)[0])

    @property
    def is_unfair(self) -> bool:
        return self.trained_on[self.leader] > self.trained_on[1 - self.leader] + _UNFAIR

    @property
    def better(self) -> int | None:
        """Which model it is, unless luck or a head start may explain the difference."""
        real = self.has_enough_labels and self.is_steady and not self.is_small
        return self.leader if real and not self.is_unfair else None


def _taken(answered: Answered, rows: np.ndarray, model: Predictor, names: list[str]) -> Answered:
    """With a column for each name. A class that the model doesn't know is never its answer."""
    places = [names.index(target.name) for target in model.task.outputs.targets]
    source, seconds, recordings, *tables = (own[rows] for own in answered)
    truth, predictions = np.zeros((2, len(rows), len(names)))
    truth[:, places], predictions[:, places] = tables
    return Answered(source, seconds, recordings, truth, predictions)

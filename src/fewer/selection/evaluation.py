"""A saved model on new labelled rows: its errors, what has shifted, and whether it still holds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from fewer.data.arrange import Arranged
from fewer.data.channels import expand
from fewer.data.classes import Classes
from fewer.data.metrics import BUILT_IN, METRICS, Metric
from fewer.data.task import Task
from fewer.errors import InputError
from fewer.predictor.engine import LOST
from fewer.predictor.error_model import LEVEL
from fewer.predictor.predictor import NO_LABELS, Predictor
from fewer.predictor.status import Tally
from fewer.predictor.watching import OUT_OF_RANGE
from fewer.selection.result import Result
from fewer.selection.scoring import Score, by_name
from fewer.storage import Content

Standing = Literal["holds", "doubtful", "fails", "undecided"]
FEWEST_LABELS = 20  # an RMS error from fewer is off by a sixth, even if they are independent
# The range comes from four folds, so a sound model may pass its top, but seldom by this much.
_CLEARLY_WORSE = 1.25
_UNKNOWN_RANGE = 1.4  # times the expected error; the usual top of the range, where none is stored
# Of the labels, in a 90% interval. Errors must be 1.6 times as large as foreseen for so few to lie
# in it, which a sound model's weren't on any public task.
FEWEST_COVERED = 0.7
# Rows that match those of training. Of coarse readings, fewer may do so by luck.
_TRAINED_SHARE, _TRAINED_MATCHES = 0.1, 3
_TRACED = 3000  # rows of each batch
_SHIFT, _OUTSIDE = 1.0, 0.05  # SDs by which a mean has moved, or a share of rows out of range


def on_training_rows(share: float, model: str = "The model") -> str:
    rows = "these rows" if share > 0.95 else f"about {round(share, 1) or share:.0%} of these rows"
    return f"{model} was trained on {rows}, so its error on them is too low."


def trained_share(matches: Sequence[np.ndarray]) -> float:
    """Of some rows, those that were in training, from each batch's `training_matches`."""
    found, sampled = np.sum(matches, axis=0).tolist()
    return found / sampled if found >= max(_TRAINED_SHARE * sampled, _TRAINED_MATCHES) else 0.0


class Piece(NamedTuple):
    """Some rows in a run, such as a recording."""

    name: str
    rows: int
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


class Trace(NamedTuple):
    """Rows for the plots: all of them or, of files that come in batches, some of each batch."""

    rows: np.ndarray  # their positions among all
    recordings: np.ndarray
    seconds: np.ndarray
    truth: np.ndarray
    answers: np.ndarray  # the predictions, and their intervals' low and high ends


@dataclass(frozen=True, eq=False)
class _Batch:
    """What is left of some files, once they are scored."""

    score: Score
    frozen: Score  # without the late labels
    recordings: list[Piece]
    confusion: np.ndarray  # empty for numbers
    covered: np.ndarray  # for each target, the labels within their interval
    readings: np.ndarray  # for each channel, their count and their sum
    matches: np.ndarray  # with the training rows
    lost_rows: int  # that the files lack, at the pace of training
    trace: Trace

    def thinned(self) -> "_Batch":
        """Labels are thinned by themselves, since they may be rare."""
        labelled = np.flatnonzero(~np.isnan(self.trace.truth).all(axis=1))
        every = np.arange(len(self.trace.rows)), labelled
        rows = np.union1d(*(own[:: len(own) // _TRACED + 1] for own in every))
        return replace(self, trace=Trace(*(own[rows] for own in self.trace)))


@dataclass(frozen=True, eq=False)
class Evaluation:
    predictor: Predictor
    task: Task
    batches: list[_Batch]
    tally: Tally
    expected_error: float
    expected_range: list[float] | None
    label_delay: int | None
    promised: dict[str, float]  # of a network: the most error for each sensor, in its units
    usual_lost_share: float  # of its rows, the most that training can have lacked

    @classmethod
    def of(
        cls,
        predictor: Predictor,
        selection: Result,
        batches: Iterable[tuple[Arranged, Sequence[str]]],
        label_delay: int | None = None,
        own_metric: bool = False,
    ) -> Self:
        """Each batch comes with the names of its recordings, if they are to be listed."""
        task, limits = predictor.task.outputs, selection.expected_range
        expected = selection.error
        if task.metric.name not in BUILT_IN and not own_metric:  # no file holds a function
            task, limits = replace(task, metric=METRICS["relative"]), None
            expected = float(np.sqrt(np.mean(([*selection.target_errors.values()] / task.sd) ** 2)))
        sds, within = dict(zip(task.output_names, task.sd, strict=False)), selection.within or 0
        promised = {
            n: max(e.error, within) * sds[n] for n, e in (selection.estimates or {}).items()
        }
        tally, lost = Tally(predictor.channels), 1 - (selection.labelled or 1)
        found = cls(predictor, task, [], tally, expected, limits, label_delay, promised, lost)
        for arranged, names in batches:
            found.batches[-1:] = [batch.thinned() for batch in found.batches[-1:]]
            found.batches.append(found._scored(arranged, names))
        if found.batches[1:]:
            found.batches[-1] = found.batches[-1].thinned()
        if not found.whole.labels:
            raise InputError(NO_LABELS)
        return found._for_labelled_targets(selection)

    def _for_labelled_targets(self, selection: Result) -> Self:
        """Where some targets have no label, what is expected of the others alone."""
        task, has = self.task, self.score.counts > 0
        if has.all() or task.metric.name not in METRICS or not self.expected_error:
            return self
        errors = np.array([[selection.target_errors[target.name] for target in task.targets]])
        part, whole = (task.error(np.where(own, 0 * errors, np.nan), errors) for own in (has, True))
        limits = self.expected_range and [end * part / whole for end in self.expected_range]
        expected = self.expected_error * part / whole
        return replace(self, expected_error=expected, expected_range=limits)

    def _scored(self, arranged: Arranged, names: Sequence[str]) -> _Batch:
        predictor, task, clock, before = self.predictor, self.task, arranged.clock, self.tally.rows
        given = np.sort(clock.slot)  # the rows that `predict` answers, in the order of the clock
        truth, level = predictor.truth(arranged)[given], LEVEL if predictor.errors else None
        answers = predictor.answer(arranged, level, self.label_delay).take(given)
        self.tally.add(answers.flags)
        score = frozen = Score.of(task, truth, answers.values)
        if self.label_delay is not None:
            frozen = Score.of(task, truth, predictor.answer(arranged).values[given])
        labelled = np.unique(given[~np.isnan(truth).all(axis=1)])
        score = score._replace(labels=len(labelled))  # a repeated row is no more evidence
        starts = np.diff(np.cumsum(clock.starts)[given], prepend=0) > 0
        firsts = np.flatnonzero(starts).tolist()
        pieces = [
            self._piece(name, own.stop - own.start, Score.of(task, truth[own], answers.values[own]))
            for name, own in zip(names, map(slice, firsts, [*firsts[1:], len(truth)]), strict=False)
        ]
        raw = expand(arranged.inputs, [c.key for c in predictor.channels])
        recordings = before + np.maximum.accumulate(np.arange(len(truth)) * starts)
        return _Batch(
            score,
            frozen,
            pieces,
            task.confusion(truth, answers.values) if isinstance(task, Classes) else np.zeros(0),
            task.holds(truth, answers.table[:, 1], answers.table[:, 2]).sum(axis=0),
            np.array([np.sum(~np.isnan(raw), axis=0), np.nansum(raw, axis=0)]),
            predictor.training_matches(arranged),
            int(np.sum(clock.source < 0)),
            Trace(
                before + np.arange(len(truth)),
                recordings,
                clock.seconds[given],
                truth,
                answers.table,
            ),
        )

    def _piece(self, name: str, rows: int, score: Score) -> Piece:
        bias = by_name(self.task, score.bias) if self.task.continuous else {}
        return Piece(name, rows, score.labels, score.error, bias)

    @cached_property
    def score(self) -> Score:
        return Score.pooled(self.task, [batch.score for batch in self.batches])

    @cached_property
    def whole(self) -> Piece:
        return self._piece("", self.tally.rows, self.score)

    @property
    def error(self) -> float:
        assert self.whole.error is not None
        return self.whole.error

    @cached_property
    def recordings(self) -> list[Piece]:
        return [piece for batch in self.batches for piece in batch.recordings]

    @cached_property
    def trace(self) -> Trace:
        return Trace(*map(np.concatenate, zip(*(b.trace for b in self.batches), strict=True)))

    @property
    def target_errors(self) -> dict[str, float]:
        return by_name(self.task, self.score.errors)

    @property
    def class_figures(self) -> Content:
        """`classes` and `confusion`, as in a selection's result; nothing for numbers."""
        if not isinstance(task := self.task, Classes):
            return {}
        confusion = np.sum([batch.confusion for batch in self.batches], axis=0)
        return {"classes": list(task.classes), "confusion": confusion.tolist()}

    @property
    def frozen_error(self) -> float | None:
        """The error without the late labels, if they were used."""
        if self.label_delay is None:
            return None
        return Score.pooled(self.task, [batch.frozen for batch in self.batches]).error

    @property
    def coverage(self) -> float | None:
        """The share of the labels that lie in their 90% interval."""
        estimated = np.isin(self.task.output_names, self.estimated)
        if not (self.predictor.errors and (labels := self.score.counts[estimated].sum())):
            return None
        return float(sum(batch.covered[estimated].sum() for batch in self.batches) / labels)

    @cached_property
    def estimated(self) -> list[str]:
        """The targets or, of a network, the dropped sensors with the worst first."""
        if not self.predictor.is_network:
            return self.task.output_names
        shares = dict(
            zip(
                self.task.output_names, np.nan_to_num(self.score.errors / self.task.sd), strict=True
            )
        )
        return sorted(
            set(shares) - set(self.predictor.kept), key=lambda name: (-shares[name], name)
        )

    @cached_property
    def shifts(self) -> list[Shift]:
        """The inputs that have moved away from training, the furthest first."""
        channels, shifts = self.predictor.channels, []
        counts, sums = np.sum([batch.readings for batch in self.batches], axis=0)
        moves = (sums - counts * [c.mean for c in channels]) / np.fmax(counts, 1)
        moves *= [0 if c.differenced else 1 / c.sd for c in channels]
        for name in (n for n in self.tally.columns if n not in self.predictor.from_calendar):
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
    def metric(self) -> Metric:
        """As people read it."""
        return self.task.metric.for_readers(self.task.output_names, self.task.sd[0])

    @property
    def trained_share(self) -> float:
        return trained_share([batch.matches for batch in self.batches])

    @property
    def lost_share(self) -> float:
        lost = sum(batch.lost_rows for batch in self.batches)
        return lost / (lost + self.tally.rows)

    @property
    def errs_too_much(self) -> bool:
        return self.task.exceeds(self.error, self.limit, 0)

    @property
    def covers_too_few(self) -> bool:
        exact = not self.task.exceeds(self.error, 0, 0)
        return self.coverage is not None and self.coverage < FEWEST_COVERED and not exact

    @property
    def broken_promises(self) -> list[str]:
        """A network's sensors whose estimates are clearly worse than they were to be."""
        errors, limits = self.target_errors, self.promised
        return [n for n in limits if errors.get(n, 0) > _CLEARLY_WORSE * limits[n]]

    @property
    def lost_sensors(self) -> list[str]:
        """Words on those that were lost on most rows, though the error may not show it yet."""
        return list(self.tally.faults(LOST, 0.5))

    @property
    def standing(self) -> Standing:
        if self.whole.labels < FEWEST_LABELS:
            return "undecided"
        if self.covers_too_few or (self.errs_too_much and self.error > _CLEARLY_WORSE * self.limit):
            return "fails"
        if self.errs_too_much or self.broken_promises or self.lost_sensors:
            return "doubtful"
        return "undecided" if self.trained_share > 0.5 else "holds"

    def _biases(self, share: float) -> dict[str, float]:
        """Those that make up more than this share of their target's squared error."""
        biases, errors = self.whole.bias.items(), self.target_errors
        large = {name: bias for name, bias in biases if bias**2 > share * errors[name] ** 2}
        return {name: large[name] for name in self.estimated if name in large}

    @property
    def is_mostly_bias(self) -> bool:
        return len(self._biases(0.5)) > len(self.estimated) // 2 * self.predictor.is_network

    @property
    def large_biases(self) -> dict[str, float]:
        """Without any of these, its target's error would fall by a tenth or more."""
        return self._biases(0.19)

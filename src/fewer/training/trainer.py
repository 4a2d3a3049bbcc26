"""Tunes a model within one plan, and trains it on subsets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, islice
from typing import Any

import numpy as np

from fewer.data.dataset import Subset
from fewer.data.folds import Plan
from fewer.data.metrics import labelled_mean
from fewer.data.sources import Source
from fewer.jit import kernel
from fewer.predictor.parts import Parts
from fewer.training.blending import FoldErrors, blend_weights
from fewer.training.label_groups import prepare_by_group
from fewer.training.lessons import Lesson, Lessons
from fewer.training.model import Fit, Lenders, Member, Model
from fewer.training.problem import Problem
from fewer.workers.parallel import Workers

_BATCH_BYTES = 50_000_000  # of scores in flight
_MOST_ERRORS = 50_000  # of each fold, to compare members by: ample for a handful of weights
Shared = Any  # a member as the workers know it


@dataclass(frozen=True)
class Step:
    """A trained subset. Steps are ordered by loss."""

    subset: Subset
    loss: float  # on the plan's validation rows
    parts: Parts | None = field(default=None, repr=False)
    scores: np.ndarray | None = field(default=None, repr=False)  # on the plan's scored rows
    validation: np.ndarray | None = field(default=None, repr=False)  # the scores that gave `loss`
    lenders: Lenders = field(default_factory=dict, repr=False)

    def __lt__(self, other: "Step") -> bool:
        return self.loss < other.loss


class Ensemble:
    """A model that is prepared for subsets of `inputs`, and held by the workers.

    `memory` has the delayed and slow sources that it may use besides the present readings.
    """

    def __init__(
        self,
        model: Model,
        problem: Problem,
        inputs: Subset,
        workers: Workers,
        memory: Sequence[Source] = (),
    ) -> None:
        self.problem, self.inputs, self.spread = problem, inputs, problem.spread_over(workers)
        self.abilities, self.workers = model.abilities, workers.count
        sources = problem.sources(inputs, memory)
        self.delay = max((source.delay for source in sources), default=0)
        places = prepare_by_group(model, problem, sources, self.spread) if inputs else []
        self.places: list[list[Shared]] = [[*map(workers.share, members)] for members in places]
        # A lone member's setting is left to each training, where it can follow the subset.
        self.to_tune = [
            len(members) > 1 or (members[0].has_settings and len(places) > 1) for members in places
        ]


def _fit(problem: Problem, member: Member, lenders: Lenders, *rest: Any) -> Fit:
    return (member.borrowing(lenders) if lenders else member).fit(problem, *rest)


def _try(problem: Problem, member: Member, plan: Plan, channels: list[int]) -> tuple[Fit, bool]:
    """A fit to tune by, and whether it is that of the member itself."""
    cheaper = member.for_tuning()
    return cheaper.fit(problem, plan, channels, None), cheaper is member


class Trainer:
    """Tunes on `inputs`, once, when first asked to train.

    On all rows it adds to the `lessons`, and in an outer fold it takes them in place of validating.
    """

    def __init__(
        self, ensemble: Ensemble, plan: Plan, inputs: Subset, lessons: Lessons | None = None
    ) -> None:
        self.problem, self.plan, self.inputs = ensemble.problem, plan, inputs
        self._ensemble, self._data = ensemble, ensemble.problem.data
        data, rows = self._data, self.problem.rows
        self._tried: dict[int, Fit] = {}  # by place: what tuning has already fitted on all inputs
        self._grouped = len(data.label_groups) > 1
        able = ensemble.abilities.takes_lessons and not self._grouped
        self._lessons = lessons if able else None
        self._task, self._validated = data.task, rows(plan.validated)
        self._aims, self._present = data.aims[self._validated], data.present_at(self._validated)
        # A fit is held to the range of its own training rows, as a saved model is.
        self._limits = [
            (rows(test), data.task.score_limits(data.scores.take(rows(train), 0)))
            for train, test in plan.fits
        ]

    @cached_property
    def _tuned(self) -> list[tuple[int, int | None]]:
        """The best member for each place, and its setting."""
        channels, places = self._data.channels_of(self.inputs), self._ensemble.places
        to_tune = self._ensemble.to_tune
        tasks = [(m, self.plan, channels) for own in compress(places, to_tune) for m in own]
        fits, tuned = iter(self._ensemble.spread(_try, tasks)), list[tuple[int, int | None]]()
        for place, (members, tunes) in enumerate(zip(places, to_tune, strict=True)):
            if tunes:
                tried, whole = zip(*islice(fits, len(members)), strict=True)
                best = int(np.argmin(self._errors(tried).pooled()[0].diagonal()))
                if whole[best]:
                    self._tried[place] = tried[best]
            tuned.append((best, tried[best].setting) if tunes else (0, None))
        return tuned

    def train(self, subsets: Sequence[Subset]) -> Iterator[Step]:
        """One training for each subset."""
        if not any(subsets):
            return iter([self._baseline()] * len(subsets))
        return self._train([(subset, {}) for subset in subsets])

    def swap(self, step: Step, swaps: Sequence[tuple[int, int]]) -> Iterator[Step]:
        """One training for each (old, new) input, in which no luck of the draw tells them apart."""

        def lenders(old: int, new: int) -> Lenders:
            pairs = zip(*(self._data.channels_of([i]) for i in (old, new)), strict=False)
            return step.lenders | {own: step.lenders.get(lent, lent) for lent, own in pairs}

        return self._train([(step.subset - {a} | {b}, lenders(a, b)) for a, b in swaps])

    def without_each(self, step: Step, inputs: Sequence[int]) -> Iterator[Step]:
        if len(step.subset) == 1:
            return self.train([frozenset()] * len(inputs))
        return self._train([(step.subset - {i}, step.lenders) for i in inputs])

    def fits(self) -> list[Fit]:
        """Each member's on all inputs, for those who blend them in another way."""
        return next(self._fits([(self.inputs, {})], self.plan, [None]))

    def validated(self, subset: Subset) -> Step:
        """A training with its own validation, even where it could take a lesson."""
        lesson = self._lesson(subset)
        return self._blend(subset, next(self._fits([(subset, {})], self.plan, [lesson])))

    def _lesson(self, subset: Subset) -> Lesson | None:
        return self._lessons.for_size(len(subset)) if self._lessons and self.plan.held_out else None

    def _train(self, orders: list[tuple[Subset, Lenders]]) -> Iterator[Step]:
        lessons = [self._lesson(subset) for subset, _ in orders]
        plan = replace(self.plan, splits=()) if any(lessons) else self.plan
        each = zip(orders, lessons, self._fits(orders, plan, lessons), strict=True)
        for (subset, lenders), lesson, fits in each:
            yield replace(self._blend(subset, fits, lesson), lenders=lenders)

    def _fits(
        self, orders: list[tuple[Subset, Lenders]], plan: Plan, lessons: list[Lesson | None]
    ) -> Iterator[list[Fit]]:
        """All members of several subsets run in parallel."""
        places = self._ensemble.places
        tuned = [lesson.tuned if lesson else self._tuned for lesson in lessons]
        room = _BATCH_BYTES // max(len(places) * self._data.scores.nbytes, 1)
        size = max(min(room, 4 * self._ensemble.workers), 1)
        # Tuning's fits serve a first training on all inputs. Being large, they aren't kept.
        ready = self._tried if orders == [(self.inputs, {})] else {}
        self._tried = {}
        for first in range(0, len(orders), size):
            batch = [*zip(orders, tuned, strict=True)][first : first + size]
            tasks = [
                (places[place][member], lenders, plan, self._data.channels_of(subset), near)
                for (subset, lenders), members in batch
                for place, (member, near) in enumerate(members)
                if place not in ready
            ]
            fits = iter(self._ensemble.spread(_fit, tasks))
            for _ in batch:
                yield [ready.get(place) or next(fits) for place in range(len(places))]

    def _blend(self, subset: Subset, fits: list[Fit], lesson: Lesson | None = None) -> Step:
        if lesson:
            parts, scores = self._mixed(fits, lesson.grams(without=self.plan.held_out))
            return self._step(subset, parts, scores, lesson.loss)
        if len(fits) == 1 and not self._lessons:
            return self._step(subset, fits[0].parts, fits[0].scores)
        # Near horizons need other members than far ones.
        errors = self._errors(fits, apart=self._task.several_horizons)
        step = self._step(subset, *self._mixed(fits, errors.pooled()))
        if self._lessons and not self.plan.held_out:
            tuned = [(k, fit.setting) for (k, _), fit in zip(self._tuned, fits, strict=True)]
            folds = [test for _, test in self.plan.splits]
            self._lessons.add(Lesson(len(subset), step.loss, tuned, errors, folds))
        return step

    def _mixed(self, fits: list[Fit], grams: np.ndarray) -> tuple[Parts, np.ndarray]:
        examples = self._data.starts.sum() if self._task.pools else np.inf
        weights = np.transpose([blend_weights(gram, examples) for gram in grams])
        parts, scores = Parts(), np.zeros(self._data.scores.shape)
        for own, fit in zip(weights, fits, strict=True):
            if own.any():
                scores += own * fit.scores
                parts += [
                    (share, part.mixed(np.diag(own)))
                    if own[1:].size
                    else (own.item() * share, part)
                    for share, part in fit.parts
                ]
        return parts, scores

    def _errors(self, fits: Sequence[Fit], apart: bool = False) -> FoldErrors:
        """In validation: of all scores together, or of each `apart`."""
        grams, counts = [], []
        for rows, limits in self._limits[:-1]:
            rows = rows[:: 1 + len(rows) * limits.shape[1] // _MOST_ERRORS]
            scores = np.array([np.take(fit.scores, rows, axis=0) for fit in fits]).clip(*limits)
            errors = (scores - np.take(self._data.scores, rows, axis=0)) * self._task.importance
            errors = errors.transpose(2, 0, 1) if apart else errors.reshape(1, len(fits), -1)
            counts.append(np.sum(~np.isnan(errors[:, 0]), axis=1))
            errors = np.nan_to_num(errors) if self._grouped else np.ascontiguousarray(errors)
            grams.append(errors @ errors.transpose(0, 2, 1))
        return FoldErrors(np.array(grams), np.array(counts))

    def _baseline(self) -> Step:
        """Without inputs, each fit predicts its own training mean, or else no change."""
        scores, rows = np.zeros(self._data.scores.shape), self.problem.rows
        for train, test in self.plan.fits:
            means = np.nan_to_num(labelled_mean(self._data.scores[rows(train)]))
            scores[rows(test)] = np.where(self._task.changes, 0, means)
        return self._step(frozenset(), [], scores)

    def _step(
        self, subset: Subset, parts: Parts, scores: np.ndarray, loss: float | None = None
    ) -> Step:
        """With a lesson's `loss`, there are only the held-out rows' scores."""
        for rows, limits in self._limits if loss is None else self._limits[-1:]:
            _clip_rows(scores, rows, limits)
        scored = validation = None
        if loss is None:
            validation = np.take(scores, self._validated, axis=0)
            loss = self._task.loss(self._aims, self._task.decode(validation, self._present))
            scored = validation = validation.astype(np.float32)
        if self.plan.held_out:
            scored = scores.take(self.problem.rows(self.plan.held_out), 0).astype(np.float32)
        return Step(subset, loss, parts, scored, validation)


@kernel
def _clip_rows(table: np.ndarray, rows: np.ndarray, limits: np.ndarray) -> None:
    """In place. NumPy is slow to broadcast over two or three columns."""
    for row in rows:
        for k in range(table.shape[1]):
            table[row, k] = min(max(table[row, k], limits[0, k]), limits[1, k])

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
from fewer.predictor.parts import Parts
from fewer.training.blending import blend_weights
from fewer.training.label_groups import prepare_by_group
from fewer.training.model import Fit, Lenders, Member, Model
from fewer.training.problem import Problem
from fewer.training.typical import fold_weights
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
    """Tunes on `inputs`, once, when first asked to train."""

    def __init__(self, ensemble: Ensemble, plan: Plan, inputs: Subset) -> None:
        self.problem, self.plan, self.inputs = ensemble.problem, plan, inputs
        self._places, self._to_tune, self._spread = (
            ensemble.places,
            ensemble.to_tune,
            ensemble.spread,
        )
        self._workers, self._data = ensemble.workers, ensemble.problem.data
        data, rows = self._data, self.problem.rows
        self._tried: dict[int, Fit] = {}  # by place: what tuning has already fitted on all inputs
        self._grouped = len(data.label_groups) > 1
        self._task, self._validated = data.task, rows(plan.validated)
        self._aims, self._present = data.aims[self._validated], data.present_at(self._validated)
        # A fit is held to the range of its own training rows, as a saved model is.
        self._limits = [
            (rows(test), data.task.score_limits(data.scores[rows(train)]))
            for train, test in plan.fits
        ]

    @cached_property
    def _tuned(self) -> list[tuple[Shared, int | None]]:
        """The best member for each place, and its setting."""
        channels, places = self._data.channels_of(self.inputs), self._places
        tasks = [(m, self.plan, channels) for own in compress(places, self._to_tune) for m in own]
        fits, tuned = iter(self._spread(_try, tasks)), list[tuple[Shared, int | None]]()
        for place, (members, tunes) in enumerate(zip(places, self._to_tune, strict=True)):
            if tunes:
                tried, whole = zip(*islice(fits, len(members)), strict=True)
                best = int(np.argmin(self._grams(tried)[0].diagonal()))
                if whole[best]:
                    self._tried[place] = tried[best]
            tuned.append((members[best], tried[best].setting) if tunes else (members[0], None))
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
        return next(self._fits([(self.inputs, {})]))

    def _train(self, orders: list[tuple[Subset, Lenders]]) -> Iterator[Step]:
        for (subset, lenders), fits in zip(orders, self._fits(orders), strict=True):
            yield replace(self._blend(subset, fits), lenders=lenders)

    def _fits(self, orders: list[tuple[Subset, Lenders]]) -> Iterator[list[Fit]]:
        """All members of several subsets run in parallel."""
        members = self._tuned if orders else []
        room = _BATCH_BYTES // max(len(members) * self._data.scores.nbytes, 1)
        size = max(min(room, 4 * self._workers), 1)
        # Tuning's fits serve a first training on all inputs. Being large, they aren't kept.
        ready = self._tried if orders == [(self.inputs, {})] else {}
        self._tried = {}
        for batch in (orders[i : i + size] for i in range(0, len(orders), size)):
            tasks = [
                (member, lenders, self.plan, self._data.channels_of(subset), near)
                for subset, lenders in batch
                for place, (member, near) in enumerate(members)
                if place not in ready
            ]
            fits = iter(self._spread(_fit, tasks))
            for _ in batch:
                yield [ready.get(place) or next(fits) for place in range(len(members))]

    def _blend(self, subset: Subset, fits: list[Fit]) -> Step:
        if len(fits) == 1:
            return self._step(subset, fits[0].parts, fits[0].scores)
        examples = self._data.starts.sum() if self._task.pools else np.inf
        if self._task.several_horizons:  # near ones need other members than far ones
            weights = np.transpose([blend_weights(gram) for gram in self._grams(fits, apart=True)])
            each = [(own, fit) for own, fit in zip(weights, fits, strict=True) if own.any()]
            parts = [(share, p.mixed(np.diag(own))) for own, fit in each for share, p in fit.parts]
        else:
            each = [*zip(blend_weights(self._grams(fits)[0], examples).tolist(), fits, strict=True)]
            each = [(weight, fit) for weight, fit in each if weight]
            parts = [(weight * share, p) for weight, fit in each for share, p in fit.parts]
        scores = np.zeros(self._data.scores.shape)
        for weight, fit in each:
            scores += weight * fit.scores
        return self._step(subset, parts, scores)

    def _grams(self, fits: Sequence[Fit], apart: bool = False) -> np.ndarray:
        """The mean products of the fits' validation errors: of all scores, or of each `apart`.

        The folds count about alike.
        """
        grams, counts = [], []
        for rows, limits in self._limits[:-1]:
            rows = rows[:: 1 + len(rows) * limits.shape[1] // _MOST_ERRORS]
            scores = np.array([np.take(fit.scores, rows, axis=0) for fit in fits]).clip(*limits)
            errors = (scores - np.take(self._data.scores, rows, axis=0)) * self._task.importance
            errors = errors.transpose(2, 0, 1) if apart else errors.reshape(1, len(fits), -1)
            counts.append(np.sum(~np.isnan(errors[:, 0]), axis=1))
            errors = np.nan_to_num(errors) if self._grouped else np.ascontiguousarray(errors)
            grams.append(errors @ errors.transpose(0, 2, 1))
        least = np.einsum("fkii->fki", grams).min(axis=2) / np.maximum(counts, 1)
        factors = np.transpose([fold_weights(own) for own in least.T])
        total = np.einsum("fk,fkij->kij", factors / factors.max(axis=0), grams)
        return total / np.maximum(np.sum(counts, axis=0), 1)[:, None, None]

    def _baseline(self) -> Step:
        """Without inputs, each fit predicts its own training mean, or else no change."""
        scores, rows = np.zeros(self._data.scores.shape), self.problem.rows
        for train, test in self.plan.fits:
            means = np.nan_to_num(labelled_mean(self._data.scores[rows(train)]))
            scores[rows(test)] = np.where(self._task.changes, 0, means)
        return self._step(frozenset(), [], scores)

    def _step(self, subset: Subset, parts: Parts, scores: np.ndarray) -> Step:
        for rows, limits in self._limits:
            scores[rows] = np.take(scores, rows, axis=0).clip(*limits)
        validation = np.take(scores, self._validated, axis=0)
        loss = self._task.loss(self._aims, self._task.decode(validation, self._present))
        scored = validation = validation.astype(np.float32)
        if self.plan.held_out:
            scored = scores[self.problem.rows(self.plan.held_out)].astype(np.float32)
        return Step(subset, loss, parts, scored, validation)

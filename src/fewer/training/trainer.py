"""Tunes a model within one plan, and trains it on subsets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from fewer.data.dataset import Subset
from fewer.data.folds import Plan
from fewer.data.sources import Source
from fewer.predictor.parts import Parts
from fewer.training.blending import blend_weights
from fewer.training.model import Fit, Lenders, Member, Model
from fewer.training.problem import Problem, Spread
from fewer.workers.parallel import Workers

_BATCH_BYTES = 100_000_000  # of scores in flight
Shared = Any  # a member as the workers know it


@dataclass(frozen=True)
class Step:
    """A trained subset. Steps are ordered by loss."""

    subset: Subset
    loss: float  # on the plan's validation rows
    parts: Parts | None = field(default=None, repr=False)
    scores: np.ndarray | None = field(default=None, repr=False)  # on the plan's scored rows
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
        spread: Spread,
        memory: Sequence[Source] = (),
    ) -> None:
        self.problem, self.inputs, self.spread = problem, inputs, spread
        self.abilities, self.workers = model.abilities, workers.count
        sources = problem.data.sources_of(inputs)
        sources += [s for s in memory if s.position in {source.position for source in sources}]
        places = model.prepare(problem, sources, spread) if inputs else []
        self.places: list[list[Shared]] = [[*map(workers.share, members)] for members in places]


def _fit(problem: Problem, member: Member, lenders: Lenders, *rest: Any) -> Fit:
    return (member.borrowing(lenders) if lenders else member).fit(problem, *rest)


def _try(problem: Problem, member: Member, plan: Plan, channels: list[int]) -> Fit:
    return member.for_tuning().fit(problem, plan, channels, None)


class Trainer:
    """Tunes on `inputs`, once, when first asked to train."""

    def __init__(self, ensemble: Ensemble, plan: Plan, inputs: Subset) -> None:
        self.problem, self.plan, self.inputs = ensemble.problem, plan, inputs
        self._places, self._spread = ensemble.places, ensemble.spread
        self._workers, self._data = ensemble.workers, ensemble.problem.data
        folds = self.problem.folds
        self._validated, self._scored = folds.rows(plan.validated), folds.rows(plan.scored)

    @cached_property
    def _tuned(self) -> list[tuple[Shared, int | None]]:
        """The best member for each place, and its setting."""
        if [len(members) for members in self._places] == [1]:
            return [(self._places[0][0], None)]
        channels = self._data.channels_of(self.inputs)
        tasks = [(member, self.plan, channels) for members in self._places for member in members]
        fits, tuned = iter(self._spread(_try, tasks)), []
        for members in self._places:
            tried = zip(members, fits, strict=False)
            member, fit = min(tried, key=lambda pair: self._loss(pair[1].scores))
            tuned.append((member, fit.setting))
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

    def _train(self, orders: list[tuple[Subset, Lenders]]) -> Iterator[Step]:
        """All members of several subsets run in parallel."""
        members = self._tuned if orders else []
        room = _BATCH_BYTES // max(len(members) * self._data.scores.nbytes, 1)
        size = max(min(room, 4 * self._workers), 1)
        for batch in (orders[i : i + size] for i in range(0, len(orders), size)):
            tasks = [
                (member, lenders, self.plan, self._data.channels_of(subset), near)
                for subset, lenders in batch
                for member, near in members
            ]
            fits = iter(self._spread(_fit, tasks))
            for subset, lenders in batch:
                step = self._blend(subset, list(islice(fits, len(members))))
                yield replace(step, lenders=lenders)

    def _blend(self, subset: Subset, fits: list[Fit]) -> Step:
        scores, weights = np.array([fit.scores for fit in fits]), np.ones(1)
        if len(fits) > 1:
            validated = np.take(scores, self._validated, axis=1).reshape(len(fits), -1)
            weights = blend_weights(validated, self._data.scores[self._validated].ravel())
        parts = [
            (weight * share, part)
            for weight, fit in zip(weights.tolist(), fits, strict=True)
            for share, part in fit.parts
        ]
        return self._step(subset, parts, np.tensordot(weights, scores, 1))

    def _baseline(self) -> Step:
        """Without inputs, each fit predicts its own training mean."""
        moments, folds = self.problem.score_moments, self.problem.folds
        scores = np.zeros(self._data.scores.shape)
        for train, test in self.plan.fits:
            rows, *sums = moments[list(train), 0].sum(axis=0)
            scores[folds.rows(test)] = np.array(sums) / rows
        return self._step(frozenset(), [], scores)

    def _step(self, subset: Subset, parts: Parts, scores: np.ndarray) -> Step:
        kept = np.take(scores, self._scored, axis=0).astype(np.float32)
        return Step(subset, self._loss(scores), parts, kept)

    def _loss(self, scores: np.ndarray) -> float:
        data, rows = self._data, self._validated
        return data.task.loss(data.targets[rows], data.task.decode(scores[rows]))

"""Tunes a model within one plan, and trains it on subsets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from fewer.data.dataset import Subset
from fewer.data.folds import Plan
from fewer.data.metrics import measure
from fewer.predictor.parts import Part
from fewer.predictor.predictor import Predictor, Target
from fewer.training.problem import Drawn, Fit, Learner, Problem, Recipe
from fewer.workers.parallel import Workers

_OVERSHOOT = 0.75  # how many training ranges a prediction may lie outside it
_PILED = 0.1  # unless this share of the rows sits right at that end, as on a cap or a floor
_BATCH_BYTES = 100_000_000  # of predictions in flight
Borrowed = dict[int, int]  # for a stand-in's channel, the one whose random weights it takes


@dataclass(frozen=True)
class Step:
    """A trained subset. Steps are ordered by loss."""

    subset: Subset
    loss: float  # the validation error
    parts: list[tuple[float, Part]] | None = field(default=None, repr=False)
    residuals: np.ndarray | None = field(default=None, repr=False)  # on the trainer's `scored`
    borrowed: Borrowed = field(default_factory=dict, repr=False)

    def __lt__(self, other: "Step") -> bool:
        return self.loss < other.loss


class Member(NamedTuple):
    learner: Any  # as the workers know it
    near: int | None


class Prepared(NamedTuple):
    """A model's families of teams, with each learner shared, for subsets of `inputs`."""

    inputs: Subset
    families: list[list[list[Any]]]


class Workshop:
    """A problem, and the workers that hold it."""

    def __init__(self, problem: Problem, workers: Workers, metric: str, seed: int) -> None:
        self.problem, self.workers, self.metric, self.seed = problem, workers, metric, seed
        self._shared = workers.share(problem)
        known = problem.data.known_targets
        ends = np.array([known.min(axis=1), known.max(axis=1)])
        saturates = (known == ends[:, :, None]).sum(axis=2) > max(_PILED * known.shape[1], 10)
        self.limits = ends + np.outer([-1, 1], _OVERSHOOT * (ends[1] - ends[0])) * ~saturates

    def spread(self, function: Any, tasks: Sequence[tuple[Any, ...]]) -> list[Any]:
        return self.workers.map(function, [(self._shared, *task) for task in tasks])

    def prepare(self, model: Recipe, inputs: Subset) -> Prepared:
        if not inputs:
            return Prepared(inputs, [])
        channels = self.problem.data.channels_of(inputs)
        families = model.prepare(self.problem, channels, self.seed, self.spread)
        share = self.workers.share
        return Prepared(inputs, [[[*map(share, team)] for team in family] for family in families])

    def predictor(self, step: Step) -> Predictor:
        data = self.problem.data
        assert step.parts is not None
        facts = np.column_stack([data.target_mean, data.target_sd, *self.limits]).tolist()
        return Predictor(
            columns=data.columns,
            features=data.features,
            named=data.named,
            flat=data.flat,
            kept=data.columns_of(step.subset),
            channels=[data.channels[i] for i in data.channels_of(step.subset)],
            targets=[Target(n, *fact) for n, fact in zip(data.target_names, facts, strict=True)],
            parts=step.parts,
            horizon=data.horizon,
            tabular=data.tabular,
        )


def _fit(problem: Problem, learner: Learner, borrowed: Borrowed, *rest: Any) -> Fit:
    if borrowed and isinstance(learner, Drawn):
        learner = learner.borrowing(borrowed)
    return learner.fit(problem, *rest)


class Trainer:
    """Tunes on `inputs`, once, when first asked to train."""

    def __init__(self, shop: Workshop, prepared: Prepared, plan: Plan, inputs: Subset) -> None:
        self.shop, self.plan, self.inputs = shop, plan, inputs
        self.known, self._families = prepared
        self.data, folds = shop.problem.data, shop.problem.folds
        self._validated = np.flatnonzero(folds.mask(plan.validated))
        self.scored = np.flatnonzero(folds.mask(plan.held_out or plan.validated))
        self._truth = self.data.scaled_targets[self._validated]
        self._limits = (shop.limits - self.data.target_mean) / self.data.target_sd

    @cached_property
    def teams(self) -> list[list[Member]]:
        """The best team of each family, as told by its first learner."""
        if [len(family) for family in self._families] == [1]:
            return [[Member(learner, None) for learner in self._families[0][0]]]
        channels = self.data.channels_of(self.inputs)
        tasks: Any = [
            (team[0], {}, self.plan, channels, None) for f in self._families for team in f
        ]
        fits = iter(self.shop.spread(_fit, tasks))
        teams = []
        for family in self._families:
            tried = zip(family, fits, strict=False)
            team, fit = min(tried, key=lambda pair: self._loss(pair[1].predictions))
            teams.append([Member(learner, fit.setting) for learner in team])
        return teams

    def train(self, subsets: Sequence[Subset]) -> Iterator[Step]:
        """One training for each subset."""
        if not any(subsets):
            return iter([self._mean()] * len(subsets))
        return self._train([(subset, {}) for subset in subsets])

    def swap(self, step: Step, swaps: Sequence[tuple[int, int]]) -> Iterator[Step]:
        """One training for each (old, new) input, in which no luck of the draw tells them apart."""

        def borrowed(old: int, new: int) -> Borrowed:
            pairs = zip(*(self.data.inputs[i].channels for i in (old, new)), strict=False)
            return step.borrowed | {own: step.borrowed.get(lent, lent) for lent, own in pairs}

        return self._train([(step.subset - {a} | {b}, borrowed(a, b)) for a, b in swaps])

    def _train(self, orders: list[tuple[Subset, Borrowed]]) -> Iterator[Step]:
        """All learners of several subsets run in parallel."""
        members = [member for team in self.teams for member in team] if orders else []
        room = _BATCH_BYTES // max(len(members) * self.data.targets.nbytes, 1)
        size = max(min(room, 4 * self.shop.workers.count), 1)
        for batch in (orders[i : i + size] for i in range(0, len(orders), size)):
            tasks = [
                (member.learner, borrowed, self.plan, self.data.channels_of(subset), member.near)
                for subset, borrowed in batch
                for member in members
            ]
            fits = iter(self.shop.spread(_fit, tasks))
            for subset, borrowed in batch:
                step = self._blend(subset, [list(islice(fits, len(team))) for team in self.teams])
                yield replace(step, borrowed=borrowed)

    def _blend(self, subset: Subset, teams: list[list[Fit]]) -> Step:
        means = np.array([sum(fit.predictions for fit in team) / len(team) for team in teams])
        weights = np.ones(1)
        if len(teams) > 1:
            validated = np.take(means, self._validated, axis=1).reshape(len(teams), -1)
            weights = blend_weights(validated, self._truth.ravel())
        parts = [
            (weight / len(team), fit.part)
            for weight, team in zip(weights.tolist(), teams, strict=True)
            for fit in team
        ]
        return self._step(subset, parts, np.tensordot(weights, means, 1))

    def _mean(self) -> Step:
        moments, folds = self.shop.problem.target_moments, self.shop.problem.folds
        predictions = np.zeros(self.data.targets.shape)
        for train, test in self.plan.fits:
            rows, *sums = moments[list(train), 0].sum(axis=0)
            predictions[folds.mask(test)] = np.array(sums) / rows
        return self._step(frozenset(), [], predictions)

    def _step(self, subset: Subset, parts: Any, predictions: np.ndarray) -> Step:
        residuals = self._residuals(predictions, self.scored).astype(np.float32)
        return Step(subset, self._loss(predictions), parts, residuals)

    def _residuals(self, predictions: np.ndarray, rows: np.ndarray) -> np.ndarray:
        clipped = np.clip(np.take(predictions, rows, axis=0), *self._limits)
        return clipped - np.take(self.data.scaled_targets, rows, axis=0)

    def _loss(self, predictions: np.ndarray) -> float:
        residuals = self._residuals(predictions, self._validated)
        return measure(self.shop.metric, residuals, self.data.target_sd)


def blend_weights(predictions: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Half by non-negative least squares, which is sharp, and half by 1/MSE, which is steady."""
    errors = predictions - truth
    gram = errors @ errors.T / len(truth) + 1e-12 * np.eye(len(errors))
    gram += 1e-9 * np.diag(gram.diagonal())
    sharp, used = np.zeros(len(gram)), list(range(len(gram)))
    while (own := np.linalg.solve(gram[used][:, used], np.ones(len(used)))).min() < 0:
        del used[own.argmin()]
    sharp[used] = own
    steady = 1 / gram.diagonal()
    return (sharp / sharp.sum() + steady / steady.sum()) / 2

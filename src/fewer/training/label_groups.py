"""Targets that are labelled on different rows can't share their sums, so each gets its own fit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fewer.data.dataset import Subset
from fewer.data.folds import Plan
from fewer.data.sources import Source
from fewer.training.model import Fit, Lenders, Member, Model
from fewer.training.problem import Problem, Spread
from fewer.workers.parallel import Workers


def ahead_by_group(
    model: Model,
    problem: Problem,
    inputs: Mapping[Plan, Subset],
    workers: Workers,
    memory: Sequence[Source] | None = None,
) -> Model:
    """`Model.ahead` on these inputs, with each plan's own memory unless one is given."""
    if type(model).ahead is Model.ahead:  # listing the sources of classes takes time
        return model
    sources = {
        plan: problem.sources(subset, problem.memory(plan) if memory is None else memory)
        for plan, subset in inputs.items()
        if subset
    }
    spread = problem.spread_over(workers)
    if len(problem.data.label_groups) == 1:
        return model.ahead(problem, sources, spread)
    for g, own in enumerate(problem.groups):
        narrowed = {_narrowed(plan, own): each for plan, each in sources.items()}
        narrowed = {plan: each for plan, each in narrowed.items() if plan.splits}
        model = model.ahead(own, narrowed, partial(_spread_group, spread, g))
    return model


def _narrowed(plan: Plan, group: Problem) -> Plan:
    return plan.among(group.plan.cells + group.plan.held_out)


def prepare_by_group(
    model: Model, problem: Problem, sources: list[Source], spread: Spread
) -> list[list[Member]]:
    if len(problem.data.label_groups) == 1:
        return model.prepare(problem, sources, spread)
    each = [
        model.prepare(own, sources, partial(_spread_group, spread, g))
        for g, own in enumerate(problem.groups)
    ]
    return [
        [_Grouped(members) for members in zip(*places, strict=True)]
        for places in zip(*each, strict=True)
    ]


def _spread_group(
    spread: Spread, group: int, function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]
) -> list[Any]:
    return spread(_on_group, [(group, function, *task) for task in tasks])


def _on_group(problem: Problem, group: int, function: Callable[..., Any], *task: Any) -> Any:
    return function(problem.groups[group], *task)


@dataclass(frozen=True, eq=False)
class _Grouped(Member):
    has_settings = False  # each group picks its own, at every fit

    members: tuple[Member, ...]  # one for each group

    def for_tuning(self) -> Member:
        return _Grouped(tuple(member.for_tuning() for member in self.members))

    def borrowing(self, lenders: Lenders) -> Member:
        return _Grouped(tuple(member.borrowing(lenders) for member in self.members))

    def fit(self, problem: Problem, plan: Plan, channels: list[int], near: int | None) -> Fit:
        """A group with no labels to validate on gets its mean."""
        parts, scores = [], np.zeros(problem.data.scores.shape)
        groups = zip(self.members, problem.groups, problem.data.label_groups, strict=True)
        for member, own, targets in groups:
            if (narrowed := _narrowed(plan, own)).splits:
                fit = member.fit(own, narrowed, channels, None)
                scores[:, targets] = fit.scores
                parts += [
                    (w, part.widened(targets, len(problem.data.task.targets)))
                    for w, part in fit.parts
                ]
        return Fit(parts, scores)

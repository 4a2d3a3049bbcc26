"""Least squares on the inputs as they are."""

from dataclasses import dataclass

import numpy as np

from fewer.data.folds import Plan
from fewer.data.sources import Source
from fewer.predictor.parts import TermSum
from fewer.terms import Program
from fewer.training.model import Abilities, Fit, Member, Model
from fewer.training.problem import Problem, Spread
from fewer.training.ridge import ridge_fits
from fewer.training.sums import Features, variances

_JITTER = 1e-11  # lets dependent columns share a weight


@dataclass(eq=False, repr=False)
class Linear(Model):
    kind = "linear"

    tabular: bool = False

    @property
    def abilities(self) -> Abilities:
        return Abilities(least_squares=True, remembers=False)

    def prepare(
        self, problem: Problem, sources: list[Source], spread: Spread
    ) -> list[list[Member]]:
        return [[LinearMember()]]


class LinearMember(Member):
    def fit(self, problem: Problem, plan: Plan, channels: list[int], near: int | None) -> Fit:
        own = [problem.data.channels[i] for i in channels]
        # A column's first category is what the intercept stands for.
        firsts = {c.column: c for c in reversed(own) if c.category is not None}
        terms = [c.base for c in own if firsts.get(c.column) is not c]
        terms = [term.mean_so_far() for term in terms] if problem.data.task.pools else terms
        features = Features(problem, program := Program(terms))
        moments = features.moments()
        spread = variances(moments, len(terms))
        penalties = _JITTER * np.where(spread > 0, spread, 1)[None]
        weights, _ = ridge_fits(moments, plan, penalties)
        part = TermSum(program, *features.readout(weights))
        return Fit([(1.0, part)], features.left_out(plan, weights))

"""Least squares on the inputs as they are."""

from dataclasses import dataclass

import numpy as np

from fewer.data.folds import Plan
from fewer.models.base import Model
from fewer.terms import Program
from fewer.training.moments import Sheet, ridge_fits, variances
from fewer.training.problem import Family, Fit, Problem, Spread

_JITTER = 1e-11  # lets dependent columns share a weight


@dataclass(eq=False, repr=False)
class Linear(Model):
    name = "linear"

    tabular: bool = False

    @property
    def abilities(self) -> frozenset[str]:
        return frozenset({"least squares"})

    def prepare(
        self, problem: Problem, channels: list[int], seed: int, spread: Spread
    ) -> list[Family]:
        return [[[LinearLearner()]]]


class LinearLearner:
    def fit(self, problem: Problem, plan: Plan, channels: list[int], near: int | None) -> Fit:
        own = [problem.data.channels[i] for i in channels]
        # A column's first category is what the intercept stands for.
        firsts = {c.column: c for c in reversed(own) if c.category is not None}
        terms = [c.base for c in own if firsts.get(c.column) is not c]
        sheet = Sheet(problem, Program(terms))
        moments = sheet.moments()
        spread = variances(moments, len(terms))
        penalties = _JITTER * np.where(spread > 0, spread, 1)[None]
        return sheet.fit(plan, ridge_fits(moments, plan, penalties)[0])

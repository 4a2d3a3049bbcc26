"""Least squares on the inputs as they are."""

import numpy as np

from fewer.core.moments import Sheet, ridge_fits, variances
from fewer.core.problem import Family, Fit, Problem, Spread
from fewer.data.folds import Plan
from fewer.models.base import Model
from fewer.terms import Program

_JITTER = 1e-11  # lets dependent columns share a weight


class Linear(Model):
    """Least squares with an intercept, on each row's own readings.

    >>> import fewer, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(50, 2))
    >>> fewer.Linear().fit(X, X @ [2, -1] + 3).formula()
    'y = 2*x0 - 1*x1 + 3'
    """

    name = "linear"

    def __init__(self, tabular: bool = False) -> None:
        self.tabular = tabular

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

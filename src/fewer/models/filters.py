"""Ridge regression on a bank of lags and exponential averages: the blend's linear member."""

from dataclasses import dataclass

import numpy as np

from fewer.core.moments import Sheet, ridge_fits, settings_near, spread_moments
from fewer.core.problem import Fit, Problem, Spread
from fewer.data.channels import Channel
from fewer.data.folds import Plan
from fewer.terms import Program, Term

RIDGES = 10 ** np.arange(-5, 1.5, 0.8)
_MOST_TERMS = 1200


def _bank(channel: Channel, tabular: bool) -> list[Term]:
    """In order of use, since wide data gets only the first few."""
    x = channel.base
    if tabular:
        return [x]
    return [
        x,
        x.smooth(4),
        x.smooth(16),
        x.smooth(2),
        x.lag(1),
        x.smooth(8),
        x.smooth(32),
        x.lag(2),
    ]


@dataclass(frozen=True, eq=False)
class FilterLearner:
    """Holds the moments of the whole bank, so that a subset only picks rows and columns."""

    terms: list[Term]
    owners: np.ndarray  # each term's channel
    moments: np.ndarray
    shift: np.ndarray

    @classmethod
    def prepare(cls, problem: Problem, channels: list[int], spread: Spread) -> "FilterLearner":
        data, each = problem.data, max(_MOST_TERMS // len(channels), 1)
        pairs = [(t, i) for i in channels for t in _bank(data.channels[i], data.tabular)[:each]]
        terms, owners = zip(*pairs, strict=True)
        return cls(list(terms), np.array(owners), *spread_moments(problem, Program(terms), spread))

    def fit(self, problem: Problem, plan: Plan, channels: list[int], near: int | None) -> Fit:
        own = np.flatnonzero(np.isin(self.owners, channels))
        picked = np.concatenate([own, np.arange(len(self.terms), self.moments.shape[1])])
        moments = self.moments.take(picked, axis=1).take(picked, axis=2)
        scales = np.array([problem.data.channels[i].sd for i in self.owners[own]]) ** 2
        tried = settings_near(len(RIDGES), near)
        weights, best = ridge_fits(moments, plan, np.outer(RIDGES[tried], scales))
        sheet = Sheet(problem, Program([self.terms[i] for i in own]), self.shift[own])
        return sheet.fit(plan, weights, tried[best])

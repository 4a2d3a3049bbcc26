"""Ridge regression on a bank of lags and exponential averages: the blend's linear member."""

from dataclasses import dataclass

import numpy as np

from fewer.core.moments import RIDGES, ridge_fits, settings_near
from fewer.core.problem import Fit, Problem, Spread
from fewer.core.term_sums import TermSums
from fewer.data.channels import Channel
from fewer.data.folds import Plan
from fewer.terms import Term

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
    sums: TermSums
    owners: np.ndarray  # each term's channel

    @staticmethod
    def prepare(
        problem: Problem, channels: list[int], each: int, spread: Spread
    ) -> "FilterLearner":
        data, each = problem.data, min(each, max(_MOST_TERMS // len(channels), 1))
        pairs = [(t, i) for i in channels for t in _bank(data.channels[i], data.tabular)[:each]]
        terms, owners = zip(*pairs, strict=True)
        return FilterLearner(TermSums.compute(problem, terms, spread), np.array(owners))

    def fit(self, problem: Problem, plan: Plan, channels: list[int], near: int | None) -> Fit:
        own = np.flatnonzero(np.isin(self.owners, channels))
        scales = np.array([problem.data.channels[i].sd for i in self.owners[own]]) ** 2
        tried = settings_near(len(RIDGES), near)
        weights, best = ridge_fits(self.sums.picked(own), plan, np.outer(RIDGES[tried], scales))
        predictions = self.sums.predict(problem, plan, own, weights)
        return Fit(self.sums.readout(own, weights[-1]), predictions, tried[best])

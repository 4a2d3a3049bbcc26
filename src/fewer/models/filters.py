"""Ridge regression on a bank of lags and exponential averages: the blend's linear member."""

from dataclasses import dataclass

import numpy as np

from fewer.data.channels import Channel
from fewer.data.folds import Plan
from fewer.terms import Term
from fewer.training.model import Fit, Member
from fewer.training.problem import Problem, Spread
from fewer.training.ridge import RIDGES, ridge_fits, settings_near
from fewer.training.term_sums import TermSums

_MOST_TERMS = 1200


def _bank(channel: Channel, tabular: bool) -> list[Term]:
    """In order of use, since wide data gets only the first few."""
    x = channel.base
    if tabular:
        return [x]
    averages = [x.smooth(rows) for rows in (4, 16, 2, 8, 32)]
    delayed = [averages[0].lag(8), x.lag(2), averages[2].lag(4), averages[0].lag(16)]
    return [x, *averages[:3], x.lag(1), *averages[3:], *delayed]


@dataclass(frozen=True, eq=False)
class FilterMember(Member):
    sums: TermSums
    owners: np.ndarray  # each term's channel

    @staticmethod
    def prepare(problem: Problem, channels: list[int], each: int, spread: Spread) -> "FilterMember":
        data, each = problem.data, min(each, max(_MOST_TERMS // len(channels), 1))
        pairs = [(t, i) for i in channels for t in _bank(data.channels[i], data.tabular)[:each]]
        terms, owners = zip(*pairs, strict=True)
        return FilterMember(TermSums.compute(problem, terms, spread), np.array(owners))

    def fit(self, problem: Problem, plan: Plan, channels: list[int], near: int | None) -> Fit:
        own = np.flatnonzero(np.isin(self.owners, channels))
        scales = np.array([problem.data.channels[i].sd for i in self.owners[own]]) ** 2
        tried = settings_near(len(RIDGES), near)
        weights, best = ridge_fits(self.sums.picked(own), plan, np.outer(RIDGES[tried], scales))
        return self.sums.fit(problem, plan, own, weights, tried[best])

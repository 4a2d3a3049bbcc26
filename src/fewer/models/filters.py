"""Ridge regression on a bank of lags and exponential averages: the blend's linear member."""

from dataclasses import dataclass

import numpy as np

from fewer.data.folds import Plan
from fewer.data.sources import Source, term_bank
from fewer.terms import Term
from fewer.training.model import Fit, Member, Model
from fewer.training.problem import Problem, Spread
from fewer.training.ridge import RIDGES, ridge_fits, settings_near
from fewer.training.term_sums import TermSums


def looks(x: Term) -> list[Term]:
    """In order of use, since wide data gets only the first few."""
    averages = [x.smooth(rows) for rows in (4, 16, 2, 8, 32)]
    delayed = [averages[0].lag(8), x.lag(2), averages[2].lag(4), averages[0].lag(16)]
    return [x, *averages[:3], x.lag(1), *averages[3:], *delayed]


@dataclass(eq=False)
class Filters(Model):
    kind = "filters"

    each: int = 11  # terms for each source
    most: int = 1200  # terms in all: the time of a solve grows with the cube of this

    def prepare(
        self, problem: Problem, sources: list[Source], spread: Spread
    ) -> list[list[Member]]:
        terms, places = term_bank(sources, lambda x: looks(x)[: self.each], self.most)
        owners = np.array([sources[k].position for k in places])
        variances = np.array([sources[k].sd ** 2 for k in places])
        return [[FilterMember(TermSums.compute(problem, terms, spread), owners, variances)]]


@dataclass(frozen=True, eq=False)
class FilterMember(Member):
    sums: TermSums
    owners: np.ndarray  # each term's channel
    variances: np.ndarray  # of each term's source

    def fit(self, problem: Problem, plan: Plan, channels: list[int], near: int | None) -> Fit:
        own = np.flatnonzero(np.isin(self.owners, channels))
        scales = self.variances[own]
        tried = settings_near(len(RIDGES), near)
        weights, best = ridge_fits(self.sums.picked(own), plan, np.outer(RIDGES[tried], scales))
        return self.sums.fit(problem, plan, own, weights, tried[best])

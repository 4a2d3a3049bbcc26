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

_FEWEST, _MOST_ACTIVE = 44, 240  # terms in a fit, whose time grows with their cube


def looks(x: Term) -> list[Term]:
    """In order of use, since wide data gets only the first few."""
    averages = [x.smooth(rows) for rows in (4, 16, 2, 8, 32)]
    delayed = [averages[0].lag(8), x.lag(2), averages[2].lag(4), averages[0].lag(16)]
    return [x, *averages[:3], x.lag(1), *averages[3:], *delayed]


@dataclass(eq=False)
class Filters(Model):
    kind = "filters"

    each: int = 11  # terms for each source
    most: int = 600  # terms in all

    def prepare(
        self, problem: Problem, sources: list[Source], spread: Spread
    ) -> list[list[Member]]:
        # More terms than a quarter of the rows only fit noise, whatever the ridge.
        active = int(np.clip(len(problem.rows(problem.plan.cells)) // 4, _FEWEST, _MOST_ACTIVE))
        most = min(self.most, 4 * active)
        terms, places = term_bank(sources, lambda x: looks(x)[: self.each], most)
        owners = np.array([sources[k].position for k in places])
        variances = np.array([sources[k].sd ** 2 for k in places])
        ranks = np.arange(len(places)) - np.searchsorted(places, places)
        sums = TermSums.compute(problem, terms, spread)
        return [[FilterMember(sums, owners, variances, ranks, active)]]


@dataclass(frozen=True, eq=False)
class FilterMember(Member):
    sums: TermSums
    owners: np.ndarray  # each term's channel
    variances: np.ndarray  # of each term's source
    ranks: np.ndarray  # each term's place among those of its source
    active: int  # the most terms in one fit; a large subset gets the first few of each source

    def fit(self, problem: Problem, plan: Plan, channels: list[int], near: int | None) -> Fit:
        own = np.flatnonzero(np.isin(self.owners, channels))
        if len(own) > self.active:
            own = own[self.ranks[own] < max(np.sort(self.ranks[own])[self.active], 1)]
        scales = self.variances[own]
        tried = settings_near(len(RIDGES), near, plan)
        weights, best = ridge_fits(self.sums.picked(own), plan, np.outer(RIDGES[tried], scales))
        return self.sums.fit(problem, plan, own, weights, tried[best])

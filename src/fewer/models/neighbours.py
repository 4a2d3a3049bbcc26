"""Estimates each target of a network from a few terms of its own, which name its neighbours.

Where a target mixes more causes than that, one regression on all terms does better.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewer.data.sources import Source
from fewer.linalg.sparse_fits import sparse_fit
from fewer.models.dictionary.catalogue import Signal
from fewer.predictor.parts import TermSum
from fewer.terms import Program, Term
from fewer.training.model import Fit
from fewer.training.problem import Problem
from fewer.training.sums import Features
from fewer.workers import stopping

_MOST_TERMS = 3000  # in all: their sums take 70 MB for each cell
_LONGEST = 20  # terms for one target
_WIDEST = 640  # terms in a regression on all, whose time grows with their cube
_RIDGE = 1e-3  # times each term's sum of squares. It costs an exact copy a thousandth of its SD


class Neighbourhood(NamedTuple):
    """One target's fits: for each of the plan's splits, and perhaps on all cells."""

    error: float  # the validation's RMSE, in scores
    terms: np.ndarray
    weights: np.ndarray  # each fit's end with its intercept

    @property
    def used(self) -> np.ndarray:
        return np.unique(self.terms[self.weights[:, :-1] != 0])


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The sums of a bank of terms, and of all targets."""

    problem: Problem
    terms: list[Term]
    owners: np.ndarray  # each term's channel
    shift: np.ndarray
    moments: np.ndarray

    @staticmethod
    def of(problem: Problem, sources: Sequence[Source]) -> "Neighbours":
        owned = sorted(_bank(sources), key=lambda pair: pair[0])
        terms, data = [term for _, term in owned], problem.data
        program, rows = Program(terms), np.arange(min(len(data), 256))
        first = data.table([data.position[reading] for reading in program.readings], rows)
        shift = program.run(first, data.starts[rows]).mean(axis=0)
        moments = Features(problem, program, shift=shift).moments()
        return Neighbours(problem, terms, np.array([owner for owner, _ in owned]), shift, moments)

    @cached_property
    def _cells(self) -> np.ndarray:
        """For training and for testing, which cells each of the plan's fits has."""
        cells = np.arange(self.problem.folds.count)
        return np.array(
            [[np.isin(cells, fit[k]) for fit in self.problem.plan.fits] for k in (0, 1)]
        )

    @cached_property
    def spreads(self) -> np.ndarray:
        """For each fit, the terms' centred sums of squares."""
        one, training = len(self.terms), self._cells[0]
        squares = training @ np.einsum("cii->ci", self.moments)[:, :one]
        sums = training @ self.moments[:, one, : one + 1]
        spreads = squares - sums[:, :-1] ** 2 / sums[:, -1:]
        return np.where(spreads > 1e-12 * squares, spreads, 0)

    def around(
        self, targets: Sequence[int], channels: Sequence[int], whole: bool = False
    ) -> Iterator[Neighbourhood]:
        """From the terms of these channels. Only if `whole` is there a fit on all cells."""
        allowed, one = np.flatnonzero(np.isin(self.owners, channels)), len(self.terms)
        training, testing = (own[: None if whole else -1] for own in self._cells)
        fixed = self.moments, one, (1 + _RIDGE) * self.spreads, training, testing, allowed
        for target in targets:
            stopping.check()
            squares, terms, weights = sparse_fit(*fixed, one + 1 + target, _LONGEST)
            yield Neighbourhood(squares**0.5, terms, weights)

    def errors_on_all(self, targets: Sequence[int], channels: Sequence[int]) -> np.ndarray:
        """Each target's in validation, from all terms of these channels. Infinite for too many."""
        allowed, one = np.flatnonzero(np.isin(self.owners, channels)), len(self.terms)
        if len(allowed) > _WIDEST:
            return np.full(len(targets), np.inf)
        sums, columns = self._sums(allowed, targets), one + 1 + np.array(targets, int)
        squares, rows = np.zeros(len(targets)), 0
        for k, (_, test) in enumerate(self.problem.plan.splits):
            weights = self._on_all(sums, allowed, k)
            gram, cross = np.split(sums[list(test)].sum(axis=0), [len(weights)], axis=1)
            squares += np.einsum("ij,ij->j", gram @ weights - 2 * cross, weights)
            squares += self.moments[:, columns, columns][list(test)].sum(axis=0)
            rows += gram[-1, -1]
        return np.sqrt(np.maximum(squares, 0) / rows)

    def fits(self, each: Sequence[Neighbourhood]) -> Iterator[Fit]:
        """From a whole neighbourhood for every target, and from all terms if they are few."""
        yield self._fit(*self._stacked(each))
        if len(allowed := np.arange(len(self.terms))) <= _WIDEST:
            sums, fits = self._sums(allowed, range(len(each))), range(len(self.spreads))
            yield self._fit(allowed, np.array([self._on_all(sums, allowed, k) for k in fits]))

    def _sums(self, allowed: np.ndarray, targets: Sequence[int]) -> np.ndarray:
        """By cell, those of some terms and a one: with each other, and with some targets."""
        rows = np.r_[allowed, len(self.terms)]
        return self.moments[
            :, rows[:, None], np.r_[rows, len(self.terms) + 1 + np.array(targets, int)]
        ]

    def _on_all(self, sums: np.ndarray, allowed: np.ndarray, fit: int) -> np.ndarray:
        gram, cross = np.split(sums[self._cells[0, fit]].sum(axis=0), [len(allowed) + 1], axis=1)
        spreads = self.spreads[fit, allowed]
        # A term that is constant in this fit gets no weight.
        penalties = np.where(spreads > 0, _RIDGE * spreads, 1e12 * (gram.diagonal()[:-1] + 1e-30))
        return np.linalg.solve(gram + np.diag(np.r_[penalties, 0]), cross)

    def _stacked(self, each: Sequence[Neighbourhood]) -> tuple[np.ndarray, np.ndarray]:
        """The terms that any target uses, and each fit's weights on all of those."""
        used = np.unique(np.concatenate([[0], *(own.used for own in each)]))
        fits = np.arange(len(self.problem.plan.fits))[:, None]
        weights = np.zeros((len(fits), len(used) + 1, len(each)))
        for k, own in enumerate(each):
            places = np.searchsorted(used, own.terms)
            np.add.at(weights[:, :, k], (fits, places), own.weights[:, :-1])
            weights[:, -1, k] = own.weights[:, -1]
        return used, weights

    def _fit(self, used: np.ndarray, weights: np.ndarray) -> Fit:
        program = Program([self.terms[i] for i in used])
        features = Features(self.problem, program, shift=self.shift[used])
        part = TermSum(program, *features.readout(weights))
        return Fit([(1.0, part)], features.left_out(self.problem.plan, weights))

    def shares(self, own: Neighbourhood) -> dict[int, float]:
        """For each channel, the variance that its terms add to a whole fit."""
        terms, weights = own.terms[-1], own.weights[-1, :-1]
        columns = np.r_[terms, len(self.terms)]
        sums = self.moments[:, columns[:, None], columns].sum(axis=0)
        sums = sums / sums[-1, -1]
        covariance = sums[:-1, :-1] - np.outer(sums[-1, :-1], sums[-1, :-1])
        each = {c: weights * (self.owners[terms] == c) for c in self.owners[terms[weights != 0]]}
        return {int(channel): float(w @ covariance @ w) for channel, w in each.items()}


def _bank(sources: Sequence[Source]) -> list[tuple[int, Term]]:
    """Terms with their channels: whole tiers, the most useful first, for as long as they fit."""
    now = [source for source in sources if not source.delay]
    late = [source for source in sources if source.delay]
    past = [source for source in now if source.remembered]
    centred = [
        (s.position, Signal(s, 0, rich=False).factors[0]) for s in now if s.channel.category is None
    ]
    tiers = [
        [(s.position, s.base.smooth(12)) for s in past],
        [(s.position, s.base.smooth(3)) for s in past],
        [(s.position, s.base) for s in late],
        [(s.position, s.base.smooth(48)) for s in past],
        [(s.position, s.base.lag(1)) for s in past + late],
        [(position, x**2) for position, x in centred],
        [(s.position, s.base.lag(2)) for s in past],
        [(s.position, s.base.smooth(3)) for s in late],
        [(position, abs(x)) for position, x in centred],
    ]
    bank = [(source.position, source.base) for source in now]
    for tier in tiers:
        if len(bank) + len(tier) <= _MOST_TERMS:
            bank += tier
    return list({term: (position, term) for position, term in bank}.values())

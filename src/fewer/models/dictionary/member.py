"""Chooses a dictionary's terms afresh in each fold, from the pool's sums."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fewer.data.folds import Cells, Plan
from fewer.jit import brief_kernel
from fewer.linalg.least_squares import LeastSquares
from fewer.linalg.stepwise import backward, floating, forward
from fewer.models.dictionary.catalogue import loosened
from fewer.models.dictionary.pool import Pool
from fewer.predictor.parts import Parts
from fewer.terms import Program
from fewer.training.model import Fit, Member
from fewer.training.problem import Problem
from fewer.training.ridge import squared_errors

METHODS = ("floating", "forward", "backward")
RIDGES = (1e-9, 1e-3, 1e-2, 1e-1)  # times each term's sum of squares
_SLACK = 0.02  # how much more squared error a shorter formula may have
_RIDGE_SLACK = 0.01  # and one with less ridge, whose weights are truer
_LAWFUL = 0.005  # the share of the variance that an exact law may leave
_CLEAR = 0.95  # of a fold's squared error, what a longer formula must get below


@dataclass(frozen=True)
class Formula:
    terms: np.ndarray  # positions in the pool
    weights: np.ndarray  # with a last row for the intercept
    rss: float


class TermFit:
    """Least squares on some cells, over the terms that they may use."""

    def __init__(self, pool: Pool, cells: Cells, allowed: np.ndarray, ridge: float, most: int):
        moments, one, ids = pool.sums.moments, len(pool.sums.terms), np.array(cells)
        self.terms = np.flatnonzero(allowed & pool.nominated[ids].any(axis=0))
        edge = moments[ids, one:].sum(axis=0)
        self.rows = edge[0, one]
        self._means, self._level = edge[0, self.terms] / self.rows, edge[0, one + 1 :] / self.rows
        squares = np.einsum("cii->ci", moments)[ids].sum(axis=0)
        spread = squares[self.terms] - self.rows * self._means**2
        spread[spread <= 1e-12 * squares[self.terms]] = 0
        cross = edge[1:, self.terms] - self.rows * np.outer(self._level, self._means)
        self.fit = LeastSquares(
            column=partial(_column, moments, ids, self.terms, self._means, self.rows),
            diagonal=spread * (1 + ridge),
            cross=cross,
            total=squares[one + 1 :].sum() - self.rows * self._level @ self._level,
            most=most,
        )

    def formula(self, subset: frozenset[int]) -> Formula:
        rss = self.fit.at(subset).loss
        slopes, order = self.fit.solve()[0], np.array(self.fit.order, int)
        intercept = self._level - self._means[order] @ slopes
        return Formula(self.terms[order], np.concatenate([slopes, intercept[None]]), rss)


@brief_kernel
def _column(
    moments: np.ndarray,
    cells: np.ndarray,
    terms: np.ndarray,
    means: np.ndarray,
    rows: float,
    j: int,
) -> np.ndarray:
    column = np.empty(len(terms))
    for i in range(len(terms)):
        column[i] = -rows * means[i] * means[j]
        for cell in cells:
            column[i] += moments[cell, terms[j], terms[i]]
    return column


@dataclass(frozen=True, eq=False)
class TermMember(Member):
    """A `sparing` member seeks the shortest good formula; the blend's fills all its places."""

    pool: Pool
    method: str
    size: int
    sparing: bool

    def fit(self, problem: Problem, plan: Plan, channels: list[int], near: int | None) -> Fit:
        allowed = np.asarray(np.isin(self.pool.owners, channels).all(axis=1))
        if not plan.splits:
            return self._unvalidated(problem, plan, allowed, near or 0)
        settings = range(len(RIDGES)) if near is None else [near]
        tried = {s: [self._formulas(c, allowed, s) for c, _ in plan.splits] for s in settings}
        errors = np.array([self._errors(plan, paths) for paths in tried.values()])
        row = _first_good(errors.sum(axis=1).min(axis=1), _RIDGE_SLACK * self.sparing)
        setting, errors = settings[row], errors[row]
        paths = [*tried[setting], self._formulas(plan.cells, allowed, setting)]

        lawful = _is_lawful(problem, plan.validated, errors.sum(axis=0).min())

        def assemble(length: int) -> Fit:
            return self._assembled(problem, plan, [path[length] for path in paths], setting, lawful)

        length = _first_good(errors.sum(axis=0), _SLACK)
        fit = assemble(length)
        if not self.sparing:
            return fit
        # Validation alone admits terms that merely drift along with the target. So those beyond
        # the significant ones must help in every fold.
        sure = min(_significant(problem, plan, fit, paths[-1], len(allowed)), length)
        sound = (errors <= _CLEAR * errors[:, [sure]]).all(axis=0)
        sound[sure] = True
        final = _first_good(np.where(sound, errors.sum(axis=0), np.inf), _SLACK)
        return fit if final == length else assemble(final)

    def _unvalidated(self, problem: Problem, plan: Plan, allowed: np.ndarray, setting: int) -> Fit:
        longest = self._formulas(plan.cells, allowed, setting)[-1]
        lawful = _is_lawful(problem, plan.cells, longest.rss)
        return self._assembled(problem, plan, [longest], setting, lawful)

    def _assembled(
        self, problem: Problem, plan: Plan, formulas: list[Formula], setting: int, lawful: bool
    ) -> Fit:
        """Curves are held to the values that they had in training, unless they make a law."""
        held = None if lawful else self.pool.curved
        fit = self.pool.sums.fit(problem, plan, *_stack(formulas), setting, held)
        return fit._replace(parts=self._carrying_on(fit.parts)) if lawful else fit

    def _carrying_on(self, parts: Parts) -> Parts:
        [(weight, part)] = parts
        terms = [t if t in self.pool.own else loosened(t) for t in part.program.terms]
        return [(weight, replace(part, program=Program(terms)))]

    def _formulas(self, cells: Cells, allowed: np.ndarray, setting: int) -> list[Formula]:
        """The best formula found of each length from 0 up, or only the longest."""
        # Backward selection starts from a generous forward one, as the pool outnumbers the rows.
        most = self.size * (2 if self.method == "backward" else 1)
        terms = TermFit(self.pool, cells, allowed, RIDGES[setting], most)
        moves, empty = terms.fit, terms.fit.at([])
        steps = [empty, *(floating if self.method == "floating" else forward)(moves, empty)]
        if self.method == "backward":
            steps += backward(moves, steps[-1])
        if not self.sparing:
            return [terms.formula(steps[-1].subset)]
        best = {len(step.subset): step.subset for step in sorted(steps, key=lambda s: -s.loss)}
        return [terms.formula(best[min(length, max(best))]) for length in range(self.size + 1)]

    def _errors(self, plan: Plan, paths: list[list[Formula]]) -> list[np.ndarray]:
        """For each split, the squared validation error of each length; never quite zero."""
        sums = self.pool.sums
        rounding = 1e-10 * np.trace(sums.picked(np.array([], int)).sum(axis=0))
        return [
            squared_errors(sums.picked(terms), test, weights) + rounding
            for (_, test), (terms, weights) in zip(plan.splits, map(_stack, paths), strict=True)
        ]


def _is_lawful(problem: Problem, cells: Cells, squares: float) -> bool:
    return bool(squares < _LAWFUL * problem.score_moments[list(cells), 1:, 1:].sum(axis=0).trace())


def _first_good(errors: np.ndarray, slack: float) -> int:
    return int(np.argmax(errors <= errors.min() * (1 + slack)))


def _stack(formulas: list[Formula]) -> tuple[np.ndarray, np.ndarray]:
    """The terms that any formula uses, and each formula's weights on all of those."""
    terms = np.unique(np.concatenate([formula.terms for formula in formulas]))
    weights = np.zeros((len(formulas), len(terms) + 1, formulas[0].weights.shape[1]))
    for own, formula in zip(weights, formulas, strict=True):
        own[[*np.searchsorted(terms, formula.terms), -1]] = formula.weights
    return terms, weights


def _significant(problem: Problem, plan: Plan, fit: Fit, path: list[Formula], offered: int) -> int:
    """The length that the extended BIC prefers, counting only effectively independent rows."""
    rows = problem.folds.mask(plan.validated)
    residuals = (fit.scores - problem.data.scores)[rows]
    residuals -= residuals.mean(axis=0)
    count = float(len(residuals))
    if not problem.data.tabular:
        rho = np.vdot(residuals[1:], residuals[:-1]) / (np.vdot(residuals, residuals) + 1e-300)
        count *= (1 - rho**2) / (1 + rho**2)
    count = max(count * residuals.shape[1], 2.0)
    rss = np.maximum([formula.rss for formula in path], 1e-12 * path[0].rss + 1e-300)
    price = np.log(count) + np.log(offered)
    return int(np.argmin(count * np.log(rss) + price * np.arange(len(path))))

"""Learns when a target leaps far out: a line for the ordinary rows, and a box for the events.

Boosted trees need dozens of rows in a leaf, and so blur events that have only a few. This member
places up to three thresholds exactly. It only joins a blend where the labels have such events.
"""

from dataclasses import dataclass

import numpy as np

from fewer.data.folds import Plan
from fewer.data.outliers import label_bounds
from fewer.data.sources import Source
from fewer.models.trees.binning import RAMP
from fewer.predictor.parts import TermSum, Trees
from fewer.terms import Program, Term
from fewer.training.model import Fit, Member
from fewer.training.problem import Problem
from fewer.training.sums import Features

_SIDES = 3  # of a box: a few events can't tell more
_ORDINARY_ROWS = 4096  # to place the sides among; more would only take time
_MOST_SOURCES = 64  # with more, a few events fit some box by luck

Side = tuple[int, float, float]  # a column, a sign, and what the signed reading must exceed


@dataclass(frozen=True, eq=False)
class EventMember(Member):
    has_settings = False

    terms: list[Term]
    owners: np.ndarray  # each term's channel
    values: np.ndarray  # of the terms, on every row
    kinds: list[tuple[int, np.ndarray]]  # a target, and the rows of its events on one side

    @staticmethod
    def prepare(problem: Problem, sources: list[Source]) -> "EventMember | None":
        """None unless events recur in several cells, without which no fold could foresee one."""
        data, cell = problem.data, problem.folds.cell
        if not data.task.continuous or len(sources) > _MOST_SOURCES:
            return None
        low, high = label_bounds(data.scores)
        kinds = [
            (k, far[:, k])
            for far in (data.scores < low, data.scores > high)
            for k in range(far.shape[1])
            if len(np.unique(cell[far[:, k] & (cell >= 0)])) > 1
        ]
        if not kinds:
            return None
        terms = [source.base for source in sources]
        values = Features(problem, Program(terms), shift=np.zeros(1)).at(np.arange(len(data)))
        return EventMember(terms, np.array([s.position for s in sources]), values, kinds)

    def fit(self, problem: Problem, plan: Plan, channels: list[int], near: int | None) -> Fit:
        own = np.flatnonzero(np.isin(self.owners, channels))
        program, values = Program([self.terms[i] for i in own]), self.values[:, own]
        scores, none = np.zeros(problem.data.scores.shape), np.zeros(0)
        for train, test in plan.fits:
            parts = self._parts(program, values, problem.data.scores, problem.rows(train))
            rows = problem.rows(test)
            scores[rows] = sum(part.run(values[rows], none, none) for part in parts)
        return Fit([(1.0, part) for part in parts], scores)

    def _parts(
        self, program: Program, values: np.ndarray, truth: np.ndarray, rows: np.ndarray
    ) -> tuple[TermSum, Trees]:
        far = np.any([events[rows] for _, events in self.kinds], axis=0)
        stride = 1 + len(rows) // _ORDINARY_ROWS
        ordinary, rows = rows[~far][::stride], np.r_[rows[~far][::stride], rows[far]]
        worth = np.where(np.arange(len(rows)) < len(ordinary), stride, 1.0)
        mean, sd = values[ordinary].mean(axis=0), values[rows].std(axis=0) + 1e-30
        level = truth[ordinary].mean(axis=0)
        slopes = np.linalg.lstsq((values[ordinary] - mean) / sd, truth[ordinary] - level, 1e-4)[0]
        slopes /= sd[:, None]
        line = TermSum(program, slopes, level - mean @ slopes)
        x = values[rows]
        left = truth[rows] - x @ slopes - line.intercept
        # Each box is a tree whose split s goes on from the leaf that is still inside.
        parents, columns = np.zeros((2, len(self.kinds), _SIDES), int)
        thresholds = np.full(parents.shape, 1e300)
        leaves = np.zeros((len(self.kinds), _SIDES + 1, truth.shape[1]))
        for tree, (k, events) in enumerate(self.kinds):
            sides, leaf = _find_box(x, events[rows], worth), 0
            for s, (column, sign, limit) in enumerate(sides):
                parents[tree, s], columns[tree, s], thresholds[tree, s] = leaf, column, sign * limit
                leaf = s + 1 if sign > 0 else leaf
            if (inside := _inside(x, sides)).any():
                leaves[tree, leaf, k] = np.average(left[inside, k], weights=worth[inside])
        weights = leaves.reshape(-1, truth.shape[1])
        return line, Trees(program, weights, 0 * level, parents, columns, thresholds, RAMP * sd)


def _find_box(x: np.ndarray, events: np.ndarray, worth: np.ndarray) -> list[Side]:
    """Adds sides while they help, and after each one places all of them anew."""
    box, merit, rate = list[Side](), 0.0, events.sum() / worth.sum()
    while len(box) < _SIDES:
        trial = list(box)
        for place in [len(box), *range(len(box) + 1)]:
            inside = _inside(x, trial[:place] + trial[place + 1 :])
            if not events[inside].any():
                return box
            found, side = _best_side(x[inside], events[inside], worth[inside] * rate)
            trial[place : place + 1] = [side]
        if found < merit + np.log(2 * x.shape[1]):  # the best of so many sides gains this by luck
            break
        box, merit = trial, found
    return box


def _inside(x: np.ndarray, sides: list[Side]) -> np.ndarray:
    inside = np.ones(len(x), bool)
    for column, sign, limit in sides:
        inside &= sign * x[:, column] > limit
    return inside


def _best_side(x: np.ndarray, events: np.ndarray, expected: np.ndarray) -> tuple[float, Side]:
    """By the scan statistic: how far the events inside exceed the `expected` number."""
    signed = np.hstack([x, -x]).T
    order = np.argsort(-signed, axis=1)
    ordered = np.take_along_axis(signed, order, axis=1)
    below = np.column_stack([ordered[:, 1:], ordered[:, -1] - 1])
    counts = events[order].cumsum(axis=1)
    merits = (
        counts
        * np.log(np.fmax(counts, 1e-300) / expected[order].cumsum(axis=1))
        * (ordered > below)
    )
    i, last = np.unravel_index(merits.argmax(), merits.shape)
    sign = 1.0 if i < x.shape[1] else -1.0
    return merits[i, last], (int(i % x.shape[1]), sign, (ordered[i, last] + below[i, last]) / 2)

"""Fits boosted trees in each fold, from terms that are binned once."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from fewer.data.folds import Cells, Plan
from fewer.data.sources import Source, term_bank
from fewer.jit import as_argument
from fewer.models.trees.binning import RAMP, find_thresholds, to_bins, to_bits
from fewer.models.trees.boosting import WORD, boost, score
from fewer.predictor.parts import Trees
from fewer.predictor.parts.base import CHUNK
from fewer.terms import Program, Term
from fewer.training.model import Fit, Member
from fewer.training.problem import Problem
from fewer.training.sums import Features
from fewer.workers import stopping

_MOST_TERMS = 600
_SORTED = 1024  # rows from which thresholds are taken
# A leaf's mean is steady from about 30 rows. Small data gets smaller leaves rather than none.
_LEAF_ROWS, _LEAF_SHARE = 30, 1 / 30


@dataclass(frozen=True)
class Effort:
    trees: int
    leaves: int
    rate: float
    rows: int  # the most to train on; neighbouring rows of a series add little
    thresholds: int  # for each term
    tried: int  # splits in each node

    @staticmethod
    def of(trees: int) -> "Effort":
        """Few trees must take long strides, and then gain little from more rows or leaves."""
        if trees > 60:
            return Effort(trees, 12, min(16 / trees, 0.2), rows=4096, thresholds=31, tried=48)
        return Effort.light(trees)

    @staticmethod
    def light(trees: int) -> "Effort":
        return Effort(trees, 8, min(10 / trees, 0.5), rows=2048, thresholds=15, tried=32)


def _looks(x: Term) -> list[Term]:
    """In order of use, since wide data gets only the first few."""
    quick, short, medium, long, longest = (x.smooth(rows) for rows in (2, 4, 16, 64, 256))
    surprise, last = x - short, x.lag(1)
    return [
        *(x, short, x - last, medium, surprise, abs(surprise).smooth(16), last, quick, long),
        *(x - medium, x.lag(2), quick.lag(4), short.lag(12), longest),
    ]


@dataclass(frozen=True, eq=False)
class TreeMember(Member):
    has_settings = False

    effort: Effort
    terms: list[Term]
    owners: np.ndarray  # each term's channel
    thresholds: np.ndarray  # a row per term; the last of each is infinite
    ramps: np.ndarray
    bins: np.ndarray  # a row per term and a column per labelled row, cell after cell
    rows: list[np.ndarray]  # each cell's
    sampled: list[np.ndarray]  # the columns of `bins` that each cell trains on; -1 pads its words
    picked: list[np.ndarray]  # those columns
    above: list[np.ndarray]  # and the same as bits

    @staticmethod
    def prepare(problem: Problem, sources: list[Source], effort: Effort, each: int) -> "TreeMember":
        if not problem.data.task.continuous:  # a border between classes is sharp, and worth finding
            effort = replace(effort, tried=effort.tried * (3 if effort.leaves > 8 else 1))
        terms, places = term_bank(sources, lambda x: _looks(x)[:each], _MOST_TERMS)
        features = Features(problem, Program(terms), shift=np.zeros(1))
        rows = [problem.rows((cell,)) for cell in range(problem.folds.count)]
        seen = features.at(_evenly(problem.rows(problem.plan.cells), _SORTED)).T
        ramps = RAMP * np.maximum(seen.std(axis=1), [1e-3 * sources[k].sd for k in places])
        thresholds = find_thresholds(np.sort(as_argument(seen, float)), ramps, effort.thresholds)
        thresholds = np.column_stack([thresholds, np.full(len(terms), np.inf)])
        bins = np.empty((len(terms), len(problem.data)), np.uint8)
        for i, block in enumerate(features):
            bins[:, i * CHUNK : (i + 1) * CHUNK] = to_bins(as_argument(block.T, float), thresholds)
        bins = np.take(bins, np.concatenate(rows), axis=1)
        share, sampled = min(effort.rows / len(problem.rows(problem.plan.cells)), 1), []
        for first, own in zip(np.cumsum([0, *map(len, rows)]), rows, strict=False):
            some = _evenly(first + np.arange(len(own)), round(share * len(own)))
            sampled.append(np.pad(some, (0, -len(some) % WORD), constant_values=-1))
        picked = [np.take(bins, own, axis=1) for own in sampled]
        above = [to_bits(own, effort.thresholds + 1) for own in picked]
        owners = np.array([sources[k].position for k in places])
        return TreeMember(
            effort, terms, owners, thresholds, ramps, bins, rows, sampled, picked, above
        )

    def fit(self, problem: Problem, plan: Plan, channels: list[int], near: int | None) -> Fit:
        own = np.flatnonzero(np.isin(self.owners, channels))
        truth = problem.data.scores[np.concatenate(self.rows)] @ problem.directions
        ends = np.cumsum([0, *map(len, self.rows)])
        scores = np.zeros(problem.data.scores.shape)
        seed = problem.seed, *plan.held_out  # outer folds draw anew, so their luck averages out
        for train, test in plan.fits:
            stopping.check()
            splits, values, level = self._boost(truth, train, own, seed)
            for cell in test:
                found = score(self.bins, ends[cell], ends[cell + 1], splits, values)
                scores[self.rows[cell]] = (found + level) @ problem.directions.T
        return Fit([(1.0, self._part(splits, values, level).mixed(problem.directions.T))], scores)

    def _boost(
        self, truth: np.ndarray, cells: Cells, own: np.ndarray, seed: tuple[int, ...]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        effort, sampled = self.effort, np.concatenate([self.sampled[cell] for cell in cells])
        real = sampled >= 0
        level = truth[sampled[real]].mean(axis=0)
        wanted = slice(None) if len(own) == len(self.terms) else own
        splits, values = boost(
            np.concatenate([self.above[cell][wanted] for cell in cells], axis=2),
            np.concatenate([self.picked[cell][wanted] for cell in cells], axis=1),
            np.isfinite(self.thresholds[own]).sum(axis=1),
            real.view(np.uint8),
            as_argument((truth[sampled] - level).T * real, np.float32),
            effort.trees, effort.leaves, effort.rate, min(effort.tried, 2 * len(own)),
            int(np.clip(_LEAF_SHARE * real.sum(), 3, _LEAF_ROWS)),
            _dice(seed, 2 ** len(sampled).bit_length()),
        )  # fmt: skip
        splits[:, :, 1] = own[splits[:, :, 1]]
        return splits, values, level

    def _part(self, splits: np.ndarray, values: np.ndarray, level: np.ndarray) -> Trees:
        parents, terms, cuts = splits.transpose(2, 0, 1)
        used, columns = np.unique(terms, return_inverse=True)
        # A node that found no split cuts beyond any value, but at a number that JSON can hold.
        thresholds = np.minimum(self.thresholds[terms, cuts], 1e300)
        return Trees(
            Program([self.terms[i] for i in used]),
            values.reshape(-1, len(level)),
            level,
            parents=parents,
            columns=columns.reshape(terms.shape),
            thresholds=thresholds,
            ramps=self.ramps[used],
        )


def _evenly(rows: np.ndarray, most: int) -> np.ndarray:
    """Steps of the golden ratio spread evenly, and keep time with no cycle in the data."""
    if len(rows) <= most:
        return rows
    phases = np.arange(len(rows)) * 0.6180339887498949 % 1
    return rows[phases < max(most, 1) / len(rows)]


@lru_cache(maxsize=16)
def _dice(seed: tuple[int, ...], rows: int) -> np.ndarray:
    return np.random.default_rng(seed).random(2 * rows + 60_013, np.float32)

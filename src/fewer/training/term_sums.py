"""The moments of many terms, summed once, so that a subset only picks rows and columns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewer.data.folds import Plan
from fewer.jit import as_argument, kernel
from fewer.predictor.parts import TermSum
from fewer.predictor.parts.base import CHUNK
from fewer.terms import Program, Term
from fewer.training.model import Fit
from fewer.training.problem import Problem, Spread
from fewer.training.sums import Features, rows_of, sum_moments

_SPANS = 4
_KEEP_BYTES = 96_000_000


@dataclass(frozen=True, eq=False)
class TermSums:
    """All is taken from each term less its `shift`."""

    terms: list[Term]
    shift: np.ndarray
    moments: np.ndarray
    ranges: np.ndarray  # per cell: each term's least value, and its greatest
    blocks: list[np.ndarray]  # the terms' values, kept only while they are small

    @staticmethod
    def compute(problem: Problem, terms: Sequence[Term], spread: Spread) -> "TermSums":
        program, data, chunks = Program(terms), problem.data, len(problem.chunks)
        first = data.table([data.position[r] for r in program.readings], np.arange(len(data))[:256])
        with np.errstate(invalid="ignore", over="ignore"):  # callers look for unsound terms
            shift = program.run(first, data.starts[:256]).mean(axis=0)
        keep = 8 * len(terms) * len(data) < _KEEP_BYTES
        step = max(-(-chunks // _SPANS), 2)
        if max(term.memory for term in terms) > step * CHUNK / 4:
            step = chunks  # run-ups would cost more than working side by side saves
        spans = [range(first, min(first + step, chunks)) for first in range(0, chunks, step)]
        tasks = [(program, shift, span, keep) for span in spans]
        sums, lows, highs, blocks = zip(*spread(_sum, tasks), strict=True)
        ranges = np.stack([np.min(lows, axis=0), np.max(highs, axis=0)], axis=1)
        kept = [block for own in blocks for block in own]
        return TermSums(list(terms), shift, sum(sums[1:], sums[0]), ranges, kept)

    def picked(self, which: np.ndarray) -> np.ndarray:
        """The moments of some of the terms."""
        places = np.concatenate([which, np.arange(len(self.terms), self.moments.shape[1])])
        return self.moments.take(places, axis=1).take(places, axis=2)

    def fit(
        self,
        problem: Problem,
        plan: Plan,
        which: np.ndarray,
        weights: np.ndarray,
        setting: int,
        held: np.ndarray | None = None,
    ) -> Fit:
        """From each fit's weights on `which` terms. `held` terms stay in their training range."""
        terms, shift = [self.terms[i] for i in which], self.shift[which]
        limits = np.full((len(weights), 2, len(which)), np.inf) * [[-1], [1]]
        if held is not None:
            seen = [self.ranges[:, :, which][list(cells)] for cells, _ in plan.fits]
            limits = np.array([(own[:, 0].min(axis=0), own[:, 1].max(axis=0)) for own in seen])
            limits = np.where(held[which], limits, [[-np.inf], [np.inf]]).copy()
            ends = zip(terms, held[which], (limits[-1] + shift).T, strict=True)
            terms = [term.clip(*end) if is_held else term for term, is_held, end in ends]
        scores = self._left_out(problem, plan, which, weights, limits)
        used = np.flatnonzero(weights[-1, :-1].any(axis=1))
        slopes, program = weights[-1, used], Program([terms[k] for k in used])
        part = TermSum(program, slopes, weights[-1, -1] - shift[used] @ slopes)
        return Fit([(1.0, part)], scores, setting)

    def _left_out(
        self,
        problem: Problem,
        plan: Plan,
        which: np.ndarray,
        weights: np.ndarray,
        limits: np.ndarray,
    ) -> np.ndarray:
        """Each cell's scores by the fit that left it out, with its terms held within `limits`."""
        blocks: Iterable[np.ndarray] = self.blocks
        if not self.blocks:
            program = Program([self.terms[i] for i in which])
            blocks, which = (
                Features(problem, program, shift=self.shift[which]).blocks(),
                np.arange(len(which)),
            )
        fit_of = {cell: k for k, (_, test) in enumerate(plan.fits) for cell in test}
        scores, weights = np.zeros(problem.data.scores.shape), as_argument(weights, float)
        for i, block in enumerate(blocks):
            values = as_argument(block.T, float)
            for cell, rows, _ in problem.chunks[i]:
                if (k := fit_of.get(cell)) is not None:
                    at = np.arange(len(block))[rows]
                    found = _weigh(values, at[0], at[-1] + 1, which, weights[k], limits[k])
                    scores[i * CHUNK + at] = found.T[at - at[0]]
        return scores


@kernel
def _weigh(
    values: np.ndarray,
    first: int,
    last: int,
    which: np.ndarray,
    weights: np.ndarray,
    limits: np.ndarray,
) -> np.ndarray:
    """Reads the terms where they lie: copying them out would take longer than the sums do."""
    scores = np.empty((weights.shape[1], last - first))
    for k in range(len(scores)):
        own = scores[k]
        for t in range(len(own)):
            own[t] = weights[-1, k]
        for j in range(len(which)):
            term, weight = values[which[j], first:last], weights[j, k]
            low, high = limits[0, j], limits[1, j]
            for t in range(len(own) if weight else 0):
                own[t] += weight * min(max(term[t], low), high)
    return scores


def _sum(
    problem: Problem, program: Program, shift: np.ndarray, span: range, keep: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[np.ndarray]]:
    """The moments of some chunks, each cell's least and greatest values, and the kept blocks."""
    lows = np.full((problem.folds.count, program.width), np.inf)
    highs, kept = -lows, []

    def noted() -> Iterator[np.ndarray]:
        warm = max(term.memory for term in program.terms)
        blocks = Features(problem, program, shift=shift).blocks(span, warm)
        for i, block in zip(span, blocks, strict=True):
            for cell, rows, _ in problem.chunks[i]:
                own = rows_of(block, rows)
                lows[cell] = np.minimum(lows[cell], own.min(axis=0))
                highs[cell] = np.maximum(highs[cell], own.max(axis=0))
            if keep:
                kept.append(block)
            yield block

    with np.errstate(invalid="ignore", over="ignore"):
        return sum_moments(problem, span, noted()), lows, highs, kept

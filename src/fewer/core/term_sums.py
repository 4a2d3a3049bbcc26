"""The moments of many terms, summed once, so that a subset only picks rows and columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewer.core.moments import Sheet, predict_left_out
from fewer.core.problem import Problem, Spread
from fewer.data.folds import Plan
from fewer.fitted.parts import CHUNK, Readout
from fewer.terms import Program, Term

_SPANS = 4
_KEEP_BYTES = 64_000_000


@dataclass(frozen=True, eq=False)
class TermSums:
    terms: list[Term]
    moments: np.ndarray
    shift: np.ndarray
    values: np.ndarray | None  # a row per term, less its shift; kept only while small

    @staticmethod
    def compute(problem: Problem, terms: Sequence[Term], spread: Spread) -> "TermSums":
        program, data, chunks = Program(terms), problem.data, len(problem.pieces)
        first = data.table([data.position[r] for r in program.readings], np.arange(len(data))[:256])
        shift = program.run(first, data.starts[:256]).mean(axis=0)
        keep = 8 * len(terms) * len(data) < _KEEP_BYTES
        step = max(-(-chunks // _SPANS), 4)
        spans = [range(first, min(first + step, chunks)) for first in range(0, chunks, step)]
        sums, blocks = zip(*spread(_sum, [(program, shift, s, keep) for s in spans]), strict=True)
        values = np.hstack([block.T for own in blocks for block in own]) if keep else None
        return TermSums(list(terms), sum(sums[1:], sums[0]), shift, values)

    def picked(self, which: np.ndarray) -> np.ndarray:
        """The moments of some of the terms."""
        places = np.concatenate([which, np.arange(len(self.terms), self.moments.shape[1])])
        return np.ascontiguousarray(self.moments[:, places[:, None], places])

    def readout(self, which: np.ndarray, weights: np.ndarray) -> Readout:
        slopes = weights[:-1].copy()
        program = Program([self.terms[i] for i in which])
        return Readout(program, slopes, weights[-1] - self.shift[which] @ slopes)

    def predict(
        self, problem: Problem, plan: Plan, which: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Predict each cell with the `weights` of the fit that left it out."""
        if self.values is None:
            program = Program([self.terms[i] for i in which])
            return Sheet(problem, program, self.shift[which]).predict(plan, weights)
        starts = range(0, len(problem.data), CHUNK)
        blocks = (self.values[which, start : start + CHUNK].T for start in starts)
        return predict_left_out(problem, plan, blocks, weights)


def _sum(problem: Problem, program: Program, shift: Any, span: range, keep: bool) -> Any:
    sheet = Sheet(problem, program, shift, keep)
    with np.errstate(invalid="ignore", over="ignore"):  # the caller looks for unsound terms
        return sheet.moments(span, warm=max(term.memory for term in program.terms)), sheet.kept

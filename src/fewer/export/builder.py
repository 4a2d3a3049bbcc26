"""What the handlers of all kinds of parts share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewer.errors import InputError
from fewer.export.frames import GRAIN, ONE
from fewer.export.instructions import Instructions
from fewer.export.section import FLOAT, Code, Constants, Field, Section, Values, whole
from fewer.terms import Term

# SDs from its centre at which an integer's standardised term stops, unless training saw a reading
# further out. With 16 bits, that leaves a thousandth of an SD.
_REACH = 32
_MOST_COUNTS = 2**15 - 1
_STANDARDISING = Code(100, 110, 250, 280)
_SUM = Code(80, 90, 200, 230)


class Weights(NamedTuple):
    """For `weigh` in C: a row for each number that is weighed, and a column for each score."""

    rows: np.ndarray
    factors: np.ndarray  # what one count of each integer sum is worth

    def weigh(self, numbers: np.ndarray) -> np.ndarray:
        """The scores that integer arithmetic gives."""
        counts = [np.rint(numbers * (column / ONE / GRAIN)).sum(axis=1) for column in self.rows.T]
        return GRAIN * np.column_stack(counts) * self.factors


@dataclass(frozen=True)
class Standardised:
    """Some terms, as a part's units see them: `counts` times (term - centre) / spread."""

    first: int  # its place in the shared tables
    terms: Sequence[Term]
    centre: np.ndarray
    spread: np.ndarray
    counts: float

    def rounded(self, values: Values) -> np.ndarray:
        z = (np.column_stack([values[term] for term in self.terms]) - self.centre) / self.spread
        return whole(z * self.counts, np.int16).astype(np.int64)


class Builder:
    def __init__(self, instructions: Instructions, scores: int) -> None:
        self.instructions, self.integer, self.scores = instructions, instructions.integer, scores
        self.intercept = np.zeros(scores)
        self._summed: dict[int, tuple[Term, np.ndarray]] = {}  # for a slot, its term and weights
        self._standardised: list[Standardised] = []

    def add_terms(self, terms: Sequence[Term], weights: np.ndarray) -> None:
        """Add weighted terms to the scores. All parts' share one sum."""
        for term, row in zip(terms, weights, strict=True):
            if row.any():
                slot, (offset, scale) = self.instructions.slot(term), self.instructions.frame(term)
                self.intercept += offset * row
                first, before = self._summed.get(slot, (term, 0))
                self._summed[slot] = first, before + scale * row

    def weights(self, weights: np.ndarray, greatest: np.ndarray | float) -> Weights:
        """Weights for numbers up to `greatest`, scaled so that no sum of integers can overflow."""
        if not self.integer:
            return Weights(weights, np.zeros(0))
        sizes = np.abs(weights)
        worst = np.maximum((sizes.T * greatest).sum(axis=1), ONE * sizes.max(axis=0))
        factors = worst / (1.9 * ONE)  # 32 bits end at 2, and the rest is for rounding errors
        # A score without weights keeps a factor of 0, which also clears what products round to.
        return Weights(whole(weights / np.where(factors, factors, 1) * ONE, np.int32), factors)

    def most_counts(self, terms: Sequence[Term], centre: np.ndarray, spread: np.ndarray) -> float:
        """How finely 16 bits can hold these terms, in counts per spread."""
        if not self.integer:
            return 1.0
        usual, worst = self.instructions.usual, self.instructions.worst
        ends = np.abs(np.array([worst.of(term) for term in terms]).T - centre) / spread
        seen = np.abs(np.array([usual.of(term) for term in terms]).T - centre) / spread
        plain = [all(node.op != "difference" for node in term.nodes) for term in terms]
        return _MOST_COUNTS / min(ends.max() or 1, seen[:, plain].max(initial=_REACH))

    def standardise(
        self,
        terms: Sequence[Term],
        centre: np.ndarray,
        spread: np.ndarray,
        counts: float,
        heaviest: float,
    ) -> Standardised:
        """`heaviest` is the greatest sum of the sizes of one unit's weights for these terms."""
        if self.integer and heaviest * _MOST_COUNTS > 1.5 * ONE:
            raise InputError(f"Units of {len(terms):,} terms are too wide for integers.")
        for known in self._standardised:
            same = known.terms == terms and known.counts == counts
            if same and np.array_equal([known.centre, known.spread], [centre, spread]):
                return known
        for term in terms:
            self.instructions.slot(term)
        first = sum(len(known.terms) for known in self._standardised)
        self._standardised.append(Standardised(first, terms, centre, spread, counts))
        return self._standardised[-1]

    def sections(self) -> list[Section]:
        """Call this after every handler."""
        return [
            *([self._standardising()] if self._standardised else []),
            *([self._sum()] if self._summed else []),
        ]

    def _standardising(self) -> Section:
        instructions, rows = self.instructions, []
        slots = [[instructions.slot(term) for term in each.terms] for each in self._standardised]
        for each in self._standardised:
            for term, centre, spread in zip(each.terms, each.centre, each.spread, strict=True):
                frame = instructions.frame(term)
                rows.append((frame.stored(centre), frame.scale / spread * each.counts))
        # Integers are multiplied with bits to spare: a byte, unless the product could overflow.
        spare = min(math.floor(math.log2(ONE / 2 / max(abs(factor) for _, factor in rows))), 8)
        if self.integer and spare < 0:
            raise InputError("A term's range is too wide for its spread to be told in integers.")
        unit = 2**spare / ONE if self.integer else 1
        numbers = [instructions.numbers([centre, unit * factor]) for centre, factor in rows]
        return Section(
            '{% include "units.c.jinja" %}',
            code=[_STANDARDISING],
            operations=2 * len(rows),
            facts={"widest": max(map(len, slots)), "spare": spare},
            tables=[
                Constants.of_indices("standard_slots", "The terms that drive units.", slots),
                Constants(
                    "standard_rows", "Each one's centre and factor.", instructions.dtype, numbers
                ),
            ],
            state=[Field("standard", self.narrow, max(map(len, slots)))],
        )

    @property
    def narrow(self) -> np.dtype:
        """The type of what units see and give."""
        return np.dtype(np.int16 if self.integer else np.float32)

    def _sum(self) -> Section:
        terms, rows = zip(*self._summed.values(), strict=True)
        weights = self.weights(np.array(rows) / (ONE if self.integer else 1), ONE)
        frames = [self.instructions.frame(term) for term in terms]

        def twin(values: Values, starts: np.ndarray) -> np.ndarray:
            stored = [(values[t] - f.offset) / f.scale for t, f in zip(terms, frames, strict=True)]
            return weights.weigh(ONE * np.column_stack(stored))

        return Section(
            '{% include "sum.c.jinja" %}',
            code=[_SUM],
            operations=(2 if self.integer else 5) * weights.rows.size,
            call="add_terms",
            tables=[
                Constants.of_indices(
                    "summed_slots", "The terms that are weighed.", [[*self._summed]]
                ),
                Constants("term_weights", "", self.instructions.dtype, list(weights.rows), terms),
                Constants("term_factors", "", FLOAT, [weights.factors]),
            ],
            twin=twin,
        )

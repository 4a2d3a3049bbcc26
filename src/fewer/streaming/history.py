"""The latest readings, and the terms' values on them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fewer.terms import Program, Term

_NEAR = 256  # rows; only the lags of a long period reach further
_GOING_ON = np.zeros(1, bool)


class History:
    """Evaluates `terms` row by row, going on from `table`, the rows so far.

    No term looks back without limit, so the latest rows are all the state there is.
    """

    def __init__(self, terms: Sequence[Term], readings: Sequence[Term], table: np.ndarray) -> None:
        self.terms, self.readings = tuple(terms), tuple(readings)
        depths = np.array([term.memory for term in terms])
        self._ring = np.empty((depths.max() + 1, len(readings)))
        table = table[-len(self._ring) :]
        self._ring[: len(table)], self._rows = table, len(table)
        # A tape is as long for every term as for the deepest, so deep terms get their own.
        self._parts = []
        for places in (np.flatnonzero(depths <= _NEAR), np.flatnonzero(depths > _NEAR)):
            if len(places):
                program = Program([terms[place] for place in places.tolist()], readings)
                tape = program.tape()
                program.run(table[-depths[places].max() - 1 :], tape=tape)
                self._parts.append((places, program, tape))

    def advance(self, readings: Sequence[float], out: np.ndarray) -> None:
        """Take in a row, and write its terms' values to `out`."""
        place = self._rows % len(self._ring)
        self._ring[place] = readings
        row, starts = self._ring[place : place + 1], _GOING_ON if self._rows else None
        for places, program, tape in self._parts:
            out[places] = program.run(row, starts, tape)[0]
        self._rows += 1

    def widened(self, terms: Sequence[Term], first: dict[Term, float]) -> History:
        """With more terms, on more readings, whose `first` values count as having always held."""
        table = self.table()
        table = np.hstack([table, np.tile([*first.values()], (len(table), 1))])
        return History([*self.terms, *terms], [*self.readings, *first], table)

    def table(self) -> np.ndarray:
        """The rows that terms still depend on, oldest first."""
        rows = np.arange(max(self._rows - len(self._ring), 0), self._rows)
        return self._ring[rows % len(self._ring)]

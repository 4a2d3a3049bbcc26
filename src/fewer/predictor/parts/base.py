"""What every kind of part can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar, NamedTuple, Self

import numpy as np

from fewer.jit import as_argument, lean_kernel
from fewer.storage import Content
from fewer.terms import Program, Term

CHUNK = 2048  # rows whose features are in memory at once
Change = tuple[list[int], np.ndarray]  # the positions of some columns, and what to add to them
Stage = Callable[[], object]


class StepArrays(NamedTuple):
    """The arrays of a live step, which hold one row after another."""

    terms: np.ndarray
    starts: np.ndarray
    memory: np.ndarray
    scores: np.ndarray


def term_blocks(
    program: Program, values: np.ndarray, columns: Sequence[int], starts: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The terms of the readings in `values[:, columns]` and their `starts`, a chunk at a time."""
    tape, picked = program.tape(), np.array(columns, np.intp)
    for row in range(0, len(values), CHUNK):
        table, fresh = np.take(values[row : row + CHUNK], picked, axis=1), starts[row : row + CHUNK]
        yield table if program.plain else program.run(table, fresh, tape), fresh


def thin_product(table: np.ndarray, thin: np.ndarray) -> np.ndarray:
    """`table @ thin` in the table's precision. With a few columns, one by one is faster."""
    if thin.shape[1] > 3:
        return table @ thin.astype(table.dtype)
    return (table @ np.ascontiguousarray(thin.T, table.dtype)[:, :, None])[:, :, 0].T


@dataclass(frozen=True, eq=False)
class Part(ABC):
    """Makes features of some terms, and weighs them into scores: the standardised targets."""

    kind: ClassVar[str]  # its name in a model file

    program: Program  # the terms that it reads
    weights: np.ndarray  # a row per feature and a column per score
    intercept: np.ndarray

    @property
    def readings(self) -> tuple[Term, ...]:
        return self.program.readings

    def start(self) -> np.ndarray:
        """What the part itself remembers from row to row, beyond what its terms do."""
        return np.zeros(0, np.float32)

    @abstractmethod
    def run(self, values: np.ndarray, starts: np.ndarray, memory: np.ndarray) -> np.ndarray:
        """The scores for these rows of its terms' values, going on from `memory`."""

    def stepper(self, row: StepArrays, weight: float) -> list[Stage]:
        """Calls that add to the row's scores its own, times `weight`.

        A kind may bind kernels instead, which spares a live step NumPy's cost for each call.
        """
        terms, starts, memory, scores = row
        return [lambda: np.add(scores, weight * self.run(terms[None], starts, memory)[0], scores)]

    def _readout(self, weight: float) -> tuple[np.ndarray, np.ndarray]:
        """The weights, a row for each score, and the intercept, as `add_readout` takes them."""
        return as_argument(weight * self.weights.T, np.float64), weight * self.intercept

    def remembered(self, memory: np.ndarray) -> np.ndarray:
        """The numbers of `memory` that a live state stores."""
        return memory.ravel()

    def recall(self, memory: np.ndarray, remembered: np.ndarray) -> None:
        memory[...] = remembered.reshape(memory.shape)

    def predict(self, table: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """The scores for whole recordings, from a column for each of `readings`."""
        memory = self.start()
        blocks = term_blocks(self.program, table, range(table.shape[1]), starts)
        return np.concatenate([self.run(values, fresh, memory) for values, fresh in blocks])

    def effects(self, table: np.ndarray, starts: np.ndarray, changes: list[Change]) -> np.ndarray:
        """How each change to the readings, by itself, moves the scores. None share a column."""
        if self.program.plain:
            return np.array(list(self._effects(table, starts, iter(changes))))
        values, changed = self.program.run(table, starts), table.copy()
        for which, added in changes:
            changed[:, which] += added
        together = self.program.run(changed, starts) - values
        moved = (self._moved_terms(table, values, together, starts, change) for change in changes)
        return np.array(list(self._effects(values, starts, moved)))

    def _moved_terms(
        self,
        table: np.ndarray,
        values: np.ndarray,
        together: np.ndarray,
        starts: np.ndarray,
        change: Change,
    ) -> Change:
        """A term of one reading moves as it does under all changes `together`. Others run again."""
        (which, added), terms = change, self.program.terms
        users = sorted({i for column in which for i in self.program.users[column]})
        moves = together[:, users]
        if mixed := [k for k, i in enumerate(users) if len(terms[i].readings) > 1]:
            program = _program_of(tuple(terms[users[k]] for k in mixed))
            after = table.copy()
            after[:, which] += added
            own = np.take(after, [self.program.columns[r] for r in program.readings], axis=1)
            moves[:, mixed] = program.run(own, starts) - values[:, [users[k] for k in mixed]]
        return users, moves

    def _effects(
        self, values: np.ndarray, starts: np.ndarray, changes: Iterator[Change]
    ) -> Iterator[np.ndarray]:
        """The same for changes to the terms. A kind may know a quicker way than this."""
        before = self.run(values, starts, self.start())
        for which, added in changes:
            changed = values.copy(order="K")
            changed[:, which] += added
            yield self.run(changed, starts, self.start()) - before

    def factors(self) -> tuple[np.ndarray, np.ndarray]:
        """The weights as a product. A fit on more rows keeps the first, and finds the second."""
        return np.eye(len(self.weights)), self.weights

    def widened(self, scores: Sequence[int], count: int) -> Self:
        """The part as the source of some of `count` scores, adding nothing to the others."""
        return self.mixed(np.eye(count)[list(scores)])

    def mixed(self, shares: np.ndarray) -> Self:
        """The part whose scores are this one's times a matrix."""
        return replace(self, weights=self.weights @ shares, intercept=self.intercept @ shares)

    def local_gains(self) -> np.ndarray | None:
        """The ESNigma paper's gain of each term for each score, if the kind has one."""
        return None

    def to_data(self) -> Content:
        return {
            "kind": self.kind,
            "terms": [term.to_data() for term in self.program.terms],
            "readout": self.weights.tolist(),
            "intercept": self.intercept.tolist(),
        } | self._own_data()

    @classmethod
    def from_data(cls, data: Content, scores: int) -> Self:
        """Kernels check no bounds, so each kind checks its arrays' shapes and indices here."""
        return cls._from_own_data(
            data,
            Program([Term.from_data(term) for term in data["terms"]]),
            np.array(data["readout"], float).reshape(-1, scores),
            np.array(data["intercept"], float).reshape(scores),
        )

    @abstractmethod
    def _own_data(self) -> Content:
        """What the kind stores besides its terms and its readout."""

    @classmethod
    @abstractmethod
    def _from_own_data(
        cls, data: Content, program: Program, weights: np.ndarray, intercept: np.ndarray
    ) -> Self: ...


@lean_kernel
def add_readout(
    weights: np.ndarray, intercept: np.ndarray, features: np.ndarray, scores: np.ndarray
) -> None:
    for k in range(len(scores)):
        total = intercept[k]
        for i in range(len(features)):
            total += weights[k, i] * features[i]
        scores[k] += total


def check_features(weights: np.ndarray, count: int) -> None:
    if len(weights) != count:
        raise ValueError(f"a part has {count} features, but weights for {len(weights)}")


@lru_cache(maxsize=1024)
def _program_of(terms: tuple[Term, ...]) -> Program:
    return Program(terms)

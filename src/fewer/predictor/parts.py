"""A model is a sum of parts. Each gives standardised targets from a table of its readings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from fewer.predictor.network import Network
from fewer.terms import Program, Term

CHUNK = 2048  # rows whose features are in memory at once
Features = Network | Program
Change = tuple[list[int], np.ndarray]  # positions among a part's readings, and what to add


def blocks(
    features: Features, values: np.ndarray, columns: Sequence[int], starts: np.ndarray
) -> Iterator[np.ndarray]:
    """The features of `values[:, columns]`, a chunk of rows at a time."""
    tape: Any = features.tape()
    picked = np.array(columns, np.intp)
    for row in range(0, len(values), CHUNK):
        rows = slice(row, row + CHUNK)
        yield features.run(np.take(values[rows], picked, axis=1), starts[rows], tape)


def thin_product(table: np.ndarray, thin: np.ndarray) -> np.ndarray:
    """`table @ thin` in the table's precision. With so few columns, one by one is faster."""
    return (table @ np.ascontiguousarray(thin.T, table.dtype)[:, :, None])[:, :, 0].T


class Part(Protocol):
    @property
    def readings(self) -> tuple[Term, ...]: ...

    def predict(self, table: np.ndarray, starts: np.ndarray) -> np.ndarray: ...

    def effects(self, table: np.ndarray, starts: np.ndarray, changes: list[Change]) -> np.ndarray:
        """How each change, by itself, moves the predictions."""


@dataclass(frozen=True, eq=False)
class Readout:
    """A linear model over a network's states, or over terms."""

    features: Features
    weights: np.ndarray  # a row per feature and a column per target
    intercept: np.ndarray

    @property
    def readings(self) -> tuple[Term, ...]:
        return self.features.readings

    def predict(self, table: np.ndarray, starts: np.ndarray) -> np.ndarray:
        chunks = blocks(self.features, table, range(table.shape[1]), starts)
        return np.concatenate([block @ self.weights for block in chunks]) + self.intercept

    def effects(self, table: np.ndarray, starts: np.ndarray, changes: list[Change]) -> np.ndarray:
        if isinstance(self.features, Network):
            network, weights = self.features, self.weights.astype(np.float32)
            drive = network.drive(table)
            unchanged: Change = ([], table[:, :0])
            before, *after = (
                thin_product(network.run_changed(drive, *change, starts), weights)
                for change in [unchanged, *changes]
            )
            return np.array(after) - before
        return np.array([self._term_effect(table, starts, *change) for change in changes])

    def _term_effect(
        self, table: np.ndarray, starts: np.ndarray, which: list[int], change: np.ndarray
    ) -> np.ndarray:
        """Computes only the terms that the change reaches."""
        assert isinstance(self.features, Program)
        users = sorted({i for column in which for i in self.features.users[column]})
        program = program_of(tuple(self.features.terms[i] for i in users))
        columns = [self.features.columns[reading] for reading in program.readings]
        before = np.take(table, columns, axis=1)
        after = before.copy()
        after[:, [columns.index(column) for column in which]] += change
        return (program.run(after, starts) - program.run(before, starts)) @ self.weights[users]


@lru_cache(maxsize=1024)
def program_of(terms: tuple[Term, ...]) -> Program:
    return Program(terms)


@dataclass(frozen=True, eq=False)
class Foreign:
    """Fitted scikit-learn regressors, each giving one or more of the targets."""

    readings: tuple[Term, ...]
    regressors: list[Any]
    target_mean: np.ndarray
    target_sd: np.ndarray

    def predict(self, table: np.ndarray, starts: np.ndarray) -> np.ndarray:
        targets = np.column_stack([regressor.predict(table) for regressor in self.regressors])
        return (targets - self.target_mean) / self.target_sd

    def effects(self, table: np.ndarray, starts: np.ndarray, changes: list[Change]) -> np.ndarray:
        def changed(which: list[int], change: np.ndarray) -> np.ndarray:
            copy = table.copy()
            copy[:, which] += change
            return self.predict(copy, starts)

        return np.array([changed(*change) for change in changes]) - self.predict(table, starts)

"""A weighted sum of terms."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewer.jit import bound
from fewer.predictor.parts.base import Change, Part, Stage, StepArrays, add_readout, check_features
from fewer.storage import Content
from fewer.terms import Program


@dataclass(frozen=True, eq=False)
class TermSum(Part):
    kind = "terms"

    def run(self, values: np.ndarray, starts: np.ndarray, memory: np.ndarray) -> np.ndarray:
        return values @ self.weights + self.intercept

    def stepper(self, row: StepArrays, weight: float) -> list[Stage]:
        return [bound(add_readout, *self._readout(weight), row.terms, row.scores)]

    def _effects(
        self, values: np.ndarray, starts: np.ndarray, changes: Iterator[Change]
    ) -> Iterator[np.ndarray]:
        return (added @ self.weights[which] for which, added in changes)

    def _own_data(self) -> Content:
        return {}

    @classmethod
    def _from_own_data(
        cls, data: Content, program: Program, weights: np.ndarray, intercept: np.ndarray
    ) -> Self:
        check_features(weights, program.width)
        return cls(program, weights, intercept)

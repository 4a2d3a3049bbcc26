"""One trained layer of rectified units over terms, with a linear bypass."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fewer.jit import as_argument, bound, lean_kernel
from fewer.predictor.parts.base import Part, Stage, StepArrays, add_readout, check_features
from fewer.storage import Content
from fewer.terms import Program


@dataclass(frozen=True, eq=False)
class Layer(Part):
    """With z = (terms - centre) / spread, the features are max(gains*(z @ input_weights) + bias, 0)
    and then z itself. The input weights are whole numbers of one byte, as a network's are.
    """

    kind = "layer"

    centre: np.ndarray
    spread: np.ndarray
    input_weights: np.ndarray  # a row per term and a column per unit
    gains: np.ndarray
    bias: np.ndarray

    @property
    def units(self) -> int:
        return len(self.bias)

    @cached_property
    def _inward(self) -> np.ndarray:
        return self.input_weights * self.gains

    def run(self, values: np.ndarray, starts: np.ndarray, memory: np.ndarray) -> np.ndarray:
        z = (values - self.centre) / self.spread
        hidden = np.maximum(z @ self._inward + self.bias, 0)
        return hidden @ self.weights[: self.units] + z @ self.weights[self.units :] + self.intercept

    def stepper(self, row: StepArrays, weight: float) -> list[Stage]:
        constants = np.concatenate([self.centre, 1 / self.spread, self.bias])
        own = constants, as_argument(self._inward, np.float64), *self._readout(weight)
        return [bound(_step, *own, np.zeros(len(self.weights)), row.terms, row.scores)]

    def _own_data(self) -> Content:
        return {
            "centre": self.centre.tolist(),
            "spread": self.spread.tolist(),
            "input_weights": self.input_weights.tolist(),
            "gains": self.gains.tolist(),
            "bias": self.bias.tolist(),
        }

    @classmethod
    def _from_own_data(
        cls, data: Content, program: Program, weights: np.ndarray, intercept: np.ndarray
    ) -> Self:
        width, units = program.width, len(data["bias"])
        check_features(weights, units + width)
        return cls(
            program,
            weights,
            intercept,
            centre=np.array(data["centre"], float).reshape(width),
            spread=np.array(data["spread"], float).reshape(width),
            input_weights=np.array(data["input_weights"], np.int8).reshape(width, units),
            gains=np.array(data["gains"], float).reshape(units),
            bias=np.array(data["bias"], float).reshape(units),
        )


@lean_kernel
def _step(
    constants: np.ndarray,
    inward: np.ndarray,
    weights: np.ndarray,
    intercept: np.ndarray,
    features: np.ndarray,
    terms: np.ndarray,
    scores: np.ndarray,
) -> None:
    width, units = inward.shape
    for j in range(units):
        features[j] = constants[2 * width + j]
    for i in range(width):
        z = features[units + i] = (terms[i] - constants[i]) * constants[width + i]
        for j in range(units):
            features[j] += z * inward[i, j]
    for j in range(units):
        features[j] = max(features[j], 0.0)
    add_readout(weights, intercept, features, scores)

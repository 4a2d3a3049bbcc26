"""A linear readout of an echo state network, which the part's terms drive."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewer.jit import bound
from fewer.predictor.network import DIAGONALS, Network
from fewer.predictor.parts.base import (
    Change,
    Part,
    Stage,
    StepArrays,
    add_readout,
    check_features,
    thin_product,
)
from fewer.storage import Content
from fewer.terms import Program

_MOST_SETTLING = 1000


@dataclass(frozen=True, eq=False)
class NetworkReadout(Part):
    kind = "network"

    network: Network

    def start(self) -> np.ndarray:
        return self.network.tape()

    def run(self, values: np.ndarray, starts: np.ndarray, memory: np.ndarray) -> np.ndarray:
        return self.network.run(values, starts, memory) @ self.weights + self.intercept

    def stepper(self, row: StepArrays, weight: float) -> list[Stage]:
        run, states = self.network.stepper(row.terms[None], row.starts, row.memory)
        return [run, bound(add_readout, *self._readout(weight), states, row.scores)]

    def remembered(self, memory: np.ndarray) -> np.ndarray:
        return memory[: self.network.units]

    def recall(self, memory: np.ndarray, remembered: np.ndarray) -> None:
        memory[: 2 * self.network.units] = np.tile(remembered, 2)

    def _effects(
        self, values: np.ndarray, starts: np.ndarray, changes: Iterator[Change]
    ) -> Iterator[np.ndarray]:
        network, weights = self.network, self.weights.astype(np.float32)
        drive = network.drive(values)
        before = thin_product(network.run_changed(drive, [], values[:, :0], starts), weights)
        for which, added in changes:
            yield thin_product(network.run_changed(drive, which, added, starts), weights) - before

    def local_gains(self) -> np.ndarray:
        return self.network.local_gains(self.weights)

    def _own_data(self) -> Content:
        network = self.network
        return {
            "centre": network.centre.tolist(),
            "spread": network.spread.tolist(),
            "input_weights": network.input_weights.tolist(),
            "gain": float(network.gain),
            "shifts": network.shifts.tolist(),
            "diagonals": network.diagonals.tolist(),
            "bias": network.bias.tolist(),
            "leak": network.leak.tolist(),
            "settling": network.settling,
        }

    @classmethod
    def _from_own_data(
        cls, data: Content, program: Program, weights: np.ndarray, intercept: np.ndarray
    ) -> Self:
        width, units, shifts = program.width, len(data["bias"]), np.array(data["shifts"], np.int64)
        if len(shifts) > DIAGONALS or not ((shifts >= 0) & (shifts < units)).all():
            raise ValueError("a shift lies outside the network")
        if not 1 <= data["settling"] <= _MOST_SETTLING:
            raise ValueError("a network settles in no steps, or in far too many")
        check_features(weights, units)
        network = Network(
            centre=np.array(data["centre"], float).reshape(width),
            spread=np.array(data["spread"], float).reshape(width),
            input_weights=np.array(data["input_weights"], np.int8).reshape(width, units),
            gain=float(data["gain"]),
            shifts=shifts,
            diagonals=np.array(data["diagonals"], np.float32).reshape(len(shifts), units),
            bias=np.array(data["bias"], np.float32).reshape(units),
            leak=np.array(data["leak"], np.float32).reshape(units),
            settling=int(data["settling"]),
        )
        return cls(program, weights, intercept, network)

"""A nonlinear state-space model: a few states, which the terms and a layer of units move."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fewer.jit import as_argument, bound, lean_kernel
from fewer.linalg.lanes import LANES, greatest, least, load, store, zeros
from fewer.predictor.parts.base import Part, Stage, StepArrays, add_readout, check_features
from fewer.storage import Content
from fewer.terms import Program

_WIDE = LANES // 2  # float64 numbers in a lane


class Equations(NamedTuple):
    """With u for the standardised terms, a row's features are v = (1, x, u, h), where

        h = squash(inward @ (1, x, u)),   and the next x = clip(x + change @ v, *limits).

    A recording begins at x = clip(first @ (1, u), *limits). So no readings can take a state beyond
    its limits, though it may integrate. `squash` is (3c - c**3) / 2 of c = clip(drive, -1, 1).
    """

    inward: np.ndarray  # a row for each unit
    change: np.ndarray  # a row for each state
    first: np.ndarray
    limits: np.ndarray  # the states' floors, then their caps

    def packed(self) -> tuple[np.ndarray, ...]:
        """As `simulate` takes them, with room for one row's features."""
        room = np.zeros(self.change.shape[1] + _WIDE)
        first, limits = as_argument(self.first, np.float64), as_argument(self.limits, np.float64)
        return in_lanes(self.inward), in_lanes(self.change), first, limits, room


def in_lanes(weights: np.ndarray) -> np.ndarray:
    """Transposed, and with zeros that fill each row's last lane."""
    packed = np.zeros((weights.shape[1], len(weights) + -len(weights) % _WIDE))
    packed[:, : len(weights)] = weights.T
    return packed


@dataclass(frozen=True, eq=False)
class StateReadout(Part):
    """Its features are those of its equations, without the one."""

    kind = "state_space"

    centre: np.ndarray
    spread: np.ndarray
    equations: Equations

    def start(self) -> np.ndarray:
        """The next row's states."""
        return np.zeros(len(self.equations.change))

    @cached_property
    def _packed(self) -> tuple[np.ndarray, ...]:
        return self.equations.packed()[:-1]

    def _arguments(self, rows: int) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
        width = len(self.weights) + 1
        own = np.zeros(width + _WIDE), np.zeros((0, 0))
        return (*self._packed, *own), np.empty((rows, width))

    def run(self, values: np.ndarray, starts: np.ndarray, memory: np.ndarray) -> np.ndarray:
        constants, features = self._arguments(len(values))
        readings = as_argument((values - self.centre) / self.spread, np.float64)
        simulate(*constants, readings, as_argument(starts, bool), memory, features)
        return features[:, 1:] @ self.weights + self.intercept

    def stepper(self, row: StepArrays, weight: float) -> list[Stage]:
        (constants, features), readings = self._arguments(1), np.zeros((1, self.program.width))
        return [
            bound(_standardise, self.centre, self.spread, row.terms, readings[0]),
            bound(simulate, *constants, readings, row.starts, row.memory, features),
            bound(add_readout, *self._readout(weight), features[0, 1:], row.scores),
        ]

    def _own_data(self) -> Content:
        equations = self.equations
        return {
            "centre": self.centre.tolist(),
            "spread": self.spread.tolist(),
            "inward": equations.inward.tolist(),
            "change": equations.change.tolist(),
            "first": equations.first.tolist(),
            "limits": equations.limits.tolist(),
        }

    @classmethod
    def _from_own_data(
        cls, data: Content, program: Program, weights: np.ndarray, intercept: np.ndarray
    ) -> Self:
        terms, states, units = program.width, len(data["change"]), len(data["inward"])
        check_features(weights, states + terms + units)
        equations = Equations(
            inward=np.array(data["inward"], float).reshape(units, 1 + states + terms),
            change=np.array(data["change"], float).reshape(states, 1 + len(weights)),
            first=np.array(data["first"], float).reshape(states, 1 + terms),
            limits=np.array(data["limits"], float).reshape(2, states),
        )
        if not (states and terms and (equations.limits[0] < equations.limits[1]).all()):
            raise ValueError("a state-space model needs terms, and states with room to move")
        centre, spread = (np.array(data[key], float).reshape(terms) for key in ("centre", "spread"))
        return cls(program, weights, intercept, centre, spread, equations)


@lean_kernel
def _standardise(
    centre: np.ndarray, spread: np.ndarray, terms: np.ndarray, readings: np.ndarray
) -> None:
    for i in range(len(terms)):
        readings[i] = (terms[i] - centre[i]) / spread[i]


@lean_kernel
def simulate(
    inward: np.ndarray,
    change: np.ndarray,
    first: np.ndarray,
    limits: np.ndarray,
    row: np.ndarray,
    offsets: np.ndarray,
    readings: np.ndarray,
    starts: np.ndarray,
    state: np.ndarray,
    features: np.ndarray,
) -> None:
    """Fills `features`. In training, `offsets` has a row to add to each recording's first state."""
    states, terms, recording = len(state), readings.shape[1], 0
    seen, width = 1 + states + terms, features.shape[1]
    row[0] = 1.0
    for t in range(len(readings)):
        if starts[t]:
            for k in range(states):
                x = first[k, 0] + (offsets[recording, k] if len(offsets) else 0.0)
                for i in range(terms):
                    x += first[k, 1 + i] * readings[t, i]
                state[k] = min(max(x, limits[0, k]), limits[1, k])
            recording += 1
        for k in range(states):
            row[1 + k] = state[k]
        for i in range(terms):
            row[1 + states + i] = readings[t, i]
        for j in range(0, inward.shape[1], _WIDE):
            drive = zeros(row)
            for i in range(seen):
                drive = drive + row[i] * load(inward, i * inward.shape[1] + j)
            drive = least(greatest(drive, -1.0), 1.0)
            store(row, seen + j, drive * (1.5 - 0.5 * drive * drive))
        for i in range(width):
            features[t, i] = row[i]
        for j in range(0, states, _WIDE):
            step = zeros(row)
            for i in range(width):
                step = step + row[i] * load(change, i * change.shape[1] + j)
            store(row, width, step)
            for k in range(j, min(j + _WIDE, states)):
                state[k] = min(max(state[k] + row[width + k - j], limits[0, k]), limits[1, k])

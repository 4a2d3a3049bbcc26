"""A state-space model while it is identified, and the changes of form that keep its output."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewer.predictor.parts.state_space import Equations, simulate

NO_LIMIT = 1e3  # SDs. Only a trial step that has gone astray gets so far
_NO_OFFSETS = np.zeros((0, 0))


@dataclass(frozen=True, eq=False)
class System:
    """`matrix` has a column for each feature of its `Equations`. Its rows are the units' drives,
    the states' changes, and the scores."""

    inputs: tuple[int, ...]  # places among the sources that it was offered
    matrix: np.ndarray
    first: np.ndarray
    limits: np.ndarray
    affine: bool = False  # whether the inputs act in proportion, as forces and flows do

    @classmethod
    def linear(cls, inputs: tuple[int, ...], A: np.ndarray, B: np.ndarray, scores: int) -> Self:
        """The next x is A x + B u, and the scores are still zero."""
        states = len(A)
        matrix = np.zeros((states + scores, 1 + states + len(inputs)))
        matrix[:states, 1:] = np.hstack([A - np.eye(states), B])
        limits = np.outer([-NO_LIMIT, NO_LIMIT], np.ones(states))
        return cls(inputs, matrix, np.zeros((states, 1 + len(inputs))), limits)

    @property
    def states(self) -> int:
        return len(self.first)

    @property
    def seen(self) -> int:
        """How many features the units see."""
        return 1 + self.states + len(self.inputs)

    @property
    def units(self) -> int:
        return self.matrix.shape[1] - self.seen

    @property
    def x(self) -> slice:
        """The states' columns."""
        return slice(1, 1 + self.states)

    @property
    def u(self) -> slice:
        return slice(1 + self.states, self.seen)

    @property
    def changes(self) -> slice:
        """The states' rows."""
        return slice(self.units, self.units + self.states)

    @property
    def readout(self) -> np.ndarray:
        return self.matrix[self.changes.stop :]

    @property
    def free(self) -> np.ndarray:
        """Which entries of the matrix are weights. Units see neither units nor affine inputs."""
        free = np.ones(self.matrix.shape, bool)
        free[: self.units, self.u.start if self.affine else self.seen :] = False
        return free

    @property
    def size(self) -> int:
        return int(self.free.sum())

    @property
    def equations(self) -> Equations:
        inward = self.matrix[: self.units, : self.seen]
        return Equations(inward, self.matrix[self.changes], self.first, self.limits)

    def growing_modes(self) -> tuple[np.ndarray, np.ndarray]:
        """The shares by which the linear part lets modes grow in a row, where it does, and their
        derivatives by the matrix."""
        changes, right = np.linalg.eig(self.matrix[self.changes, self.x])
        growing = np.flatnonzero(np.abs(poles := 1 + changes) > 1)
        slopes = np.zeros((len(growing), *self.matrix.shape))
        left = np.linalg.pinv(right) if len(growing) else right
        for own, k in zip(slopes, growing, strict=True):
            outward = np.conj(poles[k]) / abs(poles[k])
            own[self.changes, self.x] = (outward * np.outer(left[k], right[:, k])).real
        return np.abs(poles[growing]) - 1, slopes

    def features(
        self, readings: np.ndarray, starts: np.ndarray, offsets: np.ndarray = _NO_OFFSETS
    ) -> np.ndarray:
        features = np.empty((len(readings), self.matrix.shape[1]))
        state = np.zeros(self.states)
        simulate(*self.equations.packed(), offsets, readings, starts, state, features)
        return features

    def with_readout(self, readout: np.ndarray) -> Self:
        return replace(self, matrix=np.vstack([self.matrix[: self.changes.stop], readout]))

    def rescaled(self, mean: np.ndarray, sd: np.ndarray) -> Self:
        """With (x - mean) / sd for its states."""
        matrix, first = self.matrix.copy(), self.first.copy()
        matrix[:, 0] += matrix[:, self.x] @ mean
        matrix[:, self.x] *= sd
        matrix[self.changes] /= sd[:, None]
        first[:, 0] -= mean
        unlimited = np.abs(self.limits) >= NO_LIMIT
        limits = np.where(unlimited, self.limits, (self.limits - mean) / sd)
        return replace(self, matrix=matrix, first=first / sd[:, None], limits=limits)

    def with_units(self, inward: np.ndarray) -> Self:
        """With further units, which have no say yet."""
        matrix = np.pad(self.matrix, [(0, 0), (0, len(inward))])
        rows = np.pad(inward, [(0, 0), (0, matrix.shape[1] - inward.shape[1])])
        return replace(self, matrix=np.vstack([matrix[: self.units], rows, matrix[self.units :]]))

    def with_state(self, drive: np.ndarray, pace: float) -> Self:
        """With a further state, which follows `drive @ features` and has no say yet."""
        matrix = np.insert(self.matrix, self.changes.stop, pace * drive, axis=0)
        matrix = np.insert(matrix, self.x.stop, 0, axis=1)
        matrix[self.changes.stop, self.x.stop] = -pace
        limits = np.column_stack([self.limits, [-NO_LIMIT, NO_LIMIT]])
        return replace(
            self, matrix=matrix, first=np.pad(self.first, [(0, 1), (0, 0)]), limits=limits
        )

    def rewired(self, inputs: tuple[int, ...], estimates: np.ndarray) -> Self:
        """On other inputs, where `estimates @ (1, new)` stands for the old ones."""
        matrix, through = self.matrix.copy(), self.matrix[:, self.u] @ estimates
        matrix[:, 0] += through[:, 0]
        matrix = np.hstack([matrix[:, : self.x.stop], through[:, 1:], matrix[:, self.seen :]])
        first = self.first[:, 1:] @ estimates
        first[:, 0] += self.first[:, 0]
        return replace(self, inputs=inputs, matrix=matrix, first=first)

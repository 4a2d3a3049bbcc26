"""A leaky echo state network without its readout, and the kernel that runs it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewer.data.channels import Channel
from fewer.fitted.lanes import LANES, greatest, least, load, store
from fewer.jit import as_argument, kernel
from fewer.terms import Term

SETTLING = 24  # steps without leak on a recording's first row, in place of a washout
# tanh(x) = x*P(x**2)/Q(x**2), from Lambert's continued fraction, within 1e-5 when x is clipped.
TANH_LIMIT = 6.29
TANH_P = (1.0, 990.0, 135135.0, 4729725.0, 34459425.0)
TANH_Q = (45.0, 13860.0, 945945.0, 16216200.0, 34459425.0)


@dataclass(frozen=True, eq=False)
class Network:
    """x[t] = (1 - leak)*x[t-1] + leak*tanh(W_in*u[t] + bias + W*x[t-1]), u standardised.

    W_in is `gain` times whole numbers of one byte, which keeps an exported model small.
    W has a few wrapped diagonals: `diagonals[d, j]` joins unit `j + shifts[d]` to unit `j`.
    Without diagonals the network has no memory, and each row stands alone.
    """

    channels: tuple[Channel, ...]
    input_weights: np.ndarray  # a row per channel
    gain: float
    shifts: np.ndarray
    diagonals: np.ndarray
    bias: np.ndarray
    leak: np.ndarray  # one per unit

    @property
    def readings(self) -> tuple[Term, ...]:
        return tuple(channel.term for channel in self.channels)

    @property
    def units(self) -> int:
        return len(self.bias)

    width = units  # the number of features

    @cached_property
    def _padded(self) -> list[np.ndarray]:
        """W_in, the bias, the leak and the diagonals, with rows filled up to whole lanes."""
        rows = np.vstack([self.gain * self.input_weights, self.bias, self.leak, self.diagonals])
        padded = np.zeros((len(rows), self.units + -self.units % LANES), np.float32)
        padded[:, : self.units] = rows
        width = len(self.channels)
        return [padded[:width], padded[width : width + 1], padded[width + 1], padded[width + 2 :]]

    @cached_property
    def _scaling(self) -> np.ndarray:
        return np.array([(c.mean, 1 / c.sd) for c in self.channels]).reshape(-1, 2).T.copy()

    def tape(self) -> np.ndarray:
        """Room for the state, laid out twice so that a shifted read needs no wrapping."""
        return np.zeros(2 * (self.units + LANES), np.float32)

    def run(self, table: np.ndarray, starts: np.ndarray, tape: np.ndarray) -> np.ndarray:
        """The states for these rows of readings, going on from `tape`."""
        weights, bias, *_ = self._padded
        return self._states(table, self._scaling, weights, bias, starts, tape)

    def drive(self, table: np.ndarray) -> np.ndarray:
        """W_in*u + bias for each row."""
        weights, bias, *_ = self._padded
        return ((table - self._scaling[0]) * self._scaling[1]).astype(np.float32) @ weights + bias

    def run_changed(
        self, drive: np.ndarray, which: list[int], change: np.ndarray, starts: np.ndarray
    ) -> np.ndarray:
        """The states with `change` added to `which` readings, at no cost for the others."""
        scaling = np.take(self._scaling, which, axis=1) * [[0], [1]]
        return self._states(change, scaling, self._padded[0][which], drive, starts, self.tape())

    def _states(
        self,
        table: np.ndarray,
        scaling: np.ndarray,
        weights: np.ndarray,
        drive: np.ndarray,
        starts: np.ndarray,
        tape: np.ndarray,
    ) -> np.ndarray:
        size = len(table) * self.units
        states = np.empty(size + LANES, np.float32)  # the last row's last lanes spill over
        _run(
            as_argument(table, np.float64), scaling, weights, drive, *self._padded[2:],
            as_argument(self.shifts, np.int64), as_argument(starts, bool),
            self.units, tape, states,
        )  # fmt: skip
        return states[:size].reshape(len(table), self.units)

    def recurrent_weights(self) -> np.ndarray:
        """W as a full matrix."""
        return dense(self.shifts, self.diagonals)

    def local_gains(self, readout: np.ndarray) -> np.ndarray:
        """The ESNigma paper's LG, a row per channel and a column per target.

        Its recursion for the states' derivatives settles at (I - W)^-1 W_in, whatever the leak.
        """
        inward = self.gain * self.input_weights.T
        derivatives = np.linalg.solve(np.eye(self.units) - self.recurrent_weights(), inward)
        return np.abs(derivatives).T @ np.abs(readout)


def dense(shifts: np.ndarray, diagonals: np.ndarray) -> np.ndarray:
    units = np.arange(diagonals.shape[1])
    matrix = np.zeros((len(units), len(units)))
    for shift, diagonal in zip(shifts, diagonals, strict=True):
        matrix[units, (units + shift) % len(units)] += diagonal
    return matrix


@kernel
def _run(
    table: np.ndarray,
    scaling: np.ndarray,
    weights: np.ndarray,
    drive: np.ndarray,
    leak: np.ndarray,
    diagonals: np.ndarray,
    shifts: np.ndarray,
    starts: np.ndarray,
    units: int,
    tape: np.ndarray,
    states: np.ndarray,
) -> None:
    width, padded = weights.shape
    p, q = TANH_P, TANH_Q
    readings, sums = np.empty(width, np.float32), np.empty(padded, np.float32)
    for t in range(len(table)):
        for i in range(width):
            readings[i] = (table[t, i] - scaling[0, i]) * scaling[1, i]
        if starts[t]:
            for j in range(len(tape)):
                tape[j] = 0
        settling = starts[t] or len(shifts) == 0
        for _ in range(SETTLING if starts[t] and len(shifts) else 1):
            for j in range(0, padded, LANES):
                x = load(drive, j + (t * padded if len(drive) > 1 else 0))
                for i in range(width):
                    x = x + readings[i] * load(weights, i * padded + j)
                for d in range(len(shifts)):
                    x = x + load(diagonals, d * padded + j) * load(tape, j + shifts[d])
                store(sums, j, x)
            for j in range(0, padded, LANES):
                x = greatest(least(load(sums, j), TANH_LIMIT), -TANH_LIMIT)
                s = x * x
                x = x * ((((s + p[1]) * s + p[2]) * s + p[3]) * s + p[4])
                x = x / ((((q[0] * s + q[1]) * s + q[2]) * s + q[3]) * s + q[4])
                if not settling:
                    before = load(tape, j)
                    x = before + load(leak, j) * (x - before)
                store(tape, j, x)
                store(states, t * units + j, x)
            for j in range(0, padded, LANES):
                store(tape, units + j, load(states, t * units + j))

"""A leaky echo state network without its readout, and the kernel that runs it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewer.jit import as_argument, bound, lean_kernel
from fewer.linalg.lanes import LANES, greatest, least, load, store, zeros

DIAGONALS = 3  # the most that W has
# Steps without leak on a recording's first row, in place of a washout. So many leave a network at
# rest to a float's last digit, which a chip can then reach by a shorter way.
SETTLING = 48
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

    centre: np.ndarray  # of each value in u
    spread: np.ndarray
    input_weights: np.ndarray  # a row per value in u
    gain: float
    shifts: np.ndarray
    diagonals: np.ndarray
    bias: np.ndarray
    leak: np.ndarray  # one per unit
    settling: int = SETTLING

    @property
    def units(self) -> int:
        return len(self.bias)

    @cached_property
    def _padded(self) -> list[np.ndarray]:
        """W_in, the bias, the leak, three diagonals and their shifts, filled up with zeros."""
        width, count = len(self.centre), len(self.shifts)
        padded = np.zeros((width + 2 + DIAGONALS, self.units + -self.units % LANES), np.float32)
        rows = [self.gain * self.input_weights, [self.bias, self.leak], self.diagonals]
        padded[: width + 2 + count, : self.units] = np.concatenate(rows)
        shifts = np.zeros(DIAGONALS, np.int64)
        shifts[:count] = self.shifts
        weights, bias, leak = padded[:width], padded[width : width + 1], padded[width + 1]
        return [weights, bias, leak, padded[width + 2 :], shifts]

    @cached_property
    def _scaling(self) -> np.ndarray:
        return np.array([self.centre, 1 / self.spread])

    def tape(self) -> np.ndarray:
        """Room for two states, each laid out twice so that a shifted read needs no wrapping."""
        return np.zeros(4 * (self.units + -self.units % LANES), np.float32)

    def run(self, table: np.ndarray, starts: np.ndarray, tape: np.ndarray) -> np.ndarray:
        """The states for these rows of readings, going on from `tape`."""
        weights, bias, *_ = self._padded
        return self._states(table, self._scaling, weights, bias, starts, tape)

    def stepper(
        self, table: np.ndarray, starts: np.ndarray, tape: np.ndarray
    ) -> tuple[Callable[[], None], np.ndarray]:
        """A call that runs the one row that `table` then holds, and where it leaves the state."""
        weights, bias, *_ = self._padded
        arguments, states = self._arguments(table, self._scaling, weights, bias, starts, tape)
        return bound(_run, *arguments), states[0]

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

    def _states(self, *given: np.ndarray) -> np.ndarray:
        arguments, states = self._arguments(*given)
        _run(*arguments)
        return states

    def _arguments(
        self,
        table: np.ndarray,
        scaling: np.ndarray,
        weights: np.ndarray,
        drive: np.ndarray,
        starts: np.ndarray,
        tape: np.ndarray,
    ) -> tuple[tuple[object, ...], np.ndarray]:
        """The kernel's, and where it will leave the states."""
        assert table.shape == (len(starts), len(weights))  # the kernel checks no bounds
        size = len(table) * self.units
        states = np.empty(size + LANES, np.float32)  # the last row's last lanes spill over
        readings, sums = (np.zeros((4, length), np.float32) for length in weights.shape)
        arguments = (
            as_argument(table, np.float64), scaling, weights, drive, *self._padded[2:],
            self.settling if len(self.shifts) else 0, as_argument(starts, bool),
            self.units, tape, readings, sums, states,
        )  # fmt: skip
        return arguments, states[:size].reshape(len(table), self.units)

    def recurrent_weights(self) -> np.ndarray:
        """W as a full matrix."""
        return dense(self.shifts, self.diagonals)

    def local_gains(self, readout: np.ndarray) -> np.ndarray:
        """The ESNigma paper's LG, a row per input and a column per target.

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


@lean_kernel
def _run(
    table: np.ndarray,
    scaling: np.ndarray,
    weights: np.ndarray,
    drive: np.ndarray,
    leak: np.ndarray,
    diagonals: np.ndarray,
    shifts: np.ndarray,
    passes: int,  # on a first row; 0 for a network without memory
    starts: np.ndarray,
    units: int,
    tape: np.ndarray,
    readings: np.ndarray,
    sums: np.ndarray,
    states: np.ndarray,
) -> None:
    width, padded = weights.shape
    p, q, half = TANH_P, TANH_Q, len(tape) // 2
    old, new = 0, half
    for t in range(len(table)):
        if t % 4 == 0:  # four rows at a time share the loads of the input weights
            for k in range(min(4, len(table) - t)):
                for i in range(width):
                    readings[k, i] = (table[t + k, i] - scaling[0, i]) * scaling[1, i]
            for j in range(0, padded, LANES):
                a = b = c = d = zeros(sums)
                for i in range(width):
                    own = load(weights, i * padded + j)
                    a, b = a + readings[0, i] * own, b + readings[1, i] * own
                    c, d = c + readings[2, i] * own, d + readings[3, i] * own
                store(sums, j, a)
                store(sums, padded + j, b)
                store(sums, 2 * padded + j, c)
                store(sums, 3 * padded + j, d)
        if starts[t]:
            for j in range(len(tape)):
                tape[j] = 0
        settling = starts[t] or not passes
        first, second, third, row = shifts[0], shifts[1], shifts[2], t * (len(drive) > 1)
        for _ in range(passes if starts[t] and passes else 1):
            # Downwards, so that the state's second copy covers what the last lanes spill.
            for j in range(padded - LANES, -1, -LANES):
                x = load(drive, row * padded + j) + load(sums, t % 4 * padded + j)
                x = x + load(diagonals, j) * load(tape, old + j + first)
                x = x + load(diagonals, padded + j) * load(tape, old + j + second)
                x = x + load(diagonals, 2 * padded + j) * load(tape, old + j + third)
                x = greatest(least(x, TANH_LIMIT), -TANH_LIMIT)
                s = x * x
                x = x * ((((s + p[1]) * s + p[2]) * s + p[3]) * s + p[4])
                x = x / ((((q[0] * s + q[1]) * s + q[2]) * s + q[3]) * s + q[4])
                if not settling:
                    before = load(tape, old + j)
                    x = before + load(leak, j) * (x - before)
                store(tape, new + j, x)
                store(tape, new + units + j, x)
                store(states, t * units + j, x)
            old, new = new, old
    for j in range(old):
        tape[j] = tape[old + j]

"""How a target answers to one channel: through a curve, a dead time and a filter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fewer.terms.term import SHORTEST_PERIOD, ringing

QUICK_ROWS = 32  # rows: a filter up to this slow is proposed as starting from the first reading
# In its time constant. A filter that rings for longer makes a sine of any input, to fit any cycle.
_MOST_SWINGS = 4
_POINTS = 16  # of a curve that is drawn
Shape = Literal["straight", "parabola", "pieces", "relay"]


@dataclass(frozen=True)
class Response:
    """The filter solves y + (rows - 1)·Δy + inertia·Δ²y = x, where Δ is the change in one row.

    So it passes x as it is, or is an exponential average of `rows` rows. With inertia it is two
    such averages in a row or, with more, it rings.
    """

    position: int  # of the channel, in the dataset
    delay: float = 0  # rows; only a fit that is under way has fractions
    rows: float = 1
    inertia: float = 0
    integrates: bool = False  # in place of that filter
    held: bool = True  # whether the filter starts at the first reading, and not at the mean
    shape: Shape = "straight"
    # In SDs from the channel's mean: where the pieces meet, or where a relay turns off and on.
    knots: tuple[float, ...] = ()
    # Of the standardised reading; then of its square, or its distance from each knot; or else of
    # the relay. If it integrates, the last is that of a constant.
    weights: tuple[float, ...] = (1.0,)
    score: int | None = None  # the one that responds; None for a mixture of many

    @staticmethod
    def ringing(period: float, decay: float) -> "Response":
        gain, momentum = ringing(period, decay)
        return Response(0, rows=(1 - momentum) / gain, inertia=momentum / gain)

    def placed(self, position: int, delay: int) -> "Response":
        return replace(self, position=position, delay=delay, held=self.rows <= QUICK_ROWS)

    def outline(self, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
        """Readings between two, in SDs, and the curve at each. A relay's goes around its loop."""
        if self.shape == "relay":
            off, on = self.knots
            states = np.array([0, 0, 1, 1, 1, 0])
            return np.array([low, on, on, high, off, off]), self.weights[0] * states
        x = np.union1d(np.linspace(low, high, _POINTS), [0, *self.knots])
        bends = [x * x] if self.shape == "parabola" else [abs(x - knot) for knot in self.knots]
        curve = np.array(self.weights[: 1 + len(bends)]) @ [x, *bends]
        return x, curve - curve[x == 0]

    @property
    def order(self) -> int:
        return 2 if self.inertia else int(self.rows != 1)

    @property
    def size(self) -> int:
        """How many numbers had to be fitted."""
        return (
            self.order
            + (self.delay >= 0.5)
            + len(self.weights)
            - self.integrates
            + 2 * (self.shape == "relay")
        )

    @property
    def coefficients(self) -> tuple[float, float]:
        """Each row, y moves by `gain` times x - y, and `momentum` times its last move."""
        return 1 / (self.rows + self.inertia), self.inertia / (self.rows + self.inertia)

    @property
    def parameters(self) -> list[float]:
        """The filter's, on scales on which a descent can't leave its kind."""
        numbers = ([], [self.rows - 1], [self.rows, self.inertia])[self.order]
        return [math.log(number) for number in numbers]

    def with_parameters(self, parameters: Sequence[float], delay: float) -> "Response":
        numbers = [math.exp(min(max(parameter, -7), 30)) for parameter in parameters]
        rows, inertia = numbers if self.order == 2 else (1 + sum(numbers), 0)
        return replace(self, delay=delay, rows=rows, inertia=inertia)

    @property
    def rings(self) -> bool:
        return (self.rows - 1) ** 2 < 4 * self.inertia

    def is_sound(self, longest: int) -> bool:
        """Whether it fades within `longest` rows, and any ringing is that of a plant."""
        if not 0 <= self.coefficients[1] < 1 - 1 / longest:
            return False
        if self.rings:
            return self.period >= max(SHORTEST_PERIOD, self.time_constant / _MOST_SWINGS)
        return 1 <= self.rows <= longest

    @property
    def lags(self) -> list[float]:
        """The rows of the averages that make up a filter which doesn't ring, the slowest first."""
        middle = (self.rows - 1) / 2
        apart = math.sqrt(middle**2 - self.inertia)
        return [1 + middle + apart, 1 + middle - apart][: self.order]

    @property
    def time_constant(self) -> float:
        """The rows in which the slowest part of a step's effect, or its ringing, fades to 1/e."""
        if self.rings:
            return -2 / math.log(self.coefficients[1])
        return -1 / math.log(1 - 1 / self.lags[0]) if self.order else 0.0

    @property
    def period(self) -> float:
        """Of its ringing."""
        gain, momentum = self.coefficients
        return 2 * math.pi / math.acos(min((1 + momentum - gain) / 2 / momentum**0.5, 1 - 1e-12))

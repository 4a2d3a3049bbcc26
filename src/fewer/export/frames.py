"""How a term's value is held on a chip.

A float has 7 digits and ends at 1e38, so C never holds a value in the user's units. It holds a
number near 1, and a `Frame` says what that stands for. Frames are worked out here, in double
precision, and end up in the instructions' constants and in the weights.

In integer arithmetic the number is a fraction of `ONE`, and each frame is so wide that no readings
take the number beyond `FULL`. So nothing can overflow.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from fewer.data.channels import Channel
from fewer.terms import Term
from fewer.terms.term import LOG_FLOOR, ringing

LARGEST = float(np.finfo(np.float32).max)
STEADY = 256  # SDs from zero, from where a float's rounding of the level shows in the outputs
ONE = 2**30  # so the difference of two numbers fits in 32 bits
FULL = 0.99  # the rest is room for rounding errors
GRAIN = 16  # of `ONE`'s parts: a product is as coarse as if it were rounded to so many

Interval = tuple[float, float]


class Frame(NamedTuple):
    """The true value is `offset + scale * stored`."""

    offset: float
    scale: float

    @staticmethod
    def around(low: float, high: float) -> "Frame":
        return Frame((low + high) / 2, (high - low) / 2 / FULL or 1.0)

    def stored(self, value: float) -> float:
        return min(max((value - self.offset) / self.scale, -LARGEST), LARGEST)

    @property
    def steady(self) -> bool:
        """Whether the value hardly moves from its level, so that only the move is computed."""
        return abs(self.offset) > STEADY * abs(self.scale)

    @property
    def share(self) -> float:
        return self.scale / self.offset

    def rounded(self, values: np.ndarray, grain: float) -> np.ndarray:
        """What is left of true values in integer arithmetic."""
        stored = np.clip(np.nan_to_num((values - self.offset) / self.scale, nan=-1), -1, 1)
        return self.offset + self.scale * np.rint(stored * ONE / grain) * grain / ONE


def decimal_step(channel: Channel) -> float:
    """The last decimal place that C can restore in a steady channel's readings, or 0.

    A float holds 2388.06 as 2388.0601, which matters when the SD is 0.07. If the training range
    shows that readings are such short decimals, C rounds them back once the level is off. The
    same goes for the changes of a meter, whose level only the chip knows.

    >>> decimal_step(Channel("speed", None, mean=2388.06, sd=0.07, low=2387.88, high=2388.56))
    0.001
    >>> decimal_step(Channel("kWh", None, mean=1.2, sd=0.7, low=0, high=3.45, differenced=True))
    0.01
    """
    ends = channel.low, channel.high
    if channel.differenced and (size := max(map(abs, ends))):
        steps = (10.0 ** (math.floor(math.log10(size)) - places) for places in range(5))
        return next(
            (s for s in steps if all(abs(math.remainder(e / s, 1)) < 1e-4 for e in ends)), 0.0
        )
    if channel.category is not None or abs(channel.mean) <= STEADY * channel.sd:
        return 0.0
    places = -math.ceil(math.log10(abs(channel.mean) * 2**-22))
    return 10.0**-places if all(round(end, places) == end for end in ends) else 0.0


def channel_frame(channel: Channel, integer: bool) -> Frame:
    """A level is taken off exactly. Near zero a float needs none, and log and 1/x want none."""
    level, step = 0.0, decimal_step(channel)
    if integer or (channel.far and channel.category is None):
        level = round(channel.mean / step) * step if step else float(np.float32(channel.mean))
    scale = max(abs(end - level) for end in channel.limits) / FULL if integer else channel.sd
    return Frame(level, scale or step or 1.0)


_FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "clip": np.clip,
    "scaled": lambda x, centre, scale: (x - centre) / scale,
    "power": np.power,
    "tanh": np.tanh,
    "exp": lambda x: np.exp(np.minimum(x, 700)),
    "log": np.log,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "log_square": lambda x: np.log(x * x + LOG_FLOOR),
}


def overshoot(ring: Term) -> float:
    """At most how many times as wide it swings as what drives it: its impulse response's sum."""
    gain, momentum = ringing(*ring.numbers)
    fading = 1 - momentum**0.5
    return max(gain / fading / max(fading, math.sin(2 * math.pi / ring.numbers[0])), 1)


class Bounds:
    """The least and the greatest that terms can be while each reading stays in an interval."""

    def __init__(self, readings: Iterable[tuple[Term, Interval]]) -> None:
        self._known = dict(readings)

    def of(self, term: Term) -> Interval:
        if term not in self._known:
            values = self._extremes(term)
            self._known[term] = min(values, default=0.0), max(values, default=0.0)
        return self._known[term]

    def _extremes(self, term: Term) -> list[float]:
        (low, high), other = self.of(term.args[0]), self.of(term.args[-1])
        if term.op in _FUNCTIONS:
            # Each function turns or ends only at zero. A pole counts from as near as a chip gets.
            near = (high - low) / ONE
            points = [low, high, *(x for x in (-near, 0, near) if low < x < high)]
            with np.errstate(all="ignore"):
                values = _FUNCTIONS[term.op](np.array(points), *term.numbers)
            return values[np.isfinite(values)].tolist()
        match term.op:
            case "sd":
                return [0, (high - low) / 2]
            case "smooth_from":
                return [low, high, term.numbers[1]]
            case "ring":
                beyond = (overshoot(term) - 1) * (high - low) / 2
                return [low - beyond, high + beyond]
            case "relay":
                return [0, 1]
            case "total":
                return list(term.numbers)
            case "difference":
                return [low - other[1], high - other[0]]
            case "product" if term.args[0] == term.args[1]:
                return list(self.of(term.args[0] ** 2))
            case "product":
                return [x * y for x in (low, high) for y in other]
        return [low, high]

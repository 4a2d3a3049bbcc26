"""Terms as instructions whose constants suit a float.

A float has 7 digits and ends at 1e38, so C never holds a term's value in the user's units. It
holds a number near 1, and a `Frame` says what that stands for. Frames are worked out here, in
double precision, and end up in the instructions' constants and in the weights.
"""

import math
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from fewer.data.channels import Channel
from fewer.export.footprint import STEADY, Layout, Place, decimal_step, simpler
from fewer.terms import Program, Term

LARGEST = float(np.finfo(np.float32).max)


class Frame(NamedTuple):
    """The true value is `offset + scale * stored`."""

    offset: float
    scale: float

    def stored(self, value: float) -> float:
        return min(max((value - self.offset) / self.scale, -LARGEST), LARGEST)

    @property
    def steady(self) -> bool:
        """Whether the value hardly moves from its level, so that only the move is computed."""
        return abs(self.offset) > STEADY * abs(self.scale)

    @property
    def share(self) -> float:
        return self.scale / self.offset


class Instruction(NamedTuple):
    op: str
    first: int  # an address in the history, or a channel
    second: int  # an address, or a window's rows
    length: int
    numbers: list[float]
    term: Term


def channel_frame(channel: Channel) -> Frame:
    """A level is taken off exactly. Near zero none is, since log and 1/x need the small digits."""
    if step := decimal_step(channel):
        return Frame(round(channel.mean / step) * step, channel.sd or step)
    level = float(np.float32(channel.mean)) if channel.far and channel.category is None else 0.0
    return Frame(level, channel.sd or 1.0)


class Compiled:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._channels = {channel.term: channel for channel in layout.channels}
        self._starts = [0, *accumulate(layout.lengths)]
        self._frames: dict[Term, Frame] = {}
        self.instructions = list(map(self._instruction, layout.instructions, layout.lengths))

    def address(self, place: Place) -> int:
        return self._starts[place[0]] + place[1]

    def frame(self, term: Term) -> Frame:
        term = simpler(term)
        if term.op not in ("lag", "scaled"):
            return self._frames[term]
        offset, scale = self.frame(term.args[0])
        centre, divisor = term.numbers if term.op == "scaled" else (0, 1)
        return Frame((offset - centre) / divisor, scale / divisor)

    def _instruction(self, term: Term, length: int) -> Instruction:
        if term.op == "reading":
            self._frames[term] = channel_frame(self._channels[term])
            return Instruction("reading", list(self._channels).index(term), 0, length, [], term)
        op, numbers, self._frames[term] = self._translate(term)
        first, second, *_ = [self.address(self._layout.places[arg]) for arg in term.args] + [0]
        second = int(term.numbers[0]) if op in ("mean", "sd") else second
        return Instruction(op, first, second, length, numbers, term)

    def _translate(self, term: Term) -> tuple[str, list[float], Frame]:
        x = self.frame(term.args[0])
        unit = abs(x.scale)
        in_units = [x.offset / unit, x.scale / unit]
        match term.op:
            case "mean":
                return "mean", [], x
            case "sd":
                return "sd", [], Frame(0, unit)
            case "smooth":
                return "smooth", [1 / term.numbers[0]], x
            case "clip":
                return "clip", sorted(map(x.stored, [min(term.numbers), term.numbers[1]])), x
            case "product":
                return _product(x, self.frame(term.args[1]))
            case "abs":
                return "abs", in_units, Frame(0, unit)
            case "tanh":
                return "tanh", [*x], Frame(0, 1)
            case "exp":
                top = self._greatest(term.args[0])
                return "exp", [x.offset - top, x.scale], Frame(0, math.exp(top))
            case "log" if x.steady and x.offset > 0:
                return "steady_log", [x.share], Frame(math.log(x.offset), x.share)
            case "log":
                return "log", in_units, Frame(math.log(unit), 1)
        exponent = 0.5 if term.op == "sqrt" else term.numbers[0]
        if x.steady and x.offset > 0:
            level = x.offset**exponent
            return "steady_power", [x.share, exponent], Frame(level, level * x.share)
        if term.op == "sqrt":
            return "sqrt", in_units, Frame(0, unit**exponent)
        return "power", [*in_units, exponent], Frame(0, unit**exponent)

    def _greatest(self, term: Term) -> float:
        """About the greatest value that the term took in training."""
        ranges = np.array([(self._channels[r].low, self._channels[r].high) for r in term.readings])
        corners = np.random.default_rng(0).permuted(np.tile(ranges, 32), axis=1).T
        values = Program([term]).run(corners, np.ones(len(corners), bool))
        return float(np.clip(np.nan_to_num(values, nan=-np.inf).max(), -700, 700))


def _product(x: Frame, y: Frame) -> tuple[str, list[float], Frame]:
    if x.steady and y.steady:
        level, share = x.offset * y.offset, abs(x.share) + abs(y.share)
        numbers = [x.share / share, y.share / share, x.share * y.share / share]
        return "steady_product", numbers, Frame(level, level * share)
    return "product", [x.offset / x.scale, y.offset / y.scale], Frame(0, x.scale * y.scale)

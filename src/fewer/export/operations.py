"""Each operation of a term as an instruction: its constants, its result's frame, and its cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fewer.errors import InputError
from fewer.export.frames import FULL, ONE, Bounds, Frame, overshoot
from fewer.export.section import EXPF, LOGF, POWF, SQRTF, TANHF, Code
from fewer.terms import Term
from fewer.terms.term import ringing

# How many training ranges a curve may leave that range by in integer arithmetic, where its worst
# case is so far out, as with an unclipped exp, that a frame for it would leave no digits.
_CURVE_MARGIN = 64
# An average of more rows would stall in a float's last digits, so it keeps what rounding takes.
_QUICK_ROWS = 16
# In integers, each row rounds a total by a count or two, which acts as an offset of the reading.
# With so many counts for the greatest reading, that offset is under a thousandth of an SD.
_FEWEST_COUNTS = 2**14
_RING_ROOM = 4  # its move and the pull on it may each be twice as large as itself
# In integers, exp and tanh go by how often 1 is halved, which is a fraction of `HALVINGS`. Their
# results are fractions of `_CURVE_ONE`, which keeps them below `FULL`.
HALVINGS, _CURVE_ONE = 64, 0.5
# Taylor's for 2**-(1.5 + x), highest power first: within 2e-7 for x from -0.5 to 0.5.
SERIES = [round(ONE * 2**-1.5 * (-math.log(2)) ** n / math.factorial(n)) for n in range(6, -1, -1)]


class Cost(NamedTuple):
    operations: int
    code: list[Code]


_HALVED = Code(110, 120, 270, 300)
COSTS = {
    "lag": Cost(0, [Code(50, 60, 130, 140)]),
    "mean": Cost(3, [Code(90, 100, 230, 250)]),
    "sd": Cost(6, [Code(200, 320, 510, 690), SQRTF]),
    "smooth": Cost(3, [Code(50, 60, 130, 140)]),
    "slow_smooth": Cost(6, [Code(110, 310, 200, 230)]),
    "smooth_from": Cost(6, [Code(80, 90, 200, 230)]),
    "ring": Cost(6, [Code(110, 130, 330, 330)]),
    "total": Cost(8, [Code(150, 330, 400, 330)]),
    "relay": Cost(2, [Code(80, 90, 200, 230)]),
    "mean_so_far": Cost(3, [Code(90, 200, 230, 250)]),
    "difference": Cost(1, [Code(50, 60, 130, 140)]),
    "weighted_difference": Cost(3, [Code(50, 60, 130, 140)]),
    "product": Cost(5, [Code(50, 60, 130, 140)]),
    "steady_product": Cost(5, [Code(80, 90, 200, 230)]),
    "clip": Cost(2, [Code(50, 60, 130, 140)]),
    "abs": Cost(3, [Code(50, 60, 130, 140)]),
    "power": Cost(4, [Code(50, 60, 130, 140), POWF]),
    "sqrt": Cost(3, [Code(50, 90, 130, 140), SQRTF]),
    "log": Cost(3, [Code(50, 60, 130, 140), LOGF]),
    "exp": Cost(4, [Code(50, 60, 130, 140), EXPF]),
    "tanh": Cost(3, [Code(50, 60, 130, 140), TANHF]),
    "integer_exp": Cost(14, [Code(50, 60, 130, 140), _HALVED]),
    "integer_tanh": Cost(26, [Code(100, 110, 250, 280), _HALVED]),
    "steady_log": Cost(7, [Code(100, 110, 250, 280), LOGF]),
    "steady_power": Cost(12, [Code(150, 160, 380, 420), LOGF, TANHF]),
}


class Instruction(NamedTuple):
    op: str
    frame: Frame  # of its result
    numbers: Sequence[float] = ()  # in the model's arithmetic
    reals: Sequence[float] = ()  # floats in either arithmetic, for the C library's curves


@dataclass(frozen=True)
class Translator:
    integer: bool
    usual: Bounds  # within the training ranges
    worst: Bounds  # within the limits to which readings are clipped

    def translate(self, term: Term, x: Frame, y: Frame) -> Instruction:
        """`x` and `y` are the frames of the term's first and last arguments."""
        match term.op:
            case "lag":
                return Instruction("lag", x)
            case "mean_so_far":
                return Instruction("mean_so_far", x)
            case "mean":
                return Instruction("mean", x, [1 / term.numbers[0]] * self.integer)
            case "smooth":
                slow = not self.integer and term.numbers[0] > _QUICK_ROWS
                return Instruction("slow_smooth" if slow else "smooth", x, [1 / term.numbers[0]])
            case "smooth_from":
                start = x.stored(term.numbers[1])
                if self.integer and abs(start) > 1:
                    raise InputError(f"{term} starts too far from its values for integers.")
                return Instruction("smooth_from", x, [1 / term.numbers[0], start])
            case "ring":
                gain, momentum = ringing(*term.numbers)
                wider = _RING_ROOM * overshoot(term) if self.integer else 1
                return Instruction(
                    "ring", Frame(x.offset, x.scale * wider), [momentum, gain, 1 / wider]
                )
            case "relay":  # it is on at a half, which keeps it below `FULL`
                sign = math.copysign(1, x.scale)
                off, on = (sign * x.stored(end) for end in term.numbers)
                return Instruction("relay", Frame(0, 2), [off, on, sign, 0.5])
            case "total":
                return self._total(term, x)
            case "sd":
                return Instruction("sd", Frame(0, abs(x.scale)))
            case "clip":
                ends = map(x.stored, [min(term.numbers), term.numbers[1]])
                return Instruction("clip", x, sorted(ends))
            case "abs":
                unit = abs(x.scale) + self.integer * abs(x.offset) / FULL
                return Instruction("abs", Frame(0, unit), [x.offset / unit, x.scale / unit])
            case "difference":
                return self._difference(x, y)
            case "product":
                return self._product(x, y)
        if self.integer and term.op in ("exp", "tanh") and (own := self._exponential(term, x)):
            return own
        curve = self._curve(term, x)
        return self._framed(term, curve) if self.integer else curve

    def _total(self, term: Term, x: Frame) -> Instruction:
        low, high = term.numbers
        unit = (max(-low, high) + abs(x.offset) + abs(x.scale)) / FULL
        if self.integer and abs(x.scale) / unit * ONE < _FEWEST_COUNTS:
            raise InputError(
                f"Integers can't hold the slow state of {term}: rounding would make it drift. "
                "Export the model with floats."
            )
        numbers = [number / unit for number in (x.offset, x.scale, low, high)]
        return Instruction("total", Frame(0, unit), numbers)

    def _difference(self, x: Frame, y: Frame) -> Instruction:
        offset, unit = x.offset - y.offset, abs(x.scale) + abs(y.scale)
        if x.scale == y.scale:  # integers are halved first
            return Instruction("difference", Frame(offset, x.scale * (1 + self.integer)))
        numbers = [x.scale / unit, y.scale / unit]
        return Instruction("weighted_difference", Frame(offset, unit), numbers)

    def _product(self, x: Frame, y: Frame) -> Instruction:
        if self.integer or (x.steady and y.steady):
            factors = [x.scale * y.offset, x.offset * y.scale, x.scale * y.scale]
            unit = sum(map(abs, factors))
            frame = Frame(x.offset * y.offset, unit)
            return Instruction("steady_product", frame, [factor / unit for factor in factors])
        shifts = [x.offset / x.scale, y.offset / y.scale]
        return Instruction("product", Frame(0, x.scale * y.scale), shifts)

    def _curve(self, term: Term, x: Frame) -> Instruction:
        unit, steady = abs(x.scale), x.steady and x.offset > 0
        in_units = [x.offset / unit, x.scale / unit]
        match term.op:
            case "tanh":
                return Instruction("tanh", Frame(0, 1), reals=x)
            case "exp":
                top = min(max(self.usual.of(term.args[0])[1], -700), 700)
                return Instruction("exp", Frame(0, math.exp(top)), reals=[x.offset - top, x.scale])
            case "log" if steady:
                return Instruction("steady_log", Frame(math.log(x.offset), x.share), (), [x.share])
            case "log":
                return Instruction("log", Frame(math.log(unit), 1), reals=in_units)
        exponent = 0.5 if term.op == "sqrt" else term.numbers[0]
        if steady:
            level = x.offset**exponent
            frame = Frame(level, level * x.share)
            return Instruction("steady_power", frame, reals=[x.share, exponent])
        if term.op == "sqrt":
            return Instruction("sqrt", Frame(0, unit**exponent), reals=in_units)
        return Instruction("power", Frame(0, unit**exponent), reals=[*in_units, exponent])

    def _exponential(self, term: Term, x: Frame) -> Instruction | None:
        """The default model's two curves need no floats, if their argument fits in `HALVINGS`."""
        top, frame, factor = 0.0, Frame(0, 1 / _CURVE_ONE), 2 / math.log(2) / HALVINGS
        if term.op == "exp":
            usual, worst = self.usual.of(term.args[0])[1], self.worst.of(term.args[0])[1]
            top = min(worst, usual + math.log(_CURVE_MARGIN), 700)
            frame, factor = Frame(0, math.exp(top) / _CURVE_ONE), -1 / math.log(2) / HALVINGS
        numbers = [factor * (x.offset - top), factor * x.scale]
        fits = sum(map(abs, numbers)) < 2 * FULL
        return Instruction(f"integer_{term.op}", frame, numbers) if fits else None

    def _framed(self, term: Term, curve: Instruction) -> Instruction:
        """A curve is computed in floats, and two more reals take it to an integer's frame."""
        (low, high), (least, most) = self.usual.of(term), self.worst.of(term)
        margin = _CURVE_MARGIN * (high - low)
        frame = Frame.around(max(least, low - margin), min(most, high + margin))
        reals = [*curve.reals, curve.frame.stored(frame.offset), curve.frame.scale / frame.scale]
        return curve._replace(frame=frame, reals=reals)

"""All parts' terms as one list of instructions, each of which fills one slot of the values.

Shifts and scales need no instruction: they go into the constants of whatever uses them.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from fewer.data.channels import Channel
from fewer.errors import InputError
from fewer.export.frames import FULL, GRAIN, ONE, Bounds, Frame, channel_frame
from fewer.export.section import (
    EXPF,
    FLOAT,
    LOGF,
    POWF,
    SQRTF,
    TANHF,
    Code,
    Field,
    Section,
    Table,
    Values,
    unsigned,
    whole,
)
from fewer.terms import Program, Term
from fewer.terms.term import AVERAGES, LOG_FLOOR

# How many training ranges a curve may leave that range by in integer arithmetic, where its worst
# case is so far out, as with an unclipped exp, that a frame for it would leave no digits.
_CURVE_MARGIN = 64
# An average of more rows would stall in a float's last digits, so it keeps what rounding takes.
_QUICK_ROWS = 16
# In integers, exp and tanh go by how often 1 is halved, which is a fraction of `_HALVINGS`. Their
# results are fractions of `_CURVE_ONE`, which keeps them below `FULL`.
_HALVINGS, _CURVE_ONE = 64, 0.5
# Taylor's for 2**-(1.5 + x), highest power first: within 2e-7 for x from -0.5 to 0.5.
_SERIES = [round(ONE * 2**-1.5 * (-math.log(2)) ** n / math.factorial(n)) for n in range(6, -1, -1)]


class Cost(NamedTuple):
    operations: int
    code: list[Code]


_HALVED = Code(0, 0, 0, 350)
_COSTS = {
    "lag": Cost(0, [Code(50, 60, 130, 140)]),
    "mean": Cost(3, [Code(90, 100, 230, 250)]),
    "sd": Cost(6, [Code(200, 220, 510, 1100), SQRTF]),
    "smooth": Cost(3, [Code(50, 60, 130, 140)]),
    "slow_smooth": Cost(6, [Code(80, 90, 200, 230)]),
    "smooth_from": Cost(6, [Code(80, 90, 200, 230)]),
    "mean_so_far": Cost(3, [Code(80, 200, 200, 300)]),
    "difference": Cost(1, [Code(50, 60, 130, 140)]),
    "weighted_difference": Cost(3, [Code(50, 60, 130, 140)]),
    "product": Cost(5, [Code(50, 250, 130, 140)]),
    "steady_product": Cost(5, [Code(80, 90, 200, 230)]),
    "clip": Cost(2, [Code(50, 60, 130, 140)]),
    "abs": Cost(3, [Code(50, 60, 130, 140)]),
    "power": Cost(4, [Code(50, 60, 130, 140), POWF]),
    "sqrt": Cost(3, [Code(50, 60, 130, 140), SQRTF]),
    "log": Cost(3, [Code(50, 60, 130, 140), LOGF]),
    "exp": Cost(4, [Code(50, 60, 130, 140), EXPF]),
    "tanh": Cost(3, [Code(50, 110, 130, 140), TANHF]),
    "integer_exp": Cost(14, [Code(0, 0, 0, 150), _HALVED]),
    "integer_tanh": Cost(26, [Code(0, 0, 0, 450), _HALVED]),
    "steady_log": Cost(7, [Code(100, 120, 250, 280), LOGF]),
    "steady_power": Cost(12, [Code(150, 160, 380, 420), LOGF, TANHF]),
}
_TERMS = Code(90, 100, 230, 250)
_HISTORY = Code(120, 130, 290, 330)
_CURVES = Code(90, 530, 230, 250)


class Instruction(NamedTuple):
    op: str
    frame: Frame  # of its result
    numbers: Sequence[float] = ()  # in the model's arithmetic
    reals: Sequence[float] = ()  # floats in either arithmetic, for the C library's curves


class Instructions:
    """The first slots hold the channels' readings. `slot` adds what a term needs."""

    def __init__(self, channels: Sequence[Channel], integer: bool) -> None:
        self.integer = integer
        self.dtype = np.dtype(np.int32 if integer else np.float32)
        self.usual = Bounds((c.term, (c.low, c.high)) for c in channels)
        self.worst = Bounds((c.term, c.limits) for c in channels)
        self._slots = {channel.term: i for i, channel in enumerate(channels)}
        self._frames = {channel.term: channel_frame(channel, integer) for channel in channels}
        self._channels = len(channels)
        self._listed: dict[Term, Instruction] = {}
        self._kept: dict[int, int] = {}  # for a slot, how many of its earlier values

    def slot(self, term: Term) -> int:
        if term not in self._slots:
            self._add(term)
        return self._slots[term]

    def frame(self, term: Term) -> Frame:
        self.slot(term)
        return self._frames[term]

    def numbers(self, values: Sequence[float]) -> list[float]:
        """Constants near 1, in the model's arithmetic."""
        return whole([ONE * v for v in values], np.int32).tolist() if self.integer else [*values]

    def _add(self, term: Term) -> None:
        if term.op == "custom":
            raise InputError(
                f"The term {term} runs your own code, so it can't be exported to C. "
                "Add its values as a column, or compose it from Term's methods."
            )
        if term.op == "scaled":
            (offset, scale), (centre, divisor) = self.frame(term.args[0]), term.numbers
            self._slots[term] = self.slot(term.args[0])
            self._frames[term] = Frame((offset - centre) / divisor, scale / divisor)
        elif (other := _simpler(term)) is not term:
            self._slots[term], self._frames[term] = self.slot(other), self.frame(other)
        else:
            instruction = self._translate(term)
            self._slots[term] = self._channels + len(self._listed)
            self._listed[term], self._frames[term] = instruction, instruction.frame
            if term.op in ("lag", "mean", "sd"):
                source = self.slot(term.args[0])
                self._kept[source] = max(self._kept.get(source, 0), int(term.numbers[0]))

    def _translate(self, term: Term) -> Instruction:
        x, y = self.frame(term.args[0]), self.frame(term.args[-1])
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
        """The default model's two curves need no floats, if their argument fits in `_HALVINGS`."""
        top, frame, factor = 0.0, Frame(0, 1 / _CURVE_ONE), 2 / math.log(2) / _HALVINGS
        if term.op == "exp":
            usual, worst = self.usual.of(term.args[0])[1], self.worst.of(term.args[0])[1]
            top = min(worst, usual + math.log(_CURVE_MARGIN), 700)
            frame, factor = Frame(0, math.exp(top) / _CURVE_ONE), -1 / math.log(2) / _HALVINGS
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

    def section(self) -> Section:
        """Call this once every part has asked for its slots."""
        listed, integer = list(self._listed.values()), self.integer
        counts = {op: [it.op for it in listed].count(op) for op in _COSTS}
        ops = [op for op, count in counts.items() if count]
        addresses = dict(zip(self._kept, accumulate(self._kept.values(), initial=0), strict=False))
        code = [[ops.index(it.op), *self._operands(t, addresses)] for t, it in self._listed.items()]
        numbers = [self.numbers(it.numbers) for it in listed if it.numbers]
        history, averages = sum(self._kept.values()), counts["slow_smooth"] + counts["smooth_from"]
        windows = [int(term.numbers[0]) for term in self._listed if term.op in ("mean", "sd")]
        longest = max((int(term.numbers[0]) for term in self._listed if term.op == "sd"), default=1)
        tables = [
            Table.of_indices("code", "An operation, then its operands.", code, list(self._listed)),
            Table("numbers", "The operations' constants.", self.dtype, numbers),
            Table("reals", "Those of curves.", FLOAT, [it.reals for it in listed]),
            Table.of_indices("kept", "A slot, and its rows of history.", [*self._kept.items()]),
        ]
        state = [
            Field("values", self.dtype, self._channels + len(listed)),
            Field("history", self.dtype, history),
            Field("newest", unsigned(history), None if history else 0),
            Field("remainders", self.dtype, 0 if integer else averages),
            Field("rows_so_far", np.dtype(np.uint32), None if counts["mean_so_far"] else 0),
            Field("window_sums", np.dtype(np.uint32), 3 * counts["sd"] if integer else 0),
        ]
        pieces = [piece for op in ops for piece in _COSTS[op].code] + [_TERMS] * bool(listed)
        pieces += [_HISTORY] * bool(history) + [_CURVES] * any(it.reals for it in listed)
        work = sum(_COSTS[it.op].operations for it in listed) + (0 if integer else 3 * sum(windows))
        return Section(
            '{% include "terms.c.jinja" %}' if listed else "",
            code=pieces,
            stack=230 * bool(listed),
            operations=work,
            call="run_terms" if listed else "",
            facts={
                "ops": ops,
                "history": history,
                "halvings": _HALVINGS,
                "series": _SERIES,
                "dropped": _dropped_bits(longest),
            },
            tables=tables,
            state=state,
        )

    def _operands(self, term: Term, addresses: dict[int, int]) -> list[int]:
        slots = [self._slots[arg] for arg in term.args]
        if term.op == "lag":
            return [slots[0], addresses[slots[0]] + int(term.numbers[0]) - 1]
        if term.op in ("mean", "sd"):
            return [slots[0], addresses[slots[0]], int(term.numbers[0])]
        return slots

    def rounded(self, readings: Values, starts: np.ndarray) -> Values:
        """Every term that has a slot, with the digits and the range that integers leave it."""
        values: dict[Term, np.ndarray] = {}
        longest = max((int(term.numbers[0]) for term in self._listed if term.op == "sd"), default=1)
        for term in self._slots:  # each after its arguments
            if term.op == "reading":
                values[term] = self._frames[term].rounded(readings[term], ONE / 2**24)
            elif term in self._listed or term.op == "scaled":
                grain = {"sd": 2 ** _dropped_bits(longest), "scaled": 1}.get(term.op, GRAIN)
                grain *= term.numbers[0] ** 0.5 if term.op in (*AVERAGES, "mean") else 1
                names = tuple(Term.of(str(i)) for i in range(len(term.args)))
                table = np.column_stack([values[arg] for arg in term.args])
                exact = Program([replace(term, args=names)]).run(table, starts)[:, 0]
                values[term] = self._frames[term].rounded(exact, grain)
            else:
                values[term] = values[_simpler(term)]
        return values


def _dropped_bits(rows: int) -> int:
    """Of each number in a window of integers, so that their sum fits in 32 bits."""
    return max(8, (rows - 1).bit_length())


def _simpler(term: Term) -> Term:
    """The same term, in cheaper operations."""
    x = term.args[0]
    if term.op == "power" and term.numbers[0] in (2, 3):
        return x * x if term.numbers[0] == 2 else x * x * x
    if term.op == "log_square":
        return (x * x).scaled(-LOG_FLOOR).log()
    if term.op == "lag" and x.op == "lag":
        return x.args[0].lag(int(term.numbers[0] + x.numbers[0]))
    return term

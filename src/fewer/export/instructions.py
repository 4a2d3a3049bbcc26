"""All parts' terms as one list of instructions, each of which fills one slot of the values.

Shifts and scales need no instruction: they go into the constants of whatever uses them.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from fewer.data.channels import Channel
from fewer.errors import InputError
from fewer.export.frames import GRAIN, ONE, Bounds, Frame, channel_frame
from fewer.export.operations import COSTS, HALVINGS, SERIES, Instruction, Translator
from fewer.export.section import FLOAT, Code, Constants, Field, Section, Values, unsigned, whole
from fewer.terms import Program, Term
from fewer.terms.term import AVERAGES, LOG_FLOOR, ringing

_TERMS = Code(90, 100, 230, 250)
_HISTORY = Code(120, 130, 290, 330)
_CURVES = Code(90, 100, 230, 250)


class Instructions:
    """The first slots hold the channels' readings. `slot` adds what a term needs."""

    def __init__(self, channels: Sequence[Channel], integer: bool) -> None:
        self.integer = integer
        self.dtype = np.dtype(np.int32 if integer else np.float32)
        self.usual = Bounds((c.term, (c.low, c.high)) for c in channels)
        self.worst = Bounds((c.term, c.limits) for c in channels)
        self._translator = Translator(integer, self.usual, self.worst)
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
            instruction = self._translator.translate(
                term, self.frame(term.args[0]), self.frame(term.args[-1])
            )
            self._slots[term] = self._channels + len(self._listed)
            self._listed[term], self._frames[term] = instruction, instruction.frame
            if term.op in ("lag", "mean", "sd"):
                source = self.slot(term.args[0])
                self._kept[source] = max(self._kept.get(source, 0), int(term.numbers[0]))

    def section(self) -> Section:
        """Call this once every part has asked for its slots."""
        listed, integer = list(self._listed.values()), self.integer
        counts = {op: [it.op for it in listed].count(op) for op in COSTS}
        ops = [op for op, count in counts.items() if count]
        addresses = dict(zip(self._kept, accumulate(self._kept.values(), initial=0), strict=False))
        code = [[ops.index(it.op), *self._operands(t, addresses)] for t, it in self._listed.items()]
        numbers = [self.numbers(it.numbers) for it in listed if it.numbers]
        history = sum(self._kept.values())
        averages = counts["slow_smooth"] + counts["smooth_from"] + counts["total"]
        windows = [int(term.numbers[0]) for term in self._listed if term.op in ("mean", "sd")]
        tables = [
            Constants.of_indices(
                "code", "An operation, then its operands.", code, list(self._listed)
            ),
            Constants("numbers", "The operations' constants.", self.dtype, numbers),
            Constants("reals", "Those of curves.", FLOAT, [it.reals for it in listed]),
            Constants.of_indices("kept", "A slot, and its rows of history.", [*self._kept.items()]),
        ]
        state = [
            Field("values", self.dtype, self._channels + len(listed)),
            Field("history", self.dtype, history),
            Field("newest", unsigned(history), None if history else 0),
            Field("remainders", self.dtype, 0 if integer else averages),
            Field("moves", self.dtype, counts["ring"]),
            Field("rows_so_far", np.dtype(np.uint32), None if counts["mean_so_far"] else 0),
            Field("window_sums", np.dtype(np.uint32), 3 * counts["sd"] if integer else 0),
        ]
        pieces = [piece for op in ops for piece in COSTS[op].code] + [_TERMS] * bool(listed)
        pieces += [_HISTORY] * bool(history) + [_CURVES] * any(it.reals for it in listed)
        work = sum(COSTS[it.op].operations for it in listed) + (0 if integer else 3 * sum(windows))
        return Section(
            '{% include "terms.c.jinja" %}' if listed else "",
            code=pieces,
            stack=230 * bool(listed),
            operations=work,
            call="run_terms" if listed else "",
            facts={
                "ops": ops,
                "history": history,
                "halvings": HALVINGS,
                "series": SERIES,
                "dropped": self._dropped_bits(),
            },
            tables=tables,
            state=state,
        )

    def _dropped_bits(self) -> int:
        """Of each integer in a moving SD's window, so that their sum fits in 32 bits."""
        longest = max((int(term.numbers[0]) for term in self._listed if term.op == "sd"), default=1)
        return max(8, (longest - 1).bit_length())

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
        grains: dict[str, float] = {"sd": 2 ** self._dropped_bits(), "scaled": 1}
        for term in self._slots:  # each after its arguments
            if term.op == "reading":
                frame = self._frames[term]
                as_float = (readings[term] - frame.offset).astype(FLOAT).astype(float)
                values[term] = frame.rounded(frame.offset + as_float, 1)
            elif term in self._listed or term.op == "scaled":
                grain = grains.get(term.op, GRAIN)
                grain *= term.numbers[0] ** 0.5 if term.op in (*AVERAGES, "mean") else 1
                grain /= min(ringing(*term.numbers)[0], 1) if term.op == "ring" else 1
                names = tuple(Term.of(str(i)) for i in range(len(term.args)))
                table = np.column_stack([values[arg] for arg in term.args])
                exact = Program([replace(term, args=names)]).run(table, starts)[:, 0]
                values[term] = self._frames[term].rounded(exact, grain)
            else:
                values[term] = values[_simpler(term)]
        return values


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

"""How a model is laid out in C, and from that what it needs of a microcontroller."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from fewer.data.channels import Channel
from fewer.errors import InputError
from fewer.predictor.network import Network
from fewer.predictor.parts import NetworkReadout, TermSum
from fewer.predictor.parts.foreign import Foreign
from fewer.predictor.predictor import Predictor
from fewer.terms import Term
from fewer.terms.term import LOG_FLOOR

STEADY = 256  # SDs from zero, from where a float's rounding of the level shows in the outputs
Place = tuple[int, int]  # the instruction that computes a term, and how many rows ago it did


class Cost(NamedTuple):
    code: int  # bytes, once for each kind that a model uses
    numbers: int
    operations: int


# Code sizes are bounds for arm-none-eabi-gcc -Os on a Cortex-M4, with or without its FPU.
# They follow the templates in export/templates, and a test holds them against the compiler.
_INSTRUCTIONS = {
    "reading": Cost(0, 0, 0),
    "mean": Cost(128, 0, 2),
    "sd": Cost(176, 0, 4),
    "smooth": Cost(96, 1, 6),
    "clip": Cost(32, 2, 2),
    "product": Cost(96, 3, 5),
    "power": Cost(160, 3, 4),
    "sqrt": Cost(144, 2, 4),
    "log": Cost(104, 2, 3),
    "exp": Cost(72, 2, 4),
    "tanh": Cost(32, 2, 3),
    "abs": Cost(32, 2, 3),
}
_CODE = {
    "outputs": 304,
    "readings": 200,
    "categories": 104,
    "decimals": 176,
    "terms": 240,
    "networks": 400,
    "memory": 288,
}
_STACK = {"outputs": 64, "readings": 32, "terms": 72, "networks": 88}
_FLOAT, _CHANNEL, _TARGET, _NETWORK = 4, 24, 24, 12  # bytes of a table's row
_SUM = 5  # operations to add a product to a compensated sum
_TANH = 20


@dataclass(frozen=True)
class Footprint:
    """Upper bounds for a Cortex-M4, without the C library's maths functions."""

    flash: int  # bytes of code and constants
    ram: int  # bytes of state and stack
    operations: int  # floating-point operations in a step

    @property
    def total(self) -> int:
        return self.flash + self.ram


def simpler(term: Term) -> Term:
    """The term in operations that C has an instruction for."""
    if term.op == "power" and term.numbers[0] in (2, 3):
        square = term.args[0] * term.args[0]
        return square if term.numbers[0] == 2 else square * term.args[0]
    if term.op == "log_square":
        return (term.args[0] * term.args[0]).scaled(-LOG_FLOOR).log()
    return term


def decimal_step(channel: Channel) -> float:
    """The last decimal place that C can restore in a steady channel's readings, or 0.

    A float holds 2388.06 as 2388.0601, which matters when the SD is 0.07. If the training range
    shows that readings are such short decimals, C rounds them back once the level is off.

    >>> decimal_step(Channel("speed", None, mean=2388.06, sd=0.07, low=2387.88, high=2388.56))
    0.001
    """
    if channel.category is not None or abs(channel.mean) <= STEADY * channel.sd:
        return 0.0
    places = -math.ceil(math.log10(abs(channel.mean) * 2**-22))
    short = all(round(end, places) == end for end in (channel.low, channel.high))
    return 10.0**-places if short else 0.0


class Layout:
    """All parts' terms as one list of instructions, and the networks in one shape.

    Each instruction keeps its recent values, so a lag is only a place to look. Shifts and scales
    need no instruction either: they go into the constants of whatever uses them.
    """

    def __init__(self, predictor: Predictor) -> None:
        self.instructions: list[Term] = []
        self.lengths: list[int] = []  # how many values each instruction keeps
        self.places: dict[Term, Place] = {}
        self.summed: dict[Place, Term] = {}  # what has a weight in the outputs
        self.networks: list[Network] = []
        for _, part in predictor.parts:
            if isinstance(part, Foreign):
                raise InputError(
                    f"{part.name} can't be exported to C. Select with one of fewer's own models."
                )
            if isinstance(part, TermSum):
                self.summed.update((self._place(term), term) for term in part.program.terms)
            elif isinstance(part, NetworkReadout) and part.program.plain:
                self.networks.append(part.network)
            else:
                raise InputError(f"A part of the kind {part.kind!r} can't be exported to C.")
        used = {reading for _, part in predictor.parts for reading in part.readings}
        self.channels = [channel for channel in predictor.channels if channel.term in used]
        self.categories = any(channel.category is not None for channel in self.channels)
        self.decimals = any(map(decimal_step, self.channels))
        self.history = sum(self.lengths)
        self.averages = sum(term.op == "smooth" for term in self.instructions)
        self.units = sum(network.units for network in self.networks)
        self.widest = max((network.units for network in self.networks), default=0)
        self.diagonals = max((len(network.shifts) for network in self.networks), default=0)
        self.mixed_leaks = any(len(n.shifts) and (n.leak != n.leak[0]).any() for n in self.networks)
        greatest = max(self.history, len(self.channels), self.widest)
        self.index_bytes = 1 if greatest < 2**8 else 2 if greatest < 2**16 else 4

    def _place(self, term: Term) -> Place:
        if (place := self.places.get(term)) is None:
            place = self.places[term] = self._new_place(term)
        return place

    def _new_place(self, term: Term) -> Place:
        if (other := simpler(term)) is not term:
            return self._place(other)
        if term.op == "custom":
            raise InputError(
                f"The term {term} runs your own code, so it can't be exported to C. "
                "Add its values as a column, or compose it from Term's methods."
            )
        args = [self._place(arg) for arg in term.args]
        if term.op == "scaled":
            return args[0]
        if term.op in ("lag", "mean", "sd"):
            source, ago = args[0][0], args[0][1] + int(term.numbers[0])
            self.lengths[source] = max(self.lengths[source], ago + (term.op == "lag"))
            if term.op == "lag":
                return source, ago
        self.instructions.append(term)
        self.lengths.append(1)
        return len(self.instructions) - 1, 0


def footprint(predictor: Predictor) -> Footprint:
    """What the exported model needs, worked out without a compiler."""
    layout, outputs = Layout(predictor), len(predictor.task.targets)
    pieces = [
        Footprint(
            _CODE["outputs"] + _TARGET * outputs, _STACK["outputs"] + 8 * outputs, 5 * outputs
        )
    ]
    if layout.channels:
        pieces.append(_readings(layout))
    if layout.instructions:
        pieces.append(_terms(layout, outputs))
    if layout.networks:
        pieces.append(_networks(layout, outputs))
    return Footprint(
        sum(piece.flash for piece in pieces),
        sum(piece.ram for piece in pieces),
        sum(piece.operations for piece in pieces),
    )


def _readings(layout: Layout) -> Footprint:
    channels = len(layout.channels)
    code = _CODE["readings"] + _CODE["categories"] * layout.categories
    decimals = (_CODE["decimals"] + 2 * _FLOAT * channels) * layout.decimals
    return Footprint(
        code + _CHANNEL * channels + decimals,
        _STACK["readings"] + _FLOAT * channels,
        (15 if layout.decimals else 5) * channels,
    )


def _terms(layout: Layout, outputs: int) -> Footprint:
    ops = [term.op for term in layout.instructions]
    code = _CODE["terms"] + sum(_INSTRUCTIONS[op].code for op in set(ops))
    weights = outputs * len(layout.summed)
    numbers = weights + sum(_INSTRUCTIONS[op].numbers for op in ops)
    indices = 4 * len(ops) + len(layout.summed)
    windows = sum(
        (3 if term.op == "mean" else 6) * int(term.numbers[0])
        for term in layout.instructions
        if term.op in ("mean", "sd")
    )
    return Footprint(
        code + _FLOAT * numbers + layout.index_bytes * indices,
        _STACK["terms"] + _FLOAT * (layout.history + 2 * layout.averages),
        sum(_INSTRUCTIONS[op].operations for op in ops) + windows + _SUM * weights,
    )


def _networks(layout: Layout, outputs: int) -> Footprint:
    channels, diagonals = len(layout.channels), layout.diagonals
    code = _CODE["networks"] + (_CODE["memory"] if diagonals else 0)
    network = _NETWORK + layout.index_bytes * diagonals
    unit = channels + _FLOAT * (1 + layout.mixed_leaks + diagonals + outputs)
    state = layout.units + layout.widest if diagonals else 0
    operations = 3 * channels + 2 + _TANH + (2 * diagonals + 3 if diagonals else 0) + _SUM * outputs
    return Footprint(
        code + network * len(layout.networks) + unit * layout.units,
        _STACK["networks"] + _FLOAT * state,
        operations * layout.units,
    )

"""What an exported model needs of a microcontroller, worked out without a compiler."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from fewer.export.layout import Layout
from fewer.predictor.predictor import Predictor

# The ring of past predictions takes so many bytes, or a sixteenth of a limited RAM, at 8 for each
# row and target. Fewer rows than `_FEWEST_AGES` would serve hardly any lab.
_RING_BYTES, _FEWEST_AGES = 512, 8
# Below these limits, the correction by late labels would crowd out the model, and is left out.
_TIGHT_FLASH, _TIGHT_RAM = 12 * 1024, 1000


class _Chip(NamedTuple):
    """Bounds that follow the templates. Tests hold them against the compilers, at -Os."""

    code: float  # its bytes for each of a Cortex-M4's
    base: int  # start-up code, a small main, and arithmetic in software
    library: dict[str, int]  # what each of libm's functions adds


_CHIPS = [
    _Chip(
        2.1,
        2400,
        {"sqrtf": 140, "floorf": 130, "logf": 420, "expf": 450, "tanhf": 560, "powf": 850},
    ),  # AVR
    _Chip(
        1.1,
        5400,
        {"sqrtf": 360, "floorf": 160, "logf": 900, "expf": 900, "tanhf": 1100, "powf": 2300},
    ),  # Cortex-M0
]
_STACK = 200  # of a step itself, and of the C library below its deepest stage
_MAIN_RAM = 48  # besides the arrays of inputs and outputs


@dataclass(frozen=True)
class Footprint:
    """Upper bounds."""

    flash: int  # bytes of code and constants on a Cortex-M4, without the C library
    program: int  # bytes of flash with the C library and a small main, on an AVR or a Cortex-M
    ram: int  # bytes of state and stack, on any of those
    operations: int  # of arithmetic, in a step

    @property
    def total(self) -> int:
        return self.flash + self.ram

    @staticmethod
    def of(layout: Layout) -> "Footprint":
        sections = layout.sections
        constants = sum(table.size for section in sections for table in section.tables)
        code, calls = sum(s.code for s in sections), {name for s in sections for name in s.library}
        linked = [c.code * code + c.base + sum(c.library[name] for name in calls) for c in _CHIPS]
        stack = _STACK + 12 * layout.scores + max(section.stack for section in sections)
        return Footprint(
            flash=constants + code,
            program=constants + math.ceil(max(linked)),
            ram=sum(field.size for field in layout.state) + stack,
            operations=sum(section.operations for section in sections),
        )


@dataclass(frozen=True)
class Room:
    """The most bytes that a model may need. None is no limit."""

    flash: int | None = None
    ram: int | None = None
    total: int | None = None

    def layout(self, predictor: Predictor, integer: bool) -> Layout:
        """The ring of past predictions, which late labels need, gives way to the limits."""
        flash = min(self.flash or math.inf, self.total or math.inf)
        ram = min(self.ram or math.inf, (self.total or math.inf) / 4)
        rows = min(_RING_BYTES, ram / 16) / (8 * len(predictor.task.targets))
        fewest = _FEWEST_AGES * (1 if ram < 16 * _RING_BYTES else 2)
        tight = flash < _TIGHT_FLASH or ram < _TIGHT_RAM
        return Layout(predictor, integer, 0 if tight else max(int(rows), fewest))


NO_LIMIT = Room()


def footprint(predictor: Predictor, integer: bool = False, room: Room = NO_LIMIT) -> Footprint:
    return Footprint.of(room.layout(predictor, integer))

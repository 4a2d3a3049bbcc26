"""What an exported model needs of a microcontroller, worked out without a compiler."""

import math
from dataclasses import dataclass

from fewer.export.layout import Layout
from fewer.predictor.predictor import Predictor
from fewer.storage import Content

# The ring of past predictions takes so many bytes, or a sixteenth of a limited RAM, at 8 for each
# row and target. The errors' sizes add half. Fewer rows than `_FEWEST_AGES` would serve few labs.
_RING_BYTES, _FEWEST_AGES = 512, 8
# Below these limits, the correction by late labels would crowd out the model, and is left out.
_TIGHT_FLASH, _TIGHT_RAM = 12 * 1024, 1000

_STACK = 112  # of a step itself, besides 12 bytes for each score
_MAIN_RAM = 32  # of a small main, besides its arrays of inputs, outputs and intervals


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
        sections, constants = layout.sections, layout.constants
        code = {piece for section in sections for piece in section.code}
        avr = sum(piece.avr_integer if layout.integer else piece.avr for piece in code)
        stack = (
            _STACK
            + 12 * layout.scores * layout.tallies
            + max(section.stack for section in sections)
        )
        return Footprint(
            flash=constants + sum(piece.m4 for piece in code),
            program=constants + max(avr, sum(piece.m0 for piece in code)),
            ram=sum(field.size for field in layout.state) + stack,
            operations=sum(
                s.operations for s in sections if not s.fallback or (s.call and s.always_runs)
            ),
        )


@dataclass(frozen=True)
class Room:
    """The most bytes that a model may need. None is no limit."""

    flash: int | None = None
    ram: int | None = None
    total: int | None = None

    @staticmethod
    def of(settings: Content) -> "Room":
        """From a selection's settings, by name."""
        return Room(*map(settings.get, ("max_flash", "max_ram", "max_bytes")))

    @property
    def limited(self) -> bool:
        return any((self.flash, self.ram, self.total))

    @property
    def rows(self) -> float:
        """How many rows of one term's history would fill it."""
        return min(self.ram or math.inf, self.total or math.inf) / 4

    def holds(self, predictor: Predictor) -> bool:
        """Whether both exports fit."""
        needs = self.needed_by(predictor)
        pairs = (needs.flash, self.flash), (needs.ram, self.ram), (needs.total, self.total)
        return all(needed <= limit for needed, limit in pairs if needed and limit)

    def __str__(self) -> str:
        """
        >>> print(Room(flash=20480, ram=1024))
        20,480 bytes of flash and 1,024 bytes of RAM
        """
        sizes = {"": self.total, " of flash": self.flash, " of RAM": self.ram}
        return " and ".join(f"{size:,} bytes{kind}" for kind, size in sizes.items() if size)

    def needed_by(self, predictor: Predictor) -> "Room":
        """What the larger export needs with a small program, of the kinds that are limited here.

        A model that is yet to learn its errors counts as if it had.
        """
        both = [footprint(predictor.with_error_model(), integer, self) for integer in (False, True)]
        main = _MAIN_RAM + 4 * (len(predictor.kept) + 3 * len(predictor.task.targets))
        return Room(
            self.flash and max(needs.program for needs in both),
            self.ram and max(needs.ram for needs in both) + main,
            self.total and max(needs.total for needs in both),
        )

    def layout(self, predictor: Predictor, integer: bool) -> Layout:
        """The ring of past predictions, which late labels need, gives way to the limits."""
        flash = min(self.flash or math.inf, self.total or math.inf)
        ram = min(self.ram or math.inf, (self.total or math.inf) / 4)
        rows = min(_RING_BYTES, ram / 16) / (8 * predictor.engine.outputs)
        fewest = _FEWEST_AGES * (1 if ram < 16 * _RING_BYTES else 2)
        tight = flash < _TIGHT_FLASH or ram < _TIGHT_RAM
        return Layout(predictor, integer, 0 if tight else max(int(rows), fewest))


NO_LIMIT = Room()


def footprint(predictor: Predictor, integer: bool = False, room: Room = NO_LIMIT) -> Footprint:
    return Footprint.of(room.layout(predictor, integer))

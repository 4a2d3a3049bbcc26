"""What an exported model needs of a microcontroller, worked out without a compiler."""

from dataclasses import dataclass

from fewer.export.layout import Layout
from fewer.predictor.predictor import Predictor


@dataclass(frozen=True)
class Footprint:
    """Upper bounds for a Cortex-M4, without the C library's maths functions."""

    flash: int  # bytes of code and constants
    ram: int  # bytes of state and stack
    operations: int  # of arithmetic, in a step

    @property
    def total(self) -> int:
        return self.flash + self.ram

    @staticmethod
    def of(layout: Layout) -> "Footprint":
        sections = layout.sections
        constants = sum(table.size for section in sections for table in section.tables)
        stack = sum(section.stack for section in sections)
        return Footprint(
            flash=constants + sum(section.code for section in sections),
            ram=sum(field.size for field in layout.state) + stack,
            operations=sum(section.operations for section in sections),
        )


def footprint(predictor: Predictor, integer: bool = False) -> Footprint:
    return Footprint.of(Layout(predictor, integer))

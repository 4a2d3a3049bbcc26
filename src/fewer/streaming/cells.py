"""Cells of text as numbers, with either decimal mark."""

import math
import re

from fewer.streaming.gauge import reading

_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
_TRUTHS = {"true": 1.0, "false": 0.0}


class Numbers:
    """Reads cells. The first cell that only one decimal mark explains settles it for the rest.

    >>> numbers = Numbers()
    >>> [numbers.read(cell) for cell in ["1,135", "4,5", "1,135", "1.135,85", "n/a", "True"]]
    [nan, 4.5, 1.135, 1135.85, nan, 1.0]
    """

    def __init__(self, decimal: str | None = None) -> None:
        self.decimal = decimal

    def read(self, cell: str) -> float:
        """The cell's number, or NaN if it has none or it is still ambiguous."""
        if (truth := _TRUTHS.get(cell.casefold())) is not None:
            return truth
        if self.decimal:
            return _number(cell, self.decimal)
        if "," not in cell and "." not in cell:
            return reading(cell)
        point, comma = _number(cell, "."), _number(cell, ",")
        if math.isnan(point) != math.isnan(comma):
            self.decimal = "," if math.isnan(point) else "."
            return _number(cell, self.decimal)
        return math.nan if "," in cell else point

    def doubts(self, cell: str) -> bool:
        """Whether the cell is unread only because the decimal mark isn't known."""
        return not self.decimal and not math.isnan(_number(cell, ","))


def _number(cell: str, decimal: str) -> float:
    other = "," if decimal == "." else "."
    if other in cell:
        if not _GROUPED[decimal].fullmatch(cell):
            return math.nan
        cell = cell.replace(other, "")
    return reading(cell.replace(decimal, "."))

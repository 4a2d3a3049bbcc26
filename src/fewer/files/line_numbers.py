"""Turns one cell at a time into a number, by the grammar that whole columns are read with."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress

from fewer.errors import shown
from fewer.files.cells import NO_VALUE, NUMBER, RESPELLINGS, UNIT
from fewer.files.request import Request

_NO_VALUE = re.compile(NO_VALUE)
_NUMBER = {mark: re.compile(pattern, re.ASCII) for mark, pattern in NUMBER.items()}
_RESPELLINGS = [(re.compile(pattern, re.ASCII), spelling) for pattern, spelling in RESPELLINGS]


class NumberReader:
    """The first cell that only one decimal mark explains settles it for those that both do.

    >>> numbers = NumberReader(Request())
    >>> [numbers.read("x", cell, ";") for cell in ["1,135", "−4,5", "1,135", "1 135,8", "n/a"]]
    [nan, -4.5, 1.135, 1135.8, nan]
    """

    def __init__(self, request: Request) -> None:
        self._given, self._found = request.given.decimal, request.found
        self.mark = self._given
        self._missing = set(request.options.missing)
        self._placeholders: set[float] = set()
        for word in self._missing:
            with suppress(ValueError):
                self._placeholders.add(float(_respelled(word).replace(",", ".")))
        self.units: dict[str, str] = {}  # of each column that has given a number; mostly ""

    def settle(self, cells: Iterable[str]) -> None:
        """Learn the decimal mark, if any of a line's cells shows it."""
        for cell in cells:
            if not self.mark and ("." in cell or "," in cell):
                marks = _meanings(cell)
                self.mark = next(iter(marks)) if len(marks) == 1 else None

    def read(self, name: str, cell: str, separator: str) -> float:
        """The number in a cell of the column `name`, or NaN."""
        try:  # the quick way, for numbers as programs write them
            if "_" in cell or (self.mark == "," and "." in cell):
                raise ValueError
            value = float(cell.replace(",", ".") if self.mark == "," else cell)
            if not self.mark and "." in cell:
                raise ValueError
            unit = ""
        except ValueError:
            value, unit = self._spelled(name, cell.strip(), separator)
        if not math.isfinite(value) or value in self._placeholders:
            return math.nan
        self.units.setdefault(name, unit)
        return value

    def is_absent(self, cell: str) -> bool:
        """Whether a cell says that there is no reading."""
        return bool(_NO_VALUE.match(cell)) or cell.lower() in self._missing

    def fault(self, name: str, cell: str) -> str:
        """Why a cell gave no number."""
        meanings = set(_meanings(cell).values())
        if self.is_absent(cell) or meanings & self._placeholders:
            return f"{shown(name)} is missing"
        doubt = " until --decimal says how to read it" if len(meanings) > 1 else ""
        return f"{shown(name)} is {shown(cell)}, which is no number{doubt}"

    def _spelled(self, name: str, cell: str, separator: str) -> tuple[float, str]:
        if self.is_absent(cell):
            return math.nan, ""
        meanings, unit = _meanings(cell), ""
        # A unit must be the same in every cell, so a column's first number decides it.
        suffixed = None if meanings else UNIT.fullmatch(cell := _respelled(cell))
        if suffixed and self.units.get(name, suffixed[1]) == suffixed[1]:
            meanings, unit = _meanings(cell.removesuffix(suffixed[1])), suffixed[1]
        if not self._given and len(meanings) == 1:
            self.mark = self.mark or next(iter(meanings))
        if not self._given and len(set(meanings.values())) == 1:
            return next(iter(meanings.values())), unit
        return meanings.get(self.mark or self._likely_mark(cell, separator), math.nan), unit

    def _likely_mark(self, cell: str, separator: str) -> str:
        """For a cell such as 1,135: as in training, or else a point unless a comma is as likely."""
        earlier = self._found.decimal
        if earlier and (earlier in cell or separator == self._found.separator):
            return earlier
        return "." if "." in cell or separator == "," else ""


def _respelled(cell: str) -> str:
    for pattern, spelling in _RESPELLINGS:
        cell = pattern.sub(spelling, cell)
    return cell


def _meanings(cell: str) -> dict[str, float]:
    """A cell's number under each decimal mark that explains it."""
    if not any(pattern.match(cell) for pattern in _NUMBER.values()):
        cell = _respelled(cell)
    return {
        mark: float(re.sub(rf"[^\w{mark}+-]", "", cell).replace(",", "."))
        for mark, pattern in _NUMBER.items()
        if pattern.match(cell)
    }

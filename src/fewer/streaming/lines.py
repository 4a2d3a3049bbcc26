"""Delimited lines as they come, turned into rows. Only the header can be an error."""

from __future__ import annotations

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fewer.errors import InputError, suggestion
from fewer.streaming.cells import Numbers

SEPARATORS = ",;\t| "
TITLE_LINES = 50  # that may come before the header
TIME_NAMES = {"time", "timestamp", "date", "datetime"}
_NO_READING = {"", "na", "n/a", "nan", "null", "none"}


class Row(NamedTuple):
    line: int
    target: float
    inputs: dict[str, float]
    complaints: list[str]
    blank: bool = False  # a gap between a table's rows, which takes no time


class Lines:
    """Reads up to the header at once, and then gives a row for each line.

    >>> [row] = Lines(["Time;Flow;LEVEL", "20:00;4,5;51"], "level")
    >>> row.target, row.inputs
    (51.0, {'Flow': 4.5})
    """

    def __init__(
        self,
        lines: Iterable[str],
        target: str,
        ignore: Sequence[str] = (),
        columns: Sequence[str] = (),
        missing: Sequence[float] = (),
        decimal: str | None = None,
    ) -> None:
        self._lines = ((n, line.strip("\ufeff\r\n")) for n, line in enumerate(lines, 1))
        self._target, self._ignore, self._missing = target, ignore, set(missing)
        self._numbers = Numbers(decimal)
        self._first: list[tuple[int, str]] = []  # a line of data that was read ahead
        self._row_names: bool | None = None
        self._begun = False
        self.numeric: set[str] = set()  # the inputs whose gaps are worth reporting
        self._find_header(columns)
        for name in ignore:
            if not _places(name, self._names):
                raise InputError(f"There is no column {name!r}.{suggestion(name, self._names)}")
            if self._place in _places(name, self._names):
                raise InputError(f"{name!r} is the target, so it can't be ignored.")

    def __iter__(self) -> Iterator[Row]:
        for source in (self._first, self._lines):
            for number, line in source:
                if row := self._read(number, line):
                    yield row

    def _find_header(self, columns: Sequence[str]) -> None:
        seen: list[str] = []
        for number, line in self._lines:
            if not line.strip():
                continue
            if "\0" in line:
                raise InputError(
                    "This isn't plain UTF-8 text. If it is UTF-16, add --encoding utf-16; "
                    "if it is packed or a workbook, pipe it in as text."
                )
            splits = {mark: _split(line.lstrip("#"), mark) for mark in SEPARATORS}
            if columns:
                self._first = [(number, line)]
                fits = [mark for mark in "\t;|, " if len(splits[mark]) == len(columns)]
                return self._adopt(list(columns), [*fits, ","][0])
            if header := self._as_header(line):
                return self._adopt(*header)
            if len(splits[" "]) == 1 and not math.isnan(Numbers(".").read(line.strip())):
                if seen:
                    break
                self._first = [(number, line)]  # bare numbers can only be the target
                return self._adopt([self._target], ",")
            cells = max((splits[mark] for mark in SEPARATORS[:-1]), key=len)
            seen += cells + splits[" "]
            numeric = [bool(re.fullmatch(r"[-+]?\d[\d.,eE+-]*", cell)) for cell in cells]
            words = [cell for cell in splits[" "] if re.search("[a-df-zA-DF-Z]", cell)]
            if sum(numeric) > 1 or not words or number > TITLE_LINES:
                break
        if not seen:
            raise InputError("There are no lines to read.")
        raise InputError(
            f"No header holds the column {self._target!r}.{suggestion(self._target, seen)} "
            "If there is no header, name the columns with --columns a,b,c."
        )

    def _as_header(self, line: str) -> tuple[list[str], str] | None:
        for mark in SEPARATORS:
            names = _split(line.lstrip("#"), mark)
            # Between spaces, the target's name may be just a word of a title or a longer name.
            spaced = mark == " " and re.search(r"[,;|]|\w:|\(.*\)", line)
            if _places(self._target, names) and not spaced:
                return names, mark
        return None

    def _adopt(self, names: list[str], separator: str) -> None:
        places = _places(self._target, names)
        if not places:
            raise InputError(f"--columns lacks {self._target!r}.{suggestion(self._target, names)}")
        ignored = {place for name in self._ignore for place in _places(name, names)}
        inputs = [
            (place, name)
            for place, name in enumerate(names)
            if name and place not in {*ignored, places[0]} and name.casefold() not in TIME_NAMES
        ]
        for place, name in inputs:
            if names.count(name) > 1 or place in places:
                raise InputError(f"Two columns are named {name!r}. Rename one, or --ignore both.")
        self._names, self._place, self._inputs = names, places[0], inputs
        self.inputs = [name for _, name in inputs]
        self._width = max(place for place, name in enumerate(names, 1) if name)
        self._separator = separator if len(names) > 1 else "\n"
        if self._separator == ",":
            self._numbers.decimal = self._numbers.decimal or "."

    def _read(self, number: int, line: str) -> Row | None:
        if len(self._names) > 1 and not line.strip(" "):
            return Row(number, math.nan, {}, ["the line is blank"], blank=True)
        cells = _split(line, self._separator) or [""]
        if self._row_names is None:  # R leaves its column of quoted row names out of the header
            self._row_names = (
                line[:1] == '"' and len(cells) == len(self._names) + 1 and cells[-1] != ""
            )
        cells = cells[self._row_names :]
        fits = len(cells) >= self._width and not any(cells[len(self._names) :])
        complaints: list[str] = []
        target = self._value(self._target, cells[self._place], complaints) if fits else math.nan
        if math.isnan(target) and self._took_header(line):
            return None
        if not fits:
            return Row(number, math.nan, {}, [f"{len(cells)} cells, not {len(self._names)}"])
        inputs = {}
        for place, name in self._inputs:
            value = self._value(name, cells[place], complaints if name in self.numeric else [])
            if not math.isnan(value):
                inputs[name] = value
        self.numeric.update(inputs)
        self._begun |= not math.isnan(target)
        return Row(number, target, inputs, complaints)

    def _took_header(self, line: str) -> bool:
        """Follow a later header, as from joined files, if it has the same columns in any order.

        Until the target has had a number, any header will do: the last may have been a title.
        """
        if not (header := self._as_header(line)):
            return False
        names, separator = header
        known = {name.casefold(): name for name in self._names}
        if self._begun and {name.casefold() for name in names} != known.keys():
            return False
        if names != self._names:
            self._adopt([known.get(name.casefold(), name) for name in names], separator)
            self._row_names = None
        return True

    def _value(self, name: str, cell: str, complaints: list[str]) -> float:
        value = self._numbers.read(cell)
        if value in self._missing or (math.isnan(value) and cell.casefold() in _NO_READING):
            complaints.append(f"{name!r} is missing")
            return math.nan
        if math.isnan(value):
            hint = " until --decimal says how to read it" if self._numbers.doubts(cell) else ""
            complaints.append(f"{name!r} is {cell[:40]!r}, which is no number{hint}")
        return value


def _split(line: str, separator: str) -> list[str]:
    if separator == "\n":  # a single column
        return [line.strip().strip('"')]
    if separator == " ":
        line = " ".join(line.split())
    try:  # each line alone, so that an open quote can't swallow those after it
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]
    return [cell.strip() for cell in cells]


def _places(wanted: str, names: list[str]) -> list[int]:
    """Where `wanted` is among `names`: exactly or else in any case, undecodable bytes aside."""
    patterns = (re.escape(name).replace("\ufffd", ".") for name in names)
    exact = [place for place, name in enumerate(names) if name == wanted]
    return exact or [i for i, p in enumerate(patterns) if re.fullmatch(p, wanted.strip(), re.I)]

"""Reads a table one line at a time, by the layout, roles and notations that files are read with.

Each line is given out as it arrives. Only the header can be an error: a bad line is a record too.
"""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain
from typing import Literal

from fewer.errors import counted, shown
from fewer.files.formats.decoding import END, SUSPECT, is_cut, mended
from fewer.files.formats.layout import TextLayout, TextRow, is_comment, is_wordy
from fewer.files.formats.messages import read_message, split_stamp
from fewer.files.line_layout import Header, LineLayout
from fewer.files.names import match, tidy
from fewer.files.request import Request
from fewer.files.schema.notation import STATES, Notation, category, infer_notation, marks_in

_REPEATS = 5  # lines running on which one fault is reported


@dataclass(slots=True)
class Record:
    """What one line said. A reading that is missing or unreadable is left out."""

    line: int
    header: Header
    kind: Literal["row", "damaged", "blank"] = "row"  # a comment is blank too, and takes no time
    may_be_footer: bool = False  # whether a file that ended here would skip it
    cells: Sequence[str] = ()
    readings: dict[str, float | str] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    states: tuple[str, ...] = ()  # the readings that were written as on, off and the like

    def cell(self, place: int | None) -> str:
        return self.cells[place].strip() if self.cells and place is not None else ""


class LineReader:
    """Reads up to the header at once, and then gives a record for each line.

    `known` names inputs from an earlier run, for a request that takes every column. Such a
    request also reports each missing reading.

    >>> [record] = LineReader(["Time;Flow;LEVEL", "20:00;4,5;51"], Request(("level",)))
    >>> record.readings
    {'level': 51.0, 'Flow': 4.5}
    """

    def __init__(self, lines: Iterable[str], request: Request, known: Sequence[str] = ()) -> None:
        self._lines, self._request = enumerate(lines, 1), request
        self._layout = layout = LineLayout(self._lines, request, known)
        self._sensor = lru_cache(100_000)(self._find_sensor)
        self._notations: dict[str, Notation] = {}  # of the columns that have given a number
        self._expected = {*request.needed, *known}
        self._marks: set[str] = set()  # the decimal marks that cells have shown
        self._labels: set[str] = set()  # such as "Total", which rows have begun with
        self._fault_runs: dict[str, int] = {}
        self.header, self.count, self.faulty = layout.header, 0, 0
        self.columns = dict.fromkeys([*self.header.readings, *([] if layout.text else known)])

    @property
    def unused(self) -> list[str]:
        """The columns that haven't given a number."""
        return [name for name in self.columns if name not in {*self._expected, *self._notations}]

    def __iter__(self) -> Iterator[Record]:
        layout = self._layout
        for number, written in chain(layout.ahead, self._lines):
            suspect = SUSPECT.search(written)
            line = mended(written, self._request) if suspect else written
            stamp, line = split_stamp(line.lstrip("\ufeff"))
            if layout.is_above_rows(line):
                continue
            record = Record(number, layout.header)
            if suspect and suspect[0] != END and layout.text and layout.text.is_noise(line):
                record.kind, record.may_be_footer = "damaged", True
                record.faults.append("it is garbled")
            else:
                self._read(record, line, stamp)
            if record.faults or not record.readings:
                used = [] if record.header.roles.long else [*self._notations]
                if line and layout.repeats_head(line, used):
                    continue
            if suspect and is_cut(written):
                record.faults.append("skipped zero bytes, as a power cut leaves")
            record.may_be_footer |= record.kind == "damaged" and written.endswith(END)
            self._report(record)
            yield record

    def _report(self, record: Record) -> None:
        """A lasting fault is reported only on its first lines."""
        self.count, self.faulty = self.count + 1, self.faulty + bool(record.faults)
        if record.faults or self._fault_runs:
            self._fault_runs = {own: self._fault_runs.get(own, 0) + 1 for own in record.faults}
        for fault, run in self._fault_runs.items():
            if run <= _REPEATS:
                more = " Not repeated while it lasts." if run == _REPEATS else ""
                logging.getLogger("fewer").warning(f"Line {record.line}: {fault}.{more}")

    def _read(self, record: Record, line: str, stamp: str) -> None:
        text, stamps = self._layout.text, [stamp] * self._layout.stamped
        if text:
            cells, width = text.split(line), len(text.names)
            if len(cells) == width or text.fits(cells):
                record.cells = (cells + [""] * width)[:width] + stamps
                self._take(record, text.separator if width > 1 else "\t")
            else:
                record.kind = "damaged"
                record.faults.append(f"{counted(len(cells), 'cell')}, not {width}")
            if not text.sample and record.readings:
                text.sample.append(TextRow(record.line, [cell.strip() for cell in cells]))
            elif not record.readings or not cells[0][:1].isdigit():
                self._judge(record, [cell.strip() for cell in cells], text)
        elif message := read_message(line):
            record.header = self._layout.header_of(tuple(message))
            record.cells = [*message.values(), *stamps]
            self._take(record, "\t")
            self.columns |= dict.fromkeys(record.readings)
        else:
            record.kind = "blank" if not line.strip() or is_comment([line]) else "damaged"
            record.may_be_footer, record.faults = True, ["it names no readings"]

    def _judge(self, record: Record, cells: list[str], text: TextLayout) -> None:
        """Whether a line that looks odd is one that a file would skip."""
        is_row = record.kind == "row"
        unheard = is_row and record.header.has_only_readings
        comment = is_comment(cells) and (text.holds_values(0) or not is_row)
        if (not any(cells) and not unheard) or comment or text.is_total(cells):
            record.kind, record.readings, record.faults = "blank", {}, ["the line holds no row"]
        elif text.is_footer(cells, self._is_new) or (not is_row and is_wordy(cells)):
            record.may_be_footer = True

    def _is_new(self, label: str) -> bool:
        is_new = label not in self._labels and label not in (self._request.words or ())
        self._labels.add(label)
        return is_new

    def _take(self, record: Record, separator: str) -> None:
        cells, request, (_, roles, places) = record.cells, self._request, record.header
        if roles.long and (sensor := self._sensor(cells[roles.long[0]])):
            places = places | {sensor: roles.long[1]}
        for name, place in places.items():
            cell, notation = cells[place], self._notations.get(name)
            if name in request.categories:
                if (text := category(cell.strip(), request)) is not None:
                    record.readings[name] = text
                continue
            is_numeric = notation or name in self._expected
            try:
                if not notation or not (notation.is_shown or cell.isdigit()):
                    notation = self._infer(name, cell.strip(), cells, separator)
                if not math.isnan(value := notation.number(cell)):
                    record.readings[name], self._notations[name] = value, notation
                    if notation.states and cell.strip().lower() in STATES:
                        record.states += (name,)
                elif request.training and is_numeric:
                    record.faults.append(f"{shown(name)} is missing")
            except ValueError as fault:
                if is_numeric:
                    record.faults.append(f"{shown(name)} holds {shown(cell.strip())}, {fault}")

    def _infer(self, name: str, cell: str, cells: Sequence[str], separator: str) -> Notation:
        """From this cell, and the marks that any has shown so far."""

        def marks() -> set[str]:
            self._marks |= marks_in(cells)
            return self._marks

        notation = infer_notation({cell: 1}, name, self._request, separator, marks, must=True)
        assert notation is not None
        self._marks |= {notation.mark} if notation.is_shown else set()
        # Its first number has settled the unit.
        return replace(notation, unit=self._notations.get(name, notation).unit)

    def _find_sensor(self, cell: str) -> str | None:
        """The wanted column that a long log's line is a reading of."""
        found = match([cell], self._request.needed)
        return found.get(cell, tidy(cell) if self._request.training else None)

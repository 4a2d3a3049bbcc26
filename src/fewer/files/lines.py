"""Reads a table one line at a time, from a file or a live pipe.

It answers each line as it arrives. Only the header can be an error: a bad line is a record too.
"""

from __future__ import annotations

import io
import json
import logging
import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from fewer.errors import counted, shown
from fewer.files.cells import SWITCH
from fewer.files.formats.layout import HEAD_LINES, SPACES, is_value, is_word
from fewer.files.formats.messages import read_message, split_stamp
from fewer.files.line_header import (
    Header,
    check_header,
    find_header,
    may_be_header,
    message_header,
    no_header,
)
from fewer.files.line_numbers import NumberReader
from fewer.files.names import match, tidy
from fewer.files.request import Request

_HEADLESS_ROWS = 3  # lines of numbers that show that no header will come; a title may have two
_UNIT_LINES = 4  # of words below a header; loggers write up to three, so more are faulty rows


@dataclass(slots=True)
class Record:
    """What one line said. A reading that is missing or unreadable is left out."""

    line: int
    numbers: dict[str, float]
    categories: dict[str, str]
    faults: list[str]
    time: str = ""  # as written; `line_times.to_seconds` reads it
    recording: str = ""
    is_row: bool = True  # false for a blank line or a comment, which takes no time
    is_whole: bool = True  # false if the line had too few or too many cells, and so gave nothing
    switch: str = ""  # a long log's sensor whose number was written as a state, such as on or off


def open_lines(path: Path, encoding: str | None) -> io.TextIOWrapper:
    """A file, or stdin for "-". A byte that can't be decoded spoils only its own cell."""
    source = sys.stdin.buffer if str(path) == "-" else path.open("rb")
    source = source if isinstance(source, io.BufferedReader) else io.BufferedReader(source)
    encoding = encoding or json.detect_encoding(source.peek(4)[:4])  # UTF-8, -16 or -32
    return io.TextIOWrapper(source, encoding, errors="replace")


class LineReader:
    """Reads up to the header at once, and then gives a record for each line.

    `known` names inputs from an earlier run, for a request that takes every column. Without
    `reports_gaps`, a cell that says there is no reading is no fault.

    >>> [record] = LineReader(["Time;Flow;LEVEL", "20:00;4,5;51"], Request(("level",)))
    >>> record.time, record.numbers
    ('20:00', {'level': 51.0, 'Flow': 4.5})
    """

    def __init__(
        self,
        lines: Iterable[str],
        request: Request,
        known: Sequence[str] = (),
        reports_gaps: bool = True,
    ) -> None:
        self._reports_gaps = reports_gaps
        self._lines = enumerate((line.strip("\ufeff\r\n") for line in lines), 1)
        self._request, self._known = request, list(known)
        self._numbers = NumberReader(request)
        self._expected = {*request.needed, *known}  # numeric, though they may not yet have shown it
        self._titles: set[str] = set()  # lines above the first row, which joined files repeat
        self._ahead: list[tuple[int, str]] = []  # the first row, if it stood in for a header
        self._sensors: dict[str, str | None] = {}  # of a long log, by their spelling there
        self._begun, self._unit_lines = False, 0
        self._stamped = False
        self._messages: dict[str, None] | None = None  # their columns so far, if lines name theirs
        self._header_for = lru_cache(256)(lambda names: message_header(names, request, known))
        self._header = self._read_header()
        if self._messages is None:
            check_header(self._header, request)

    @property
    def columns(self) -> list[str]:
        """The inputs and targets in the header. Lines that name their cells may bring more."""
        return list(self._header.readings if self._messages is None else self._messages)

    @property
    def unused(self) -> list[str]:
        """Those of them that haven't given a number."""
        return [name for name in self.columns if not self._is_numeric(name)]

    @property
    def label_names(self) -> tuple[str | None, str | None]:
        """The names of the columns that give `Record.recording` and `Record.time`, if any do."""
        header = self._header
        recording, time = (
            None if i is None else header.names[i] for i in (header.recording, header.time)
        )
        return recording, time or ("time" if self._stamped else None)

    @property
    def is_long(self) -> bool:
        """Whether each line is one reading of one sensor."""
        return bool(self._header.long)

    def __iter__(self) -> Iterator[Record]:
        for source in (self._ahead, self._lines):
            for number, stamped in source:
                # A power cut leaves zero bytes, and the logger then starts a line right after them.
                _, wiped, rest = stamped.rpartition("\0")
                stamp, line = split_stamp(rest or stamped)
                if not self._begun and self._is_above_rows(number, line):
                    continue
                read = self._read_row if self._messages is None else self._read_message
                record = read(Record(number, {}, {}, [], stamp), line)
                if (record.faults or not record.numbers) and self._repeats_head(line):
                    continue
                if wiped and rest:
                    record.faults.append("skipped zero bytes, as a power cut leaves")
                yield record

    def _read_header(self) -> Header:
        head: list[str] = []
        rows, previous = 0, (0, "")
        for number, stamped in self._lines:
            stamp, line = split_stamp(stamped)
            if not line.strip():
                continue
            self._stamped = bool(stamp)
            if message := read_message(line):
                # A title may look like names and values, but the next line has other names.
                again = bool(head) and message.keys() == (read_message(head[-1]) or {}).keys()
                if again or line[0] == "{" or match(self._request.needed, message):
                    self._ahead = [previous] * again + [(number, stamped)]
                    return self._start_messages(message)
            previous = (number, stamped)
            # Below a line of words, a bare number belongs to some other column.
            bare = head and not self._request.options.columns and is_value(line.strip())
            if not bare and (header := find_header([line], self._request, self._known)):
                self._titles = set(head)
                self._ahead = [] if header.line else [(number, stamped)]
                return header
            head.append(line)
            words = re.split(r"[,;|\s]+", line.strip())
            rows = rows + 1 if 2 * sum(map(is_value, words)) >= len(words) else 0
            if rows >= _HEADLESS_ROWS or len(head) >= HEAD_LINES:
                break
        raise no_header(head, self._request)

    def _start_messages(self, first: dict[str, str]) -> Header:
        header = self._header_for(tuple(first))
        self._messages, self._begun = dict.fromkeys([*header.readings, *self._known]), True
        return header

    def _is_above_rows(self, number: int, line: str) -> bool:
        """Whether a line comes before the first row: units, or the header after a title."""
        header = self._header
        if not line.strip() and len(header.names) > 1:
            return True
        if self._took_header(line):
            return True
        if header.line:  # the first row may show a column without a name, as R writes one
            self._header = find_header([header.line, line], self._request, self._known) or header
        cells = [cell.strip() for cell in self._header.split(line)]
        numeric = [i for name, i in header.readings.items() if name not in self._request.categories]
        words = any(is_word(cells[i]) for i in numeric if i < len(cells)) or "---" in line
        values = any(is_value(cell) and cell != "1" for cell in cells)  # 1 is a unit too
        words = words or (len(cells) < self._header.least and not values)
        if words and not values and self._unit_lines < _UNIT_LINES and not self._ahead:
            probe = NumberReader(self._request)  # "3 kg" and "true" look like words
            if all(math.isnan(probe.read("", cell, ",")) or cell == "1" for cell in cells):
                if line not in self._titles:
                    logging.getLogger("fewer").warning(f"Skipped line {number}: it has no numbers.")
                self._titles.add(line)
                self._unit_lines += 1
                return True
        self._begun = True
        return False

    def _repeats_head(self, line: str) -> bool:
        return line in self._titles or line == self._header.line != "" or self._took_header(line)

    def _took_header(self, line: str) -> bool:
        """Follow a later header, as from joined files, if it has every column that is in use."""
        if not may_be_header(line, self._request) or (self._messages and read_message(line)):
            return False
        used = [name for name in self.columns if name in self._numbers.units]
        header = find_header([line], self._request, [*self._known, *used])
        if not header or not header.line or not {*used} <= {*header.readings}:
            return False
        if header.separator in SPACES and self._header.separator not in SPACES:
            return False  # a sentence that mentions the target
        self._header, self._messages, self._begun, self._unit_lines = header, None, False, 0
        return True

    def _read_message(self, record: Record, line: str) -> Record:
        if (message := read_message(line)) is None:
            return _misfit(record, line, "it names no readings")
        self._header = header = self._header_for(tuple(message))
        cells = [*message.values(), *[""] * (len(header.names) - len(message))]
        self._take(record, cells)
        self._messages = (self._messages or {}) | dict.fromkeys(record.numbers)
        return record

    def _read_row(self, record: Record, line: str) -> Record:
        header = self._header
        cells, width = header.split(line), len(header.names)
        if len(cells) != width:
            if len(cells) < header.least or any(map(str.strip, cells[width:])):
                return _misfit(record, line, f"{counted(len(cells), 'cell')}, not {width}")
            cells += [""] * (width - len(cells))
        self._take(record, cells)
        if not record.numbers and len(header.readings) < width and not "".join(cells).strip():
            # With nothing but sensors, an empty row is one in which none was heard.
            return Record(record.line, {}, {}, ["the line is blank"], is_row=False)
        return record

    def _take(self, record: Record, cells: list[str]) -> None:
        header = self._header
        if header.time is not None:
            record.time = _time(cells, header.time)
        if header.recording is not None:
            record.recording = cells[header.recording].strip()
        readings = header.readings
        if header.long and (sensor := self._sensor(cells[header.long[0]])):
            readings = readings | {sensor: header.long[1]}
        numbers, separator, texts = self._numbers, header.separator, self._request.categories
        if not numbers.mark:
            numbers.settle(cells[place].strip() for place in readings.values())
        for name, place in readings.items():
            cell = cells[place]
            if name in texts:
                # Among categories, "none" is one like any other.
                if not numbers.is_absent(cell := cell.strip()) or cell.lower() in ("none", "nil"):
                    record.categories[name] = cell
                elif self._reports_gaps:
                    record.faults.append(f"{shown(name)} is missing")
            elif not math.isnan(value := numbers.read(name, cell, separator)):
                record.numbers[name] = value
            elif header.long and (state := SWITCH.get(cell.strip().lower())):
                record.numbers[name], record.switch = float(state), name
            elif self._is_numeric(name) and (
                self._reports_gaps or not numbers.is_absent(cell.strip())
            ):
                record.faults.append(numbers.fault(name, cell.strip()))

    def _is_numeric(self, name: str) -> bool:
        return name in self._numbers.units or name in self._expected

    def _sensor(self, cell: str) -> str | None:
        """The wanted column that a long log's line is a reading of."""
        if cell not in self._sensors:
            if len(self._sensors) > 100_000:  # damaged lines must not fill the memory
                self._sensors.clear()
            found = match([cell], self._request.needed)
            self._sensors[cell] = found.get(cell, tidy(cell) if self._request.training else None)
        return self._sensors[cell]


def _time(cells: list[str], place: int) -> str:
    """A row's time, with the time of day from the next cell if this one is just a date."""
    time, beside = cells[place].strip(), "".join(cells[place + 1 : place + 2]).strip()
    return f"{time} {beside}" if ":" in beside and ":" not in time and is_value(beside) else time


def _misfit(record: Record, line: str, fault: str) -> Record:
    record.is_whole = False
    if not line.strip() or line.lstrip().startswith("#"):
        record.is_row = False
        record.faults.append("the line is a comment" if line.strip() else "the line is blank")
    else:
        record.faults.append(fault)
    return record

"""Reads a table one line at a time, by the layout, roles and notations that files are read with.

Each line is given out as it arrives. Only the header can be an error: a bad line is a record too.
"""

import logging
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain
from typing import Literal, NamedTuple

from fewer.errors import InputError, counted, listed, shown, suggestion
from fewer.files.cells import TIME_NAME
from fewer.files.formats.decoding import END, SUSPECT, is_cut, mended
from fewer.files.formats.layout import (
    HEAD_LINES,
    SPACES,
    TextLayout,
    TextRow,
    find_layout,
    is_comment,
    is_units,
    is_value,
    is_word,
    is_wordy,
)
from fewer.files.formats.messages import read_message, split_stamp, stamp_name
from fewer.files.names import fold, match, tidy
from fewer.files.request import Request
from fewer.files.schema.notation import (
    STATES,
    Notation,
    category,
    infer_notation,
    marks_in,
    spelling_of,
)
from fewer.files.schema.roles import Roles

ORIGIN = "The input"
_HEADLESS_ROWS = 3  # lines of numbers that show that no header will come; a title may have two
_UNIT_LINES = 4  # of words below a header; loggers write up to three, so more are faulty rows
_REPEATS = 5  # lines running on which one fault is reported
_NO_TEXT = (
    "This isn't plain text. Pass its --encoding or, if it is packed or a workbook, pipe it in as "
    "text."
)


class Header(NamedTuple):
    names: list[str]
    roles: Roles
    readings: dict[str, int]  # the places of the inputs and targets


@dataclass(slots=True)
class Record:
    """What one line said. A reading that is missing or unreadable is left out.

    A line is "blank" if it takes no time, as a comment or a total doesn't. One that gives nothing
    is "damaged", or has only "words", such as a board's greeting or a closing remark.
    """

    line: int
    header: Header
    kind: Literal["row", "blank", "damaged", "words"] = "row"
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
        self._lines: Iterator[tuple[int, str]] = enumerate(lines, 1)
        self._request, self._known = request, list(known)
        self._header_of = lru_cache(256)(self._make_header)
        self._sensor = lru_cache(100_000)(self._find_sensor)
        self._notations: dict[str, Notation] = {}
        self._marks: set[str] = set()  # the decimal marks that cells have shown
        self._head: list[str] = []  # the lines above the first row, which joined files repeat
        self._layout: TextLayout | None = None  # None while lines name their own cells
        self._stamped, self._unit_lines = False, 0
        self._fault_runs: dict[str, int] = {}
        self.count = self.faulty = 0  # of the lines so far
        self.header = self._read_header()
        self.columns = dict.fromkeys([*self.header.readings, *([] if self._layout else known)])

    @property
    def unused(self) -> list[str]:
        """The columns that haven't given a number."""
        return [name for name in self.columns if not self._is_numeric(name)]

    def __iter__(self) -> Iterator[Record]:
        for number, written in self._lines:
            suspect = SUSPECT.search(written)
            line = mended(written, self._request) if suspect else written
            stamp, line = split_stamp(line.lstrip("\ufeff"))
            if self._is_above_rows(line):
                continue
            if suspect and self._layout and self._layout.is_noise(written):
                record = Record(number, self.header, "words", faults=["it is garbled"])
            else:
                record = self._read(number, line, stamp)
            if (record.faults or not record.readings) and self._repeats_head(line):
                continue
            if suspect and is_cut(written):
                record.faults.append("skipped zero bytes, as a power cut leaves")
            if record.kind == "damaged" and written.endswith(END):  # it was cut short
                record.kind = "words"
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

    def _make_header(self, written: tuple[str, ...]) -> Header:
        request, names = self._request, [*written, *[stamp_name(written)] * self._stamped]
        roles = Roles.of(names, request)
        readings = dict(roles.needed)
        if request.training and not roles.long:
            spelled = {own: name for name, own in match(self._known, names).items()}
            free = [
                i for i in roles.free if names[i] in spelled or not TIME_NAME.fullmatch(names[i])
            ]
            readings |= {spelled.get(names[i], names[i]): i for i in free if names[i]}
        return Header(names, roles, readings)

    def _read_header(self) -> Header:
        rows, previous = 0, list[tuple[int, str]]()
        for number, written in self._lines:
            stamp, line = split_stamp(mended(written, self._request).lstrip("\ufeff"))
            if not line.strip():
                continue
            if number == 1 and written.startswith(("\x1f", "PK\3", "PAR1")):
                raise InputError(_NO_TEXT)
            self._stamped, head = bool(stamp), self._head
            if message := read_message(line):
                # A title may look like names and values, but the next line has other names.
                again = bool(head) and message.keys() == (read_message(head[-1]) or {}).keys()
                if again or line[0] == "{" or match(self._request.needed, message):
                    self._lines = chain(previous * again, [(number, written)], self._lines)
                    self._head = head[: len(head) - again]
                    return self._header_of(tuple(message))
            # Below a line of words, a bare number belongs to some other column.
            bare = head and not self._request.options.columns and is_value(line.strip())
            if not bare and (layout := self._layout_of([line])):
                if not layout.header:
                    self._lines = chain([(number, written)], self._lines)
                self._follow(layout, line)
                return _checked(self.header, self._request)
            head.append(line)
            words, previous = re.split(r"[,;|\s]+", line.strip()), [(number, written)]
            rows = rows + 1 if 2 * sum(map(is_value, words)) >= len(words) else 0
            if rows >= _HEADLESS_ROWS or len(head) >= HEAD_LINES:
                break
        raise _no_header(self._head, self._request)

    def _layout_of(self, lines: list[str]) -> TextLayout | None:
        """If these lines begin with a header that has the needed columns, or need none."""
        request = self._request
        bare = is_value(lines[0].strip()) and not re.search(r"\d[,\s]\d", lines[0])
        if bare and request.training and not request.options.columns:  # it can only be the target
            request = replace(request, given=replace(request.given, columns=request.targets))
        try:
            layout = find_layout(ORIGIN, "\n".join(lines).encode(), request)
        except InputError:
            return None
        roles = self._header_of(tuple(layout.names)).roles
        return layout if roles.long or len(roles.needed) == len(request.needed) else None

    def _follow(self, layout: TextLayout, line: str) -> None:
        self._layout, self._unit_lines = replace(layout, sample=[]), 0
        self._header_line = line if layout.header else ""
        self.header = self._header_of(tuple(layout.names))

    def _is_above_rows(self, line: str) -> bool:
        """Whether a line comes before the first row: units, or the header after a title."""
        if not (layout := self._layout) or layout.sample:
            return False
        if (not line.strip() and len(layout.names) > 1) or self._took_header(line):
            return True
        if self._header_line and not self._unit_lines:  # R gives its first column no name
            self._follow(
                layout := self._layout_of([self._header_line, line]) or layout, self._header_line
            )
        cells, texts = [cell.strip() for cell in layout.split(line)], self._request.categories
        numeric = [i for name, i in self.header.readings.items() if name not in texts]
        above = is_units(cells, numeric or range(len(cells))) or (
            is_wordy(cells) and not layout.fits(cells)
        )
        numbers = [cell for cell in cells if cell != "1" and spelling_of(cell, True).numbers]
        known = [cell for cell in cells if is_word(cell) and cell in (self._request.words or ())]
        if (
            layout.header
            and above
            and not (numbers or known)
            and self._unit_lines < _UNIT_LINES
            and line.strip()
        ):
            self._head.append(line)
            self._unit_lines += 1
            return True
        return False

    def _repeats_head(self, line: str) -> bool:
        return line in self._head or bool(line and self._took_header(line))

    def _took_header(self, line: str) -> bool:
        """Follow a later header, as from joined files, if it has every column that is in use."""
        folded = fold(line)
        if not any(fold(name) in folded for name in self._request.named):
            return False
        if not self._layout and read_message(line):
            return False
        if not (layout := self._layout_of([line])) or not layout.header:
            return False
        used = [name for name in self.columns if name in self._notations]
        sentence = (
            layout.separator in SPACES and self._layout and self._layout.separator not in SPACES
        )
        if sentence or (len(match(used, layout.names)) < len(used) and not self.header.roles.long):
            return False
        self._known += used
        self._header_of.cache_clear()
        self._follow(layout, line)
        return True

    def _read(self, number: int, line: str, stamp: str) -> Record:
        layout, record = self._layout, Record(number, self.header)
        if layout:
            cells, width = layout.split(line), len(layout.names)
            if len(cells) != width and not layout.fits(cells):
                return _unfit(record, cells, f"{counted(len(cells), 'cell')}, not {width}", layout)
            cells = cells if len(cells) == width else (cells + [""] * width)[:width]
        elif message := read_message(line):
            record.header, cells = self._header_of(tuple(message)), [*message.values()]
        else:
            return _unfit(record, [line], "it names no readings", None)
        record.cells = [*cells, stamp] if self._stamped else cells
        self._take(record, layout.separator if layout and cells[1:] else "\t")
        if not layout:
            self.columns |= dict.fromkeys(record.readings)
        elif not layout.sample and record.readings:
            layout.sample.append(TextRow(number, [cell.strip() for cell in cells]))
        elif not record.readings or cells[0][:1].isalpha() or not cells[0]:
            others = {*self.header.readings.values()} != {
                i for i, n in enumerate(layout.names) if n
            }
            blank = not record.readings and not "".join(cells).strip() and others
            if blank or layout.is_total(cells) or (layout.holds_values(0) and is_comment(cells)):
                return Record(number, self.header, "blank", faults=["the line holds no row"])
            if not record.readings and layout.is_footer([c.strip() for c in cells], bool):
                record.kind = "words"
        return record

    def _take(self, record: Record, separator: str) -> None:
        cells, request, (_, roles, places) = record.cells, self._request, record.header
        if roles.long and (sensor := self._sensor(cells[roles.long[0]])):
            places = places | {sensor: roles.long[1]}
        for name, place in places.items():
            cell = cells[place]
            if name in request.categories:
                if (text := category(cell.strip(), request)) is not None:
                    record.readings[name] = text
                continue
            notation = self._notations.get(name)
            try:
                if not notation or not (notation.is_shown or cell.isdigit()):
                    notation = self._infer(name, cell.strip(), cells, separator)
                if not math.isnan(value := notation.number(cell)):
                    record.readings[name], self._notations[name] = value, notation
                    if notation.states and cell.strip().lower() in STATES:
                        record.states += (name,)
                elif request.training and self._is_numeric(name):
                    record.faults.append(f"{shown(name)} is missing")
            except ValueError as fault:
                if self._is_numeric(name):
                    record.faults.append(f"{shown(name)} holds {shown(cell.strip())}, {fault}")

    def _infer(self, name: str, cell: str, cells: Sequence[str], separator: str) -> Notation:
        """From this cell, and the marks that any has shown so far."""

        def marks() -> set[str]:
            self._marks |= marks_in(cells)
            return self._marks

        notation = infer_notation({cell: 1}, name, self._request, separator, marks, must=True)
        assert notation is not None
        if name in self._notations:  # its first number has settled the unit
            return replace(notation, unit=self._notations[name].unit)
        if notation.is_shown:
            self._marks.add(notation.mark)
        return notation

    def _is_numeric(self, name: str) -> bool:
        return name in self._notations or name in self._request.needed or name in self._known

    def _find_sensor(self, cell: str) -> str | None:
        """The wanted column that a long log's line is a reading of."""
        found = match([cell], self._request.needed)
        return found.get(cell, tidy(cell) if self._request.training else None)


def _unfit(record: Record, cells: list[str], fault: str, layout: TextLayout | None) -> Record:
    cells = [cell.strip() for cell in cells]
    if not any(cells) or is_comment(cells) or (layout and layout.is_total(cells)):
        record.kind, fault = "blank", "the line holds no row"
    else:
        record.kind = "words" if is_wordy(cells) else "damaged"
    record.faults.append(fault)
    return record


def _checked(header: Header, request: Request) -> Header:
    """Refuse a first header that doesn't go with the options."""
    given, names = request.given, header.names
    for name in filter(
        None, [*given.ignore * (not header.roles.long), given.recording, given.time]
    ):
        if not match([name], names):
            raise InputError(f"There is no column {shown(name)}.{suggestion(name, names)}")
    for name in [names[i] for i in header.readings.values() if names.count(names[i]) > 1]:
        raise InputError(f"Two columns are named {shown(name)}. Rename one, or --ignore both.")
    return header


def _no_header(lines: Sequence[str], request: Request) -> InputError:
    """Why none of `lines` served as a header."""
    if not lines:
        return InputError("There are no lines to read.")
    if SUSPECT.search(lines[0]):
        return InputError(_NO_TEXT)
    try:
        names = find_layout(ORIGIN, "\n".join(lines).encode(), request).names
    except InputError as error:
        return error
    held = match(request.needed, names)
    name = next((name for name in request.needed if name not in held), request.needed[0])
    hint = suggestion(name, names) or f" Its columns are {listed(names, 12)}."
    return InputError(
        f"No header holds the column {shown(name)}.{hint} "
        "If there is no header, name the columns with --columns a,b,c."
    )

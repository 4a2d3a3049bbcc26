"""Finds a feed's header as its lines arrive, and follows it when a joined file brings another."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from fewer.errors import InputError, listed, shown, suggestion
from fewer.files.cells import TIME_NAME
from fewer.files.formats.decoding import mended
from fewer.files.formats.layout import (
    HEAD_LINES,
    SPACES,
    TextLayout,
    find_layout,
    is_units,
    is_value,
    is_word,
    is_wordy,
)
from fewer.files.formats.messages import read_message, split_stamp, stamp_name
from fewer.files.names import fold, match
from fewer.files.request import Request
from fewer.files.schema.notation import spelling_of
from fewer.files.schema.roles import Roles

ORIGIN = "The input"
_HEADLESS_ROWS = 3  # lines of numbers that show that no header will come; a title may have two
_UNIT_LINES = 4  # of words below a header; loggers write up to three, so more are faulty rows


class Header(NamedTuple):
    names: list[str]
    roles: Roles
    readings: dict[str, int]  # the places of the inputs and targets

    @property
    def has_only_readings(self) -> bool:
        """An empty row is then one in which none was heard."""
        return all(i in self.readings.values() for i, name in enumerate(self.names) if name)


class LineLayout:
    """Takes the lines up to the header. `known` names are inputs, whatever they look like."""

    def __init__(
        self, lines: Iterator[tuple[int, str]], request: Request, known: Sequence[str]
    ) -> None:
        self._request, self._known = request, list(known)
        self.header_of = lru_cache(256)(self._make_header)
        self.text: TextLayout | None = None  # None while lines name their own cells
        self.stamped = False  # whether a serial monitor puts a time before each line
        self.ahead: list[tuple[int, str]] = []  # the rows that were taken in place of a header
        self._head: list[str] = []  # titles and units, which joined files repeat
        self._header_line, self._unit_lines = "", 0
        self.header = self._find_header(lines)

    def is_above_rows(self, line: str) -> bool:
        """Whether a line comes before the first row: units, or the header after a title."""
        if not self.text or self.text.sample or not self._header_line:
            return False
        if not line.strip() or self._takes_header(line, []):
            return bool(line.strip()) or len(self.text.names) > 1
        if not self._unit_lines:  # only a row shows a first column without a name, as R writes
            self._follow(self._layout_of([self._header_line, line]) or self.text, self._header_line)
        cells, words = [cell.strip() for cell in self.text.split(line)], self._request.words or ()
        if not any(cells):  # as a line of the head, it would hide every later one like it
            return not self.header.has_only_readings
        if any(
            spelling_of(c, True).numbers if c not in words else is_word(c) for c in {*cells} - {"1"}
        ):
            return False  # "3 kg" and "true" only look like words
        numeric = [i for n, i in self.header.readings.items() if n not in self._request.categories]
        stray = is_wordy(cells) and not self.text.fits(cells)
        if self._unit_lines < _UNIT_LINES and (
            stray or is_units(cells, numeric or range(len(cells)))
        ):
            self._head, self._unit_lines = [*self._head, line], self._unit_lines + 1
            return True
        return False

    def repeats_head(self, line: str, used: list[str]) -> bool:
        """A later header is followed if it has every column that is `used`."""
        return line in self._head or self._takes_header(line, used)

    def _make_header(self, written: tuple[str, ...]) -> Header:
        request, names = self._request, [*written, *[stamp_name(written)] * self.stamped]
        roles, known = Roles.of(names, request), match(self._known, names)
        spelling = {names[i]: names[i] for i in roles.free if not TIME_NAME.fullmatch(names[i])}
        spelling |= {own: name for name, own in known.items()}
        free = roles.free if request.training and not roles.long else []
        inputs = {spelling[names[i]]: i for i in free if spelling.get(names[i])}
        return Header(names, roles, roles.needed | inputs)

    def _find_header(self, lines: Iterator[tuple[int, str]]) -> Header:
        rows, head, request = 0, self._head, self._request
        for number, written in lines:
            if number == 1 and written.startswith(("\x1f", "PK\3", "PAR1")):
                raise InputError(
                    "This isn't plain text. Pass its --encoding or, if it is packed or a workbook, "
                    "pipe it in as text."
                )
            stamp, line = split_stamp(mended(written, request).lstrip("\ufeff"))
            if not line.strip():
                continue
            self.stamped, self.ahead = bool(stamp), [*self.ahead[-1:], (number, written)]
            if message := read_message(line):
                # A title may look like names and values, but the next line has other names.
                again = bool(head) and message.keys() == (read_message(head[-1]) or {}).keys()
                if again or line[0] == "{" or match(request.needed, message):
                    self.ahead, self._head = self.ahead[-1 - again :], head[: len(head) - again]
                    return self.header_of(tuple(message))
            # Below a line of words, a bare number belongs to some other column.
            bare = head and not request.options.columns and is_value(line.strip())
            if not bare and (layout := self._layout_of([line])):
                self.ahead = [] if layout.header else self.ahead[-1:]
                self._follow(layout, line)
                return _checked(self.header, request)
            head.append(line)
            words = re.split(r"[,;|\s]+", line.strip())
            rows = rows + 1 if 2 * sum(map(is_value, words)) >= len(words) else 0
            if rows >= _HEADLESS_ROWS or len(head) >= HEAD_LINES:
                break
        if not head:
            raise InputError("There are no lines to read.")
        names = find_layout(ORIGIN, "\n".join(head).encode(), request).names
        name = min(request.needed, key=lambda name: bool(match([name], names)))
        hint = suggestion(name, names) or f" Its columns are {listed(names, 12)}."
        raise InputError(
            f"No header holds the column {shown(name)}.{hint} "
            "If there is no header, name the columns with --columns a,b,c."
        )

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
        roles = self.header_of(tuple(layout.names)).roles
        return layout if roles.long or len(roles.needed) == len(request.needed) else None

    def _follow(self, layout: TextLayout, line: str) -> None:
        self.text, self._unit_lines = replace(layout, sample=[]), 0
        self.header, self._header_line = (
            self.header_of(tuple(layout.names)),
            line * bool(layout.header),
        )

    def _takes_header(self, line: str, used: list[str]) -> bool:
        folded, is_message = fold(line), not self.text and read_message(line)
        if is_message or not any(fold(name) in folded for name in self._request.named):
            return False
        layout = self._layout_of([line])
        if not layout or not layout.header or len(match(used, layout.names)) < len(used):
            return False
        if layout.separator in SPACES and self.text and self.text.separator not in SPACES:
            return False  # a sentence that mentions the target
        self._known = list(dict.fromkeys([*self._known, *used]))
        self.header_of.cache_clear()
        self._follow(layout, line)
        return True


def _checked(header: Header, request: Request) -> Header:
    """Refuse a first header that doesn't go with the options."""
    given, names = request.given, header.names
    ignored = () if header.roles.long else given.ignore
    for name in filter(None, [*ignored, given.recording, given.time]):
        if not match([name], names):
            raise InputError(f"There is no column {shown(name)}.{suggestion(name, names)}")
    for name in [names[i] for i in header.readings.values() if names.count(names[i]) > 1]:
        raise InputError(f"Two columns are named {shown(name)}. Rename one, or --ignore both.")
    return header

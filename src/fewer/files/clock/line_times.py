"""Reads the time of one line after another, in the way that a file of these lines would tell it."""

import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np
import pyarrow as pa

from fewer.data.ordering import DAY, UNIX_TIME
from fewer.data.times import CLOCK, calendar_days
from fewer.errors import InputError
from fewer.files.formats.raw import RawTable
from fewer.files.line_layout import ORIGIN, Header
from fewer.files.lines import Record
from fewer.files.request import Request
from fewer.files.schema import stamps
from fewer.files.schema.notation import spelling_of
from fewer.files.schema.timing import Time, find_time, kind_of

_TRIES = 100  # lines that show no time, after which none is looked for
_LATEST = 1e15  # a number that is larger, or infinite, is no time
_OTHER_ORDER = {"%d/%m/%Y": "%m/%d/%Y", "%m/%d/%Y": "%d/%m/%Y"}


class LineTimes:
    def __init__(self, request: Request) -> None:
        self._request = request
        self.time: Time | None = None  # as the first line with a time showed it
        self.offset = 0.0  # from UTC to the last line's local time
        self.local = math.nan  # that time
        self._header: Header | None = None
        self._tries = self._unread = 0
        self._day, self._rebased = math.nan, 0.0
        self._last: tuple[Sequence[str], float] = (), -math.inf

    def seconds(self, record: Record) -> float:
        """NaN for a line without a readable time."""
        self.local = math.nan
        if record.header is not self._header or (not self.time and self._tries < _TRIES):
            self._infer(record)
        if not self.time or not record.cells:
            return math.nan
        (before, last), seconds = self._last, self._read(self.time, record.cells)
        is_set = self.time.is_stopwatch and last < UNIX_TIME[0] < seconds  # as a board's clock is
        self._unread = self._unread + 1 if math.isnan(seconds) else 0
        if is_set or (self._unread > 1 and self._tries < _TRIES):  # the first time may be junk
            known = self.time
            self._infer(record)
            self.time = self.time or known
            seconds = self._read(self.time, record.cells)
        if before and not abs(seconds - last) < 20 * DAY and not self._request.given.date_format:
            # The first dates may not have told the day from the month, but a next one does.
            other = self.time._replace(form=_OTHER_ORDER.get(self.time.form or ""))
            earlier, now = self._read(other, before), self._read(other, record.cells)
            if 0 <= now - earlier < 20 * DAY:
                self.time, self._request.found.date_format, seconds = other, other.form, now
                self._rebased += last - earlier
        if not math.isnan(seconds):
            self._last = record.cells, seconds
        self.local = seconds + self.offset
        return seconds + self._rebased

    def _infer(self, record: Record) -> None:
        (names, roles, _), request = record.header, self._request
        if not record.cells or not (request.find_time or roles.time is not None):
            return
        columns = [pa.array([cell.strip() or None], pa.string()) for cell in record.cells]
        raw = RawTable(ORIGIN, names, columns, np.array([record.line]), ",")
        self._header, self.time, self._last = record.header, None, ((), -math.inf)
        self._tries += 1
        with suppress(InputError):
            kinds = {i: kind_of(raw, i, request) for i in roles.free}
            self.time = find_time(raw, roles.time, kinds, request)

    def _read(self, time: Time, cells: Sequence[str]) -> float:
        parts = {part: cells[i].strip() for part, i in time.parts.items()}
        local, offset, zone = 0.0, math.nan, self._request.options.zone
        if "number" in parts:
            local = float(time.of_numbers(np.array(self._number(parts["number"]))))
            offset = 0 if time.unit != 1 / DAY else offset
        elif "date" in parts:
            local, offset = _date(parts["date"], time.form)
            # People write a date only on its first row.
            local = self._day = self._day if not parts["date"] and "clock" in parts else local
        elif "year" in parts:
            local = float(calendar_days({p: self._number(cell) for p, cell in parts.items()}))
        if "clock" in parts:
            _, clock, offset = stamps.clock_of(parts["clock"])
            local += clock
        local += sum(CLOCK[part][0] * self._number(parts[part]) for part in parts.keys() & CLOCK)
        if not abs(local) < _LATEST:
            return math.nan
        if time.offsets is None:
            return local
        if math.isnan(offset):
            offset = stamps.offset_in(zone, local, self._last[1]) if zone else self.offset
        self.offset = stamps.offset_at(zone, local - offset) if zone else offset
        return local - offset

    def _number(self, cell: str) -> float:
        numbers = spelling_of(cell).numbers
        mark = self._request.given.decimal or ("." if "." in cell else ",")
        return numbers.get(
            mark, next(iter(numbers.values()), stamps.month_number(cell.lower()) or math.nan)
        )


def _date(cell: str, form: str | None) -> tuple[float, float]:
    """Its seconds as the clock showed them, and its offset."""
    with suppress(ValueError):  # the quick way, for dates as programs write them
        literal = form and form not in stamps.ORDERS.values()
        moment = datetime.strptime(cell, str(form)) if literal else datetime.fromisoformat(cell)
        return stamps.wall_clock(moment)
    day, clock, offset = stamps.take_apart(cell)
    seconds = stamps.midnight(day, stamps.order_of(form or ""))
    return seconds + (0 if math.isnan(clock) else clock), offset

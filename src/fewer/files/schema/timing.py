"""Finds the columns that tell the time, and reads them."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from fewer.data.ordering import DAY, UNIX_TIME, Kind, runs_one_way
from fewer.data.times import calendar_columns, calendar_time
from fewer.errors import InputError, counted, shown
from fewer.files.cells import NO_VALUE, TIME_NAME, is_time_name, unit_in
from fewer.files.formats.raw import RawTable, matches
from fewer.files.names import match
from fewer.files.request import Options, Request
from fewer.files.schema import dates
from fewer.files.schema.numbers import maybe_numbers
from fewer.files.schema.stamps import DOTTED_CLOCK, clock_of, is_date, month_number, take_apart

_PLAIN_NUMBER = re.compile(r"[-+]?\d*[.,]?\d*([eE][-+]?\d+)?")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?")
_SAMPLE = 40
_DAY_OF_1970 = 25_569
_DAY_NUMBERS = (30_000, 60_000)  # as spreadsheets count them, from 1982 to 2064


class Time(NamedTuple):
    """How a table tells the time, and what it tells for each row."""

    parts: dict[str, int]  # the column of the "date", the "clock", a "number", the "year" and so on
    seconds: np.ndarray  # for the kind "number", in the column's own unit
    kind: Kind
    unit: float = 1  # how many of the column's units make a second
    is_stopwatch: bool = False  # whether it is a number that counts from no known date
    form: str | None = None  # of the dates
    offsets: np.ndarray | None = None  # from UTC to each row's local time

    @property
    def columns(self) -> list[int]:
        return list(self.parts.values())

    def of_numbers(self, numbers: np.ndarray) -> np.ndarray:
        if self.unit == 1 / DAY and not self.is_stopwatch:
            return np.round((numbers - _DAY_OF_1970) * DAY, 3)
        return numbers / self.unit

    @property
    def plain_step(self) -> float:
        """The seconds in `--step 1`, which is in a stopwatch's own unit."""
        return 1 / self.unit if self.is_stopwatch or self.unit < 1 else 1


def kind_of(raw: RawTable, column: int, request: Request, named: bool = False) -> Kind | None:
    """Whether a column holds dates or times of day, going by its first cells."""
    cells = raw.columns[column]
    if pa.types.is_timestamp(cells.type):
        return "date" if cells.null_count < len(cells) else None
    named = named or bool(TIME_NAME.fullmatch(raw.names[column]))
    sample = [str(cell).strip() for cell in cells.drop_null()[: 3 * _SAMPLE].to_pylist()[::3]]
    plain = all(map(_PLAIN_NUMBER.fullmatch, sample))
    sample = [] if plain and not named else [s for s in sample if not re.match(NO_VALUE, s)]
    if not sample:
        return None
    form = request.date_format
    if form and not (plain and "/" in form) and not np.isnan(_first(sample, form)):
        return "date"
    if plain and not all(map(_COMPACT_DATE.fullmatch, sample)):
        return None
    if np.mean([is_date(take_apart(cell)) for cell in sample]) > 0.5:
        return "date"
    clocks = [not day and clock >= 0 for day, clock, _ in map(clock_of, sample)]
    return "clock" if np.mean(clocks) > 0.5 else None


def _first(sample: list[str], form: str) -> float:
    return float(dates.with_format(pa.array(sample[:1]), form)[0])


def first_times(raw: RawTable, column: int, request: Request) -> np.ndarray | None:
    """The times in a column's first cells, if they run one way and seldom repeat."""
    start = raw.select([column]).take(np.arange(min(len(raw), 3 * _SAMPLE)))
    kinds = {0: kind_of(start, 0, request)}
    for form in request.found.date_format, "%d/%m/%Y":  # for so few days, either order will do
        trial = Request(given=request.given, found=replace(request.found, date_format=form))
        with suppress(InputError):
            seconds = _read(start, 0, kinds, trial).seconds
            seconds = seconds[~np.isnan(seconds)]
            return seconds if runs_one_way(seconds) and 2 * len({*seconds}) > len(seconds) else None
    return None


def find_time(
    raw: RawTable, named: int | None, kinds: dict[int, Kind | None], request: Request
) -> Time | None:
    """The time of every row. `kinds` has the columns that have no other use."""
    time: Time | None
    try:
        if named is None:
            time = _search(raw, kinds, request)
        else:
            time = _read(raw, named, kinds | {named: kind_of(raw, named, request, True)}, request)
        if not request.options.tabular:
            time = _with_calendar(raw, time, request)
        time = time and _complete(raw, time)
    except InputError:
        if named is not None or not request.options.tabular:  # independent rows need no order
            raise
        return None
    if time and not request.found.calendar:
        request.found.time = request.found.time or raw.names[time.columns[0]]
    if time and request.training:
        request.found.stopwatch |= time.is_stopwatch
    if time and time.columns[1:]:
        request.found.time_columns = [raw.names[i] for i in time.columns]
    return time and _in_zone(time, request.options.zone)


def _in_zone(time: Time, zone: str | None) -> Time:
    if zone and time.kind == "date":
        seconds, offsets, _ = dates.in_zone(time.seconds, zone)
        return time._replace(seconds=seconds, kind="zoned", offsets=offsets)
    if zone and time.kind in ("zoned", "seconds") and not time.is_stopwatch:
        return time._replace(offsets=dates.offsets_at(time.seconds, zone))
    return time


def _search(raw: RawTable, kinds: dict[int, Kind | None], request: Request) -> Time | None:
    dated = [i for i, kind in kinds.items() if kind == "date"]
    dated = [i for i in dated if i - 1 not in dated or not _is_dotted_clock(raw, i)]
    if "clock" not in kinds.values():  # beside a time, a date may be written once a day
        dated = [i for i in dated if 2 * raw.columns[i].null_count < len(raw)]
    if dated:
        return _read(raw, _finest(raw, dated) if dated[1:] else dated[0], kinds, request)
    return next(filter(None, (_undated(raw, i, kind, request) for i, kind in kinds.items())), None)


def _with_calendar(raw: RawTable, time: Time | None, request: Request) -> Time | None:
    """Columns such as year, month, day and hour tell the time, or the part that `time` lacks."""
    taken = match([*request.targets, *request.options.ignore], raw.names).values()
    holders = calendar_columns(name for name in raw.names if name not in taken)
    if not holders or request.given.time:
        return time
    days = time if time and time.kind == "date" and not (time.seconds % DAY > 0).any() else None
    clock = time if time and time.kind == "clock" else None
    if not days and (time and not (clock or time.is_stopwatch)):
        return time
    holders = {
        p: n for p, n in holders.items() if not (clock and p in ("hour", "minute", "second"))
    }
    columns = {part: raw.names.index(name) for part, name in holders.items()}
    numbers = {part: _calendar_numbers(raw, i, request) for part, i in columns.items()}
    parts = {part: own for part, own in numbers.items() if own is not None}
    if not parts or len(parts) < len(columns):
        return time
    sure = bool(match([holders.get("hour", "")], request.found.time_columns))
    used, seconds = calendar_time(parts, days.seconds if days else None, sure)
    told = {part: columns[part] for part in used}
    if days:
        return days._replace(parts=days.parts | told, seconds=seconds)
    if "year" in used and clock:
        return Time(clock.parts | told, seconds + clock.seconds, "date")
    if "year" in used or (not time and "minute" in used and _may_tell_time(seconds)):
        request.found.calendar = True
        return Time(told, seconds, "date" if "year" in used else "clock")
    return time


def _may_tell_time(seconds: np.ndarray) -> bool:
    """A lone row, such as a feed's first, can't show otherwise."""
    return len(seconds) == 1 or runs_one_way(seconds)


def _calendar_numbers(raw: RawTable, column: int, request: Request) -> np.ndarray | None:
    if (numbers := maybe_numbers(raw, column, _as_written(request))) is not None:
        return numbers
    names = raw.text(column).dictionary_encode()
    months = [month_number(name.lower()) for name in names.dictionary.to_pylist()]
    return np.array(months, float)[np.asarray(names.indices)] if all(months) else None


def _finest(raw: RawTable, dated: list[int]) -> int:
    """Of several date columns, the time is the first that is filled in and keeps changing."""
    values = {i: len(raw.text(i).unique()) for i in dated}
    changing = [i for i in dated if values[i] > max(values.values()) / 2]
    return max(changing, key=lambda i: matches(raw.text(i), NO_VALUE).mean() < 0.1)


def _is_dotted_clock(raw: RawTable, column: int) -> bool:
    return bool(matches(raw.text(column, slice(1000)), DOTTED_CLOCK).all())


def _read(raw: RawTable, column: int, kinds: dict[int, Kind | None], request: Request) -> Time:
    if kinds[column] is None:
        if (numbers := maybe_numbers(raw, column, _as_written(request))) is None:
            raise InputError(
                f"{raw.cell(0, column)}, which is not a number or a date of a known form. "
                "Give the form with --date-format, as in %d/%m/%Y."
            )
        return _numeric_time(raw.names[column], column, numbers, request)
    nearest = sorted(kinds.keys() - {column}, key=lambda i: abs(i - column - 0.1))
    if kinds[column] == "clock":
        day = next((i for i in nearest if kinds[i] == "date" and _is_day(raw, i)), None)
        if day is None:
            return _times_of_day(raw, column)
        columns = [day, column]
    else:
        clocks = [i for i in nearest if kinds[i] == "clock"]
        clocks += [i for i in nearest[:1] if kinds[i] == "date" and _is_dotted_clock(raw, i)]
        columns = [column, *clocks[:1]] if clocks and _is_day(raw, column) else [column]
    beside = dates.to_clock(raw, columns[1]) if columns[1:] else None
    seconds, offsets, form = dates.to_dates(raw, columns[0], beside, request)
    parts = dict(zip(("date", "clock"), columns, strict=False))
    return Time(parts, seconds, "date" if offsets is None else "zoned", form=form, offsets=offsets)


def _times_of_day(raw: RawTable, column: int) -> Time:
    return Time({"clock": column}, dates.to_clock(raw, column).clock, "clock")


def _as_written(request: Request) -> Request:
    """A time of 0 is a time, even where 0 stands for no reading."""
    return Request(given=Options(decimal=request.given.decimal), found=replace(request.found))


def _is_day(raw: RawTable, column: int) -> bool:
    """Whether dates lack a time of day. Spreadsheets give them midnight."""
    return not np.nan_to_num(dates.stamps_of(raw.text(column, slice(_SAMPLE))).clock).any()


def _numeric_time(name: str, column: int, numbers: np.ndarray, request: Request) -> Time:
    """Unix time and spreadsheets' day numbers show their unit by their size; others by name."""
    known = numbers[~np.isnan(numbers)]
    usual, named = np.median(known[:: len(known) // 99 + 1]) if len(known) else 0, unit_in(name)
    time = Time({"number": column}, numbers, "number", is_stopwatch=True)
    units = [float(f"{1 / named:.12g}")] if named else [1e9, 1e6, 1e3, 1]
    if unit := next((unit for unit in units if UNIX_TIME[0] < usual / unit < UNIX_TIME[1]), None):
        time = time._replace(kind="seconds", unit=unit, is_stopwatch=False)
    elif named:
        time = time._replace(kind="seconds", unit=units[0])
    elif request.found.stopwatch:
        return time
    elif len(known) and _DAY_NUMBERS[0] < known.min() <= known.max() < _DAY_NUMBERS[1]:
        time = time._replace(is_stopwatch=False)
        time = time._replace(kind="date", unit=1 / DAY) if TIME_NAME.fullmatch(name) else time
    return time._replace(seconds=time.of_numbers(numbers))


def _undated(raw: RawTable, column: int, kind: Kind | None, request: Request) -> Time | None:
    """Times of day, and numbers with the name of a time, count if they run one way."""
    if kind == "clock":
        time = _times_of_day(raw, column)
    elif (
        is_time_name(raw.names[column])
        and (numbers := maybe_numbers(raw, column, _as_written(request))) is not None
    ):
        time = _numeric_time(raw.names[column], column, numbers, request)
    else:
        return None
    if time.is_stopwatch and request.options.tabular:
        return None
    return time if _may_tell_time(time.seconds) else None


def _complete(raw: RawTable, time: Time) -> Time:
    """A row without a time stays behind the row above it. At the end, it may be a total."""
    absent = np.isnan(time.seconds)
    if not absent.any():
        return time
    if absent[-1] or absent.mean() > 0.5:
        raise InputError(
            f"{raw.place(np.flatnonzero(absent)[-1])} has no time in "
            f"{shown(raw.names[time.columns[-1]])}. Fill it in or delete the line; if the column "
            "is not the time, leave it out with --ignore."
        )
    raw.notes.append(
        f"left {counted(absent.sum(), 'row')} without a time next to the row above, first at "
        f"{raw.place(int(np.argmax(absent)))}"
    )
    return time._replace(seconds=np.asarray(pd.Series(time.seconds).ffill().bfill()))

"""Turns dates and times of day into seconds."""

import re
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewer.data.ordering import DAY
from fewer.data.times import to_seconds
from fewer.errors import InputError
from fewer.files.cells import NO_VALUE
from fewer.files.formats.raw import RawTable, matches
from fewer.files.request import Ambiguous, Request

_ORDERS = {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y", "ymd": "%Y/%m/%d"}
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAY = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|[年月日]")
_STAMP = (
    r"(?i)^(?P<day>.*?)(?:(?:^|[ T_,:-]+)(?P<hour>\d+):(?P<minute>\d\d?(?:[.,]\d+)?)"
    r"(?::(?P<second>\d\d?(?:[.,:]\d+)?))?\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?P<zone>[a-z]{1,4})?\s*"
    r"(?:(?P<east>[+-]\d\d?):?(?P<east_minutes>\d\d)?)?(?: [a-z]{3,4})?(?P<year> \d{4})?)?$"
)
_RESPELLINGS = [
    (r"[\x{a0}\x{202f}]", " "),
    (r"^(\d{4})(\d\d)(\d\d)([T _]|\d{4}|$)", r"\1-\2-\3 \4"),
    (r"^(\S{6,}[ T_]+\d\d?)[.-]?(\d\d)[.-]?(\d\d)($|[.,Z])", r"\1:\2:\3\4"),
    (r"^(\S{6,}[ T_]+\d\d?)[.h]?(\d\d)$", r"\1:\2"),
]
DOTTED_CLOCK = r"^([01]?\d|2[0-4])\.([0-5]\d)\.([0-5]\d)$"


class Stamps(NamedTuple):
    """Cells taken apart. `days` holds each different date once, and `which` is every row's."""

    days: list[str]
    which: np.ndarray
    clock: np.ndarray  # seconds from midnight UTC; NaN where there is no time of day
    zoned: bool


def take_apart(text: pa.Array) -> Stamps:
    return _by_halves(text) or _by_pattern(text)


def _by_halves(text: pa.Array) -> Stamps | None:
    """The quick way for a date, a space and a time: each half has few different values."""
    if len(text) < 1000 or not matches(text[:100], r"^[\d./-]{6,10} \d\d?:\d\d").all():
        return None
    halves = pc.split_pattern(text, " ", max_splits=1)
    if pc.min(pc.list_value_length(halves)).as_py() != 2:
        return None
    days, clocks = (pc.list_element(halves, i).dictionary_encode() for i in (0, 1))
    times = _by_pattern(clocks.dictionary)
    if times.days != [""] or not matches(days.dictionary, r"^\d+[./-]\d+[./-]\d+$").all():
        return None
    clock = times.clock[np.asarray(clocks.indices)]
    return Stamps(days.dictionary.to_pylist(), np.asarray(days.indices), clock, times.zoned)


def _by_pattern(text: pa.Array) -> Stamps:
    for pattern, replacement in _RESPELLINGS:
        if matches(text[:: max(len(text) // 100, 1)], pattern).any():
            text = pc.replace_substring_regex(text, pattern, replacement)
    parts = pc.extract_regex(pc.replace_substring(text, "\n", " "), _STAMP)

    def number(name: str) -> np.ndarray:
        cells = parts.field(name).dictionary_encode()
        values = [float(re.sub("[,:]", ".", s) or "nan") for s in cells.dictionary.to_pylist()]
        return np.array(values)[np.asarray(cells.indices)]

    hour, minute, second, east = map(number, ("hour", "minute", "second", "east"))
    half = parts.field("half")
    hour = np.where(matches(half, "."), hour % 12 + 12 * matches(half, "[pP]"), hour)
    clock = 3600 * hour + 60 * minute + np.nan_to_num(second)
    if matches(parts.field("minute"), "[.,]").any():  # a stopwatch's minutes and seconds
        clock /= 60
    clock -= np.nan_to_num(3600 * east) + np.nan_to_num(
        np.copysign(60 * number("east_minutes"), east)
    )
    days = pc.binary_join_element_wise(parts.field("day"), parts.field("year"), "")
    days = days.dictionary_encode()
    zoned = not np.isnan(east).all()
    return Stamps(days.dictionary.to_pylist(), np.asarray(days.indices), clock, zoned)


def midnight(text: str, order: str) -> float:
    """The seconds from 1970 to a date's start, or NaN. A month's name or a full year beat `order`.

    >>> midnight("2 Jan 1970", "mdy"), midnight("01/02/70", "mdy"), midnight("13/13/70", "dmy")
    (86400.0, 86400.0, nan)
    """
    parts = re.findall(r"\d+|[^\W\d]+", _WEEKDAY.sub(" ", text.lower()))
    if len(parts) == 2 and re.fullmatch(r"\d{4}[-/](\d\d|[a-zA-Z]+)|[a-zA-Z]+[- ]\d{4}", text):
        parts.insert(2 * parts[0].isdigit(), "1")
    if len(parts) != 3:
        return np.nan
    if len(parts[0]) == 4 and parts[0].isdigit():
        order = "ymd"
    elif not (parts[0] + parts[1]).isdigit():
        order = "dmy" if parts[0].isdigit() else "mdy"
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    try:
        number = month_number(month) or int(month)
        century = {2: 2000 if int(year) < 69 else 1900, 4: 0}[len(year)]
        return float(DAY * (date(century + int(year), number, int(day)) - date(1970, 1, 1)).days)
    except (ValueError, KeyError, OverflowError):
        return np.nan


def month_number(name: str) -> int | None:
    """From three letters or more of a month's name, in lower case."""
    numbers = (i for i, month in enumerate(_MONTHS.split(), 1) if month.startswith(name))
    return next(numbers, None) if len(name) > 2 else None


def is_date(text: str) -> bool:
    return any(not np.isnan(midnight(text, order)) for order in _ORDERS)


def with_format(text: pa.Array, form: str) -> np.ndarray:
    try:
        stamps = pd.to_datetime(text.to_pandas(), format=form, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"--date-format {form} can't be used: {error}.") from None
    return np.asarray((stamps - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds())


def to_clock(raw: RawTable, column: int) -> np.ndarray:
    """A column of times of day, or of durations."""
    text = raw.text(column)
    stamps = take_apart(pc.replace_substring_regex(text, DOTTED_CLOCK, r"\1:\2:\3"))
    dated = np.array(list(map(bool, stamps.days)))[stamps.which]
    unread = (dated | np.isnan(stamps.clock)) & ~matches(text, NO_VALUE)
    for row in np.flatnonzero(unread)[:1]:
        raise InputError(f"{raw.cell(row, column)}, which is not a time of day. Mend the cell.")
    return stamps.clock


def to_dates(
    raw: RawTable, column: int, beside: np.ndarray | None, request: Request
) -> tuple[np.ndarray, bool]:
    """Seconds from 1970, with any times of day `beside`, and whether the cells state a zone."""
    form = request.date_format or ""
    # The usual forms are read without their format, which then only says day or month first.
    literal = request.given.date_format or form not in ("", *_ORDERS.values())
    stored = pa.types.is_timestamp(raw.columns[column].type)
    if beside is None and (stored or not literal) and (iso := _iso(raw.columns[column])):
        return iso
    text = raw.text(column)
    if literal:
        seconds = with_format(text, form)
        if not (np.isnan(seconds) & ~matches(text, NO_VALUE)).any():
            request.found.date_format = form
            return (seconds if beside is None else _held(seconds) + beside), "%z" in form
    stamps = take_apart(text)
    absent = matches(pa.array(stamps.days, pa.string()), NO_VALUE)[stamps.which]
    absent &= np.isnan(stamps.clock)
    readings = {}
    for order in [order_of(form)] if request.given.date_format else _ORDERS:
        days = np.array([midnight(day, order) for day in stamps.days])[stamps.which]
        readings[order] = days + np.nan_to_num(stamps.clock)
    unread = {order: np.isnan(seconds) & ~absent for order, seconds in readings.items()}
    for row in np.flatnonzero(min(unread.values(), key=np.sum))[:1]:
        raise InputError(
            f"{raw.cell(row, column)}, which is not a date "
            f"{f'of the form {form}' if request.given.date_format else 'like the others'}. "
            "Mend the cell, or give the form with --date-format."
        )
    readings = {
        order: seconds if beside is None else _held(seconds) + beside
        for order, seconds in readings.items()
        if not unread[order].any()
    }
    return _settle(raw, column, readings, request, int(np.argmin(absent))), stamps.zoned


def _held(days: np.ndarray) -> np.ndarray:
    """People write a date only on its first row."""
    return np.asarray(pd.Series(days).ffill())


def _iso(text: pa.Array) -> tuple[np.ndarray, bool] | None:
    """The quick way, for dates as programs write them."""
    if pa.types.is_timestamp(text.type):
        return to_seconds(text.to_pandas()), text.type.tz is not None
    for zone in (None, "UTC") if pa.types.is_string(text.type) else ():
        try:
            text[:10].cast(pa.timestamp("us", zone))
            ticks = text.cast(pa.timestamp("us", zone)).cast(pa.int64())
            seconds = np.concatenate(getattr(ticks, "chunks", [ticks]), dtype=float)
            return np.divide(seconds, 1e6, out=seconds), bool(zone)
        except pa.ArrowInvalid:
            continue
    return None


def order_of(form: str) -> str:
    order = "".join(re.findall(r"%-?([dmyb])", form.lower().replace("%h:%m", ""))[:3])
    return order if order in _ORDERS else "dmy"


def _settle(
    raw: RawTable, column: int, readings: dict[str, np.ndarray], request: Request, row: int
) -> np.ndarray:
    """Choose among the orders of day, month and year under which every date is a real one."""
    first, *others = readings.values()
    if others and all(np.array_equal(first, other, equal_nan=True) for other in others):
        return first
    moments = {order: np.unique(s[~np.isnan(s)]) for order, s in readings.items()}
    if others and "ymd" in moments:  # of two-digit numbers, the year changes least
        spans = {order: np.ptp(own) for order, own in moments.items()}
        year = spans.pop("ymd")
        if year != min(spans.values()):
            keep = ["ymd"] if year < min(spans.values()) else spans
            moments = {order: moments[order] for order in keep}
    if len(moments) > 1:
        moments = {o: own for o, own in moments.items() if _passes_midnight(own)} or moments
    cell = raw.text(column, slice(row, row + 1))[0].as_py()
    if len(moments) == 1:
        (order,) = moments
        request.found.date_format = request.found.date_format or _ORDERS[order]
    elif (form := request.found.date_format) and order_of(form) in moments:
        order = order_of(form)
    else:
        order = next(iter(moments))
        # Dates with points put the day first, and within one day the choice changes nothing.
        if not re.match(r"\d+\. ?\d+\.", cell) and np.ptp(moments[order]) >= DAY:
            raise Ambiguous(
                f"{raw.cell(row, column)}, and no date tells the day from the month. "
                "Pass --date-format %d/%m/%Y or --date-format %m/%d/%Y."
            )
    return readings[order]


def _passes_midnight(moments: np.ndarray) -> bool:
    """Whether several rows a day run on into the next day. Misread, they would skip a month."""
    steps = np.diff(moments)
    crossing = steps[np.diff(moments // DAY) > 0]
    return bool(len(crossing) and crossing.min() <= min(2 * np.median(steps), DAY / 2))

"""Applies the grammar of dates and times of day to whole columns."""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewer.data.ordering import DAY, is_newest_first
from fewer.data.times import to_seconds
from fewer.errors import InputError
from fewer.files.cells import NO_VALUE
from fewer.files.formats.raw import RawTable, as_floats, matches
from fewer.files.request import Ambiguous, Request
from fewer.files.schema.stamps import (
    ORDERS,
    Stamp,
    clock_of,
    midnight,
    offset_at,
    offset_in,
    order_of,
    take_apart,
)

_QUARTER = 900  # seconds: zones and their changes keep to quarters of an hour


class Stamps(NamedTuple):
    """Cells taken apart. `days` holds each different date once, and `which` is every row's."""

    days: list[str]
    which: np.ndarray
    clock: np.ndarray
    offsets: np.ndarray


class Dates(NamedTuple):
    seconds: np.ndarray  # from 1970: in UTC if there are offsets, or else as the clock showed them
    offsets: np.ndarray | None = None  # east of UTC
    form: str | None = None


def stamps_of(text: pa.Array, parse: Callable[[str], Stamp] = take_apart) -> Stamps:
    return _by_halves(text) or _one_by_one(text, parse)


def _one_by_one(text: pa.Array, parse: Callable[[str], Stamp]) -> Stamps:
    encoded = text.dictionary_encode()
    days, clock, offsets = zip(*map(parse, encoded.dictionary.to_pylist()), strict=True)
    (which, distinct), rows = pd.factorize(np.array(days, object)), np.asarray(encoded.indices)
    return Stamps([*distinct], which[rows], np.array(clock)[rows], np.array(offsets, float)[rows])


def _by_halves(text: pa.Array) -> Stamps | None:
    """The quick way for a date, a space and a time: each half has few different values."""
    if len(text) < 1000 or not matches(text[:100], r"^\d[^ :]{4,10} +\d\d?:\d\d").all():
        return None
    halves = pc.split_pattern(text, " ", max_splits=1)
    if pc.min(pc.list_value_length(halves)).as_py() != 2:
        return None
    days = pc.list_element(halves, 0).dictionary_encode()
    times = _one_by_one(pc.list_element(halves, 1), take_apart)
    if times.days != [""] or not matches(days.dictionary, r"^\d+([./-]\w+){1,2}$").all():
        return None
    return times._replace(days=days.dictionary.to_pylist(), which=np.asarray(days.indices))


def with_format(text: pa.Array, form: str) -> np.ndarray:
    try:
        stamps = pd.to_datetime(text.to_pandas(), format=form, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"--date-format {form} can't be used: {error}.") from None
    return np.asarray((stamps - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds())


def to_clock(raw: RawTable, column: int) -> Stamps:
    """A column of times of day, or of durations."""
    stamps = stamps_of(text := raw.text(column), clock_of)
    unread = np.array(list(map(bool, stamps.days)))[stamps.which] | np.isnan(stamps.clock)
    for row in np.flatnonzero(unread & ~matches(text, NO_VALUE))[:1] if unread.any() else ():
        raise InputError(f"{raw.cell(row, column)}, which is not a time of day. Mend the cell.")
    return stamps


def to_dates(raw: RawTable, column: int, beside: Stamps | None, request: Request) -> Dates:
    """With any times of day `beside`."""
    form, cells = request.date_format or "", raw.columns[column]
    # The usual forms are read without their format, which then only says day or month first.
    literal = request.given.date_format or form not in ("", *ORDERS.values())
    stored = pa.types.is_timestamp(cells.type)
    if beside is None and (stored or not literal) and (iso := _iso(cells)):
        return iso
    text = raw.text(column)
    if literal:
        seconds = with_format(text, form)
        if not (np.isnan(seconds) & ~matches(text, NO_VALUE)).any():
            request.found.date_format = form
            offsets = _offsets_in(text) if "%z" in form.lower() else None
            return Dates(
                seconds if beside is None else _held(seconds) + beside.clock, offsets, form
            )
    stamps = stamps_of(text)
    absent = matches(pa.array(stamps.days, pa.string()), NO_VALUE)[stamps.which]
    absent &= np.isnan(stamps.clock)
    leaps = any(
        re.fullmatch(r"0?2\D29|29\D0?2\.?|(?i:feb\w* 29|29.feb\w*)", d) for d in stamps.days
    )
    readings = {}
    for order in [order_of(form)] if request.given.date_format else ORDERS:
        days = np.array([midnight(day, order, 1970 + 2 * leaps) for day in stamps.days])
        readings[order] = days[stamps.which] + np.nan_to_num(stamps.clock)
    unread = {order: np.isnan(seconds) & ~absent for order, seconds in readings.items()}
    for row in np.flatnonzero(min(unread.values(), key=np.sum))[:1]:
        raise InputError(
            f"{raw.cell(row, column)}, which is not a date "
            f"{f'of the form {form}' if request.given.date_format else 'like the others'}. "
            "Mend the cell, or give the form with --date-format."
        )
    readings = {
        order: seconds if beside is None else _held(seconds) + beside.clock
        for order, seconds in readings.items()
        if not unread[order].any()
    }
    order = _settle(raw, column, readings, request, int(np.argmin(absent)))
    seconds, offsets = readings[order], (beside or stamps).offsets
    if (np.isnan(offsets) & ~np.isnan(seconds)).any():
        return Dates(seconds, None, ORDERS[order])
    return Dates(seconds - offsets, np.nan_to_num(offsets), ORDERS[order])


def _held(days: np.ndarray) -> np.ndarray:
    """People write a date only on its first row."""
    return np.asarray(pd.Series(days).ffill())


def _iso(cells: pa.Array) -> Dates | None:
    """The quick way, for dates as programs write them."""
    if pa.types.is_timestamp(cells.type):
        times = pd.DatetimeIndex(cells.to_pandas())
        seconds = to_seconds(times)
        local = to_seconds(times.tz_localize(None)) if times.tz else None
        return Dates(seconds, None if local is None else np.nan_to_num(np.round(local - seconds)))
    for zone in (None, "UTC") if pa.types.is_string(cells.type) else ():
        with suppress(pa.ArrowInvalid):
            cells[:10].cast(pa.timestamp("us", zone))
            seconds = as_floats(cells, pa.timestamp("us", zone), pa.int64())
            return Dates(np.divide(seconds, 1e6, out=seconds), _offsets_in(cells) if zone else None)
    return None


def _offsets_in(text: pa.Array) -> np.ndarray:
    """Of cells that end in one, such as +10:00."""
    ends = pc.binary_slice(text.fill_null("").cast(pa.binary()), -6).dictionary_encode()
    ends = ends.combine_chunks() if isinstance(ends, pa.ChunkedArray) else ends
    zones = [re.search(rb"([+-][\d:]+)?$", end) for end in ends.dictionary.to_pylist()]
    offsets = [take_apart("0:00" + (zone[0].decode() if zone else "")).offset for zone in zones]
    return np.nan_to_num(offsets)[np.asarray(ends.indices)]


def in_zone(local: np.ndarray, zone: str) -> Dates:
    """A wall clock's times, in a file's order."""
    quarters, which = np.unique(np.nan_to_num(local) // _QUARTER, return_inverse=True)
    first, second = (
        np.array([offset_in(zone, quarter * _QUARTER, after) for quarter in quarters])[which]
        for after in (-np.inf, np.inf)
    )
    seconds, direction = local - first, -1 if is_newest_first(local) else 1
    for before, row in pairwise(np.flatnonzero(first != second)[::direction]):
        seconds[row] = local[row] - offset_in(zone, local[row], seconds[before])
    return Dates(seconds, np.nan_to_num(np.round(local - seconds)))


def offsets_at(seconds: np.ndarray, zone: str) -> np.ndarray:
    quarters, which = np.unique(seconds // _QUARTER, return_inverse=True)
    return np.array([offset_at(zone, quarter * _QUARTER) for quarter in quarters])[which]


def _settle(
    raw: RawTable, column: int, readings: dict[str, np.ndarray], request: Request, row: int
) -> str:
    """Choose among the orders of day, month and year under which every date is a real one."""
    first, *others = readings.values()
    if others and all(np.array_equal(first, other, equal_nan=True) for other in others):
        known = order_of(request.found.date_format or "")
        return known if known in readings else next(iter(readings))
    moments = {order: np.unique(s[~np.isnan(s)]) for order, s in readings.items()}
    if others and "ymd" in moments:  # of two-digit numbers, the year changes least
        spans = {order: np.ptp(own) for order, own in moments.items()}
        year = spans.pop("ymd")
        if year != min(spans.values()):
            keep = ["ymd"] if year < min(spans.values()) else spans
            moments = {order: moments[order] for order in keep}
    if len(moments) > 1:
        moments = {o: own for o, own in moments.items() if _passes_midnight(own)} or moments
    order, form = next(iter(moments)), request.found.date_format
    if len(moments) == 1:
        request.found.date_format = form or ORDERS[order]
    elif form and order_of(form) in moments:
        return order_of(form)
    # Dates with points put the day first, and within one day the choice changes nothing.
    elif np.ptp(moments[order]) >= DAY and not re.match(
        r"\d+\. ?\d+\.", str(raw.text(column)[row])
    ):
        raise Ambiguous(
            f"{raw.cell(row, column)}, and no date tells the day from the month. "
            "Pass --date-format %d/%m/%Y or --date-format %m/%d/%Y."
        )
    return order


def _passes_midnight(moments: np.ndarray) -> bool:
    """Whether several rows a day run on into the next day. Misread, they would skip a month."""
    return bool((np.diff(moments)[np.diff(moments // DAY) > 0] <= DAY / 2).any())

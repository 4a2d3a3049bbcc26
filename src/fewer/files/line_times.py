"""Turns one row's time into seconds, by the grammar that whole columns are read with."""

import math
from contextlib import suppress
from datetime import UTC, datetime

import pyarrow as pa

from fewer.files.request import Request
from fewer.files.schema import dates


def to_seconds(cell: str, request: Request) -> float:
    """Seconds from 1970, or from midnight for a time of day. NaN if the cell is no time.

    A plain number is given as it is. Where a date could be either, the day comes first, unless
    the request's date format says otherwise.

    >>> [to_seconds(cell, Request()) for cell in ["1970-01-02", "2.1.70 0:01", "1:00 PM", "12"]]
    [86400.0, 86460.0, 46800.0, 12.0]
    """
    form = request.date_format
    with suppress(ValueError):
        if form:
            return _timestamp(datetime.strptime(cell, form))
    with suppress(ValueError):
        return number if math.isfinite(number := float(cell.replace(",", "."))) else math.nan
    with suppress(ValueError):  # the quick way, for dates as programs write them
        return _timestamp(datetime.fromisoformat(cell))
    stamps = dates.take_apart(pa.array([cell]))
    day, clock = stamps.days[0], float(stamps.clock[0])
    if not day:
        return clock
    return dates.midnight(day, dates.order_of(form or "")) + (0 if math.isnan(clock) else clock)


def _timestamp(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

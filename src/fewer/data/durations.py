"""Lengths of time as users write them, and how many rows they make."""

import re
from datetime import timedelta
from typing import TypeAlias

import numpy as np

from fewer.errors import InputError

Span: TypeAlias = int | float | str | timedelta | np.timedelta64  # rows, or a duration
UNITS = {
    name: seconds
    for seconds, names in [
        (1e-9, "ns nanos nanosecond nanoseconds"),
        (1e-6, "us µs μs micros microsecond microseconds"),
        (1e-3, "ms msec millis millisecond milliseconds"),
        (1.0, "s sec secs second seconds"),
        (60.0, "m min mins minute minutes"),
        (3600.0, "h hr hrs hour hours"),
        (86_400.0, "d day days"),
        (604_800.0, "w week weeks"),
    ]
    for name in names.split()
}
_PIECE = re.compile(r"(\d+\.?\d*|\.\d+)\s*([^\W\d]+)\s*")
_SLACK = 0.05  # of a duration; a measured step is a little off, and months differ in length


def parse(value: Span, option: str) -> float | timedelta:
    """A plain number as a float, or a duration.

    >>> parse("12", "--horizon"), parse("1h 30min", "--horizon")
    (12.0, datetime.timedelta(seconds=5400))
    """
    if isinstance(value, timedelta):
        return value
    if isinstance(value, np.timedelta64):
        return timedelta(seconds=float(value / np.timedelta64(1, "s")))
    text = str(value).strip()
    pieces = _PIECE.findall(text)
    # To pandas, a capital M is a month.
    known = all(unit.lower() in UNITS and unit != "M" for _, unit in pieces)
    try:
        if pieces and known and not _PIECE.sub("", text):
            return timedelta(seconds=sum(float(n) * UNITS[unit.lower()] for n, unit in pieces))
        return float(text)
    except (ValueError, OverflowError):
        raise InputError(
            f"{option} takes a number, or a duration such as 90s, 15min, 1h or 2d, not {value!r}."
        ) from None


def to_rows(value: Span, step: float | None, option_name: str) -> int:
    """A number of rows, from one or from a duration. `step` is the seconds between rows.

    >>> to_rows("1h", 600, "--horizon"), to_rows("12", None, "--horizon")
    (6, 12)
    """
    span = parse(value, option_name)
    if not isinstance(span, timedelta):
        if span < 0 or not span.is_integer():
            raise InputError(
                f"{option_name} must be a whole number of rows, 0 or more, or a duration such as "
                f"1h, not {value!r}."
            )
        return int(span)
    if span < timedelta(0):
        raise InputError(f"{option_name} can't be negative, as {value} is.")
    if step is None:
        raise InputError(
            f"{option_name} {value} is a duration, but the rows have no times in a known unit. "
            "Give a number of rows, or give the data a column of dates (in Python, a "
            "DatetimeIndex) or of numbers under a name such as 'time (s)'. Unix time under any "
            "other name needs --time COL."
        )
    rows = span.total_seconds() / step
    if abs(rows - round(rows)) > _SLACK * rows:
        near = " or ".join(spoken(n * step) for n in (int(rows), int(rows) + 1) if n)
        raise InputError(
            f"{option_name} {value} is {rows:.3g} rows, since they are {spoken(step)} apart. "
            f"Pass a whole number of rows, such as {near}."
        )
    return round(rows)


def spoken(seconds: float) -> str:
    """A duration in the largest unit that keeps it whole.

    >>> spoken(5400), spoken(86400), spoken(0.25)
    ('90min', '1d', '0.25s')
    """
    unit = next((u for u in ("d", "h", "min") if seconds and seconds % UNITS[u] == 0), "s")
    return f"{seconds / UNITS[unit]:g}{unit}"

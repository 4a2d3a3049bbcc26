"""The time of day and the day of the week, as inputs that cost nothing."""

import base64
import datetime
import math
import zlib
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fewer.data.columns import Columns
from fewer.data.ordering import DAY, HOUR, UNIX_TIME, Kind
from fewer.errors import InputError

TIME_OF_DAY, DAY_OF_WEEK = CALENDAR = "time of day", "day of week"
ANGLES = {TIME_OF_DAY: 24.0}
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_THURSDAY = 3  # 1 January 1970
_NO_TIME = -(2**52)


def is_wall_clock(seconds: np.ndarray | float, kind: Kind) -> bool:
    """Whether these times tell the time of day, unlike a stopwatch's."""
    return kind in ("date", "zoned", "clock") or bool(np.nanmin(seconds) > UNIX_TIME[0])


def calendar_of(local: float) -> dict[str, float | str]:
    """The readings for a local time, in seconds from 1970. A time without a date has no day.

    >>> calendar_of(1_800_000_000)
    {'time of day': 8.0, 'day of week': 'Friday'}
    """
    if math.isnan(local):
        return {}
    hours, day = hours_and_days(np.array(local))
    return {TIME_OF_DAY: float(hours)} | ({} if np.isnan(day) else {DAY_OF_WEEK: DAYS[int(day)]})


def with_calendar(table: Columns, local: np.ndarray | None) -> Columns:
    """With the two columns, unless it has them."""
    if TIME_OF_DAY in table.names:
        return table
    if local is None:
        raise InputError("The calendar needs each row's date and time, as a column or an index.")
    numbers = np.column_stack([table.numbers, *hours_and_days(local)])
    dated = not np.isnan(numbers[:, -1]).all()
    labels = table.labels | ({DAY_OF_WEEK: DAYS} if dated else {})
    return replace(table, names=[*table.names, *CALENDAR], numbers=numbers, labels=labels)


def hours_and_days(local: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    days = np.where(abs(local) > 365 * DAY, (local // DAY + _THURSDAY) % len(DAYS), np.nan)
    return local // 1 % DAY / HOUR, days


def local_seconds(time: Any) -> float:
    """Of a date and time as Python or pandas holds it, or as text. The date may be left out."""
    if isinstance(time, str):
        with suppress(ValueError):
            time = (
                datetime.time.fromisoformat("0" * (time[1] == ":") + time)
                if ":" in time[:3]
                else time
            )
    if isinstance(time, datetime.time):
        return float(time.hour * HOUR + time.minute * 60 + time.second)
    try:
        stamp = None if isinstance(time, int | float | np.number) else pd.Timestamp(time)
    except (TypeError, ValueError):
        stamp = None
    if stamp is None:
        raise InputError(f"The time must be a date and time, not {time!r}.")
    return math.nan if pd.isna(stamp) else stamp.tz_localize(None).timestamp()


def packed(local: np.ndarray) -> str:
    """Whole seconds as text, which a frame's attributes can carry and copy at no cost."""
    steps = np.diff(np.nan_to_num(np.floor(local), nan=_NO_TIME).astype("<i8"), prepend=0)
    return base64.b64encode(zlib.compress(steps.tobytes(), 1)).decode()


def unpacked(text: str) -> np.ndarray:
    """
    >>> unpacked(packed(np.array([7.5, np.nan, 9])))
    array([ 7., nan,  9.])
    """
    seconds = np.frombuffer(zlib.decompress(base64.b64decode(text)), "<i8").cumsum()
    return np.where(seconds == _NO_TIME, np.nan, seconds)

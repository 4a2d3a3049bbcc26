"""Times as seconds: from pandas' types, or from columns such as year, month and day."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from fewer.data.ordering import DAY, HOUR

_CALENDAR = {
    "year": "year|yr|yyyy|yy|jahr",
    "month": "month|mon|mo|mnth|monat",
    "day": "day|dd|dy|tag|day[ _]?of[ _]?month",
    "day of year": "doy|day[ _]?of[ _]?year|julian[ _]?day|jday",
    "hour": "hour|hr|hh|stunde",
    "minute": "minute|min|mn|mi",
    "second": "second|sec|ss|sekunde",
}
_CLOCK = {"hour": (HOUR, 24), "minute": (60, 59), "second": (1, 61)}  # seconds, and the most


def calendar_columns(names: Iterable[str]) -> dict[str, str]:
    """Which column holds each part of a time, from the year down, with none skipped.

    >>> calendar_columns(["min", "Year", "Month", "Day", "flow"])
    {'year': 'Year', 'month': 'Month', 'day': 'Day'}
    """
    names = [name for name in names if len(name) < 13 and name[-1:].isalpha()]
    found = {
        part: name
        for part, pattern in _CALENDAR.items()
        for name in reversed(names)
        if re.fullmatch(f"#?({pattern})", name, re.I)
    }
    spelled = [name for name in names if name.lower() == "mm"]  # a month, and then a minute
    found = (
        dict(zip([p for p in ("month", "minute") if p not in found], spelled, strict=False)) | found
    )
    days = [["year", "month", "day"], ["year", "day of year"], []]
    parts = next(own for own in days if found.keys() >= set(own))
    for part in _CLOCK:
        if part not in found:
            break
        parts.append(part)
    return {part: found[part] for part in parts}


def calendar_time(
    parts: Mapping[str, np.ndarray], days: np.ndarray | None = None
) -> tuple[list[str], np.ndarray]:
    """The parts that tell a time, and its seconds: from 1970, or else from midnight.

    `days` are dates from another column. Hours count only if the dates repeat, since in a daily
    table "hr" and "min" are more likely humidity and a minimum.
    """
    used, seconds = [], np.zeros(len(next(iter(parts.values())))) if days is None else days
    if days is None and "year" in parts:
        year = parts["year"] + np.select([parts["year"] < 69, parts["year"] < 100], [2000, 1900])
        date = {"year": year, "month": parts.get("month", 1), "day": parts.get("day", 1)}
        seconds = to_seconds(pd.to_datetime(pd.DataFrame(date), errors="coerce"))
        unreal = np.isnan(seconds) & ~np.isnan(sum(date.values()))
        if unreal.any() or np.isnan(seconds).mean() > 0.5:
            return [], seconds
        seconds = seconds + DAY * (parts.get("day of year", 1) - 1)
        used = [part for part in parts if part not in _CLOCK]
    for part, (unit, most) in _CLOCK.items():
        if part not in parts or ((parts[part] < 0) | (parts[part] > most)).any():
            break
        if part == "hour" and np.ptp(parts[part]) and not times_repeat(seconds):
            break
        used, seconds = [*used, part], seconds + unit * parts[part]
    return used, seconds


def to_seconds(times: pd.Series | pd.Index) -> np.ndarray:
    """Dates as seconds from 1970, and durations or times of day as seconds. NaN for no time."""
    index = pd.Index(times)
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    if not isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):  # Arrow's, or Python's objects
        index = index.astype(str) if (kind := pd.api.types.infer_dtype(index)) == "time" else index
        zoned = any(getattr(time, "tzinfo", None) for time in index[:1])
        durations = kind.startswith("time")
        index = pd.to_timedelta(index) if durations else pd.to_datetime(index, utc=zoned)
        index = pd.TimedeltaIndex(index) if durations else pd.DatetimeIndex(index)
    ticks = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[index.unit]
    whole, rest = np.divmod(index.asi8, ticks)
    return np.where(index.isna(), np.nan, whole + rest / ticks)


def times_repeat(seconds: np.ndarray, sensors: np.ndarray | None = None) -> bool:
    """Whether a tenth of the rows, too many for a hiccup, share their time with an earlier one."""
    if sensors is None and (seconds[1:] > seconds[:-1]).all():
        return False
    return bool(pd.DataFrame({"time": seconds, "sensor": sensors}).duplicated().mean() > 0.1)

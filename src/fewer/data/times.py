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
CLOCK = {"hour": (HOUR, 24), "minute": (60, 59), "second": (1, 61)}  # seconds, and the most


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
    for part in CLOCK:
        if part not in found:
            break
        parts.append(part)
    return {part: found[part] for part in parts}


def calendar_time(
    parts: Mapping[str, np.ndarray], days: np.ndarray | None = None, sure: bool = False
) -> tuple[list[str], np.ndarray]:
    """The parts that tell a time, and its seconds: from 1970, or else from midnight.

    `days` are dates from another column. Unless that is `sure`, hours count only if the dates
    repeat, since in a daily table "hr" and "min" are more likely humidity and a minimum.
    """
    used, seconds = [], np.zeros(len(next(iter(parts.values())))) if days is None else days
    if days is None and "year" in parts:
        seconds = calendar_days(parts)
        unreal = np.isnan(seconds) & ~np.isnan(sum(parts[p] for p in parts if p not in CLOCK))
        if unreal.any() or np.isnan(seconds).mean() > 0.5:
            return [], seconds
        used = [part for part in parts if part not in CLOCK]
    for part, (unit, most) in CLOCK.items():
        if part not in parts or ((parts[part] < 0) | (parts[part] > most)).any():
            break
        if part == "hour" and not sure and np.ptp(parts[part]) and not times_repeat(seconds):
            break
        used, seconds = [*used, part], seconds + unit * parts[part]
    return used, seconds


def calendar_days(parts: Mapping[str, np.ndarray | float]) -> np.ndarray:
    """The seconds from 1970 to each day's start; NaN where there is no such day."""
    year, month, day = (np.asarray(parts.get(part, 1)) for part in ("year", "month", "day"))
    year = year + 1900 * (year < 100) + 100 * (year < 69)
    real = (abs(month - 6.5) < 6) & (abs(year - 2000) < 300) & ((year + month + day) % 1 == 0)
    months = np.where(real, 12 * (year - 1970) + month - 1, 0).astype(int).astype("M8[M]")
    first, end = (own.astype("M8[D]").astype(int) for own in (months, months + 1))
    days = first + day - 1 + parts.get("day of year", 1) - 1
    return np.where(real & (day >= 1) & (day <= end - first), DAY * days, np.nan)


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


def utc_offsets(times: pd.Series | pd.Index) -> np.ndarray | float:
    """In seconds, from UTC to the local time of dates that have a zone."""
    if not getattr(times.dtype, "tz", None):
        return 0.0
    return to_seconds(pd.DatetimeIndex(times).tz_localize(None)) - to_seconds(times)


def tells_only_the_time(parts: Iterable[str]) -> list[str]:
    """Where rows come by the hour, the hour is also an input: much follows the time of day."""
    parts = list(parts)
    return [part for part in parts if part != "hour" or "minute" in parts]


def times_repeat(seconds: np.ndarray, sensors: np.ndarray | None = None) -> bool:
    """Whether a tenth of the rows, too many for a hiccup, share their time with an earlier one."""
    if sensors is None and (seconds[1:] > seconds[:-1]).all():
        return False
    return bool(pd.DataFrame({"time": seconds, "sensor": sensors}).duplicated().mean() > 0.1)

"""Finds the columns that aren't what they seem: calendars, counters, devices and held values."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from fewer.data.ordering import DAY, HOUR
from fewer.errors import counted, listed, shown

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
_DEVICE = re.compile(r"(?i)(^|[ _])(id|no|nr)$|device|node|unit|station|machine|site|tag|mote|run")
_FEWEST = 12  # rows or runs, below which a pattern may be chance
EARLY = 2 * _FEWEST
_SAMPLE = 50_000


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


def wavers(values: np.ndarray) -> bool:
    """Whether its first rows show that a column is no counter, as nearly every sensor's do."""
    early = np.diff(values[:EARLY])
    return bool((early == 0).any() or min((early > 0).sum(), (early < 0).sum()) > 3)


def is_counter(values: np.ndarray, starts: np.ndarray, seconds: np.ndarray, tabular: bool) -> bool:
    """Whether a column, in time order, only counts rows or time. An age restarts, and doesn't.

    A meter's steps vary with what it measures, and a slow ramp's show its noise or its rounding.
    """
    if wavers(values):
        return False
    known = np.flatnonzero(~np.isnan(values))
    values, recording = values[known], np.cumsum(starts)[known]
    same = np.diff(recording) == 0
    steps = np.diff(values)[same]
    if len(steps) < _FEWEST:
        return False
    wraps = np.isin(steps, (-255, -65_535))  # a packet's number, in one or two bytes
    steps[wraps] = 1
    steps *= np.sign(np.median(steps))
    if (steps <= 0).any():
        return False
    if tabular:  # sorted rows may well follow an evenly spaced input, but hardly 1, 2, 3
        return bool(np.mean(steps == 1) > 2 / 3)
    # Rows may be lost before or after they are counted, and a clock jitters by a few percent.
    waits = np.diff(seconds[known])[same]
    rates = [steps, steps / waits] if (waits > 0).all() else [steps]
    if not any(np.mean(abs(own / np.median(own) - 1) < 0.03) > 2 / 3 for own in rates):
        return False
    firsts = values[np.r_[True, ~same]]
    if len(firsts) == 1 or wraps.any():
        return True
    return bool(np.ptp(firsts) > np.median(steps) / 4 and len(np.unique(values)) == len(values))


def to_set_aside(counters: list[str], inputs: int, keep: Collection[str]) -> dict[str, str]:
    """Where nothing but counters are offered, a trend is what the user is after."""
    return {name: "counter" for name in counters if name not in keep and len(counters) < inputs}


def times_repeat(seconds: np.ndarray, sensors: np.ndarray | None = None) -> bool:
    """Whether a tenth of the rows, too many for a hiccup, share their time with an earlier one."""
    if sensors is None and (seconds[1:] > seconds[:-1]).all():
        return False
    return bool(pd.DataFrame({"time": seconds, "sensor": sensors}).duplicated().mean() > 0.1)


def find_device(
    seconds: np.ndarray,
    columns: Mapping[str, np.ndarray],
    text: Iterable[str],
    sensors: np.ndarray | None = None,
) -> str | None:
    """The column that tells apart devices which log into one table. `text` columns hold codes."""
    text, repeat = set(text), times_repeat(seconds, sensors)
    names = [name for name in columns if repeat or name in text or _DEVICE.search(name)]
    if not names or (sensors is not None and not repeat):
        return None
    order = np.argsort(seconds, kind="stable")
    moments = pd.factorize(seconds)[0]
    moments = moments if sensors is None else moments * (sensors.max() + 1) + sensors
    at_once = np.unique(moments, return_counts=True)[1].max()
    signals = [own[order[:_SAMPLE]] for name, own in columns.items() if name not in text][:20]
    found = {}
    for name in names:
        if np.isnan(values := columns[name]).any() or (values % 1).any():
            continue
        keys, devices = pd.factorize(values)
        if not 1 < len(devices) <= len(keys) / 3:
            continue
        roughness = _roughness(signals, keys[order[:_SAMPLE]])
        if repeat:
            # With far more values than rows at a time, any column would tell the rows apart.
            apart = len(np.unique(moments * len(devices) + keys)) > 0.98 * len(keys)
            likely = name in text or _DEVICE.search(name) or roughness < 1.2  # no count of samples
            fits = apart and likely and len(devices) <= 3 * at_once
        else:  # devices on their own clocks take turns, and each is far smoother than the mix
            fits = np.mean(np.diff(keys[order]) != 0) > 0.4 and roughness < 0.5
        if fits:
            found[name] = (len(devices), name not in text, not _DEVICE.search(name))
    return min(found, key=lambda name: found[name], default=None)


def _roughness(signals: Sequence[np.ndarray], keys: np.ndarray) -> float:
    """How far signals move from row to row within each key, over how far they do regardless."""
    order = np.argsort(keys, kind="stable")
    same, ratios = np.diff(keys[order]) == 0, []
    for values in signals:
        within, across = abs(np.diff(values[order]))[same], abs(np.diff(values))
        if np.nansum(within) > 0 and np.nansum(across) > 0:
            ratios.append(np.nanmean(within) / np.nanmean(across))
    return float(np.median(ratios)) if ratios else 1.0


def repeats(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Which rows hold the value that their recording last had."""
    known = np.flatnonzero(~np.isnan(values))
    same = (np.diff(values[known]) == 0) & (np.diff(np.cumsum(starts)[known]) == 0)
    return np.isin(np.arange(len(values)), known[1:][same])


def is_held(target: np.ndarray, inputs: Iterable[np.ndarray], starts: np.ndarray) -> bool:
    """Whether a target is a lab value that a historian repeats until the next one comes."""
    known = ~np.isnan(target)
    fresh = np.flatnonzero(known & ~repeats(target, starts))
    # A value that is repeated just once is nearly as good a label then as it was before.
    if not _FEWEST <= len(fresh) <= 0.4 * known.sum():
        return False
    rows = np.flatnonzero(known)
    last = rows[np.r_[np.searchsorted(rows, fresh[1:]), len(rows)] - 1]
    levels, within = np.unique(target[fresh]), np.diff(np.cumsum(starts)[fresh]) == 0
    # Nearly every value is repeated, and they are many, unlike a switch's or a few set points.
    if np.mean(last > fresh) < 0.8 or len(levels) < _FEWEST or within.sum() < _FEWEST:
        return False
    # A slow signal that is rounded creeps from one level to the next. Lab values jump.
    jumps = np.diff(target[fresh])[within]
    if np.median(abs(jumps)) < 1.5 * np.quantile(np.diff(levels), 0.1):
        return False
    return not _stays_level(jumps, inputs, fresh, last, within)


def _stays_level(
    jumps: np.ndarray,
    inputs: Iterable[np.ndarray],
    fresh: np.ndarray,
    last: np.ndarray,
    within: np.ndarray,
) -> bool:
    """Whether the inputs bear a target out until its next jump. They drift from a held value."""
    best, level = 4 / np.sqrt(len(jumps) + 16), False  # less than this may be chance
    for values in inputs:
        values = pd.Series(values).ffill().bfill().to_numpy()
        early, late = (_likeness(np.diff(values[rows])[within], jumps) for rows in (fresh, last))
        if max(early, late) > best:
            moves, changes = abs(np.diff(values)), fresh[1:] - 1
            jumps_too = np.median(moves[changes]) > 2 * np.median(np.delete(moves, changes))
            best, level = max(early, late), bool(late > early or jumps_too)
    return level


def _likeness(a: np.ndarray, b: np.ndarray) -> float:
    return float(abs(a @ b) / (np.sqrt((a @ a) * (b @ b)) or 1))


def fresh_only(target: np.ndarray, starts: np.ndarray, name: str) -> tuple[np.ndarray, str]:
    """A held target without its repeats, and a note on it."""
    fresh = np.where(repeats(target, starts), np.nan, target)
    count = counted(np.count_nonzero(~np.isnan(fresh)), "fresh value")
    return fresh, f"took only the {count} of {shown(name)} as labels, since it is held between them"


def on_set_aside(reasons: Mapping[str, str]) -> list[str]:
    """A note on the columns that are no inputs, each given with its reason."""
    names: dict[str, list[str]] = {}
    for name, why in reasons.items():
        names.setdefault(why, []).append(name)
    each = [f"{listed(own)} ({why})" for why, own in names.items()]
    return ["set aside " + ", ".join(each)] if each else []

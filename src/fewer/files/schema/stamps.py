"""The grammar of one date or time of day."""

import math
import re
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from fewer.data.ordering import DAY, HOUR, UNIX_TIME

ORDERS = {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y", "ymd": "%Y/%m/%d"}
DOTTED_CLOCK = r"^([01]?\d|2[0-4])\.([0-5]\d)\.([0-5]\d)$"
# Hours east of UTC. Names that several zones share, such as CST, IST and BST, tell nothing.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2}
_ZONES |= {"eet": 2, "eest": 3, "msk": 3, "sgt": 8, "hkt": 8, "jst": 9, "kst": 9, "aest": 10}
_ZONES |= {"aedt": 11, "nzst": 12, "nzdt": 13, "edt": -4, "est": -5, "mdt": -6, "mst": -7}
_ZONES |= {"pdt": -7, "pst": -8}
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAY = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|[年月日]")
_STAMP = re.compile(
    r"(?P<day>.*?)(?:(?:^|[ T_,:-]+)(?P<hour>\d+):(?P<minute>\d\d?(?:[.,]\d+)?)"
    r"(?::(?P<second>\d\d?(?:[.,:]\d+)?))?\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?P<zone>[a-z]{1,4})?\s*"
    r"(?:(?P<east>[+-]\d\d?):?(?P<east_minutes>\d\d)?)?(?: [a-z]{3,4})?(?P<year> \d{4})?)?",
    re.I | re.S,
)
_RESPELLINGS = [
    (re.compile(r"[\xa0\u202f]"), " "),
    (re.compile(r"^(\d{4})(\d\d)(\d\d)([T _]|\d{4}|$)"), r"\1-\2-\3 \4"),
    (re.compile(r"^(\S{6,}[ T_]+\d\d?)[.-]?(\d\d)[.-]?(\d\d)($|[.,Z])"), r"\1:\2:\3\4"),
    (re.compile(r"^(\S{6,}[ T_]+\d\d?)[.h]?(\d\d)$"), r"\1:\2"),
]
_LONGEST = 100  # characters; no date is longer, and the pattern is slow on long texts
_EPOCH = datetime(1970, 1, 1)


class Stamp(NamedTuple):
    day: str
    clock: float  # seconds from midnight; NaN if there is no time of day
    offset: float  # seconds east of UTC; NaN if there is no zone


def take_apart(cell: str) -> Stamp:
    """
    >>> take_apart("2 Jan 1970 1:00 PM CET")
    Stamp(day='2 Jan 1970', clock=46800.0, offset=3600)
    """
    for pattern, spelling in _RESPELLINGS:
        if pattern.search(cell):
            cell = pattern.sub(spelling, cell)
    parts = _STAMP.fullmatch(cell[:_LONGEST])
    if not parts or not parts["hour"]:
        return Stamp(cell, math.nan, math.nan)
    day, hour, minute, second, half, zone, east, east_minutes, year = parts.groups("")
    hours = int(hour) % 12 + 12 * (half in "pP") if half else int(hour)
    minutes, seconds = (float(s.replace(",", ".").replace(":", ".") or 0) for s in (minute, second))
    clock = HOUR * hours + 60 * minutes + seconds
    offset = HOUR * _ZONES.get(zone.lower(), math.nan)
    if east:
        offset = HOUR * int(east) + 60 * int(east[0] + (east_minutes or "0"))
    if days := re.fullmatch(r"(\d+) days?", day):  # a duration, as pandas writes one
        return Stamp("", DAY * int(days[1]) + clock, offset)
    return Stamp(day + year, clock if minute.isdigit() else clock / 60, offset)  # or a stopwatch's


def clock_of(cell: str) -> Stamp:
    """The same for a cell that should hold no date."""
    return take_apart(re.sub(DOTTED_CLOCK, r"\1:\2:\3", cell) if "." in cell else cell)


@lru_cache(4096)
def midnight(text: str, order: str, year: int = 1970) -> float:
    """The seconds from 1970 to a date's start, or NaN. A month's name or a full year beat `order`.

    >>> midnight("2 Jan 1970", "mdy"), midnight("01/02", "mdy"), midnight("13/13/70", "dmy")
    (86400.0, 86400.0, nan)
    """
    parts = re.findall(r"\d+|[^\W\d]+", _WEEKDAY.sub(" ", text.lower()))
    if len(parts) == 2 and re.fullmatch(r"\d{4}[-/](\d\d|[a-zA-Z]+)|[a-zA-Z]+[- ]\d{4}", text):
        parts.insert(2 * parts[0].isdigit(), "1")
    elif len(parts) == 2 and order != "ymd":
        parts.append(str(year))
    if len(parts) != 3:
        return math.nan
    if len(parts[0]) == 4 and parts[0].isdigit():
        order = "ymd"
    elif not (parts[0] + parts[1]).isdigit():
        order = "dmy" if parts[0].isdigit() else "mdy"
    years, month, day = (parts[order.index(letter)] for letter in "ymd")
    try:
        number = month_number(month) or int(month)
        century = {2: 2000 if int(years) < 69 else 1900, 4: 0}[len(years)]
        return float(DAY * (date(century + int(years), number, int(day)) - _EPOCH.date()).days)
    except (ValueError, KeyError, OverflowError):
        return math.nan


def month_number(name: str) -> int | None:
    """From three letters or more of a month's name, in lower case."""
    numbers = (i for i, month in enumerate(_MONTHS.split(), 1) if month.startswith(name))
    return next(numbers, None) if len(name) > 2 else None


def is_date(stamp: Stamp) -> bool:
    """A day and a month without a year count only beside a time of day."""
    year = 0 if math.isnan(stamp.clock) else 1972
    return any(not math.isnan(midnight(stamp.day, order, year)) for order in ORDERS)


def order_of(form: str) -> str:
    order = "".join(re.findall(r"%-?([dmyb])", form.lower().replace("%h:%m", ""))[:3])
    return order if order in ORDERS else "mdy" if order == "md" else "dmy"


def wall_clock(moment: datetime) -> tuple[float, float]:
    """The seconds from 1970 as its clock shows them, and its offset."""
    offset = moment.utcoffset()
    seconds = moment.replace(tzinfo=UTC).timestamp()
    return seconds, math.nan if offset is None else offset.total_seconds()


def _sane(seconds: float) -> float:
    """A junk time must still be a date."""
    return min(max(seconds, 0), UNIX_TIME[1])


def offset_at(zone: str, seconds: float) -> float:
    return wall_clock(datetime.fromtimestamp(_sane(seconds), ZoneInfo(zone)))[1]


def offset_in(zone: str, local: float, after: float = -math.inf) -> float:
    """Of a wall clock's time. Of two such times, the first that is not before `after`."""
    moment = (_EPOCH + timedelta(seconds=_sane(local))).replace(tzinfo=ZoneInfo(zone))
    first, second = (wall_clock(moment.replace(fold=fold))[1] for fold in (0, 1))
    return second if second < first and local - first < after else first

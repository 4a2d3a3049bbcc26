"""The grammar of a cell, for files and feeds alike.

`NO_VALUE` and `NUMBER` must suit both Arrow's regular expressions and Python's. A stream starts
without Arrow and pandas, so neither is imported by the modules that `lines` needs.
"""

import re

from fewer.data.durations import UNITS
from fewer.errors import InputError

MOST_COLUMNS = 50_000
LONGEST_CELL = 100_000
# What only a program writes where there is nothing, and then what a person may also mean as a word.
_NULL = (
    r"|[+-]?nan(\(ind\))?|nat|<na>|null|\(null\)|\\N|#n/?[avdb]|#[^ ]+[!?]|err:\d+"
    r"|-?1\.#(qnan|ind)0*"
)
NULL = rf"(?i)^({_NULL})$"
NO_VALUE = (
    rf"(?i)^({_NULL}|n/?a|n\.a\.?|none|nil|missing|no data|unavailable|unknown|[-–—]+|\?+|\.)$"
)
NUMBER = {
    mark: rf"(?i)^[+-]?(inf|infinity|((\d+|[1-9]\d{{0,2}}(([{other}]\d\d)*[{other} ']\d{{3}})+)"
    rf"([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?)$"
    for mark, other in (".,", ",.")
}
TIME_NAME = re.compile(
    r"_?((unix|epoch|utc|local)[ _]?)?(time|date|date[ _]?time|time[ _]?stamp|ts|epoch|datum|zeit)"
    r"([ _]?[(\[]?(s|ms|us|ns|utc)[)\]]?)?",
    re.I,
)
_STOPWATCH = re.compile(
    r"(?:(?:elapsed|run|up|rel|relative)[ _]?)?(?:time(?:[ _]?stamp)?|elapsed|zeit|ts?)"
    r"(?:[ _]?elapsed)?(?:[ _]*[(\[/]? ?(?P<unit>[^\W\d_]+)[)\]]?)?"
    r"|(?P<alone>ms|millis|micros|(?:milli|micro)?seconds|secs?)(?:\(\)|[ _]elapsed)?",
    re.I,
)


def unit_in(name: str) -> float | None:
    """The seconds in the unit that a stopwatch's name states.

    >>> unit_in("Time (min)"), unit_in("millis"), unit_in("t_ms"), unit_in("time")
    (60.0, 0.001, 0.001, None)
    """
    parts = _STOPWATCH.fullmatch(name)
    return UNITS.get((parts["unit"] or parts["alone"] or "").lower()) if parts else None


def is_time_name(name: str) -> bool:
    """Whether numbers under this name may be the time."""
    return bool(TIME_NAME.fullmatch(name) or name in ("t", "ms") or (name[2:] and unit_in(name)))


def check_width(origin: str, width: int) -> None:
    if width > MOST_COLUMNS:
        raise InputError(
            f"{origin} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Save it with a column per input and a row per reading."
        )

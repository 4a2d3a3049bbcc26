"""The grammar of a cell, for files and feeds alike.

`NO_VALUE` and `NUMBER` must suit both Arrow's regular expressions and Python's. A stream starts
without Arrow and pandas, so neither is imported by the modules that `lines` needs.
"""

import re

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


def check_width(origin: str, width: int) -> None:
    if width > MOST_COLUMNS:
        raise InputError(
            f"{origin} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Save it with a column per input and a row per reading."
        )

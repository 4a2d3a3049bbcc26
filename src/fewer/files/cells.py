"""The grammar of a cell, for whole columns (`numbers`) and for single lines (`lines`) alike.

Each pattern must suit both Arrow's regular expressions and Python's. A stream starts without
Arrow and pandas, so neither is imported here, nor in `layout`, `names` and `request`.
"""

import re

from fewer.errors import InputError

MOST_COLUMNS = 50_000
LONGEST_CELL = 100_000
NO_VALUE = (
    r"(?i)^(|n/?a|n\.a\.?|[+-]?nan(\(ind\))?|nat|<na>|null|\(null\)|none|nil|missing|no data|\\N"
    r"|unavailable|unknown|[-–—]+|\?+|\.|#n/?[avdb]|#[^ ]+[!?]|err:\d+|-?1\.#(qnan|ind)0*)$"
)
NUMBER = {
    mark: rf"(?i)^[+-]?(inf|infinity|((\d+|[1-9]\d{{0,2}}(([{other}]\d\d)*[{other} ']\d{{3}})+)"
    rf"([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?)$"
    for mark, other in (".,", ",.")
}
RESPELLINGS = [
    (r"[−–]", "-"),
    ("[\xa0\u202f\u2009\u2019]", " "),
    (r"^([-(]?)[$€£¥] ?", r"\1"),
    (r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", r"-\1\2"),
    (r"(?i)^true$", "1"),
    (r"(?i)^false$", "0"),
]
SWITCH = {"on": "1", "off": "0", "open": "1", "closed": "0"}  # states, in a long log
UNIT = re.compile(r"[-+]?[\d.,' ]*\d( ?[%°€$£].{0,3}| [^\W\d][^\s,.]{0,7}|[^\W\d]{1,4})")
TIME_NAME = re.compile(
    r"((unix|epoch|utc|local)[ _]?)?(time|date|date[ _]?time|time[ _]?stamp|ts|epoch|datum|zeit)"
    r"([ _]?[(\[]?(s|ms|us|ns|utc)[)\]]?)?",
    re.I,
)


def check_width(origin: str, width: int) -> None:
    if width > MOST_COLUMNS:
        raise InputError(
            f"{origin} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Save it with a column per input and a row per reading."
        )

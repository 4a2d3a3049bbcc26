"""The grammar of lines that name their own cells: JSON Lines, and a serial monitor's output."""

import json
import re
from collections.abc import Iterable, Iterator

from fewer.files.formats.layout import is_value
from fewer.files.names import tidy

_STAMP = re.compile(r"(\d\d:\d\d:\d\d(?:\.\d+)?) -> ")
_PAIR = re.compile(r"\s*([^\W\d][^:=]{0,99})[:=](.*)")
_SPACED_PAIR = re.compile(r"[^:=]+[:=]\s*\S*|.+")


def split_stamp(line: str) -> tuple[str, str]:
    """The time of day that a serial monitor put before a line, or nothing, and the line itself.

    >>> split_stamp("20:00:00.000 -> 4.5,51")
    ('20:00:00.000', '4.5,51')
    """
    stamp = _STAMP.match(line)
    return (stamp[1], line[stamp.end() :]) if stamp else ("", line)


def stamp_name(names: Iterable[str]) -> str:
    """For the column of those times."""
    return "time received" if "time" in map(str.lower, names) else "time"


def read_message(line: str) -> dict[str, str] | None:
    """The cells of a JSON object or of name:value pairs, by name. None for any other line.

    >>> read_message('{"flow": 4.5, "tank": {"full": true}, "note": null}')
    {'flow': '4.5', 'tank.full': 'true', 'note': ''}
    >>> read_message("flow:4.5,Temp °C:13") == read_message("flow = 4.5 Temp °C = 13")
    True
    """
    if line.lstrip().startswith("{"):
        line = line.rstrip()[:-2] + "}" if line.rstrip()[-2:] in (",}", "},") else line
        try:
            return dict(_flattened(json.loads(line, parse_float=str, parse_int=str), ""))
        except (ValueError, RecursionError):
            return None
    separator = next((mark for mark in "\t;|," if mark in line), None)
    parts = line.split(separator) if separator else _SPACED_PAIR.findall(line)
    pairs = [_PAIR.fullmatch(part) for part in parts if part.strip()]
    cells = {tidy(pair[1]): pair[2].strip() for pair in pairs if pair}
    return cells if all(pairs) and any(map(is_value, cells.values())) else None


def _flattened(message: dict[str, object], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in message.items():
        name = prefix + tidy(key)
        if isinstance(value, dict):
            yield from _flattened(value, name + ".")
        else:
            yield (
                name,
                "" if value is None else value if isinstance(value, str) else json.dumps(value),
            )

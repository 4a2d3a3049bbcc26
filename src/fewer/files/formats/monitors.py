"""Whole files of messages: JSON Lines, and what a serial monitor shows."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.json

from fewer.files.cells import check_width
from fewer.files.formats.columnar import from_arrow
from fewer.files.formats.layout import is_word
from fewer.files.formats.messages import read_message, split_stamp, stamp_name
from fewer.files.formats.raw import RawTable

_PROBE = 30  # last lines, which no title reaches
_RARE = 0.02  # of the lines; names that are as rare, with words for values, are a board's greeting


def _last_lines(text: bytes) -> list[str]:
    lines = text[-200_000:].rsplit(b"\n", _PROBE)[-_PROBE:]
    return [line.decode(errors="replace").strip() for line in lines if line.strip()]


def take_stamps(text: bytes) -> tuple[bytes, list[str] | None]:
    """A text without the times that a serial monitor put before its lines, and each line's."""
    last = _last_lines(text)
    if 2 * sum(bool(split_stamp(line)[0]) for line in last) <= len(last):
        return text, None
    stamps, lines = zip(*map(split_stamp, text.decode(errors="replace").split("\n")), strict=True)
    return "\n".join(lines).encode(), list(stamps)


def add_stamps(raw: RawTable, stamps: list[str]) -> None:
    """They go last, since a time that the board itself prints is the better one."""
    raw.names = [*raw.names, stamp_name(raw.names)]
    raw.columns.append(pa.array([stamps[line - 1] or None for line in raw.lines], pa.string()))


def holds_messages(text: bytes) -> bool:
    """Whether most lines name their own cells. A title's "name: value" lines never repeat."""
    last = _last_lines(text)
    messages = [message for line in last if (message := read_message(line))]
    names = [name for message in messages for name in message]
    recur = len(set(names)) < len(names) or len(last) == 1 or text.lstrip()[:1] == b"{"
    return 2 * len(messages) > len(last) and recur


def read_messages(origin: str, text: bytes) -> RawTable:
    raw = _quickly(origin, text) or _carefully(origin, text.decode(errors="replace"))
    raw.separator = ","
    return raw


def _quickly(origin: str, text: bytes) -> RawTable | None:
    """For JSON Lines in which every line is whole, and every name keeps to one type."""
    if not text.startswith(b"{") or re.search(rb"\n[^{]", text):
        return None
    try:
        first = pyarrow.json.read_json(pa.BufferReader(text[: text.find(b"\n") + 1 or None])).schema
        # Arrow would turn dates into UTC, but answers repeat them as they are written.
        kinds = [pa.string() if pa.types.is_timestamp(f.type) else None for f in first]
        dates = pa.schema([(f.name, kind) for f, kind in zip(first, kinds, strict=True) if kind])
        table = pyarrow.json.read_json(
            pa.BufferReader(text),
            pyarrow.json.ReadOptions(use_threads=False),
            pyarrow.json.ParseOptions(explicit_schema=dates),
        )
    except pa.ArrowException:
        return None
    table = table.select(list(dict.fromkeys([*first.names, *table.column_names])))
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    check_width(origin, table.num_columns)
    return from_arrow(origin, table)


def _carefully(origin: str, text: str) -> RawTable:
    lines = {i: line for i, line in enumerate(text.split("\n"), 1) if line.strip()}
    messages = {i: message for i, line in lines.items() if (message := read_message(line))}
    counts = Counter(name for message in messages.values() for name in message)
    check_width(origin, len(counts))
    if len(messages) > 3:
        *_, a, b, c, last = (len(message) for message in messages.values())
        if a == b == c > last and not lines[max(messages)].rstrip().endswith("}"):
            messages.popitem()  # it was cut short
    rows: dict[int, dict[str, str]] = {}
    row: dict[str, str] = {}
    for i, message in list(messages.items()):
        whole = lines[i].lstrip().startswith("{")
        rare = all(counts[name] < _RARE * len(messages) for name in message)
        if rare and not whole and any(map(is_word, message.values())):
            del messages[i]
        elif whole or not rows or not row.keys().isdisjoint(message):
            row = rows[i] = dict(message)
        else:  # some boards print each reading on a line of its own
            row |= message
    names = list(dict.fromkeys(name for row in rows.values() for name in row))
    columns = [pa.array([row.get(name) or None for row in rows.values()], "str") for name in names]
    damaged = sorted(lines.keys() - messages.keys())
    return RawTable(origin, names, columns, np.array(list(rows), int), damaged=damaged)

"""Reads every file into logs, and makes their names and their texts agree."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewer.data.ordering import joined
from fewer.errors import InputError, counted, shown, suggestion
from fewer.files.clock.pivot import read_long
from fewer.files.formats.opening import open_file
from fewer.files.names import match
from fewer.files.request import Ambiguous, Request
from fewer.files.schema.header import named_after_file, no_column
from fewer.files.schema.log import Log, open_log, read_wide
from fewer.files.schema.pairs import split_pairs
from fewer.files.schema.placeholders import find_placeholder, report

_MOST_LINES = 10  # that a note names


def read_logs(files: list[Path], request: Request) -> list[Log]:
    """The largest file goes first, since it settles the most for the others."""
    if request.training and len({file.resolve() for file in files}) < len(files):
        raise InputError("A file is named twice, so its rows would validate themselves.")
    logs, unsettled = {}, []
    for i in sorted(range(len(files)), key=lambda i: -_size(files[i])):
        try:
            logs[i] = _read_file(files[i], request, len(files) == 1, whole=i == 0)
        except Ambiguous:
            if len(files) == 1:
                raise
            unsettled.append(i)
    logs |= {i: _read_file(files[i], request, alone=False, whole=i == 0) for i in unsettled}
    in_order = [log for i in range(len(files)) for log in logs[i]]
    _align(in_order)
    _check_names(in_order, request)
    return in_order


def _size(file: Path) -> int:
    return file.expanduser().stat().st_size if os.path.isfile(file.expanduser()) else 0


def _read_file(file: Path, request: Request, alone: bool, whole: bool) -> list[Log]:
    """Only a `whole` file keeps its cells, for messages. The others' only fill memory."""
    tables = [named_after_file(raw, raw.path or file, request) for raw in open_file(file, request)]
    raws = [raw for table in tables for raw in split_pairs(table, request)]
    logs = []
    for raw in raws:
        log, places = open_log(raw, raw.path or file, request, alone and len(raws) == 1)
        (read_long if places.long else read_wide)(log, places, request)
        log.raw = log.raw if whole else replace(log.raw, columns=[])
        if not log.pivoted and not log.columns.keys() >= {*request.needed}:
            log.stamps = {}  # it can only be joined, and a join has times of its own
        logs.append(log)
    return logs


def _align(logs: list[Log]) -> None:
    """Spell every file's columns as the first file that has them does."""
    known = dict.fromkeys(logs[0].columns)
    for log in logs[1:]:
        log.rename(match(log.columns, known))
        known |= dict.fromkeys(log.columns)


def _check_names(logs: list[Log], request: Request) -> None:
    """Each name that was given must be in some file."""
    given, first = request.given, logs[0]
    held = {name for log in logs for name in log.columns}
    pivoted = any(log.pivoted for log in logs)
    for name in filter(None, [given.recording, given.time, *given.long]):
        if not any(match([name], log.raw.names) for log in logs):
            raise no_column(first.raw, name, request)
    for name in [
        name for name in (request.targets if pivoted else request.needed) if name not in held
    ]:
        if not pivoted:
            raise no_column(first.raw, name, request)
        hint = suggestion(name, [*held, *first.raw.names])
        raise InputError(f"{first.origin} has no column or sensor {shown(name)}.{hint}")
    for name in given.ignore if request.training else ():
        if not any(name in log.ignored for log in logs):
            hint = suggestion(name, [*held, *first.raw.names])
            raise InputError(f"{first.origin} has no column {shown(name)} to ignore.{hint}")


def share_texts(logs: list[Log]) -> dict[str, list[str]]:
    """The values of each text column. Afterwards every log's codes are places in these."""
    texts: dict[str, list[str]] = {}
    for name in dict.fromkeys(name for log in logs for name in log.texts):
        holders = [log for log in logs if name in log.texts]
        for log in logs:
            if log not in holders and not np.isnan(log.columns.get(name, np.nan)).all():
                raise InputError(
                    f"The column {shown(name)} holds numbers in {log.origin}, but text in "
                    f"{holders[0].origin}. Mend one, or leave the column out with --ignore."
                )
        texts[name] = list(dict.fromkeys(text for log in holders for text in log.texts[name]))
        place = {text: i for i, text in enumerate(texts[name])} if holders[1:] else {}
        for log in holders[1:]:
            codes = np.array([*(place[text] for text in log.texts[name]), np.nan])
            log.columns[name] = codes[np.nan_to_num(log.columns[name], nan=-1).astype(int)]
    return texts


def check_placeholders(logs: list[Log], names: Iterable[str], request: Request) -> None:
    if "none" in request.options.missing:
        return
    pieces = {
        name: [log.readings[name][0] for log in logs if name in log.readings] for name in names
    }
    readings = {n: joined(own) for n, own in pieces.items() if own}
    if found := find_placeholder(readings):
        value, holders = found
        for log in logs:
            values, rows = log.readings.get(holders[0], (np.empty(0), range(0)))
            for at in np.flatnonzero(values == value)[:1]:
                report(log.raw.place(rows[at]), value, holders, request.training)
                return


def on_lines(logs: list[Log]) -> list[str]:
    """Notes on the lines that were skipped."""
    raws = {log.path: log.raw for log in logs}.values()
    notes = [note for log in logs for note in log.raw.notes]
    for raw in [raw for raw in raws if raw.damaged]:
        lines = ", ".join(map(str, raw.damaged[:_MOST_LINES])) + ", ..." * bool(
            raw.damaged[_MOST_LINES:]
        )
        where = f" in {raw.origin}" if len(raws) > 1 else ""
        count = counted(len(raw.damaged), "damaged line")
        notes.append(f"skipped {count}{where} ({lines}), as a restart or a power cut leaves")
    if skipped := [line for raw in raws for line in raw.skipped]:
        few = len(raws) == 1 and len(skipped) <= _MOST_LINES
        which = f" ({', '.join(map(str, skipped))})" if few else ""
        notes.append(f"skipped {counted(len(skipped), 'line')} of titles, units or notes{which}")
    return notes

"""Reads every file into logs, and makes their names and their texts agree."""

import os
from collections.abc import Iterable
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from fewer.data.ordering import joined
from fewer.errors import InputError, counted, listed, shown, suggestion
from fewer.files.alike import SMALL, read_alike
from fewer.files.clock.pivot import read_long
from fewer.files.formats.opening import open_file
from fewer.files.names import match
from fewer.files.request import Ambiguous, NoTable, Request
from fewer.files.schema.header import named_after_file, no_column
from fewer.files.schema.log import Log, finish_wide, open_log, read_wide
from fewer.files.schema.pairs import split_pairs
from fewer.files.schema.placeholders import find_placeholder, report

_MOST_LINES = 10  # that a note names


def read_logs(files: list[Path], request: Request) -> list[Log]:
    """The largest file goes first, since it settles the most for the others."""
    if request.training and len({file.resolve() for file in files}) < len(files):
        raise InputError("A file is named twice, so its rows would validate themselves.")
    sizes = [*map(_size, files)]
    order = sorted(range(len(files)), key=lambda i: -sizes[i])
    logs: dict[int, list[Log]] = {}
    unsettled, empty = [], {}
    for i in order:
        try:
            logs[i] = logs.get(i) or _read_file(files[i], request, len(files) == 1, whole=i == 0)
        except NoTable as error:
            empty[i] = error
        except Ambiguous:
            if len(files) == 1:
                raise
            unsettled.append(i)
        if i == order[0] and not (request.options.long or request.extents):
            small = {k: files[k] for k in range(len(files)) if k != i and 0 < sizes[k] < SMALL}
            logs |= {k: [log] for k, log in read_alike(small, request).items()}
    logs |= {i: _read_file(files[i], request, alone=False, whole=i == 0) for i in unsettled}
    if not logs:
        raise next(iter(empty.values()))
    in_order = _without_side_files([log for i in sorted(logs) for log in logs[i]], request)
    if left_out := [files[i].name for i in empty]:
        in_order[0].notes = [*in_order[0].notes, f"left out {listed(left_out)}, with no table"]
    _align(in_order)
    _check_names(in_order, request)
    return in_order


def _without_side_files(logs: list[Log], request: Request) -> list[Log]:
    """Apps write a file on the device or the settings beside those of the sensors."""
    is_series = [len(log) > 1 and bool(log.time or log.readings) for log in logs]
    names = {*request.needed}.union(*(log.columns for log in compress(logs, is_series)))
    side = [log for log, own in zip(logs, is_series, strict=True) if not own]
    side = [log for log in side if not match(log.columns, names) and request.training]
    side += [log for log in logs if not (log.time or log.columns) and request.found.leaders]
    if not side or len(side) == len(logs):
        return logs
    logs = [log for log in logs if log not in side]
    files = listed(dict.fromkeys(log.path.name for log in side))
    logs[0].notes = [*logs[0].notes, f"left out {files}, with no readings over time"]
    return logs


def _size(file: Path) -> int:
    return file.expanduser().stat().st_size if os.path.isfile(file.expanduser()) else 0


def _read_file(file: Path, request: Request, alone: bool, whole: bool) -> list[Log]:
    """Only a `whole` file keeps its cells, for messages. The others' only fill memory."""
    tables = [named_after_file(raw, raw.path or file, request) for raw in open_file(file, request)]
    raws = [raw for table in tables for raw in split_pairs(table, request)]
    logs = []
    for raw in [raw for raw in raws if len(raw)] or raws:
        log, roles = open_log(raw, raw.path or file, request, alone and len(raws) == 1)
        if roles.long:
            read_long(log, roles, request)
        else:
            read_wide(log, roles, request)
            finish_wide(log, roles, request)
        log.raw = log.raw if whole else replace(log.raw, columns=[])
        logs.append(log)
    return logs


def _align(logs: list[Log]) -> None:
    """Spell every file's columns as the first file that has them does."""
    known = dict.fromkeys(logs[0].columns)
    for log in logs[1:]:
        if not log.columns.keys() <= known.keys():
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
    # A sensor need not be heard, and in one block of many, neither need a target.
    needed = (() if request.in_blocks else request.targets) if pivoted else request.needed
    for name in [name for name in needed if name not in held]:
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

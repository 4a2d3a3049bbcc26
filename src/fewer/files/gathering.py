"""Reads every file into logs, and makes their names and their texts agree."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from fewer.data.ordering import joined
from fewer.errors import InputError, counted, shown, suggestion
from fewer.files.header import named_after_file, no_column
from fewer.files.log import Log, open_log, read_wide
from fewer.files.names import match
from fewer.files.pairs import split_pairs
from fewer.files.pivot import read_long
from fewer.files.placeholders import find_placeholder, report
from fewer.files.raw import RawTable
from fewer.files.request import Ambiguous, Request
from fewer.files.sources import open_file

_MOST_LINES = 10  # that a note names


def read_logs(files: list[Path], request: Request) -> list[Log]:
    """The longest table goes first, since it settles the most for the others."""
    if request.training and len({file.resolve() for file in files}) < len(files):
        raise InputError("A file is named twice, so its rows would validate themselves.")
    tables = [(raw, file) for file in files for raw in _tables(file, request)]
    alone = len(tables) == 1 or request.legacy
    logs, unsettled = {}, []
    for i in sorted(range(len(tables)), key=lambda i: -len(tables[i][0])):
        try:
            logs[i] = _read_log(*tables[i], request, alone)
        except Ambiguous:
            unsettled.append(i)
    logs |= {i: _read_log(*tables[i], request, alone) for i in unsettled}
    in_order = [logs[i] for i in range(len(tables))]
    _align(in_order)
    _check_names(in_order, request)
    return in_order


def _tables(file: Path, request: Request) -> list[RawTable]:
    raw = open_file(file, request)
    return [raw] if request.legacy else split_pairs(named_after_file(raw, file, request), request)


def _read_log(raw: RawTable, file: Path, request: Request, alone: bool) -> Log:
    log, places = open_log(raw, file, request, alone)
    (read_long if places.long else read_wide)(log, places, request)
    return log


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
    notes = []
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

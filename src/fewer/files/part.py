"""Gives each column of one file its role, and reads it."""

import logging
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from fewer.errors import InputError, suggestion
from fewer.files.grid import make_grid, time_labels
from fewer.files.names import listed, match, shown
from fewer.files.numbers import maybe_numbers, to_numbers, to_text
from fewer.files.placeholders import ends_in_totals
from fewer.files.raw import RawTable, matches
from fewer.files.recordings import arrange, rows_by_key
from fewer.files.request import Request
from fewer.files.timing import Kind, Time, find_time, kind_of

Column: TypeAlias = np.ndarray | pd.Series  # numbers, or text


@dataclass
class Log:
    """One file's share of the table. Its rows are still in the file's order."""

    raw: RawTable
    columns: dict[str, Column] = field(default_factory=dict)  # inputs and targets
    readings: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)  # with rows
    labels: list[pd.Series] = field(default_factory=list)  # the recording and the time
    order: np.ndarray = field(init=False)
    starts: np.ndarray = field(init=False)
    time_names: list[str] = field(default_factory=list)
    set_aside: dict[str, str] = field(default_factory=dict)
    ignored: set[str] = field(default_factory=set)
    is_long: bool = False


def read_part(raw: RawTable, request: Request) -> Log:
    position = _positions(raw, request)
    raw = _without_empty_rows(raw, position, request)
    part = Log(raw)
    recording, time_name = (
        position.get(n or "") for n in (request.options.recording, request.time)
    )
    long = [position[name] for name in request.options.long or [] if name in position]
    ignored = {name: position[name] for name in request.options.ignore if name in position}
    part.ignored, part.is_long = set(ignored), len(long) == 2
    needed = {name: position[name] for name in request.needed if name in position}
    taken = {recording, time_name, *long, *needed.values(), *ignored.values()}
    free = [i for i in range(len(raw.names)) if i not in taken]
    find = request.find_time or time_name is not None
    kinds = {i: kind_of(raw, i, request) for i in free} if find else {}
    time = find_time(raw, time_name, kinds, request) if find else None
    keys = _recording_keys(raw, recording)
    if time:
        part.time_names = [raw.names[i] or "time" for i in time.columns]
        request.found.time = request.found.time or raw.names[time.columns[0]]
        free = [i for i in free if i not in time.columns]
    part.set_aside = {raw.names[i]: "ignored" for i in ignored.values()}
    if part.is_long:
        part.set_aside |= {raw.names[i]: "not pivoted" for i in free if raw.names[i]}
        _read_long(part, long, needed, time, keys, recording, request)
    else:
        inputs = _candidates(part, free, kinds) if request.inputs is None else {}
        _read_wide(part, inputs | needed, time, keys, recording, request)
    if raw.separator:
        request.found.separator = request.found.separator or raw.separator
    return part


def _positions(raw: RawTable, request: Request) -> dict[str, int]:
    """Where the named columns are. Those that only training named may be absent."""
    index = {name: i for i, name in reversed(list(enumerate(raw.names)))}
    found = match(request.named, raw.names)
    long = request.options.long
    wide = (
        bool(request.inputs) and not request.given.long and all(n in found for n in request.needed)
    )
    pivots = long and (all(name in found for name in long) or not wide)
    roles = [request.given.recording, request.given.time, *(long if pivots else request.needed)]
    for name in [name for name in roles if name is not None and name not in found][:1]:
        known = [own for own in raw.names if own]
        raise InputError(
            f"{raw.origin} has no column {shown(name)}."
            + (suggestion(name, known) or f" Its columns are {listed(known, 12)}.")
            + ("" if found else " If it has no header, name its columns with --columns a,b,c.")
        )
    uses = [request.options.recording, request.given.time, *long, *request.targets]
    uses += [
        name
        for name in request.options.ignore
        if found.get(name) in map(found.get, request.targets)
    ]
    used = [found[name] for name in uses if name in found]
    for name in [name for name in used if used.count(name) > 1][:1]:
        raise InputError(f"The column {shown(name)} is named for two uses. Give it one.")
    ignored = {found.get(name) for name in request.options.ignore}
    matter = set(index if request.inputs is None and not long else found.values()) - ignored
    for i, name in enumerate(raw.names):
        if name and name in matter and i != index[name] and raw.text(i) != raw.text(index[name]):
            raise InputError(
                f"{raw.origin}: the name {shown(name)} heads two different columns, "
                f"{index[name] + 1} and {i + 1}. Rename one."
            )
    if (name := request.options.recording) and name not in found:
        logging.getLogger("fewer").warning(
            f"{raw.origin} has no column {shown(name)}, which named the recordings in training. "
            "It is read without one."
        )
    return {name: index[own] for name, own in found.items()}


def _without_empty_rows(raw: RawTable, position: dict[str, int], request: Request) -> RawTable:
    empty = np.arange(len(raw))
    for column in raw.columns:
        if len(empty):
            cells = (column if len(empty) == len(raw) else column.take(empty)).cast("string")
            empty = empty[np.asarray(pc.equal(pc.ascii_trim_whitespace(cells), "").fill_null(True))]
    kept = np.delete(np.arange(len(raw)), empty)
    if not len(kept):
        raise InputError(f"{raw.origin} has no rows, only a header.")
    inputs = {position.get(name) for name in request.inputs or []}
    if all(i in inputs for i, name in enumerate(raw.names) if name):
        # With nothing but a model's inputs, an empty row is one in which none was heard.
        return raw
    return raw if len(kept) == len(raw) else raw.take(kept)


def _recording_keys(raw: RawTable, column: int | None) -> np.ndarray | None:
    if column is None:
        return None
    return _codes(raw, column, "recording")[0]


def _codes(raw: RawTable, column: int, what: str) -> tuple[np.ndarray, list[str]]:
    encoded = raw.text(column).dictionary_encode()
    codes, labels = np.asarray(encoded.indices), encoded.dictionary.to_pylist()
    if "" in labels:
        row = int(np.argmax(codes == labels.index("")))
        raise InputError(
            f"{raw.place(row)} has no {what}: its {shown(raw.names[column])} is empty. "
            "Fill it in, or delete the line."
        )
    return codes, labels


def _candidates(part: Log, free: list[int], kinds: dict[int, Kind | None]) -> dict[str, int]:
    """The columns that may be inputs. The others are set aside, each with its reason."""
    raw, inputs = part.raw, {}
    first = {name: i for i, name in reversed(list(enumerate(raw.names)))}
    for i in free:
        if not (name := raw.names[i]):
            if matches(raw.text(i), ".").any():
                part.set_aside[f"column {i + 1}"] = "unnamed"
        elif first[name] != i:
            part.set_aside[f"column {i + 1}"] = f"another {shown(name)}"
        elif kinds.get(i):
            part.set_aside[name] = "dates" if kinds[i] == "date" else "times"
        else:
            inputs[name] = i
    return inputs


def _read_column(raw: RawTable, column: int, name: str, request: Request) -> Column:
    if name in request.categories:
        return to_text(raw, column, request)
    if request.inputs is not None and name in request.inputs:
        return to_numbers(raw, column, request)
    numbers = maybe_numbers(raw, column, request)
    if numbers is not None:
        return numbers
    text = to_text(raw, column, request)
    if name in request.targets:
        words = pd.to_numeric(text, errors="coerce").isna() & text.notna()
        raise InputError(
            f"{raw.cell(int(words.argmax()), column)}, but it is a target, "
            "and fewer predicts numbers, not classes."
        )
    return text


def _read_wide(
    part: Log,
    wanted: dict[str, int],
    time: Time | None,
    keys: np.ndarray | None,
    recording: int | None,
    request: Request,
) -> None:
    raw, rows = part.raw, np.arange(len(part.raw))
    part.columns = {name: _read_column(raw, i, name, request) for name, i in wanted.items()}
    part.readings = {n: (c, rows) for n, c in part.columns.items() if isinstance(c, np.ndarray)}
    if ends_in_totals([values for values, _ in part.readings.values()]):
        raise InputError(f"{raw.place(-1)} holds the totals of the rows above it. Delete it.")
    labelled = ([] if recording is None else [recording]) + (time.columns if time else [])
    part.labels = [raw.text(i).to_pandas().rename(raw.names[i] or "time") for i in labelled]
    if time:
        part.order, part.starts = arrange(raw.origin, time.seconds, time.kind, keys, request)
    else:
        part.order = np.concatenate(rows_by_key(keys, len(raw)))
        part.starts = rows == 0 if keys is None else np.diff(keys[part.order], prepend=-1) != 0


def _read_long(
    part: Log,
    long: list[int],
    needed: dict[str, int],
    time: Time | None,
    keys: np.ndarray | None,
    recording: int | None,
    request: Request,
) -> None:
    raw = part.raw
    if time is None:
        raise InputError(f"{raw.origin}: --long needs the time of each reading. Pass --time COL.")
    codes, sensors = _codes(raw, long[0], "sensor")
    grid = make_grid(raw.origin, time, codes, keys, request)
    heard = dict(zip(sensors, rows_by_key(codes, len(codes)), strict=True))
    found = match(
        [*(n for n in request.needed if n not in needed), *request.options.ignore], sensors
    )
    wanted = {name: own for name, own in found.items() if name not in request.options.ignore}
    part.ignored |= found.keys() - wanted.keys()
    part.set_aside |= {found[name]: "ignored" for name in found if name not in wanted}
    if request.inputs is None:
        wanted = {name: name for name in sorted(heard.keys() - found.values())} | wanted
    if wanted:
        rows = np.sort(np.concatenate([heard[own] for own in wanted.values()]))
        values = np.full(len(raw), np.nan)
        values[rows] = to_numbers(raw.take(rows), long[1], request)
        part.readings = {name: (values[heard[own]], heard[own]) for name, own in wanted.items()}
    for name, i in needed.items():
        part.readings[name] = to_numbers(raw, i, request), np.arange(len(raw))
    part.columns = {name: grid.means(*readings) for name, readings in part.readings.items()}
    part.order, part.starts = np.arange(len(grid.starts)), grid.starts
    if recording is not None:
        names = raw.text(recording).take(grid.source).to_pandas()
        part.labels.append(names.rename(raw.names[recording]))
    part.labels.append(time_labels(grid, time).rename(part.time_names[-1]))

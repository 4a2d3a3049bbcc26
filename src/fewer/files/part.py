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
from fewer.files.recordings import arrange, rows_by_key
from fewer.files.request import Request
from fewer.files.sheet import Sheet, matches
from fewer.files.timing import Kind, Time, find_time, kind_of

Column: TypeAlias = np.ndarray | pd.Series  # numbers, or text


@dataclass
class Part:
    """One file's share of the table. Its rows are still in the file's order."""

    sheet: Sheet
    columns: dict[str, Column] = field(default_factory=dict)  # inputs and targets
    readings: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)  # with rows
    labels: list[pd.Series] = field(default_factory=list)  # the recording and the time
    order: np.ndarray = field(init=False)
    starts: np.ndarray = field(init=False)
    time_names: list[str] = field(default_factory=list)
    set_aside: dict[str, str] = field(default_factory=dict)
    ignored: set[str] = field(default_factory=set)
    is_long: bool = False


def read_part(sheet: Sheet, request: Request) -> Part:
    position = _positions(sheet, request)
    sheet = _without_empty_rows(sheet, position, request)
    part = Part(sheet)
    recording, time_name = (position.get(request.setting(role)) for role in ("recording", "time"))
    long = [position[name] for name in request.setting("long") or [] if name in position]
    ignored = {name: position[name] for name in request.ignore if name in position}
    part.ignored, part.is_long = set(ignored), len(long) == 2
    needed = {name: position[name] for name in request.needed if name in position}
    taken = {recording, time_name, *long, *needed.values(), *ignored.values()}
    free = [i for i in range(len(sheet.names)) if i not in taken]
    find = request.find_time or time_name is not None
    kinds = {i: kind_of(sheet, i, request) for i in free} if find else {}
    time = find_time(sheet, time_name, kinds, request) if find else None
    keys = _recording_keys(sheet, recording)
    if time:
        part.time_names = [sheet.names[i] or "time" for i in time.columns]
        request.known.setdefault("time", sheet.names[time.columns[0]])
        free = [i for i in free if i not in time.columns]
    part.set_aside = {sheet.names[i]: "ignored" for i in ignored.values()}
    if part.is_long:
        part.set_aside |= {sheet.names[i]: "not pivoted" for i in free if sheet.names[i]}
        _read_long(part, long, needed, time, keys, recording, request)
    else:
        inputs = _candidates(part, free, kinds) if request.inputs is None else {}
        _read_wide(part, inputs | needed, time, keys, recording, request)
    if sheet.separator:
        request.known.setdefault("separator", sheet.separator)
    return part


def _positions(sheet: Sheet, request: Request) -> dict[str, int]:
    """Where the named columns are. Those that only training named may be absent."""
    index = {name: i for i, name in reversed(list(enumerate(sheet.names)))}
    found = match(request.named, sheet.names)
    long = request.setting("long") or []
    wide = bool(request.inputs) and not request.long and all(n in found for n in request.needed)
    pivots = long and (all(name in found for name in long) or not wide)
    roles = [request.recording, request.time, *(long if pivots else request.needed)]
    for name in [name for name in roles if name is not None and name not in found][:1]:
        known = [own for own in sheet.names if own]
        raise InputError(
            f"{sheet.origin} has no column {shown(name)}."
            + (suggestion(name, known) or f" Its columns are {listed(known, 12)}.")
            + ("" if found else " If it has no header, name its columns with --columns a,b,c.")
        )
    uses = [request.setting("recording"), request.time, *long, *request.targets]
    uses += [name for name in request.ignore if found.get(name) in map(found.get, request.targets)]
    used = [found[name] for name in uses if name in found]
    for name in [name for name in used if used.count(name) > 1][:1]:
        raise InputError(f"The column {shown(name)} is named for two uses. Give it one.")
    ignored = {found.get(name) for name in request.ignore}
    matter = set(index if request.inputs is None and not long else found.values()) - ignored
    for i, name in enumerate(sheet.names):
        if (
            name
            and name in matter
            and i != index[name]
            and sheet.text(i) != sheet.text(index[name])
        ):
            raise InputError(
                f"{sheet.origin}: the name {shown(name)} heads two different columns, "
                f"{index[name] + 1} and {i + 1}. Rename one."
            )
    if (name := request.setting("recording")) and name not in found:
        logging.getLogger("fewer").warning(
            f"{sheet.origin} has no column {shown(name)}, which named the recordings in training. "
            "It is read without one."
        )
    return {name: index[own] for name, own in found.items()}


def _without_empty_rows(sheet: Sheet, position: dict[str, int], request: Request) -> Sheet:
    empty = np.arange(len(sheet))
    for column in sheet.columns:
        if len(empty):
            cells = (column if len(empty) == len(sheet) else column.take(empty)).cast("string")
            empty = empty[np.asarray(pc.equal(pc.ascii_trim_whitespace(cells), "").fill_null(True))]
    kept = np.delete(np.arange(len(sheet)), empty)
    if not len(kept):
        raise InputError(f"{sheet.origin} has no rows, only a header.")
    inputs = {position.get(name) for name in request.inputs or []}
    if all(i in inputs for i, name in enumerate(sheet.names) if name):
        # With nothing but a model's inputs, an empty row is one in which none was heard.
        return sheet
    return sheet if len(kept) == len(sheet) else sheet.take(kept)


def _recording_keys(sheet: Sheet, column: int | None) -> np.ndarray | None:
    if column is None:
        return None
    return _codes(sheet, column, "recording")[0]


def _codes(sheet: Sheet, column: int, what: str) -> tuple[np.ndarray, list[str]]:
    encoded = sheet.text(column).dictionary_encode()
    codes, labels = np.asarray(encoded.indices), encoded.dictionary.to_pylist()
    if "" in labels:
        row = int(np.argmax(codes == labels.index("")))
        raise InputError(
            f"{sheet.place(row)} has no {what}: its {shown(sheet.names[column])} is empty. "
            "Fill it in, or delete the line."
        )
    return codes, labels


def _candidates(part: Part, free: list[int], kinds: dict[int, Kind | None]) -> dict[str, int]:
    """The columns that may be inputs. The others are set aside, each with its reason."""
    sheet, inputs = part.sheet, {}
    first = {name: i for i, name in reversed(list(enumerate(sheet.names)))}
    for i in free:
        if not (name := sheet.names[i]):
            if matches(sheet.text(i), ".").any():
                part.set_aside[f"column {i + 1}"] = "unnamed"
        elif first[name] != i:
            part.set_aside[f"column {i + 1}"] = f"another {shown(name)}"
        elif kinds.get(i):
            part.set_aside[name] = "dates" if kinds[i] == "date" else "times"
        else:
            inputs[name] = i
    return inputs


def _read_column(sheet: Sheet, column: int, name: str, request: Request) -> Column:
    if name in request.categories:
        return to_text(sheet, column, request)
    if request.inputs is not None and name in request.inputs:
        return to_numbers(sheet, column, request)
    numbers = maybe_numbers(sheet, column, request)
    if numbers is not None:
        return numbers
    text = to_text(sheet, column, request)
    if name in request.targets:
        words = pd.to_numeric(text, errors="coerce").isna() & text.notna()
        raise InputError(
            f"{sheet.cell(int(words.argmax()), column)}, but it is a target, "
            "and fewer predicts numbers, not classes."
        )
    return text


def _read_wide(
    part: Part,
    wanted: dict[str, int],
    time: Time | None,
    keys: np.ndarray | None,
    recording: int | None,
    request: Request,
) -> None:
    sheet, rows = part.sheet, np.arange(len(part.sheet))
    part.columns = {name: _read_column(sheet, i, name, request) for name, i in wanted.items()}
    part.readings = {n: (c, rows) for n, c in part.columns.items() if isinstance(c, np.ndarray)}
    if ends_in_totals([values for values, _ in part.readings.values()]):
        raise InputError(f"{sheet.place(-1)} holds the totals of the rows above it. Delete it.")
    labelled = ([] if recording is None else [recording]) + (time.columns if time else [])
    part.labels = [sheet.text(i).to_pandas().rename(sheet.names[i] or "time") for i in labelled]
    if time:
        part.order, part.starts = arrange(sheet.origin, time.seconds, time.kind, keys, request)
    else:
        part.order = np.concatenate(rows_by_key(keys, len(sheet)))
        part.starts = rows == 0 if keys is None else np.diff(keys[part.order], prepend=-1) != 0


def _read_long(
    part: Part,
    long: list[int],
    needed: dict[str, int],
    time: Time | None,
    keys: np.ndarray | None,
    recording: int | None,
    request: Request,
) -> None:
    sheet = part.sheet
    if time is None:
        raise InputError(f"{sheet.origin}: --long needs the time of each reading. Pass --time COL.")
    codes, sensors = _codes(sheet, long[0], "sensor")
    grid = make_grid(sheet.origin, time, codes, keys, request)
    heard = dict(zip(sensors, rows_by_key(codes, len(codes)), strict=True))
    found = match([*(n for n in request.needed if n not in needed), *request.ignore], sensors)
    wanted = {name: own for name, own in found.items() if name not in request.ignore}
    part.ignored |= found.keys() - wanted.keys()
    part.set_aside |= {found[name]: "ignored" for name in found if name not in wanted}
    if request.inputs is None:
        wanted = {name: name for name in sorted(heard.keys() - found.values())} | wanted
    if wanted:
        rows = np.sort(np.concatenate([heard[own] for own in wanted.values()]))
        values = np.full(len(sheet), np.nan)
        values[rows] = to_numbers(sheet.take(rows), long[1], request)
        part.readings = {name: (values[heard[own]], heard[own]) for name, own in wanted.items()}
    for name, i in needed.items():
        part.readings[name] = to_numbers(sheet, i, request), np.arange(len(sheet))
    part.columns = {name: grid.means(*readings) for name, readings in part.readings.items()}
    part.order, part.starts = np.arange(len(grid.starts)), grid.starts
    if recording is not None:
        names = sheet.text(recording).take(grid.source).to_pandas()
        part.labels.append(names.rename(sheet.names[recording]))
    part.labels.append(time_labels(grid, time).rename(part.time_names[-1]))

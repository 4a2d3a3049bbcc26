"""Matches a file's columns with those that were asked for."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewer.errors import InputError, listed, shown, suggestion
from fewer.files.cells import TIME_NAME
from fewer.files.formats.layout import is_value
from fewer.files.formats.paths import stem
from fewer.files.formats.raw import RawTable
from fewer.files.names import match
from fewer.files.request import Request
from fewer.files.schema.timing import first_times, kind_of

_PROBE = 200  # rows


def qualified(path: Path, name: str, alone: bool) -> str:
    """A name for a column that other files have too: its file's, or both if it isn't `alone`."""
    return stem(path) if alone else f"{stem(path)}.{name}"


def named_after_file(raw: RawTable, path: Path, request: Request) -> RawTable:
    """Give columns the qualified names by which they are asked for."""
    wanted = [*request.named, *request.found.leaders]
    if not (absent := [name for name in wanted if name not in raw.names]):
        return raw
    absent = [name for name in absent if name not in match(wanted, raw.names)]
    values = [name for name in raw.names if name and not TIME_NAME.fullmatch(name)]
    spellings = {qualified(path, name, alone=False): name for name in values}
    if len(values) == 1 or len(values) == len(raw.names) == 2:
        spellings[qualified(path, values[-1], alone=True)] = values[-1]
    new = {spellings[own]: name for name, own in match(absent, spellings).items()}
    new = {old: name for old, name in new.items() if not match([old], wanted)}
    return replace(raw, names=[new.get(name, name) for name in raw.names], qualified=[*new])


def check_header(raw: RawTable, request: Request, alone: bool) -> None:
    """A table that isn't `alone` may leave some of the named columns to the others."""
    index = {name: i for i, name in reversed(list(enumerate(raw.names)))}
    found, long = match(request.named, raw.names), request.options.long
    given = request.given
    wide = bool(request.inputs) and not given.long and all(n in found for n in request.needed)
    pivots = long and (all(name in found for name in long) or not wide)
    roles = [given.recording, given.time, *(long if pivots else request.needed)]
    for name in [name for name in roles if alone and name and name not in found][:1]:
        raise no_column(raw, name, request)
    ignored = {found.get(name) for name in given.ignore}
    matter = set(index if request.training and not long else found.values()) - ignored
    for i, name in enumerate(raw.names):
        if name and name in matter and i != index[name] and raw.text(i) != raw.text(index[name]):
            raise InputError(
                f"{raw.origin}: the name {shown(name)} heads two different columns, "
                f"{index[name] + 1} and {i + 1}. Rename one. If the names span two lines, give "
                "them with --columns a,b,c."
            )
    if (
        (recording := request.remembered.recording)
        and not given.recording
        and recording not in found
    ):
        logging.getLogger("fewer").warning(
            f"{raw.origin} has no column {shown(recording)}, which named the recordings in "
            "training. It is read without one."
        )


def no_column(raw: RawTable, name: str, request: Request) -> InputError:
    known, lack = [own for own in raw.names if own], f"{raw.origin} has no column {shown(name)}"
    if not request.options.long and (pivot := _pivot_with(raw, name, request)):
        return InputError(
            f"{lack}, but it has rows of that name. To make a column for each such sensor, pass "
            f"--long {pivot} and the time between rows, as in --step 10min."
        )
    headless = not match(request.named, raw.names) and not any(map(TIME_NAME.fullmatch, known))
    return InputError(
        f"{lack}."
        + (
            suggestion(name, {*known} - {*request.needed})
            or f" Its columns are {listed(known, 12)}."
        )
        + (" If it has no header, name its columns with --columns a,b,c." if headless else "")
    )


def _pivot_with(raw: RawTable, name: str, request: Request) -> str | None:
    """NAME:VALUE, if the table is a long log in which `name` is a sensor."""
    columns = range(min(len(raw.names), 30))
    for sensor in columns:
        text = raw.text(sensor)
        if not (own := match([name], text.unique()[:10_000].to_pylist())):
            continue
        rows = raw.take(np.flatnonzero(np.asarray(text) == own[name])[:_PROBE])
        # A time runs one way, and a receiver's id or a unit repeats.
        values = [
            (len(rows.text(i).unique()), i)
            for i in columns
            if not kind_of(rows, i, request)
            and first_times(rows, i, request) is None
            and is_value(rows.text(i)[0].as_py())
        ]
        return f"{raw.names[sensor]}:{raw.names[max(values)[1]] if values else 'VALUE'}"
    return None

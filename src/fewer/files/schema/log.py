"""Gives each column of one table its role, and reads it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from fewer.data.counters import EARLY
from fewer.data.devices import find_device
from fewer.data.ordering import Ordered, in_given_order, in_time_order, mend_midnights
from fewer.data.times import tells_only_the_time, times_repeat
from fewer.errors import InputError, shown
from fewer.files.formats.raw import RawTable, matches
from fewer.files.names import match
from fewer.files.request import NoTable, Request
from fewer.files.schema.header import check_header
from fewer.files.schema.numbers import read_column
from fewer.files.schema.placeholders import ends_in_totals
from fewer.files.schema.roles import Roles
from fewer.files.schema.timing import Time, find_time, kind_of

Rows: TypeAlias = np.ndarray | range  # where in its table each reading is


@dataclass(frozen=True)
class Keys:
    """Each row's recording or device."""

    column: str
    codes: np.ndarray
    names: list[str]
    chosen: bool  # by the user

    def stamps(self, rows: np.ndarray | slice = slice(None)) -> pa.Array:
        return pa.DictionaryArray.from_arrays(self.codes[rows], pa.array(self.names, pa.string()))


@dataclass(eq=False)
class Log:
    """One table's share of the inputs and targets. Its rows are still in the file's order."""

    raw: RawTable
    path: Path
    tabular: bool
    time: Time | None = None
    keys: Keys | None = None
    columns: dict[str, np.ndarray] = field(default_factory=dict)  # text as its place in `texts`
    texts: dict[str, list[str]] = field(default_factory=dict)
    set_aside: dict[str, str] = field(default_factory=dict)
    ignored: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    readings: dict[str, tuple[np.ndarray, Rows]] = field(default_factory=dict)
    stamps: dict[str, pa.Array] = field(default_factory=dict)  # what answers repeat of each row
    pivoted: Ordered | None = None  # the rows of a long log, which are on their grid already

    def __len__(self) -> int:
        return len(self.raw if self.pivoted is None else self.pivoted.rows)

    @property
    def origin(self) -> str:
        return self.raw.origin

    @property
    def time_names(self) -> list[str]:
        return [self.raw.names[i] or "time" for i in self.time.columns] if self.time else []

    @property
    def offsets(self) -> np.ndarray:
        """From UTC to each row's local time; 0 where that isn't known."""
        known = self.time.offsets if self.time else None
        return np.zeros(len(self)) if known is None else known

    @cached_property
    def period(self) -> tuple[float, float]:
        """Its first and last time, or NaN."""
        return (self.time.seconds.min(), self.time.seconds.max()) if self.time else (np.nan, np.nan)

    @cached_property
    def ordered(self) -> Ordered:
        keys = self.keys.codes if self.keys else None
        if self.pivoted or not self.time:
            return self.pivoted or in_given_order(keys, len(self))
        return in_time_order(self.time.seconds, self.time.kind, keys, restarts=not self.tabular)

    @cached_property
    def first_rows(self) -> np.ndarray | slice:
        """A few rows that follow each other, found without sorting all of them where it can be."""
        early = self.time.seconds[:EARLY] if self.time and not self.keys else np.zeros(2)
        return slice(EARLY) if (np.diff(early) > 0).all() else self.ordered.rows[:EARLY]

    def column(self, name: str) -> np.ndarray:
        """Without readings, if the log lacks it."""
        return self.columns[name] if name in self.columns else np.full(len(self), np.nan)

    def add(self, name: str, column: np.ndarray | pd.Series) -> None:
        if isinstance(column, pd.Series):
            codes, texts = pd.factorize(column)
            column, self.texts[name] = np.where(codes < 0, np.nan, codes), list(texts)
        self.columns[name] = column

    def part(self, rows: slice, raw: RawTable, path: Path) -> "Log":
        """Of a log that several files make together, the rows of one."""
        time, keys = self.time, self.keys
        if time:
            offsets = None if time.offsets is None else time.offsets[rows]
            time = time._replace(seconds=time.seconds[rows], offsets=offsets)
        if keys:
            codes, used = pd.factorize(keys.codes[rows])
            keys = replace(keys, codes=codes, names=[keys.names[i] for i in used])
        columns = {name: column[rows] for name, column in self.columns.items()}
        found = self.set_aside, self.ignored, self.notes
        return Log(raw, path, self.tabular, time, keys, columns, dict(self.texts), *found)

    def drop(self, name: str) -> None:
        self.columns.pop(name, None)
        self.texts.pop(name, None)

    def rename(self, names: dict[str, str]) -> None:
        self.columns = {names.get(name, name): own for name, own in self.columns.items()}
        self.texts = {names.get(name, name): own for name, own in self.texts.items()}
        self.readings = {names.get(name, name): own for name, own in self.readings.items()}


def end_at_pauses(logs: list[Log]) -> bool:
    """Whether recordings do. One that the user has named outlasts any pause."""
    return not any(log.keys and log.keys.chosen for log in logs)


def by_holders(logs: list[Log], names: Iterable[str]) -> dict[tuple[Log, ...], list[str]]:
    """Columns in groups, by the logs that hold them."""
    groups: dict[tuple[Log, ...], list[str]] = {}
    for name in names:
        groups.setdefault(tuple(log for log in logs if name in log.columns), []).append(name)
    return groups


def open_log(raw: RawTable, path: Path, request: Request, alone: bool) -> tuple[Log, Roles]:
    """A log with its time and its recordings, but no inputs or targets yet."""
    check_header(raw, request, alone)
    roles = Roles.of(raw.names, request)
    raw = _without_empty_rows(raw, roles, request)
    log = Log(raw, path, request.options.tabular, ignored=set(roles.ignored))
    log.set_aside = {raw.names[i]: "ignored" for i in roles.ignored.values()}
    if roles.recording is not None:
        log.keys = read_keys(raw, roles.recording, chosen=True)
    if request.find_time or roles.time is not None:
        kinds = {i: kind_of(raw, i, request) for i in roles.free}
        log.time = find_time(raw, roles.time, kinds, request)
        told = log.time.columns if log.time else []
        others = [i for i in roles.free if kinds[i] and raw.names[i] and i not in told]
        log.set_aside |= {raw.names[i]: "dates" if kinds[i] == "date" else "times" for i in others}
        roles = replace(roles, free=sorted({*roles.free} - {*told, *others}))
    if log.time and log.time.kind == "date":
        seconds, log.notes = mend_midnights(log.time.seconds)
        log.time = log.time._replace(seconds=seconds)
    if raw.separator:
        request.found.separator = request.found.separator or raw.separator
    return log, roles


def _without_empty_rows(raw: RawTable, roles: Roles, request: Request) -> RawTable:
    if raw.is_full:
        return raw
    if not len(kept := raw.filled_rows()):
        raise NoTable(f"{raw.origin} has no rows, only a header.")
    if len(kept) == len(raw) or roles.has_only_readings(raw.names, request):
        return raw
    return raw.take(kept)


def read_keys(raw: RawTable, column: int, chosen: bool, what: str = "recording") -> Keys:
    encoded = raw.text(column).dictionary_encode()
    codes, names = np.asarray(encoded.indices), encoded.dictionary.to_pylist()
    if "" in names:
        row = int(np.argmax(codes == names.index("")))
        raise InputError(
            f"{raw.place(row)} has no {what}: its {shown(raw.names[column])} is empty. "
            "Fill it in, or delete the line."
        )
    return Keys(raw.names[column], codes, names, chosen)


def read_wide(log: Log, roles: Roles, request: Request) -> None:
    raw = log.raw
    inputs = _candidates(log, roles.free, request) if request.training else {}
    for name, i in (inputs | roles.needed).items():
        log.add(name, read_column(raw, i, name, request))


def finish_wide(log: Log, roles: Roles, request: Request) -> None:
    """What each file must settle by itself, though it was read together with others."""
    raw, rows = log.raw, range(len(log))
    log.readings = {n: (own, rows) for n, own in log.columns.items() if n not in log.texts}
    if ends_in_totals([values for values, _ in log.readings.values()]):
        raise InputError(f"{raw.place(-1)} holds the totals of the rows above it. Delete it.")
    tell_devices_apart(log, roles, request)
    if log.keys:
        log.stamps[log.keys.column] = log.keys.stamps()
    for name, i in zip(log.time_names, log.time.columns if log.time else [], strict=True):
        log.stamps[name] = raw.columns[i]


def _candidates(log: Log, free: list[int], request: Request) -> dict[str, int]:
    """The columns that may be inputs. The others are set aside, each with its reason."""
    raw, inputs = log.raw, {}
    first = {name: i for i, name in reversed(list(enumerate(raw.names)))}
    if log.time and not request.given.time:
        kept, parts = match(request.given.keep, raw.names).values(), log.time.parts
        only_time = {parts[part] for part in tells_only_the_time(parts)}
        told = [i for i in parts.values() if i not in only_time or raw.names[i] in kept]
        free = sorted(free + [i for i in told if not kind_of(raw, i, request)])
    for i in free:
        if not (name := raw.names[i]):
            if matches(raw.text(i), ".").any():
                log.set_aside[f"column {i + 1}"] = "unnamed"
        elif first[name] != i:
            log.set_aside[f"column {i + 1}"] = f"another {shown(name)}"
        else:
            inputs[name] = i
    return inputs


def tell_devices_apart(
    log: Log, roles: Roles, request: Request, sensors: np.ndarray | None = None
) -> None:
    """Give a log without recordings the keys of its devices, if it has several."""
    if log.keys or not log.time or request.options.tabular:
        return
    raw, found, seconds = log.raw, request.found, log.time.seconds
    name = next(iter(match([found.device or ""], raw.names).values()), None)
    if name is None and request.training and sensors is None:
        others = {*request.targets, *log.time_names}
        inputs = {n: values for n, values in log.columns.items() if n not in others}
        name = find_device(seconds, inputs, log.texts)
    elif name is None and found.rows_per_step == 1 and times_repeat(seconds, sensors):
        encoded = {raw.names[i]: raw.text(i).dictionary_encode() for i in roles.free}
        codes = {n: np.asarray(cells.indices, float) for n, cells in encoded.items() if n}
        name = find_device(seconds, codes, codes, sensors)
    if name is not None:
        log.keys = read_keys(raw, raw.names.index(name), chosen=False, what="device")
        found.device = found.device or name

"""Gives each column of one table its role, and reads it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from fewer.data.counters import EARLY
from fewer.data.devices import find_device
from fewer.data.ordering import Ordered, in_given_order, in_time_order, mend_midnights
from fewer.data.times import times_repeat
from fewer.errors import InputError, shown
from fewer.files.cells import NUMBER
from fewer.files.formats.raw import RawTable, matches
from fewer.files.names import match
from fewer.files.request import Request
from fewer.files.schema.header import positions
from fewer.files.schema.numbers import maybe_numbers, to_numbers, to_text
from fewer.files.schema.placeholders import ends_in_totals
from fewer.files.schema.timing import Time, find_time, kind_of

Rows: TypeAlias = np.ndarray | range  # where in its table each reading is


@dataclass(frozen=True)
class Keys:
    """Each row's recording or device."""

    column: str
    codes: np.ndarray
    names: list[str]
    chosen: bool  # by the user, so that a pause starts no other recording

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
    readings: dict[str, tuple[np.ndarray, Rows]] = field(default_factory=dict)
    stamps: dict[str, pa.Array] = field(default_factory=dict)  # what answers repeat of each row
    pivoted: Ordered | None = None  # the rows of a long log, which are on their grid already
    set_aside: dict[str, str] = field(default_factory=dict)
    ignored: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.raw if self.pivoted is None else self.pivoted.rows)

    @property
    def origin(self) -> str:
        return self.raw.origin

    @property
    def time_names(self) -> list[str]:
        return [self.raw.names[i] or "time" for i in self.time.columns] if self.time else []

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

    def add(self, name: str, column: np.ndarray | pd.Series) -> None:
        if isinstance(column, pd.Series):
            codes, texts = pd.factorize(column)
            column, self.texts[name] = np.where(codes < 0, np.nan, codes), list(texts)
        self.columns[name] = column

    def drop(self, name: str) -> None:
        self.columns.pop(name, None)
        self.texts.pop(name, None)

    def rename(self, names: dict[str, str]) -> None:
        self.columns = {names.get(name, name): own for name, own in self.columns.items()}
        self.texts = {names.get(name, name): own for name, own in self.texts.items()}
        self.readings = {names.get(name, name): own for name, own in self.readings.items()}


def by_holders(logs: list[Log], names: Iterable[str]) -> dict[tuple[Log, ...], list[str]]:
    """Columns in groups, by the logs that hold them."""
    groups: dict[tuple[Log, ...], list[str]] = {}
    for name in names:
        groups.setdefault(tuple(log for log in logs if name in log.columns), []).append(name)
    return groups


@dataclass(frozen=True)
class Places:
    """Where a table's columns are, by what they are for."""

    needed: dict[str, int]
    long: list[int]  # the sensor and its value, or nothing
    free: list[int]


def open_log(raw: RawTable, path: Path, request: Request, alone: bool) -> tuple[Log, Places]:
    """A log with its time and its recordings, but no inputs or targets yet."""
    position = positions(raw, request, alone)
    raw = _without_empty_rows(raw, position, request)
    log, options = Log(raw, path, request.options.tabular), request.options
    recording, time_name = (position.get(name or "") for name in (options.recording, request.time))
    long = [position[name] for name in options.long if name in position]
    ignored = {name: position[name] for name in options.ignore if name in position}
    needed = {name: position[name] for name in request.needed if name in position}
    log.ignored, log.set_aside = set(ignored), {raw.names[i]: "ignored" for i in ignored.values()}
    taken = {recording, time_name, *long, *needed.values(), *ignored.values()}
    free = [i for i in range(len(raw.names)) if i not in taken]
    if recording is not None:
        log.keys = read_keys(raw, recording, chosen=True)
    if request.find_time or time_name is not None:
        kinds = {i: kind_of(raw, i, request) for i in free}
        log.time = find_time(raw, time_name, kinds, request)
        told = log.time.columns if log.time else []
        for i in [i for i in free if kinds[i] and raw.names[i] and i not in told]:
            log.set_aside[raw.names[i]] = "dates" if kinds[i] == "date" else "times"
        free = [i for i in free if i not in told and not (kinds[i] and raw.names[i])]
    if log.time and log.time.kind == "date":
        seconds, log.notes = mend_midnights(log.time.seconds)
        log.time = log.time._replace(seconds=seconds)
    if raw.separator:
        request.found.separator = request.found.separator or raw.separator
    return log, Places(needed, long if len(long) == 2 else [], free)


def _without_empty_rows(raw: RawTable, position: dict[str, int], request: Request) -> RawTable:
    if raw.is_full:
        return raw
    kept = raw.filled_rows()
    if not len(kept):
        raise InputError(f"{raw.origin} has no rows, only a header.")
    inputs = {position.get(name) for name in request.inputs or []}
    if all(i in inputs for i, name in enumerate(raw.names) if name):
        # With nothing but a model's inputs, an empty row is one in which none was heard.
        return raw
    return raw if len(kept) == len(raw) else raw.take(kept)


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


def read_wide(log: Log, places: Places, request: Request) -> None:
    raw, rows = log.raw, range(len(log))
    inputs = _candidates(log, places.free, request) if request.training else {}
    for name, i in (inputs | places.needed).items():
        log.add(name, read_column(raw, i, name, request))
    log.readings = {n: (own, rows) for n, own in log.columns.items() if n not in log.texts}
    if ends_in_totals([values for values, _ in log.readings.values()]):
        raise InputError(f"{raw.place(-1)} holds the totals of the rows above it. Delete it.")
    tell_devices_apart(log, places, request)
    if log.keys:
        log.stamps[log.keys.column] = log.keys.stamps()
    for name, i in zip(log.time_names, log.time.columns if log.time else [], strict=True):
        log.stamps[name] = raw.columns[i]


def _candidates(log: Log, free: list[int], request: Request) -> dict[str, int]:
    """The columns that may be inputs. The others are set aside, each with its reason."""
    raw, inputs = log.raw, {}
    first = {name: i for i, name in reversed(list(enumerate(raw.names)))}
    if log.time and not request.given.time:  # an age is both the time and an input
        kept = match(request.given.keep, raw.names).values()
        told = [i for i in log.time.columns if log.time.is_stopwatch or raw.names[i] in kept]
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


def read_column(raw: RawTable, column: int, name: str, request: Request) -> np.ndarray | pd.Series:
    """Numbers, or text."""
    if name in request.targets and (request.options.classes or name in request.found.classes):
        text = to_text(raw, column, request)
        labels = pa.array(text.dropna().unique(), pa.string())
        codes = matches(labels, NUMBER["."]) | matches(labels, "(?i)^(true|false)$")
        as_numbers = codes.all() and name not in request.found.classes
        return to_numbers(raw, column, request) if as_numbers else text
    if name in request.categories:
        return to_text(raw, column, request)
    numbers = maybe_numbers(
        raw, column, request, must=not (request.training or name in request.untyped)
    )
    return to_text(raw, column, request) if numbers is None else numbers


def tell_devices_apart(
    log: Log, places: Places, request: Request, sensors: np.ndarray | None = None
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
        encoded = {raw.names[i]: raw.text(i).dictionary_encode() for i in places.free}
        codes = {n: np.asarray(cells.indices, float) for n, cells in encoded.items() if n}
        name = find_device(seconds, codes, codes, sensors)
    if name is not None:
        log.keys = read_keys(raw, raw.names.index(name), chosen=False, what="device")
        found.device = found.device or name

"""Puts logs with the same columns one after another, on one clock."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fewer.data.clock import Clock, Pace, make_clock
from fewer.data.ordering import Ordered, concatenated, joined
from fewer.errors import InputError, counted, listed, shown, suggestion
from fewer.files.clock.grid import gather, grid_step, make_grid, time_stamps
from fewer.files.request import Findings, Request
from fewer.files.schema.log import Log


@dataclass(eq=False)
class Merged:
    """The columns of all logs, on one clock."""

    columns: dict[str, np.ndarray]
    clock: Clock
    stamps: list[dict[str, pa.Array]]  # for the rows that are answered, in pieces
    log: np.ndarray  # for each row on the clock, a log that it comes from
    notes: list[str]


def known_pace(found: Findings) -> Pace | None:
    step = found.usual_step
    return Pace(step, found.rows_per_step, found.slowest_step) if step else None


def remember(pace: Pace | None, found: Findings) -> None:
    if pace:
        found.usual_step, found.rows_per_step = pace.step, pace.rows
        found.slowest_step = pace.slowest


def stack(logs: list[Log], names: list[str], request: Request) -> Merged:
    """Each log is at least one recording."""
    notes = [note for log in logs for note in _check_presence(log, logs[0], names)]
    ordered = concatenated([log.ordered for log in logs])
    if request.options.tabular or request.options.step:
        clock = Clock.of(ordered)
    else:
        pauses = not any(log.keys and log.keys.chosen for log in logs)
        clock, pace = make_clock(
            ordered, known_pace(request.found), pauses=pauses, in_seconds=in_seconds(logs)
        )
        remember(pace, request.found)
    columns = {}
    for name in names:
        own = [log.columns.get(name, np.broadcast_to(np.nan, len(log))) for log in logs]
        place = clock.labels if name in request.targets else clock.readings
        columns[name] = place(joined(own))
    which = np.repeat(np.arange(len(logs)), list(map(len, logs)))[clock.source]
    which = np.maximum.accumulate(np.where(clock.source < 0, 0, which))
    moved = [log for log in logs if log.time and _moved(log.ordered)]
    if moved:
        notes.insert(0, f"sorted by {listed(moved[0].time_names)}")
    stamped = next((log.stamps for log in logs if log.stamps), {})
    stamps = [log.stamps or dict.fromkeys(stamped, pa.nulls(len(log))) for log in logs]
    return Merged(columns, clock, stamps, which, notes + clock.notes)


def in_seconds(logs: list[Log]) -> bool:
    """Whether the times have a known unit."""
    return not any(log.time and log.time.kind == "number" for log in logs)


def _moved(ordered: Ordered) -> bool:
    """Whether sorting did more than gather each recording's rows."""
    return bool((np.diff(ordered.rows)[~ordered.starts[1:]] < 0).any())


def _check_presence(log: Log, first: Log, names: list[str]) -> list[str]:
    absent = [name for name in names if name not in log.columns]
    if absent and not log.pivoted:
        raise InputError(
            f"{log.origin} has no column {shown(absent[0])}, but another file has."
            f"{suggestion(absent[0], {*log.raw.names} - first.columns.keys())} "
            f"Give it one name in every file, or pass --ignore {shown(absent[0])}."
        )
    return [f"found no reading of {listed(absent)} in {log.origin}"] if absent else []


def take_means(merged: Merged, logs: list[Log], codes: set[str], request: Request) -> Merged:
    """Stacked rows on the grid of --step. Columns of `codes` have no mean."""
    step = min(grid_step(log.origin, log.time, request) for log in logs)
    clock, times = merged.clock, [log.time for log in logs if log.time]
    grid = make_grid(
        logs[0].origin,
        clock.seconds,
        np.cumsum(clock.starts),
        step,
        request,
        pauses=not any(log.keys and log.keys.chosen for log in logs),
        width=len(merged.columns),
    )
    rows = np.arange(len(grid.starts))
    columns = {n: gather(grid.slot, c, len(rows), n in codes) for n, c in merged.columns.items()}
    given, which = clock.source[grid.source], merged.log[grid.source]
    # Answers bear the times that the file's own clock showed, daylight saving and all.
    shifts = clock.seconds[grid.source] - np.concatenate([time.seconds for time in times])[given]
    stamps, offsets = [], np.cumsum([0, *map(len, logs)])
    for i, own in enumerate(np.split(rows, np.flatnonzero(np.diff(which)) + 1)):
        keys = logs[i].keys
        stamps.append({keys.column: keys.stamps(given[own] - offsets[i])} if keys else {})
        begins = grid.seconds[own] - (0 if logs[i].pivoted else shifts[own])
        stamps[-1][logs[i].time_names[-1]] = time_stamps(begins, times[i])
    notes = [*merged.notes, f"took the means of {counted(len(grid.slot), 'row')} in each --step"]
    clock = Clock.of(Ordered(rows, grid.starts, grid.seconds, []))
    return Merged(columns, clock, stamps, which, notes)

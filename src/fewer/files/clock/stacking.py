"""Puts logs with the same columns one after another, on one clock."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fewer.data.calendar import is_wall_clock
from fewer.data.clock import Clock, make_clock
from fewer.data.ordering import Ordered, concatenated, is_absolute, joined
from fewer.data.pace import Pace
from fewer.data.repeats import without_echoes, without_overlaps
from fewer.errors import InputError, counted, listed, shown, suggestion
from fewer.files.clock.grid import grid_step, local_shift, make_grid, tick_of, time_stamps
from fewer.files.formats.paths import class_of
from fewer.files.request import Findings, Request
from fewer.files.schema.log import Log, end_at_pauses

Stamps = list[dict[str, pa.Array]]


@dataclass(eq=False)
class Merged:
    """The columns of all logs, on one clock."""

    columns: dict[str, np.ndarray]
    clock: Clock
    stamps: Callable[[], Stamps]  # for the rows that are answered, in pieces
    log: np.ndarray  # for each row on the clock, a log that it comes from
    notes: list[str]
    local: np.ndarray | None  # each row's time as a wall clock showed it; on a grid, its start


def known_pace(found: Findings) -> Pace | None:
    rest = found.rows_per_step, found.slowest_step, found.fastest_step, found.bridged
    return Pace(found.usual_step, *rest) if found.usual_step else None


def remember(pace: Pace | None, found: Findings) -> None:
    if pace:
        found.usual_step, found.rows_per_step, found.bridged = pace.step, pace.rows, pace.bridged
        found.slowest_step, found.fastest_step = pace.slowest, pace.fastest


def stack(logs: list[Log], names: list[str], codes: set[str], request: Request) -> Merged:
    """Each log is at least one recording, unless it overlaps another."""
    notes = [note for log in logs for note in _check_presence(log, logs[0], names)]
    ordered, pace = concatenated([log.ordered for log in logs]), known_pace(request.found)
    columns = {name: joined([log.column(name) for log in logs]) for name in names}
    on_grid, repair = bool(request.options.step), not request.options.as_is
    if repair and not request.in_blocks:
        ordered = _without_overlaps(ordered, logs, columns, request)
    if request.options.tabular or on_grid:
        clock = Clock.of(ordered)
    else:
        if repair:
            ordered = without_echoes(ordered, [columns[n] for n in request.compared(names)], pace)
        # Each recording may have a class of its own, so that even a short pause must end it.
        classes = request.options.target_from or codes & {*request.targets}
        bridged = request.found.bridged if classes or not request.training else None
        clock, pace = make_clock(
            ordered, pace, pauses=end_at_pauses(logs), bridged=bridged, in_seconds=in_seconds(logs)
        )
        remember(pace, request.found)
    for name, column in columns.items():
        columns[name] = (clock.labels if name in request.targets else clock.readings)(column)
    which = np.repeat(np.arange(len(logs), dtype=np.int32), [*map(len, logs)])
    if clock.source is not clock.slot:  # a gap is in the log of the row before
        rows = np.arange(len(clock.source)) * (clock.source >= 0)
        which = which[clock.source[np.maximum.accumulate(rows)]]
    if moved := next((log for log in logs if log.time and _moved(log.ordered)), None):
        notes.insert(0, f"sorted by {listed(moved.time_names)}")

    def stamps() -> Stamps:
        stamped = next((log.stamps for log in logs if log.stamps), {})
        return [log.stamps or dict.fromkeys(stamped, pa.nulls(len(log))) for log in logs]

    local = None
    if have_wall_clocks(logs):
        local = clock.readings(joined([_local_times(log, request) for log in logs]))
    return Merged(columns, clock, stamps, which, notes + clock.notes, local)


def have_wall_clocks(logs: list[Log]) -> bool:
    return all(
        log.time and len(log) and is_wall_clock(log.time.seconds, log.time.kind) for log in logs
    )


def _local_times(log: Log, request: Request) -> np.ndarray:
    assert log.time is not None
    local = log.time.seconds + log.offsets
    if not log.pivoted:
        return local
    step = grid_step(log.origin, log.time, request)
    return tick_of(local, step) * step


def _without_overlaps(
    ordered: Ordered, logs: list[Log], columns: dict[str, np.ndarray], request: Request
) -> Ordered:
    """In new files, whose few columns may well agree, only the times can show an overlap."""
    timed = all(log.time and is_absolute(log.time.seconds, log.time.kind) for log in logs)
    if not request.training and (not timed or any(log.keys for log in logs)):
        return ordered
    inputs = [own for name, own in columns.items() if name not in request.targets]
    labels = [columns[name] for name in request.targets]
    if source := request.options.target_from:
        classes = np.unique([class_of(log.path, source) for log in logs], return_inverse=True)[1]
        labels.append(np.repeat(classes, [*map(len, logs)]))
    return without_overlaps(ordered, inputs, labels, timed)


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
    offsets = joined([log.offsets for log in logs])[clock.source]
    on_grid = np.array([log.pivoted is not None for log in logs])[merged.log]
    grid = make_grid(
        logs[0].origin,
        clock.seconds + np.where(on_grid, 0, local_shift(offsets, step)),
        np.cumsum(clock.starts),
        step,
        request,
        pauses=end_at_pauses(logs),
        width=len(merged.columns),
    )
    rows, readings = np.arange(len(grid.starts)), np.arange(len(clock.starts))
    columns = {
        n: grid.means(n, readings, c, n in codes, request) for n, c in merged.columns.items()
    }
    given, which = clock.source[grid.source], merged.log[grid.source]
    # Answers bear the times that the file's own clock showed, daylight saving and all.
    shifts = grid.times[grid.source] - joined([time.seconds for time in times])[given]
    begins = grid.seconds - np.where(on_grid, local_shift(offsets, step), 0)[grid.source]
    begins -= np.where(on_grid[grid.source], 0, shifts)

    def stamps() -> Stamps:
        pieces, firsts = [], np.cumsum([0, *map(len, logs)])
        for own in np.split(rows, np.flatnonzero(np.diff(which)) + 1):
            log = logs[i := which[own[0]]]
            keys = {log.keys.column: log.keys.stamps(given[own] - firsts[i])} if log.keys else {}
            when = time_stamps(begins[own], times[i], offsets[grid.source[own]])
            pieces.append(keys | {log.time_names[-1]: when})
        return pieces

    notes = [*merged.notes, f"took the means of {counted(len(grid.slot), 'row')} in each --step"]
    clock = Clock.of(Ordered(rows, grid.starts, grid.seconds, []))
    local = begins + offsets[grid.source] if have_wall_clocks(logs) else None
    return Merged(columns, clock, stamps, which, notes, local)

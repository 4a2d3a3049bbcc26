"""Joins logs that hold other columns over the same time.

The fastest log leads: its times are the rows'. An input is the latest reading at a row's time, and
a label goes on the last row that is no later than it. So no row knows anything after its label.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from fewer.data.clock import SAME_TIME, Clock, latest_before, make_clock
from fewer.data.ordering import Ordered, concatenated, joined
from fewer.data.pace import OTHER_PACE, Pace, find_pace
from fewer.errors import InputError, counted, shown
from fewer.files.clock.grid import Grid, check_size, grid_step, local_shift, tick_of, time_stamps
from fewer.files.clock.stacking import (
    Merged,
    Stamps,
    have_wall_clocks,
    in_seconds,
    known_pace,
    remember,
)
from fewer.files.formats.raw import as_text
from fewer.files.joins.sessions import Series, Session, find_sessions
from fewer.files.names import match
from fewer.files.request import Request
from fewer.files.schema.log import Log, end_at_pauses

_APART = 0.6  # of a step: a reading this far from every row stands for a row that the leader lost


class _Step(NamedTuple):
    """That of --step."""

    length: float
    shift: float  # from UTC to local time

    def start_of(self, seconds: np.ndarray) -> np.ndarray:
        return tick_of(seconds + self.shift, self.length) * self.length - self.shift

    def end_of(self, seconds: np.ndarray) -> np.ndarray:
        """When each reading's step ends, and so its mean is known."""
        return -tick_of(-seconds - self.shift, self.length) * self.length - self.shift


def join(logs: list[Log], names: list[str], codes: set[str], request: Request) -> Merged:
    """Columns of `codes`, for classes or categories, have no mean under --step."""
    _check_times(logs)
    sessions = {own: own.all_series() for own in find_sessions(logs, not request.options.as_is)}
    step = None
    if request.options.step:
        length = grid_step(logs[0].origin, logs[0].time, request)
        step = _Step(
            length, float(local_shift(max((log.offsets[0] for log in logs), key=abs), length))
        )
    if not request.found.leaders:
        fullest = max(sessions.values(), key=len)
        request.found.leaders = _rank(fullest, request)
    times = {own: _row_times(own, series, step, request) for own, series in sessions.items()}
    if not (times := {session: own for session, own in times.items() if len(own)}):
        raise _apart(logs, request.targets[0] if request.targets else names[0])
    pace = _pace(sessions, list(times.values()), step, request)
    clocks = {own: _clock(seconds, pace, own, in_seconds(logs)) for own, seconds in times.items()}
    counts = [len(clock.starts) for clock in clocks.values()]
    check_size(logs[0].origin, sum(counts), len(names), pace.step if pace else 1, request)
    pieces = [_sample(sessions[s], clock, step, codes, request) for s, clock in clocks.items()]
    columns = {
        name: joined(
            [
                own.get(name, np.broadcast_to(np.nan, n))
                for own, n in zip(pieces, counts, strict=True)
            ]
        )
        for name in names
    }
    notes = [] if request.in_blocks else _check_overlap(logs, sessions, columns, step, request)
    ordered = concatenated(
        [Ordered(np.arange(len(c.starts)), c.starts, c.seconds, c.notes) for c in clocks.values()]
    )
    files = len({log.path for log in logs})
    what = counted(files, "file") if files == len(logs) else f"{len(logs):,} series"
    notes = [f"joined {what} by time", *notes, *ordered.notes]

    def stamps() -> Stamps:
        leaders = {own: _leader(own, sessions[own], request).logs for own in clocks}
        return [_stamps(own, leaders[own], clock.seconds) for own, clock in clocks.items()]

    which = np.repeat([logs.index(session.logs[0]) for session in clocks], counts)
    local = _local_times(ordered.seconds, logs) if have_wall_clocks(logs) else None
    return Merged(columns, Clock.of(ordered), stamps, which, notes, local)


def _local_times(seconds: np.ndarray, logs: list[Log]) -> np.ndarray:
    """By the logs that name a zone other than UTC, if any do."""
    zoned = [(log.time.seconds, log.offsets) for log in logs if log.time and log.offsets.any()]
    if not zoned:
        return seconds
    times, offsets = map(np.concatenate, zip(*zoned, strict=True))
    order = np.argsort(times, kind="stable")
    return seconds + offsets[order][np.maximum(latest_before(times[order], seconds), 0)]


def _check_times(logs: list[Log]) -> None:
    kinds = {}
    for log in logs:
        if log.time is None:
            raise InputError(
                f"{log.origin} has other columns than the other files, and no time to join them "
                "by. Name its time with --time, or give every file the same columns."
            )
        kinds["stopwatch" if log.time.is_stopwatch else log.time.kind] = log.origin
    if "date" in kinds and (zoned := kinds.get("zoned") or kinds.get("seconds")):
        raise InputError(
            f"The times in {kinds['date']} name no zone, but those in {zoned} count from UTC. "
            "Which zone are they in? Pass it, as in --zone Europe/Rome or --zone UTC."
        )


def _is_input(series: Series, request: Request) -> bool:
    return any(name not in request.targets for name in series.columns)


def _rank(every: list[Series], request: Request) -> list[str]:
    """A column of each series, the best leader first. New files may lack the first."""
    labelled = [len(s.seconds) for s in every if any(n in request.targets for n in s.columns)]
    # A switch may be logged in quick bursts, but too seldom to give each label a row.
    dense = [s for s in every if len(s.seconds) >= max(labelled, default=0) / 2]
    fastest = min(series.step for series in dense)
    # At an equal pace the labels lead, so that each gets the freshest readings.
    lead = min(dense, key=lambda s: (s.step > 1.1 * fastest, _is_input(s, request), s.step))
    sample = lead.seconds[:: len(lead.seconds) // 1000 + 1]

    def standing(series: Series) -> tuple[bool, bool, float]:
        """The series that was freshest at the leader's times stands in for it best."""
        ages = sample - series.seconds[np.maximum(latest_before(series.seconds, sample), 0)]
        return series is not lead, series not in dense, float(np.mean(abs(ages)))

    return [next(iter(series.columns)) for series in sorted(every, key=standing)]


def _current(readings: np.ndarray, lifetime: float, times: np.ndarray) -> np.ndarray:
    """For each time, the last reading that is no later, unless its sensor has paused; else -1."""
    latest = latest_before(readings, times)
    # A pause shows among every fourth reading too, and most series have none.
    if np.diff(np.r_[readings[::4], readings[-1], times[-1]]).max() > lifetime:
        latest[times - readings[latest] > lifetime] = -1
    return latest


def _held(values: np.ndarray, latest: np.ndarray) -> np.ndarray:
    held = values.take(latest)
    held[latest < 0] = np.nan
    return held


def _fastest(every: list[Series], request: Request) -> list[Series]:
    """The series of inputs that have about the most readings."""
    inputs = [series for series in every if _is_input(series, request)]
    leaders = request.found.leaders
    first = min(inputs, key=lambda s: (_place(s, leaders), -len(s.seconds)), default=None)
    return [
        s for s in inputs if first and first.step / OTHER_PACE <= s.step <= first.step * OTHER_PACE
    ]


def _place(series: Series, leaders: list[str]) -> int:
    return next((i for i, name in enumerate(leaders) if name in series.columns), len(leaders))


def _leader(session: Session, every: list[Series], request: Request) -> Series:
    """It leads even where the model needs none of its columns."""
    for name in request.found.leaders:
        for series in every:
            if name in series.columns:
                return series
        if logs := [log for log in session.logs if match([name], log.raw.names)]:
            return session.series(logs, [])
    return max(every or [session.series(session.logs, [])], key=lambda s: len(s.seconds))


def _row_times(
    session: Session, every: list[Series], step: _Step | None, request: Request
) -> np.ndarray:
    lead, inputs = _leader(session, every, request), [s for s in every if _is_input(s, request)]
    times = lead.seconds[np.r_[True, np.diff(lead.seconds) > SAME_TIME]]
    if inputs and lead not in inputs:
        times = _heard(times, inputs)
    times = _with_lost_rows(
        times, [s for s in _fastest(every, request) if s is not lead], lead.step
    )
    if step is None:
        return times
    # Inputs that are logged on change leave steps without a reading, which may yet have a label.
    labels = [_heard(series.seconds, inputs) for series in every if series not in inputs]
    rows = [step.start_of(own) for own in labels]
    return np.unique(np.concatenate([step.end_of(times), *rows]))


def _heard(times: np.ndarray, inputs: list[Series]) -> np.ndarray:
    """The times at which some input has a reading. A label without any teaches nothing."""
    unheard = np.arange(len(times))
    for series in inputs:
        if len(unheard):
            unheard = unheard[_current(series.seconds, series.lifetime, times[unheard]) < 0]
    return np.delete(times, unheard) if len(unheard) else times


def _with_lost_rows(times: np.ndarray, others: list[Series], step: float) -> np.ndarray:
    """Where the leader has no row, the others' readings give the times."""
    if not others:
        return times
    apart = _APART * min(step, *(series.step for series in others))
    if np.isinf(apart):  # each has one reading
        return times
    edges = np.r_[-np.inf, times, np.inf]
    near = np.diff(edges) < 3 * apart  # no row is lost between these
    # Only the rows at either side of a hole matter, which in most logs are few.
    shores, extra = edges[~(np.r_[True, near] & np.r_[near, True])], []
    holes = np.c_[edges[:-1][~near], edges[1:][~near]]
    for series in others:
        first, end = np.searchsorted(series.seconds, holes + np.array([apart, -apart])).T
        rows = np.repeat(first - np.cumsum(end - first) + (end - first), end - first)
        own = series.seconds[rows + np.arange(len(rows))]
        after = np.searchsorted(shores, own)
        extra.append(own[np.minimum(shores[after] - own, own - shores[after - 1]) >= apart])
        shores = np.union1d(shores, extra[-1])
    added = np.unique(np.concatenate(extra))
    return np.insert(times, np.searchsorted(times, added), added)


def _pace(
    sessions: dict[Session, list[Series]],
    times: list[np.ndarray],
    step: _Step | None,
    request: Request,
) -> Pace | None:
    pace = Pace(step.length) if step else known_pace(request.found)
    pace = pace or find_pace(np.concatenate([np.diff(own) for own in times]))
    if pace is None:
        return None
    remember(pace := pace.bridging(request.found.bridged), request.found)
    # Without the faster files of training, the inputs that are left come less often than rows.
    steps = [s.step for every in sessions.values() for s in _fastest(every, request)]
    slowest = max([pace.slowest, *filter(np.isfinite, steps)])
    return Pace(pace.row_step, 1, slowest, pace.fastest, pace.bridged)


def _clock(seconds: np.ndarray, pace: Pace | None, session: Session, seconds_known: bool) -> Clock:
    rows = np.arange(len(seconds))
    pauses = end_at_pauses(session.logs)
    ordered = Ordered(rows, rows == 0, seconds, [])
    return make_clock(ordered, pace, pauses=pauses, bridged=0, in_seconds=seconds_known)[0]


def _sample(
    every: list[Series], clock: Clock, step: _Step | None, codes: set[str], request: Request
) -> dict[str, np.ndarray]:
    """A session's columns on its clock. Under --step, a row has the means since the row before."""
    columns, times = {}, clock.seconds
    for series in every:
        averaged = step is not None and series.step < step.length / OTHER_PACE
        needed = _is_input(series, request) and not averaged
        current = _current(series.seconds, series.lifetime, times) if needed else np.empty(0, int)
        grid, on_row = _grid(series, clock, step) if step else (None, np.empty(0, int))
        for name, values in series.columns.items():
            seconds, known = series.seconds, ~np.isnan(values)
            # A value that lasts also counts if it was set before the first row, or in a pause.
            readings = np.flatnonzero(known & (grid.slot < len(times))) if grid else on_row
            if grid and name not in codes and grid.is_lasting(name, readings, request):
                columns[name] = grid.means(name, readings, values[readings], False, request)
            elif grid and averaged:
                columns[name] = grid.means(name, on_row, values[on_row], name in codes, request)
            elif name in request.targets:
                columns[name] = clock.labels_at(seconds, values)
            elif known.all() or not known.any():
                columns[name] = _held(values, current)
            else:
                latest = _current(seconds[known], series.lifetime, times)
                columns[name] = _held(values[known], latest)
    return columns


def _grid(series: Series, clock: Clock, step: _Step) -> tuple[Grid, np.ndarray]:
    """Each reading goes to the first row that knows it. Also those whose own step has a row."""
    ends = step.end_of(series.seconds)
    rows = np.searchsorted(clock.seconds, ends - step.length / 2)
    on_row = np.flatnonzero(np.r_[clock.seconds, np.inf][rows] - ends < step.length / 2)
    return Grid(
        step.length, series.seconds, rows, clock.starts, clock.seconds - step.length, rows
    ), on_row


def _check_overlap(
    logs: list[Log],
    sessions: dict[Session, list[Series]],
    columns: dict[str, np.ndarray],
    step: _Step | None,
    request: Request,
) -> list[str]:
    notes = []
    for name, values in columns.items():
        holders = [s for every in sessions.values() for s in every if name in s.columns]
        if name not in request.targets and not np.isnan(values[-1]):
            continue
        given = sum(np.count_nonzero(~np.isnan(series.columns[name])) for series in holders)
        placed = np.count_nonzero(~np.isnan(values))
        averaged = step is not None and any(s.step < step.length / OTHER_PACE for s in holders)
        if given and not placed:
            raise _apart(logs, name)
        if name in request.targets and placed < given and not averaged:
            lost = counted(given - placed, "label")
            notes.append(f"left out {lost} of {shown(name)} with no row of inputs to go on")
    return notes


def _apart(logs: list[Log], name: str) -> InputError:
    own = next(log for log in logs if name in log.columns)
    other = next((log for log in logs if name not in log.columns), own)
    spans = []
    for log in own, other:
        assert log.time is not None
        ends = time_stamps(np.array(log.period), log.time)
        spans.append(f"{log.origin} runs from {ends[0]} to {ends[1]}")
    return InputError(
        f"{shown(name)} can't be joined by time: {spans[0]}, but {spans[1]}. Files with other "
        "columns must cover the same time; files that follow one another need the same columns."
    )


def _stamps(session: Session, leaders: list[Log], seconds: np.ndarray) -> dict[str, pa.Array]:
    """Each row's time as the leading file wrote it, or else in that file's terms."""
    first, names = leaders[0], {log.time_names[-1] for log in session.logs}
    assert first.time is not None
    keys = [log.keys.column for log in session.logs if log.keys]
    stamps = {keys[0]: pa.repeat(session.key, len(seconds))} if keys else {}
    times = pd.Series(None, seconds, object)
    for log in [log for log in leaders if len(log.time_names) == 1 and not log.pivoted]:
        assert log.time is not None
        written = pd.Series(as_text(log.stamps[log.time_names[0]]), log.time.seconds, object)
        times = times.fillna(written[~written.index.duplicated()])
    if (unwritten := times.isna().to_numpy()).any():
        offsets = np.full(unwritten.sum(), first.offsets[0])
        times[unwritten] = as_text(time_stamps(seconds[unwritten], first.time, offsets)).to_pylist()
    return stamps | {names.pop() if len(names) == 1 else "time": pa.array(times, pa.string())}

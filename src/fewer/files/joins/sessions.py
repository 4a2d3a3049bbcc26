"""Tells whether logs follow one another or run side by side, and which belong together."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fewer.data.ordering import PAUSE, Ordered, clock_changes, is_newest_first, joined, rising
from fewer.data.pace import find_pace
from fewer.data.repeats import without_echoes
from fewer.errors import InputError, listed, shown
from fewer.files.request import Request
from fewer.files.schema.header import qualified
from fewer.files.schema.log import Log, by_holders


@dataclass(frozen=True, eq=False)
class Series:
    """Columns that share their times, which rise."""

    seconds: np.ndarray
    columns: dict[str, np.ndarray]
    step: float  # between readings; infinite if there is only one
    logs: list[Log]

    @property
    def lifetime(self) -> float:
        """How long a reading stands. Changes of state come in bursts, with long waits between."""
        mean = (self.seconds[-1] - self.seconds[0]) / len(self.seconds)
        return PAUSE * (mean if mean > PAUSE * self.step else self.step)


@dataclass(frozen=True, eq=False)
class Session:
    """What several logs hold of one folder, recording or device."""

    logs: list[Log]
    key: str | None  # the recording or device
    repair: bool  # whether repeated rows count once

    def series(self, logs: list[Log], names: list[str]) -> Series:
        pieces = [self._rows(log) for log in logs]
        seconds = joined([times for _, times in pieces])
        order = rising(seconds)
        columns = {
            name: joined(
                [log.columns[name][rows] for log, (rows, _) in zip(logs, pieces, strict=True)]
            )[order]
            for name in names
        }
        seconds, rows = seconds[order], np.arange(len(seconds))
        if self.repair and (seconds[1:] == seconds[:-1]).any():
            rows = without_echoes(
                Ordered(rows, rows == 0, seconds, []), [*columns.values()], None
            ).rows
            seconds, columns = seconds[rows], {name: own[rows] for name, own in columns.items()}
        if (pace := find_pace(_some_steps(seconds))) is None:
            return Series(seconds, columns, np.inf, logs)
        if pace.rows > 1:  # rows that share a coarse time are spread over its step
            first, end = (np.searchsorted(seconds, seconds, side) for side in ("left", "right"))
            room = np.minimum(np.r_[seconds, np.inf][end] - seconds, pace.step)
            seconds = seconds + room * (np.arange(len(seconds)) - first) / (end - first)
        return Series(seconds, columns, pace.row_step, logs)

    def _rows(self, log: Log) -> tuple[np.ndarray | slice, np.ndarray]:
        """A log's rows in this session, and their times. A log without keys serves every key."""
        assert log.time is not None
        rows: np.ndarray | slice = slice(None)
        if log.keys and self.key is not None:
            rows = np.flatnonzero(log.keys.codes == log.keys.names.index(self.key))
        if is_newest_first(log.time.seconds[rows]):
            rows = np.arange(len(log))[rows][::-1]
        seconds = log.time.seconds[rows]
        # Only a fast log shows a change for daylight saving, so all keep to the wall clock.
        return rows, seconds + clock_changes(
            seconds, "clock"
        ) if log.time.kind == "clock" else seconds

    def all_series(self) -> list[Series]:
        names = dict.fromkeys(name for log in self.logs for name in log.columns)
        return [self.series(list(logs), own) for logs, own in by_holders(self.logs, names).items()]


def _some_steps(seconds: np.ndarray) -> np.ndarray:
    """Stretches from all over a series, which show its pace as well as all of it does."""
    firsts = range(0, len(seconds), max(len(seconds) // 30, 1000))
    return np.concatenate([np.diff(seconds[at : at + 1001]) for at in firsts])


def run_side_by_side(logs: list[Log], request: Request) -> bool:
    """Whether logs complete each other. If not, one that lacks a column is at fault."""
    every = {name for log in logs for name in log.columns}
    partial = [log for log in logs if log.columns.keys() != every]
    if request.found.leaders and not request.training:
        if not every:  # a model without inputs still answers for the joined rows
            return len(logs) > 1
        return bool(partial or (request.options.step and all(log.time for log in logs)))
    targets = set(request.targets)
    if not partial or (targets and all(targets <= log.columns.keys() for log in logs)):
        return False
    for log in partial:
        for other in logs:
            own, others = log.columns.keys(), other.columns.keys()
            if own != others and own & others and log.pivoted and other.pivoted:
                return False  # a sensor that was not heard
            whole = targets <= others and own < others
            if whole and not (own and overlap(log, other) and request.training):
                return False
    return True


def overlap(log: Log, other: Log) -> bool:
    """Whether two logs share most of the shorter one's time."""
    (a, b), (c, d) = log.period, other.period
    return bool(log.time and other.time and min(b, d) - max(a, c) > min(b - a, d - c) / 2)


def by_folder(logs: list[Log]) -> list[list[Log]]:
    """Folders that each hold every column are runs of their own, maybe on their own clocks."""
    folders: dict[object, list[Log]] = defaultdict(list)
    for log in logs:
        folders[log.path.parent].append(log)
    held = {frozenset(name for log in own for name in log.columns) for own in folders.values()}
    return list(folders.values()) if len(held) == 1 else [logs]


def name_apart(logs: list[Log], request: Request) -> list[str]:
    """Inputs of one name in logs of one period, such as "value", take their files' names."""
    clashes: dict[Log, set[str]] = defaultdict(set)
    for own in by_folder(logs):
        for log, other in combinations([log for log in own if not log.keys], 2):
            written = [{*own.columns, *own.raw.qualified} for own in (log, other)]
            shared = (written[0] & written[1]) - {*request.targets}
            if shared and overlap(log, other) and not _agree(log, other, shared):
                clashes[log] |= shared & log.columns.keys()
                clashes[other] |= shared & other.columns.keys()
    new = {
        log: {name: qualified(log.path, name, len(log.columns) == 1) for name in sorted(names)}
        for log, names in clashes.items()
    }
    for log, other in combinations(new, 2):
        same = {*new[log].values()} & {*new[other].values()}
        if (
            same
            and any(log in own and other in own for own in by_folder(logs))
            and overlap(log, other)
        ):
            raise InputError(
                f"{log.origin} and {other.origin} both hold {shown(min(same))} over the same "
                "time. Rename the column or the file in one."
            )
    for log, names in new.items():
        log.rename(names)
    renamed = dict.fromkeys(name for names in new.values() for name in names.values())
    return [f"named {listed(renamed)} after their files"] if renamed else []


def _agree(log: Log, other: Log, names: set[str]) -> bool:
    """Whether two logs are exports of the same sensors."""
    assert log.time is not None
    assert other.time is not None
    _, own, theirs = np.intersect1d(log.time.seconds, other.time.seconds, return_indices=True)
    pairs = ((log.column(name)[own], other.column(name)[theirs]) for name in names)
    return len(own) > 0 and all(np.array_equal(*pair, equal_nan=True) for pair in pairs)


def find_sessions(logs: list[Log], repair: bool) -> list[Session]:
    sessions = []
    for own in by_folder(logs):
        keys = dict.fromkeys(name for log in own if log.keys for name in log.keys.names)
        for key in keys or [None]:
            holders = [log for log in own if not log.keys or key in log.keys.names]
            sessions.append(Session(holders, key, repair))
    return sessions

"""Blocks that each cover a period of time, for rows that come from several places in the files.

Joins, long logs and means on a grid are read as usual, from the pieces of each file that reach
into the period, and the rows outside it are dropped.
"""

import copy
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from fewer.data.columns import to_columns
from fewer.files import blocks
from fewer.files.blocks import Contents, glance
from fewer.files.clock.grid import grid_step
from fewer.files.formats.opening import open_file
from fewer.files.names import match
from fewer.files.reader import read_as
from fewer.files.request import Ambiguous, Extent, Findings, Request
from fewer.files.schema.header import named_after_file
from fewer.files.schema.log import open_log, read_keys
from fewer.files.table import Table
from fewer.scale.rows import READERS, BlockRows, Rows
from fewer.workers import stopping
from fewer.workers.parallel import Workers

# Of a block, in each file. A piece at either end is read twice, for what lasts across the cut.
_PIECES = 16
_OVERSIZE = 4  # times a block's cells: a period with more shows that the rows aren't in time order


class Piece(NamedTuple):
    path: Path
    extent: Extent | None  # None for a whole file
    rows: int
    cells: int
    first: float  # its times
    last: float


@dataclass(frozen=True, eq=False)
class PeriodBlock:
    files: list[Path]
    extents: dict[Path, Extent]
    rows: int
    request: Request
    period: tuple[float, float] = -np.inf, np.inf
    zoned: bool = False  # if not, the period is on the wall clock, which daylight saving moves

    @property
    def name(self) -> str:
        return str(self.files[0].parent if self.files[1:] else self.files[0])

    @property
    def follows(self) -> bool:
        return self.period[0] > -np.inf

    def table(self) -> Table:
        with READERS:
            stopping.check()
            return read_as(self.files, copy.deepcopy(replace(self.request, extents=self.extents)))

    def read(self, columns: Sequence[str]) -> BlockRows:
        """Every column is read, since which rows there are may depend on any."""
        table, (first, end) = self.table(), self.period
        times = table.seconds
        if not (self.zoned or table.local is None):
            times = times - pd.Series(times - table.local).ffill().fillna(0).round().to_numpy()
        own = np.flatnonzero((first <= times) & (times < end))
        inputs, targets = to_columns(table.X[list(columns)], "x"), to_columns(table.y, "y")
        rows = Rows(inputs, targets, table.clock.starts, table.clock.source, times).take(own)
        starts = np.diff(table.groups[own], prepend=-1) > 0
        keys = None if columns else table.keys
        names = (
            None if keys is None else keys[table.clock.starts][table.groups[own][starts]].tolist()
        )
        rows = replace(rows, starts=starts, source=np.arange(len(own)))
        return BlockRows(rows, names, len(own), table.remarks)


class _Timed(NamedTuple):
    pieces: list[Piece]
    sensors: dict[str, int]  # of a long log, with their numbers of readings
    step: float  # of --step, in the times' unit
    found: Findings
    zoned: bool


class Periods(NamedTuple):
    blocks: list[PeriodBlock]
    sensors: dict[Path, list[str]]


def by_folder(contents: list[Contents], request: Request) -> list[PeriodBlock]:
    """Folders that each hold every column are runs of their own, maybe on their own clocks."""
    folders = defaultdict[Path, list[Contents]](list)
    for own in contents:
        folders[own.path.parent].append(own)
    if len({frozenset(own.names for own in files) for files in folders.values()}) > 1:
        return []
    found: list[PeriodBlock] = []
    room = 0
    for files in folders.values():
        cells, rows = sum(own.cells for own in files), max(own.rows for own in files)
        if cells > _OVERSIZE * blocks.BLOCK_CELLS:
            return []
        if (room := room - cells) < 0:
            found.append(PeriodBlock([], {}, 0, request))
            room = blocks.BLOCK_CELLS - cells
        last = found[-1]
        found[-1] = replace(last, files=last.files + [f.path for f in files], rows=last.rows + rows)
    return found


def by_time(contents: list[Contents], request: Request, workers: Workers) -> Periods | None:
    """None if some file has no times or isn't in their order, or a period can't stand alone."""
    kinds = len({own.names for own in contents})
    fine = workers.map(glance, [(own.path, request, _PIECES * kinds) for own in contents])
    runs = [
        (own, own.extents[k : k + _PIECES * kinds])
        for own in fine
        for k in range(0, len(own.extents) or 1, _PIECES * kinds)
    ]
    timed = workers.map(_timed, [(*run, request) for run in runs])
    # Early in a month, dates don't show whether the day comes first.
    if settled := next((own for own in timed if own), None):
        request = replace(request, found=settled.found)
        again = [(*run, request) for run, own in zip(runs, timed, strict=True) if not own]
        retried = iter(workers.map(_timed, again))
        timed = [own or next(retried) for own in timed]
    if not (settled and all(timed)):
        return None
    by_kind, sensors = defaultdict[object, list[Piece]](list), defaultdict[Path, list[str]](list)
    for (file, _), own in zip(runs, filter(None, timed), strict=True):
        sensors[file.path] += own.sensors
    for (file, _), own in zip(runs, filter(None, timed), strict=True):
        by_kind[file.names, frozenset(sensors[file.path])] += own.pieces
    readings = sum((Counter(own.sensors) for own in timed if own), Counter[str]())
    pieces = max(map(len, by_kind.values()))
    inputs = readings.keys() - match(request.targets, readings).values()
    if any(readings[name] < pieces for name in inputs):
        return None  # so rare a reading may be logged on change, and last through many periods
    columns = len(frozenset().union(*(own.names for own in contents), *sensors.values()))
    zoned = bool(request.options.zone) or any(own and own.zoned for own in timed)
    found = _blocks([*by_kind.values()], settled.step, columns, request)
    return Periods([replace(own, zoned=zoned) for own in found], sensors) if found else None


def _timed(file: Contents, extents: list[Extent], request: Request) -> _Timed | None:
    """For some pieces of a file that follow each other, which are read at once."""
    whole = {file.path: reduce(lambda a, b: a.until(b), extents)} if extents else {}
    request = replace(copy.deepcopy(request), extents=whole, inputs=(), targets=())
    with READERS:
        raw, *others = open_file(file.path, request)
        try:
            log, roles = open_log(
                named_after_file(raw, file.path, request), file.path, request, False
            )
        except Ambiguous:
            return None
        if others or log.time is None:
            return None
        sensors = {}
        if roles.long:
            keys = read_keys(log.raw, roles.long[0], True, "sensor")
            sensors = dict(zip(keys.names, np.bincount(keys.codes).tolist(), strict=True))
    lines = np.asarray(log.raw.lines) - raw.lines[0]
    cuts = np.searchsorted(lines, [own.lines - extents[0].lines for own in extents[1:]])
    parts: Sequence[Extent | None] = [*extents] or [None]
    each = zip(parts, np.split(log.time.seconds, cuts), strict=True)
    pieces = [
        Piece(file.path, extent, len(times), len(times) * len(file.names), times.min(), times.max())
        for extent, times in each
        if len(times)
    ]
    step = grid_step(raw.origin, log.time, request) if request.options.step else 0.0
    return _Timed(pieces, sensors, step, request.found, log.time.offsets is not None)


def _blocks(
    kinds: list[list[Piece]], step: float, columns: int, request: Request
) -> list[PeriodBlock]:
    """Each of `kinds` is from files with the same columns. Empty if some block won't do."""
    found = []
    clashing = [set() if request.options.recording else _overlapping(own) for own in kinds]
    for first, end in pairwise([-np.inf, *_cuts(kinds, step, columns), np.inf]):
        # A step's mean needs the readings of a whole step to either side.
        each = [_reaching(own, first - step, end + step) for own in kinds]
        if sum(piece.cells for own in each for piece in own) > _OVERSIZE * blocks.BLOCK_CELLS:
            return []
        # Columns such as "value" take their files' names only where the files are seen to overlap.
        for own, paths in zip(each, clashing, strict=True):
            if paths & {piece.path for piece in own} - _overlapping(own):
                return []
        by_file = defaultdict[Path, list[Piece]](list)
        for piece in (piece for own in each for piece in own):
            by_file[piece.path].append(piece)
        extents = {
            path: reduce(lambda a, b: a.until(b), parts)
            for path, own in by_file.items()
            if (parts := [piece.extent for piece in own if piece.extent])
        }
        inside = [[piece for piece in own if first <= piece.first < end] for own in each]
        rows = max(sum(piece.rows for piece in own) for own in inside)
        if step:
            rows = int(max(sum(piece.last - piece.first for piece in own) for own in inside) / step)
        found.append(PeriodBlock([*by_file], extents, rows + 1, request, (first, end)))
    return found


def _overlapping(pieces: list[Piece]) -> set[Path]:
    """The files that share most of their time, or most of another file's, with that file."""
    spans = pd.DataFrame(pieces, columns=Piece._fields).astype({"path": str}).groupby("path")
    firsts, lasts = spans["first"].min(), spans["last"].max().to_numpy()
    paths, firsts = firsts.index, firsts.to_numpy()
    shared = np.minimum.outer(lasts, lasts) - np.maximum.outer(firsts, firsts)
    overlap = shared > np.minimum.outer(lasts - firsts, lasts - firsts) / 2
    np.fill_diagonal(overlap, False)
    return {*map(Path, paths[overlap.any(axis=1)])}


def _cuts(kinds: list[list[Piece]], step: float, columns: int) -> list[float]:
    """At the starts of the largest kind's pieces, so that each period has some of its rows."""
    every = sorted((piece for own in kinds for piece in own), key=lambda piece: piece.first)
    largest = set(max(kinds, key=lambda own: sum(piece.cells for piece in own)))
    cuts, cells = [every[0].first], 0.0
    for piece in every:
        steps = (piece.first - cuts[-1]) / step if step else np.inf
        full = cells >= blocks.BLOCK_CELLS or (step and steps * columns >= blocks.BLOCK_CELLS)
        if full and piece in largest and piece.first > cuts[-1] and steps > _PIECES:
            cuts.append(piece.first)
            cells = 0
        cells += piece.cells
    return cuts[1:]


def _reaching(pieces: list[Piece], first: float, end: float) -> list[Piece]:
    """Those that reach into a period, and the nearest on either side. A file's make one run."""
    before = max((own for own in pieces if own.last < first), key=lambda p: p.last, default=None)
    after = min((own for own in pieces if own.first >= end), key=lambda p: p.first, default=None)
    runs = defaultdict[Path, list[int]](list)
    for k, own in enumerate(pieces):
        if own is before or own is after or (first <= own.last and own.first < end):
            runs[own.path].append(k)
    return [piece for own in runs.values() for piece in pieces[own[0] : own[-1] + 1]]

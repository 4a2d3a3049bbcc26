"""Files that are too much to read at once, and so stay on disk."""

import copy
import os
import threading
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fewer.data.arrange import Timing, origin_of
from fewer.data.columns import to_columns
from fewer.errors import InputError, counted, sentence, shown
from fewer.files.blocks import Contents, block_rows, can_be_cut, fit_in_a_block, glance
from fewer.files.clock.stacking import known_pace
from fewer.files.formats.dataset import spares_steps
from fewer.files.formats.paths import PARTS, find_files
from fewer.files.names import match
from fewer.files.reader import read_as
from fewer.files.request import Ambiguous, Extent, Request
from fewer.files.table import Table
from fewer.scale.rows import READERS, Block, BlockRows, Blocks, Rows
from fewer.storage import Content
from fewer.workers import stopping
from fewer.workers.parallel import Scheduler, Workers, start_workers

if TYPE_CHECKING:
    from fewer.scale.periods import PeriodBlock

_WORTH_PERIODS = 4  # blocks: fewer take under a gigabyte when they are read whole
# One file can't show that a column restarts with each recording, or that a date's day passes 12.
_SETTLING_BLOCKS, _TRIES = 3, 4
_LARGE = threading.Lock()  # for files that can only be read whole
_SHUFFLED = 0.05  # of the rows go against the others' order; a few late ones are far fewer


@dataclass(frozen=True, eq=False)
class _FileBlock:
    files: list[Path]
    rows: int
    request: Request
    extent: Extent | None = None  # of its one file
    follows: bool = False

    @property
    def name(self) -> str:
        return str(self.files[0]).removesuffix(PARTS)

    @property
    def extents(self) -> dict[Path, Extent]:
        return {self.files[0]: self.extent} if self.extent else {}

    def read(self, columns: Sequence[str]) -> BlockRows:
        request = replace(self.request, inputs=tuple(columns), extents=self.extents, in_blocks=True)
        large = self.rows > 2 * block_rows(len(columns) + 1)
        with _LARGE if large else nullcontext(), READERS:
            stopping.check()
            table = read_as(self.files, copy.deepcopy(request))
            inputs, targets = to_columns(table.X, "x"), to_columns(table.y, "y")
        if self.extent and _is_shuffled(table) and not request.options.tabular:
            raise InputError(
                f"{self.name} is not in time order, and is too large to sort. Sort it by time, "
                "or split it into files that each cover a period."
            )
        clock, keys = table.clock, None if columns else table.keys
        rows = Rows(inputs, targets, clock.starts, clock.source, clock.seconds)
        names = None if keys is None else keys[clock.starts].tolist()
        return BlockRows(rows, names, len(clock.slot), table.remarks)


@dataclass(frozen=True, eq=False)
class Archive:
    """In place of a `Table`. A few blocks have settled what the columns are."""

    blocks: Blocks
    files: list[Path]
    request: Request
    reading: Content
    y: pd.DataFrame  # a few rows, for the targets' names and types
    remarks: list[str] = field(default_factory=list)  # from reading those few blocks

    def summary(self) -> str:
        rows = float(f"{sum(block.rows for block in self.blocks.each):.3g}")
        return (
            f"Found about {counted(rows, 'row')} in {counted(len(self.files), 'file')}, with "
            f"{counted(len(self.blocks.columns), 'input')}. They are read in blocks."
        )

    def resolve(self, name: str) -> str:
        return match([name], [*self.y.columns, *self.blocks.columns]).get(name, name)

    def whole(self) -> Table:
        return read_as(self.files, copy.deepcopy(self.request))


def open_files(
    paths: list[Path], request: Request, jobs: int | None = None, scheduler: Scheduler = None
) -> Table | Archive:
    """As a table, unless the files are large and can be read block by block."""
    files, remarks = find_files(paths)
    if fit_in_a_block(files):
        return read_as(paths, request)
    files = [file.expanduser().absolute() for file in files]  # workers have folders of their own
    on_disk = all(f.name == PARTS or (f.is_file() and os.access(f, os.R_OK)) for f in files)
    if not on_disk or len({*map(Path.resolve, files)}) < len(files):
        return read_as(paths, request)
    if len(files) <= _SETTLING_BLOCKS and not any(map(can_be_cut, files)):
        return read_as(paths, request)  # a glance would read them whole, and then once more
    with start_workers(jobs, scheduler) as workers:
        contents = workers.map(_glance, [(file, request) for file in files])
        alone = [own.stands_alone for own in contents]
        found = None
        if not request.options.long and (all(alone) or not any(alone)):
            found = _file_by_file(contents, request, workers)
        # Periods are read several times over, so they only pay where memory would run short.
        large = sum(own.cells for own in contents) > _WORTH_PERIODS * block_rows(1)
        if not found and large and (request.options.step or not all(alone)):
            found = _period_by_period(contents, request, workers)
    return _archive(files, request, *found, remarks) if found else read_as(paths, request)


def _file_by_file(contents: list[Contents], request: Request, workers: Workers) -> "_Found | None":
    # A grid's steps must not be cut, nor a file whose rows are only in order once sorted.
    for cut in True, False:
        blocks = _blocks(contents, request, cut and not request.options.step)
        if len(blocks) <= _SETTLING_BLOCKS:
            break
        if settled := _settle(_blocks(contents, request, cut), _unlike(contents), workers):
            return [replace(block, request=settled.request) for block in blocks], settled
    return None


def _period_by_period(
    contents: list[Contents], request: Request, workers: Workers
) -> "_Found | None":
    """None where that can't be done. Reading the files whole then says if they are at fault."""
    from fewer.scale import periods

    blocks, sensors = periods.by_folder(contents, request), dict[Path, list[str]]()
    if len(blocks) <= _SETTLING_BLOCKS or request.options.long:
        blocks, sensors = periods.by_time(contents, request, workers) or ([], {})
    for block in blocks[len(blocks) // 2 :][:_TRIES] if len(blocks) > _SETTLING_BLOCKS else []:
        with suppress(InputError):
            [settled] = workers.map(_settle_period, [(block, {*chain(*sensors.values())})])
            if not settled:
                break
            return [replace(block, request=settled.request) for block in blocks], settled
    return None


def _settle_period(block: "PeriodBlock", sensors: set[str]) -> "_Settled | None":
    """None if some input holds its value until it changes, which may be many periods later.

    A long log's other periods may have `sensors` that this one lacks, and didn't set aside.
    """
    table, asked = block.table(), block.request
    known = match([*table.X, *table.y, *asked.options.ignore], sensors).values()
    others = {name for name in sensors - {*known} if shown(name) not in " ".join(table.remarks)}
    table = replace(table, X=table.X.reindex(columns=[*table.X, *sorted(others)]))
    settled = _settled(table, asked)
    has_text = any(dtype.kind != "f" for dtype in table.X.dtypes)
    if settled.request.found.lasting or (asked.options.long and has_text):
        return None
    return replace(settled, request=replace(settled.request, in_blocks=True))


def _glance(file: Path, request: Request) -> Contents:
    with READERS:
        try:
            return glance(file, request)
        except OSError as error:
            raise InputError(
                f"{file}: {error.strerror}. On a cluster, every worker must see the files "
                "under the same path."
            ) from None


def _blocks(contents: list[Contents], request: Request, cut: bool) -> list[_FileBlock]:
    """Small files are read together."""
    blocks: list[_FileBlock] = []
    for own in contents:
        if own.extents and (cut or spares_steps(own.extents[0])):
            rows = own.rows // len(own.extents)
            blocks += [
                _FileBlock([own.path], rows, request, extent, follows=i > 0)
                for i, extent in enumerate(own.extents)
            ]
            continue
        last = blocks[-1] if blocks else None
        if last and not last.extent and last.rows + own.rows <= block_rows(len(own.names)):
            blocks[-1] = replace(last, files=[*last.files, own.path], rows=last.rows + own.rows)
        else:
            blocks.append(_FileBlock([own.path], own.rows, request))
    return blocks


def _unlike(contents: list[Contents]) -> Path | None:
    """A file whose columns are not the first one's, for the reader to judge."""
    return next((own.path for own in contents if own.names != contents[0].names), None)


@dataclass(frozen=True, eq=False)
class _Settled:
    request: Request  # for every block
    reading: Content
    timing: Timing
    y: pd.DataFrame
    remarks: list[str]


_Found = tuple[Sequence[Block], _Settled]


def _settle(blocks: list[_FileBlock], unlike: Path | None, workers: Workers) -> _Settled | None:
    """From the starts of a few files, spread over all. None if blocks can't be read apart."""
    firsts = [block for block in blocks if not block.follows]
    extra = [block for block in firsts if unlike in block.files]
    for attempt in range(_TRIES):
        among = blocks if attempt and len(firsts) <= _SETTLING_BLOCKS else firsts
        shares = (np.arange(_SETTLING_BLOCKS) + attempt / _TRIES) / _SETTLING_BLOCKS
        spread = [among[int(share * len(among))] for share in shares]
        chosen = [*{block.files[0]: block for block in spread + extra}.values()]
        try:
            return workers.map(_read_together, [(chosen,)])[0]
        except Ambiguous:
            if attempt == _TRIES - 1:
                raise
    return None


def _read_together(blocks: list[_FileBlock]) -> _Settled | None:
    extents = {path: own for block in blocks for path, own in block.extents.items()}
    request = copy.deepcopy(replace(blocks[0].request, extents=extents))
    table = read_as([file for block in blocks for file in block.files], request)
    given, found = request.given, request.found
    if found.leaders or (extents and _is_shuffled(table) and not given.tabular):
        return None
    return _settled(table, request)


def _settled(table: Table, request: Request) -> _Settled:
    given = request.given
    names = {name: column for name, column in table.X.items() if isinstance(name, str)}
    empty = frozenset(name for name, column in names.items() if column.isna().all())
    texts = frozenset(name for name, column in names.items() if column.dtype.kind != "f") - empty
    like = Request.like(table.reading, names, request.targets, texts)
    return _Settled(
        replace(like, given=replace(given, ignore=()), remembered=given, untyped=empty),
        table.reading,
        Timing.from_data(origin_of(table.X)["timing"]),
        table.y.iloc[:1].copy(),
        table.remarks,
    )


def _is_shuffled(table: Table) -> bool:
    """Whether sorting moved rows all over. A file that is newest first is in order too."""
    source = table.clock.source[table.clock.source >= 0]
    back = np.diff(source) < 0
    turns = np.count_nonzero(back[1:] != back[:-1])
    return bool(turns > _SHUFFLED * len(source))


def _archive(
    files: list[Path],
    asked: Request,
    blocks: Sequence[Block],
    settled: _Settled,
    remarks: list[str],
) -> Archive:
    request, pace = settled.request, known_pace(settled.request.found)
    everything = Blocks(
        blocks,
        list(request.inputs or ()),
        settled.timing,
        pace.pause if pace and not request.options.recording else np.inf,
        flat=len(request.targets) == 1,
        set_aside={},
        notes=[*map(sentence, remarks)],
    )
    return Archive(everything, files, asked, settled.reading, settled.y, settled.remarks)

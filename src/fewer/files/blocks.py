"""Parts much data into blocks that are read one at a time: several files, one, or some of one."""

import copy
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from fewer.errors import sentence
from fewer.files.formats.dataset import spares_steps, stretches
from fewer.files.formats.opening import damage, open_file
from fewer.files.formats.paths import PARTS, Paths, find_files, parts_of
from fewer.files.formats.raw import RawTable
from fewer.files.names import fold, match
from fewer.files.reader import read_as
from fewer.files.request import Extent, Request
from fewer.files.schema.header import named_after_file
from fewer.files.schema.pairs import split_pairs
from fewer.files.table import Table

BLOCK_BYTES = 2**25  # of files that are read at once
BLOCK_CELLS = 2**22  # reading this many takes about 200 MB
_BLOCKS_IN_BATCH = 4  # since new files are read by one thread, and training files by up to four
_FEWEST_ROWS = 2**15  # in a block, so that a wide table's blocks still hold several stretches
_FIRST_BYTES, _FIRST_ROWS = 2**18, 256  # that are looked at, for the columns and the length of rows
_LONGEST_CELL = 1000  # lines; a quotation mark that stays open for longer is a stray one


@dataclass(frozen=True)
class Contents:
    """What a glance at one file shows."""

    path: Path
    names: frozenset[str]  # folded, and without the ignored ones
    rows: int  # for text, an estimate
    stands_alone: bool  # whether it is one table with every target, and so needs no join
    extents: list[Extent]  # in which it can be read; none if only as a whole

    @property
    def cells(self) -> int:
        return self.rows * len(self.names)


def bytes_in(files: list[Path]) -> int:
    """In bytes. Pipes and missing files count for nothing."""
    return sum(part.stat().st_size for file in files for part in parts_of(file) if part.is_file())


def fit_in_a_block(files: list[Path]) -> bool:
    return bytes_in(files) <= BLOCK_BYTES


def block_rows(columns: int) -> int:
    return max(BLOCK_CELLS // max(columns, 1), _FEWEST_ROWS)


def can_be_cut(path: Path) -> bool:
    """Whether a file can be read in part, as Parquet and long, plain text can."""
    first = _first_bytes(path)
    is_long_text = b"\0" not in first and b"\n" in first and len(first) == _FIRST_BYTES
    return is_long_text or first.startswith(b"PAR1")


def _first_bytes(path: Path) -> bytes:
    if path.name == PARTS:
        return b"PAR1"
    with path.open("rb") as file:
        return file.read(_FIRST_BYTES)


def glance(path: Path, request: Request, pieces: int = 1) -> Contents:
    """Its extents are so many `pieces` of a block."""
    if not can_be_cut(path):
        raw, *others = open_file(path, request)
        rows, extents = len(raw), list[Extent]()
        if others:
            return Contents(path, frozenset(), rows + sum(map(len, others)), False, [])
    elif _first_bytes(path).startswith(b"PAR1"):
        raw, rows, extents = _part_parquet(path, request, pieces)
    else:
        with path.open("rb") as file:
            raw, rows, extents = _part_text(path, file, request, pieces)
    raw = named_after_file(raw, path, request)
    targets = () if request.options.target_from else request.targets
    whole = len(match(targets, raw.names)) == len(targets) and len(split_pairs(raw, request)) == 1
    names = {*map(fold, raw.names)} - {"", *map(fold, request.options.ignore)}
    return Contents(path, frozenset(names), rows, whole, extents if extents[1:] else [])


def _open_start(path: Path, stop: int, request: Request) -> RawTable:
    return open_file(path, replace(request, extents={path: Extent(0, stop)}))[0]


def _part_parquet(path: Path, request: Request, pieces: int) -> tuple[RawTable, int, list[Extent]]:
    raw = _open_start(path, _FIRST_ROWS, request)  # first, since it reports a damaged file
    with damage(raw.origin):
        extents = stretches(path, request, block_rows(len(raw.names)) // pieces or 1)
    return raw, extents[-1].stop, extents


def _part_text(
    path: Path, file: BinaryIO, request: Request, pieces: int
) -> tuple[RawTable, int, list[Extent]]:
    file.seek(0)
    first, size = _whole_rows(file, _FIRST_BYTES), path.stat().st_size
    raw = _open_start(path, len(first), request)
    rows = len(raw) * size // len(first)
    count = -(-rows * pieces // block_rows(len(raw.names)))
    if count < 2 or not raw.separator:  # messages need not have the same names throughout
        return raw, rows, []
    header = len(first) - len(first.split(b"\n", int(raw.lines[0]) - 1)[-1])
    extents, lines = [], 0
    start = file.seek(header)
    while text := _whole_rows(file, size // count + 1):
        extents.append(Extent(start, start + len(text), header, lines))
        start, lines = start + len(text), lines + text.count(b"\n")
    if extents[1:] and extents[-1].stop - extents[-1].start < _FIRST_BYTES:  # maybe only a footer
        extents[-2:] = [replace(extents[-2], stop=start)]
    return raw, rows, extents


def _whole_rows(file: BinaryIO, size: int) -> bytes:
    """At least `size` bytes, up to a line's end that lies in no quoted cell."""
    text = [file.read(size) + file.readline()]
    quotes = text[0].count(b'"')
    while quotes % 2 and len(text) < _LONGEST_CELL:
        text.append(file.readline())
        quotes += text[-1].count(b'"')
    return b"".join(text)


def read_in_batches(paths: Paths, request: Request) -> Iterator[Table]:
    """New files, a few at a time. Files that may complete each other stay together."""
    files, together = find_files(paths)[0], request.found.leaders or request.options.long
    batches = [] if together or fit_in_a_block(files) else [*_batches(files, request)]
    told = set()
    for batch, extents in batches if batches[1:] else [([], {})]:
        table = read_as(batch or paths, replace(copy.deepcopy(request), extents=extents))
        where = f"From {table.files[0]} on: " if batches[1:] else ""
        for remark in table.remarks if request.inputs else ():  # new files get no summary
            if (kind := kind_of_remark(remark)) not in told:  # or every batch would say it again
                told |= {kind} if where else set()
                logging.getLogger("fewer").warning(sentence(where + remark))
        yield table


def kind_of_remark(remark: str) -> str:
    """What remarks on the same thing have in common.

    >>> kind_of_remark("skipped 2 lines (3, 4)") == kind_of_remark("skipped 1 line (9)")
    True
    """
    return re.sub(r"[\d,]+ |s\b|\(.*| in .*", "", remark)


def _batches(
    files: list[Path], request: Request
) -> Iterator[tuple[list[Path], dict[Path, Extent]]]:
    """A model starts afresh in each batch, so only a dataset is ever cut, and seldom."""
    batches: list[list[Path]] = []
    size = 0
    for file in files:
        own = bytes_in([file])
        if not batches or (size := size + own) > BLOCK_BYTES:
            batches.append([])
            size = own
        batches[-1].append(file)
    for batch in batches:
        extents: list[Extent] = []
        if batch[0].name == PARTS and not batch[1:]:
            with damage(str(batch[0].parent)):
                rows = _BLOCKS_IN_BATCH * block_rows(len(request.needed) + 1)
                extents = stretches(batch[0], request, rows)
        cut = extents[1:] and (spares_steps(extents[0]) or not request.options.step)
        yield from [(batch, {batch[0]: own}) for own in extents] if cut else [(batch, {})]

"""One file's cells, before they are given a meaning."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewer.errors import shown


@dataclass
class RawTable:
    origin: str
    names: list[str]  # empty for a column that has none
    columns: list[pa.Array]  # maybe in chunks; text, unless the format stores numbers or times
    lines: np.ndarray  # where each row is in the file, from 1
    separator: str | None = None
    skipped: list[int] = field(default_factory=list)  # titles, units, totals and the like
    damaged: list[int] = field(default_factory=list)  # lines that a restart or a power cut left
    path: Path | None = None  # of an archive's member, as if the archive were a folder
    qualified: Collection[str] = ()  # names, as written, that were asked for with the file's name
    notes: list[str] = field(default_factory=list)  # clauses, on what was left out or changed

    def __len__(self) -> int:
        return len(self.lines)

    def text(self, column: int, rows: slice = slice(None)) -> pa.Array:
        return as_text(self.columns[column][rows])

    @property
    def is_full(self) -> bool:
        """Whether it is plain at a glance that no row is empty."""
        return any(map(_is_full, self.columns[:2]))

    def filled_rows(self) -> np.ndarray:
        """The rows that hold anything."""
        empty = np.arange(len(self))
        for column in self.columns:
            cells = column if len(empty) == len(self) else column.take(empty)
            text = pa.types.is_string(cells.type)
            blank = pc.equal(pc.ascii_trim_whitespace(cells), "") if text else pc.is_null(cells)
            if not len(empty := empty[np.asarray(blank.fill_null(True), bool)]):
                break
        return np.delete(np.arange(len(self)), empty)

    def select(self, columns: list[int]) -> "RawTable":
        names = [self.names[i] for i in columns]
        return replace(self, names=names, columns=[self.columns[i] for i in columns])

    def take(self, rows: np.ndarray) -> "RawTable":
        columns = [column.take(rows) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows])

    def place(self, row: int) -> str:
        return f"{self.origin}, {'line' if self.separator else 'row'} {self.lines[row]}"

    def cell(self, row: int, column: int) -> str:
        """The start of a message about one cell."""
        text = self.text(column, slice(row, row + 1))[0].as_py()
        name = shown(self.names[column]) if self.names[column] else column + 1
        return f"{self.place(row)}: the column {name} holds {shown(text)}"


def _is_full(cells: pa.Array) -> bool:
    """Whether no cell is empty or begins with a space, and so none is blank."""
    if cells.null_count or not len(cells):
        return False
    if not pa.types.is_string(cells.type):
        return True
    for chunk in filter(len, chunks_of(cells)):
        _, offsets, characters = chunk.buffers()
        at = np.frombuffer(offsets, np.int32)[chunk.offset : chunk.offset + len(chunk) + 1]
        if (at[1:] == at[:-1]).any() or np.frombuffer(characters, np.uint8).take(
            at[:-1]
        ).min() <= 32:
            return False
    return True


def chunks_of(cells: pa.Array) -> list[pa.Array]:
    return cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]


def as_floats(cells: pa.Array, *kinds: pa.DataType) -> np.ndarray:
    """After casts to these kinds. Chunk by chunk, they stay in the processor's cache."""
    values, at = np.empty(len(cells)), 0
    for chunk in chunks_of(cells):
        values[at : (at := at + len(chunk))] = reduce(pc.cast, kinds, chunk)
    return values


def as_text(cells: pa.Array) -> pa.Array:
    text = cells.cast(pa.string())
    text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    if pa.types.is_timestamp(cells.type):
        text = pc.replace_substring_regex(text, r"\.0+($|[Z+-])", r"\1")
    return pc.utf8_trim_whitespace(text.fill_null(""))


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(text, pattern))

"""Some rows on their clock, and the blocks that they are read from."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from fewer.data.arrange import Arranged, Timing
from fewer.data.columns import Columns, label_text

_BLOCK_ROWS = 2**17
READERS = threading.Semaphore(4)  # in one process, so that many cores don't take more memory


@dataclass(frozen=True, eq=False)
class Rows:
    inputs: Columns
    targets: Columns
    starts: np.ndarray
    source: np.ndarray  # each row's place among those that the user gave; -1 in a gap
    seconds: np.ndarray

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, rows: np.ndarray | slice) -> "Rows":
        inputs, targets = (replace(c, numbers=c.numbers[rows]) for c in (self.inputs, self.targets))
        return Rows(inputs, targets, self.starts[rows], self.source[rows], self.seconds[rows])


@dataclass(frozen=True, eq=False)
class BlockRows:
    """A block's rows, and what else reading them showed."""

    rows: Rows
    keys: list[str] | None = None  # the names of its recordings, if a column gives them
    given: int = 0  # how far the next block's `source` lies on from this one's
    remarks: Sequence[str] = ()


class Block(Protocol):
    @property
    def name(self) -> str:
        """For notes."""

    @property
    def rows(self) -> int:
        """About how many."""

    @property
    def follows(self) -> bool:
        """Whether the block before it ends at a cut, which recordings may cross."""

    def read(self, columns: Sequence[str]) -> BlockRows:
        """Those inputs, and the targets. Each block gives the same rows, whatever the columns."""


@dataclass(frozen=True, eq=False)
class Blocks:
    """All the data."""

    each: Sequence[Block]
    columns: list[str]
    timing: Timing
    pause: float  # a longer wait across a cut starts a recording
    flat: bool
    set_aside: dict[str, str]
    notes: list[str]


@dataclass(frozen=True, eq=False)
class _InMemory:
    held: Rows
    follows: bool
    name = "memory"

    @property
    def rows(self) -> int:
        return len(self.held)

    def read(self, columns: Sequence[str]) -> BlockRows:
        table, starts = self.held.inputs, self.held.starts | (np.arange(self.rows) == 0)
        if list(columns) != table.names:
            numbers = table.numbers[:, [*map(table.names.index, columns)]]
            labels = {name: own for name, own in table.labels.items() if name in columns}
            table = replace(table, names=list(columns), numbers=numbers, labels=labels)
        return BlockRows(replace(self.held, inputs=table, starts=starts))


def in_memory(arranged: Arranged, targets: Columns) -> Blocks:
    """As views, which copy nothing."""
    clock = arranged.clock
    rows = Rows(arranged.inputs, targets, clock.starts, clock.source, clock.seconds)
    cuts = np.linspace(0, len(rows), -(-len(rows) // _BLOCK_ROWS) + 1).astype(int).tolist()
    each = [
        _InMemory(rows.take(own), follows=not rows.starts[own.start])
        for own in map(slice, cuts, cuts[1:])
    ]
    return Blocks(
        each, rows.inputs.names, arranged.timing, np.inf, arranged.flat, arranged.set_aside,
        arranged.notes,
    )  # fmt: skip


def concatenated(pieces: Sequence[Rows]) -> Rows:
    return Rows(
        _stacked([piece.inputs for piece in pieces]),
        _stacked([piece.targets for piece in pieces]),
        np.concatenate([piece.starts for piece in pieces]),
        np.concatenate([piece.source for piece in pieces]),
        np.concatenate([piece.seconds for piece in pieces]),
    )


def _stacked(tables: Sequence[Columns]) -> Columns:
    """Each table numbers its texts in its own way. Only the texts that occur are left."""
    numbers, labels = np.concatenate([table.numbers for table in tables]), {}
    ends = np.cumsum([len(table.numbers) for table in tables])[:-1]
    for name in dict.fromkeys(name for table in tables for name in table.labels):
        columns = np.split(numbers[:, tables[0].names.index(name)], ends)
        found = [
            texts_in(own, table.labels.get(name))
            for own, table in zip(columns, tables, strict=True)
        ]
        given = [table.labels.get(name) for table in tables]
        occur = {text for texts, _ in found for text in texts}
        order = given[0] if given[0] and given.count(given[0]) == len(given) else sorted(occur)
        labels[name] = [text for text in order if text in occur]
        place = {text: i for i, text in enumerate(labels[name])}
        for column, (texts, which) in zip(columns, found, strict=True):
            column[~np.isnan(column)] = np.array([place[text] for text in texts])[which]
    return replace(tables[0], numbers=numbers, labels=labels)


def texts_in(column: np.ndarray, labels: list[str] | None) -> tuple[list[str], np.ndarray]:
    """A column's different values as text, and which of them each row with a value has."""
    distinct, which = np.unique(column[~np.isnan(column)], return_inverse=True)
    return [labels[int(n)] if labels else label_text(n) for n in distinct.tolist()], which

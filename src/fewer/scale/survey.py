"""The first pass, which reads only the targets: where the recordings and the labels are."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fewer.data.classes import MOST_CLASSES
from fewer.errors import InputError, counted
from fewer.files.blocks import kind_of_remark
from fewer.scale.rows import Block, Blocks, Rows, concatenated, texts_in
from fewer.workers.parallel import Workers


@dataclass(frozen=True, eq=False)
class Windows:
    """Runs of rows, each within a recording and a block. They are in the order of the clock."""

    block: np.ndarray
    first: np.ndarray  # its first row, in its block
    rows: np.ndarray
    recording: np.ndarray
    position: np.ndarray  # its first row, among all
    age: np.ndarray  # the rows of its recording before it
    given: np.ndarray  # how many of the user's rows lie before its block

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, which: np.ndarray) -> "Windows":
        return Windows(**{name: values[which] for name, values in vars(self).items()})

    def counting(self, firsts: np.ndarray) -> np.ndarray:
        """For each row, its window's entry of `firsts`, plus its place in the window."""
        before = np.cumsum(self.rows) - self.rows
        return np.repeat(firsts - before, self.rows) + np.arange(self.rows.sum())

    def by_block(self) -> dict[int, "Windows"]:
        return {i: self.take(self.block == i) for i in np.unique(self.block).tolist()}

    def read(self, block: Block, columns: Sequence[str]) -> Rows:
        """These windows, which all lie in `block`."""
        rows = block.read(columns).rows
        if len(rows) < (self.first + self.rows).max():
            raise InputError(f"{block.name} has changed while it was read. Select on a copy.")
        rows = rows.take(self.counting(self.first))
        return replace(rows, source=np.where(rows.source < 0, -1, rows.source + self.given[0]))

    def joined(self, pieces: Sequence[Rows]) -> Rows:
        """From what `read` gave for each block. Neighbouring windows make one stretch."""
        rows = concatenated(pieces)
        if (np.diff(self.block) < 0).any():  # devices that take turns in a file
            rows = rows.take(
                np.argsort(np.argsort(np.repeat(self.block, self.rows), kind="stable"))
            )
        apart = np.diff(self.counting(self.position), prepend=-2) != 1
        return replace(rows, starts=apart | (self.counting(self.age) == 0))


@dataclass(frozen=True, eq=False)
class Survey:
    """Its arrays have a row for each window."""

    windows: Windows
    names: list[str]  # of the targets, or of the classes
    labels: np.ndarray  # how many, of each of those
    ends: np.ndarray  # the least of each target's labels, and then the greatest
    remarks: list[str]

    @property
    def rows(self) -> int:
        return int(self.windows.rows.sum())

    @property
    def recordings(self) -> int:
        return int(self.windows.recording[-1]) + 1


class _Piece(NamedTuple):
    """What a block holds of one recording."""

    key: str
    first: float  # its times
    last: float


@dataclass(frozen=True, eq=False)
class _Found:
    """In one block. Its arrays have a row for each window."""

    first: np.ndarray
    rows: np.ndarray
    piece: np.ndarray
    labels: dict[str, np.ndarray]
    ends: np.ndarray
    pieces: list[_Piece]
    given: int
    remarks: Sequence[str]


def survey(blocks: Blocks, length: int, classes: bool, workers: Workers) -> Survey:
    """Windows have at least `length` rows, unless their recording or block is shorter."""
    found = workers.map(_look, [(block, length, classes) for block in blocks.each])
    recording = np.concatenate(
        [own[each.piece] for own, each in zip(_recordings(blocks, found), found, strict=True)]
    )
    order = np.argsort(recording, kind="stable")

    def joined(each: list[np.ndarray]) -> np.ndarray:
        return np.concatenate(each)[order]

    block = joined([np.full(len(own.rows), i) for i, own in enumerate(found)])
    rows, recording = joined([own.rows for own in found]), recording[order]
    position, given = np.cumsum(rows) - rows, np.cumsum([0, *(own.given for own in found)])
    age = position - position[np.searchsorted(recording, recording)]
    first = joined([own.first for own in found])
    names = list(dict.fromkeys(name for own in found for name in own.labels))
    labels = [joined([own.labels.get(name, 0 * own.rows) for own in found]) for name in names]
    return Survey(
        Windows(block, first, rows, recording, position, age, given[block]),
        names,
        np.column_stack(labels or [0 * rows]),
        joined([own.ends for own in found]),
        _summed_up([(b.name, own.remarks) for b, own in zip(blocks.each, found, strict=True)]),
    )


def _look(block: Block, length: int, classes: bool) -> _Found:
    read = block.read([])
    starts, targets = np.flatnonzero(read.rows.starts), read.rows.targets
    sizes = np.diff(starts, append=len(read.rows))
    counts = np.maximum(sizes // length, 1)
    piece = np.repeat(np.arange(len(sizes)), counts)
    nth = np.arange(len(piece)) - np.searchsorted(piece, piece)
    first = starts[piece] + nth * sizes[piece] // counts[piece]
    known = ~np.isnan(targets.numbers)
    labels = dict(zip(targets.names, np.add.reduceat(known, first, dtype=int).T, strict=True))
    if classes:
        texts, which = texts_in(targets.numbers[:, 0], targets.labels.get(targets.names[0]))
        window = np.searchsorted(first, np.flatnonzero(known[:, 0]), "right") - 1
        # With more, the sample has too many as well, and its message says so.
        each = enumerate(texts[: MOST_CLASSES + 1])
        labels = {text: np.bincount(window[which == k], minlength=len(first)) for k, text in each}
    ends = np.stack([end.reduceat(targets.numbers, first) for end in (np.fmin, np.fmax)], axis=1)
    times = (read.rows.seconds[at].tolist() for at in (starts, starts + sizes - 1))
    pieces = [*map(_Piece, read.keys or [""] * len(starts), *times)]
    rows = np.diff(first, append=len(read.rows))
    return _Found(first, rows, piece, labels, ends, pieces, read.given, read.remarks)


def _recordings(blocks: Blocks, found: list[_Found]) -> list[np.ndarray]:
    """For each block's pieces, their recordings. A cut in a file ends none."""
    count, numbers = 0, []
    latest: dict[str, tuple[int, float]] = {}
    for block, own in zip(blocks.each, found, strict=True):
        before = latest if block.follows else {}
        latest, recordings = dict(before), []
        for key, first, last in own.pieces:
            recording, until = before.pop(key, (-1, np.nan))
            if recording < 0 or first < until or first - until > blocks.pause:
                recording, count = count, count + 1
            latest[key] = recording, last
            recordings.append(recording)
        numbers.append(np.array(recordings))
    return numbers


def _summed_up(remarks: list[tuple[str, Sequence[str]]]) -> list[str]:
    """One remark for each kind, of those that the blocks with these names gave."""
    kinds: Mapping[str, list[tuple[str, str]]] = {
        kind_of_remark(remark): [] for _, own in remarks for remark in own
    }
    for name, own in remarks:
        for remark in own:
            kinds[kind_of_remark(remark)].append((name, remark))
    summed = []
    for (name, remark), *others in kinds.values():
        everywhere = len(others) + 1 == len(remarks) and all(own == remark for _, own in others)
        more = f", and likewise in {counted(len(others), 'more block')}" * bool(others)
        each = f" in each of {len(remarks):,} blocks" * bool(re.search(r" [\d,]+ ", remark))
        summed.append(remark + (each if everywhere else f" in a block of {name}{more}"))
    return summed

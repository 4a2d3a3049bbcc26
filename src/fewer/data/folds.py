"""Folds: whole recordings, else contiguous blocks, and never shuffled rows of a time series.

Rows that every split treats alike form a *cell*. Sums are kept per cell, so that any training
set, in any outer fold, is a sum of a few small matrices.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewer.data.dataset import Dataset
from fewer.errors import InputError

FOLDS = 4
Cells = tuple[int, ...]
Split = tuple[Cells, Cells]  # to train on, and to validate on
_UNEVEN = 2.0  # the largest fold may have this many times the rows of the smallest


@dataclass(frozen=True)
class Plan:
    """The cells that one search learns from, how it splits them, and those it never sees."""

    cells: Cells
    splits: tuple[Split, ...]
    held_out: Cells = ()

    @property
    def validated(self) -> Cells:
        return tuple(cell for _, test in self.splits for cell in test)

    @property
    def scored(self) -> Cells:
        """The cells on which a search in this plan is judged."""
        return self.held_out or self.validated

    @property
    def fits(self) -> tuple[Split, ...]:
        """The splits, then the fit on all cells, which predicts the held-out ones."""
        return (*self.splits, (self.cells, self.held_out))

    def outer(self) -> list["Plan"]:
        """A plan without each of the splits' validation rows."""
        plans = []
        for train, test in self.splits:
            inner = [(_within(a, train), _within(b, train)) for a, b in self.splits]
            splits = [split for split in inner if all(split)]
            if not splits:
                splits = [(tuple(c for c in train if c != cell), (cell,)) for cell in train]
            plans.append(Plan(train, tuple(splits), test))
        return plans


def _within(cells: Cells, others: Cells) -> Cells:
    return tuple(cell for cell in cells if cell in others)


@dataclass(frozen=True, eq=False)
class Folds:
    cell: np.ndarray  # each row's; -1 where a row isn't scored
    plan: Plan

    @cached_property
    def count(self) -> int:
        return len(self.plan.cells)

    def mask(self, cells: Cells) -> np.ndarray:
        wanted = np.zeros(self.count + 1, bool)
        wanted[list(cells)] = True
        return wanted[self.cell]

    def rows(self, cells: Cells) -> np.ndarray:
        return np.flatnonzero(self.mask(cells))


def make_folds(data: Dataset, cv: Any = None, seed: int = 0, groups: Any = None) -> Folds:
    """Folds from a count, a scikit-learn splitter, or (train, test) pairs of row positions."""
    if cv is None or isinstance(cv, int | np.integer):
        if cv is not None and cv < 2:
            raise InputError(f"cv must be at least 2, not {cv}.")
        fold = _default_folds(data, int(min(cv or FOLDS, data.labelled.sum() // 2)), seed)
        splits = [((fold != k) & (fold >= 0), fold == k) for k in range(fold.max() + 1)]
    elif isinstance(cv, float | str):
        raise InputError(f"cv must be a whole number, a splitter or a list of splits, not {cv!r}.")
    else:
        if hasattr(cv, "split"):
            cv = cv.split(np.empty((len(data.clock.slot), 0)), None, groups)
        splits = [(_as_mask(data, train), _as_mask(data, test)) for train, test in cv]
    _check(splits)
    return _into_cells(data, splits)


def _as_mask(data: Dataset, positions: Any) -> np.ndarray:
    mask = np.zeros(len(data.clock.slot), bool)
    try:
        mask[positions] = True
    except IndexError as error:
        raise InputError(f"cv names rows that X doesn't have: {error}.") from None
    return mask[data.clock.source] & data.labelled


def _check(splits: list[tuple[np.ndarray, np.ndarray]]) -> None:
    if not splits:
        raise InputError("cv gave no splits. If it is a generator, it may be used up.")
    for k, (train, test) in enumerate(splits, 1):
        if train.sum() < 2 or not test.any():
            raise InputError(
                f"The score of fold {k} is undefined: it has {train.sum()} rows with a target "
                f"to train on, and {test.sum()} to validate on."
            )
        if (train & test).any():
            raise InputError(f"Fold {k} of cv validates on rows that it trains on.")
    if np.sum([test for _, test in splits], axis=0).max() > 1:
        raise InputError("cv validates some rows twice. Use folds that don't overlap, as KFold's.")


def _into_cells(data: Dataset, splits: list[tuple[np.ndarray, np.ndarray]]) -> Folds:
    rows = np.flatnonzero(data.labelled)
    code = np.zeros(len(rows), int)
    for train, test in splits:
        code = np.unique(3 * code + train[rows] + 2 * test[rows], return_inverse=True)[1]
    if any(np.ptp(code[train[rows]]) == 0 for train, _ in splits):
        # An outer fold needs two cells or more, to validate its own search.
        middles = np.array([np.median(rows[code == c]) for c in range(code.max() + 1)])
        code = np.unique(2 * code + (rows > middles[code]), return_inverse=True)[1]
    cell = np.full(len(data), -1)
    cell[rows] = code

    def cells(mask: np.ndarray) -> Cells:
        return tuple(np.flatnonzero(np.bincount(cell[mask])).tolist())

    plan = Plan(cells(data.labelled), tuple((cells(train), cells(test)) for train, test in splits))
    return Folds(cell, plan)


def _default_folds(data: Dataset, count: int, seed: int) -> np.ndarray:
    """Each row's fold; -1 for rows without targets, and for a horizon's rows at fold edges."""
    rows = np.flatnonzero(data.labelled)
    recording = np.cumsum(data.starts)[rows]
    sizes = np.unique(recording, return_counts=True)[1]
    own = _whole_recordings(sizes, count)
    if own is None and data.tabular and len(sizes) == 1:
        own = np.random.default_rng(seed).permutation(len(rows)) % count
    elif own is None:
        own = _blocks(sizes, count, reach=0.15)
    fold = np.full(len(data), -1)
    fold[rows] = own
    for edge in np.flatnonzero(
        (np.diff(own) != 0) & (np.diff(recording) == 0) & (data.horizon > 0)
    ):
        first = rows[edge + 1]  # targets of the rows just before it lie in the next fold
        near = (rows < first) & (rows >= first - data.horizon) & (recording == recording[edge])
        fold[rows[near]] = -1
    return fold


def _whole_recordings(sizes: np.ndarray, count: int) -> np.ndarray | None:
    """Balanced folds of whole recordings: neighbours together if possible, else any."""
    packed, loads = np.empty(len(sizes), int), np.zeros(count)
    for i in np.argsort(-sizes, kind="stable"):
        packed[i] = loads.argmin()
        loads[packed[i]] += sizes[i]
    for fold in _blocks(sizes, count, reach=np.inf), np.repeat(packed, sizes):
        rows = np.bincount(fold, minlength=count)
        if rows.max() <= _UNEVEN * rows.min():
            return fold
    return None


def _blocks(sizes: np.ndarray, count: int, reach: float) -> np.ndarray:
    """Equal blocks, with each cut moved to a recording's end within `reach` of a block."""
    ends = np.cumsum(sizes)
    cuts = np.arange(1, count) * ends[-1] // count
    nearest = ends[np.abs(ends - cuts[:, None]).argmin(axis=1)]
    cuts = np.where(np.abs(nearest - cuts) <= reach * ends[-1] / count, nearest, cuts)
    return np.searchsorted(cuts, np.arange(ends[-1]), side="right")

"""Folds: whole recordings, else contiguous blocks, and never shuffled rows of a time series.

Rows that every split treats alike form a *cell*. Sums are kept per cell, so that any training
set, in any outer fold, is a sum of a few small matrices.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewer.data.class_folds import by_class, with_every_class
from fewer.data.classes import Classes
from fewer.data.dataset import Dataset
from fewer.data.labels import FEWEST_ROWS
from fewer.errors import InputError

FOLDS = 4
Cells = tuple[int, ...]
Split = tuple[Cells, Cells]  # to train on, and to validate on
Masks = tuple[np.ndarray, np.ndarray]  # the same, as rows
# Neighbouring recordings are alike, so they stay in one fold while the largest fold has at most
# this many times the smallest's rows.
_UNEVEN = 2.0
# Of a block. A cut moves this far to keep a recording whole, which leaves blocks within `_UNEVEN`.
_REACH = 0.15
# A fold of whole recordings is of use from this part of an even share. Below it, a fold says
# little, or the others' model has next to nothing to learn from.
_USEFUL = 0.3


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
    def scored_fits(self) -> tuple[Split, ...]:
        """The fits by which a search in this plan is judged."""
        return self.fits[-1:] if self.held_out else self.splits

    @property
    def scored(self) -> Cells:
        """The cells on which a search in this plan is judged."""
        return self.held_out or self.validated

    @property
    def fits(self) -> tuple[Split, ...]:
        """The splits, then the fit on all cells, which predicts the held-out ones."""
        return (*self.splits, (self.cells, self.held_out))

    def among(self, cells: Cells) -> "Plan":
        """The plan where only these cells have labels."""
        splits = [(_within(train, cells), _within(test, cells)) for train, test in self.splits]
        held_out = _within(self.held_out, cells)
        return Plan(_within(self.cells, cells), tuple(filter(all, splits)), held_out)

    def outer(self) -> list["Plan"]:
        """A plan without each of the splits' validation rows."""
        plans = []
        for train, test in self.splits:
            splits = self.among(train).splits
            splits = splits or tuple((tuple(c for c in train if c != own), (own,)) for own in train)
            plans.append(Plan(train, splits, test))
        return plans


def _within(cells: Cells, others: Cells) -> Cells:
    return tuple(cell for cell in cells if cell in others)


@dataclass(frozen=True, eq=False)
class Folds:
    cell: np.ndarray  # each row's; -1 where a row isn't scored
    plan: Plan
    count: int  # of cells
    cv: int | list[Masks]  # what they were made from: the most folds, or the user's splits

    def mask(self, cells: Cells) -> np.ndarray:
        wanted = np.zeros(self.count + 1, bool)
        wanted[list(cells)] = True
        return wanted[self.cell]

    def rows(self, cells: Cells) -> np.ndarray:
        return np.flatnonzero(self.mask(cells))

    def within(self, rows: np.ndarray) -> "Folds":
        """The same cells, where only `rows` have labels."""
        cell = np.where(rows, self.cell, -1)
        plan = self.plan.among(tuple(np.unique(cell[cell >= 0]).tolist()))
        return replace(self, cell=cell, plan=plan)


def make_folds(data: Dataset, cv: Any = None, seed: int = 0, groups: Any = None) -> Folds:
    """Folds from a count, a scikit-learn splitter, or (train, test) pairs of row positions."""
    if cv is None or isinstance(cv, int | np.integer):
        if cv is not None and cv < 2:
            raise InputError(f"cv must be at least 2, not {cv}.")
        return split_rows(data, int(cv or FOLDS), seed)
    if isinstance(cv, float | str):
        raise InputError(f"cv must be a whole number, a splitter or a list of splits, not {cv!r}.")
    if hasattr(cv, "split"):
        cv = cv.split(np.empty((len(data.clock.slot), 0)), _strata(data), groups)
    masks = [(_as_mask(data, a), _as_mask(data, b)) for a, b in cv]
    _check(_labelled(data, masks), data.horizon)
    return split_rows(data, masks, seed)


def _strata(data: Dataset) -> np.ndarray | None:
    """For a stratified splitter, each given row's class. Rows without one form a further class."""
    if not isinstance(data.task, Classes):
        return None
    labels = np.where(data.labelled, data.targets.argmax(axis=1), -1)
    if data.task.pools:
        labels = labels[data.ends][data.recordings]
    return labels[data.clock.slot]


def split_rows(data: Dataset, cv: int | list[Masks], seed: int) -> Folds:
    if isinstance(cv, int):
        fold = _default_folds(data, min(cv, int(data.labelled.sum()) // 2), seed)
        splits = [((fold != k) & (fold >= 0), fold == k) for k in range(fold.max() + 1)]
    else:
        # Labels that fewer itself has left out, as in an outage, may have been all of a fold's.
        splits = _labelled(data, cv)
        splits = [split for split in splits if not _is_empty(*split)] or splits
    _check(splits, data.horizon)
    cell, plan = _into_cells(data, splits)
    folds = Folds(cell, plan, len(plan.cells), cv)
    for targets in data.label_groups if len(data.label_groups) > 1 else []:
        if not folds.within(data.known[:, targets[0]]).plan.splits:
            raise InputError(
                f"All labels of {data.task.targets[targets[0]].name!r} lie in one fold, so it "
                "can't be validated beside the other targets. Select for it by itself."
            )
    return folds


def _as_mask(data: Dataset, positions: Any) -> np.ndarray:
    mask = np.zeros(len(data.clock.slot), bool)
    try:
        mask[positions] = True
    except IndexError as error:
        raise InputError(f"cv names rows that X doesn't have: {error}.") from None
    return mask[data.clock.source]


def _labelled(data: Dataset, masks: list[Masks]) -> list[Masks]:
    splits = [(train & data.labelled, test & data.labelled) for train, test in masks]
    return [(_apart(data, train, test), test) for train, test in splits]


def _is_empty(train: np.ndarray, test: np.ndarray) -> bool:
    return bool(train.sum() < 2 or not test.any())


def _apart(data: Dataset, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Without the training rows whose labels lie among a validation row's, or the reverse."""
    tested, rows = np.flatnonzero(test), np.arange(len(data))
    if not data.horizon or not len(tested):
        return train
    after = np.searchsorted(tested, rows)
    for nearest in tested[np.maximum(after - 1, 0)], tested[np.minimum(after, len(tested) - 1)]:
        near = (np.abs(nearest - rows) <= data.horizon) & (nearest != rows)
        train = train & ~(near & (data.recordings[nearest] == data.recordings))
    return train


def _check(splits: list[Masks], horizon: int) -> None:
    if not splits:
        raise InputError("cv gave no splits. If it is a generator, it may be used up.")
    for k, (train, test) in enumerate(splits, 1):
        if horizon and _is_empty(train, test):
            raise InputError(
                f"A horizon of {horizon:,} rows is too long for this data: folds must lie that far "
                f"apart, which leaves fold {k} with nothing. Shorten the horizon, or add rows."
            )
        if _is_empty(train, test):
            raise InputError(
                f"The score of fold {k} is undefined: it has {train.sum()} rows with a target "
                f"to train on, and {test.sum()} to validate on."
            )
        if (train & test).any():
            raise InputError(f"Fold {k} of cv validates on rows that it trains on.")
    if np.sum([test for _, test in splits], axis=0).max() > 1:
        raise InputError("cv validates some rows twice. Use folds that don't overlap, as KFold's.")


def _into_cells(data: Dataset, splits: list[Masks]) -> tuple[np.ndarray, Plan]:
    rows = np.flatnonzero(data.labelled)
    code = np.zeros(len(rows), int)
    for train, test in splits:
        code = np.unique(3 * code + train[rows] + 2 * test[rows], return_inverse=True)[1]
    if any(np.ptp(code[train[rows]]) == 0 for train, _ in splits):
        # An outer fold needs two cells or more, to validate its own search.
        own = code  # each class is halved by itself, so that both halves have it
        if isinstance(data.task, Classes):
            own = code + len(rows) * data.targets[rows].argmax(axis=1)
            own = np.unique(own, return_inverse=True)[1]
        middles = np.array([np.median(rows[own == c]) for c in range(own.max() + 1)])
        later = rows > middles[own]
        if not later.any():
            later = rows > np.array([np.median(rows[code == c]) for c in code])
        code = np.unique(2 * code + later, return_inverse=True)[1]
    cell = np.full(len(data), -1)
    cell[rows] = code

    def cells(mask: np.ndarray) -> Cells:
        return tuple(np.flatnonzero(np.bincount(cell[mask])).tolist())

    plan = Plan(cells(data.labelled), tuple((cells(train), cells(test)) for train, test in splits))
    return cell, plan


def _default_folds(data: Dataset, count: int, seed: int) -> np.ndarray:
    """Each row's fold; -1 for rows without targets, and for a horizon's rows at fold edges."""
    rows = np.flatnonzero(data.labelled)
    recording = data.wholes[rows]
    sizes = np.unique(recording, return_counts=True)[1]
    own = _whole_recordings(sizes, count)
    if own is None and data.tabular and len(sizes) == 1:
        own = np.random.default_rng(seed).permutation(len(rows)) % count
    elif own is None:
        own = _blocks(sizes, count, reach=_REACH)
    if isinstance(data.task, Classes):
        own = _for_classes(data, own, count, seed)
    fold = np.full(len(data), -1)
    fold[rows] = own
    for edge in np.flatnonzero(
        (np.diff(own) != 0) & (np.diff(recording) == 0) & (data.horizon > 0)
    ):
        first = rows[edge + 1]  # targets of the rows just before it lie in the next fold
        near = (rows < first) & (rows >= first - data.horizon) & (recording == recording[edge])
        fold[rows[near]] = -1
    return fold


def _for_classes(data: Dataset, usual: np.ndarray, count: int, seed: int) -> np.ndarray:
    labels, recordings = data.targets[data.labelled].argmax(axis=1), data.wholes[data.labelled]
    if data.task.pools:
        return by_class(labels, recordings, count)
    if data.tabular and not recordings.any():
        order = np.random.default_rng(seed).permutation(len(labels))
        return by_class(labels[order], order, count)[np.argsort(order)]
    return with_every_class(usual, labels, recordings, count)


def _whole_recordings(sizes: np.ndarray, count: int) -> np.ndarray | None:
    """As many useful folds of whole recordings as there can be, up to `count`."""
    neighbours = _blocks(sizes, count, reach=np.inf)
    rows = np.bincount(neighbours, minlength=count)
    if rows.max() <= _UNEVEN * rows.min():
        return neighbours
    for folds in range(min(count, len(sizes)), 1, -1):
        packed, loads = np.empty(len(sizes), int), np.zeros(folds)
        for i in np.argsort(-sizes, kind="stable"):
            packed[i] = loads.argmin()
            loads[packed[i]] += sizes[i]
        if loads.min() >= max(_USEFUL * loads.mean(), FEWEST_ROWS / 2):
            return np.repeat(packed, sizes)
    return None


def _blocks(sizes: np.ndarray, count: int, reach: float) -> np.ndarray:
    """Equal blocks, with each cut moved to a recording's end within `reach` of a block."""
    ends = np.cumsum(sizes)
    cuts = np.arange(1, count) * ends[-1] // count
    nearest = ends[np.abs(ends - cuts[:, None]).argmin(axis=1)]
    cuts = np.where(np.abs(nearest - cuts) <= reach * ends[-1] / count, nearest, cuts)
    return np.searchsorted(cuts, np.arange(ends[-1]), side="right")

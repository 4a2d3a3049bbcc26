"""Folds in which training sees every class, with recordings kept whole where that allows.

Each function takes an entry for each labelled row, in time order.
"""

import numpy as np

# A fold may hold this share of a class, which leaves a quarter to learn it from.
_MOST = 0.75
# An outer fold's search needs a class in three folds: one held out, one to validate on and one to
# train on. Fewer folds are made if the classes that lack this have more than this share of rows.
_THIN = 0.2
_REACH = 0.35  # of a block: a cut moves this far to reach the end of a stretch


def stretches_of(labels: np.ndarray, recordings: np.ndarray) -> np.ndarray:
    """Numbers the runs of one class within a recording."""
    return (
        np.cumsum((np.diff(labels, prepend=-1) != 0) | (np.diff(recordings, prepend=-1) != 0)) - 1
    )


def with_every_class(
    usual: np.ndarray, labels: np.ndarray, recordings: np.ndarray, count: int
) -> np.ndarray:
    """Each row's fold: the `usual` one, else by whole recordings, else by blocks of each class."""
    if _serves(usual, labels):
        return usual
    recordings = np.unique(recordings, return_inverse=True)[1]
    held = _counts(recordings, labels)
    for folds in range(min(count, len(held)), 1, -1):
        if _serves(own := _packed(held, folds)[recordings], labels):
            return own
    return by_class(labels, stretches_of(labels, recordings), count)


def by_class(labels: np.ndarray, stretches: np.ndarray, count: int) -> np.ndarray:
    """Each class's rows in equal blocks, whose cuts move to the end of a stretch if one is near."""
    fold = np.zeros(len(labels), int)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        ends = np.flatnonzero(np.diff(stretches[rows], append=-1)) + 1
        cuts = np.arange(1, count) * len(rows) / count
        nearest = ends[np.abs(ends - cuts[:, None]).argmin(axis=1)]
        near = np.abs(nearest - cuts) <= _REACH * len(rows) / count
        cuts = np.where(near, nearest, cuts)
        blocks = np.searchsorted(cuts, np.arange(len(rows)), side="right")
        # Classes of a few rows take turns, or the last fold might get none of them.
        fold[rows] = (blocks + label * (len(rows) < count)) % count
    return np.unique(fold, return_inverse=True)[1]


def _counts(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Of the rows, by group and class. A class of one row, which no folds can serve, has none."""
    counts = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(counts, (groups, labels), 1)
    return counts[:, counts.sum(axis=0) > 1]


def _serves(fold: np.ndarray, labels: np.ndarray) -> bool:
    counts = _counts(fold, labels)
    sizes = counts.sum(axis=0)
    thin = np.count_nonzero(counts, axis=0) < min(len(counts), 3)
    used = len(counts) > 1 and counts.sum(axis=1).all()
    return bool(used and (counts <= _MOST * sizes).all() and sizes[thin].sum() <= _THIN * len(fold))


def _packed(held: np.ndarray, count: int) -> np.ndarray:
    """Each recording's fold. Those with most of a class go first, to where it is scarcest."""
    shares = held / held.sum(axis=0)
    fold, loads = np.empty(len(held), int), np.zeros((count, held.shape[1]))
    for i in np.argsort(-shares.max(axis=1), kind="stable"):
        fold[i] = np.argmin(loads @ (shares[i] + 1e-9))
        loads[fold[i]] += shares[i]
    return fold

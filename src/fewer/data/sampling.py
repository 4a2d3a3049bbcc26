"""A sample of the rows, for work that need not see them all."""

import numpy as np

from fewer.data.dataset import Dataset
from fewer.data.folds import FOLDS

_STRETCHES = 8


def sample_rows(
    data: Dataset, mask: np.ndarray, delay: int = 0, count: int = 2048
) -> tuple[np.ndarray, np.ndarray]:
    """`count` rows in unbroken stretches, spread over `mask`, and which of them start one.

    They are long enough for most of their rows to see a reading that is `delay` rows old.
    """
    marked = np.flatnonzero(mask)
    if data.tabular:
        rows = marked[:: -(-len(marked) // count)]
        return rows, np.arange(len(rows)) == 0
    if data.task.pools:  # whole recordings
        picked = np.unique(data.recordings[marked])
        every = 1 + np.isin(data.recordings, picked).sum() // (2 * count)
        picked = picked[:: min(every, max(len(picked) // _STRETCHES, 1))]
        rows = np.flatnonzero(np.isin(data.recordings, picked))
        return rows, data.starts[rows]
    firsts = marked[np.arange(_STRETCHES) * len(marked) // _STRETCHES]
    stretch = np.arange(max(count // _STRETCHES, 4 * delay))
    rows = np.unique(np.minimum(firsts[:, None] + stretch, marked[-1]))
    return rows, starts_among(data, rows)


def in_stretches(rows: np.ndarray, most: int) -> np.ndarray:
    """All rows from the first to the last of `rows`, or `most` of them in a few stretches."""
    if rows[-1] - rows[0] < most:
        return np.arange(rows[0], rows[-1] + 1)
    length = most // FOLDS  # so that each fold has about one
    middles = rows[(2 * np.arange(FOLDS) + 1) * len(rows) // (2 * FOLDS)]
    return np.unique(np.clip(middles[:, None] + np.arange(length) - length // 2, 0, rows[-1]))


def starts_among(data: Dataset, rows: np.ndarray) -> np.ndarray:
    return data.starts[rows] | (np.diff(rows, prepend=-2) > 1)

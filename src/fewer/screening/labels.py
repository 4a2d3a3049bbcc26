"""The targets, grouped by the rows on which they are known, so that each uses all its labels."""

from typing import NamedTuple

import numpy as np

from fewer.data.dataset import Dataset
from fewer.data.labels import FEWEST_ROWS, same_rows
from fewer.screening.timeline import Timeline, standardise


class Labels(NamedTuple):
    known: Timeline
    targets: np.ndarray  # standardised, with a row for each row of `known`


def group_labels(data: Dataset, rows: np.ndarray) -> list[Labels]:
    """Reads the targets on the mask `rows` alone, and leaves out those with too few there."""
    whole, known = Timeline.of(data.starts), data.known & rows[:, None]
    return [
        Labels(whole.take(mask), standardise(data.targets[mask][:, group]))
        for group in same_rows(known)
        if (mask := known[:, group[0]]).sum() >= FEWEST_ROWS
    ]

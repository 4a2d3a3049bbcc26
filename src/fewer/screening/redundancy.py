"""Which inputs are near copies of each other."""

import numpy as np

from fewer.data.dataset import Dataset
from fewer.screening.chance import span
from fewer.screening.timeline import Timeline, standardise

REDUNDANT = 0.9  # the share of variance in common; a correlation of 0.95, the usual cut


def _overlap(data: Dataset, centred: np.ndarray) -> np.ndarray:
    """Squared correlations between inputs. For categories, the mean squared canonical one."""
    bases = [span(centred[:, source.channels]) for source in data.inputs]
    ranks = np.array([basis.shape[1] for basis in bases])
    stacked, owners = np.hstack(bases), np.repeat(np.eye(len(bases)), ranks, axis=0)
    larger = np.maximum.outer(ranks, ranks)
    shared = owners.T @ (stacked.T @ stacked) ** 2 @ owners
    return np.where(larger > 0, shared / np.maximum(larger, 1), 1.0)


def likeness(data: Dataset) -> np.ndarray:
    """The share of variance that each two inputs have in common, unless it is just a trend."""
    values = standardise(data.values)
    overlap = _overlap(data, values)
    if data.tabular:
        return overlap
    # The root asks less of the detrended series, in which the sensors' noise weighs more.
    return np.minimum(overlap, np.sqrt(_overlap(data, Timeline.of(data.starts).detrend(values))))


def redundant_groups(data: Dataset) -> list[list[int]]:
    """Groups in which every two inputs are alike, so that no chain joins unlike ones."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(data.inputs) < 2:
        return []
    distances = (1 - likeness(data)).clip(0)[np.triu_indices(len(data.inputs), 1)]
    labels = fcluster(linkage(distances, "complete"), 1 - REDUNDANT, "distance")
    groups = (np.flatnonzero(labels == label).tolist() for label in np.unique(labels))
    return sorted(group for group in groups if len(group) > 1)

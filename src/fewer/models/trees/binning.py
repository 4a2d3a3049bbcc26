"""Each term's thresholds, and for each row how many of them the term exceeds."""

import numpy as np

from fewer.jit import kernel

# Of a term's SD. It is a thousand times a float's rounding of the term, and holds few rows.
RAMP = 1 / 256


@kernel
def find_thresholds(ordered: np.ndarray, ramps: np.ndarray, most: int) -> np.ndarray:
    """From a row of sorted values for each term, up to `most` thresholds, and then infinities.

    Each lies in the widest gap within an equal share of the values. So a switch gets its one
    threshold however seldom it is on, and no pile of equal values sits on a ramp.
    """
    terms, count = ordered.shape
    thresholds = np.full((terms, most), np.inf)
    for term in range(terms):
        values, found = ordered[term], 0
        for share in range(most):
            best, middle = 0.0, 0.0
            for i in range(max(share * count // most, 1), (share + 1) * count // most):
                gap = values[i] - values[i - 1]
                # Gaps are always wide at the very ends, where they would part too few rows.
                worth = gap * min(i, count - i, count // most + 1) ** 2
                if gap > ramps[term] / 2 and worth > best:
                    best, middle = worth, values[i] - gap / 2
            if best > 0:
                thresholds[term, found] = middle
                found += 1
    return thresholds


@kernel
def to_bins(values: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Both `values` and the result have a row per term."""
    bins = np.zeros(values.shape, np.uint8)
    for term in range(len(values)):
        own, counted = values[term], bins[term]
        for threshold in thresholds[term]:
            for t in range(len(own) if threshold < np.inf else 0):
                counted[t] += np.uint8(own[t] > threshold)
    return bins


def to_bits(bins: np.ndarray, most: int) -> np.ndarray:
    """For each term and threshold, a bit for each row that is above it. Rows fill whole words."""
    above = [np.packbits(bins > k, axis=1, bitorder="little") for k in range(most)]
    return np.stack(above, axis=1).view(np.uint64)

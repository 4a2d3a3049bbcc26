"""Ridge solves by a Cholesky kernel, since LAPACK mostly packs and copies at a readout's sizes."""

import numpy as np

from fewer.jit import kernel
from fewer.linalg.lanes import LANES, load, store, total, zeros

_TALL = 6  # rows factored together: with these sums, 16 vector registers are still enough
_WIDE = LANES // 2


@kernel
def solve_ridges(moments: np.ndarray, cells: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """The weights fitted on `cells`, for each row of `penalties` added to the diagonal.

    The intercept has no penalty, and a feature that depends on those before it gets no weight.
    """
    size, columns = penalties.shape[1] + 1, moments.shape[1]
    stride = (columns // _WIDE + 2 | 1) * _WIDE  # an odd number of cache lines spreads rows well
    sums, x = np.zeros((size, stride)), np.zeros(stride)
    for cell in cells:
        for i in range(size):
            row, own = sums[i, i:], moments[cell, i, i:]
            for j in range(columns - i):
                row[j] += own[j]
    upper = np.zeros((size + _TALL, stride))  # the factor, then the targets solved through it
    weights = np.zeros((len(penalties), size, columns - size))
    for r in range(len(penalties)):
        for top in range(0, size, _TALL):
            for j in range(top - top % _WIDE, columns, _WIDE):
                _sum_earlier_rows(upper, top, j)
            for i in range(top, min(top + _TALL, size)):
                pivot = sums[i, i] - upper[i, i] + (penalties[r, i] if i < size - 1 else 0.0)
                for k in range(top, i):
                    pivot -= upper[k, i] ** 2
                scale = 1 / np.sqrt(pivot) if pivot > 1e-15 * sums[i, i] else 0.0
                for j in range(i - i % _WIDE, columns, _WIDE):
                    lanes = load(sums, i * stride + j) - load(upper, i * stride + j)
                    for k in range(top, i):
                        lanes = lanes - upper[k, i] * load(upper, k * stride + j)
                    store(upper, i * stride + j, scale * lanes)
                upper[i, i] = scale  # the inverse, for the way back
        for target in range(columns - size):
            for i in range(size - 1, -1, -1):
                lanes = zeros(upper)
                for j in range(i + 1, size, _WIDE):
                    lanes = lanes + load(upper, i * stride + j) * load(x, j)
                x[i] = (upper[i, size + target] - total(lanes)) * upper[i, i]
                weights[r, i, target] = x[i]
    return weights


@kernel
def _sum_earlier_rows(upper: np.ndarray, top: int, j: int) -> None:
    """Fills the tile at (top, j) with what the rows above it already explain."""
    stride = upper.shape[1]
    a = b = c = d = e = f = zeros(upper)
    for k in range(top):
        row, lanes = upper[k, top:], load(upper, k * stride + j)
        a, b, c = a + row[0] * lanes, b + row[1] * lanes, c + row[2] * lanes
        d, e, f = d + row[3] * lanes, e + row[4] * lanes, f + row[5] * lanes
    for k, explained in enumerate((a, b, c, d, e, f)):
        store(upper, (top + k) * stride + j, explained)

"""One model's least squares: weighted sums, the weights they give, and stepwise moves.

Column 0 is the target and column j is term j - 1. `sums` is the lower triangle of their centred
products, row after row, so that more terms only lengthen it. Weights are solved afresh from
the sums, so no inverse is carried along that could wind up.
"""

import numpy as np

from fewer.jit import kernel

NEW = 1e-9  # the least share of a term's variance that the others must leave, for it to come
LOST = 1e-11  # and the share under which it goes
EXACT = 1e-12  # a residual under this share of the target's variance is rounding
TIE = 1e-6  # a later move must be this much better, so rounding never picks between equals


@kernel
def absorb(
    sums: np.ndarray, means: np.ndarray, row: np.ndarray, keep: float, old: float, new: float
) -> None:
    """Fade the sums by `keep`, which leaves them the weight `old`, and add `row` at `new`."""
    offsets = np.zeros(len(row))
    share = new / (old + new)
    start = 0
    for i in range(len(row)):
        if np.isfinite(row[i]):  # an undefined term counts as its mean
            if np.isnan(means[i]):
                means[i] = row[i]
            offset = row[i] - means[i]
            if abs(offset) > 1e-13 * abs(row[i]):  # or a constant would vary by its rounding
                offsets[i] = offset
                means[i] += share * offset
        scaled, line = old * share * offsets[i], sums[start : start + i + 1]
        for j in range(i + 1):
            line[j] = keep * line[j] + scaled * offsets[j]
        start += i + 1


@kernel
def _at(i: int, j: int) -> int:
    return max(i, j) * (max(i, j) + 1) // 2 + min(i, j)


@kernel
def solve(sums: np.ndarray, chosen: np.ndarray, size: int, weights: np.ndarray) -> int:
    """Fit the first `size` chosen terms by Cholesky. Returns their number, less the redundant."""
    factor = np.empty((size, size))  # its diagonal holds reciprocals
    i = 0
    while i < size:
        left = square = sums[_at(chosen[i], chosen[i])]
        shared = sums[_at(chosen[i], 0)]
        for j in range(i):
            total = sums[_at(chosen[i], chosen[j])]
            for k in range(j):
                total -= factor[i, k] * factor[j, k]
            factor[i, j] = total * factor[j, j]
            left -= factor[i, j] ** 2
            shared -= factor[i, j] * weights[j]
        if left > LOST * square + 1e-290:
            factor[i, i] = 1 / np.sqrt(left)
            weights[i] = shared * factor[i, i]
            i += 1
        else:
            size -= 1
            chosen[i] = chosen[size]
    for i in range(size - 1, -1, -1):
        weights[i] *= factor[i, i]
        for j in range(i):
            weights[j] -= factor[i, j] * weights[i]
    return size


@kernel
def _sweep(
    sums: np.ndarray, chosen: np.ndarray, table: np.ndarray, left: np.ndarray, shared: np.ndarray
) -> None:
    """Regress every column on the chosen ones, by Gauss-Jordan elimination.

    `table` gets a row per chosen term: its weight in each regression, then its row of the
    inverse. `left` gets each residual's square, and `shared` its product with the target's.
    """
    size, width = len(chosen), len(left)
    for j in range(width):
        left[j], shared[j] = sums[_at(j, j)], sums[_at(j, 0)]
    for i in range(size):
        column = chosen[i]
        for j in range(width):
            table[i, j] = sums[_at(column, j)]
        table[i, width + i] = 1.0
    for i in range(size):
        inverse, target = 1 / table[i, chosen[i]], table[i, 0]
        for j in range(width):
            left[j] -= table[i, j] * inverse * table[i, j]
            shared[j] -= table[i, j] * inverse * target
        for j in range(width + size):
            table[i, j] *= inverse
        for k in range(size):
            if k != i:
                factor = table[k, chosen[i]]
                for j in range(width + size):
                    table[k, j] -= factor * table[i, j]


@kernel
def move(
    sums: np.ndarray, chosen: np.ndarray, size: int, rows: float, bar: float, fees: np.ndarray
) -> int:
    """Make the best addition, removal or swap, if any is worth it. Returns the new size.

    The evidence for a move is rows * log(old RSS / new RSS), less the fee of a term that comes.
    Adding takes `bar`, a term stays while it is worth half of that, and a swap takes a quarter.
    """
    width = len(fees)
    table, left, shared = np.zeros((size + 1, width + size)), np.empty(width), np.empty(width)
    floor = EXACT * sums[0]
    if not floor > 0:
        return 0
    _sweep(sums, chosen[:size], table, left, shared)
    least = np.empty(width)
    for j in range(width):
        least[j] = NEW * sums[_at(j, j)] + 1e-280
    for i in range(size):
        least[chosen[i]] = np.inf
    rss = max(left[0], floor)
    best, goes, comes = 0.0, -1, 0
    alone, without, price = 0.0, rss, bar
    # Term i goes. At -1 none does, and the table's last row is zero.
    for i in range(-1 if size < len(chosen) else 0, size):
        if i >= 0:
            alone = 1 / table[i, width + i]
            without, price = rss + table[i, 0] * alone * table[i, 0], bar / 4 - fees[chosen[i]] / 2
            gain = bar / 2 + fees[chosen[i]] / 2 - rows * np.log(without / rss)
            if gain > best + TIE:
                best, goes, comes = gain, i, 0
        needed = without - rss * np.exp(-(best + price) / rows)  # spares most terms a logarithm
        for j in range(1, width):
            square = left[j] + table[i, j] * alone * table[i, j]
            product = shared[j] + table[i, j] * alone * table[i, 0]
            if square > least[j] and product / square * product > needed:
                after = max(without - product / square * product, floor)
                gain = rows * np.log(rss / after) - price - fees[j]
                if gain > best + TIE:
                    best, goes, comes = gain, i, j
    if comes and goes < 0:
        chosen[size] = comes
        return size + 1
    if goes >= 0:
        chosen[goes] = comes if comes else chosen[size - 1]
    return size - 1 if goes >= 0 and not comes else size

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
def _sweep(
    sums: np.ndarray, chosen: np.ndarray, table: np.ndarray, left: np.ndarray, shared: np.ndarray
) -> int:
    """Regress the first len(left) columns on the chosen ones, by Gauss-Jordan elimination.

    `table` gets a row per chosen term: its weight in each regression, then its row of the
    inverse. `left` gets each residual's square, and `shared` its product with the target's.
    Returns the place of a chosen term that the others make redundant, or -1.
    """
    size, width = len(chosen), len(left)
    for j in range(width):
        left[j], shared[j] = sums[_at(j, j)], sums[_at(j, 0)]
    for i in range(size):
        for j in range(width + size):
            table[i, j] = sums[_at(chosen[i], j if j < width else chosen[j - width])]
    for i in range(size):
        line = table[i]
        if not line[width + i] > LOST * sums[_at(chosen[i], chosen[i])] + 1e-290:
            return i
        inverse, target = 1 / line[width + i], line[0]
        for j in range(width):
            left[j] -= line[j] * inverse * line[j]
            shared[j] -= line[j] * inverse * target
        line[width + i] = 1.0
        for j in range(width + size):
            line[j] *= inverse
        for k in range(size):
            if k != i:
                other, factor = table[k], table[k, width + i]
                other[width + i] = 0.0
                for j in range(width + size):
                    other[j] -= factor * line[j]
    return -1


@kernel
def solve(sums: np.ndarray, chosen: np.ndarray, size: int, weights: np.ndarray) -> int:
    """Fit the first `size` chosen terms, and return their number, less any that are redundant."""
    table, left, shared = np.empty((size, size + 1)), np.empty(1), np.empty(1)
    while True:
        lost = _sweep(sums, chosen[:size], table, left, shared)
        if lost < 0:
            break
        size -= 1
        chosen[lost] = chosen[size]
    for i in range(size):
        weights[i] = table[i, 0]
    return size


@kernel
def move(
    sums: np.ndarray, chosen: np.ndarray, size: int, rows: float, bar: float, fees: np.ndarray
) -> int:
    """Make the best addition, removal or swap, if any is worth it. Returns the new size.

    The evidence for a move is rows * log(old RSS / new RSS), less the fee of a term that comes.
    Adding takes `bar`, a term stays while it is worth half of that, and a swap takes a quarter.
    """
    width = len(fees)
    table, left, shared = np.empty((size, width + size)), np.empty(width), np.empty(width)
    floor = EXACT * sums[0]
    if not floor > 0:
        return 0
    if _sweep(sums, chosen[:size], table, left, shared) >= 0:
        return size
    least = np.empty(width)
    for j in range(width):
        least[j] = NEW * sums[_at(j, j)] + 1e-280
    for i in range(size):
        least[chosen[i]] = np.inf
    rss = max(left[0], floor)
    best, goes, comes = 0.0, -1, 0
    loads, alone, without, price = np.zeros(width), 0.0, rss, bar
    for i in range(-1 if size < len(chosen) else 0, size):  # term i goes; at -1, none does
        if i >= 0:
            loads, alone = table[i], 1 / table[i, width + i]
            without, price = rss + loads[0] * alone * loads[0], bar / 4 - fees[chosen[i]] / 2
            gain = bar / 2 + fees[chosen[i]] / 2 - rows * np.log(without / rss)
            if gain > best + TIE:
                best, goes, comes = gain, i, 0
        needed = rss * np.exp(-(best + TIE + price) / rows)  # spares most candidates a logarithm
        for j in range(1, width):
            square = left[j] + loads[j] * alone * loads[j]
            product = shared[j] + loads[j] * alone * loads[0]
            after = max(without - product / square * product, floor)
            if after < needed and square > least[j]:
                gain = rows * np.log(rss / after) - price - fees[j]
                if gain > best + TIE:
                    best, goes, comes = gain, i, j
    if comes and goes < 0:
        chosen[size] = comes
        return size + 1
    if goes >= 0:
        chosen[goes] = comes if comes else chosen[size - 1]
    return size - 1 if goes >= 0 and not comes else size

"""Branch and bound for least squares.

A node has fixed inputs, which all subsets below it keep, and free ones. Its k-th child drops the
k-th most needed free input and fixes those before it. Dropping several inputs costs at least as
much as any one of them, and at least a known share of the sum. A child is skipped if, by these
bounds, nothing below it can beat the best subset yet found at its price.
"""

import numpy as np

from fewer.data.dataset import Subset
from fewer.jit import kernel
from fewer.search.constraints import Constraints
from fewer.workers import stopping

_JITTER = 1e-10  # keeps the Gram matrix of dependent columns invertible


def branch_and_bound(
    gram: np.ndarray, cross: np.ndarray, widths: dict[int, int], limits: Constraints
) -> list[Subset]:
    """The allowed subsets with the least residual for their price, cheapest first.

    `widths` says how many of the sums' columns, in order, each input has.
    """
    inputs, edges = np.array(list(widths)), np.cumsum([0, *widths.values()])
    inverse = np.linalg.inv(gram + _JITTER * gram.diagonal().max() * np.eye(len(gram)))
    free = np.flatnonzero([i not in limits.keep for i in widths])
    found = _search(
        np.hstack([inverse, inverse @ cross.T]), edges, free, limits.prices[inputs],
        limits.budget * (1 + 1e-12), max(limits.fewest, 1), limits.most, stopping.flag(),
    )  # fmt: skip
    stopping.check()
    return [frozenset(inputs[row[2:] > 0].tolist()) for row in found]


@kernel
def _search(
    root: np.ndarray,
    edges: np.ndarray,
    root_free: np.ndarray,
    prices: np.ndarray,
    budget: float,
    fewest: int,
    most: int,
    stopped: np.ndarray,
) -> np.ndarray:
    """Rows of (price, residual above the root's, whether each input is in), by price."""
    count, cheapest = len(prices), prices.min()
    depth = min(most, count) + 2  # a node's first child, visited last, takes its place
    fits = np.empty((depth + 1, *root.shape))  # the inverse Gram matrix, then the weights
    nodes = np.ones((depth, 2 + count))  # laid out as the result is
    free, sizes = np.empty((depth, count), np.int64), np.empty((depth, 3), np.int64)
    harms, shares = np.empty((depth, count)), np.empty(depth)
    live, best = np.empty(len(root), np.int64), np.empty((0, 2 + count))
    fits[0], free[0, : len(root_free)], nodes[0, 0], nodes[0, 1] = root, root_free, prices.sum(), 0
    if fewest <= count <= most and nodes[0, 0] <= budget:
        best = nodes[:1].copy()
    level, fixed, left, fresh = 0, count - len(root_free), len(root_free), True
    while level >= 0 and not stopped[0]:
        price, rss = nodes[level, 0], nodes[level, 1]
        if fresh:
            shares[level] = _rank(fits, level, edges, free[level, :left], harms[level], live)
            for k in range(left if fewest <= fixed + left - 1 <= most else 0):
                less, worse = price - prices[free[level, k]], rss + harms[level, k]
                if less <= budget and worse < _bound(best, less):
                    best = _inserted(best, nodes[level], free[level, k], less, worse)
            k = min(left - 2, most - fixed)
        else:
            fixed, left, k = sizes[level, 0], sizes[level, 1], sizes[level, 2] - 1
        fresh = False
        while k >= 0 and not fresh:
            least, harm, summed = price, harms[level, k], harms[level, k]
            for i in free[level, k:left]:
                least -= prices[i]
            for staying in range(left - k - 2, -1, -1):
                summed += harms[level, k + 1 + staying]
                cost, worse = least + staying * cheapest, rss + max(harm, shares[level] * summed)
                if fixed + k + staying <= most and cost <= budget and worse < _bound(best, cost):
                    fresh = True
                    break
            k -= not fresh
        if not fresh:
            level -= 1
            continue
        sizes[level, 0], sizes[level, 1], sizes[level, 2] = fixed, left, k
        child, dropped = level + (k > 0), free[level, k]
        own, used = edges[dropped + 1] - edges[dropped], _list(free[level, k:left], edges, live)
        rss += _drop(fits, level, child, live, own, used - own)
        for i in range(count):
            nodes[child, 2 + i] = nodes[level, 2 + i] * (i != dropped)
        nodes[child, 0], nodes[child, 1] = price - prices[dropped], rss
        fixed, left = fixed + k, left - k - 1
        for place in range(left):
            free[child, place] = free[level, k + 1 + place]
        level = child
    return best


@kernel
def _list(inputs: np.ndarray, edges: np.ndarray, columns: np.ndarray) -> int:
    """Lists the inputs' columns, and says how many they are."""
    used = 0
    for i in inputs:
        for c in range(edges[i], edges[i + 1]):
            columns[used], used = c, used + 1
    return used


@kernel
def _rank(
    fits: np.ndarray,
    level: int,
    edges: np.ndarray,
    free: np.ndarray,
    harms: np.ndarray,
    live: np.ndarray,
) -> float:
    """Sorts `free` by harm, the greatest first. Gives the share of summed harms that is certain.

    Dropping columns with weights w and inverse Gram matrix A costs the most of 2w'x - x'Ax over
    all x. Where x has the signs of w, only the links in A that agree with them can add to x'Ax.
    """
    used, share, first = _list(free, edges, live), 1.0, 0
    for k in range(len(free)):
        i, place, certain = free[k], k, 0.0
        own = edges[i + 1] - edges[i]
        harm = _drop(fits, level, len(fits) - 1, live[first:], own, 0)
        for c in range(edges[i], edges[i + 1]):
            for target in range(fits.shape[1], fits.shape[2]):
                weight, radius = fits[level, c, target], 0.0
                for b in range(used):
                    link = fits[level, c, live[b]]
                    radius += abs(link) * (link * weight * fits[level, live[b], target] >= 0)
                certain += weight**2 / radius
        share, first = certain / harm if certain < share * harm else share, first + own
        while place and harms[place - 1] < harm:
            harms[place], free[place], place = harms[place - 1], free[place - 1], place - 1
        harms[place], free[place] = harm, i
    return share


@kernel
def _drop(fits: np.ndarray, old: int, new: int, live: np.ndarray, going: int, rest: int) -> float:
    """What dropping the first `going` live columns costs. The `rest` get their fit in `new`."""
    harm, width, end = 0.0, fits.shape[1], going + rest
    for first in range(going):
        c = live[first]
        scale = 1 / fits[old, c, c]
        for target in range(width, fits.shape[2]):
            harm += max(fits[old, c, target] ** 2 * scale, 0)
        for a in range(first + 1, end):
            row = live[a]
            share = fits[old, c, row] * scale
            for b in range(first + 1, end):
                fits[new, row, live[b]] = fits[old, row, live[b]] - share * fits[old, c, live[b]]
            for target in range(width, fits.shape[2]):
                fits[new, row, target] = fits[old, row, target] - share * fits[old, c, target]
        old = new
    return harm


@kernel
def _bound(best: np.ndarray, price: float) -> float:
    """The least residual found at this price or below."""
    low, high = 0, len(best)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if best[middle, 0] <= price + 1e-9 else (low, middle)
    return best[low - 1, 1] if low else np.inf


@kernel
def _inserted(
    best: np.ndarray, node: np.ndarray, dropped: int, price: float, rss: float
) -> np.ndarray:
    """With the node less one input, and without the rows that this beats."""
    before = after = 0
    for row in best:
        before += row[0] < price - 1e-9
        after += row[0] > price + 1e-9 and row[1] < rss
    new = np.empty((before + 1 + after, len(node)))
    for k in range(len(new)):
        source = node if k == before else best[k if k < before else k - len(new)]
        for i in range(len(node)):
            new[k, i] = source[i]
    new[before, 0], new[before, 1], new[before, 2 + dropped] = price, rss, 0
    return new

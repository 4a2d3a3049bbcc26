"""Gradient boosting of extremely randomised trees, by counting bits.

A leaf is a set of rows, and so is one side of a threshold: both are a bit for each row. The
residuals are rounded to four bits, and each of those makes a set too. A split's gain then takes
five AND-and-count passes over rows/64 words, where a histogram would touch every row. The values
of the leaves come from the exact residuals.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from fewer.jit import kernel, lean_kernel

WORD = 64  # rows
_LEVELS = 15  # the greatest residual that four bits hold
_REACH = 3.0  # residuals are clipped at this many times their RMS, to choose splits
_TILE = 512


@intrinsic
def _ones(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


@kernel
def boost(
    above: np.ndarray,
    bins: np.ndarray,
    counts: np.ndarray,
    real: np.ndarray,
    residuals: np.ndarray,
    trees: int,
    leaves: int,
    rate: float,
    tried: int,
    fewest: int,
    dice: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each tree's splits, as (parent leaf, term, threshold's number), and its leaves' values.

    `counts` says how many thresholds each term has, and `real` which rows aren't padding.
    `residuals` has a row per score, and is used up. Each node tries `tried` random splits that
    leave `fewest` rows or more on each side. `dice` are random numbers from 0 to 1.
    """
    (scores, rows), words = residuals.shape, above.shape[2]
    splits, values = np.zeros((trees, leaves - 1, 3), np.int64), np.zeros((trees, leaves, scores))
    members, planes = np.zeros((leaves, words), np.uint64), np.zeros((4, words), np.uint64)
    within, best = np.zeros((5, words), np.uint64), np.zeros((leaves, 3))
    leaf_of, levels = np.zeros(rows, np.uint8), np.zeros(rows, np.uint8)
    everyone, roll = np.zeros((4, words), np.uint64), 0
    _pack(real, everyone)
    for tree in range(trees):
        roll = (roll + 7) % (len(dice) - rows)
        _round(residuals, real, dice[roll : roll + rows], dice[roll], levels)
        _pack(levels, planes)
        for w in range(words):
            members[0, w] = everyone[0, w]
        for s in range(leaves - 1):
            # The two leaves that the last split made have no best split yet.
            for leaf in (s, splits[tree, s - 1, 0] if s else -1):
                if leaf >= 0:
                    roll = (roll + 2 * tried) % (len(dice) - 2 * tried)
                    own = dice[roll : roll + 2 * tried]
                    _search(above, counts, members[leaf], planes, within, fewest, own, best[leaf])
            parent = 0
            for leaf in range(s + 1):
                parent = leaf if best[leaf, 0] > best[parent, 0] else parent
            term, cut = int(best[parent, 1]), int(best[parent, 2])
            splits[tree, s, 0], splits[tree, s, 1], splits[tree, s, 2] = parent, term, cut
            for w in range(words):
                members[s + 1, w] = members[parent, w] & above[term, cut, w]
                members[parent, w] &= ~above[term, cut, w]
        _route(bins, 0, splits[tree], leaf_of)
        _fit_leaves(leaf_of, real, members, residuals, rate, values[tree])
    return splits, values


@kernel
def _round(
    residuals: np.ndarray, real: np.ndarray, dice: np.ndarray, die: float, levels: np.ndarray
) -> None:
    """A tree's splits serve one score, drawn by its squared error. Rounding is unbiased."""
    squares, left = np.zeros(len(residuals)), 0.0
    for k in range(len(residuals)):
        total = 0.0
        for t in range(0, len(real), 4):
            total += residuals[k, t] ** 2 * real[t]
        squares[k] = total
        left += die * squares[k]
    k = 0
    while k < len(squares) - 1 and left > squares[k]:
        k, left = k + 1, left - squares[k]
    own = residuals[k]
    factor = np.float32(_LEVELS / 2 / (_REACH * np.sqrt(4 * squares[k] / len(real)) + 1e-30))
    for t in range(len(real)):
        level = own[t] * factor + np.float32(_LEVELS / 2) + dice[t]
        levels[t] = np.uint8(np.int32(min(max(level, np.float32(0)), np.float32(_LEVELS))))


@kernel
def _pack(levels: np.ndarray, planes: np.ndarray) -> None:
    """Bit b of each byte goes to plane b. One multiplication gathers it from eight bytes."""
    eights = levels.view(np.uint64)
    for b in range(4):
        packed = planes[b].view(np.uint8)
        for i in range(len(eights)):
            lowest = (eights[i] >> np.uint64(b)) & np.uint64(0x0101010101010101)
            packed[i] = np.uint8((lowest * np.uint64(0x0102040810204080)) >> np.uint64(56))


@lean_kernel
def _search(
    above: np.ndarray,
    counts: np.ndarray,
    members: np.ndarray,
    planes: np.ndarray,
    within: np.ndarray,
    fewest: int,
    dice: np.ndarray,
    best: np.ndarray,
) -> None:
    """Fills `best` with the gain, term and threshold of the best of some random splits."""
    words, size, total = len(members), 0, 0
    a, b, c, d = within[0], within[1], within[2], within[3]
    for w in range(words):
        a[w], b[w] = members[w] & planes[0, w], members[w] & planes[1, w]
        c[w], d[w] = members[w] & planes[2, w], members[w] & planes[3, w]
    for w in range(words):
        size += _ones(members[w])
        total += _ones(a[w]) + 2 * _ones(b[w]) + 4 * _ones(c[w]) + 8 * _ones(d[w])
    best[0], best[1], best[2] = 0.0, 0, above.shape[1] - 1  # no row is above the last threshold
    for i in range(0, len(dice) if size >= 2 * fewest else 0, 2):
        term = int(dice[i] * len(counts))
        cut = int(dice[i + 1] * counts[term])
        side, n, moved = above[term, cut], 0, 0
        for w in range(words):
            x = side[w]
            n += _ones(x & members[w])
            moved += _ones(x & a[w]) + 2 * _ones(x & b[w]) + 4 * _ones(x & c[w])
            moved += 8 * _ones(x & d[w])
        if fewest <= n <= size - fewest:
            gain = (moved - total * n / size) ** 2 * size / (n * (size - n))
            if gain > best[0]:
                best[0], best[1], best[2] = gain, term, cut


@lean_kernel
def _route(bins: np.ndarray, first: int, splits: np.ndarray, leaf_of: np.ndarray) -> None:
    """The leaf of each row from `first` on."""
    for t in range(len(leaf_of)):
        leaf_of[t] = 0
    for s in range(len(splits)):
        parent, cut, new = np.uint8(splits[s, 0]), np.uint8(splits[s, 2]), np.uint8(s + 1)
        own = bins[splits[s, 1], first : first + len(leaf_of)]
        for t in range(len(leaf_of)):
            leaf_of[t] = new if (leaf_of[t] == parent) & (own[t] > cut) else leaf_of[t]


@kernel
def _fit_leaves(
    leaf_of: np.ndarray,
    real: np.ndarray,
    members: np.ndarray,
    residuals: np.ndarray,
    rate: float,
    values: np.ndarray,
) -> None:
    # Neighbouring rows share a leaf, so four sums take turns rather than wait for each other.
    sums, steps = np.zeros((4, len(values)), np.float32), np.zeros(len(values), np.float32)
    for k in range(len(residuals)):
        own = residuals[k]
        for t in range(len(own)):
            sums[t & 3, leaf_of[t]] += own[t]
        for leaf in range(len(values)):
            size, total = 0, 0.0
            for word in members[leaf]:
                size += _ones(word)
            for turn in range(4):
                total, sums[turn, leaf] = total + sums[turn, leaf], 0
            values[leaf, k] = steps[leaf] = rate * total / max(size, 1)
        for t in range(len(own)):
            own[t] -= steps[leaf_of[t]] * np.float32(real[t])


@kernel
def score(
    bins: np.ndarray, first: int, last: int, splits: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """The sum of the trees on the rows from `first` up to `last`."""
    scores, leaf_of = np.zeros((last - first, values.shape[2])), np.zeros(_TILE, np.uint8)
    for top in range(first, last, _TILE):
        tile = leaf_of[: min(_TILE, last - top)]
        for tree in range(len(splits)):
            _route(bins, top, splits[tree], tile)
            for k in range(values.shape[2]):
                for t in range(len(tile)):
                    scores[top - first + t, k] += values[tree, tile[t], k]
    return scores

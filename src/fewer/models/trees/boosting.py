"""Gradient boosting of extremely randomised trees, by counting bits.

A leaf is a set of rows, and so is one side of a threshold: both are a bit for each row. The
residuals are rounded to four bits, and each of those makes a set too. A split's gain then takes
five AND-and-count passes over rows/64 words, where a histogram would touch every row. All nodes of
a tree choose among the same random cuts, so a leaf's counts are its parent's less its sibling's.
The values of the leaves come from the exact residuals.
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
    `residuals` has a row per score, and is used up. Each tree draws `tried` cuts, and a split
    leaves `fewest` rows or more on each side. `dice` are random numbers from 0 to 1.
    """
    (scores, rows), words = residuals.shape, above.shape[2]
    splits, values = np.zeros((trees, leaves - 1, 3), np.int64), np.zeros((trees, leaves, scores))
    members, planes = np.zeros((leaves, words), np.uint64), np.zeros((4, words), np.uint64)
    within, best = np.zeros((4, words), np.uint64), np.zeros((leaves, 2))
    leaf_of, levels = np.zeros(rows, np.uint8), np.zeros(rows, np.uint8)
    everyone, roll = np.zeros((4, words), np.uint64), 0
    _pack(real, everyone)
    # Each cut's term and threshold. No row is above the last cut, which stands for no split.
    cuts = np.zeros((tried + 1, 2), np.int64)
    cuts[tried, 1] = above.shape[1] - 1
    tallies = np.zeros((leaves, 2, tried + 1))
    for tree in range(trees):
        roll = (roll + 7) % (len(dice) - rows)
        _round(residuals, real, dice[roll : roll + rows], dice[roll], levels)
        _pack(levels, planes)
        roll = (roll + 2 * tried) % (len(dice) - 2 * tried)
        for i in range(tried):
            cuts[i, 0] = term = int(dice[roll + 2 * i] * len(counts))
            cuts[i, 1] = int(dice[roll + 2 * i + 1] * counts[term])
        for w in range(words):
            members[0, w] = everyone[0, w]
        parent = 0
        for s in range(leaves - 1):
            _tally(above, cuts, members[s], planes, within, tallies[s])
            for k in range(2 if s else 0):  # the last split took leaf s out of its parent
                for i in range(tried + 1):
                    tallies[parent, k, i] -= tallies[s, k, i]
            _choose(tallies[s], fewest, best[s])
            _choose(tallies[parent], fewest, best[parent])
            parent = 0
            for leaf in range(s + 1):
                parent = leaf if best[leaf, 0] > best[parent, 0] else parent
            term, cut = cuts[int(best[parent, 1])]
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
def _tally(
    above: np.ndarray,
    cuts: np.ndarray,
    members: np.ndarray,
    planes: np.ndarray,
    within: np.ndarray,
    tally: np.ndarray,
) -> None:
    """Counts the leaf's rows above each cut, and sums their levels. The last column has all."""
    words, tried = len(members), len(cuts) - 1
    a, b, c, d = within[0], within[1], within[2], within[3]
    for w in range(words):
        a[w], b[w] = members[w] & planes[0, w], members[w] & planes[1, w]
        c[w], d[w] = members[w] & planes[2, w], members[w] & planes[3, w]
    for i in range(tried + 1):
        side, n, moved = above[cuts[i, 0], cuts[i, 1]] if i < tried else members, 0, 0
        for w in range(words):
            x = side[w]
            n += _ones(x & members[w])
            moved += _ones(x & a[w]) + 2 * _ones(x & b[w]) + 4 * _ones(x & c[w])
            moved += 8 * _ones(x & d[w])
        tally[0, i], tally[1, i] = n, moved


@lean_kernel
def _choose(tally: np.ndarray, fewest: int, best: np.ndarray) -> None:
    """Fills `best` with the gain and the number of the leaf's best cut."""
    tried = tally.shape[1] - 1
    size, total, most, which = tally[0, tried], tally[1, tried], 0.0, tried
    for i in range(tried):
        n, moved = tally[0, i], tally[1, i]
        gain = (moved * size - total * n) ** 2 / (n * (size - n) * size)
        better = (gain > most) & (n >= fewest) & (n <= size - fewest)
        most, which = gain if better else most, i if better else which
    best[0], best[1] = most, which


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

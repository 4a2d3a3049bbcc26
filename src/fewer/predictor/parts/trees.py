"""Boosted regression trees over terms."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fewer.jit import as_argument, bound, kernel, lean_kernel
from fewer.predictor.parts.base import Change, Part, Stage, StepArrays, check_features
from fewer.storage import Content
from fewer.terms import Program

_TILE = 128  # rows whose shares of each leaf stay in the nearest cache


@dataclass(frozen=True, eq=False)
class Trees(Part):
    """Each tree starts as leaf 0. Split s moves from leaf `parents[tree, s]` to the new leaf s + 1
    the rows whose term `columns[tree, s]` is above `thresholds[tree, s]`.

    Within a narrow ramp around the threshold, a row is shared between the two leaves. So the
    scores are continuous, and a chip's rounding can't make them jump. `weights` has a row for
    each leaf of each tree.
    """

    kind = "trees"

    parents: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    ramps: np.ndarray  # for each term, the width of its ramps

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return (
            as_argument(self.parents, np.int64),
            as_argument(self.columns, np.int64),
            as_argument(self.thresholds, np.float64),
            1 / self.ramps,
            as_argument(self.weights, np.float64),
        )

    def run(self, values: np.ndarray, starts: np.ndarray, memory: np.ndarray) -> np.ndarray:
        return _run(as_argument(values.T, np.float64), *self._arrays).T + self.intercept

    def _effects(
        self, values: np.ndarray, starts: np.ndarray, changes: Iterator[Change]
    ) -> Iterator[np.ndarray]:
        """Only the trees that a change reaches are run again, and without their ramps."""
        table, trees = np.array(values.T, order="C"), np.arange(len(self.parents))
        *splits, _, leaves = self._arrays
        before = _leaves_of(table, *splits, trees)
        leaves = as_argument(leaves.T.reshape(-1, len(trees), len(leaves) // len(trees)), float)
        for which, added in changes:
            changed = np.zeros(len(table), bool)
            changed[which] = True
            trees = np.flatnonzero(changed[self.columns].any(axis=1))
            table[which] += added.T
            yield _moves(before, _leaves_of(table, *splits, trees), trees, leaves).T
            table[which] = values.T[which]

    def stepper(self, row: StepArrays, weight: float) -> list[Stage]:
        """One row is quicker walked down each tree than put through every split."""
        count, splits = self.parents.shape
        trees, nodes = np.arange(count), np.arange(count * splits).reshape(count, splits)
        tops = ~np.arange(len(self.weights)).reshape(count, splits + 1)  # below 0: a leaf
        children = np.empty((count, splits, 2), np.int64)
        for s in reversed(range(splits)):
            children[:, s] = np.column_stack([tops[trees, self.parents[:, s]], tops[:, s + 1]])
            tops[trees, self.parents[:, s]] = nodes[:, s]
        links = np.column_stack([children.reshape(-1, 2), self.columns.ravel()]).astype(np.int32)
        tests = np.column_stack([self.thresholds.ravel(), 1 / self.ramps[self.columns.ravel()]])
        room = np.zeros((2, len(self.weights) + 1), np.int64), np.zeros((2, len(self.weights) + 1))
        own = tops[:, 0].copy(), links, tests, *self._readout(weight), *room
        return [bound(_walk, *own, row.terms, row.scores)]

    def factors(self) -> tuple[np.ndarray, np.ndarray]:
        """There are too many leaves to solve for, so only the trees' sum is weighed anew."""
        return self.weights, np.eye(self.weights.shape[1])

    def _own_data(self) -> Content:
        return {
            "parents": self.parents.tolist(),
            "columns": self.columns.tolist(),
            "thresholds": self.thresholds.tolist(),
            "ramps": self.ramps.tolist(),
        }

    @classmethod
    def _from_own_data(
        cls, data: Content, program: Program, weights: np.ndarray, intercept: np.ndarray
    ) -> Self:
        parents = np.array(data["parents"], np.int64)
        trees, splits = parents.shape
        columns = np.array(data["columns"], np.int64).reshape(trees, splits)
        ramps = np.array(data["ramps"], float).reshape(program.width)
        check_features(weights, trees * (splits + 1))
        if (parents < 0).any() or (parents > np.arange(splits)).any():
            raise ValueError("a tree splits a leaf that it doesn't have")
        if (columns < 0).any() or (columns >= program.width).any() or not (ramps > 0).all():
            raise ValueError("a tree splits on a term that it doesn't have")
        thresholds = np.array(data["thresholds"], float).reshape(trees, splits)
        return cls(program, weights, intercept, parents, columns, thresholds, ramps)


@kernel
def _run(
    values: np.ndarray,
    parents: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    slopes: np.ndarray,
    leaves: np.ndarray,
) -> np.ndarray:
    """Every split is applied to every row: loops without branches become vector code."""
    (trees, splits), rows = parents.shape, values.shape[1]
    scores, shares = np.zeros((leaves.shape[1], rows)), np.empty((splits + 1, _TILE))
    for first in range(0, rows, _TILE):
        n = min(_TILE, rows - first)
        for tree in range(trees):
            for t in range(n):
                shares[0, t] = 1.0
            for s in range(splits):
                column, threshold = columns[tree, s], thresholds[tree, s]
                x, slope = values[column, first : first + n], slopes[column]
                old, new = shares[parents[tree, s]], shares[s + 1]
                for t in range(n):
                    moved = old[t] * min(max((x[t] - threshold) * slope + 0.5, 0.0), 1.0)
                    new[t] = moved
                    old[t] -= moved
            for k in range(len(scores)):
                own = scores[k, first : first + n]
                for leaf in range(splits + 1):
                    value, share = leaves[tree * (splits + 1) + leaf, k], shares[leaf]
                    for t in range(n):
                        own[t] += value * share[t]
    return scores


@kernel
def _leaves_of(
    values: np.ndarray,
    parents: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    trees: np.ndarray,
) -> np.ndarray:
    """In each of these trees, the leaf that has the most of each row."""
    leaves = np.zeros((len(trees), values.shape[1]), np.uint8)
    for i, tree in enumerate(trees):
        own = leaves[i]
        for s in range(parents.shape[1]):
            x, threshold = values[columns[tree, s]], thresholds[tree, s]
            parent, new = np.uint8(parents[tree, s]), np.uint8(s + 1)
            for t in range(len(own)):
                own[t] = new if (own[t] == parent) & (x[t] > threshold) else own[t]
    return leaves


@kernel
def _moves(
    before: np.ndarray, after: np.ndarray, trees: np.ndarray, leaves: np.ndarray
) -> np.ndarray:
    """How each score moves, where the rows change their leaves in these trees."""
    moves = np.zeros((len(leaves), before.shape[1]))
    for i, tree in enumerate(trees):
        old, new = before[tree], after[i]
        for k in range(len(moves)):
            own, values = moves[k], leaves[k, tree]
            for t in range(len(own)):
                own[t] += values[new[t]] - values[old[t]]
    return moves


@lean_kernel
def _walk(
    roots: np.ndarray,
    links: np.ndarray,
    tests: np.ndarray,
    leaves: np.ndarray,
    intercept: np.ndarray,
    nodes: np.ndarray,
    shares: np.ndarray,
    terms: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Row 0 of `nodes` and `shares` queues the splits that the row reaches, and row 1 its leaves.

    All trees share the queue, so that the processor works on several at once.
    """
    splits = ends = done = 0
    for root in roots:
        splits, ends = _queue(nodes, shares, splits, ends, root, 1.0)
    while done < splits:
        node, share = np.uint64(nodes[0, done]), shares[0, done]
        right = (terms[np.uint64(links[node, 2])] - tests[node, 0]) * tests[node, 1] + 0.5
        if abs(right - 0.5) < 0.5:  # on the ramp
            splits, ends = _queue(nodes, shares, splits, ends, links[node, 1], share * right)
            share -= share * right
        splits, ends = _queue(nodes, shares, splits, ends, links[node, int(right >= 1)], share)
        done += 1
    for k in range(len(scores)):
        total = intercept[k]
        for i in range(ends):
            total += shares[1, i] * leaves[k, ~nodes[1, i]]
        scores[k] += total


@lean_kernel
def _queue(
    nodes: np.ndarray, shares: np.ndarray, splits: int, ends: int, node: int, share: float
) -> tuple[int, int]:
    """Writes to both queues and lengthens one, which takes no branch."""
    nodes[0, np.uint64(splits)] = nodes[1, np.uint64(ends)] = node
    shares[0, np.uint64(splits)] = shares[1, np.uint64(ends)] = share
    return splits + (node >= 0), ends + (node < 0)

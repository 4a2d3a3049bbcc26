"""Boosted trees: 6 or 7 bytes for a split, and 2 for a leaf's share of each score."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from fewer.export.builder import Builder
from fewer.export.frames import LARGEST
from fewer.export.section import Section, Table, Values, whole
from fewer.predictor.parts import Trees
from fewer.terms import Term

_GROVE = 32  # trees with leaves of a like size, which share the scale of their 16 bits

_TEXT = """
/* Splits and leaves lie in the order of a walk that takes the lower branch first. Within a ramp
 * around a threshold both branches have a share, so a tree may be walked down more than once. */
static void add_tree(const model_state *state, struct tally *tally, size_t root,
                     size_t size, const int16_t *leaves, size_t scores)
{
    tree_place from = 0, next;
    do {
        tree_place leaf = 0, splits = (tree_place)size;
        size_t split = root;
        unsigned char shared = 0;
        float share = 1;
        next = 0;
        while (splits) {
            const size_t term = INDEX(split_terms[split]);
            const tree_place lower = INDEX(lower_splits[split]);
            const number above = state->values[INDEX(tree_slots[term])] - NUMBER(thresholds[split]);
            const number half = NUMBER(half_ramps[term]);
            unsigned char up = above >= half;
            if (!up && above > -half) {
                const float lean = 0.5f * (float)above / (float)half;
                up = from > leaf + lower;
                share *= up ? 0.5f + lean : 0.5f - lean;
                shared = 1;
                if (!up)
                    next = (tree_place)(leaf + lower + 1);
            }
            split++;
            if (up) {
                split += lower;
                leaf = (tree_place)(leaf + lower + 1);
                splits = (tree_place)(splits - lower - 1);
            } else {
                splits = lower;
            }
        }
        for (size_t k = 0; k < scores; k++) {
            const int16_t value = SHORT(leaves[leaf * scores + k]);
            tally->counts[k] += shared ? (int32_t)(share * value) : value;
        }
    } while ((from = next) != 0);
}

static void add_trees(model_state *state, struct tally *tally)
{
    const int16_t *leaves = tree_leaves;
    size_t tree = 0, root = 0;
    for (size_t n = 0; n < COUNT(groves); n++) {
        struct groves_row grove;
        LOAD(grove, groves[n]);
        for (size_t t = 0; t < grove.trees; t++, tree++) {
            const size_t size = INDEX(tree_sizes[tree]);
            add_tree(state, tally, root, size, leaves, grove.scores);
            root += size;
            leaves += (size + 1) * grove.scores;
        }
        for (size_t k = 0; k < grove.scores; k++) {
            add(tally->sums[grove.first_score + k], grove.factor * (float)tally->counts[k]);
            tally->counts[k] = 0;
        }
    }
}
"""


class _Split(NamedTuple):
    term: int
    threshold: float
    lower: int  # how many splits the lower branch has


class _Tree(NamedTuple):
    splits: list[_Split]
    leaves: np.ndarray  # with a column for each of `scores`
    scores: range
    source: tuple[int, list[int]]  # its part, and its leaves' rows of that part's weights


def sections(builder: Builder, parts: list[tuple[float, Trees]]) -> list[Section]:
    terms: dict[tuple[Term, float], int] = {}  # each with the width of its ramps
    trees = [t for n, part in enumerate(parts) for t in _trees(builder, n, *part, terms)]
    if not trees:
        return []
    trees.sort(key=lambda tree: (tree.scores.start, tree.scores.stop, -np.abs(tree.leaves).max()))
    groves, leaves = [], []
    rounded = [np.zeros_like(part.weights) for _, part in parts]
    for grove in _groves(trees):
        scores, factor = grove[0].scores, float(np.abs(grove[0].leaves).max()) / (2**15 - 1)
        groves.append(
            {"factor": factor, "trees": len(grove), "first_score": scores[0], "scores": len(scores)}
        )
        for tree in grove:
            counts, (n, rows) = whole(tree.leaves / factor, np.int16), tree.source
            leaves.append(counts.ravel())
            rounded[n][np.ix_(rows, scores)] = factor * counts

    def twin(values: Values, starts: np.ndarray) -> np.ndarray:
        total, unused = np.zeros((len(starts), builder.scores)), np.zeros(len(starts))
        for (_, part), weights in zip(parts, rounded, strict=True):
            table = np.column_stack([values.get(term, unused) for term in part.program.terms])
            total += replace(part, weights=weights).run(table, starts, part.start())
            total -= part.intercept
        return total

    instructions, most = builder.instructions, max(len(tree.splits) for tree in trees)
    slots = [instructions.slot(term) for term, _ in terms]
    halves = [ramp / 2 / abs(instructions.frame(term).scale) for term, ramp in terms]
    columns, thresholds, lower = zip(*(zip(*t.splits, strict=True) for t in trees), strict=True)
    tables = [
        Table.of_structs("groves", "Trees that share their scores and their scale.", groves),
        Table.of_indices("tree_slots", "The terms that trees split on.", [slots]),
        Table("half_ramps", "", instructions.dtype, [instructions.numbers(halves)]),
        Table.of_indices("tree_sizes", "In splits.", [[len(tree.splits) for tree in trees]]),
        Table.of_indices("split_terms", "", columns),
        Table("thresholds", "", instructions.dtype, list(map(instructions.numbers, thresholds))),
        Table.of_indices("lower_splits", "How many splits each lower branch has.", lower),
        Table("tree_leaves", "", np.dtype("i2"), leaves),
    ]
    return [
        Section(
            f"typedef {'uint8_t' if most < 255 else 'size_t'} tree_place;\n{_TEXT}",
            code=520,
            stack=112,
            operations=sum(3 * len(t.splits).bit_length() + len(t.scores) for t in trees),
            call="add_trees",
            tables=tables,
            twin=twin,
        )
    ]


def _groves(trees: list[_Tree]) -> Iterator[list[_Tree]]:
    for _, group in groupby(trees, lambda tree: tree.scores):
        alike = list(group)
        yield from (alike[i : i + _GROVE] for i in range(0, len(alike), _GROVE))


def _trees(
    builder: Builder, number: int, weight: float, part: Trees, terms: dict[tuple[Term, float], int]
) -> Iterator[_Tree]:
    instructions, (_, count) = builder.instructions, part.parents.shape
    weights, ramps = weight * part.weights, part.ramps.tolist()

    def walk(leaf: int, start: int) -> tuple[list[_Split], list[int]]:
        """The branch that the splits from `start` on make of a leaf, without those in vain."""
        if leaf not in parents[start:]:
            return [], [first + leaf]
        s = parents.index(leaf, start)
        term, ramp = part.program.terms[columns[s]], ramps[columns[s]]
        least, most = instructions.worst.of(term)
        if thresholds[s] - ramp > most or thresholds[s] + ramp < least:
            return walk(leaf if thresholds[s] > most else s + 1, s + 1)
        frame, lower, upper = instructions.frame(term), walk(leaf, s + 1), walk(s + 1, s + 1)
        if frame.scale < 0:
            lower, upper = upper, lower
        limit = 1 if builder.integer else LARGEST
        threshold = min(max(frame.stored(thresholds[s]), -limit), limit)
        split = _Split(terms.setdefault((term, ramp), len(terms)), threshold, len(lower[0]))
        return [split, *lower[0], *upper[0]], lower[1] + upper[1]

    lists = zip(part.parents.tolist(), part.columns.tolist(), part.thresholds.tolist(), strict=True)
    for tree, (parents, columns, thresholds) in enumerate(lists):  # noqa: B007 (`walk` reads them)
        first = tree * (count + 1)
        splits, rows = walk(0, 0)
        leaves = weights[rows]
        if not splits:
            builder.intercept += leaves[0]
        elif len(own := np.flatnonzero(leaves.any(axis=0))):
            scores = range(own[0], own[-1] + 1)
            yield _Tree(splits, leaves[:, scores], scores, (number, rows))

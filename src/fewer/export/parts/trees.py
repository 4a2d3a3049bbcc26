"""Boosted trees: 6 bytes for a split, and 2 for a leaf's share of each score."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from fewer.errors import InputError
from fewer.export.builder import Builder
from fewer.export.frames import LARGEST, ONE
from fewer.export.section import (
    FLOAT,
    Code,
    Section,
    Table,
    Values,
    whole,
)
from fewer.predictor.parts import Trees
from fewer.terms import Term

_Ramped = tuple[Term, float]  # a term, and the width of its ramps
_GROVE = 32  # trees with leaves of a like size, which share the scale of their 16 bits
_CODE = Code(350, 390, 910, 1020)
_TEXT = """
/* Splits and leaves lie in the order of a walk that takes the lower branch first. Each split says
 * how many more its lower branch has. */
{% if integer %}
INLINE size_t find_leaf(const number *values, const uint16_t *split, uint8_t splits)
{
    uint8_t leaf = 0;
    while (splits) {
        const number x = values[INDEX(split[0])];
#ifdef __AVR__
        const number threshold = LONG(split[1]);
#else
        const number threshold = (int16_t)split[2] * (number)0x10000 + split[1];
#endif
        const uint8_t lower = (uint8_t)threshold;
        if (x > threshold) {
            const uint8_t passed = (uint8_t)(lower + 1);
            split += 3 * passed;
            leaf += passed;
            splits -= passed;
        } else {
            split += 3;
            splits = lower;
        }
    }
    return leaf;
}
{% else %}
/* Within a threshold's ramp both branches have a share, so a tree may need several walks. */
static void add_tree(const float *values, int32_t *counts, size_t root, uint8_t size,
                     const int16_t *leaves, size_t scores)
{
    uint8_t from = 0, next;
    do {
        uint8_t leaf = 0, splits = size;
        size_t split = root;
        float share = 1;
        next = 0;
        while (splits) {
            const size_t term = INDEX(split_terms[split]);
            const uint8_t lower = (uint8_t)INDEX(lower_splits[split]);
            const float beyond = values[INDEX(tree_slots[term])] - REAL(thresholds[split]);
            const float above = 0.5f + beyond * REAL(ramp_slopes[term]);
            if (above >= 1 || from > leaf + lower) {
                share *= above < 1 ? above : 1;
                split += lower + 1u;
                leaf = (uint8_t)(leaf + lower + 1);
                splits = (uint8_t)(splits - lower - 1);
            } else {
                if (above > 0) {
                    share *= 1 - above;
                    next = (uint8_t)(leaf + lower + 1);
                }
                split++;
                splits = lower;
            }
        }
        for (size_t k = 0; k < scores; k++)
            counts[k] += (int32_t)(share * SHORT(leaves[leaf * scores + k]));
    } while ((from = next) != 0);
}
{% endif %}

STAGE void add_trees(model_state *state, struct tally *tally)
{
    const int16_t *leaves = tree_leaves;
    const uint8_t *sizes = tree_sizes;
    size_t root = 0;
    for (size_t n = 0; n < COUNT(groves); n++) {
        const size_t scores = {{ scores or "INDEX(groves[n].scores)" }};
        for (uint8_t trees = (uint8_t)INDEX(groves[n].trees); trees; trees--, sizes++) {
            const uint8_t size = (uint8_t)INDEX(*sizes);
{% if integer %}
            const size_t leaf = find_leaf(state->values, tree_splits + root, size);
            for (size_t k = 0; k < scores; k++)
                tally->counts[k] += SHORT(leaves[leaf * scores + k]);
            root += 3 * size;
{% else %}
            add_tree(state->values, tally->counts, root, size, leaves, scores);
            root += size;
{% endif %}
            leaves += (size + 1u) * scores;
        }
        for (size_t k = 0; k < scores; k++) {
            float *sum = tally->sums[INDEX(groves[n].first_score) + k];
            add(sum, REAL(groves[n].factor) * (float)tally->counts[k]);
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
    terms: dict[_Ramped, int] = {}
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
            sharp = replace(part, weights=weights, ramps=part.ramps / ONE)
            total += sharp.run(table, starts, part.start()) - part.intercept
        return total

    sizes, widths = [len(tree.splits) for tree in trees], {len(tree.scores) for tree in trees}
    if max(sizes) >= 255:
        raise InputError(f"A tree of {max(sizes)} splits is too large to export.")
    splits = (_integer_splits if builder.integer else _float_splits)(builder, trees, list(terms))
    return [
        Section(
            _TEXT,
            code=[_CODE],
            stack=170,
            operations=sum(3 * len(t.splits).bit_length() + len(t.scores) for t in trees),
            call="add_trees",
            facts={"scores": min(widths) if len(widths) == 1 else None},
            tables=[
                Table.of_structs("groves", "Trees that share their scores and a scale.", groves),
                Table.of_indices("tree_sizes", "In splits.", [sizes]),
                *splits,
                Table("tree_leaves", "", np.dtype("i2"), leaves),
            ],
            twin=twin,
        )
    ]


def _float_splits(builder: Builder, trees: list[_Tree], terms: list[_Ramped]) -> list[Table]:
    instructions = builder.instructions
    slots = [instructions.slot(term) for term, _ in terms]
    slopes = [abs(instructions.frame(term).scale) / ramp for term, ramp in terms]
    columns, thresholds, lower = zip(*(zip(*t.splits, strict=True) for t in trees), strict=True)
    return [
        Table.of_indices("tree_slots", "The terms that trees split on.", [slots]),
        Table("ramp_slopes", "", FLOAT, [slopes]),
        Table.of_indices("split_terms", "", columns),
        Table("thresholds", "", FLOAT, thresholds),
        Table.of_indices("lower_splits", "", lower),
    ]


def _integer_splits(builder: Builder, trees: list[_Tree], terms: list[_Ramped]) -> list[Table]:
    """Ramps let floats agree with `predict`. They add no accuracy, and are left out."""
    slots, rows = [builder.instructions.slot(term) for term, _ in terms], []
    for tree in trees:
        words = [(slots[s.term], int(ONE * s.threshold) & ~0xFF | s.lower) for s in tree.splits]
        rows.append([n for slot, word in words for n in (slot, word & 0xFFFF, word >> 16 & 0xFFFF)])
    about = "A slot, and a threshold's halves. Its last byte counts the lower branch's splits."
    return [Table("tree_splits", about, np.dtype("u2"), rows)]


def _groves(trees: list[_Tree]) -> Iterator[list[_Tree]]:
    for _, group in groupby(trees, lambda tree: tree.scores):
        alike = list(group)
        yield from (alike[i : i + _GROVE] for i in range(0, len(alike), _GROVE))


def _trees(
    builder: Builder, number: int, weight: float, part: Trees, terms: dict[_Ramped, int]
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
        lower, upper = walk(leaf, s + 1), walk(s + 1, s + 1)
        if not lower[0] and not upper[0] and (weights[lower[1]] == weights[upper[1]]).all():
            return lower
        if (frame := instructions.frame(term)).scale < 0:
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

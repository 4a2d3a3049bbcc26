"""Boosted trees: 6 bytes for a split, and 2 for a leaf's share of each score."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from fewer.errors import InputError
from fewer.export.builder import Builder
from fewer.export.frames import LARGEST, ONE
from fewer.export.section import FLOAT, Code, Constants, Section, Values, whole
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

    def reached(self, stored: np.ndarray) -> np.ndarray:
        """The leaf of each row of the terms' stored values, as the walk in integers finds it."""
        columns, thresholds, lower = map(np.array, zip(*self.splits, strict=True))
        split, leaf = np.zeros((2, len(stored)), int)
        left = np.full(len(stored), len(lower))
        while len(rows := np.flatnonzero(left)):
            at = split[rows]
            passed = (stored[rows, columns[at]] > thresholds[at]) * (lower[at] + 1)
            left[rows] = np.where(passed, left[rows] - passed, lower[at])
            split[rows] += np.maximum(passed, 1)
            leaf[rows] += passed
        return leaf


def sections(builder: Builder, parts: list[tuple[float, Trees]]) -> list[Section]:
    terms: dict[_Ramped, int] = {}
    trees = [t for part in parts for t in _trees(builder, *part, terms)]
    if not trees:
        return []
    trees.sort(key=lambda tree: (tree.scores.start, tree.scores.stop, -np.abs(tree.leaves).max()))
    groves, leaves, factors = [], [], []
    for grove in _groves(trees):
        scores, factor = grove[0].scores, float(np.abs(grove[0].leaves).max()) / (2**15 - 1)
        groves.append(
            {"factor": factor, "trees": len(grove), "first_score": scores[0], "scores": len(scores)}
        )
        leaves += [whole(tree.leaves / factor, np.int16) for tree in grove]
        factors += [factor] * len(grove)

    def twin(values: Values, starts: np.ndarray) -> np.ndarray:
        frames = [(term, builder.instructions.frame(term)) for term, _ in terms]
        stored = np.column_stack([(values[term] - f.offset) / f.scale for term, f in frames])
        total = np.zeros((len(starts), builder.scores))
        for tree, counts, factor in zip(trees, leaves, factors, strict=True):
            total[:, tree.scores] += factor * counts[tree.reached(stored)]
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
                Constants.of_structs(
                    "groves", "Trees that share their scores and a scale.", groves
                ),
                Constants.of_indices("tree_sizes", "In splits.", [sizes]),
                *splits,
                Constants("tree_leaves", "", np.dtype("i2"), [own.ravel() for own in leaves]),
            ],
            twin=twin,
        )
    ]


def _float_splits(builder: Builder, trees: list[_Tree], terms: list[_Ramped]) -> list[Constants]:
    instructions = builder.instructions
    slots = [instructions.slot(term) for term, _ in terms]
    slopes = [abs(instructions.frame(term).scale) / ramp for term, ramp in terms]
    columns, thresholds, lower = zip(*(zip(*t.splits, strict=True) for t in trees), strict=True)
    return [
        Constants.of_indices("tree_slots", "The terms that trees split on.", [slots]),
        Constants("ramp_slopes", "", FLOAT, [slopes]),
        Constants.of_indices("split_terms", "", columns),
        Constants("thresholds", "", FLOAT, thresholds),
        Constants.of_indices("lower_splits", "", lower),
    ]


def _integer_splits(builder: Builder, trees: list[_Tree], terms: list[_Ramped]) -> list[Constants]:
    """Ramps let floats agree with `predict`. They add no accuracy, and are left out."""
    slots, rows = [builder.instructions.slot(term) for term, _ in terms], []
    for tree in trees:
        words = [(slots[s.term], int(ONE * s.threshold) & ~0xFF | s.lower) for s in tree.splits]
        rows.append([n for slot, word in words for n in (slot, word & 0xFFFF, word >> 16 & 0xFFFF)])
    about = "A slot, and a threshold's halves. Its last byte counts the lower branch's splits."
    return [Constants("tree_splits", about, np.dtype("u2"), rows)]


def _groves(trees: list[_Tree]) -> Iterator[list[_Tree]]:
    for _, group in groupby(trees, lambda tree: tree.scores):
        alike = list(group)
        yield from (alike[i : i + _GROVE] for i in range(0, len(alike), _GROVE))


def _trees(
    builder: Builder, weight: float, part: Trees, terms: dict[_Ramped, int]
) -> Iterator[_Tree]:
    """Those of a part's trees that split at all. `terms` gains what they split on."""
    instructions, (trees, count) = builder.instructions, part.parents.shape
    weights, ramps = weight * part.weights.reshape(trees, count + 1, -1), part.ramps.tolist()
    parents, columns, thresholds = (
        a.tolist() for a in (part.parents, part.columns, part.thresholds)
    )
    values, limit = weights.tolist(), 1 if builder.integer else LARGEST

    def walk(tree: int, leaf: int, start: int) -> tuple[list[_Split], list[int]]:
        """The branch that the splits from `start` on make of a leaf, without those in vain."""
        if leaf not in parents[tree][start:]:
            return [], [leaf]
        s = parents[tree].index(leaf, start)
        column, threshold = columns[tree][s], thresholds[tree][s]
        term, ramp = part.program.terms[column], ramps[column]
        least, most = instructions.worst.of(term)
        if not least - ramp <= threshold <= most + ramp:
            return walk(tree, leaf if threshold > most else s + 1, s + 1)
        (low, low_leaves), (high, high_leaves) = walk(tree, leaf, s + 1), walk(tree, s + 1, s + 1)
        if not low + high and values[tree][low_leaves[0]] == values[tree][high_leaves[0]]:
            return [], low_leaves
        if (frame := instructions.frame(term)).scale < 0:
            low, low_leaves, high, high_leaves = high, high_leaves, low, low_leaves
        stored = min(max(frame.stored(threshold), -limit), limit)
        split = _Split(terms.setdefault((term, ramp), len(terms)), stored, len(low))
        return [split, *low, *high], low_leaves + high_leaves

    for tree in range(trees):
        splits, order = walk(tree, 0, 0)
        leaves = weights[tree, order]
        if not splits:
            builder.intercept += leaves[0]
        elif len(own := np.flatnonzero(leaves.any(axis=0))):
            scores = range(own[0], own[-1] + 1)
            yield _Tree(splits, leaves[:, scores], scores)

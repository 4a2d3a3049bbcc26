"""State-space models.

A state is held as a share of the span between its limits, so all stop at a half either way. In
integers each row of weights has its own power of two, so that a slow state's keep their digits.
"""

import numpy as np

from fewer.export.builder import Builder
from fewer.export.frames import ONE
from fewer.export.section import FLOAT, Code, Constants, Field, Section, Values, whole
from fewer.jit import kernel
from fewer.predictor.parts import StateReadout

_CODE = Code(660, 760, 1400, 1700)
_MOST_SUM = 1.9  # of a row's weights: 32 bits end at 2, and the rest is for rounding errors
_MOST_SHIFT = 30


def sections(builder: Builder, parts: list[tuple[float, StateReadout]]) -> list[Section]:
    systems, integer = [_System(builder, *part) for part in parts], builder.integer
    dtype, held = builder.instructions.dtype, 1 if integer else 2
    rows = [
        row for s in systems for row in [*s.first, *s.inward, *s.change, s.readout.rows.ravel()]
    ]
    tables = [
        Constants.of_structs("systems", "", [system.shape for system in systems]),
        Constants.of_indices("system_slots", "Their terms.", [s.slots for s in systems]),
        Constants("system_weights", "First states, units, changes and the readout.", dtype, rows),
        Constants(
            "system_shifts",
            "Each row's power of two.",
            np.dtype("i1"),
            [s.shifts for s in systems if integer],
        ),
        Constants("system_factors", "", FLOAT, [s.readout.factors for s in systems]),
    ]
    return [
        Section(
            '{% include "state_space.c.jinja" %}',
            code=[_CODE],
            stack=170,
            operations=sum(
                2 * (s.inward.size + s.change.size) + 7 * len(s.inward) + 5 * s.readout.rows.size
                for s in systems
            ),
            call="add_systems",
            facts={"held": held},
            tables=tables,
            state=[
                Field("states", dtype, held * sum(len(s.change) for s in systems)),
                Field("features", dtype, max(s.change.shape[1] for s in systems)),
            ],
            twin=lambda values, starts: np.sum(
                [s.rounded(values, starts) for s in systems], axis=0
            ),
        )
    ]


class _System:
    """One part's weights, for its features as the chip holds them."""

    def __init__(self, builder: Builder, weight: float, part: StateReadout) -> None:
        equations, self._terms = part.equations, part.program.terms
        self.slots = [builder.instructions.slot(term) for term in self._terms]
        self._frames = [builder.instructions.frame(term) for term in self._terms]
        terms, states, units = len(self._terms), len(equations.change), len(equations.inward)
        self.shape = {"terms": terms, "states": states, "units": units}
        middle, span = equations.limits.mean(axis=0), np.diff(equations.limits, axis=0)[0]
        offset, scale = np.array(self._frames).T
        # The part's features are this matrix times the chip's, whose terms come before the states.
        seen, features = (
            1 + states + terms,
            np.diag(np.r_[1, span, scale / part.spread, [1] * units]),
        )
        features[1:seen, 0] = np.r_[middle, (offset - part.centre) / part.spread]
        features = features[:, np.r_[0, 1 + states : seen, 1 : 1 + states, seen : seen + units]]
        first = equations.first @ features[np.r_[0, 1 + states : seen], : 1 + terms]
        first[:, 0] -= middle
        rows = [
            first / span[:, None],
            equations.inward @ features[:seen, :seen],
            equations.change @ features / span[:, None],
        ]
        if builder.integer:
            rows, shifts = map(list, zip(*map(_in_integers, rows), strict=True))
            self.shifts = np.concatenate(shifts)
        self.first, self.inward, self.change = rows
        readout = features[1:].T @ (weight * part.weights)
        builder.intercept += readout[0]
        self.readout = builder.weights(readout[1:] / (ONE if builder.integer else 1), ONE)

    def rounded(self, values: Values, starts: np.ndarray) -> np.ndarray:
        each = zip(self._terms, self._frames, strict=True)
        stored = np.column_stack([(values[term] - f.offset) / f.scale for term, f in each])
        features = np.zeros((len(stored), self.change.shape[1]), np.int64)
        features[:, 0], features[:, 1 : 1 + stored.shape[1]] = ONE, np.rint(ONE * stored)
        _simulate(self.first, self.inward, self.change, self.shifts, np.array(starts), features)
        return self.readout.weigh(features[:, 1:])


def _in_integers(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and the power of two by which each row's sum must then be multiplied."""
    sums = np.abs(rows).sum(axis=1) / _MOST_SUM
    shifts = np.ceil(np.log2(sums.clip(2.0**-_MOST_SHIFT, 2.0**_MOST_SHIFT))).astype(np.int64)
    return whole(rows * ONE / 2.0 ** shifts[:, None], np.int32), shifts


@kernel
def _simulate(
    first: np.ndarray,
    inward: np.ndarray,
    change: np.ndarray,
    shifts: np.ndarray,
    starts: np.ndarray,
    features: np.ndarray,
) -> None:
    """The C code's own arithmetic. It fills in the states and the units."""
    (states, now), (units, seen) = first.shape, inward.shape
    x = np.zeros(states, np.int64)
    for t, row in enumerate(features):
        for k in range(states):
            x[k] = _row_sum(first[k], shifts[k], row) if starts[t] else x[k]
            row[now + k] = min(max(x[k], -ONE // 2), ONE // 2)
        for j in range(units):
            c = _row_sum(inward[j], shifts[states + j], row)
            row[seen + j] = c + int(_times(c, ONE - _times(c, c)) / 2)
        for k in range(states):
            x[k] = row[now + k] + _row_sum(change[k], shifts[states + units + k], row)


@kernel
def _row_sum(weights: np.ndarray, shift: int, features: np.ndarray) -> int:
    total = 0
    for i in range(len(weights)):
        total += _times(np.int64(weights[i]), features[i])
    if shift < 0:
        return ((total >> (-shift - 1)) + 1) >> 1
    return min(max(total, -(ONE >> shift)), ONE >> shift) << shift


@kernel
def _times(a: int, b: int) -> int:
    high_a, low_a, high_b, low_b = a >> 16, (a & 0xFFFF) >> 1, b >> 16, (b & 0xFFFF) >> 1
    return (high_a * high_b + ((high_a * low_b + high_b * low_a) >> 15)) * 4 + 3

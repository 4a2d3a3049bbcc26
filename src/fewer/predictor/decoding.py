"""`Numbers.decode` for a model in service, which also follows the present values, joins an angle's
two scores, and flags what it clips."""

import math

import numpy as np

from fewer.data.numbers import Numbers
from fewer.jit import lean_kernel

CLIPPED = 8  # a row's flag
# A limit this near the centre is a floor or a cap at which labels pile up, and to meet it is no
# fault. A pile of a tenth of the rows can lie no further out, and other limits lie well beyond.
_NATURAL = 3.2
# The columns of the table, which has a row for each score.
SCALE, CENTRE, LOW, HIGH, HAS_FLOOR, HAS_CAP, RAW, MEAN = range(8)
OUTPUT, FLOOR, REACH, LIFT, PERIOD, START = range(8, 14)


def natural_limits(task: Numbers) -> np.ndarray:
    """Whether each score's low limit, then its high one, is no fault to meet."""
    natural = np.abs(task.limits - task.centre) <= _NATURAL * task.scale
    natural[0] |= [target.floored and not target.change for target in task.targets]
    return natural | [bool(target.wave) for target in task.targets]


def bounds_of(task: Numbers) -> np.ndarray:
    """The outputs' floors, then their caps; infinite where they have none."""
    plain = np.array([not (t.change or t.wave) for t in task.targets])
    limits = np.transpose(
        [t.unbent(own) for t, own in zip(task.targets, task.limits.T, strict=True)]
    )
    bounds = np.where(natural_limits(task) & plain, limits, [[-np.inf], [np.inf]])
    bounds[0] = np.maximum(bounds[0], task.floors)
    return bounds[:, task.first_scores]


def decoding_table(task: Numbers, channels: int) -> np.ndarray:
    """The present values follow the channels in a raw row."""
    raw = np.where(task.changes, channels + np.cumsum(task.changes) - 1, -1)
    means = [target.mean for target in task.targets]
    rest = [(t.floor, t.reach, t.lift, *(t.circle or (0, 0))) for t in task.targets]
    columns = [task.scale, task.centre, *task.limits, *natural_limits(task), raw, means]
    return np.column_stack([*columns, task.output_of, rest])


@lean_kernel
def decode_numbers(
    table: np.ndarray,
    present: np.ndarray,
    raw: np.ndarray,
    starts: np.ndarray,
    scores: np.ndarray,
    factors: np.ndarray,
    answers: np.ndarray,
    flags: np.ndarray,
) -> int:
    """It zeroes the scores. Gives the rows' flags, joined, or -1 if a score is no number."""
    seen, finite = 0, True
    for t in range(len(scores)):
        clipped = False
        for k in range(len(table)):
            own, out = table[k], int(table[k, OUTPUT])
            finite &= abs(scores[t, k]) < np.inf
            value, scores[t, k] = factors[t] * scores[t, k] * own[SCALE] + own[CENTRE], 0.0
            clipped |= value < own[LOW] and not own[HAS_FLOOR]
            clipped |= value > own[HIGH] and not own[HAS_CAP]
            value, column = min(max(value, own[LOW]), own[HIGH]), int(own[RAW])
            if own[REACH]:
                value = own[MEAN] + own[REACH] * math.expm1(
                    (value + own[LIFT] - own[MEAN]) / own[REACH]
                )
            if column >= 0 and raw[t, column] == raw[t, column]:
                present[out] = raw[t, column]
            elif column >= 0 and starts[t]:
                present[out] = own[MEAN]
            if k and table[k - 1, OUTPUT] == out:  # a sine, whose cosine has just been answered
                value = math.atan2(value, answers[t, 0, out]) * own[PERIOD] / (2 * math.pi)
                value = (value - own[START]) % own[PERIOD] + own[START]
            answers[t, 0, out] = max(value + present[out], own[FLOOR])
        flags[t, flags.shape[1] - 1] = CLIPPED * clipped
        seen |= CLIPPED * clipped
    return seen if finite else -1

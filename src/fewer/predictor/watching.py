"""The kernel that judges each reading as it arrives, by the facts that a `Watch` has learnt."""

import numpy as np

from fewer.data.periods import is_between
from fewer.jit import lean_kernel

SILENT, FROZEN, OUT_OF_RANGE = 1, 2, 4  # the flags of one channel on one row
# Sound test rows pass the training range on up to 9% of a public task's rows, and this share of
# it beyond on up to 5%.
LEEWAY = 0.1
LAST, VALUE, OFFSET, SILENCE, REPEATS, CEDED = range(6)  # the rows of the state
_STUCK = -1.0  # in place of the repeats, once a frozen reading's twin has moved away from it


@lean_kernel
def watch_rows(
    facts: np.ndarray,
    stand_ins: np.ndarray,
    state: np.ndarray,
    raw: np.ndarray,
    fresh: np.ndarray,
    values: np.ndarray,
    flags: np.ndarray,
    factors: np.ndarray,
    age: int,
) -> int:
    """Fill `values`, `flags` and each row's factor for its scores. Gives all the flags, joined.

    The past is forgotten on `fresh` rows. The recording has had `age` rows so far.
    """
    seen = 0
    for t in range(len(raw)):
        row, factors[t], age = 0, 1.0, 0 if fresh[t] else age
        for i in range(len(facts)):
            if fresh[t]:
                state[LAST, i], state[VALUE, i] = np.nan, facts[i, 0]
                state[OFFSET, i] = state[SILENCE, i] = state[REPEATS, i] = state[CEDED, i] = 0.0
            flag = _take(facts, state, i, np.nan if _sleeps(facts, state, i, age) else raw[t, i])
            flags[t, i] = flag
            row |= flag
        for i in range(len(stand_ins)):
            if facts[i, 10] and state[REPEATS, i] > 0 and not state[SILENCE, i]:
                _ask_twin(facts, stand_ins, state, i)
            if state[SILENCE, i] > facts[i, 6] and not facts[i, 5]:
                _stand_in(facts, stand_ins, state, i)
                factors[t] *= 1 - state[CEDED, i]
        for i in range(len(facts)):
            values[t, i] = state[VALUE, i]
        seen, age = seen | row, age + 1
    return seen


@lean_kernel
def _sleeps(facts: np.ndarray, state: np.ndarray, i: int, age: int) -> bool:
    between = is_between(int(facts[i, 12]), age, state[SILENCE, i])
    return between and state[LAST, i] == state[LAST, i]


@lean_kernel
def _take(facts: np.ndarray, state: np.ndarray, i: int, reading: float) -> int:
    low, high, least, most = facts[i, 1], facts[i, 2], facts[i, 3], facts[i, 4]
    differenced, patience, frozen_after = facts[i, 5], facts[i, 6], facts[i, 7]
    last = state[LAST, i]
    stuck, dead = state[REPEATS, i] == _STUCK and reading == last, reading == facts[i, 11]
    heard = reading == reading and not (stuck or dead)
    value, judged = reading if heard else state[VALUE, i], True
    if differenced:
        known = heard and last == last
        value = reading - last if known else 0.0
        judged = known and state[SILENCE, i] == 0  # the change over a gap is no row's change
    state[VALUE, i] = min(max(value, least), most)
    if heard:
        state[REPEATS, i] = state[REPEATS, i] + 1 if reading == last else 0.0
        state[LAST, i], state[SILENCE, i], state[CEDED, i] = reading, 0.0, 0.0
    else:
        # A dead value is no dropped packet, so it gets no patience.
        state[SILENCE, i] = max(state[SILENCE, i], patience * dead) + 1
        if state[SILENCE, i] > patience or last != last:
            return FROZEN if stuck else SILENT
    leeway = LEEWAY * (high - low)
    outside = judged and (value < low - leeway or value > high + leeway)
    return FROZEN * (0 < frozen_after <= state[REPEATS, i]) + OUT_OF_RANGE * outside


@lean_kernel
def _estimate(facts: np.ndarray, stand_ins: np.ndarray, state: np.ndarray, i: int) -> float:
    estimate = facts[i, 0]
    for j in range(stand_ins.shape[1]):
        estimate += stand_ins[i, j] * (state[VALUE, j] - facts[j, 0])
    return estimate


@lean_kernel
def _ask_twin(facts: np.ndarray, stand_ins: np.ndarray, state: np.ndarray, i: int) -> None:
    """A frozen reading is lost once its stand-in is far from it, and from where it first was."""
    patience, frozen_after, leash = facts[i, 6], facts[i, 7], facts[i, 10]
    repeats, apart = state[REPEATS, i], state[VALUE, i] - _estimate(facts, stand_ins, state, i)
    if repeats == 1:
        state[OFFSET, i] = apart
    elif repeats >= frozen_after and min(abs(apart), abs(apart - state[OFFSET, i])) > leash:
        state[REPEATS, i], state[SILENCE, i] = _STUCK, patience + 1
        state[VALUE, i] -= apart  # so that nothing is left of the reading to fade


@lean_kernel
def _stand_in(facts: np.ndarray, stand_ins: np.ndarray, state: np.ndarray, i: int) -> None:
    """Lost inputs read each other's stand-ins, and so settle, row by row, on the joint estimate."""
    estimate = _estimate(facts, stand_ins, state, i)
    if state[SILENCE, i] == facts[i, 6] + 1 and state[LAST, i] == state[LAST, i]:
        state[OFFSET, i] = state[VALUE, i] - estimate
    pace, shrink = facts[i, 8], facts[i, 9]
    state[OFFSET, i] *= pace
    state[CEDED, i] = shrink + pace * (state[CEDED, i] - shrink)
    state[VALUE, i] = min(max(estimate + state[OFFSET, i], facts[i, 1]), facts[i, 2])

"""How a model's errors behave, which gives its intervals and its correction by late labels.

In units of its RMS, the error is noise, plus a bias that fades, plus a level that stays.
A Kalman filter follows the last two. It stands at the row of the latest label.
Each row's error has a size of its own, which follows the prediction and the inputs.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewer.data.task import Task
from fewer.errors import InputError
from fewer.jit import lean_kernel
from fewer.predictor.parts import TermSum
from fewer.storage import Content

LEVEL = 90.0  # percent; the interval that labels keep honest
NORMAL_HALF_WIDTH = 1.645  # of that interval, in SDs of a normal error
# The level follows drift that training never showed. So small a variance costs nothing on the
# public tasks, and lets some twenty labels halve an offset. Only its certainty fades.
DRIFT_VARIANCE, DRIFT_FADING = 0.05, 0.9995
DRIFT_CAUTION = 4.0  # where no bias was found, the level counts from 2 SDs on
# A label this many half-widths off is believed only if the next agrees. It then frees the level
# by this share of its square, so that a real step is followed at once.
GATE, RELEASE = 2.5, 0.1
# Each label moves the interval's log width by STEP*(miss - 0.1). Labels may all fall in a quiet
# hour of the day, so they can't narrow it by more than half.
STEP, NARROWEST, WIDEST = 0.3, 0.5, 30.0
ABSURD = 1e15  # times the RMS error; such a label is ignored, since its square would overflow
TRUST_RATE = 0.02  # the correction is scaled down if it has overshot over some 50 labels
NEVER = 30_000.0  # rows since a label, before the first; it fits a chip's 16 bits
KNOTS = 5  # of the curves over the prediction
MOST_LOG = 3.0  # the inputs change a size by at most a factor of twenty
MOST_TURN = 0.499  # of the period: a wider half of an angle's interval would pass the other
# The columns of the kernels' table that follow the first eight.
PERIOD, START, SOONER, PROFILE = range(8, 12)
SIZE, TILT = 1, 2  # the rows of a profile, after its knots
# The columns of the state, which has a row for each target.
BIAS, DRIFT, BIAS_VAR, COVAR, DRIFT_VAR, BIAS_LEFT, DRIFT_LEFT, SINCE = range(8)
WIDTH, DOUBT, AGREED, OFFERED, STRETCH, LINGERING = range(8, 14)


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """Learnt from out-of-fold errors. Its targets are a task's outputs."""

    rms: np.ndarray  # in the target's units
    share: np.ndarray  # of the squared error that is the bias
    fading: np.ndarray  # what is left of the bias after a row
    levels: np.ndarray  # percentages, rising; it has no other axis
    quantiles: np.ndarray  # for each level, the interval's half-width, in units of `rms`
    widening: np.ndarray  # for each channel, the share that its loss adds to the squared error
    # For each target: predictions that are knots, the error's size at each in units of `rms`,
    # and the share by which the interval is longer above and shorter below.
    profile: np.ndarray
    terms: TermSum | None = None  # what the inputs add to the logarithm of that size

    @classmethod
    def blank(cls, channels: int, targets: int) -> Self:
        """One of the right shape, for a model whose size counts before its errors are known."""
        ones = np.ones((channels + 1, targets))
        profile = even_profile(targets) / 2
        return cls(ones[0], ones[0], ones[0], np.array([LEVEL]), ones[:1], ones[1:], profile)

    @property
    def is_even(self) -> bool:
        """Whether all rows have one size."""
        return not self.terms and np.array_equal(self.profile, even_profile(len(self.rms)))

    def half_widths(self, level: float = LEVEL) -> np.ndarray:
        if not 0 < level < 100:
            raise InputError(f"The interval's level must be between 0 and 100%, not {level:g}.")
        if level < 1:
            raise InputError(f"The interval's level is a percentage: pass {100 * level:g}.")
        return np.array([np.interp(level, self.levels, own) for own in self.quantiles.T])

    def facts(
        self, task: Task, bounds: np.ndarray, level: float = LEVEL, renewal: float = 0.0
    ) -> np.ndarray:
        """The kernels' table. No answer passes `bounds`: the targets' floors, then their caps.

        With a `renewal`, a lost input's error enters the memory and leaves it by that share a row.
        """
        widths, renewals = (self.half_widths(), self.half_widths(level)), renewal + 0 * self.rms
        circles = [target.circle or (0, 0) for target in task.outputs.targets]
        shape = (
            circles,
            task.horizon - task.outputs.horizons,
            self.profile.reshape(len(circles), -1),
        )
        return np.column_stack(
            [self.rms, self.share, self.fading, *widths, *bounds, renewals, *shape]
        )

    def start(self) -> np.ndarray:
        return np.zeros((len(self.rms), LINGERING + 1))

    def to_data(self) -> Content:
        return {
            "rms": self.rms.tolist(),
            "share": self.share.tolist(),
            "fading": self.fading.tolist(),
            "levels": self.levels.tolist(),
            "quantiles": self.quantiles.tolist(),
            "widening": self.widening.tolist(),
            "profile": self.profile.tolist(),
            "terms": self.terms and self.terms.to_data(),
        }

    @classmethod
    def from_data(cls, data: Content, channels: int, targets: int) -> Self:
        profile = np.array(data["profile"], float).reshape(targets, 3, KNOTS)
        if not (np.diff(profile[:, 0]) > 0).all():
            raise ValueError("the knots of a profile must rise")
        return cls(
            rms=np.array(data["rms"], float).reshape(targets),
            share=np.array(data["share"], float).reshape(targets),
            fading=np.array(data["fading"], float).reshape(targets),
            levels=np.array(data["levels"], float),
            quantiles=np.array(data["quantiles"], float).reshape(len(data["levels"]), targets),
            widening=np.array(data["widening"], float).reshape(channels, targets),
            profile=profile,
            terms=data["terms"] and TermSum.from_data(data["terms"], targets),
        )


def even_profile(targets: int) -> np.ndarray:
    return np.tile([np.arange(KNOTS), np.ones(KNOTS), np.zeros(KNOTS)], (targets, 1, 1))


@lean_kernel
def correct_rows(
    facts: np.ndarray,
    widening: np.ndarray,
    cold: np.ndarray,
    state: np.ndarray,
    past: np.ndarray,
    labels: np.ndarray,
    back: int,
    lost: int,
    flags: np.ndarray,
    starts: np.ndarray,
    logs: np.ndarray,
    answers: np.ndarray,
    rows: int,
) -> None:
    """Correct the predictions in `answers[:, 0]`, and put their intervals' ends beside them.

    `past` is a ring of the recording's `rows` so far. `labels[t]`, if there are any,
    arrives just before row t, for the prediction `back` rows before the last.
    A channel widens the interval while it has one of the flags in `lost`. So does a young
    recording: `cold` has a row for each band of ages, with its end and each target's widening.
    `logs`, if there are any, is what the inputs add to each size's logarithm. It is zeroed.
    """
    for t in range(len(answers)):
        rows = 0 if starts[t] else rows
        place = rows % len(past)
        for k in range(len(facts)):
            if starts[t]:
                _reset(facts, state, k)
            if len(labels) and labels[t, k] == labels[t, k]:
                learn_label(facts, state, past, rows, k, labels[t, k], back)
            loss = 0.0
            for i in range(len(widening)):
                loss += widening[i, k] if flags[t, i] & lost else 0.0
            state[k, LINGERING] += facts[k, 7] * (loss - state[k, LINGERING])
            state[k, STRETCH] = 1 + max(loss, state[k, LINGERING]) + _unseen(cold, rows, k)
            rms, half_width, floor, cap = facts[k, 0], facts[k, 4], facts[k, 5], facts[k, 6]
            offer, plain = _advance(facts, state, k), answers[t, 0, k]
            size, tilt = _curve(facts, k, SIZE, plain), _curve(facts, k, TILT, plain)
            if len(logs):
                size, logs[t, k] = size * np.exp(min(max(logs[t, k], -MOST_LOG), MOST_LOG)), 0.0
            past[place, 0, k], past[place, 1, k], past[place, 2, k] = plain, offer, size
            value = min(max(plain + rms * _trust(state, k) * offer, floor), cap)
            spread = _spread(facts, state, k, size, state[k, BIAS_LEFT], state[k, DRIFT_LEFT])
            half, period, start = rms * half_width * spread, facts[k, PERIOD], facts[k, START]
            half = min(half, MOST_TURN * period) if period else half
            answers[t, 0, k] = value
            answers[t, 1, k] = max(value - half * (1 - tilt), floor)
            answers[t, 2, k] = min(value + half * (1 + tilt), cap)
            for i in range(3 if period else 0):
                answers[t, i, k] = (answers[t, i, k] - start) % period + start
        rows += 1


@lean_kernel
def _curve(facts: np.ndarray, k: int, which: int, prediction: float) -> float:
    """Straight between the knots, and level beyond them."""
    own = PROFILE + which * KNOTS
    value = facts[k, own]
    for i in range(KNOTS - 1):
        left, right = facts[k, PROFILE + i], facts[k, PROFILE + i + 1]
        share = min(max((prediction - left) / (right - left), 0.0), 1.0)
        value += share * (facts[k, own + i + 1] - facts[k, own + i])
    return value


@lean_kernel
def _unseen(cold: np.ndarray, age: int, k: int) -> float:
    """The share that the past from before the recording adds to the squared error."""
    for band in range(len(cold)):
        if age < cold[band, 0]:
            return cold[band, 1 + k]
    return 0.0


@lean_kernel
def _reset(facts: np.ndarray, state: np.ndarray, k: int) -> None:
    for i in range(state.shape[1]):
        state[k, i] = 0.0
    state[k, BIAS_VAR], state[k, DRIFT_VAR] = facts[k, 1], DRIFT_VARIANCE
    state[k, SINCE], state[k, WIDTH], state[k, STRETCH] = NEVER, 1.0, 1.0


@lean_kernel
def _advance(facts: np.ndarray, state: np.ndarray, k: int) -> float:
    """Move on by a row, and give the correction that the filter offers for it."""
    state[k, BIAS_LEFT] *= facts[k, 2]
    state[k, DRIFT_LEFT] *= DRIFT_FADING
    state[k, SINCE] = min(state[k, SINCE] + 1, NEVER)
    f, g = state[k, BIAS_LEFT], state[k, DRIFT_LEFT]
    offer = f * state[k, BIAS] + state[k, DRIFT]
    if facts[k, 1] > 0:
        return offer
    doubtful = DRIFT_CAUTION * (DRIFT_VARIANCE + g * g * (state[k, DRIFT_VAR] - DRIFT_VARIANCE))
    return offer - doubtful / offer if offer * offer > doubtful else 0.0


@lean_kernel
def _trust(state: np.ndarray, k: int) -> float:
    return min(max((1 + state[k, AGREED]) / (1 + state[k, OFFERED]), 0.0), 1.0)


@lean_kernel
def _spread(facts: np.ndarray, state: np.ndarray, k: int, size: float, f: float, g: float) -> float:
    """The interval's width over the usual one, once `f` and `g` are left of the filter."""
    learnt = f * f * (facts[k, 1] - state[k, BIAS_VAR]) - 2 * f * g * state[k, COVAR]
    learnt += g * g * (DRIFT_VARIANCE - state[k, DRIFT_VAR])
    squared = size * size + (state[k, STRETCH] - 1)
    return state[k, WIDTH] * np.sqrt(squared * (1 - learnt / (1 + DRIFT_VARIANCE)))


@lean_kernel
def learn_label(
    facts: np.ndarray,
    state: np.ndarray,
    past: np.ndarray,
    rows: int,
    k: int,
    label: float,
    back: int,
) -> None:
    """Take target k's true value for the prediction that was made `back` rows before the last,
    or so many fewer as its horizon is shorter than the longest."""
    back -= int(facts[k, SOONER])
    if back >= min(rows, len(past)):
        return
    rms, share, fading, half_width = facts[k, 0], facts[k, 1], facts[k, 2], facts[k, 3]
    place, period = (rows - 1 - back) % len(past), facts[k, PERIOD]
    plain, offered, size = past[place, 0, k], past[place, 1, k], past[place, 2, k]
    error = ((label - plain + period / 2) % period - period / 2 if period else label - plain) / rms
    if not abs(error) < ABSURD:  # also NaN, for a row from before a resumed state's ring
        return
    gap, delay = max(state[k, SINCE] - back, 0.0), back + 1.0
    # Labels that come closer together than they are late tell much the same, and share one vote.
    weight = min((gap + 1) / (2 * delay), 1.0)

    waited = max(gap, delay)
    half = half_width * _spread(facts, state, k, size, fading**waited, DRIFT_FADING**waited)
    miss = abs(error - _trust(state, k) * offered - half * _curve(facts, k, TILT, plain)) > half
    width = state[k, WIDTH] * np.exp(STEP * weight * (miss - (1 - LEVEL / 100)))
    gate = GATE * half_width * state[k, WIDTH] * max(size, 1.0)
    state[k, WIDTH] = min(max(width, NARROWEST), WIDEST)

    f, g = fading**gap, DRIFT_FADING**gap
    bias, drift = f * state[k, BIAS], state[k, DRIFT]
    bias_var = share + f * f * (state[k, BIAS_VAR] - share)
    drift_var = DRIFT_VARIANCE + g * g * (state[k, DRIFT_VAR] - DRIFT_VARIANCE)
    covar = f * g * state[k, COVAR]
    surprise, doubt = error - bias - drift, state[k, DOUBT]
    state[k, DOUBT] = surprise if abs(surprise) > gate else 0.0
    if abs(surprise) > gate:
        if not surprise * doubt > 0:
            return
        surprise = doubt if abs(doubt) < abs(surprise) else surprise
        drift_var += RELEASE * surprise * surprise

    keep = 1 - TRUST_RATE * weight
    state[k, AGREED] = keep * state[k, AGREED] + weight * offered * (surprise + bias + drift)
    state[k, OFFERED] = keep * state[k, OFFERED] + weight * offered * offered
    to_bias, to_drift = bias_var + covar, covar + drift_var
    noise = (1 - share) / weight
    total = to_bias + to_drift + noise
    state[k, BIAS] = bias + to_bias / total * surprise
    state[k, DRIFT] = drift + to_drift / total * surprise
    state[k, BIAS_VAR] = bias_var - to_bias * to_bias / total
    state[k, COVAR] = covar - to_bias * to_drift / total
    state[k, DRIFT_VAR] = to_drift / total * (to_bias + noise) - covar  # never below 0
    since = state[k, SINCE] = min(state[k, SINCE], back)
    state[k, BIAS_LEFT], state[k, DRIFT_LEFT] = fading**since, DRIFT_FADING**since

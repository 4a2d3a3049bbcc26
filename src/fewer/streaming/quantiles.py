"""How far above or below its forecast the target may lie, calibrated as rows arrive.

Errors are measured in a scale that follows the series, and a margin is an order statistic of
the latest ones. Each level then corrects itself by its own misses, as in adaptive conformal
inference, so that it holds in the long run even where the errors' shape drifts.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import dataclass, field
from numbers import Real

import numpy as np

from fewer.errors import InputError
from fewer.jit import kernel

_TAILS = (0.0001, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3)
LEVELS = (*_TAILS, 0.5, *(round(1 - tail, 4) for tail in reversed(_TAILS)))
WINDOW = 2000  # errors, which leaves 20 of them beyond the 0.99 quantile
STEP = 0.05  # of a level's log odds for each miss: 14 misses too many halve their rate
FURTHEST = 2.0  # log odds; a level that ties keep from being met must not wind up
VOLATILITY_ROWS = 4  # large errors come in runs, as after a scene cut
VOLATILITY_POWER = 0.75  # under 1, since so few rows are partly chance
WORST = 20.0  # times the usual error, so that a spike widens the margins only briefly


def check_level(level: object) -> float:
    if not isinstance(level, float | Real) or not LEVELS[0] <= float(level) <= LEVELS[-1]:
        raise InputError(
            f"The quantile must be from {LEVELS[0]} to {LEVELS[-1]}, such as 0.99, not {level!r}."
        )
    return float(level)


@dataclass
class Quantiles:
    """Margins wait for their row in a slot, as forecasts do."""

    levels: np.ndarray  # rising
    corrections: np.ndarray  # to each level's log odds
    errors: np.ndarray  # scaled; a ring, in which the next goes to `count` modulo its length
    count: int
    volatility: float  # the latest errors' size, over the usual
    pending_usual: np.ndarray  # by slot: the usual error; zero while it is unknown
    pending_scales: np.ndarray
    pending_margins: np.ndarray  # by slot and level
    _sorted: np.ndarray = field(init=False)
    _levels: list[float] = field(init=False)

    def __post_init__(self) -> None:
        self._sorted = np.zeros(len(self.errors))
        self._sorted[: self.count] = np.sort(self.errors[: self.count])
        self._levels = self.levels.tolist()

    @staticmethod
    def start(horizon: int) -> Quantiles:
        return Quantiles(
            np.array(LEVELS),
            corrections=np.zeros(len(LEVELS)),
            errors=np.zeros(WINDOW),
            count=0,
            volatility=1.0,
            pending_usual=np.zeros(horizon),
            pending_scales=np.zeros(horizon),
            pending_margins=np.zeros((horizon, len(LEVELS))),
        )

    def advance(self, slot: int, error: float, usual_error: float, widest: float) -> None:
        """Learn from the `error` of the forecast in `slot`, if known, and set the next's margins.

        No margin is wider than `widest`.
        """
        self.count, self.volatility = _advance(
            self.levels, self.corrections, self.errors, self._sorted, self.count, self.volatility,
            self.pending_usual, self.pending_scales, self.pending_margins,
            slot, error, usual_error, widest,
        )  # fmt: skip

    def margin(self, slot: int, level: float) -> float:
        """What to add to the forecast in `slot`. Between levels, it is linear in the log odds."""
        above = min(max(bisect_left(self._levels, level), 1), len(self._levels) - 1)
        low, high = self._levels[above - 1 : above + 1]
        lower, upper = self.pending_margins[slot, above - 1 : above + 1].tolist()
        share = (_log_odds(level) - _log_odds(low)) / (_log_odds(high) - _log_odds(low))
        return upper if level == high else min(lower + share * (upper - lower), upper)


def _log_odds(level: float) -> float:
    return math.log(level / (1 - level))


@kernel
def _advance(
    levels: np.ndarray,
    corrections: np.ndarray,
    errors: np.ndarray,
    ordered: np.ndarray,
    count: int,
    volatility: float,
    usual: np.ndarray,
    scales: np.ndarray,
    margins: np.ndarray,
    slot: int,
    error: float,
    usual_error: float,
    widest: float,
) -> tuple[int, float]:
    if scales[slot] > 0 and not np.isnan(error):
        # Overlapping forecasts miss together, and word of it comes late, so each counts less.
        step = STEP / np.sqrt(len(scales))
        for j in range(len(levels)):
            moved = corrections[j] + step * (levels[j] - (error <= margins[slot, j]))
            corrections[j] = min(max(moved, -FURTHEST), FURTHEST)
        _remember(errors, ordered, count, error / scales[slot])
        count += 1
        size = min(max(abs(error) / usual[slot], 1 / WORST**2), WORST)
        volatility += (size - volatility) / VOLATILITY_ROWS
    usual[slot], scales[slot] = usual_error, usual_error * volatility**VOLATILITY_POWER
    _set_margins(levels, corrections, ordered, count, scales[slot], widest, margins[slot])
    return count, volatility


@kernel
def _set_margins(
    levels: np.ndarray,
    corrections: np.ndarray,
    ordered: np.ndarray,
    count: int,
    scale: float,
    widest: float,
    out: np.ndarray,
) -> None:
    known = min(count, len(ordered))
    for j in range(len(levels)):
        odds = levels[j] / (1 - levels[j]) * np.exp(corrections[j])
        below, above = (known + 1) * odds / (1 + odds), (known + 1) / (1 + odds)
        error = ordered[max(min(int(below + 0.5), known) - 1, 0)]
        # Beyond the errors seen so far, the tails count as exponential.
        error += (np.log(below) if below < 1 else 0.0) - (np.log(above) if above < 1 else 0.0)
        out[j] = min(max(scale * error, -widest), widest)
    middle = len(levels) // 2
    for j in range(1, middle + 1):  # levels correct themselves apart, and must not cross
        out[middle + j] = max(out[middle + j], out[middle + j - 1])
        out[middle - j] = min(out[middle - j], out[middle - j + 1])


@kernel
def _remember(errors: np.ndarray, ordered: np.ndarray, count: int, error: float) -> None:
    """Put `error` in the oldest one's place, in the ring and among the same errors in order."""
    oldest = count % len(errors)
    free = count if count < len(errors) else np.searchsorted(ordered, errors[oldest])
    place = np.searchsorted(ordered[: min(count, len(errors))], error)
    place -= place > free  # the oldest one is leaving
    # Over slices and from zero, so that the compiler can move many at once.
    span = ordered[min(free, place) : max(free, place) + 1]
    if place > free:
        for i in range(len(span) - 1):
            span[i] = span[i + 1]
    else:
        for i in range(len(span) - 1):
            span[np.uint64(len(span) - 1 - i)] = span[np.uint64(len(span) - 2 - i)]
    ordered[place] = errors[oldest] = error

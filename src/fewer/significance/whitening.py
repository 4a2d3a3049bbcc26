"""Autoregressive whitening: what is left of a series once its own past has predicted it."""

from typing import NamedTuple

import numpy as np

from fewer.jit import kernel

HIGHEST_ORDER = 30  # reaches past a day of hourly rows; longer cycles are removed beforehand


class Whitened(NamedTuple):
    surprises: np.ndarray  # the prediction errors, scaled to the series' variance
    reflections: np.ndarray  # the model, as the coefficients of a lattice filter

    @property
    def unpredictable(self) -> float:
        """The variance of the prediction errors, in the series' own units."""
        return float(np.mean(self.surprises**2) * np.prod(1 - self.reflections**2))


def whiten(series: np.ndarray, history: np.ndarray, highest: int = HIGHEST_ORDER) -> Whitened:
    """Fit one model to all recordings by Burg's method, with its order chosen by AIC.

    `history` counts the earlier values in each value's recording. The first few are
    predicted from the past that they have, so short recordings lose no rows.
    """
    series = np.ascontiguousarray(series)
    surprises, reflections = series.copy(), np.zeros(min(highest, len(series) // 4))
    order = _burg(series.copy(), series.copy(), history, reflections, surprises)
    return Whitened(surprises, reflections[:order])


def filtered(table: np.ndarray, history: np.ndarray, reflections: np.ndarray) -> np.ndarray:
    """Each column through the filter that whitens another series."""
    forward = np.array(table, np.float64, order="C")
    _lattice(forward, forward.copy(), history, reflections)
    return forward


@kernel
def _lattice(
    forward: np.ndarray, backward: np.ndarray, history: np.ndarray, reflections: np.ndarray
) -> None:
    for stage in range(len(reflections)):
        reflection = reflections[stage]
        gain = 1 / np.sqrt(1 - reflection * reflection)
        for t in range(len(forward) - 1, 0, -1):
            for k in range(forward.shape[1] if history[t] > stage else 0):
                backward[t, k] = gain * (backward[t - 1, k] - reflection * forward[t, k])
                forward[t, k] = gain * (forward[t, k] - reflection * backward[t - 1, k])


@kernel
def _burg(
    forward: np.ndarray,
    backward: np.ndarray,
    history: np.ndarray,
    reflections: np.ndarray,
    surprises: np.ndarray,
) -> int:
    order, criterion, least = 0, 0.0, 0.0
    for stage in range(len(reflections)):
        cross, power, count = 0.0, 0.0, 0
        for t in range(1, len(forward)):
            if history[t] > stage:
                cross += forward[t] * backward[t - 1]
                power += forward[t] * forward[t] + backward[t - 1] * backward[t - 1]
                count += 1
        if 4 * count < len(forward) or 2 * abs(cross) >= power * (1 - 1e-12):
            break
        reflections[stage] = reflection = 2 * cross / power
        left = 1 - reflection * reflection
        gain = 1 / np.sqrt(left)
        for t in range(len(forward) - 1, 0, -1):
            if history[t] > stage:
                backward[t] = gain * (backward[t - 1] - reflection * forward[t])
                forward[t] = gain * (forward[t] - reflection * backward[t - 1])
        criterion += count * np.log(left) + 2
        if criterion < least:
            order, least = stage + 1, criterion
            for t in range(len(forward)):
                surprises[t] = forward[t]
    return order


@kernel
def sum_products(
    series: np.ndarray,
    rows: np.ndarray,
    origins: np.ndarray,
    edges: np.ndarray,
    history: np.ndarray,
    reflections: np.ndarray,
    targets: np.ndarray,
    blocks: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to `sums[block, target, lag]` the products of `targets` and the whitened, lagged series.

    A step is the mean of `series` over `rows[edges[step] : edges[step + 1]]`, less the lag.
    Lagging comes before whitening, because a target's known rows may be unevenly spaced.
    """
    lags, order = sums.shape[2], len(reflections)
    forward, backward, earlier = np.empty(lags), np.empty(lags), np.zeros((order + 1, lags))
    gains = np.empty(order)
    for stage in range(order):
        gains[stage] = 1 / np.sqrt(1 - reflections[stage] * reflections[stage])
    for step in range(len(history)):
        share = 1 / (edges[step + 1] - edges[step])
        for lag in range(lags):
            forward[lag] = 0.0
        for i in range(edges[step], edges[step + 1]):
            row, origin = rows[i], origins[i]
            for lag in range(lags):
                forward[lag] += share * series[np.uint64(max(row - lag, origin))]
        for lag in range(lags):
            backward[lag] = forward[lag]
        depth = min(order, history[step])
        for stage in range(depth):
            reflection, gain = reflections[stage], gains[stage]
            for lag in range(lags):
                before, earlier[stage, lag] = earlier[stage, lag], backward[lag]
                backward[lag] = gain * (before - reflection * forward[lag])
                forward[lag] = gain * (forward[lag] - reflection * before)
        for lag in range(lags):
            earlier[depth, lag] = backward[lag]
        for k in range(targets.shape[1]):
            target, block = targets[step, k], blocks[step]
            for lag in range(lags):
                sums[block, k, lag] += target * forward[lag]

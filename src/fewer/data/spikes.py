"""Tells glitches from rare events. One glitch would squash a column once it is standardised."""

import numpy as np

_FAR = 10.0  # a spike lies this many times the width of the central 99% beyond it
_LAGS = 25  # rows: about what every model remembers, and so the latest response that it could fit
_CLEAR = 4.5  # standard errors, which the best of those lags passes by chance once in 5,000 times
_DWARFS = 0.9  # of all spikes' size: the other events then have too little say to confirm that one


def spikes(column: np.ndarray) -> np.ndarray:
    """How far each reading lies beyond the bounds of the others: 0 for nearly all."""
    low, high = np.nanquantile(column, [0.005, 0.995], method="nearest")
    reach = _FAR * (high - low) or np.inf
    return np.nan_to_num(column - column.clip(low - reach, high + reach))


def followed(excess: np.ndarray, targets: np.ndarray) -> bool:
    """Whether spikes recur, and some target clearly moves with them or soon after."""
    scaled = np.nan_to_num((targets - np.nanmean(targets, axis=0)) / np.nanstd(targets, axis=0))
    rows = np.flatnonzero(excess)
    weights = excess[rows] / np.abs(excess[rows]).sum()
    later = np.minimum(rows[:, None] + np.arange(_LAGS), len(targets) - 1)
    response = np.abs(np.tensordot(weights, scaled[later], 1)).max()
    # Neighbouring rows are one event, and one that dwarfs the rest is the only evidence.
    shares = np.bincount(np.cumsum(np.diff(rows, prepend=0) > _LAGS), np.abs(weights))
    return bool(shares.max() < _DWARFS and response > _CLEAR * np.linalg.norm(shares))

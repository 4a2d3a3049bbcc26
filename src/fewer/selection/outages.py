"""Finds the rows on which a kept sensor was dead, and the model learnt from a stale reading.

A signal may also really rest while the target is harder to predict. To drop such rows would flatter
the errors, so rows stay wherever a rest can't be ruled out.
"""

import numpy as np

from fewer.data.dataset import Dataset, Subset
from fewer.data.metrics import labelled_mean
from fewer.selection.estimate import Estimate

_SHORTEST, _USUAL_TIMES = 10, 8  # an outage's rows, and its length over the usual between readings
_RESTS = 3  # a value that stands for long this often is where the signal rests, as rain does at 0
# Rows are only given up where the harm is plain: their squared error is this many times the
# others', and its excess is this share of all, which costs a tenth in RMSE.
_WORSE, _EXCESS = 3.0, 0.2
_LEAST_LEFT = 0.25  # of the labels: fewer can't speak for the data
# What a lost input leaves in the errors is about as smooth as that input. This much more roughness
# is halfway from a smooth signal's 0 to the 2 of noise.
_ROUGHER = 1.0


def does_harm(stale: float, sound: float, share_left: float) -> bool:
    """Whether to give up stale rows, from their mean squared error and that of the sound ones."""
    return bool(stale > _WORSE * sound and share_left > _LEAST_LEFT)


def may_rest_at(
    values: np.ndarray, low: np.ndarray | float, high: np.ndarray | float
) -> np.ndarray:
    """A machine that is off, or flat out, stays at zero or at an end of its range."""
    return (values == 0) | (values == low) | (values == high)


def without_outages(data: Dataset, kept: Subset, estimate: Estimate) -> Dataset | None:
    """The data without the labels that outages spoil; None if they do no real harm."""
    if not data.task.continuous:
        return None
    squares = labelled_mean(estimate.residuals.T**2)
    stale = {i: _stale(data, i) for i in data.channels_of(kept)}
    sound = ~np.any([np.zeros(len(data), bool), *stale.values()], axis=0)[estimate.rows]
    usual = squares[sound].mean() if sound.any() else np.inf
    spoilt, notes = np.zeros(len(data), bool), {}
    for i, rows in stale.items():
        own, column = rows[estimate.rows], data.channels[i].column
        if not own.any() or not does_harm(squares[own].mean(), usual, sound.mean()):
            continue
        readings = data.standardised([i], estimate.rows[sound])
        if _roughness(estimate.residuals[own]) > _roughness(readings) + _ROUGHER:
            continue
        spoilt, first = spoilt | rows, min(data.callers_rows(rows), default=0)
        notes[column] = (
            f"{column!r} was silent or frozen on {rows.sum():,} rows, from row "
            f"{first} on (counting from 0). They were left out of the fit and the errors."
        )
    if not notes or np.sum(squares[spoilt[estimate.rows]] - usual) < _EXCESS * squares.sum():
        return None
    return data.relabelled(np.where(spoilt[:, None], np.nan, data.targets), *notes.values())


def _roughness(table: np.ndarray) -> float:
    """Von Neumann's ratio: the columns' squared steps over their squares."""
    steps = sum(np.sum(np.diff(own[~np.isnan(own)]) ** 2) for own in table.T)
    return float(steps / (np.nansum(table**2) or 1))


def _stale(data: Dataset, channel: int) -> np.ndarray:
    """A gap holds the last reading, so both kinds of outage are a long run of one value."""
    values, facts = data.values[:, channel], data.channels[channel]
    firsts = np.flatnonzero(data.starts | (np.diff(values, prepend=np.nan) != 0))
    lengths, held = np.diff(firsts, append=len(values)), values[firsts]
    heard = lengths
    if data.missing is not None:
        heard = np.add.reduceat(~data.missing[:, channel], firsts, dtype=int)
    # A signal that usually stands still for as long as an outage is a set point.
    rests = may_rest_at(held, facts.low, facts.high) | (np.median(heard) >= _SHORTEST)
    long = lengths >= max(_SHORTEST, _USUAL_TIMES * np.median(lengths))
    _, value, counts = np.unique(held[long], return_inverse=True, return_counts=True)
    # A recording that never has a reading gets the mean, however many there are.
    long[long] = (counts[value] < _RESTS) | (held[long] == facts.mean)
    silent = heard < lengths / 2 * np.median(heard / lengths)  # under half its usual readings
    return np.repeat(long & (silent | ~rests), lengths)

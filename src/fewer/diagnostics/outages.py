"""Finds the rows on which a sensor that matters was dead, so that its reading is stale.

A signal may also really rest while the target is harder to predict. To drop such rows would hide
real errors, so rows stay wherever a rest can't be ruled out.
"""

import numpy as np

from fewer.data.dataset import Dataset
from fewer.data.metrics import labelled_mean
from fewer.diagnostics.preliminary import PreliminaryFit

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


def without_outages(fit: PreliminaryFit) -> PreliminaryFit:
    """Without the labels that outages spoil, if they do real harm."""
    data = fit.data
    stale = {i: _stale(data, data.inputs[i].channels[0]) for i in sorted(fit.inputs)}
    stale = {i: rows & data.labelled for i, rows in stale.items() if (rows & data.labelled).any()}
    if not stale:
        return fit
    squares = labelled_mean(fit.residuals.T**2)
    scored, spoilt, notes = ~np.isnan(squares), np.zeros(len(data), bool), []
    for i, rows in stale.items():
        during, sound = scored & rows, scored & ~rows
        if not during.any() or not sound.any():
            continue
        usual, channel = squares[sound].mean(), data.inputs[i].channels[0]
        if not does_harm(squares[during].mean(), usual, sound.sum() / scored.sum()):
            continue
        readings = data.standardised([channel], np.flatnonzero(sound))
        if (
            np.sum(squares[during] - usual) < _EXCESS * squares[scored].sum()
            or _roughness(fit.residuals[during]) > _roughness(readings) + _ROUGHER
            or np.nanmean(fit.residuals_in(fit.problem.plan, without=i)[sound] ** 2)
            < _WORSE * usual
        ):
            continue
        spoilt, first = spoilt | rows, min(data.callers_rows(rows), default=0)
        notes.append(
            f"{data.channels[channel].column!r} was silent or frozen on {rows.sum():,} rows, from "
            f"row {first} on (counting from 0). They were left out of the fit and the errors."
        )
    if not notes or np.mean(spoilt[scored]) > 1 - _LEAST_LEFT:
        return fit
    return fit.on(data.relabelled(np.where(spoilt[:, None], np.nan, data.targets), *notes))


def _roughness(table: np.ndarray) -> float:
    """Von Neumann's ratio: the columns' squared steps over their squares."""
    steps = sum(np.sum(np.diff(column[~np.isnan(column)]) ** 2) for column in table.T)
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

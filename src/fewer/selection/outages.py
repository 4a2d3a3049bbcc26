"""Finds the rows on which a kept sensor was dead, and the model learnt from a stale reading."""

import numpy as np

from fewer.data.dataset import Dataset, Subset
from fewer.data.metrics import labelled_mean
from fewer.selection.estimate import Estimate

_SHORTEST, _USUAL_TIMES = 10, 8  # an outage's rows, and its length over the usual between readings
_RESTS = 3  # a value that stands for long this often is where the signal rests, as rain does at 0
# Rows are only given up where the harm is plain: their squared error is this many times the
# others', and its excess is this share of all, which costs a tenth in RMSE.
_WORSE, _EXCESS = 3.0, 0.2
_LEAST_LEFT = 0.25  # of the labels


def without_outages(data: Dataset, kept: Subset, estimate: Estimate) -> Dataset | None:
    """The data without the labels that outages spoil; None if they do no real harm."""
    if not data.task.continuous:
        return None
    squares = labelled_mean(estimate.residuals.T**2)
    stale = {i: _stale(data, i) for i in data.channels_of(kept)}
    sound = ~np.any([np.zeros(len(data), bool), *stale.values()], axis=0)[estimate.rows]
    usual = squares[sound].mean() if sound.mean() > _LEAST_LEFT else np.inf
    spoilt, notes = np.zeros(len(data), bool), {}
    for i, rows in stale.items():
        own, column = squares[rows[estimate.rows]], data.channels[i].column
        if len(own) and own.mean() > _WORSE * usual:
            spoilt, first = spoilt | rows, min(data.callers_rows(rows), default=0)
            notes[column] = (
                f"{column!r} was silent or frozen on {rows.sum():,} rows, from row "
                f"{first} on (counting from 0). They were left out of the fit and the errors."
            )
    if not notes or np.sum(squares[spoilt[estimate.rows]] - usual) < _EXCESS * squares.sum():
        return None
    return data.relabelled(np.where(spoilt[:, None], np.nan, data.targets), *notes.values())


def _stale(data: Dataset, channel: int) -> np.ndarray:
    """A gap holds the last reading, so both kinds of outage are a long run of one value."""
    values = data.values[:, channel]
    firsts = np.flatnonzero(data.starts | (np.diff(values, prepend=np.nan) != 0))
    lengths = np.diff(firsts, append=len(values))
    long = lengths >= max(_SHORTEST, _USUAL_TIMES * np.median(lengths))
    _, value, counts = np.unique(values[firsts[long]], return_inverse=True, return_counts=True)
    # A recording that never has a reading gets the mean, however many there are.
    long[long] = (counts[value] < _RESTS) | (values[firsts[long]] == data.channels[channel].mean)
    return np.repeat(long, lengths)

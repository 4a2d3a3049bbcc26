"""Leaves out the labels that a dead sensor spoils.

The watch says where a sensor may have been dead, and held-out errors say whether that did harm.
A signal may also really rest while the target is harder to predict. To drop such rows would hide
real errors, so rows stay wherever a rest can't be ruled out.
"""

from dataclasses import replace

import numpy as np

from fewer.data.dataset import Dataset, Subset
from fewer.data.metrics import labelled_mean
from fewer.data.outliers import LEFT_OUT, in_runs
from fewer.diagnostics.dead_values import without_dead_values
from fewer.diagnostics.preliminary import CURVED, PreliminaryFit
from fewer.errors import counted, shown
from fewer.predictor.watch import Watch
from fewer.predictor.watching import FROZEN

# Rows are only given up where the harm is plain: their squared error is this many times the
# others', and its excess is this share of all, which costs a tenth in RMSE.
_WORSE, _EXCESS = 3.0, 0.2
_LEAST_LEFT = 0.25  # of the labels: fewer can't speak for the data
# What a frozen input leaves in the errors is about as smooth as that input. This much more
# roughness is halfway from a smooth signal's 0 to the 2 of noise.
_ROUGHER = 1.0
_SHORT_LAGS = (0, 1, 2)  # longer ones are in a fit's memory


def does_harm(stale: float, sound: float, share_left: float) -> bool:
    """Whether to give up stale rows, from their mean squared error and that of the sound ones."""
    return bool(stale > _WORSE * sound and share_left > _LEAST_LEFT)


def without_outages(fit: PreliminaryFit) -> PreliminaryFit:
    """With dead values as gaps, and without the labels that outages spoil. The same fit if none."""
    if not fit.data.repair:
        return fit
    fit = without_dead_values(fit)
    lost, labels = _lost(fit.data, fit.inputs), int(fit.data.labelled.sum())
    # One at a time, since the errors of the worst outage hide those of the next.
    while outage := _harmful(fit, lost, labels):
        data, (channel, spoilt) = fit.data, outage
        rows, outages = lost[channel], dict(data.outages)
        for other in lost:  # those that were out at the same time mustn't pass for resting either
            column = data.channels[other].column
            outages[column] = lost[other] & rows | outages.get(column, False)
        note = (
            f"{shown(data.channels[channel].column)} was silent or frozen on "
            f"{counted(rows.sum(), 'row')}, so the labels that depend on them {LEFT_OUT}: "
            f"{in_runs(data.callers_rows(rows))}."
        )
        given = data.targets if data.given is None else data.given
        data = data.relabelled(np.where(spoilt[:, None], np.nan, data.targets), note)
        fit = fit.on(replace(data, outages=outages, given=given))
        del lost[channel]
    return fit


def _lost(data: Dataset, inputs: Subset) -> dict[int, np.ndarray]:
    """The rows of possible outages, by channel. One category speaks for its whole column."""
    which = [*{data.channels[i].column: i for i in data.channels_of(inputs)[::-1]}.values()][::-1]
    table = data.table(which, np.arange(len(data)))
    pauses = (table[1:] == table[:-1]).any(axis=0) | data.gaps(which).any(axis=0)
    which = [i for i, own in zip(which, pauses, strict=True) if own]  # no other was ever out
    watch, gaps = Watch.wary(data, which), data.gaps(which)
    values, flags = watch.read(np.where(gaps, np.nan, table[:, pauses]), data.starts)
    found = {}
    for k, flagged in enumerate(watch.lost(values, flags).T):
        rows = flagged | data.outages.get(watch.channels[k].column, False)
        if flagged.any():
            # An outage began before it was flagged: with the gap, or with the frozen value.
            runs = np.cumsum(data.starts | (np.diff(values[:, k], prepend=np.nan) != 0))
            rows |= np.isin(runs, runs[flagged]) & gaps[:, k]
            rows |= np.isin(runs, runs[flagged & (flags[:, k] & FROZEN > 0)])
        if rows.any():
            found[which[k]] = rows
    return found


def _harmful(
    fit: PreliminaryFit, lost: dict[int, np.ndarray], labels: int
) -> tuple[int, np.ndarray] | None:
    """A channel whose outages do plain harm, and the rows on which they do."""
    if not lost:
        return None
    # Dead values may be scattered, and their harm small beside what a linear fit misses.
    fit = fit.of(CURVED) if fit.data.dead_values else fit
    data, ages, squares = fit.data, fit.data.ages, labelled_mean(fit.residuals.T**2)
    scored = ~np.isnan(squares)

    def matters(channel: int, sound: np.ndarray) -> bool:
        """If the input doesn't, the errors of its outages have another cause."""
        [owner] = data.inputs_of([data.channels[channel].column])
        without = fit.residuals_in(fit.problem.plan, without=owner)
        return bool(np.nanmean(without[sound] ** 2) > _WORSE * squares[sound].mean())

    for channel, rows in lost.items():
        lags = [*_SHORT_LAGS, *(s.delay for s in fit.memory if s.position == channel)]
        later = [np.roll(rows, lag) & (ages >= lag) for lag in lags]
        spoilt = later[np.argmax([np.nansum(squares[each]) for each in later])]
        during, sound = scored & spoilt, scored & ~spoilt
        if not during.any() or not sound.any():
            continue
        usual, left = squares[sound].mean(), np.sum(data.labelled & ~spoilt) / labels
        if (
            does_harm(squares[during].mean(), usual, left)
            and np.sum(squares[during] - usual) > _EXCESS * squares[scored].sum()
            and (data.gaps(channel)[rows].all() or not _is_rougher(fit, channel, during, sound))
            and matters(channel, sound)
        ):
            return channel, spoilt
    return None


def _is_rougher(fit: PreliminaryFit, channel: int, during: np.ndarray, sound: np.ndarray) -> bool:
    readings = fit.data.standardised([channel], np.flatnonzero(sound))
    return _roughness(fit.residuals[during]) > _roughness(readings) + _ROUGHER


def _roughness(table: np.ndarray) -> float:
    """Von Neumann's ratio: the columns' squared steps over their squares."""
    steps = sum(np.sum(np.diff(column[~np.isnan(column)]) ** 2) for column in table.T)
    return float(steps / (np.nansum(table**2) or 1))

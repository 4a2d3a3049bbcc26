"""Leaves out the labels that a dead sensor spoils.

The watch says where a sensor may have been dead, and held-out errors say whether that did harm.
A signal may also really rest while the target is harder to predict. To drop such rows would hide
real errors, so rows stay wherever a rest can't be ruled out.
"""

from dataclasses import replace

import numpy as np

from fewer.data.dataset import Dataset
from fewer.data.metrics import labelled_mean
from fewer.data.outliers import LEFT_OUT, in_runs
from fewer.diagnostics.dead_values import without_dead_values
from fewer.diagnostics.preliminary import CURVED, PreliminaryFit
from fewer.errors import counted, shown
from fewer.predictor.watch import FROZEN, Watch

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
    lost, labelled = _lost(fit.data, sorted(fit.inputs)), fit.data.labelled
    # One at a time, since the errors of the worst outage hide those of the next.
    # Dead values may be scattered, and their harm small beside what a linear fit misses.
    while outage := _harmful(fit.of(CURVED) if fit.data.dead_values else fit, lost, labelled.sum()):
        data, (i, spoilt) = fit.data, outage
        column = data.channels[data.inputs[i].channels[0]].column
        note = (
            f"{shown(column)} was silent or frozen on {counted(lost[i].sum(), 'row')}, so the "
            f"labels that follow it there {LEFT_OUT}: {in_runs(data.callers_rows(lost[i]))}."
        )
        # Other sensors that were out at the same time mustn't pass for resting either.
        outages = {
            data.channels[data.inputs[k].channels[0]].column: lost[k] & lost[i] for k in lost
        }
        outages = {name: rows | data.outages.get(name, False) for name, rows in outages.items()}
        given = data.targets if data.given is None else data.given
        data = data.relabelled(np.where(spoilt[:, None], np.nan, data.targets), note)
        fit = fit.on(replace(data, outages=data.outages | outages, given=given))
        del lost[i]
    return fit


def _lost(data: Dataset, inputs: list[int]) -> dict[int, np.ndarray]:
    """For those of the inputs that may have had outages, their rows."""
    which = [data.inputs[i].channels[0] for i in inputs]
    watch = Watch.wary(data, which)
    values, flags = watch.read(
        np.where(data.gaps(which), np.nan, data.values[:, which]), data.starts
    )
    found = {}
    for k, flagged in enumerate(watch.lost(values, flags).T):
        rows = data.outages.get(watch.channels[k].column, flagged) | flagged
        if flagged.any():
            # An outage began before it was flagged: with the gap, or with the frozen value.
            runs = np.cumsum(data.starts | (np.diff(values[:, k], prepend=np.nan) != 0))
            rows |= np.isin(runs, runs[flagged]) & data.gaps(which[k])
            rows |= np.isin(runs, runs[flagged & (flags[:, k] & FROZEN > 0)])
        if rows.any():
            found[inputs[k]] = rows
    return found


def _harmful(
    fit: PreliminaryFit, lost: dict[int, np.ndarray], labels: int
) -> tuple[int, np.ndarray] | None:
    """An input whose outages do plain harm, and the rows on which they do."""
    data, ages = fit.data, fit.data.ages
    for i, rows in lost.items():
        squares, channel = labelled_mean(fit.residuals.T**2), data.inputs[i].channels[0]
        lags = [*_SHORT_LAGS, *(s.delay for s in fit.memory if s.position == channel)]
        spoilt = max(
            (np.roll(rows, lag) & (ages >= lag) for lag in lags),
            key=lambda rows: np.nansum(squares[rows]),
        )
        scored = ~np.isnan(squares)
        during, sound = scored & spoilt, scored & ~spoilt
        if not during.any() or not sound.any():
            continue
        usual, left = squares[sound].mean(), np.sum(data.labelled & ~spoilt) / labels
        if (
            does_harm(squares[during].mean(), usual, left)
            and np.sum(squares[during] - usual) > _EXCESS * squares[scored].sum()
            and (data.gaps(channel)[rows].all() or not _is_rougher(fit, channel, during, sound))
            # The input must matter, or the errors there have another cause.
            and np.nanmean(fit.residuals_in(fit.problem.plan, without=i)[sound] ** 2)
            > _WORSE * usual
        ):
            return i, spoilt
    return None


def _is_rougher(fit: PreliminaryFit, channel: int, during: np.ndarray, sound: np.ndarray) -> bool:
    readings = fit.data.standardised([channel], np.flatnonzero(sound))
    return _roughness(fit.residuals[during]) > _roughness(readings) + _ROUGHER


def _roughness(table: np.ndarray) -> float:
    """Von Neumann's ratio: the columns' squared steps over their squares."""
    steps = sum(np.sum(np.diff(column[~np.isnan(column)]) ** 2) for column in table.T)
    return float(steps / (np.nansum(table**2) or 1))

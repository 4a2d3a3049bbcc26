"""Fits a system: on stretches if it soon forgets its start, and else on whole recordings."""

from dataclasses import replace

import numpy as np

from fewer.models.state_space.descent import Descent
from fewer.models.state_space.series import Series
from fewer.models.state_space.system import System

_FEWEST_ROWS = 256  # with labels, however many scores share the effort
_OWN_STARTS = 32  # up to so many recordings each get a first state, if they have the labels
_LABELS_PER_STATE = 10
_ALIKE_STARTS = 3  # recordings: how one or two begin says little about the next
_TOLD = 0.3  # of a state's variance: readings that explain less of it may do so by luck
_SURELY_TOLD = 0.9  # where no other start can check it, and its error may never fade


def fit(
    system: System,
    series: Series,
    labels: int,
    work: float,
    changes: bool = False,
    seeks: bool = False,
) -> System:
    """On about so many labels, and with about so much work at most.

    A system with a long memory may be fitted to the `changes` between labels. An early error then
    doesn't count again on every later row, which leaves fewer false minima. A good system's
    error on new rows comes mostly from rare, far-out states, so its fit `seeks` those out.
    """
    system, features = standardised(system, series)
    squares = np.mean((series.truth - (features @ system.readout.T)[series.rows]) ** 2, axis=1)
    # In a mean, a start's own errors would pass for noise that hides them.
    run_up = series.run_up(system, features, 2 * float(np.median(squares)))
    labels = max(labels // len(system.readout), _FEWEST_ROWS)
    if run_up is None:
        some = series.thinned(labels)
        count = len(some.firsts)
        own = count <= _OWN_STARTS and len(some.rows) >= _LABELS_PER_STATE * system.states * count
        return Descent(system, some, np.arange(count) * own, changes=changes).run(work)
    states, urgency = features[:, system.x], []
    if seeks and system.units:
        urgency = [squares, np.einsum("ij,ij->i", states, states)[series.rows] ** 4]
    system = replace(system, first=_typical_first(system, features[series.few_rows], _TOLD))
    system = Descent(system, series.in_stretches(labels, run_up, urgency)).run(work)
    early = series.labelled(series.ages < run_up)
    if len(np.unique(early.recordings[early.rows])) < _ALIKE_STARTS:
        return system
    early = early.thinned(labels)
    return Descent(system, early, np.zeros(len(early.firsts), int), only_starts=True).run(work / 10)


def standardised(system: System, series: Series) -> tuple[System, np.ndarray]:
    """With states of mean 0 and SD 1, and a first state that follows the first readings where
    they tell it. It also gives every row's features."""
    features = series.features(system)
    states = features[series.few_rows, system.x]
    mean, sd = states.mean(axis=0), states.std(axis=0) + 1e-6
    system = system.rescaled(mean, sd)
    features[:, system.x] = (features[:, system.x] - mean) / sd
    told = _TOLD if len(series.firsts) >= _ALIKE_STARTS else _SURELY_TOLD
    first, opening = (
        _typical_first(system, features[series.few_rows], told),
        features[series.firsts],
    )
    first[:, 0] = np.mean(opening[:, system.x] - opening[:, system.u] @ first[:, 1:].T, axis=0)
    return replace(system, first=first), features


def on_inputs(system: System, inputs: tuple[int, ...], series: Series) -> System:
    """On other sources, from which a regression estimates those that it had."""
    rows = series.few_rows
    new = np.column_stack([np.ones(len(rows)), series.readings[rows][:, inputs]])
    return system.rewired(inputs, regression(new, series.of(system.inputs)[rows], ridge=1e-9).T)


def _typical_first(system: System, features: np.ndarray, told: float) -> np.ndarray:
    """The states to expect at any moment, from that moment's readings."""
    x, u = features[:, system.x], features[:, system.u]
    slopes = regression(u - u.mean(axis=0), x - x.mean(axis=0))
    slopes *= (u @ slopes).var(axis=0) > told * x.var(axis=0)
    return np.column_stack([np.mean(x - u @ slopes, axis=0), slopes.T])


def regression(table: np.ndarray, truth: np.ndarray, ridge: float = 1e-4) -> np.ndarray:
    gram = table.T @ table
    return np.linalg.solve(gram + np.diag(ridge * gram.diagonal() + 1e-9), table.T @ truth)

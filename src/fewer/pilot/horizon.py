"""Whether to forecast a target's value, or how much it will change."""

from dataclasses import replace

import numpy as np

from fewer.data.changes import as_changes
from fewer.data.metrics import labelled_mean
from fewer.pilot.fit import Pilot
from fewer.pilot.wild_labels import without_wild_labels
from fewer.training.model import Model
from fewer.training.problem import Problem

# Only a forecast of the change can follow a target into a range that it never had, and folds show
# little of that. So a target that wanders is forecast as a change, and one that keeps coming back
# as a value, unless the other form has this much less squared error.
_CLEARLY = 0.95
_BLOCKS = 16
_COMES_BACK = 1.1  # von Neumann's ratio of the blocks' means: 2 if unrelated, 0.4 for a random walk


def in_better_form(pilot: Pilot, model: Model) -> Pilot:
    def as_changes_of(which: np.ndarray) -> Pilot:
        return without_wild_labels(pilot.on(as_changes(pilot.data, which)), model)

    changes = as_changes_of(np.ones(len(pilot.data.target_names), bool))
    both = [own.residuals * own.data.task.scale for own in (pilot, changes)]
    value, change = (labelled_mean(own**2 + 0 * sum(both)) for own in both)
    returns = np.array([_comes_back(column) for column in pilot.data.targets.T])
    better = np.where(returns, change < _CLEARLY * value, ~(value < _CLEARLY * change))
    return changes if better.all() else as_changes_of(better) if better.any() else pilot


def _comes_back(labels: np.ndarray) -> bool:
    known = labels[~np.isnan(labels)]
    means = np.array([block.mean() for block in np.array_split(known, min(_BLOCKS, len(known)))])
    return bool(np.mean(np.diff(means) ** 2) > _COMES_BACK * np.var(means))


def all_as_changes(problem: Problem) -> Problem:
    """For when the search's forecast of the values loses to "no change" after all."""
    data = as_changes(problem.data, np.ones(len(problem.data.target_names), bool))
    # The folds stay, since each found its own lags. Those of a level don't hold for its changes.
    memories = {
        plan: tuple(own for own in sources if data.channels[own.position] == own.channel)
        for plan, sources in problem.memories.items()
    }
    return replace(problem, data=data, folds=problem.folds.within(data.labelled), memories=memories)

"""Whether to forecast a target's value, or how much it will change."""

import numpy as np

from fewer.data.changes import as_changes
from fewer.data.metrics import labelled_mean
from fewer.pilot.fit import Pilot
from fewer.pilot.wild_labels import without_wild_labels
from fewer.training.model import Model
from fewer.training.problem import Problem

# Only a forecast of the change can follow a target into a range that it never had, and folds
# show little of that. So the value must have this much less squared error to be chosen.
_CLEARLY = 0.95


def in_better_form(pilot: Pilot, model: Model) -> Pilot:
    def as_changes_of(which: np.ndarray) -> Pilot:
        return without_wild_labels(pilot.on(as_changes(pilot.data, which)), model)

    changes = as_changes_of(np.ones(len(pilot.data.target_names), bool))
    both = [own.residuals * own.data.task.scale for own in (pilot, changes)]
    value, change = (labelled_mean(own**2 + 0 * sum(both)) for own in both)
    better = ~(value < _CLEARLY * change)
    return changes if better.all() else as_changes_of(better) if better.any() else pilot


def all_as_changes(problem: Problem) -> Problem:
    """For when the search's forecast of the values loses to "no change" after all."""
    return problem.on(as_changes(problem.data, np.ones(len(problem.data.target_names), bool)))

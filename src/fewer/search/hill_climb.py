"""The ESNigma paper's baseline. It stops once no removal helps, if constraints allow."""

from collections.abc import Iterator

from fewer.search.objective import Objective
from fewer.training.trainer import Step


def hill_climb(objective: Objective) -> Iterator[Step]:
    """Drop the input whose removal helps most, until none helps."""
    current = objective.step(objective.everything)
    yield current
    while removable := sorted(objective.removable(current.subset)):
        best = min(objective.steps(current.subset - {i} for i in removable))
        if best.loss >= current.loss and objective.limits.allows(current.subset):
            return
        yield (current := best)

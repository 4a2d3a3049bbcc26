"""The two searches of the ESNigma paper. Both stop once no removal helps, if constraints allow."""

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


def esnigma(objective: Objective) -> Iterator[Step]:
    """Try removals from the highest ESNigma score down, and take the first that helps."""
    current = objective.step(objective.everything)
    yield current
    while ranked := objective.by_esnigma(current):
        candidates = [current.subset - {i} for i in ranked]
        better = next((step for step in map(objective.step, candidates) if step < current), None)
        if better is None and objective.limits.allows(current.subset):
            return
        yield (current := better or min(objective.steps(candidates)))

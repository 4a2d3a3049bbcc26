"""The ESNigma paper's search. It stops once no removal helps, if constraints allow."""

from collections.abc import Iterator

from fewer.search.objective import Objective
from fewer.training.trainer import Step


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

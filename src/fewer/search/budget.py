"""A search that only drops inputs can fall far below a budget, when it drops a dear one."""

from collections.abc import Callable, Iterator

from fewer.search.objective import Objective
from fewer.training.trainer import Step

Steps = Callable[[Objective], Iterator[Step]]
_TRIED = 3  # additions that are trained each round; the ranking picks them


def spending(search: Steps) -> Steps:
    """The search, then additions to its first allowed subset for as long as any fit."""

    def steps(objective: Objective) -> Iterator[Step]:
        limits, first = objective.limits, None
        for step in search(objective):
            yield step
            first = first or (step if limits.allows(step.subset) else None)
        while first and (fitting := list(objective.additions(first.subset))):
            likely = sorted(fitting, key=objective.relied_on.index)[-_TRIED:]
            yield (first := min(objective.steps([first.subset | {i} for i in likely])))

    return steps

"""The default search: rank without retraining, drop the weakest, and walk every size."""

from collections.abc import Iterator

from fewer.search.objective import Objective
from fewer.training.trainer import Step

_ONE_BY_ONE = 12  # few users keep more, so above this not every size needs a training


def guided(objective: Objective) -> Iterator[Step]:
    """Drop the least harmful fifth of the inputs while over 12 remain, then one at a time."""
    step = objective.step(objective.everything)
    yield step
    while weakest := objective.weakest(step, _to_drop(len(step.subset))):
        subset = step.subset
        for dropped in weakest:
            if dropped not in objective.removable(subset):
                break
            subset, over = subset - {dropped}, not objective.limits.fits(subset)
            if over and objective.limits.fits(subset):
                break  # don't skip the largest subset that is allowed
        yield (step := objective.step(subset))


def _to_drop(size: int) -> int:
    return max(min(size // 5, size - _ONE_BY_ONE), 1)

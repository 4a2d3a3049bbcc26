"""The default search: rank without retraining, drop the weakest, and walk every size."""

from collections.abc import Iterator

from fewer.search.objective import Objective
from fewer.training.trainer import Step

_ONE_BY_ONE = 12  # few users keep more, so above this not every size needs a training
_MANY = 24  # few tasks need more, so the weaker half of a larger set can go at once


def guided(objective: Objective) -> Iterator[Step]:
    """Drop the least harmful inputs: half of many, a fifth of fewer, and then one at a time."""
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
    """
    >>> [size - _to_drop(size) for size in (150, 75, 38, 24, 13, 12)]
    [75, 38, 24, 20, 12, 11]
    """
    return max(min(size // 2, size - _MANY), min(size // 5, size - _ONE_BY_ONE), 1)

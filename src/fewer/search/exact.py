"""The best subset of every size: by branch and bound for least squares, else by trying all."""

from collections.abc import Iterator
from itertools import combinations
from math import comb
from typing import Any

from fewer.core.constraints import Constraints
from fewer.core.objective import Objective
from fewer.core.problem import Problem
from fewer.core.trainer import Step
from fewer.data.dataset import Subset
from fewer.errors import InputError
from fewer.search.bounds import branch_and_bound

_MOST_SUBSETS = 4096
_MOST_BOUNDED = 64
_MOST_WORK = 3e11  # subsets times inputs cubed, for few inputs among more than those


def _subsets(inputs: int, limits: Constraints) -> int:
    free, kept = inputs - len(limits.keep), len(limits.keep)
    return sum(comb(free, size - kept) for size in range(max(kept, 1), limits.most + 1))


def _bounds_pay(inputs: int, limits: Constraints) -> bool:
    free = inputs - len(limits.keep)
    return free <= _MOST_BOUNDED or _subsets(inputs, limits) * free**3 < _MOST_WORK


def check_feasible(inputs: int, limits: Constraints, bounded: bool) -> None:
    count = _subsets(inputs, limits)
    if count > _MOST_SUBSETS and not (bounded and _bounds_pay(inputs, limits)):
        many = f"{count:,}" if count < 1e15 else f"about 10^{len(str(count)) - 1}"
        raise InputError(
            f"The exact search would have {many} subsets of {inputs} inputs to consider. It takes "
            f"{_MOST_SUBSETS:,} subsets, or {_MOST_BOUNDED} inputs with the linear model. "
            "Narrow them with a shortlist or a maximum of inputs, or use the floating search."
        )


def exact(objective: Objective) -> Iterator[Step]:
    limits, data = objective.limits, objective.trainer.data
    if "least squares" in objective.abilities and _bounds_pay(len(objective.everything), limits):
        if limits.allows(objective.everything):
            yield objective.step(objective.everything)  # something to keep after Ctrl-C
        own = {i: data.inputs[i].channels for i in sorted(objective.everything)}
        channels, linear = [c for group in own.values() for c in group], objective.linear
        sums = linear.gram_rows(channels)[:, channels], linear.cross[:, channels]
        widths = {i: len(group) for i, group in own.items()}
        [best] = objective.trainer.shop.spread(_best_subsets, [(*sums, widths, limits)])
        yield from objective.steps(best)
        return
    free = sorted(objective.everything - limits.keep)
    for size in range(not limits.keep, limits.most - len(limits.keep) + 1):
        subsets = (limits.keep.union(more) for more in combinations(free, size))
        yield from objective.steps(filter(limits.allows, subsets))


def _best_subsets(_: Problem, *arguments: Any) -> list[Subset]:
    return branch_and_bound(*arguments)

"""The best subset of every size: by branch and bound where that is sound, else by trying all."""

from collections.abc import Iterable, Iterator
from itertools import combinations
from math import comb
from typing import Any

from fewer.data.dataset import Subset
from fewer.errors import InputError
from fewer.search.bounds import branch_and_bound
from fewer.search.constraints import Constraints
from fewer.search.linear_fit import LinearFit
from fewer.search.objective import Objective
from fewer.training.problem import Problem
from fewer.training.trainer import Step
from fewer.workers import stopping

_MOST_TRAINED = 4096
_MOST_FITTED = 200_000  # by least squares alone
_MOST_BOUNDED = 64


def _can_bound(inputs: int, limits: Constraints, tall: bool) -> bool:
    """Bounds start from the fit on all inputs, which needs more rows than columns."""
    return tall and inputs - len(limits.keep) <= _MOST_BOUNDED


def check_feasible(inputs: int, limits: Constraints, linear: bool, tall: bool) -> None:
    free, kept = inputs - len(limits.keep), len(limits.keep)
    count = sum(comb(free, size - kept) for size in range(max(kept, 1), limits.most + 1))
    most = _MOST_FITTED if linear else _MOST_TRAINED
    if count > most and not (linear and _can_bound(inputs, limits, tall)):
        many = f"{count:,}" if count < 1e15 else f"about 10^{len(str(count)) - 1}"
        raise InputError(
            f"The exact search would have {many} subsets of {inputs} inputs to consider. It takes "
            f"{most:,}, or up to {_MOST_BOUNDED} inputs with the linear model if rows outnumber "
            "them. Narrow them with a shortlist or a maximum of inputs, or use the floating search."
        )


def exact(objective: Objective) -> Iterator[Step]:
    limits, inputs = objective.limits, objective.everything
    if not objective.abilities.least_squares:
        yield from objective.steps(_every(inputs, limits))
        return
    if limits.allows(inputs):
        yield objective.step(inputs)  # something to keep after Ctrl-C
    linear = objective.linear
    own = {i: objective.data.channels_of([i]) for i in sorted(inputs)}
    channels = [channel for group in own.values() for channel in group]
    tall = len(channels) < linear.rows
    check_feasible(len(inputs), limits, True, tall)
    if _can_bound(len(inputs), limits, tall):
        sums = linear.gram_rows(channels)[:, channels], linear.cross[:, channels]
        widths = {i: len(group) for i, group in own.items()}
        [best] = objective.spread(_bounded, [(*sums, widths, limits)])
    else:
        best = _least_residuals(linear, _every(inputs, limits), limits)
    yield from objective.steps(best)


def _every(inputs: Subset, limits: Constraints) -> Iterator[Subset]:
    free = sorted(inputs - limits.keep)
    for size in range(not limits.keep, limits.most - len(limits.keep) + 1):
        yield from filter(limits.allows, map(limits.keep.union, combinations(free, size)))


def _bounded(_: Problem, *arguments: Any) -> list[Subset]:
    return branch_and_bound(*arguments)


def _least_residuals(
    linear: LinearFit, subsets: Iterable[Subset], limits: Constraints
) -> list[Subset]:
    best: dict[float, tuple[float, Subset]] = {}
    for subset in subsets:
        stopping.check()
        price, found = limits.price(subset), (linear.rss(subset), subset)
        best[price] = min(best.get(price, found), found)
    return [best[price][1] for price in sorted(best)]

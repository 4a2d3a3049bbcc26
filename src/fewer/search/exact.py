"""The best subset of every size: by branch and bound for least squares, else by trying all."""

from collections.abc import Iterator
from itertools import combinations
from math import comb

import numpy as np

from fewer.core import stopping
from fewer.core.constraints import Constraints
from fewer.core.objective import Objective
from fewer.core.problem import Problem
from fewer.core.trainer import Step
from fewer.data.dataset import Subset
from fewer.errors import InputError

_MOST_SUBSETS = 4096
_MOST_BOUNDED = 64
_JITTER = 1e-10  # keeps the Gram matrix of dependent columns invertible


def check_feasible(inputs: int, limits: Constraints, bounded: bool) -> None:
    free, kept = inputs - len(limits.keep), len(limits.keep)
    count = sum(comb(free, size - kept) for size in range(max(kept, 1), limits.most + 1))
    if count > _MOST_SUBSETS and not (bounded and (free <= _MOST_BOUNDED or count < 1e7)):
        many = f"{count:,}" if count < 1e15 else f"about 10^{len(str(count)) - 1}"
        raise InputError(
            f"The exact search would have {many} subsets of {inputs} inputs to consider. It takes "
            f"{_MOST_SUBSETS:,} subsets, or {_MOST_BOUNDED} inputs with the linear model. "
            "Narrow them with a shortlist or a maximum of inputs, or use the floating search."
        )


def exact(objective: Objective) -> Iterator[Step]:
    limits, data = objective.limits, objective.trainer.data
    if "least squares" in objective.abilities:
        inputs, linear = sorted(objective.everything), objective.linear
        channels = data.channels_of(inputs)
        groups = {i: np.searchsorted(channels, data.inputs[i].channels) for i in inputs}
        sums = linear.gram_rows(channels)[:, channels], linear.cross[:, channels], linear.total
        [best] = objective.trainer.shop.spread(_best_subsets, [(*sums, groups, limits)])
        yield from objective.steps(best)
        return
    free = sorted(objective.everything - limits.keep)
    for size in range(not limits.keep, limits.most - len(limits.keep) + 1):
        subsets = (limits.keep.union(more) for more in combinations(free, size))
        yield from objective.steps(filter(limits.allows, subsets))


def _best_subsets(_: Problem, *arguments: object) -> list[Subset]:
    return branch_and_bound(*arguments)  # type: ignore[arg-type]


class _Frontier:
    """The least residual found at each price, among the subsets that are allowed."""

    def __init__(self, limits: Constraints) -> None:
        self.limits = limits
        self.best: dict[float, tuple[float, Subset]] = {}
        self._prices, self._bounds = np.array([-np.inf]), np.array([np.inf])

    def bound(self, prices: np.ndarray) -> np.ndarray:
        """The least residual found at each of these prices or below."""
        return self._bounds[np.searchsorted(self._prices, prices + 1e-9, side="right") - 1]

    def offer(self, subset: Subset, rss: float) -> None:
        if subset and self.limits.allows(subset):
            price = self.limits.price(subset)
            self.best[price] = min(self.best.get(price, (np.inf, subset)), (rss, subset))
            self._prices = np.array([-np.inf, *sorted(self.best)])
            found = [self.best[price][0] for price in self._prices[1:]]
            self._bounds = np.minimum.accumulate([np.inf, *found])


def branch_and_bound(
    gram: np.ndarray,
    cross: np.ndarray,
    total: float,
    groups: dict[int, np.ndarray],
    limits: Constraints,
) -> list[Subset]:
    """The subsets with the least residual for their price, cheapest first.

    A node has fixed inputs, which all subsets below it keep, and free ones. Its k-th child
    drops the k-th most needed free input and fixes those before it. Dropping never lowers the
    residual, so a child is skipped if that is no better than what its fixed inputs' price buys.
    """
    inverse = np.linalg.inv(gram + _JITTER * gram.diagonal().max() * np.eye(len(gram)))
    weights = inverse @ cross.T
    rss = total - float(np.vdot(weights, cross.T))
    frontier, prices = _Frontier(limits), limits.prices
    first = np.zeros(len(prices), int)
    first[list(groups)] = [group[0] for group in groups.values()]
    wide = {i: group for i, group in groups.items() if len(group) > 1}
    frontier.offer(frozenset(groups), rss)

    def descend(
        fixed: list[int], free: np.ndarray, inverse: np.ndarray, weights: np.ndarray, rss: float
    ) -> None:
        stopping.check()
        at = first[free]
        harms = (weights[at] ** 2).sum(axis=1) / inverse[at, at]
        for k, i in enumerate(free.tolist() if wide else []):
            if i in wide:
                own = weights[wide[i]]
                harms[k] = np.vdot(own, np.linalg.solve(inverse[np.ix_(wide[i], wide[i])], own))
        order = np.argsort(-harms)
        free, after = free[order], rss + np.maximum(harms[order], 0)
        spent = prices[fixed].sum() + np.cumsum(prices[free]) - prices[free]
        whole = prices[fixed].sum() + prices[free].sum()
        for k in np.flatnonzero(after < frontier.bound(whole - prices[free])).tolist():
            frontier.offer(frozenset([*fixed, *np.delete(free, k).tolist()]), after[k])
        last = min(len(free) - 1, limits.most - len(fixed) + 1)
        hopeful = (after < frontier.bound(spent)) & (spent <= limits.budget + 1e-9)
        for k in np.flatnonzero(hopeful[:last])[::-1].tolist():
            if after[k] < frontier.bound(spent[k]):
                less, changed = inverse, weights
                for c in groups[free[k]]:
                    column = less[c] / less[c, c]
                    changed = changed - column[:, None] * changed[c]
                    less = less - column[:, None] * less[c]
                descend([*fixed, *free[:k].tolist()], free[k + 1 :], less, changed, after[k])

    if free := sorted(groups.keys() - limits.keep):
        descend(sorted(limits.keep), np.array(free), inverse, weights, rss)
    return [frontier.best[price][1] for price in sorted(frontier.best)]

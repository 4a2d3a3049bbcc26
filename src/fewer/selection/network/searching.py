"""The best set of each size, and the smallest from which every other sensor is estimated."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from fewer.data.dataset import Dataset, Subset
from fewer.models.neighbours import Neighbourhood, Neighbours
from fewer.search.constraints import Constraints
from fewer.search.representatives import Loss, Representatives
from fewer.training.problem import Problem

_EVERY_SIZE, _GROWTH = 12, 1.25  # beyond this size, only some are validated
# A larger set is found by dropping sensors, since its terms would fit anything in the sums.
_MOST_GROWN = 200
_FEW_INPUTS = 64  # among so few, there is time to prune every set that suffices
_BEYOND = 2  # sizes past the chosen one, which show what more sensors would give
_TIES = 1e-3  # the weight of the total error, which decides among sets that all suffice


def targets_of(data: Dataset) -> list[list[int]]:
    """Each input's."""
    places = defaultdict[str, list[int]](list)
    for k, target in enumerate(data.task.targets):
        places[target.column].append(k)
    return [[k for name in each.columns for k in places[name]] for each in data.inputs]


class NetworkSearch:
    """`errors` has, for each set that it validated, every target's error in scores."""

    def __init__(
        self,
        problem: Problem,
        read: np.ndarray,
        limits: Constraints,
        progress: Callable[[float], None],
    ) -> None:
        """`read` is the share of each target's labels that are real readings."""
        # A label that fills a gap came from the other sensors, and so shows hardly any error.
        self._factors = 1 / np.sqrt(read)
        self._data, self._limits, self._progress = problem.data, limits, progress
        sources = problem.sources(problem.data.everything, problem.memory(problem.plan))
        self._neighbours, self._targets = Neighbours.of(problem, sources), targets_of(problem.data)
        self._owner = {k: i for i, own in enumerate(self._targets) for k in own}
        self.errors: dict[Subset, np.ndarray] = {}

    def least_error(self) -> Subset:
        """The set within the limits that has the least total error."""
        search = self._search(lambda squares: squares.sum(axis=-1))
        for subset in search.grow():
            self._validate_some(subset, len(subset) / self._limits.most)
        best = search.best_within_limits()
        self._validate(best)
        return best

    def cheapest(self, within: float) -> Subset:
        """Any set will do, once the sensors that it can't estimate are added to it."""
        limits = self._limits
        search = self._search(
            lambda squares: (np.maximum(squares - within**2, 0) + _TIES * squares).sum(axis=-1)
        )
        covers, beyond = [self._data.everything], 0
        for subset in search.grow():
            least = min(covers, key=limits.price)
            if self._validate_some(subset, len(subset) / min(len(least), _MOST_GROWN)):
                covers.append(subset | self.owners(self.errors[subset] > within))
            beyond += limits.price(subset) > limits.price(least)
            if beyond >= _BEYOND or len(subset) >= _MOST_GROWN:
                break
        covers = sorted(filter(limits.allows, dict.fromkeys(covers)), key=limits.price)
        tried = covers if len(self._data.inputs) <= _FEW_INPUTS else covers[:1]
        best = min((self._pruned(cover, within) for cover in tried), key=limits.price)
        self._validate(best)
        return best

    def unexplained(self, inputs: Iterable[int], within: float) -> Subset:
        """Those that all the others together can't estimate."""
        everything = self._data.everything
        return frozenset(
            i for i in inputs if not self._estimates(self._targets[i], everything - {i}, within)
        )

    def owners(self, targets: np.ndarray) -> Subset:
        """The inputs of the targets that a mask marks."""
        return frozenset(self._owner[k] for k in np.flatnonzero(targets).tolist())

    def release(self) -> None:
        """Frees the sums, of which a large network has hundreds of megabytes."""
        del self._neighbours

    def _search(self, loss: Loss) -> Representatives:
        if self._limits.keep:
            self._validate(self._limits.keep)
        neighbours = self._neighbours
        one, moments = len(neighbours.terms), neighbours.moments
        sums = moments[:, one].sum(axis=0)
        rows, means = sums[one], np.delete(sums, one) / sums[one]
        covariance = np.delete(moments[:, :one].sum(axis=0), one, axis=1) / rows
        covariance -= np.outer(means[:one], means)
        covariance[neighbours.spreads[-1] == 0] = 0
        covariance[:, np.flatnonzero(neighbours.spreads[-1] == 0)] = 0
        variances = np.einsum("cii->i", moments)[one + 1 :] / rows - means[one:] ** 2
        owners = self._inputs[neighbours.owners]
        terms = [np.flatnonzero(owners == i) for i in range(len(self._targets))]
        return Representatives(covariance, variances, terms, self._targets, self._limits, loss)

    @cached_property
    def _inputs(self) -> np.ndarray:
        """Each channel's."""
        inputs = np.full(len(self._data.channels), -1)
        for i, each in enumerate(self._data.inputs):
            inputs[list(each.channels)] = i
        return inputs

    def _validate_some(self, subset: Subset, done: float) -> bool:
        wanted = len(subset) >= _GROWTH * max(map(len, self.errors), default=0)
        if wanted := wanted or len(subset) <= _EVERY_SIZE:
            self._validate(subset)
            self._progress(min(done, 1))
        return wanted

    def _validate(self, subset: Subset) -> None:
        if subset not in self.errors:
            dropped = [k for k, i in self._owner.items() if i not in subset]
            errors = self.errors[subset] = np.zeros(len(self._data.task.targets))
            channels = self._data.channels_of(subset)
            sparse = [own.error for own in self._neighbours.around(dropped, channels)]
            errors[dropped] = np.minimum(sparse, self._neighbours.errors_on_all(dropped, channels))
            errors *= self._factors

    def _estimates(self, targets: list[int], subset: Subset, within: float) -> dict[int, set[int]]:
        """The inputs that each target leans on, or nothing if one of them errs too much."""
        found, channels = dict[int, set[int]](), self._data.channels_of(subset)
        dense = self._neighbours.errors_on_all(targets, channels) * self._factors[targets]
        found |= {
            k: set(subset) for k, error in zip(targets, dense, strict=True) if error <= within
        }
        rest = [targets[n] for n in np.argsort(-dense, kind="stable") if dense[n] > within]
        for k, own in zip(rest, self._neighbours.around(rest, channels), strict=True):
            if own.error * self._factors[k] > within:
                return {}
            found[k] = self._inputs_in(own)
        return found

    def _inputs_in(self, fit: Neighbourhood) -> set[int]:
        return set(self._inputs[self._neighbours.owners[fit.used]].tolist())

    def _pruned(self, subset: Subset, within: float) -> Subset:
        """Drops each input that can go: the dearest first, and then those that few lean on."""
        limits = self._limits
        dropped = [k for k, i in self._owner.items() if i not in subset]
        leaning = {k: set(subset) for k in dropped} | self._estimates(dropped, subset, within)
        each = self._neighbours.around(dropped, self._data.channels_of(subset))
        load = Counter(i for own in each for i in self._inputs_in(own))
        for i in sorted(subset - limits.keep, key=lambda i: (-limits.prices[i], load[i], -i)):
            affected = self._targets[i] + [k for k, own in leaning.items() if i in own]
            room = len(subset) > max(limits.fewest, 1)
            if room and (found := self._estimates(affected, subset - {i}, within)):
                subset, leaning = subset - {i}, leaning | found
        return subset

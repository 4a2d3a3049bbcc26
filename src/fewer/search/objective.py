"""What a search may ask: it trains each subset once, and knows the constraints."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from fewer.data.dataset import Subset
from fewer.data.folds import Plan
from fewer.search.constraints import Constraints
from fewer.search.linear_fit import LinearFit
from fewer.search.ranking import Occlusion, esnigma_scores
from fewer.training.lessons import Lessons
from fewer.training.trainer import Ensemble, Step, Trainer

_REMOVALS_TRIED = 3  # the ranking is rough, but the best removal is seldom lower in it
_RECENT_BYTES = 20_000_000  # of the latest steps' scores
_HELPS = 0.01  # an addition that lowers the loss by less may owe that to the folds' luck


class Objective:
    def __init__(
        self,
        ensemble: Ensemble,
        plan: Plan,
        inputs: Subset,
        limits: Constraints,
        on_training: Callable[[], None] = lambda: None,
        lessons: Lessons | None = None,
    ) -> None:
        self.plan, self.everything, self.limits = plan, inputs, limits
        self.data, self.abilities = ensemble.problem.data, ensemble.abilities
        self.spread = ensemble.spread
        self.known = ensemble.inputs  # those that can be trained; more than `everything`, maybe
        self.mask = ensemble.problem.folds.mask(plan.cells)  # the rows that it learns from
        self._trainer = Trainer(ensemble, plan, inputs, lessons)
        self.memo: dict[Subset, Step] = {}
        # A search that stops has just tried its answer without each input, as the verdicts will.
        room = 0 if plan.held_out else _RECENT_BYTES // self.data.scores.nbytes
        self._recent = deque[Step](maxlen=room)
        self._occlusion = Occlusion(self.data, self.mask, ensemble.delay, self.spread)
        self._on_training = on_training

    @property
    def trainings(self) -> int:
        return len(self.memo) - (frozenset() in self.memo)

    def steps(self, subsets: Iterable[Subset]) -> Iterator[Step]:
        """In order. The memo holds only losses, so a step seen before comes without its model."""
        subsets = list(subsets)
        fresh = self._trainer.train([s for s in dict.fromkeys(subsets) if s not in self.memo])
        for subset in subsets:
            if subset in self.memo:
                yield self.memo[subset]
            else:
                step = next(fresh)
                self.memo[subset] = replace(step, parts=None, scores=None, validation=None)
                self._recent.append(replace(step, parts=None))
                self._on_training()
                yield step

    def step(self, subset: Subset) -> Step:
        return next(self.steps([subset]))

    def whole(self, step: Step) -> Step:
        """The step with its model."""
        return step if step.parts is not None else next(self._trainer.train([step.subset]))

    def validated(self, step: Step) -> Step:
        """The step with its validation scores."""
        return step if step.validation is not None else self._trainer.validated(step.subset)

    def swapped(self, step: Step, swaps: Sequence[tuple[int, int]]) -> Iterator[Step]:
        """The step with each (old, new) swap of inputs. These aren't remembered or counted."""
        return self._trainer.swap(step, swaps)

    def without_each(self, step: Step, inputs: Sequence[int]) -> Iterator[Step]:
        """The step less each of these inputs, without a model. These aren't counted either."""
        recent = {} if step.lenders else {own.subset: own for own in self._recent}
        found = {i: recent.get(step.subset - {i}) for i in inputs}
        fresh = self._trainer.without_each(step, [i for i in inputs if not found[i]])
        return (found[i] or replace(next(fresh), parts=None) for i in inputs)

    def removable(self, subset: Subset) -> Subset:
        """The inputs that can go and still leave an allowed subset within reach."""
        limits = self.limits
        free = subset - limits.keep if len(subset) > max(limits.fewest, 1) else frozenset()
        if limits.fewest < 2:
            return free
        return frozenset(i for i in free if limits.fits(limits.keep, among=subset - {i}))

    def weakest(self, step: Step, count: int) -> list[int]:
        """The first `count` inputs to try without, by the model's own ranking."""
        if self.abilities.ranks_by_esnigma:
            return self.by_esnigma(step)[:count]
        if len(removable := self.removable(step.subset)) < 2:
            return list(removable)
        ranked = self._occlusion.weakest(self.whole(step), self.limits.prices, removable)
        return list(islice(ranked, count))

    def by_esnigma(self, step: Step) -> list[int]:
        """The removable inputs, from the highest score down."""
        scores = esnigma_scores(self.data, self.whole(step))
        return sorted(sorted(self.removable(step.subset)), key=lambda i: -scores[i])

    @cached_property
    def linear(self) -> LinearFit:
        return LinearFit(self.data, self.mask, self.everything)

    def best_removal(self, step: Step) -> Step | None:
        tried = self.weakest(step, _REMOVALS_TRIED)
        steps = self.steps(step.subset - {i} for i in tried)
        return min(steps, key=lambda new: self._value(step, new), default=None)

    def additions(self, subset: Subset, order: Iterable[int] | None = None) -> Iterator[int]:
        """The inputs that the constraints leave room for."""
        for i in sorted(self.everything) if order is None else order:
            if i not in subset and self.limits.fits(subset | {i}, self.everything):
                yield i

    def best_addition(self, step: Step) -> Step | None:
        if len(step.subset) >= self.limits.most:
            return None
        if self.abilities.least_squares:
            strongest = self.linear.strongest(step.subset, self.limits.prices)
            best = next(self.additions(step.subset, strongest), None)
            return None if best is None else self.step(step.subset | {best})
        options = list(self.additions(step.subset))
        steps = self.steps(step.subset | {i} for i in options)
        new = max(steps, key=lambda new: self._value(step, new), default=None)
        if new is None or new.loss < (1 - _HELPS) * step.loss:
            return new
        # No input helps alone, but some may help together, as the factors of a product do.
        if self._full.loss < (1 - 2 * _HELPS) * new.loss:
            return self.step(step.subset | {max(options, key=self.relied_on.index)})
        return new

    @cached_property
    def _full(self) -> Step:
        return self.step(self.everything)

    @cached_property
    def relied_on(self) -> list[int]:
        """All inputs, from the one that the full model would miss least."""
        full = self.whole(self._full)
        return list(self._occlusion.weakest(full, self.limits.prices, self.everything))

    def _value(self, old: Step, new: Step) -> float:
        """What the input that tells two steps apart does for the loss, for its price."""
        larger, smaller = (old, new) if len(old.subset) > len(new.subset) else (new, old)
        [changed] = larger.subset - smaller.subset
        gain, price = smaller.loss - larger.loss, max(self.limits.prices[changed], 1e-9)
        gain += 1e-3 * old.loss  # so that price decides between two inputs that do nothing
        return float(np.where(gain > 0, gain / price, gain * price))

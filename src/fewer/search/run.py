"""Runs searches, side by side, and keeps the best subset that each finds of every size."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, wait
from dataclasses import replace
from typing import TypeVar

import numpy as np

from fewer.data.dataset import Subset
from fewer.search.objective import Objective
from fewer.search.searches import Search
from fewer.training.trainer import Step
from fewer.workers.parallel import thread_pool
from fewer.workers.stopping import new_flag

T = TypeVar("T")


class SearchRun:
    """One search within one plan. A subset's size is its price."""

    def __init__(self, objective: Objective, search: Search) -> None:
        self.objective, self.search = objective, search
        self.plan, self._limits = objective.plan, objective.limits
        self.best: dict[float, Step] = {}
        self.baseline = objective.step(frozenset())
        self.trainings = 0
        self._counts: set[int] = set()
        self._done = False

    def run(self) -> None:
        objective = self.objective
        try:
            for step in self.search.steps(objective) if objective.everything else []:
                self._counts.add(len(step.subset))
                if step.subset and self._limits.allows(step.subset):
                    self.record(step)
            self._done = True
        finally:
            self.trainings = objective.trainings

    def offer(self, subsets: Sequence[Subset], margin: float) -> None:
        """Trains subsets that were found elsewhere, and records them."""
        known = {step.subset for step in self.best.values()}
        fresh = [s for s in subsets if s and s not in known and self._limits.allows(s)]
        for step in self.objective.steps(fresh):
            self.record(step, margin)

    def exclude(self, inputs: Subset) -> None:
        """Takes these inputs out of every subset that it has found."""
        found = self.best
        self.best = {price: step for price, step in found.items() if not step.subset & inputs}
        self.offer([step.subset - inputs for step in found.values()], margin=1)

    def walk_down(self, step: Step) -> None:
        """Goes on below where the search stopped, by dropping the weakest input each time."""
        while weakest := self.objective.weakest(step, 1):
            self.record(step := self.objective.step(step.subset - set(weakest)))

    def record(self, step: Step, margin: float = 1) -> None:
        """Keeps a step, unless it has `margin` times the loss of the best one of its price."""
        price = self.price(step)
        # A search that stops itself only ever moves on, even where a free input keeps the price.
        rival = None if self.search.stops_itself else self.best.get(price)
        if rival and step.loss >= margin * rival.loss:
            return
        step = self.objective.whole(step)
        # An outer fold's models are never used again, and could be large.
        best = self.best | {
            price: replace(step, parts=None, validation=None) if self.is_outer else step
        }
        if len(best) > len(self.objective.everything):
            best = {p: s for p, s in best.items() if not any(best[q] < s for q in best if q < p)}
        self.best = dict(sorted(best.items()))

    @property
    def ranks(self) -> np.ndarray:
        """For each input, the size of the smallest subset that has it."""
        ranks = np.full(len(self._limits.prices), len(self._limits.prices) + 1)
        for step in self.best.values():
            inputs = list(step.subset)
            ranks[inputs] = np.minimum(ranks[inputs], len(inputs))
        return ranks

    def worst_loss(self, step: Step, margin: float) -> float:
        """`margin` times the step's loss, with room for the rounding errors of a perfect model."""
        return margin * step.loss + 1e-6 * self.baseline.loss

    @property
    def is_outer(self) -> bool:
        return bool(self.plan.held_out)

    @property
    def progress(self) -> float:
        """A guess, from 0 to 1."""
        if self._done or not self._counts:
            return float(self._done)
        reach = len(self.objective.everything)
        return 0.95 * ((max(self._counts) - min(self._counts) + 1) / (reach + 1))

    def price(self, step: Step) -> float:
        return self._limits.price(step.subset)

    def at(self, price: float) -> Step:
        """What this search offers for `price`: its dearest subset within it, else its cheapest."""
        if not self.best:
            return self.baseline
        return self.best[max((p for p in self.best if p <= price), default=min(self.best))]


def run_all(tasks: Sequence[Callable[[], T]], together: bool) -> list[T]:
    """These threads only wait for the workers, and leave the main thread free for Ctrl-C."""
    stopped = new_flag()
    pool = thread_pool(max(len(tasks), 1) if together else 1, "fewer-search", stopped)
    try:
        pending = set(futures := [pool.submit(task) for task in tasks])
        while pending:
            done, pending = wait(pending, timeout=0.2, return_when=FIRST_EXCEPTION)
            for future in done:
                future.result()
        return [future.result() for future in futures]
    finally:
        stopped[0] = True
        pool.shutdown(wait=False, cancel_futures=True)

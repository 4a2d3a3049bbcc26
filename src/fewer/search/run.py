"""Runs searches, side by side, and keeps the best subset that each finds of every size."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, wait
from dataclasses import replace
from typing import TypeVar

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
                    self._record(step)
            self._done = True
        finally:
            self.trainings = objective.trainings

    def offer(self, subsets: Sequence[Subset]) -> None:
        """Trains subsets that were found elsewhere, and keeps any that beat its own."""
        usable = [s for s in subsets if s <= self.objective.known and self._limits.allows(s)]
        for step in self.objective.steps(filter(None, usable)):
            self._record(step)

    def walk_down(self, step: Step) -> None:
        """Goes on below where the search stopped, by dropping the weakest input each time."""
        while weakest := self.objective.weakest(step, 1):
            self._record(step := self.objective.step(step.subset - set(weakest)))

    def _record(self, step: Step) -> None:
        price = self.price(step)
        # A search that stops itself only ever moves on, even where a free input keeps the price.
        if price in self.best and not step < self.best[price] and not self.search.stops_itself:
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

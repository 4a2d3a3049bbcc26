"""The search on all rows, and the same search without each outer fold."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from fewer.data.dataset import Subset
from fewer.data.folds import Plan
from fewer.data.sources import Source
from fewer.errors import InputError
from fewer.search.constraints import Constraints
from fewer.search.objective import Objective
from fewer.search.run import SearchRun, run_all
from fewer.search.searches import find_search
from fewer.selection import shortlist, swaps
from fewer.selection.candidate import Candidate
from fewer.selection.settings import Settings
from fewer.training.label_groups import ahead_by_group
from fewer.training.lessons import Lessons
from fewer.training.model import Model
from fewer.training.problem import Problem
from fewer.training.trainer import Ensemble, Step
from fewer.workers.parallel import Workers

# Of the scores. Each run holds many copies, so beyond this only a run's members work side by side.
_TOGETHER_BYTES = 4_000_000
T = TypeVar("T")
Progress = Callable[[float, int], None]  # the share done, and the trainings so far


def side_by_side(problem: Problem, workers: Workers, tasks: Sequence[Callable[[], T]]) -> list[T]:
    small = problem.data.scores.nbytes < _TOGETHER_BYTES
    return run_all(tasks, together=small and workers.count > 1)


class NestedSearch:
    """It checks everything that it can before any work."""

    def __init__(
        self,
        problem: Problem,
        model: Model,
        limits: Constraints,
        settings: Settings,
        workers: Workers,
        progress: Progress | None = None,
    ) -> None:
        self.problem, self.method, self.required = (
            problem,
            find_search(settings.search),
            limits.keep,
        )
        # A forecast of a change adds it to the target's present value, which must be measured.
        self.limits = limits = replace(limits, keep=limits.keep | problem.data.changing_inputs)
        self.runs: list[SearchRun] = []  # the one on all rows comes first
        self._plans = [problem.plan, *problem.plan.outer()] if settings.nested else [problem.plan]
        self.model, self.workers, self._progress = model, workers, progress
        self._settings, self.max_lag = settings, settings.max_lag
        self._prepared: dict[tuple[Subset, tuple[Source, ...]], Ensemble] = {}
        self._ready = model  # with the work done that its plans share
        self._without_each: dict[Subset, dict[int, Candidate]] = {}
        distinct = swaps.without_twins(problem.data, limits)
        if len(distinct - problem.confounded) >= limits.fewest:
            distinct -= problem.confounded
        self.offered = limits.keep | {i for i in distinct if limits.fits(limits.keep | {i})}
        self._shortlist = settings.shortlist
        too_many = len(self.offered) > max(shortlist.TOO_MANY, 2 * limits.fewest)
        if too_many and not (self._shortlist or model.abilities.least_squares):
            self._shortlist = max(shortlist.ENOUGH, 2 * limits.fewest)
        self._check()

    @property
    def _unscreened(self) -> Subset:
        """The inputs that need no place on a shortlist."""
        return self.limits.keep | (self.limits.given & self.offered)

    def _check(self) -> None:
        keep = len(self._unscreened)
        count = min(len(self.offered), keep + (self._shortlist or len(self.offered)))
        if count < self.limits.fewest:
            raise InputError(
                f"A shortlist of {count - keep} can't give {self.limits.fewest} inputs."
            )
        if check_size := self.method.check_size:
            rows = min(len(self.problem.rows(plan.cells)) for plan in self._plans)
            width = count if self._shortlist else len(self.problem.data.channels_of(self.offered))
            check_size(count, self.limits, self.model.abilities.least_squares, width < rows)

    def run(self) -> None:
        runs, problem, prepared = [], self.problem, self._prepared
        searched = {
            plan: self._shortlisted(plan) if self._shortlist else self.offered
            for plan in self._plans
        }
        self._ready = ahead_by_group(self._ready, problem, searched, self.workers)
        lessons = self._lessons()
        for plan, inputs in searched.items():
            # Substitutes come from all inputs, unless there are too many to prepare.
            trainable = inputs
            if not self._shortlist:
                trainable |= problem.data.everything - problem.confounded
            if (key := (trainable, problem.memory(plan))) not in prepared:
                prepared[key] = self._prepare(trainable, plan)
            objective = Objective(prepared[key], plan, inputs, self.limits, self._report, lessons)
            runs.append(SearchRun(objective, self.method))
        self.runs = runs

        def search(run: SearchRun) -> None:
            run.run()
            if lessons and run is self.main:
                lessons.close()

        self.in_each_run(search)
        if not self.main.best and not self.limits.allows(frozenset()):
            raise InputError("No subset meets the constraints. Lengthen the shortlist.")

    def _lessons(self) -> Lessons | None:
        """None where the outer folds must compare subsets by a validation of their own."""
        compares = self.method.needs_losses or self.limits.priced or self.limits.given
        return None if compares else Lessons.among(self._plans, self.problem.data)

    def again(self, problem: Problem, limits: Constraints) -> "NestedSearch":
        """Another search on the same data, which starts from all that this one has prepared."""
        other = NestedSearch(problem, self.model, limits, self._settings, self.workers)
        other._ready, other._prepared = self._ready, dict(self._prepared)
        return other

    @property
    def main(self) -> SearchRun:
        return self.runs[0]

    def in_each_run(self, work: Callable[[SearchRun], T]) -> list[T]:
        return side_by_side(self.problem, self.workers, [partial(work, run) for run in self.runs])

    def pool_runs(self, margin: float) -> None:
        """Puts the sets that the runs agree on in place of those of the search on all rows.

        One search's order of inputs owes much to luck, and their mean order less. But where folds
        prefer different copies of a sensor, it may rank every copy low. So the search's own set
        stays if the agreed one has over `margin` times its loss.
        """
        ranks = np.log([run.ranks for run in self.runs])
        order = np.lexsort((ranks[0], ranks.mean(axis=0).round(9))).tolist()
        order = [i for i in order if i in self.main.objective.known]
        order.sort(key=lambda i: i not in self.limits.keep)
        agreed = [frozenset(order[: len(step.subset)]) for step in self.main.best.values()]
        self.main.offer(agreed, margin)

    def candidate(self, steps: Sequence[Step]) -> Candidate:
        return Candidate(self.problem, self._plans[: len(steps)], list(steps))

    def path(self) -> list[Candidate]:
        """The best set that was found for each price, from the cheapest up."""
        return [self.candidate([run.at(price) for run in self.runs]) for price in self.main.best]

    @cached_property
    def baseline(self) -> Candidate:
        """Without inputs."""
        return self.candidate([run.baseline for run in self.runs])

    def with_validation(self, chosen: Candidate) -> Candidate:
        """With the scores of each outer fold's own validation, which the search doesn't keep."""
        steps = dict(zip(self.runs, chosen.steps, strict=True))
        return replace(chosen, steps=self.in_each_run(lambda r: r.objective.validated(steps[r])))

    def trained_on_all_rows(self, subset: Subset) -> Candidate:
        objective = self.main.objective
        return self.candidate([objective.whole(objective.step(subset))])

    def without_each(self, chosen: Candidate) -> dict[int, Candidate]:
        """The chosen set less each of its inputs, retrained on all rows.

        No model is trained without a required input: a user's pipeline may ask for it by name.
        """
        if chosen.subset not in self._without_each:
            inputs = sorted(chosen.subset - self.limits.keep)
            steps = self.main.objective.without_each(chosen.steps[0], inputs)
            candidates = (self.candidate([step]) for step in steps)
            self._without_each[chosen.subset] = dict(zip(inputs, candidates, strict=True))
        return self._without_each[chosen.subset]

    def substitutes(self, chosen: Candidate, margin: float) -> list[tuple[int, int]]:
        """(kept, dropped) for each swap that has at most `margin` times the loss."""
        objective, step = self.main.objective, chosen.steps[0]
        if self._shortlist and step.subset:  # substitutes may lie off the shortlist
            wider = step.subset.union(*swaps.likely_stand_ins(objective, step.subset).values())
            wider -= self.problem.confounded - step.subset
            ensemble = self._prepare(wider, self.problem.plan)
            objective = Objective(ensemble, self.problem.plan, step.subset, self.limits)
            step = objective.step(step.subset)
        return swaps.substitutes(objective, step, self.main.worst_loss(step, margin))

    def _shortlisted(self, plan: Plan) -> Subset:
        given = self.problem, plan, self.offered - self._unscreened, self._shortlist or 0
        if self._settings.shortlist:
            return self._unscreened.union(shortlist.screened(*given))
        return self._unscreened | shortlist.of_very_many(*given, self.workers)

    def _prepare(self, inputs: Subset, plan: Plan) -> Ensemble:
        return Ensemble(self._ready, self.problem, inputs, self.workers, self.problem.memory(plan))

    def _report(self) -> None:
        if (runs := self.runs) and self._progress:
            done = sum(run.progress for run in runs) / len(runs)
            self._progress(done, sum(run.objective.trainings for run in runs))

"""Runs the search on all rows and again without each outer fold, then settles the answer."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from fewer.data.dataset import Subset
from fewer.data.folds import Plan
from fewer.errors import InputError
from fewer.export.footprint import footprint
from fewer.predictor.predictor import Predictor
from fewer.screening import shortlist
from fewer.search.constraints import Constraints
from fewer.search.objective import Objective
from fewer.search.run import SearchRun, run_all
from fewer.search.searches import find_search
from fewer.selection import swaps
from fewer.selection.answer import Answer
from fewer.selection.result import Result
from fewer.selection.service import Service
from fewer.selection.settings import Settings
from fewer.selection.sizing import TIE, beats_mean, choose_size
from fewer.selection.summary import summarise
from fewer.training.model import Model
from fewer.training.problem import Problem
from fewer.training.trainer import Ensemble, Step
from fewer.workers.parallel import Workers

Progress = Callable[[float, int], None]  # the share done, and the trainings so far


class Outcome(NamedTuple):
    selection: Result
    predictor: Predictor


class Job:
    """One model's selection. It checks everything that it can before any work."""

    def __init__(
        self,
        problem: Problem,
        model: Model,
        limits: Constraints,
        settings: Settings,
        workers: Workers,
        progress: Progress | None = None,
        max_bytes: int | None = None,
    ) -> None:
        self._problem, self._data, self._model = problem, problem.data, model
        self._limits, self._settings, self._max_bytes = limits, settings, max_bytes
        self._workers, self._spread = workers, problem.spread_over(workers)
        self._search, self._progress = find_search(settings.search), progress
        self._runs: list[SearchRun] = []  # the one on all rows comes first
        plan = problem.folds.plan
        self._plans = [plan, *plan.outer()] if settings.nested else [plan]
        distinct = swaps.without_twins(self._data, limits)
        self._candidates = limits.keep | {i for i in distinct if limits.fits(limits.keep | {i})}
        self._check()

    def _check(self) -> None:
        limits, short = self._limits, self._settings.shortlist
        self._search.check_model(self._model)
        count = min(len(self._candidates), short or len(self._candidates))
        if count + len(limits.keep) < limits.fewest:
            raise InputError(f"A shortlist of {count} can't give {limits.fewest} inputs.")
        if check_size := self._search.check_size:
            folds, abilities = self._problem.folds, self._model.abilities
            rows = min(len(folds.rows(plan.cells)) for plan in self._plans)
            width = count if short else len(self._data.channels_of(self._candidates))
            check_size(count, limits, abilities.least_squares, width < rows)

    @property
    def too_large(self) -> bool:
        """Whether some subset's model had no room."""
        return self._runs[0].too_large

    def run(self) -> Outcome | None:
        """None if no subset's model is small enough."""
        shared = None if self._settings.shortlist else self._prepare(self._data.everything)
        self._runs += [self._search_run(plan, shared) for plan in self._plans]
        self._together([run.run for run in self._runs])
        main = self._runs[0]
        if main.too_large and not main.best:
            return None
        if not main.best and not self._limits.allows(frozenset()):
            raise InputError("No subset meets the constraints. Lengthen the shortlist.")
        answer = self._choose(self._runs)
        self._together([partial(self._settle, answer, k) for k in range(len(self._runs))])
        return self._outcome(replace(answer, swaps=self._substitutes(answer.chosen)))

    def unfinished(self) -> Outcome | None:
        """The best so far, without any more training; None if there is nothing yet."""
        if not self._runs or not self._runs[0].best:
            return None
        main = self._runs[0]
        main.trainings = main.objective.trainings
        return self._outcome(self._choose([main], may_train=False))

    def _together(self, tasks: list[Callable[[], None]]) -> None:
        run_all(tasks, together=self._workers.count > 1)

    def _outcome(self, answer: Answer) -> Outcome:
        service = Service.learn(self._data, answer.estimate, self._predictor(answer.chosen))
        result = summarise(answer, service.predictor, self._model, self._limits, self._settings)
        service.describe(result)
        return Outcome(result, service.predictor)

    def _predictor(self, step: Step) -> Predictor:
        assert step.parts is not None
        return Predictor.of(self._data, step.subset, step.parts)

    def _prepare(self, inputs: Subset) -> Ensemble:
        return Ensemble(self._model, self._problem, inputs, self._workers, self._spread)

    def _search_run(self, plan: Plan, ensemble: Ensemble | None) -> SearchRun:
        inputs = self._candidates
        if ensemble is None:
            rows, count = self._problem.folds.mask(plan.cells), self._settings.shortlist or 0
            spare = len(self._data.inputs) - len(inputs)
            ranked = shortlist(self._data, rows, count + spare)
            inputs = self._limits.keep.union([i for i in ranked if i in inputs][:count])
            ensemble = self._prepare(inputs)
        objective = Objective(ensemble, plan, inputs, self._limits, self._report)
        return SearchRun(objective, self._search, self._has_room if self._max_bytes else None)

    def _has_room(self, step: Step) -> bool:
        return footprint(self._predictor(step)).total <= (self._max_bytes or 0)

    def _report(self) -> None:
        if (runs := self._runs) and self._progress:
            done = sum(run.progress for run in runs) / len(runs)
            self._progress(done, sum(run.objective.trainings for run in runs))

    def _choose(self, runs: list[SearchRun], may_train: bool = True) -> Answer:
        """Each run's subset of the one size that the outer folds prefer, or else validation."""
        main, nothing = runs[0], Answer(self._problem, runs, [run.baseline for run in runs])
        curve, price = {p: nothing.at(p).estimate.error for p in main.best}, 0.0
        if curve and not self._search.stops_itself:
            losses = {p: step.loss for p, step in main.best.items()}
            price = choose_size(curve, losses, self._settings.tolerance, nothing.estimate.error)
        answer = nothing.at(price)
        if curve and beats_mean(answer.estimate, nothing.estimate, self._data.tabular):
            return replace(answer, beats_mean=True)
        return replace(answer, steps=[self._least(run, may_train) for run in runs])

    def _least(self, run: SearchRun, may_train: bool) -> Step:
        """As little as the constraints allow."""
        limits, objective = self._limits, run.objective
        if limits.allows(frozenset()):
            return run.baseline
        if may_train and limits.allows(limits.keep):
            step = objective.whole(objective.step(limits.keep))
            if run.has_room(step):
                return step
        return run.at(0)

    def _settle(self, answer: Answer, k: int) -> None:
        run, step, search = answer.runs[k], answer.steps[k], self._search
        objective, prices = run.objective, self._limits.prices
        if search.trusts_ranking:
            step = swaps.improved(objective, step)
        if self._limits.priced:
            # The choice of size has judged every price, but a search that stops itself has not.
            doubted = {i for i in step.subset if search.stops_itself or prices[i] == 0}
            worst = self._worst(step)
            step = swaps.without_idle(objective, step, worst, frozenset(doubted))
            step = swaps.cheapened(objective, step, worst)
        if objective.abilities.ignores_inputs:
            step = swaps.without_unused(objective, step)
        if step is not answer.steps[k] and run.has_room(step):
            answer.steps[k] = step

    def _substitutes(self, chosen: Step) -> list[tuple[int, int]]:
        objective = self._runs[0].objective
        if self._settings.shortlist and chosen.subset:
            # Stand-ins may lie off the shortlist.
            wider = chosen.subset.union(*swaps.likely_stand_ins(objective, chosen.subset).values())
            objective = Objective(self._prepare(wider), objective.plan, chosen.subset, self._limits)
            chosen = objective.step(chosen.subset)
        return swaps.substitutes(objective, chosen, self._worst(chosen))

    def _worst(self, step: Step) -> float:
        """The most loss that counts as no real loss."""
        allowed = 1 + max(self._settings.tolerance, 1) / 100
        return step.loss * allowed + TIE * self._runs[0].baseline.loss

"""Runs the search on all rows and again without each outer fold, then settles the answer."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from fewer.data.dataset import Subset
from fewer.data.folds import Plan
from fewer.errors import InputError
from fewer.predictor.predictor import Predictor
from fewer.screening import shortlist
from fewer.search.constraints import Constraints
from fewer.search.driver import Walk, find_search, run_all
from fewer.search.exact import check_feasible
from fewer.search.objective import Objective
from fewer.selection import swaps
from fewer.selection.result import Selection
from fewer.selection.settings import Settings
from fewer.selection.sizing import TIE, beats_mean, choose_size, score
from fewer.selection.summary import Answer, summarise
from fewer.training.problem import Problem, Recipe
from fewer.training.trainer import Prepared, Step, Trainer, Workshop

Progress = Callable[[float, int], None]  # the share done, and the trainings so far


class Outcome(NamedTuple):
    selection: Selection
    predictor: Predictor


class Job:
    """Checks everything that it can before any work."""

    def __init__(
        self,
        problem: Problem,
        model: Recipe,
        limits: Constraints,
        settings: Settings,
        max_bytes: int | None = None,
    ) -> None:
        self.problem, self.model, self.limits, self.settings = problem, model, limits, settings
        self._max_bytes = max_bytes
        self.search = find_search(settings.search, model)
        self.walks: list[Walk] = []  # the one on all rows comes first
        self.everything = frozenset(range(len(problem.data.inputs)))
        distinct = swaps.without_twins(problem.data, limits)
        self.candidates = limits.keep | {i for i in distinct if limits.fits(limits.keep | {i})}
        plan = problem.folds.plan
        self._plans = [plan, *plan.outer()] if settings.nested else [plan]
        count = min(len(self.candidates), settings.shortlist or len(self.candidates))
        if count + len(limits.keep) < limits.fewest:
            raise InputError(f"A shortlist of {count} can't give {limits.fewest} inputs.")
        if settings.search == "exact":
            rows = min(problem.folds.mask(each.cells).sum() for each in self._plans)
            width = count if settings.shortlist else len(problem.data.channels_of(self.candidates))
            check_feasible(count, limits, "least squares" in model.abilities, width < rows)

    def run(self, shop: Workshop, progress: Progress | None) -> Outcome | None:
        """None if no subset's model is small enough."""
        self.shop, self._progress, workers = shop, progress, shop.workers
        plans = self._plans
        shared = None if self.settings.shortlist else self.shop.prepare(self.model, self.everything)
        self.walks = [self._walk(each, shared) for each in plans]
        run_all([walk.run for walk in self.walks], together=workers.count > 1)
        main = self.walks[0]
        if main.too_large and not main.best:
            return None
        if not main.best and not self.limits.allows(frozenset()):
            raise InputError("No subset meets the constraints. Lengthen the shortlist.")
        answer = self._choose(self.walks)
        run_all(
            [partial(self._settle, answer, k) for k in range(len(self.walks))], workers.count > 1
        )
        chosen, objective = answer.steps[0], main.objective
        if self.settings.shortlist and chosen.subset:
            # Stand-ins may lie off the shortlist.
            wider = chosen.subset.union(*swaps.likely_stand_ins(objective, chosen.subset).values())
            objective = self._objective(plans[0], shop.prepare(self.model, wider), chosen.subset)
            chosen = objective.step(chosen.subset)
        found = swaps.substitutes(objective, chosen, self._worst(chosen))
        return self._result(replace(answer, swaps=found))

    def unfinished(self) -> Outcome | None:
        """The best so far, without any more training; None if there is nothing yet."""
        if not self.walks or not self.walks[0].best:
            return None
        main = self.walks[0]
        main.trainings = main.objective.trainings
        return self._result(self._choose([main], may_train=False))

    def _result(self, answer: Answer) -> Outcome:
        predictor = self.shop.predictor(answer.steps[0])
        settings = self.settings
        selection = summarise(answer, predictor, self.model, settings.search, settings.tolerance)
        return Outcome(selection, predictor)

    def _walk(self, plan: Plan, prepared: Prepared | None) -> Walk:
        inputs = self.candidates
        if prepared is None:
            rows, count = self.problem.folds.mask(plan.cells), self.settings.shortlist or 0
            spare = len(self.everything) - len(inputs)
            ranked = shortlist(self.problem.data, rows, count + spare)
            inputs = self.limits.keep.union([i for i in ranked if i in inputs][:count])
            prepared = self.shop.prepare(self.model, inputs)
        return Walk(self._objective(plan, prepared, inputs), self.search, self._max_bytes)

    def _objective(self, plan: Plan, prepared: Prepared, inputs: Subset) -> Objective:
        trainer = Trainer(self.shop, prepared, plan, inputs)
        return Objective(trainer, self.limits, self.model.abilities, self._report)

    def _report(self) -> None:
        if (walks := self.walks) and self._progress:
            done = sum(walk.progress for walk in walks) / len(walks)
            self._progress(done, sum(walk.objective.trainings for walk in walks))

    def _choose(self, walks: list[Walk], may_train: bool = True) -> Answer:
        """Each walk's subset of the one size that the outer folds prefer, or else validation."""
        main, judges = walks[0], walks[1:] or walks
        mean = score(judges, [walk.mean for walk in judges])
        curve = {p: score(judges, [walk.at(p) for walk in judges]).error for p in main.best}
        price = 0.0
        if curve and not self.search.stops_itself:
            losses = {p: step.loss for p, step in main.best.items()}
            price = choose_size(curve, losses, self.settings.tolerance, mean.error)
        steps = [walk.at(price) for walk in walks]
        scored = score(judges, steps[-len(judges) :])
        useful = bool(curve) and beats_mean(scored, mean, self.problem.data.tabular)
        if not useful:
            steps = [self._least(walk, may_train) for walk in walks]
        return Answer(walks, steps, useful)

    def _least(self, walk: Walk, may_train: bool) -> Step:
        """As little as the constraints allow."""
        if self.limits.allows(frozenset()):
            return walk.mean
        if may_train and self.limits.allows(self.limits.keep):
            step = walk.objective.whole(walk.objective.step(self.limits.keep))
            if walk.has_room(step):
                return step
        return walk.at(0)

    def _settle(self, answer: Answer, k: int) -> None:
        walk, step = answer.walks[k], answer.steps[k]
        objective, prices = walk.objective, self.limits.prices
        if self.settings.search == "guided":
            step = swaps.improved(objective, step)
        if self.limits.priced:
            # The choice of size has judged every price, but a search that stops itself has not.
            doubted = {i for i in step.subset if self.search.stops_itself or prices[i] == 0}
            worst = self._worst(step)
            step = swaps.without_idle(objective, step, worst, frozenset(doubted))
            step = swaps.cheapened(objective, step, worst)
        if "may ignore inputs" in self.model.abilities:
            step = swaps.without_unused(objective, step)
        if step is not answer.steps[k] and walk.has_room(step):
            answer.steps[k] = step

    def _worst(self, step: Step) -> float:
        """The most loss that counts as no real loss."""
        allowed = 1 + max(self.settings.tolerance, 1) / 100
        return step.loss * allowed + TIE * self.walks[0].mean.loss

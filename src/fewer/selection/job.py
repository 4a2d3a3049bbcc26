"""Runs the search on all rows and again without each outer fold, then settles the answer."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

from fewer.data.dataset import Subset
from fewer.data.folds import Plan
from fewer.data.sources import Source
from fewer.errors import InputError
from fewer.predictor.predictor import Predictor
from fewer.search.constraints import Constraints
from fewer.search.objective import Objective
from fewer.search.run import SearchRun, run_all
from fewer.search.searches import find_search
from fewer.selection import swaps
from fewer.selection.answer import Answer
from fewer.selection.evidence import beats_baseline
from fewer.selection.refit import refit
from fewer.selection.result import Result
from fewer.selection.service import Service
from fewer.selection.settings import Settings
from fewer.selection.settling import settled, supported, worst_loss
from fewer.selection.sizing import borrow_subsets, sized
from fewer.selection.summary import summarise
from fewer.training.model import Model
from fewer.training.problem import Problem
from fewer.training.trainer import Ensemble, Step
from fewer.workers.parallel import Workers

# Of the scores. Each run holds many copies, so beyond this only a run's members work side by side.
_TOGETHER_BYTES = 4_000_000
T = TypeVar("T")
Progress = Callable[[float, int], None]  # the share done, and the trainings so far


class Outcome(NamedTuple):
    selection: Result
    predictor: Predictor
    answer: Answer | None = None  # what it was made from, unless it was loaded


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
    ) -> None:
        self._problem, self._data, self._settings = problem, problem.data, settings
        self._model, self._scout = model, model.scout
        self._workers, self._progress = workers, progress
        self._search, self._required = find_search(settings.search), limits.keep
        # A forecast of a change adds it to the target's present value, which must be measured.
        self._limits = limits = replace(limits, keep=limits.keep | self._data.changing_inputs)
        self._runs: list[SearchRun] = []  # the one on all rows comes first
        self._answer: Answer | None = None
        self._plans = [problem.plan, *problem.plan.outer()] if settings.nested else [problem.plan]
        distinct = swaps.without_twins(self._data, limits)
        if len(distinct - problem.doubted) >= limits.fewest:
            distinct -= problem.doubted
        self._candidates = limits.keep | {i for i in distinct if limits.fits(limits.keep | {i})}
        self._check()

    def _check(self) -> None:
        limits, short = self._limits, self._settings.shortlist
        count = min(len(self._candidates), short or len(self._candidates))
        if count + len(limits.keep) < limits.fewest:
            raise InputError(f"A shortlist of {count} can't give {limits.fewest} inputs.")
        if check_size := self._search.check_size:
            abilities = self._model.abilities
            rows = min(len(self._problem.rows(plan.cells)) for plan in self._plans)
            width = count if short else len(self._data.channels_of(self._candidates))
            check_size(count, limits, abilities.least_squares, width < rows)

    def run(self) -> Outcome:
        answer = self.answer()
        if self._scout is not self._model:
            answer = self.refitted(answer, self._model)
        return self.outcome(answer)

    def answer(self) -> Answer:
        """The inputs to keep, as the scout sees them. The searches run only once."""
        if self._answer is None:
            self._run_searches()
            self._answer = self._settle()
        return self._answer

    def fitted(self, answer: Answer, model: Model, run: int = 0) -> Step:
        """Another model on one run's inputs; by default, on all rows."""
        return refit(model, answer.problem, answer.runs[run].plan, answer.steps[run], self._workers)

    def refitted(self, answer: Answer, model: Model) -> Answer:
        tasks = [partial(self.fitted, answer, model, run) for run in range(len(answer.runs))]
        return replace(answer, steps=self._together(tasks), scouted=answer.scouted or answer.steps)

    def explained(self, answer: Answer) -> Answer:
        """With what is known of its own inputs, where those aren't the chosen ones."""
        if answer.chosen.subset == self.answer().chosen.subset:
            return answer
        support = {i: own for i, own in answer.support.items() if i in answer.chosen.subset}
        return replace(answer, support=support, swaps=self._substitutes(answer.chosen))

    def outcome(self, answer: Answer) -> Outcome:
        # Classes are calibrated on these very inputs, which the outer folds may not have chosen.
        task = answer.validation(answer.chosen).task
        predictor = replace(self.predictor(answer.chosen), task=task)
        service = Service.learn(self._data, answer.estimate, predictor)
        result = summarise(answer, service.predictor, self._model, self._required, self._settings)
        service.describe(result)
        return Outcome(result, service.predictor, answer)

    def unfinished(self) -> Outcome | None:
        """The best so far, without any more training; None if there is nothing yet."""
        if not self._runs or not self._runs[0].best:
            return None
        main = self._runs[0]
        main.trainings = main.objective.trainings
        return self.outcome(self._choose([main], may_train=False))

    def _run_searches(self) -> None:
        prepared: dict[tuple[Subset, tuple[Source, ...]], Ensemble] = {}
        runs = []
        for plan in self._plans:
            inputs = self._shortlist(plan) if self._settings.shortlist else self._candidates
            # Stand-ins come from all inputs, unless there are too many to prepare.
            trusted = self._candidates | (self._data.everything - self._problem.doubted)
            known = inputs if self._settings.shortlist else trusted
            if (key := (known, self._problem.memory(plan))) not in prepared:
                prepared[key] = self._prepare(known, plan)
            objective = Objective(prepared[key], plan, inputs, self._limits, self._report)
            runs.append(SearchRun(objective, self._search))
        self._runs += runs
        self._together([run.run for run in runs])

    def _shortlist(self, plan: Plan) -> Subset:
        from fewer.screening import shortlist  # it imports much that a selection doesn't need

        rows, count = self._problem.folds.mask(plan.cells), self._settings.shortlist or 0
        ranked = shortlist(self._data, rows, count + len(self._data.inputs) - len(self._candidates))
        return self._limits.keep.union([i for i in ranked if i in self._candidates][:count])

    def _settle(self) -> Answer:
        runs, tolerance = self._runs, self._settings.tolerance
        if not runs[0].best and not self._limits.allows(frozenset()):
            raise InputError("No subset meets the constraints. Lengthen the shortlist.")
        if not self._search.is_final:
            borrow_subsets(Answer(self._problem, runs, []))
        answer = self._choose(runs)
        if answer.chosen.parts == []:
            return answer
        pairs = zip(runs, answer.steps, strict=True)
        chosen, *outer = self._together([partial(settled, *pair, tolerance) for pair in pairs])
        kept, support = supported(self._problem, runs[0], chosen)
        if kept.subset != chosen.subset:  # the outer folds must do likewise, to stay honest
            pairs = zip(runs[1:], outer, strict=True)
            found = self._together([partial(supported, self._problem, *pair) for pair in pairs])
            outer = [step for step, _ in found]
        return replace(answer, steps=[kept, *outer], support=support, swaps=self._substitutes(kept))

    def _choose(self, runs: list[SearchRun], may_train: bool = True) -> Answer:
        """Each run's subset of the size that it prefers, if the model beats the baseline at all."""
        nothing = Answer(self._problem, runs, [run.baseline for run in runs])
        if runs[0].best:
            tolerance = self._settings.tolerance
            answer = nothing.at(0) if self._search.stops_itself else sized(nothing, tolerance)
            # The folds may choose badly among weak inputs, so their largest subsets are heard too.
            series = self._data.task.continuous and not self._data.tabular
            if any(
                beats_baseline(self._problem, own.chosen.subset, own.estimate, nothing.estimate)
                for own in ([answer, nothing.at(max(runs[0].best))] if series else [answer])
            ):
                return replace(answer, beats_baseline=True)
        return nothing.with_steps([self._least(run, may_train) for run in runs])

    def _least(self, run: SearchRun, may_train: bool) -> Step:
        """As little as the constraints allow."""
        limits, objective, free = self._limits, run.objective, self._data.changing_inputs
        if limits.allows(free):
            return replace(run.baseline, subset=free)
        if may_train and limits.allows(limits.keep):
            return objective.whole(objective.step(limits.keep))
        return run.at(0)

    def _substitutes(self, chosen: Step) -> list[tuple[int, int]]:
        main = self._runs[0]
        objective = main.objective
        if self._settings.shortlist and chosen.subset:
            # Stand-ins may lie off the shortlist.
            wider = chosen.subset.union(*swaps.likely_stand_ins(objective, chosen.subset).values())
            wider -= self._problem.doubted - chosen.subset
            ensemble = self._prepare(wider, main.plan)
            objective = Objective(ensemble, main.plan, chosen.subset, self._limits)
            chosen = objective.step(chosen.subset)
        worst = worst_loss(main, chosen, self._settings.tolerance)
        return swaps.substitutes(objective, chosen, worst)

    def _prepare(self, inputs: Subset, plan: Plan) -> Ensemble:
        memory = self._problem.memory(plan)
        return Ensemble(self._scout, self._problem, inputs, self._workers, memory)

    def _together(self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        small = self._data.scores.nbytes < _TOGETHER_BYTES
        return run_all(tasks, together=small and self._workers.count > 1)

    def predictor(self, step: Step) -> Predictor:
        assert step.parts is not None
        return Predictor.of(self._data, step.subset, step.parts)

    def _report(self) -> None:
        if (runs := self._runs) and self._progress:
            done = sum(run.progress for run in runs) / len(runs)
            self._progress(done, sum(run.objective.trainings for run in runs))

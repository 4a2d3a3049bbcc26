"""Fits a model on the subsets that a search found."""

from dataclasses import replace
from functools import partial

from fewer.data.dataset import Subset
from fewer.data.folds import Plan
from fewer.data.sources import Source
from fewer.selection.candidate import Candidate
from fewer.selection.nested import side_by_side
from fewer.training.label_groups import ahead_by_group
from fewer.training.lessons import Lessons
from fewer.training.model import Model
from fewer.training.problem import Problem
from fewer.training.trainer import Ensemble, Step, Trainer
from fewer.workers.parallel import Workers


def ahead_of(candidate: Candidate, model: Model, workers: Workers) -> Model:
    """The model with the work done that the candidate's plans share."""
    pairs = zip(candidate.plans, candidate.steps, strict=True)
    inputs = {plan: step.subset for plan, step in pairs if step.parts != []}
    return ahead_by_group(model, candidate.problem, inputs, workers)


def refit(candidate: Candidate, model: Model, workers: Workers) -> Candidate:
    model = ahead_of(candidate, model, workers)
    pairs = zip(candidate.plans, candidate.steps, strict=True)
    lessons = Lessons.among(candidate.plans, candidate.problem.data)

    def refit_step(plan: Plan, step: Step) -> Step:
        step = _refit_step(model, candidate.problem, plan, step, workers, lessons)
        if lessons and not plan.held_out:
            lessons.close()
        return step

    tasks = [partial(refit_step, *pair) for pair in pairs]
    tasks += [partial(_fallback_step, model, candidate, i, workers) for i in candidate.cover]
    steps, count = side_by_side(candidate.problem, workers, tasks), len(candidate.plans)
    fallbacks = {
        i: Candidate(candidate.problem, candidate.plans[:1], [step])
        for i, step in zip(candidate.cover, steps[count:], strict=True)
    }
    return replace(candidate, steps=steps[:count], fallbacks=fallbacks)


def _fallback_step(model: Model, candidate: Candidate, lost: int, workers: Workers) -> Step:
    problem = replace(candidate.problem, memories=candidate.cover[lost])
    return _refit_step(model, problem, problem.plan, Step(candidate.subset - {lost}, 0), workers)


def _refit_step(
    model: Model,
    problem: Problem,
    plan: Plan,
    step: Step,
    workers: Workers,
    lessons: Lessons | None = None,
) -> Step:
    """The model is prepared anew, on just these inputs and the plan's own rows.

    So in an outer fold, not even a mean or a range of the held-out rows reaches it.
    """
    if not step.subset or step.parts == []:
        return step
    narrow, memory = narrowed(problem, step.subset, plan)
    inputs = narrow.data.everything
    ensemble = Ensemble(model, narrow, inputs, workers, memory)
    [fitted] = Trainer(ensemble, plan, inputs, lessons).train([inputs])
    return replace(fitted, subset=step.subset)


def narrowed(
    problem: Problem, subset: Subset, plan: Plan | None = None
) -> tuple[Problem, list[Source]]:
    """The problem with just these inputs, as one plan sees it, and their long memory."""
    plan = plan or problem.plan
    data = problem.data.only(subset, problem.folds.mask(plan.cells) if plan.held_out else None)
    place = {old: new for new, old in enumerate(problem.data.channels_of(subset))}
    memory = [
        replace(
            source,
            position=place[source.position],
            channel=source.channel if source.summary else data.channels[place[source.position]],
        )
        for source in problem.memory(plan)
        if source.position in place
    ]
    return Problem(data, replace(problem.folds, plan=plan), problem.seed), memory

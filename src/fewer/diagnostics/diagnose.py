"""The steps before the search, in order."""

from dataclasses import replace

from fewer.data.durations import Span
from fewer.data.responses import Response
from fewer.diagnostics.classes import diagnose_classes
from fewer.diagnostics.dead_values import without_dead_values
from fewer.diagnostics.horizon import as_levels_or_changes
from fewer.diagnostics.memory import (
    find_responses,
    memories_of,
    reach_of,
    with_responses,
    without_unseen_past,
)
from fewer.diagnostics.offsets import with_offsets
from fewer.diagnostics.outages import without_outages
from fewer.diagnostics.outliers import without_outliers
from fewer.diagnostics.preliminary import PreliminaryFit
from fewer.training.model import Model
from fewer.training.problem import Problem
from fewer.workers.parallel import Workers


def diagnose(
    problem: Problem, model: Model, workers: Workers, max_lag: Span | None, as_changes: bool
) -> Problem:
    """The problem as the search should see it.

    Forecasts may be made `as_changes` only if the constraints leave room for the targets' past.
    """
    data = problem.data
    reach = reach_of(data, max_lag)
    if not data.task.continuous:
        problem = without_dead_values(PreliminaryFit(problem, workers)).problem
        problem = diagnose_classes(problem, model)
        # Spliced pieces have no long past, and a class for each recording has no time.
        in_time = not (data.tabular or data.task.pools) and problem.data.origins is None
        if not (data.inputs and in_time and model.abilities.remembers and reach):
            return problem
        responses = find_responses(problem, problem.plan, reach)
        fit = with_responses(PreliminaryFit(problem, workers), responses)
        return _remembering(fit, responses, reach)
    if not data.inputs:
        return problem
    fit = without_outages(without_outliers(PreliminaryFit(problem, workers)))
    if data.tabular:
        return fit.problem
    if data.horizon and as_changes:
        fit = as_levels_or_changes(fit)
    responses = ()
    if model.abilities.remembers and reach:
        fit, responses = _with_memory(fit, reach)
        # What a dead sensor does to a late response only shows once the fit remembers it.
        if fit.memory and (mended := without_outages(fit)) is not fit:
            fit, responses = _with_memory(mended.remembering(()), reach)
    if not data.horizon:  # a target's own past tells its offset
        fit = with_offsets(fit)
    return _remembering(fit, responses, reach)


def without_input(problem: Problem, lost: int, workers: Workers, max_lag: Span | None) -> Problem:
    """With the responses that show once an input is gone, as those of its twin do."""
    data = problem.data
    if not any(s.position in data.inputs[lost].channels for s in problem.memory(problem.plan)):
        return problem
    others = replace(data, inputs=[each for i, each in enumerate(data.inputs) if i != lost])
    rest, reach = Problem(others, problem.folds, problem.seed), reach_of(data, max_lag)
    responses = find_responses(rest, rest.plan, reach)
    fit = with_responses(PreliminaryFit(rest, workers), responses)
    return replace(problem, memories=memories_of(fit, responses, reach), responses=responses)


def _with_memory(fit: PreliminaryFit, reach: int) -> tuple[PreliminaryFit, tuple[Response, ...]]:
    responses = find_responses(fit.problem, fit.problem.plan, reach)
    fit = with_responses(fit, responses)
    shortened = without_unseen_past(fit)
    # Labels are left out only for a dead time that the outer folds bear out.
    if shortened is not fit and not memories_of(shortened, responses, reach):
        return fit.remembering(()), responses
    return shortened, responses


def _remembering(fit: PreliminaryFit, responses: tuple[Response, ...], reach: int) -> Problem:
    return replace(fit.problem, memories=memories_of(fit, responses, reach), responses=responses)

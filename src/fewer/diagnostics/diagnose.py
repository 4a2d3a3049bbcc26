"""The steps before the search, in order."""

from dataclasses import replace

from fewer.data.durations import Span, to_rows
from fewer.diagnostics.classes import diagnose_classes
from fewer.diagnostics.dead_values import without_dead_values
from fewer.diagnostics.horizon import as_levels_or_changes
from fewer.diagnostics.memory import find_memory, usual_reach, without_unseen_past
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
    reach = usual_reach(data) if max_lag is None else to_rows(max_lag, data.step, "--max-lag")
    if not data.task.continuous:
        problem = without_dead_values(PreliminaryFit(problem, workers)).problem
        return diagnose_classes(problem, model)
    if not data.inputs:
        return problem
    fit = without_outages(without_outliers(PreliminaryFit(problem, workers)))
    if data.tabular:
        return fit.problem
    if data.horizon and as_changes:
        fit = as_levels_or_changes(fit)
        if fit.data.task.changes.any():  # a wandering level hides what the sensors do to it
            fit = without_outages(fit)
    if model.abilities.remembers:
        fit = _with_memory(fit, reach)
        # What a dead sensor does to a late response only shows once the fit remembers it.
        if fit.memory and (mended := without_outages(fit)) is not fit:
            fit = _with_memory(mended.remembering(()), reach)
    if not data.horizon:  # a target's own past tells its offset
        fit = with_offsets(fit)
    problem, memories = fit.problem, {}
    if fit.memory:
        # Each outer fold must find a lag from its own rows. Only channels in which all rows
        # show one are searched, since fewer rows would hardly show more.
        channels, plain = {source.position for source in fit.memory}, fit.remembering(())
        memories = {
            plan: find_memory(plain, plan, reach, channels) for plan in problem.plan.outer()
        }
        memories[problem.plan] = fit.memory
    return replace(problem, memories=memories)


def _with_memory(fit: PreliminaryFit, reach: int) -> PreliminaryFit:
    memory = find_memory(fit, fit.problem.plan, reach)
    return without_unseen_past(fit.remembering(memory)) if memory else fit

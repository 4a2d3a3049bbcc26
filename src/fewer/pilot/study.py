"""The pilot's steps, in order."""

from dataclasses import replace

from fewer.data.durations import Span, to_rows
from fewer.pilot.classes import study_classes
from fewer.pilot.fit import Pilot
from fewer.pilot.horizon import in_better_form
from fewer.pilot.levels import with_levels
from fewer.pilot.memory import find_memory, usual_reach, without_unseen_past
from fewer.pilot.wild_labels import without_wild_labels
from fewer.training.model import Model
from fewer.training.problem import Problem
from fewer.workers.parallel import Workers


def study(
    problem: Problem, model: Model, workers: Workers, max_lag: Span | None, may_change: bool
) -> Problem:
    """The problem as the search should see it.

    `may_change` says whether the constraints leave room for the targets' own past.
    """
    data, pilot = problem.data, Pilot(problem, workers)
    reach = usual_reach(data) if max_lag is None else to_rows(max_lag, data.step, "--max-lag")
    if not data.task.continuous:
        return study_classes(problem, model)
    if not data.inputs:
        return problem
    pilot = without_wild_labels(pilot, model.scout)
    if data.tabular:
        return pilot.problem
    if data.horizon and may_change:
        pilot = in_better_form(pilot, model.scout)
    if model.abilities.remembers:
        memory = find_memory(pilot, pilot.problem.plan, reach)
        pilot = without_unseen_past(pilot.remembering(memory) if memory else pilot)
    if not data.horizon:  # a target's own past tells its level
        pilot = with_levels(pilot, model.scout)
    problem, memories = pilot.problem, {}
    if pilot.memory:
        # Each outer fold must find a lag from its own rows. Only channels in which all rows
        # show one are searched, since fewer rows would hardly show more.
        channels, plain = {source.position for source in pilot.memory}, pilot.remembering(())
        memories = {
            plan: find_memory(plain, plan, reach, channels) for plan in problem.plan.outer()
        }
        memories[problem.plan] = pilot.memory
    return replace(problem, memories=memories)

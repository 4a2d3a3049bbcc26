"""Whether more data would help, from the error with fewer rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewer.data.folds import Plan
from fewer.models.neighbours import Neighbours
from fewer.selection.candidate import Candidate
from fewer.selection.estimate import Estimate
from fewer.selection.nested import NestedSearch
from fewer.selection.result import Entry
from fewer.training.problem import Problem

_WORTHWHILE = 2.0  # percent of the error, as the usual tolerance
_MOST_FOLDS = 0.75  # must agree, so that one stretch that is unlike the others doesn't decide
_MOST_TARGETS = 16  # of a network: their mean squared error then stands for all


def with_fewer_rows(search: NestedSearch, chosen: Candidate, error: float) -> Entry | None:
    """What an `error` would be from a `share` of the rows, and whether more would help.

    Validation within an outer fold trains on fewer rows than validation on all does.
    """
    if (
        not (chosen.nested and all(step.subset for step in chosen.steps))
        or chosen.steps[0].parts == []
    ):
        return None
    chosen = search.with_validation(replace(chosen, problem=search.problem))
    problem, whole = chosen.problem, chosen.validation
    errors = []
    for plan, step in zip(chosen.plans[1:], chosen.steps[1:], strict=True):
        inner, validated = replace(plan, held_out=()), replace(step, scores=step.validation)
        fewer = Estimate.of(problem, [inner], [validated])
        same = np.isin(whole.rows, fewer.rows)
        if same.any():  # the user's own folds may test other rows than those within a fold
            more = whole.task.error(whole.truth[same], whole.predictions[same])
            errors.append((fewer.error, more))
    if not errors:
        return None
    fewer_error, more_error = np.mean(errors, axis=0).tolist()
    agreed = np.mean(np.greater(*np.transpose(errors))) >= _MOST_FOLDS
    return Entry(
        share=_share(problem, chosen.plans[1:]),
        error=error * fewer_error / more_error if more_error else fewer_error,
        more_would_help=bool(agreed and whole.task.exceeds(fewer_error, more_error, _WORTHWHILE)),
    )


def _share(problem: Problem, smaller: Sequence[Plan]) -> float:
    fewer, usual = (
        np.mean([len(problem.rows(train)) for plan in plans for train, _ in plan.splits])
        for plans in (smaller, [problem.plan])
    )
    return float(fewer / usual)


def for_a_network(neighbours: Neighbours) -> Entry:
    """The same from some targets' fits on their neighbours, with `error` as a factor."""
    problem, smaller = neighbours.problem, neighbours.problem.plan.outer()
    count, channels = len(problem.data.task.targets), range(len(problem.data.channels))
    errors = []
    for plan in problem.plan, *smaller:
        own = replace(neighbours, problem=replace(problem, folds=replace(problem.folds, plan=plan)))
        each = own.around(range(0, count, 1 + count // _MOST_TARGETS), channels)
        errors.append(np.mean([fit.error**2 for fit in each]))
    times = float(np.sqrt(np.mean(errors[1:]) / errors[0])) if errors[0] else 1.0
    helps = times > 1 + _WORTHWHILE / 100
    return Entry(share=_share(problem, smaller), error=times, more_would_help=helps)

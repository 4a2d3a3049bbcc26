"""One model's search, choice and final fit, and the same again where a costlier model wins."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewer.diagnostics.offsets import without_offsets
from fewer.selection.candidate import Candidate
from fewer.selection.choosing import Choice, choose
from fewer.selection.nested import NestedSearch
from fewer.selection.refit import ahead_of, refit
from fewer.training.model import Model
from fewer.training.problem import Problem
from fewer.workers.parallel import Workers

_PROBED_INPUTS = 32  # the best that the first search found; more would make a probe slow


class Solution(NamedTuple):
    search: NestedSearch
    choice: Choice
    final: Candidate  # the chosen set, with the model that is to be delivered
    model: Model


def solve(search: NestedSearch, model: Model, tolerance: float, workers: Workers) -> Solution:
    search.run()
    return _fitted(search, choose(search, tolerance), model, workers)


def _fitted(search: NestedSearch, choice: Choice, model: Model, workers: Workers) -> Solution:
    if search.model is model:
        return Solution(search, choice, choice.chosen, model)
    model = ahead_of(choice.chosen, model, workers)
    return Solution(search, choice, refit(choice.chosen, model, workers), model)


def challenged(
    first: Solution,
    new_search: Callable[[Problem, Model], NestedSearch],
    tolerance: float,
    workers: Workers,
) -> Solution:
    """A member that wins its probe may use inputs that the others can't, so the search is made
    anew with it. It gets further time only while it has less error out of fold."""
    search, estimate = first.search, first.final.estimate
    # What looks like an offset between recordings may be a state that the member can follow.
    problem = replace(search.problem, data=without_offsets(search.problem.data))
    residuals = np.full(problem.data.scores.shape, np.nan)
    residuals[estimate.rows] = problem.data.scores[estimate.rows] - estimate.scores
    ranked = sorted(search.main.objective.everything, key=search.main.ranks.__getitem__)
    inputs, related = frozenset(ranked[:_PROBED_INPUTS]), bool(first.final.subset)
    model = first.model.extended(problem, inputs, residuals, related, workers)
    if model is None:
        return first
    search = new_search(problem, model.for_search)
    search.run()
    choice = choose(search, tolerance)
    if not _has_less_error(choice.chosen, first.final):
        return first
    second = _fitted(search, choice, model, workers)
    return second if _has_less_error(second.final, first.final) else first


def _has_less_error(candidate: Candidate, other: Candidate) -> bool:
    """In the typical fold, so that one fold's model that went astray doesn't decide."""
    ours, theirs = (np.log(np.add(c.estimate.fold_errors, 1e-300)) for c in (candidate, other))
    return bool(ours.mean() < theirs.mean())

"""Under a horizon, "no change" is the model unless a forecast beats it."""

from dataclasses import replace

import numpy as np

from fewer.data.folds import Plan
from fewer.predictor.parts import Parts, TermSum
from fewer.search.constraints import Constraints
from fewer.selection.candidate import Candidate
from fewer.terms import Program
from fewer.training.trainer import Step


def no_change_instead(final: Candidate, limits: Constraints) -> Candidate | None:
    """The forecast that repeats the targets' present values, if it is allowed and no worse."""
    problem, naive_error = final.problem, final.estimate.naive_error
    data, task = problem.data, problem.data.task
    subset = data.past_inputs
    if naive_error is None or naive_error > final.estimate.error or not limits.allows(subset):
        return None
    # A target that is forecast as a change needs no term: a score of zero means no change.
    channels = {channel.key: channel for channel in data.channels}
    repeated = [
        k for k, key in enumerate(task.past_keys) if key in channels and not task.changes[k]
    ]
    terms = [channels[task.past_keys[k]].term for k in repeated]
    weights = np.diag(1 / task.scale)[repeated]
    parts: Parts = [(1.0, TermSum(Program(terms), weights, -task.centre / task.scale))]

    def step(plan: Plan) -> Step:
        present = data.present_at(problem.rows(plan.scored))
        assert present is not None
        return Step(subset, naive_error, parts if terms else [], task.encode(present, present))

    return replace(final, steps=[step(plan) for plan in final.plans])

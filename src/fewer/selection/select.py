"""Validates, selects, and shrinks the model if it must fit a size."""

from typing import Any

import numpy as np

from fewer.data.dataset import make_dataset
from fewer.data.folds import make_folds
from fewer.data.metrics import find_metric
from fewer.models import find_model
from fewer.search.constraints import make_constraints
from fewer.search.searches import find_search
from fewer.selection.job import Outcome, Progress
from fewer.selection.settings import Settings, check_settings
from fewer.selection.shrinking import Shrinking
from fewer.training.problem import Problem
from fewer.workers.parallel import start_workers


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with the best result so far."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__()
        self.outcome = outcome


def select(
    settings: Settings, X: Any, y: Any, groups: Any = None, progress: Progress | None = None
) -> Outcome:
    s = settings
    check_settings(s)
    model, seed = find_model(s.model, find_search(s.search).model), int(s.random_state)
    tabular = s.tabular or model.tabular
    data = make_dataset(
        X,
        y,
        groups,
        metric=find_metric(s.metric),
        horizon=s.horizon,
        tabular=tabular,
        sensors=s.sensors,
        keep=s.keep or (),
    )
    limits = make_constraints(data, s.keep, s.costs, s.budget, s.min_inputs, s.max_inputs)
    problem = Problem(data, make_folds(data, s.cv, seed, groups), seed)
    shrinking = Shrinking(model, s)
    try:
        with start_workers(s.n_jobs, s.scheduler) as workers:
            return shrinking.run(problem, limits, workers, progress)
    except KeyboardInterrupt:
        if (outcome := shrinking.unfinished()) is None:
            raise
        outcome.selection.finished = False
        raise Interrupted(outcome) from None


def evaluate(outcome: Outcome, X: Any, y: Any, groups: Any = None) -> float:
    """The error on data that took no part in any choice. It is noted in the selection."""
    selection, predictor = outcome
    truth, predictions = predictor.compare(X, y, groups)
    selection.test_target_errors = predictor.task.target_errors(truth, predictions)
    labelled = ~np.isnan(truth).all(axis=1)
    selection.test_error = predictor.task.error(truth[labelled], predictions[labelled])
    return selection.test_error

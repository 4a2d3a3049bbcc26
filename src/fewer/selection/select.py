"""Validates, selects, and shrinks the model if it must fit a size."""

from typing import Any

import numpy as np

from fewer.data.dataset import make_dataset
from fewer.data.folds import make_folds
from fewer.data.metrics import find_metric
from fewer.errors import InputError
from fewer.export.footprint import footprint
from fewer.models import find_model
from fewer.search.constraints import make_constraints
from fewer.search.searches import find_search
from fewer.selection.job import Job, Outcome, Progress
from fewer.selection.settings import Settings, check_settings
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
    versions = [model, *model.smaller()] if s.max_bytes else []
    job: Job | None = None
    outcomes: list[Outcome] = []
    try:
        with start_workers(s.n_jobs, s.scheduler) as workers:
            job = Job(problem, model, limits, s, workers, progress)
            unlimited = job.run()
            assert unlimited is not None
            if s.max_bytes is None or _bytes(unlimited) <= s.max_bytes:
                return unlimited
            for version in versions:
                job = Job(problem, version, limits, s, workers, progress, s.max_bytes)
                outcomes += filter(None, [job.run()])
                if not job.too_large:
                    break
    except KeyboardInterrupt:
        known = filter(None, [*outcomes, job.unfinished() if job else None])
        fitting = [o for o in known if s.max_bytes is None or _bytes(o) <= s.max_bytes]
        if not fitting:
            raise
        fitting[0].selection.finished = False
        raise Interrupted(fitting[0]) from None
    return _best_that_fits(outcomes, unlimited, s.max_bytes)


def _best_that_fits(outcomes: list[Outcome], unlimited: Outcome, limit: int) -> Outcome:
    if not (fitting := [outcome for outcome in outcomes if _bytes(outcome) <= limit]):
        raise InputError(
            f"No {unlimited.selection.model} model of these inputs fits in {limit:,} bytes. "
            f"Without a limit it needs {_bytes(unlimited):,}."
        )
    best = min(fitting, key=_error)
    assert best.selection.size is not None
    best.selection.size.update(
        limit=int(limit), unlimited_bytes=_bytes(unlimited), unlimited_error=_error(unlimited)
    )
    return best


def _bytes(outcome: Outcome) -> int:
    return footprint(outcome.predictor).total


def _error(outcome: Outcome) -> float:
    expected = outcome.selection.expected_error
    return outcome.selection.validation_error if expected is None else expected


def evaluate(outcome: Outcome, X: Any, y: Any, groups: Any = None) -> float:
    """The error on data that took no part in any choice. It is noted in the selection."""
    selection, predictor = outcome
    truth, predictions = predictor.compare(X, y, groups)
    selection.test_target_errors = predictor.task.target_errors(truth, predictions)
    labelled = ~np.isnan(truth).all(axis=1)
    selection.test_error = predictor.task.error(truth[labelled], predictions[labelled])
    return selection.test_error

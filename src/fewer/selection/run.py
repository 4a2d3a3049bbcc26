"""Validates, selects, and shrinks the model if it must fit a size."""

from typing import Any

import numpy as np

from fewer.data.dataset import make_dataset
from fewer.data.folds import make_folds
from fewer.data.metrics import measure
from fewer.errors import InputError
from fewer.export.footprint import footprint
from fewer.models import find_model
from fewer.search.constraints import make_constraints
from fewer.selection.job import Job, Outcome, Progress
from fewer.selection.settings import Settings, check_settings
from fewer.training.problem import Problem
from fewer.training.trainer import Workshop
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
    model, seed = find_model(s.model, s.search), int(s.random_state)
    tabular = s.tabular or getattr(model, "tabular", False)
    data = make_dataset(X, y, groups, horizon=s.horizon, tabular=tabular, sensors=s.sensors)
    limits = make_constraints(data, s.keep, s.costs, s.budget, s.min_inputs, s.max_inputs)
    problem = Problem(data, make_folds(data, s.cv, seed, groups))
    versions = [model, *model.smaller()] if s.max_bytes else []
    job, outcomes = Job(problem, model, limits, s), list[Outcome]()
    try:
        with start_workers(s.n_jobs, s.scheduler) as workers:
            shop = Workshop(problem, workers, s.metric, seed)
            unlimited = job.run(shop, progress)
            assert unlimited is not None
            if s.max_bytes is None or _bytes(unlimited) <= s.max_bytes:
                return unlimited
            for version in versions:
                job = Job(problem, version, limits, s, s.max_bytes)
                outcomes += filter(None, [job.run(shop, progress)])
                if not job.walks[0].too_large:
                    break
    except KeyboardInterrupt:
        known = filter(None, [*outcomes, job.unfinished()])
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
    residuals = (predictions - truth)[~np.isnan(truth).any(axis=1)]
    sd = np.array([target.sd for target in predictor.targets])
    errors = np.sqrt(np.mean(residuals**2, axis=0)).tolist()
    selection.test_target_errors = dict(zip(predictor.target_names, errors, strict=True))
    selection.test_error = measure(selection.metric, residuals / sd, sd)
    return selection.test_error

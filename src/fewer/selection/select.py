"""Validates, selects, and shrinks the model if it must fit a size."""

from typing import Any

from fewer.data.dataset import make_dataset
from fewer.data.folds import make_folds
from fewer.data.metrics import find_metric
from fewer.models import find_model
from fewer.pilot.horizon import all_as_changes
from fewer.pilot.study import study
from fewer.search.constraints import Constraints, make_constraints
from fewer.search.searches import find_search
from fewer.selection.answer import Answer
from fewer.selection.job import Job, Outcome, Progress
from fewer.selection.outages import without_outages
from fewer.selection.settings import Settings, check_settings
from fewer.selection.shrinking import Shrinking
from fewer.training.model import Model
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
    check_settings(settings)
    search = find_search(settings.search)
    model = find_model(settings.model, search.model)
    search.check_model(model)
    problem, limits = _pose(settings, model, X, y, groups)
    data = problem.data
    may_change = limits.fits(limits.keep | data.inputs_of(data.target_names))
    attempts: list[Shrinking] = []

    def attempt(studied: Problem) -> Answer:
        job = Job(studied, model, limits, settings, workers, progress)
        attempts.append(Shrinking(job, model, settings))
        return job.answer()

    try:
        with start_workers(settings.n_jobs, settings.scheduler) as workers:
            answer = attempt(study(problem, model, workers, settings.max_lag, may_change))
            # Two faults only show in an answer, and either calls for a second search.
            if sound := without_outages(data, answer.chosen.subset, answer.estimate):
                answer = attempt(
                    study(problem.on(sound), model, workers, settings.max_lag, may_change)
                )
            if may_change and answer.loses_to_no_change:
                attempt(all_as_changes(answer.problem))
            return attempts[-1].run()
    except KeyboardInterrupt:
        if (
            outcome := next(filter(None, (own.unfinished() for own in attempts[::-1])), None)
        ) is None:
            raise
        outcome.selection.finished = False
        raise Interrupted(outcome) from None


def _pose(s: Settings, model: Model, X: Any, y: Any, groups: Any) -> tuple[Problem, Constraints]:
    data = make_dataset(
        X,
        y,
        groups,
        metric=find_metric(s.metric),
        horizon=s.horizon,
        tabular=s.tabular or model.tabular,
        sensors=s.sensors,
        keep=s.keep or (),
        classes=s.labelling(),
    )
    limits = make_constraints(data, s.keep, s.costs, s.budget, s.min_inputs, s.max_inputs)
    seed = int(s.random_state)
    return Problem(data, make_folds(data, s.cv, seed, groups), seed), limits

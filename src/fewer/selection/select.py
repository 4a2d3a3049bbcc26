"""Validates, selects, and shrinks the model if it must fit a size."""

from typing import Any

from fewer.data.arrange import Arranged, arrange
from fewer.data.folds import make_folds
from fewer.data.metrics import find_metric
from fewer.data.preparing import dataset_of
from fewer.data.sources import Source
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


def checked_model(settings: Settings) -> Model:
    check_settings(settings)
    search = find_search(settings.search)
    model = find_model(settings.model, search.model)
    search.check_model(model)
    return model


def arranged_for(s: Settings, X: Any, y: Any, groups: Any) -> Arranged:
    tabular = checked_model(s).tabular or s.tabular
    return arrange(X, y, groups, tabular=tabular, classes=bool(s.labelling()), keep=s.keep or ())


def select_on(
    settings: Settings, arranged: Arranged, y: Any, groups: Any, progress: Progress | None
) -> Outcome:
    """`y` and `groups` are as the user gave them, for the type of classes and for a splitter."""
    model = checked_model(settings)
    problem, limits = _pose(settings, model, arranged, y, groups)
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


def memory_in(settings: Settings, arranged: Arranged, y: Any) -> tuple[Source, ...]:
    """The dead times and slow filters that a search on these rows would use."""
    model = checked_model(settings)
    problem, _ = _pose(settings, model, arranged, y, None)
    with start_workers(settings.n_jobs, settings.scheduler) as workers:
        studied = study(problem, model, workers, settings.max_lag, may_change=True)
    return studied.memory(studied.plan)


def _pose(
    s: Settings, model: Model, arranged: Arranged, y: Any, groups: Any
) -> tuple[Problem, Constraints]:
    data = dataset_of(
        arranged,
        y,
        metric=find_metric(s.metric),
        horizon=s.horizon,
        tabular=s.tabular or model.tabular,
        sensors=s.sensors,
        classes=s.labelling(),
    )
    limits = make_constraints(data, s.keep, s.costs, s.budget, s.min_inputs, s.max_inputs)
    seed = int(s.random_state)
    return Problem(data, make_folds(data, s.cv, seed, groups), seed), limits

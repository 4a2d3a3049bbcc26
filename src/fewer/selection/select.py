"""One selection, from the arranged rows to the result."""

from functools import partial
from typing import Any

from fewer.data.arrange import Arranged, arrange
from fewer.data.durations import Span
from fewer.data.folds import make_folds
from fewer.data.metrics import find_metric
from fewer.data.preparing import dataset_of
from fewer.diagnostics.diagnose import diagnose
from fewer.errors import InputError
from fewer.export.footprint import Room
from fewer.models import find_model
from fewer.search.constraints import Constraints
from fewer.search.searches import find_search
from fewer.selection.choosing import Choice, choose_so_far
from fewer.selection.nested import NestedSearch, Progress
from fewer.selection.no_change import no_change_instead
from fewer.selection.refit import refit
from fewer.selection.relative import with_relative_errors
from fewer.selection.settings import Settings
from fewer.selection.shrinking import shrink, size_under
from fewer.selection.sleep import put_to_sleep
from fewer.selection.solving import challenged, solve
from fewer.selection.spares import with_spares
from fewer.selection.summary import Outcome, summarise
from fewer.selection.verdicts import Findings, examine
from fewer.training.model import Model
from fewer.training.problem import Problem
from fewer.workers.parallel import start_workers


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with the best result so far."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__()
        outcome.selection.finished, outcome.selection.size_reason = False, None
        self.outcome = outcome


def select(settings: Settings, arranged: Arranged, y: Any, progress: Progress | None) -> Outcome:
    """`y` is as the user gave it, for the type of its classes."""
    model, room = checked_model(settings), Room.of(vars(settings))
    tolerance = settings.tolerance
    problem, limits = make_problem(settings, model, arranged, y)
    targets_may_be_inputs = limits.fits(limits.keep | problem.data.past_inputs)
    with start_workers(settings.n_jobs, settings.scheduler) as workers:
        problem = diagnose(
            problem, model, workers, _max_lag(settings, model), targets_may_be_inputs
        )
        new_search = partial(NestedSearch, limits=limits, settings=settings, workers=workers)
        search = new_search(problem, model.for_search, progress=progress)
        try:
            first = solve(search, model, tolerance, workers)
            search, choice, final, fitted = challenged(first, new_search, tolerance, workers)
            bare = choice
            if settings.spares:
                choice = with_spares(search, choice, tolerance)
                final = refit(choice.chosen, fitted, workers)
            if not room.limited:
                final = with_relative_errors(final, fitted, tolerance, workers)
            if settings.sleep:
                final = put_to_sleep(final, fitted, tolerance, workers)
            unlimited = final
            if room.limited and not room.holds(final.predictor):
                choice, final = shrink(search, choice, final, fitted, room, workers)
            if no_change := no_change_instead(final, search.limits):
                choice, final = Choice(no_change, choice.path, [], no_change=True), no_change
            # Beside its spare, no input would seem to be needed.
            findings = examine(search, bare if choice.spares else choice, tolerance)
            outcome = summarise(search, choice, final, findings, model, settings)
        except KeyboardInterrupt:
            best = choose_so_far(search, tolerance)
            if best is None or (room.limited and not room.holds(best.chosen.predictor)):
                raise
            so_far = summarise(search, best, best.chosen, Findings(), model, settings)
            trained = so_far.predictor.trained_on(arranged)
            raise Interrupted(so_far._replace(predictor=trained)) from None
    if room.limited:
        outcome.selection.size = size_under(room, outcome.predictor, unlimited)
    return outcome._replace(predictor=outcome.predictor.trained_on(arranged))


def _max_lag(settings: Settings, model: Model) -> Span | None:
    """The paper's model and searches work on the readings as they are, unless the user asks."""
    as_published = model.abilities.esnigma and find_search(settings.search).stops_itself
    return 0 if as_published and settings.max_lag is None else settings.max_lag


def checked_model(settings: Settings) -> Model:
    settings.check()
    search = find_search(settings.search)
    model = find_model(settings.model, search.model)
    search.check_model(model)
    if settings.sleep and (settings.tabular or model.tabular):
        raise InputError("A sleeping sensor's last reading is held, so rows can't be tabular.")
    if settings.calendar and (settings.tabular or model.tabular):
        raise InputError("The calendar needs rows in time order, so they can't be tabular.")
    return model


def arranged_for(settings: Settings, X: Any, y: Any, groups: Any) -> Arranged:
    tabular, classes = checked_model(settings).tabular or settings.tabular, settings.labelling()
    keep, repair = settings.required, settings.repair
    rows = arrange(X, y, groups, tabular=tabular, classes=bool(classes), keep=keep, repair=repair)
    return rows.with_calendar() if settings.calendar else rows


def make_problem(
    s: Settings, model: Model, arranged: Arranged, y: Any
) -> tuple[Problem, Constraints]:
    """The data with its folds, and what a set of inputs must obey."""
    data = dataset_of(
        arranged,
        y,
        metric=find_metric(s.metric),
        horizon=s.horizon,
        angles=s.angles,
        tabular=s.tabular or model.tabular,
        sensors=s.sensors,
        classes=s.labelling(),
        repair=s.repair,
    )
    limits = s.constraints(data)
    if s.spares and limits.most < 2:
        raise InputError("A spare takes two inputs or more, but the data or the limits allow one.")
    seed = int(s.random_state)
    return Problem(data, make_folds(data, s.cv, seed, arranged.groups), seed), limits

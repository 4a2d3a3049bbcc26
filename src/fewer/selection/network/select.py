"""One selection for a network, from the arranged rows to the result."""

from collections.abc import Iterator
from dataclasses import replace

from fewer.data.arrange import Arranged
from fewer.data.dataset import Dataset, Subset
from fewer.data.folds import make_folds
from fewer.data.network import network_dataset, with_gaps_filled
from fewer.diagnostics.memory import reach_of
from fewer.diagnostics.travel_times import travel_times
from fewer.errors import InputError
from fewer.export.footprint import Room
from fewer.models.blend import Blend
from fewer.search.constraints import Constraints
from fewer.selection.nested import Progress
from fewer.selection.network.estimating import Estimated, Recipe, estimate
from fewer.selection.network.searching import NetworkSearch
from fewer.selection.network.summary import Sizes, summarise
from fewer.selection.select import checked_model
from fewer.selection.settings import NetworkSettings
from fewer.selection.shrinking import size_under
from fewer.selection.summary import Outcome
from fewer.training.model import Model
from fewer.training.problem import Problem
from fewer.workers.parallel import start_workers

_SEARCHING = 0.7  # of the progress bar
_LEAF_NUMBERS = 6400  # trees times targets: each leaf has a number for each, which takes 150 KB
_FEWEST_TREES = 20
_SMALLER_TRIED = 3  # sets that the search found wanting, but that the whole model may make do with


def select_network(
    settings: NetworkSettings, arranged: Arranged, progress: Progress | None
) -> Outcome:
    model, room, within = checked_model(settings), Room.of(vars(settings)), settings.within
    tabular, seed = settings.tabular or model.tabular, int(settings.random_state)
    data = network_dataset(
        arranged, settings.sensors or {}, settings.angles or {}, tabular, settings.repair
    )
    limits, filled = _constraints(data, settings), with_gaps_filled(data)
    problem = Problem(filled, make_folds(filled, settings.cv, seed, arranged.groups), seed)
    with start_workers(settings.n_jobs, settings.scheduler) as workers:
        late = travel_times(data, reach_of(data, settings.max_lag))
        problem = replace(problem, memories={problem.plan: late})

        def report(share: float) -> None:
            if progress:
                progress(_SEARCHING * share, len(search.errors))

        search = NetworkSearch(problem, data.known[data.labelled].mean(axis=0), limits, report)
        kept = search.least_error() if settings.limited else search.cheapest(within)
        unexplained = search.unexplained(kept, within)
        search.release()
        sizes, recipes = Sizes(search.errors, limits, within), _recipes(model, data)

        def fitted(subset: Subset, recipe: Recipe) -> Estimated:
            found = estimate(data, problem, subset, recipe, workers)
            sizes.measured[subset] = found.errors
            beyond = frozenset() if settings.limited else search.owners(found.errors > within)
            return found.keeping(beyond) if beyond else found

        recipe = next(recipes)
        final = fitted(kept, recipe)
        for _ in range(0 if settings.limited else _SMALLER_TRIED):
            if (smaller := sizes.promising(kept, final.candidate.subset)) is None:
                break
            final = min(final, fitted(smaller, recipe), key=lambda each: _price(each, limits))
        unlimited = final.candidate
        while room.limited and not room.holds(final.candidate.predictor):
            if (smaller_recipe := next(recipes, None)) is None:
                raise InputError(
                    f"No model of this network fits in {room}. The smallest needs "
                    f"{room.needed_by(final.candidate.predictor)}."
                )
            final = fitted(unlimited.subset, smaller_recipe)
        outcome = summarise(final, sizes, kept, unexplained, model, settings)
    if room.limited:
        outcome.selection.size = size_under(room, outcome.predictor, unlimited)
    return outcome._replace(predictor=outcome.predictor.trained_on(arranged))


def _price(estimated: Estimated, limits: Constraints) -> float:
    return limits.price(estimated.candidate.subset)


def _constraints(data: Dataset, s: NetworkSettings) -> Constraints:
    """Text can't be estimated, so it stays unless a limit decides what does."""
    limits = s.constraints(data)
    text = data.inputs_of(c.column for c in data.channels if c.category is not None)
    return limits if s.limited else replace(limits, keep=limits.keep | text)


def _recipes(model: Model, data: Dataset) -> Iterator[Recipe]:
    """From the best down to the smallest."""
    if isinstance(model, Blend):
        trees = min(model.trees, _LEAF_NUMBERS // len(data.target_names))
        model = replace(model, trees=trees * (trees >= _FEWEST_TREES))
    own = isinstance(model, Blend)
    yield Recipe(model, neighbours=own)
    for version in model.smaller():
        yield Recipe(version, neighbours=own)
    if own:
        yield Recipe(None, neighbours=True)

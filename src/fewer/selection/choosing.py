"""From a finished search to the set to keep."""

from dataclasses import dataclass, field, replace

from fewer.data.dataset import Subset
from fewer.search.run import SearchRun
from fewer.selection import swaps
from fewer.selection.candidate import Candidate
from fewer.selection.nested import NestedSearch
from fewer.selection.sizing import choose_size, informative, margin
from fewer.selection.spurious import spurious_inputs
from fewer.training.trainer import Step


@dataclass(frozen=True)
class Choice:
    """All its candidates are trained with the search's model."""

    chosen: Candidate
    path: list[Candidate]
    informative: list[Candidate]  # the part of the path that predicts more than by luck
    spurious: Subset = frozenset()  # inputs that were taken off the path, for want of a relation
    no_change: bool = False  # whether the forecast is just the targets' present values
    shrunk: bool = False  # whether a size limit forced a cheaper set
    spares: dict[int, list[int]] = field(default_factory=dict)  # each with those that it backs

    @property
    def predictive(self) -> bool:
        return bool(self.informative)


def choose(search: NestedSearch, tolerance: float) -> Choice:
    """Three steps revise the path of `search`, and the size rule has the last word after each."""
    if search.main.best and not search.method.is_final:
        search.pool_runs(margin(tolerance))
    choice = _by_size_rule(search, tolerance)
    while choice.predictive and (
        found := spurious_inputs(search, choice.path, choice.chosen, tolerance)
    ):
        search.in_each_run(lambda run: run.exclude(found))
        choice = replace(_by_size_rule(search, tolerance), spurious=choice.spurious | found)
    if choice.predictive and _tidy(search, choice.chosen, tolerance):
        choice = replace(_by_size_rule(search, tolerance), spurious=choice.spurious)
    return choice


def _by_size_rule(search: NestedSearch, tolerance: float) -> Choice:
    path = search.path()
    if search.method.stops_itself and path:  # each run's last step is its answer
        path[0] = search.candidate([run.at(0) for run in search.runs])
    if not path or not (useful := informative(path, search.baseline, tolerance)):
        least = search.candidate([_least(run) for run in search.runs])
        return Choice(least, path, [])
    chosen = path[0] if search.method.stops_itself else choose_size(useful, tolerance)
    return Choice(chosen, path, useful)


def _least(run: SearchRun) -> Step:
    """As little as the constraints allow."""
    objective, limits = run.objective, run.objective.limits
    if limits.allows(measured := objective.data.changing_inputs):
        return replace(run.baseline, subset=measured)
    return objective.whole(objective.step(limits.keep)) if limits.allows(limits.keep) else run.at(0)


def _tidy(search: NestedSearch, chosen: Candidate, tolerance: float) -> bool:
    """Adds to each run's path its chosen set with cheaper substitutes, and without inputs that
    its model ignores. Says whether any path has changed."""
    steps = dict(zip(search.runs, chosen.steps, strict=True))

    def tidy(run: SearchRun) -> bool:
        objective, limits, step = run.objective, search.limits, steps[run]
        if limits.priced or limits.given:
            # The size rule has weighed every price, but a search that stops itself has not.
            optional = {i for i in step.subset if run.search.stops_itself or limits.prices[i] == 0}
            worst = run.worst_loss(step, margin(tolerance))
            step = swaps.without_idle(objective, step, worst, frozenset(optional))
            step = swaps.cheapened(objective, step, worst)
        if objective.abilities.ignores_inputs:
            step = swaps.without_unused(objective, step)
        if changed := step.subset != steps[run].subset:
            run.record(step, margin=float("inf"))
        return changed

    return any(search.in_each_run(tidy))


def choose_so_far(search: NestedSearch, tolerance: float) -> Choice | None:
    """From an unfinished search, without outer folds or more training. None if it has no set."""
    if not search.runs or not search.main.best:
        return None
    search.main.trainings = search.main.objective.trainings
    path, baseline = [each.on_all_rows for each in search.path()], search.baseline.on_all_rows
    useful = informative(path, baseline, tolerance)
    if useful and not search.method.stops_itself:
        return Choice(choose_size(useful, tolerance), path, useful)
    return Choice(
        baseline if not useful and search.limits.allows(frozenset()) else path[0], path, useful
    )

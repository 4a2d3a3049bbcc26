"""The inputs that a search gets, where it can't afford them all."""

import numpy as np

from fewer.data.dataset import Subset
from fewer.data.folds import Plan
from fewer.data.labels import main_directions
from fewer.data.metrics import labelled_mean
from fewer.data.sampling import sample_rows
from fewer.diagnostics.preliminary import PreliminaryFit
from fewer.training.problem import Problem
from fewer.workers.parallel import Workers

# A blend's sums grow with the square of the inputs. Beyond the first figure they would take
# gigabytes, so it searches only as many as the second.
TOO_MANY, ENOUGH = 300, 150
_FITTED = 40  # of the inputs that match best: they take the plain effects out of the residuals
_MOST_ROWS = 4096  # in which a correlation of 0.1 stands out among thousands
_LAGS = 0, 1, 2, 3, 4, 6, 8, 12, 16  # longer ones are found as responses


def screened(problem: Problem, plan: Plan, among: Subset, count: int) -> list[int]:
    """Those that screen best on the plan's own rows, the best first."""
    from fewer.screening import shortlist  # it imports much that a selection doesn't need

    data, rows = problem.data, problem.folds.mask(plan.cells)
    ranked = shortlist(data, rows, count + len(data.inputs) - len(among))
    return [i for i in ranked if i in among][:count]


def of_very_many(
    problem: Problem, plan: Plan, among: Subset, count: int, workers: Workers
) -> Subset:
    """Those with a response, those that match the targets, and those that match what a linear fit
    on the best of them misses. The full screen would take ten times as long as the search."""
    data, memory = problem.data, problem.memory(plan)
    rows, starts = sample_rows(data, problem.folds.mask(plan.cells), count=_MOST_ROWS)
    channels = data.channels_of(among)
    table = data.standardised(channels, rows).astype(np.float32)
    owner = {channel: i for i in among for channel in data.inputs[i].channels}

    def ranked(signals: np.ndarray) -> list[int]:
        merits = _matches(table, main_directions(signals[rows]), starts, data.tabular)
        return list(dict.fromkeys(owner[channels[k]] for k in np.argsort(-merits, kind="stable")))

    first = ranked(np.where(problem.folds.mask(plan.cells)[:, None], data.scores, np.nan))
    remembered = [owner[source.position] for source in memory if source.position in owner]
    fit = PreliminaryFit(
        problem, workers, memory=memory, only=frozenset(remembered + first[:_FITTED])
    )
    second = ranked(fit.residuals_in(Plan(plan.cells, plan.splits)))
    by_turns = [i for pair in zip(first, second, strict=True) for i in pair]
    return frozenset(list(dict.fromkeys(remembered + by_turns))[:count])


def _matches(
    table: np.ndarray, signals: np.ndarray, starts: np.ndarray, tabular: bool
) -> np.ndarray:
    """For each column, its best correlation with a signal, over that of the median column.

    Changes show a relation under a drift, and sizes show a curve or the factor of a product.
    """
    sizes, best = np.abs(table - table.mean(axis=0)), np.zeros(table.shape[1])
    views = [(table, signals), (sizes, np.hstack([signals, np.abs(signals)]))]
    if not tabular:
        views.append((np.diff(table, axis=0)[~starts[1:]], np.diff(signals, axis=0)[~starts[1:]]))
    for columns, own in views:
        own = np.nan_to_num(own - labelled_mean(own)).astype(np.float32)
        later = np.hstack([np.roll(own, -lag, axis=0) for lag in _LAGS[: 1 if tabular else None]])
        matches = np.abs(later.T @ columns) / (columns.std(axis=0) + 1e-9)
        usual = np.median(matches, axis=1, keepdims=True) + 1e-9
        best = np.fmax(best, (matches / usual).max(axis=0))
    return best

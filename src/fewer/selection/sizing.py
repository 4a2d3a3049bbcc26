"""The size rule: the cheapest set that no dearer one beats by more than the tolerance and luck."""

from collections.abc import Sequence

import numpy as np

from fewer.selection.candidate import Candidate
from fewer.selection.estimate import Estimate
from fewer.selection.evidence import QUICK, follow_targets, gain_is_real, related_inputs

_WORTH_A_SENSOR = 2.0  # percent of the error: so much gain is kept, however large the tolerance


def choose_size(path: Sequence[Candidate], tolerance: float) -> Candidate:
    """`path` runs from the cheapest set up. A set only counts if it improves on all before it."""
    contenders = [path[0]]
    for candidate in path[1:]:
        least = min(contender.judged.error for contender in contenders)
        if candidate.judged.error < least or beats(candidate, contenders[-1], tolerance):
            contenders.append(candidate)
    return next(
        candidate
        for k, candidate in enumerate(contenders)
        if not any(beats(dearer, candidate, tolerance) for dearer in reversed(contenders[k + 1 :]))
    )


def beats(richer: Candidate, simpler: Candidate, tolerance: float) -> bool:
    """Whether some error is lower by more than the tolerance, and by more than luck."""
    lower = beyond(simpler.judged, richer.judged, tolerance)
    marks = _marks(len(simpler.judged.task.targets))[:, lower]
    return bool(lower.any()) and gain_is_real(simpler, richer, marks)


def beyond(worse: Estimate, better: Estimate, tolerance: float) -> np.ndarray:
    """Which errors differ by more than the tolerance: that of all targets or classes together
    and, if there are several, that of each."""
    task = worse.task
    found = [task.exceeds(worse.error, better.error, tolerance)]
    for target in task.targets if len(task.targets) > 1 else []:
        error, best = (estimate.target_errors.get(target.name, 0) for estimate in (worse, better))
        found.append(task.exceeds(error, best, tolerance, target))
    return np.array(found)


def _marks(targets: int) -> np.ndarray:
    """For each entry of `beyond`, a column that marks its targets."""
    together = np.ones((targets, 1))
    return np.hstack([together, np.eye(targets)]) if targets > 1 else together


def informative(
    path: Sequence[Candidate], baseline: Candidate, tolerance: float
) -> list[Candidate]:
    """The path from the first set that predicts more than by luck. It may be empty."""
    guess, models = baseline.compared, [candidate.compared for candidate in path]
    # The predictions may show it, or the readings themselves. Those two tries share the level.
    follow = follow_targets(guess, models, _marks(len(guess.task.targets)), tries=2)
    # Without outer folds, only the largest set is free of the search's luck in picking inputs.
    follow &= baseline.nested or follow[-1]
    related = related_inputs(baseline.problem, baseline.problem.data.everything, guess, tries=2)
    factor = (1 + min(tolerance, _WORTH_A_SENSOR) / 100) ** 2
    squares = factor * np.array([np.nansum(model.residuals**2) for model in models])
    closer = squares < np.nansum(guess.residuals**2)
    for k, candidate in enumerate(path):
        if follow[k] or related & candidate.subset:
            # A drift can swamp the gain of a set that follows the targets' changes.
            changes = factor * models[k].squared_changes(QUICK)
            if closer[k] or (changes < guess.squared_changes(QUICK)).any():
                return list(path[k:])
        # Where each recording has one level, there are no changes to follow.
        elif closer[k] and k == squares.argmin() and gain_is_real(baseline, candidate):
            return list(path[k:])
    return []


def margin(tolerance: float) -> float:
    """The factor on a validation loss that is no real loss. Under 1% is the folds' luck."""
    return 1 + max(tolerance, 1) / 100

"""The size rule: the cheapest set that no dearer one beats by more than the tolerance and luck."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewer.selection.candidate import Candidate
from fewer.selection.estimate import Estimate
from fewer.selection.evidence import (
    FOLDS_AGREE,
    QUICK,
    follow_targets,
    gain_is_real,
    related_inputs,
)

# Percent. However large the tolerance, so much gain on the baseline is worth a first input.
_FIRST_INPUT = 2.0


def choose_size(path: Sequence[Candidate], tolerance: float) -> Candidate:
    """`path` runs from the cheapest set up.

    A set only contends if it improves on the cheaper ones: overall, or for one target or class at
    no cost to another.
    """
    contenders = [path[0]]
    for candidate in path[1:]:
        last, least = contenders[-1], min(each.within.size_estimate.error for each in contenders)
        if candidate.within.size_estimate.error < least or (
            beats(candidate, last, tolerance) and not _costs_another(candidate, last, tolerance)
        ):
            contenders.append(candidate)
    for candidate in contenders[:-1]:
        dearer = path[path.index(candidate) + 1 :]
        if not any(beats(other, candidate, tolerance) for other in reversed(dearer)):
            return candidate
    return contenders[-1]


def _costs_another(candidate: Candidate, cheaper: Candidate, tolerance: float) -> bool:
    """The classes compete for each answer, so one of them nearly always seems to lose a little."""
    if candidate.problem.data.task.continuous:
        ours, theirs = candidate.within.size_estimate, cheaper.within.size_estimate
        return bool(beyond(ours, theirs, tolerance).any())
    return beats(cheaper, candidate, tolerance)


def beats(richer: Candidate, simpler: Candidate, tolerance: float) -> bool:
    """Whether some error is lower by more than the tolerance, and by more than luck."""
    lower = beyond(simpler.within.size_estimate, richer.within.size_estimate, tolerance)
    count = len(simpler.problem.data.task.targets)
    lower &= _borne_out_by_waves(
        simpler.within.size_estimate, richer.within.size_estimate, tolerance
    )
    # Among several targets or classes, some always look better.
    comparisons = 1 if lower[0] else count
    target_sets = _target_sets(count)[:, lower]
    return bool(lower.any()) and gain_is_real(simpler, richer, target_sets, comparisons=comparisons)


def beyond(worse: Estimate, better: Estimate, tolerance: float) -> np.ndarray:
    """Which errors differ by more than the tolerance: that of all targets or classes together
    and, if there are several, that of each."""
    task = worse.task
    found = [task.exceeds(worse.error, better.error, tolerance)]
    for target in task.targets if len(task.targets) > 1 else []:
        error, best = (estimate.target_errors.get(target.name, 0) for estimate in (worse, better))
        found.append(task.exceeds(error, best, tolerance, target))
    return np.array(found)


def _borne_out_by_waves(worse: Estimate, better: Estimate, tolerance: float) -> np.ndarray | bool:
    """For each entry of `beyond`. A few answers that flip to the far side can rule an angle's
    error, so a gain must also show in its cosine and sine, on which luck is tested."""
    if not (task := worse.task).cosines:
        return True
    sets = np.column_stack([np.ones(len(task.targets)), task.output_of[:, None] == task.output_of])
    theirs, ours = (np.nansum(own.residuals**2, axis=0) @ sets for own in (worse, better))
    return np.asarray(theirs > ours * (1 + tolerance / 100) ** 2)


def _target_sets(targets: int) -> np.ndarray:
    """For each entry of `beyond`, a column that is 1 for its targets."""
    together = np.ones((targets, 1))
    return np.hstack([together, np.eye(targets)]) if targets > 1 else together


def informative(
    path: Sequence[Candidate], baseline: Candidate, tolerance: float
) -> list[Candidate]:
    """The path from the first set that has a relation to the targets, and gains on the baseline.

    It is empty if there is no such set.
    """
    null, models = baseline.within.estimate, [candidate.within.estimate for candidate in path]
    factor = (1 + min(tolerance, _FIRST_INPUT) / 100) ** 2
    squares = np.array([model.squared_error for model in models])
    gains = factor * squares < null.squared_error
    for k, related in enumerate(_show_a_relation(path, baseline)):
        # A drift can swamp a gain, which then only shows in the quick changes.
        if related and (
            gains[k] or any(factor * models[k].squared_changes(QUICK) < null.squared_changes(QUICK))
        ):
            return list(path[k:])
        # Where each recording has one level, there are no changes in which a relation could show.
        best = gains[k] and k == squares.argmin()
        if best and gain_is_real(baseline, path[k], comparisons=FOLDS_AGREE):
            return list(path[k:])
    return []


def _show_a_relation(path: Sequence[Candidate], baseline: Candidate) -> list[bool]:
    """For each set: in its predictions, or in its readings. The two tests share the level."""
    problem, null = baseline.problem, baseline.within.estimate
    models, target_sets = [c.within.estimate for c in path], _target_sets(len(null.task.targets))
    follow = follow_targets(null, models, target_sets, comparisons=2)
    if not baseline.nested and not follow[-1]:
        follow[:] = False  # only the largest set is free of the search's luck in picking inputs
    if follow[0]:  # as it usually does, which spares a test of every input
        return follow.tolist()
    # Responses were fitted to these very labels, and so would pass for related to them.
    plain = replace(problem, memories={})
    related = related_inputs(plain, problem.data.everything, null, comparisons=2)
    return [bool(follow[k] or related & candidate.subset) for k, candidate in enumerate(path)]


def margin(tolerance: float) -> float:
    """The factor on a validation loss that is no real loss. Under 1% is the folds' luck."""
    return 1 + max(tolerance, 1) / 100

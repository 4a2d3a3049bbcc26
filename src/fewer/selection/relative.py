"""Fits the logarithm of a target whose errors grow with its level, if that wins out of fold."""

from dataclasses import replace

import numpy as np

from fewer.data.numbers import Numbers
from fewer.selection.candidate import Candidate
from fewer.selection.estimate import Estimate
from fewer.selection.refit import refit
from fewer.training.model import Model
from fewer.workers.parallel import Workers

# Of the errors' size in the upper half of the predictions over that in the lower. Even noise
# seldom shows half as much, and a fit takes time.
_GROWS = 2.0
# Of the mean. It is added before the logarithm, so that values near zero don't rule the fit.
_OFFSET = 0.1


def with_relative_errors(
    final: Candidate, model: Model, tolerance: float, workers: Workers
) -> Candidate:
    data = final.problem.data
    # A sample of long data is carried on by sums that are linear, and offsets are added.
    if not (model.abilities.bends and final.subset) or data.offsets is not None or data.is_sample:
        return final
    if (
        not isinstance(task := data.task, Numbers)
        or not (growing := _growing(final.validation)).any()
    ):
        return final
    each = zip(task.targets, growing, strict=True)
    bent = [replace(t, reach=(1 + _OFFSET) * t.mean) if grows else t for t, grows in each]
    task = replace(task, targets=tuple(bent)).relearned(data.targets, data.present)
    tried = refit(_with_task(final.on_all_rows, task), model, workers)
    task = _lifted(task, tried.validation)
    ours, theirs = _with_task(tried, task).validation, final.validation
    # A few peaks make up most of such errors, so no test of single rows could tell gain from luck.
    in_most_folds = np.less(ours.fold_errors, theirs.fold_errors).mean() > 0.5
    if not (in_most_folds and task.exceeds(theirs.error, ours.error, tolerance)):
        return final
    return refit(_with_task(final, task), model, workers)


def _growing(estimate: Estimate) -> np.ndarray:
    found = []
    for k, target in enumerate(estimate.task.targets):
        known = ~np.isnan(estimate.truth[:, k])
        truth, levels = estimate.truth[known, k], estimate.predictions[known, k]
        low, high = map(np.mean, np.array_split(np.abs(truth - levels)[np.argsort(levels)], 2))
        found.append(
            truth.min() >= 0 and not (target.change or target.wave) and high > _GROWS * low
        )
    return np.array(found)


def _with_task(candidate: Candidate, task: Numbers) -> Candidate:
    data = replace(candidate.problem.data, task=task)
    return replace(candidate, problem=replace(candidate.problem, data=data))


def _lifted(task: Numbers, estimate: Estimate) -> Numbers:
    """So that predictions are right on average, unless the metric prefers their median."""
    targets = list(task.targets)
    for k, target in enumerate(targets):
        if target.reach:
            known, offset = ~np.isnan(estimate.truth[:, k]), target.reach - target.mean
            truth, levels = (
                own[known, k].mean() + offset for own in (estimate.truth, estimate.predictions)
            )
            targets[k] = replace(target, lift=float(target.reach * np.log(truth / levels)))
    options = task, replace(task, targets=tuple(targets))
    return min(options, key=lambda own: replace(estimate, task=own).error)

"""Whether a gain in telling classes is more than luck.

Rows of one stretch of a class are much alike, so the gain is judged stretch by stretch.
"""

import numpy as np

from fewer.selection.estimate import Estimate
from fewer.training.problem import Problem

# In standard errors. Folds that predict each other agree more than independent ones, so the first
# is passed by chance about once in 40 times.
RELATED, MEASURABLE = 2.5, 1.7
# Of the Brier score without inputs. At a sharp border between classes, another draw of the trees
# gains up to this much in every stretch, whichever input brings that draw about.
DRAW = 0.03
_MOST_GROUPS = 256  # of neighbouring stretches


def gain_share(model: Estimate, other: Estimate) -> float:
    """How much lower the Brier score of `model` is, as a share of that without inputs."""
    weights = model.task.row_weights(model.truth)
    ours, theirs, guessing = (
        weights @ ((own - model.truth) ** 2).sum(axis=1)
        for own in (model.predictions, other.predictions, np.average(model.truth, 0, weights))
    )
    return float((theirs - ours) / guessing)


def gain_score(problem: Problem, model: Estimate, other: Estimate) -> float:
    """How surely `model` has the lower Brier score, in standard errors."""
    assert problem.data.stretches is not None
    stretches = problem.data.stretches[model.rows]
    gains = other.squares - model.squares
    fair = ~np.isin(stretches, list(problem.flattered))
    groups = stretches * min(_MOST_GROUPS / (stretches.max() + 1), 1)
    keys = groups.astype(int) * (model.folds.max() + 1) + model.folds
    sums = np.bincount(keys[fair], gains[fair])
    return float(sums.sum() / (np.linalg.norm(sums) + 1e-300))

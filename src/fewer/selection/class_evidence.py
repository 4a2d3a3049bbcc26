"""Whether a gain in telling classes is more than luck.

Rows of one stretch of a class are much alike, so the gain is judged stretch by stretch.
"""

import numpy as np

from fewer.selection.estimate import Estimate
from fewer.training.problem import Problem

# In standard errors. Folds that predict each other agree more than independent ones, so the first
# is passed by chance about once in 40 times.
RELATED, MEASURABLE = 2.5, 1.7
_MOST_GROUPS = 256  # of neighbouring stretches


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

"""Ridge readouts from moments. A fit's weights have a row per feature, then the intercept's."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from fewer.data.folds import Cells, Plan
from fewer.linalg.cholesky import solve_ridges
from fewer.training.typical import fold_weights

RIDGES = 10 ** np.arange(-5, 1.5, 0.8)  # times the features' sum of squares
# Ridges whose squared validation errors are within a few percent can't be told apart by four
# folds. So each has a say that falls by e for every this much more error than the best has.
_NEARLY = 0.03
_NEIGHBOURS = 4  # ridge values tried after tuning: a subset's best is seldom further away


def settings_near(count: int, near: int | None, plan: Plan) -> range:
    if near is None:
        return range(count)
    if not plan.splits:
        return range(near, near + 1)
    first = max(min(near - _NEIGHBOURS // 2, count - _NEIGHBOURS), 0)
    return range(first, min(first + _NEIGHBOURS, count))


def ridge_fits(
    moments: np.ndarray, plan: Plan, penalties: np.ndarray, per_row: bool = True
) -> tuple[np.ndarray, int]:
    """Weights for each of the plan's fits, and which row of `penalties` validates best.

    The penalties are added to the Gram matrix's diagonal, times the rows if `per_row`.
    """
    rows = moments[:, penalties.shape[1], penalties.shape[1]]

    def solve(cells: Cells, own: np.ndarray) -> np.ndarray:
        ids = np.array(cells)
        return solve_ridges(moments, ids, own * rows[ids].sum() if per_row else own)

    if not plan.splits:
        return solve(plan.cells, penalties[:1]), 0
    tried = [solve(train, penalties) for train, _ in plan.splits]
    errors = [
        squared_errors(moments, test, weights)
        for (_, test), weights in zip(plan.splits, tried, strict=True)
    ]
    sizes = np.array([rows[list(test)].sum() for _, test in plan.splits])
    factors = fold_weights(np.maximum(np.min(errors, axis=1), 0) / sizes)
    total = np.maximum(factors / factors.max() @ errors, np.finfo(float).tiny)
    # Ridges that validate nearly as well as the best share its say, which steadies the choice.
    say = np.exp(-np.minimum(total - total.min(), total.min()) / (_NEARLY * total.min()))
    used = np.flatnonzero(say > 0.05)
    final = solve(plan.cells, penalties[used])
    stack = np.array([weights[used] for weights in tried] + [final])
    return np.tensordot(stack, say[used] / say[used].sum(), (1, 0)), int(total.argmin())


def squared_errors(moments: np.ndarray, cells: Sequence[int], weights: np.ndarray) -> np.ndarray:
    """On `cells`, for each set of weights in a stack."""
    size, total = weights.shape[1], reduce(np.add, (moments[cell] for cell in cells))
    fitted = np.tensordot(weights, total[:size, :size], (1, 0))  # one product for the whole stack
    errors = np.einsum("rkj,rjk->r", fitted - 2 * total[size:, :size], weights)
    return errors + total[size:, size:].trace()

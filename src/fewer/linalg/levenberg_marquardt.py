"""Nonlinear least squares by Levenberg-Marquardt. It sees sums over rows, and never the rows."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

# The sum of the squared residuals r = truth - model. Infinite where the weights aren't allowed.
Loss = Callable[[np.ndarray], float]
# J'J and J'r, where J has the model's derivatives by the weights. They are asked for only at the
# weights whose loss was asked for last, so the two callbacks may share their work.
NormalEquations = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
# J'r, with the J of the last normal equations and the r of the weights whose loss came last.
OldSlope = Callable[[], np.ndarray]

_CORRECTIONS = 3  # of one step, at most
_FORESEEN = 0.8  # a step with this share of the gain that was foreseen needs no correction
_MOST_REFUSALS = 8  # in a row. The damping has then grown 2**36 times, and the step is nil


class Prior(NamedTuple):
    """Adds the sum of `ridge * (weights - centre)**2` to the loss."""

    ridge: np.ndarray | float = 0.0
    centre: np.ndarray | float = 0.0
    # Whether the ridge is in units of the loss. That is a Gaussian prior beside noise of unknown
    # variance: it holds a fit to noisy rows back, and lets clean rows be fitted closely.
    relative: bool = False


class Iterate(NamedTuple):
    weights: np.ndarray
    loss: float  # without the prior
    gain: float  # the share by which this step lowered the loss with the prior
    damping: float  # with which a later descent may carry on


def descend(
    start: np.ndarray,
    loss: Loss,
    normal_equations: NormalEquations,
    prior: Prior | None = None,
    *,
    scale: np.ndarray | None = None,
    damping: float = 1e-3,
    old_slope: OldSlope | None = None,
) -> Iterator[Iterate]:
    """The start, and then every step, for as long as one lowers the loss with the prior.

    The damping adds `damping * (step / scale)**2` to the loss. Without a `scale`, each weight's
    comes from the greatest curvature that it has had, so that its units don't matter.

    With an `old_slope`, a step that leaves a curved valley is bent back into it, as by geodesic
    acceleration. That takes further losses, but no new normal equations.
    """
    prior = prior or Prior()
    weights = np.array(start, float)
    error, curvature = loss(weights), np.zeros(len(weights))
    yield Iterate(weights, error, np.inf, damping)
    while 0 < error < np.inf:
        gram, slope = normal_equations(weights)
        ridge = prior.ridge * np.full(len(weights), error if prior.relative else 1.0)
        slope = slope - ridge * (weights - prior.centre)
        before = error + ridge @ (weights - prior.centre) ** 2
        curvature = np.maximum(curvature, gram.diagonal() + ridge)
        metric = np.where(curvature > 0, curvature, 1) if scale is None else scale**-2.0
        for refusals in range(1, _MOST_REFUSALS + 1):
            step = _solved(damped := gram + np.diag(ridge + damping * metric), slope)
            if (foreseen := step @ (slope + damping * metric * step)) > 0:
                trial, trial_error, gained = weights, np.inf, -np.inf
                for left in reversed(range(1 + _CORRECTIONS * bool(old_slope))):
                    new_error = loss(new := weights + step)
                    gain = before - new_error - ridge @ (new - prior.centre) ** 2
                    if not gain > gained:
                        if gained > 0:
                            loss(trial)  # the normal equations follow the last loss
                        break
                    trial, trial_error, gained = new, new_error, gain
                    if not (old_slope and left) or gained > _FORESEEN * foreseen:
                        break
                    rest = old_slope() - ridge * (trial - prior.centre) - damping * metric * step
                    step = step + _solved(damped, rest)
                if gained > 0:
                    break
            damping *= 2.0**refusals
        else:
            return
        # Nielsen's rule: the better the gain was foreseen, the less damping the next step needs.
        damping *= max(1 / 3, 1 - (2 * min(gained / foreseen, 1) - 1) ** 3)
        weights, error = trial, trial_error
        yield Iterate(weights, error, gained / before, damping)


def _solved(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """No step, if the matrix is singular."""
    try:
        return np.linalg.solve(matrix, right)
    except np.linalg.LinAlgError:
        return np.zeros(len(right))


def minimise(
    start: np.ndarray,
    loss: Loss,
    normal_equations: NormalEquations,
    prior: Prior | None = None,
    *,
    steps: int = 50,
    tolerance: float = 1e-6,
) -> Iterate:
    """Where the descent stands after `steps`, or after one that gains less than `tolerance`."""
    for iterate in islice(descend(start, loss, normal_equations, prior), steps + 1):
        if iterate.gain < tolerance:
            break
    return iterate

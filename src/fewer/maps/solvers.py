"""Places inputs as points whose distances, or whose angles, match their correlations.

Both misfits have local minima. So several starts are improved side by side by majorisation,
and the best is finished by L-BFGS, since majorisation crawls near the end.
"""

from collections.abc import Callable

import numpy as np

RESTARTS = 10
SKETCH_RESTARTS = 3
# Enough steps to tell which start leads to the best minimum; L-BFGS does the rest.
SMACOF_STEPS = 60
SWEEPS = 12
Misfit = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray]]  # with its gradient


def by_distance(correlations: np.ndarray, dimensions: int) -> tuple[np.ndarray, float]:
    """Points whose distances are nearest to 1 - |R|, and the sum of squared differences."""
    wanted = 1 - np.abs(correlations)
    points, misfit = _finish(
        _distance_misfit, wanted, _smacof(wanted, _distance_starts(wanted, dimensions))
    )
    return _upright(points - points.mean(axis=0)), misfit


def roughly_by_distance(correlations: np.ndarray) -> tuple[np.ndarray, float]:
    """`by_distance` in 2D, from fewer starts and without L-BFGS: good enough for the eye."""
    wanted = 1 - np.abs(correlations)
    starts = _distance_starts(wanted, 2)[:: RESTARTS // SKETCH_RESTARTS]
    best = _best(_distance_misfit, wanted, _smacof(wanted, starts))
    [points] = _smacof(wanted, best[None])
    return _upright(points - points.mean(axis=0)), _distance_misfit(points, wanted)[0]


def _distance_starts(wanted: np.ndarray, dimensions: int) -> np.ndarray:
    centring = np.eye(len(wanted)) - 1 / len(wanted)
    return _starts(-centring @ wanted**2 @ centring / 2, dimensions)


def by_angle(correlations: np.ndarray, dimensions: int) -> tuple[np.ndarray, float]:
    """Unit vectors whose dot products are nearest to R, and the sum of squared differences."""
    starts = _unit(_starts(correlations, dimensions))
    points, misfit = _finish(_angle_misfit, correlations, _majorise_rows(correlations, starts))
    return _upright(_unit(points)), misfit


def _starts(products: np.ndarray, dimensions: int) -> np.ndarray:
    """The best low-rank factor of `products`, then copies of it under more and more noise."""
    sizes, directions = np.linalg.eigh(products)
    factor = (directions * np.sqrt(sizes.clip(0)))[:, ::-1][:, :dimensions]
    factor = np.pad(factor, [(0, 0), (0, dimensions - factor.shape[1])])
    noise = np.random.default_rng(0).normal(size=(1 + RESTARTS, *factor.shape))
    # Even the first gets a trace, or points that start together, or flat, would stay so.
    return factor + noise * np.linspace(1e-3, 1, 1 + RESTARTS)[:, None, None]


def _distances(points: np.ndarray) -> np.ndarray:
    """As one product of matrices, which is as fast as SciPy's `cdist` and costs no import."""
    squares, ones = (points**2).sum(axis=1), np.ones(len(points))
    left, right = (
        np.column_stack([points, squares, ones]),
        np.vstack([-2 * points.T, ones, squares]),
    )
    products = left @ right
    return np.sqrt(np.abs(products, out=products), out=products)


def _pull(wanted: np.ndarray, points: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """The Guttman transform: the minimum of the quadratic that majorises the misfit."""
    ratios = wanted / np.maximum(distances, 1e-12, out=distances)
    return (ratios.sum(axis=1)[:, None] * points - ratios @ points) / len(points)


def _smacof(wanted: np.ndarray, starts: np.ndarray) -> np.ndarray:
    for points in starts:
        for _ in range(SMACOF_STEPS // 2):
            # A step of twice the length lowers the misfit too, but can't settle the scale.
            longer = 2 * _pull(wanted, points, _distances(points)) - points
            points[:] = _pull(wanted, longer, _distances(longer))
    return starts


def _distance_misfit(points: np.ndarray, wanted: np.ndarray) -> tuple[float, np.ndarray]:
    distances = _distances(points)
    misfit = float(((wanted - distances) ** 2).sum())
    centred = points - points.mean(axis=0)
    return misfit, 4 * len(points) * (centred - _pull(wanted, centred, distances))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt((vectors**2).sum(axis=-1, keepdims=True))


def _majorise_rows(correlations: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Move one vector at a time, in every start at once."""
    others = correlations - np.eye(len(correlations))
    for _ in range(SWEEPS):
        gram = starts.mT @ starts
        bound = np.linalg.eigvalsh(gram)[:, -1:] + 1e-6
        for i, row in enumerate(others):
            own = starts[:, i]
            gram -= own[:, :, None] * own[:, None, :]
            own[:] = _unit(bound * own - (gram @ own[:, :, None])[:, :, 0] + row @ starts)
            gram += own[:, :, None] * own[:, None, :]
    return starts


def _angle_misfit(points: np.ndarray, correlations: np.ndarray) -> tuple[float, np.ndarray]:
    lengths = np.linalg.norm(points, axis=1, keepdims=True)
    units = points / lengths
    residuals = units @ units.T - correlations
    slope = 4 * residuals @ units
    along = (slope * units).sum(axis=1, keepdims=True)
    return float((residuals**2).sum()), (slope - along * units) / lengths


def _best(misfit: Misfit, wanted: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return min(starts, key=lambda points: misfit(points, wanted)[0])


def _finish(misfit: Misfit, wanted: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, float]:
    from scipy.optimize import minimize  # it takes a fifth of a second to load

    best = _best(misfit, wanted, starts)

    def flat(vector: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = misfit(vector.reshape(best.shape), wanted)
        return value, gradient.ravel()

    options = {"maxiter": 400, "ftol": 1e-13, "gtol": 1e-9}
    found = minimize(flat, best.ravel(), jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(best.shape), float(found.fun)


def _upright(points: np.ndarray) -> np.ndarray:
    """Turn the map so that its longest axis comes first, with the first input on the left."""
    turned = points @ np.linalg.eigh(points.T @ points)[1][:, ::-1]
    return turned * np.where(turned[0] > 0, -1, 1)

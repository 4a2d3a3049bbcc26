"""reservoirpy used with care: one run for all folds, and each fold's sums reused."""

import numpy as np
from reservoirpy.nodes import Reservoir
from scipy.linalg import solve

RIDGES = (0.001, 0.01, 0.1, 1.0)


def states(
    inputs: np.ndarray, runs: np.ndarray, units: int, leak: float, kept=slice(None)
) -> np.ndarray:
    """A subset takes its columns of one draw of input weights, so that removals compare fairly."""
    random = np.random.default_rng(0)
    weights = random.uniform(-1, 1, (units, inputs.shape[1])) * 0.5 / np.sqrt(inputs.shape[1])
    bias, inputs = random.uniform(-0.5, 0.5, units), inputs[:, kept]
    reservoir = Reservoir(units, lr=leak, sr=0.9, Win=weights[:, kept], bias=bias, seed=0)
    parts = []
    for recording in np.split(inputs, np.flatnonzero(np.diff(runs)) + 1):
        parts.append(reservoir.run(recording))
        reservoir.reset()
    return np.column_stack([np.concatenate(parts), np.ones(len(inputs))])


def train(inputs: np.ndarray, targets: np.ndarray, runs: np.ndarray, *network) -> tuple:
    """One training: the least validation error over 4 folds, and the ridge that gave it."""
    known = ~np.isnan(targets).any(axis=1)
    X, Y = np.array_split(states(inputs, runs, *network)[known], 4), targets[known]
    Y = np.array_split(Y, 4)
    grams, crosses = [x.T @ x for x in X], [x.T @ y for x, y in zip(X, Y, strict=True)]
    gram, cross, errors = sum(grams), sum(crosses), np.zeros(len(RIDGES))
    for k in range(4):
        for r, ridge in enumerate(RIDGES):
            left = gram - grams[k] + ridge * np.eye(len(gram))
            weights = solve(left, cross - crosses[k], assume_a="pos", check_finite=False)
            errors[r] += np.sum((X[k] @ weights - Y[k]) ** 2)
    return float(np.sqrt(errors.min() / targets[known].size)), RIDGES[errors.argmin()]

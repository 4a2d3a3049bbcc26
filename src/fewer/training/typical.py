"""Settings are judged by the typical fold, so that one hard stretch of data doesn't decide all.

A fold with a fault, or in a place that the others never saw, can have ten times their squared
error. In a plain sum it would call for a timid model, which does badly everywhere else.
"""

import numpy as np

_FLOOR = 0.2  # of the mean: nor may a fold in which next to nothing happens decide all


def fold_weights(squares: np.ndarray) -> np.ndarray:
    """From each fold's mean squared error, factors that make those count about alike."""
    return 1 / (squares + _FLOOR * squares.mean() + 1e-300)

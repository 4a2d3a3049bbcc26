"""Errors, from residuals that have a column per target."""

import numpy as np

from fewer.errors import InputError

METRICS = ("relative", "euclidean")


def measure(metric: str, residuals: np.ndarray, target_sd: np.ndarray) -> float:
    """The error of standardised `residuals`.

    >>> measure("euclidean", np.array([[3.0, 2.0]]), target_sd=np.array([1.0, 2.0]))
    5.0
    """
    if metric == "relative":
        error = np.sqrt(np.vdot(residuals, residuals) / residuals.size)
    else:
        error = np.sqrt(residuals**2 @ target_sd**2).mean()
    if not np.isfinite(error):
        raise InputError("A fold's score is undefined: the model predicted NaN or an infinity.")
    return float(error)

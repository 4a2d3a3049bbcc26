"""Which readings a sleeping sensor gives, in training as in service."""

import numpy as np

from fewer.jit import kernel, lean_kernel


@lean_kernel
def is_between(period: int, age: int, silence: float) -> bool:
    """Whether no reading is due or overdue. A log that is out of step has only overdue ones."""
    return age & (period - 1) != 0 and silence + 1 < period


@kernel
def unread(missing: np.ndarray, ages: np.ndarray, period: int) -> np.ndarray:
    """The rows without a reading, once those that aren't due are ignored."""
    rows, silence = missing.copy(), np.inf
    for t in range(len(rows)):
        silence = silence if ages[t] else np.inf
        rows[t] |= is_between(period, ages[t], silence)
        silence = silence + 1 if rows[t] else 0.0
    return rows

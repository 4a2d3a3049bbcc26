"""Says when the calendar would plainly help, since a clock is cheaper than any sensor."""

import numpy as np

from fewer.data.calendar import hours_and_days
from fewer.data.dataset import Dataset
from fewer.selection.estimate import Estimate
from fewer.significance.sign_flips import block_sums, significant

_PLAINLY = 0.95  # of the error: what a correction by the clock alone may leave
_PRIOR = 10  # rows with no error, in each hour's mean, so that a rare hour corrects little
_SATURDAY = 5


def on_calendar(data: Dataset, estimate: Estimate) -> list[str]:
    """The other folds' mean error at that hour of a working day or a weekend corrects each fold."""
    if data.local is None or data.timing.calendar or data.origins is not None:
        return []
    hours, days = hours_and_days(data.local[estimate.rows])
    slots = np.nan_to_num(hours).astype(int) + 24 * (days >= _SATURDAY)
    errors, left = np.nan_to_num(estimate.residuals), np.nan_to_num(estimate.residuals)
    for fold in np.unique(estimate.folds):
        own = estimate.folds == fold
        counts = np.bincount(slots[~own], minlength=48) + _PRIOR
        others = errors[~own] - errors[~own].mean(axis=0) if (~own).any() else errors[~own]
        means = np.column_stack([np.bincount(slots[~own], e, 48) for e in others.T])
        left[own] -= (means / counts[:, None])[slots[own]]
    share = float(np.sqrt(np.sum(left**2) / max(np.sum(errors**2), 1e-12)))
    gains = block_sums(np.sum(errors**2 - left**2, axis=1, keepdims=True))
    if share > _PLAINLY or not significant([gains])[0]:
        return []
    return [
        "The errors follow the time of day or the day of the week. --calendar offers both as free "
        f"inputs, which should cut the error by {1 - share:.0%} or more."
    ]

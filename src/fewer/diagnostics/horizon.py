"""Whether to forecast a target's value, or how much it will change."""

import numpy as np

from fewer.data.changes import as_changes
from fewer.data.metrics import labelled_mean
from fewer.diagnostics.outliers import without_outliers
from fewer.diagnostics.preliminary import PreliminaryFit

# Only a forecast of the change can follow a target into a range that it never had, and folds show
# little of that. So a target that wanders is forecast as a change, and one that keeps coming back
# as a value, unless the other form has this much less squared error.
_CLEARLY = 0.95
_BLOCKS = 16
_COMES_BACK = 1.1  # von Neumann's ratio of the blocks' means: 2 if unrelated, 0.4 for a random walk


def as_levels_or_changes(fit: PreliminaryFit) -> PreliminaryFit:
    def as_changes_of(which: np.ndarray) -> PreliminaryFit:
        return without_outliers(fit.on(as_changes(fit.data, which)))

    targets = fit.data.task.targets
    if not (possible := np.array([target.wave is None for target in targets])).any():
        return fit  # an angle has no range to leave
    changes = as_changes_of(possible)
    both = [form.residuals * form.data.task.scale for form in (fit, changes)]
    unknown = np.isnan(sum(both))  # all three are compared on the same rows
    value, change, no_change = (
        labelled_mean(np.where(unknown, np.nan, errors**2))
        for errors in (*both, fit.data.targets - fit.data.present)
    )
    returns = np.array([not wanders(column) for column in fit.data.targets.T])
    better = np.where(returns, change < _CLEARLY * value, ~(value < _CLEARLY * change))
    better |= value >= no_change
    # Where most of a column's horizons are changes, its level is no input, and all must be.
    columns = np.array([target.column for target in targets])
    better = possible & (better | [better[columns == column].mean() >= 0.5 for column in columns])
    return changes if (better == possible).all() else as_changes_of(better) if better.any() else fit


def wanders(series: np.ndarray) -> bool:
    """Whether it strays like a random walk, rather than coming back to a level."""
    known = series[~np.isnan(series)]
    means = np.array([block.mean() for block in np.array_split(known, min(_BLOCKS, len(known)))])
    return bool(np.mean(np.diff(means) ** 2) <= _COMES_BACK * np.var(means))

"""Which rows have a label for which target. Each target may have rows of its own."""

import numpy as np

from fewer.errors import InputError

FEWEST_ROWS = 8
# Targets are fitted together, on the rows that they share, if each keeps this share of its
# labels. A twentieth fewer changes no error that could be measured, and saves a whole fit.
_SHARED = 0.95


def shift(targets: np.ndarray, starts: np.ndarray, horizon: int) -> np.ndarray:
    """Each row's targets `horizon` rows later in its recording."""
    recording, kept = np.cumsum(starts), max(len(targets) - horizon, 0)
    shifted = np.full(targets.shape, np.nan)
    same = recording[horizon:] == recording[:kept]
    shifted[:kept][same] = targets[horizon:][same]
    return shifted


def at_ends(targets: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each recording's greatest label of each target, on its last row alone."""
    ends, firsts = np.full(targets.shape, np.nan), np.flatnonzero(starts)
    ends[np.r_[firsts[1:], len(starts)] - 1] = np.fmax.reduceat(targets, firsts)
    return ends


def same_rows(known: np.ndarray) -> list[list[int]]:
    """The columns of a mask, in groups that are true on the very same rows."""
    groups: dict[bytes, list[int]] = {}
    for k, column in enumerate(known.T):
        groups.setdefault(column.tobytes(), []).append(k)
    return list(groups.values())


def aligned(targets: np.ndarray) -> np.ndarray:
    """Targets that are labelled on nearly the same rows, left with just the rows that all have."""
    known = ~np.isnan(targets)
    if len(alike := same_rows(known)) == 1:
        return targets
    counts, groups = known.sum(axis=0), list[list[int]]()
    for own in alike:
        for group in groups:
            shared = known[:, group[0]] & known[:, own[0]]
            if shared.sum() >= _SHARED * counts[group + own].max():
                group += own
                known[:, group] = shared[:, None]
                break
        else:
            groups.append(own)
    return np.where(known, targets, np.nan)


def check_labels(targets: np.ndarray, names: list[str], horizon: int) -> None:
    for name, column in zip(names, targets.T, strict=True):
        known = column[~np.isnan(column)]
        if len(known) < FEWEST_ROWS:
            ahead = f" at a horizon of {horizon}" if horizon else ""
            raise InputError(
                f"Too few rows: {len(known)} sample(s) have a value for {name!r}{ahead}, "
                f"and a fit needs at least {FEWEST_ROWS}."
            )
        if known.min() == known.max():
            raise InputError(f"The target {name!r} is constant, so there is nothing to predict.")
        if np.abs(known).max() > 1e150:
            raise InputError(f"The target {name!r} holds numbers too large to square.")


def main_directions(residuals: np.ndarray, most: int = 8) -> np.ndarray:
    """The targets' residuals or, of many targets, their leading principal components."""
    if residuals.shape[1] <= most:
        return residuals
    filled = np.nan_to_num(residuals)
    components = filled @ np.linalg.eigh(filled.T @ filled)[1][:, -most:]
    return np.where(np.isnan(residuals).all(axis=1, keepdims=True), np.nan, components)

"""Tells glitches in a target from rare events. One glitch can outweigh all other labels."""

import numpy as np

from fewer.diagnostics.preliminary import PreliminaryFit
from fewer.significance.sign_flips import block_sums, significant
from fewer.training.model import Model

# The bulk leaves out this share of the labels at each end, or five if that is more, but never
# over a tenth. A label is far out from 1.5 widths beyond it: for a bell curve, 9 SDs from the mean.
_TAIL, _TAIL_ROWS, _LONGEST_TAIL = 0.01, 5, 0.1
_FAR = 1.5
_HIGH = 0.8  # an event's prediction is among the highest fifth, or it is a glitch among events
_SAME_EVENT = 25  # rows
_NAMED = 8


def without_outliers(fit: PreliminaryFit, model: Model) -> PreliminaryFit:
    """Far-out labels are dropped, unless a model that never saw them expects something there."""
    data = fit.data
    low, high = np.array([_bounds(column) for column in data.scores.T]).T
    tamed = data.scores.clip(low, high)
    if not (beyond := np.nan_to_num(data.scores - tamed)).any():
        return fit
    trial = fit.on(data.relabelled(data.targets - beyond * data.task.scale)).of(model)
    expected, targets, notes = trial.data.scores - trial.residuals, data.targets.copy(), []
    for k, name in enumerate(data.target_names):
        outlying = np.zeros(len(data), bool)
        for sign in 1, -1:
            far = np.flatnonzero(sign * beyond[:, k] > 0)
            scores = sign * trial.data.scores[:, k]
            outlying[far[~_foreseen(far, sign * expected[:, k], scores)]] = True
        if outlying.any():
            notes.append(
                _note(name, data.callers_rows(outlying, ahead=True), data.targets[outlying, k])
            )
            if data.present is not None:  # a forecast from a glitch says nothing either
                outlying |= (
                    np.isin(data.present[:, k], data.targets[outlying, k]) & ~data.task.changes[k]
                )
            targets[outlying, k] = np.nan
    return fit.on(data.relabelled(targets, *notes)) if notes else fit


def _bounds(scores: np.ndarray) -> tuple[float, float]:
    known = np.sort(scores[~np.isnan(scores)])
    tail = int(min(max(_TAIL * len(known), _TAIL_ROWS), _LONGEST_TAIL * len(known)))
    low, high = known[tail], known[-1 - tail]
    reach = _FAR * (high - low) or np.inf  # in a level target, every other value is an event
    return low - reach, high + reach


def _foreseen(rows: np.ndarray, expected: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Which of these rows, whose scores are far above the others, had high predictions."""
    others = np.sort(np.delete(expected, rows))
    others, usual = others[~np.isnan(others)], np.nanmedian(scores)
    predicted = np.nan_to_num(expected[rows], nan=usual)
    ranks = (np.searchsorted(others, predicted) + 0.5) / (len(others) + 1)
    events = np.cumsum(np.diff(rows, prepend=rows[:1]) > _SAME_EVENT)
    surprise = (np.bincount(events, ranks) / np.bincount(events) - 0.5)[:, None]
    together = len(rows) > 0 and significant([block_sums(surprise)])[0]
    halfway = predicted - usual > (scores[rows] - usual) / 2
    return halfway | (together & (ranks > _HIGH))


def _note(target: str, rows: np.ndarray, values: np.ndarray) -> str:
    named = [f"{row} ({value:g})" for row, value in zip(rows[:_NAMED], values, strict=False)]
    more = f" and {len(rows) - _NAMED:,} more" if len(rows) > _NAMED else ""
    return (
        f"Left out {len(rows):,} outlier(s) of {target!r} that no input foresees, from the fit "
        f"and from the errors. Counting from 0, they are in row(s) {', '.join(named)}{more}."
    )

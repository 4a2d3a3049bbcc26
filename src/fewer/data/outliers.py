"""Tells glitches from rare events, in targets and in inputs alike.

A value that lies far out is real if *witnesses* are unusual at the same time, by more than luck.
A witness is a series that owes nothing to that value. A label's are the readings and its
out-of-fold prediction, and a reading's are the moves of the targets.
"""

from collections.abc import Iterator
from itertools import combinations
from math import comb

import numpy as np

from fewer.errors import counted, in_words, number, shown
from fewer.significance.sign_flips import LEVEL

Bounds = tuple[float, float]

# The bulk leaves out this share of the values at each end, or five if that is more, but never
# over a tenth.
_TAIL, _TAIL_ROWS, _LONGEST_TAIL = 0.01, 5, 0.1
_FAR_LABEL = 1.5  # widths beyond the bulk: for a bell curve, 9 SDs from the mean
_SAME_EVENT = 25  # rows: about what every model remembers, so closer values aren't independent
LIKE_SIZE = 4.0  # values are judged together where the furthest is at most this many times as far
_LAGS = 256  # rows by which a witness may come first; each further lag has less of the level
_TOGETHER = 3  # the most witnesses that an event may need at once
_NAMED = 8
UNFORESEEN = "that no input foresees"
LEFT_OUT = "had no part in the fit and the errors"


def bounds_of(values: np.ndarray, widths: float) -> Bounds:
    """So many widths beyond the bulk. Where the bulk is one value, every other is an event."""
    known = np.sort(values[~np.isnan(values)])
    tail = int(min(max(_TAIL * len(known), _TAIL_ROWS), _LONGEST_TAIL * len(known)))
    low, high = known[tail], known[-1 - tail]
    reach = widths * (high - low) if high > low else np.inf
    return low - reach, high + reach


def label_bounds(scores: np.ndarray) -> np.ndarray:
    """The targets' lower bounds, then their upper ones."""
    return np.transpose([bounds_of(column, _FAR_LABEL) for column in scores.T])


def glitches(
    values: np.ndarray,
    bounds: Bounds,
    witnesses: np.ndarray,
    expected: np.ndarray | None = None,
    fewest_events: int = 1,
) -> np.ndarray:
    """Which values lie beyond the bounds, and beyond all events that witnesses bear out.

    `witnesses` has a standardised column for each. `expected` is the values' prediction, if any.
    Each side is judged from the furthest values inwards. Once those of some size prove real, all
    nearer ones stay too: no model foresees every event, and a missed one is an error to state.
    """
    (low, high), found = bounds, np.zeros(len(values), bool)
    ordinary = (low <= values) & (values <= high)
    middle = np.median(values[ordinary]) if ordinary.any() else 0.0
    for sign, bound, far in (1, high, values > high), (-1, low, values < low):
        while far.any():
            sizes = (values[far] - middle) / (bound - middle)
            rows = np.flatnonzero(far)[sizes >= sizes.max() / LIKE_SIZE]
            events = np.cumsum(np.diff(rows, prepend=rows[0]) > _SAME_EVENT)
            p_values = [min(_p_values(witnesses, rows, events, ordinary), default=1.0)]
            if expected is not None:
                p_values.append(_fisher(sign * expected[rows], events, sign * expected[ordinary]))
            # The further out a glitch lies, the more it spoils, so the more evidence it takes.
            level = LEVEL / len(p_values) / sizes.max()
            if events[-1] + 1 >= fewest_events and min(p_values) < level:
                break
            found[rows], far[rows] = True, False
    return found


def _p_values(
    witnesses: np.ndarray, rows: np.ndarray, events: np.ndarray, ordinary: np.ndarray
) -> Iterator[float]:
    """That the most promising witnesses, alone or all at once, are so unusual by luck.

    Bonferroni's correction covers every lag, sign and combination that could have been picked.
    """
    if not (width := witnesses.shape[1]):
        return
    weights, lags = 1 / np.bincount(events)[events], np.arange(min(_LAGS, rows[-1] + 1))
    totals = weights @ np.nan_to_num(witnesses[(rows - lags[:, None]).clip(0)], copy=False)
    shares = 1 / (lags + 1) / (lags + 2)  # they add up to 1
    promise = np.sort(totals**2)[:, -_TOGETHER:].sum(axis=1) / weights.sum() + 2 * np.log(shares)
    for lag in {0, int(promise.argmax())}:
        best = np.argsort(-np.abs(totals[lag]))[: _TOGETHER + 1]
        signed = (witnesses[:, best] * np.sign(totals[lag, best])).T
        for count in range(1, _TOGETHER + 1):
            choices = comb(width, count) * 2**count * min(width, _TOGETHER)
            for chosen in combinations(signed, count):
                least = np.minimum.reduce(chosen)
                p_value = _fisher(least[(rows - lag).clip(0)], events, least[ordinary])
                yield p_value * choices / shares[lag]


def _fisher(seen: np.ndarray, events: np.ndarray, usual: np.ndarray) -> float:
    """Fisher's combination of the chances that a usual value is as high as each event's mean."""
    from scipy.special import chdtrc  # it is slow to load, and predictions never need it

    known, usual = ~np.isnan(seen), np.sort(usual[~np.isnan(usual)])
    if not known.any() or not len(usual):
        return 1.0
    _, events, counts = np.unique(events[known], return_inverse=True, return_counts=True)
    means = np.bincount(events, seen[known]) / counts
    # Past the greatest usual value, the tail of their top tenth goes on exponentially.
    top = usual[-1 - len(usual) // 10 :]
    beyond = np.exp(-np.maximum(means - top[-1], 0) / max(top.mean() - top[0], 1e-12))
    chances = (len(usual) - np.searchsorted(usual, means) + beyond) / (len(usual) + 1)
    return float(chdtrc(2 * len(means), -2 * np.log(chances + 1e-300).sum()))


def rows_and_values(rows: np.ndarray, values: np.ndarray) -> str:
    """
    >>> rows_and_values(np.array([4, 70]), np.array([850, -1e9]))
    'rows 4 (850) and 70 (-1e+09), counting from 0'
    """
    named = [f"{row} ({value:g})" for row, value in zip(rows, values, strict=True)]
    return f"row{'s' * (len(rows) > 1)} {in_words(named, _NAMED)}, counting from 0"


def in_runs(rows: np.ndarray) -> str:
    """
    >>> in_runs(np.array([3, 4, 5, 9]))
    'rows 3 to 5 and 9, counting from 0'
    """
    firsts, lasts = (np.setdiff1d(rows, rows + step).tolist() for step in (1, -1))
    named = (f"{a} to {b}" if a < b else str(a) for a, b in zip(firsts, lasts, strict=True))
    return f"row{'s' * (len(rows) > 1)} {in_words(named, _NAMED)}, counting from 0"


def outlier_note(target: str, rows: np.ndarray, values: np.ndarray) -> str:
    """On labels that were left out. `rows` are those of the user's table."""
    return (
        f"{counted(len(rows), 'outlier')} of {shown(target)} {UNFORESEEN} had no part in the fit "
        f"and the errors: {rows_and_values(rows, values)}."
    )


def with_error_stated(notes: list[str], error: float) -> list[str]:
    """The notes, where each one on labels that were left out also gives the error with them."""
    stated = f" With all labels as given, the error is {number(error)}."
    return [note + stated * (LEFT_OUT in note) for note in notes]

"""Learns how the size of a model's errors follows its predictions and its inputs.

The size is a curve over the prediction, times the exponential of a sum of terms of the inputs.
Both are fitted to the out-of-fold errors by Gamma regression.
"""

from typing import NamedTuple

import numpy as np

from fewer.data.dataset import Dataset
from fewer.predictor.error_model import KNOTS, MOST_LOG, even_profile
from fewer.predictor.parts import TermSum
from fewer.predictor.predictor import Predictor
from fewer.terms import Program, Term
from fewer.training.sums import values_at

_FEWEST_ERRORS = 100  # with fewer, a knot's size would be off by a third
_MOST_ERRORS, _MOST_IN_ALL = 4000, 400_000  # for each output, and for all of them
_ENDS = 0.02  # of the rows lie beyond the first knot, and beyond the last
_DISTINCT = 1e-3  # of the level: a float on a chip couldn't tell closer predictions' knots apart
_LEAST = 0.1  # of the mean size, added to each: a new stretch is never quite as exact as the best
_CURVE_RIDGE, _TERM_RIDGES = 0.01, (0.03, 0.3, 3.0)
_WORTHWHILE = 0.005  # of the log-likelihood, for each row: terms that gain less aren't kept
_TILTED = 0.4  # of the lopsidedness that training shows. The rest is bias that a new stretch lacks
_MOST_TILT = 0.6  # so that no side of an interval vanishes
_FEWEST_AT_KNOT = 20  # rows, of which two lie beyond the interval
_ROUNDS = 8  # in which the knots' coverage settles, though neighbours share their rows
_MOST_OUTPUTS, _MOST_CHANNELS = 16, 32  # beyond these, terms would take too many bytes
_STEPS = 8  # of Fisher scoring


class Widths(NamedTuple):
    profile: np.ndarray  # for each output: knots, the size at each, and its tilt
    terms: TermSum | None  # what the inputs add to that size's logarithm
    sizes: np.ndarray  # for each row and output, the size on the side that its error took


def learn_widths(
    errors: np.ndarray,
    predictions: np.ndarray,
    folds: np.ndarray,
    circular: list[bool],
    state: tuple[Program, np.ndarray] | None = None,
) -> Widths:
    """`state` has terms of the inputs, and their values on the errors' rows."""
    count, (program, values) = errors.shape[1], state or (Program([]), errors[:, :0])
    profile, weights = even_profile(count), np.zeros((1 + program.width, count))
    most = np.clip(_MOST_IN_ALL // count, _FEWEST_ERRORS, _MOST_ERRORS)
    sizes = np.ones(errors.shape)
    for k, (own, levels) in enumerate(zip(errors.T, predictions.T, strict=True)):
        rows = np.flatnonzero(~np.isnan(own))
        # Steps of the golden ratio thin the rows evenly, and fall in with no cycle of theirs.
        rows = rows[np.arange(len(rows)) * 0.6180339887 % 1 < most / max(len(rows), 1)]
        if len(rows) < _FEWEST_ERRORS:
            continue
        seen = np.abs(own[rows]) / np.abs(own[rows]).mean() + _LEAST
        has_level = not circular[k] and np.ptp(levels[rows]) > _DISTINCT * np.abs(levels).max()
        knots, curve, tilts = profile[k]
        if has_level:
            knots[:] = _knots(levels[rows], seen)
            curve[:] = np.exp(_gamma_fit(_hats(levels[rows], knots), seen, _CURVE_RIDGE)[1:])
        if program.width:
            left = seen / np.interp(levels[rows], knots, curve)
            weights[:, k] = _state_fit(values[rows], left, folds[rows])
        by_state = np.exp(np.clip(weights[0, k] + values @ weights[1:, k], -MOST_LOG, MOST_LOG))
        if has_level:
            _calibrate(profile[k], levels[rows], own[rows] / by_state[rows])
        # The sizes have a mean square of one, so that the RMS error keeps its meaning.
        curve /= np.sqrt(np.mean((np.interp(levels, knots, curve) * by_state)[rows] ** 2))
        sides = 1 + np.sign(own) * np.interp(levels, knots, tilts)
        sizes[:, k] = np.interp(levels, knots, curve) * by_state * sides
    terms = TermSum(program, weights[1:], weights[0]) if weights.any() else None
    return Widths(profile, terms, sizes)


def state_of(
    data: Dataset, rows: np.ndarray, predictor: Predictor
) -> tuple[Program, np.ndarray] | None:
    """Each kept reading, its distance from the mean and, if the model remembers, its unrest."""
    channels = predictor.channels
    if (
        not 0 < len(channels) <= _MOST_CHANNELS
        or len(predictor.task.outputs.targets) > _MOST_OUTPUTS
    ):
        return None
    terms: list[Term] = []
    for channel in channels:
        x = channel.base
        terms.append(x)
        if channel.category is None and not channel.wave:
            terms.append(abs(x.scaled(channel.mean - channel.level)))
        if channel.category is None and predictor.engine.remembers:
            terms.append(abs(x - x.smooth(4)).smooth(8))
    values = values_at(data, Program(terms), rows)
    # Beyond what training saw often, a size isn't carried on.
    ends = np.quantile(values[:: 1 + len(rows) // _MOST_ERRORS], [0.01, 0.99], axis=0)
    varies = np.flatnonzero(ends[0] < ends[1])
    clipped = [terms[i].clip(*ends[:, i]) for i in varies]
    return (Program(clipped), values.clip(*ends)[:, varies]) if clipped else None


def _knots(levels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Where the rows are and, counting double, where their errors are. The knots stay apart
    even where many predictions are alike."""
    order = np.argsort(levels, kind="stable")
    shares = np.cumsum(0.5 + sizes[order])
    knots = np.interp(np.linspace(_ENDS, 1 - _ENDS, KNOTS), shares / shares[-1], levels[order])
    return knots + 0.01 * np.ptp(levels) / KNOTS * np.arange(KNOTS)


def _hats(levels: np.ndarray, knots: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(levels, knots, one) for one in np.eye(KNOTS)])


def _gamma_fit(table: np.ndarray, sizes: np.ndarray, ridge: float) -> np.ndarray:
    """The intercept and the weights of the sizes' logarithm. A rare huge one pulls only so hard."""
    table = np.vstack([np.ones(len(table)), table.T]).T  # column after column, for quick products
    penalty = np.r_[0, np.full(table.shape[1] - 1, ridge)]
    inverse = np.linalg.inv(table.T @ table / len(table) + np.diag(penalty))
    weights = np.r_[np.log(sizes.mean()), np.zeros(table.shape[1] - 1)]
    for _ in range(_STEPS):
        pulls = np.minimum(sizes * np.exp(table @ -weights) - 1, 4)
        weights += inverse @ (pulls @ table / len(table) - penalty * weights)
    return weights


def _state_fit(values: np.ndarray, sizes: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """With the ridge that tells best, out of fold, which rows of a fold err more. Else zeros."""
    mean, sd = values.mean(axis=0), values.std(axis=0) + 1e-300
    table, losses = (values - mean) / sd, dict.fromkeys(_TERM_RIDGES, 0.0)
    held_out = [folds == fold for fold in np.unique(folds)]
    for rows in held_out if len(held_out) > 1 else []:
        for ridge in losses:
            logs = table[rows] @ _gamma_fit(table[~rows], sizes[~rows], ridge)[1:]
            level = np.mean(sizes[rows] * np.exp(-logs)) / np.mean(sizes[rows])
            losses[ridge] += rows.mean() * (logs.mean() + np.log(level))
    if losses[ridge := min(losses, key=losses.__getitem__)] > -_WORTHWHILE:
        return np.zeros(1 + len(mean))
    slopes = _gamma_fit(table, sizes, ridge)[1:] / sd
    return np.r_[-mean @ slopes, slopes]


def _calibrate(profile: np.ndarray, levels: np.ndarray, errors: np.ndarray) -> None:
    """Sets the tilts, and mends the sizes until the interval holds as often around each knot.

    A mean size alone wouldn't do that, since the errors' tails differ from level to level.
    """
    knots, curve, tilts = profile
    hats = _hats(levels, knots)
    enough = hats.sum(axis=0) >= _FEWEST_AT_KNOT
    low, high = _around_knots(errors / (hats @ curve), hats, [0.05, 0.95])
    tilts[:] = np.clip(
        _TILTED * (high + low) / np.fmax(high - low, 1e-300), -_MOST_TILT, _MOST_TILT
    )
    tilts *= enough
    errors = np.abs(errors) / (1 + np.sign(errors) * (hats @ tilts))
    for _ in range(_ROUNDS):
        scaled = errors / (hats @ curve)
        curve *= np.where(
            enough, _around_knots(scaled, hats, [0.9])[0] / np.quantile(scaled, 0.9), 1
        )


def _around_knots(values: np.ndarray, hats: np.ndarray, shares: list[float]) -> np.ndarray:
    """Quantiles, with a column for each knot."""
    order = np.argsort(values)
    each = np.cumsum(hats[order], axis=0).T
    return np.transpose(
        [np.interp(np.multiply(shares, own[-1]), own, values[order]) for own in each]
    )

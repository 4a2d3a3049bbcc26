"""The second pass, which reads the kept columns of every row and returns little but sums."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewer.data.columns import Columns
from fewer.data.metrics import labelled_mean
from fewer.diagnostics.outliers import outlying
from fewer.predictor.fingerprint import Sketch
from fewer.predictor.predictor import Predictor
from fewer.predictor.watch import rest_limit
from fewer.predictor.watching import SILENT
from fewer.scale.rows import Block, texts_in
from fewer.scale.running import FoldModel, features_of, fold_scores, posed, watched
from fewer.scale.survey import Windows

_GLITCHES = 5  # in a window; with more outliers, it may hold something that the sample should see


class SumKey(NamedTuple):
    """Rows that are summed together."""

    group: int  # of targets that are labelled alike
    fold: int
    doubtful: bool  # a kept sensor is lost, or a dead time reaches back before the recording


@dataclass(frozen=True, eq=False)
class Trial:
    """What the search on a sample gave, and how it is to be tried on all rows."""

    predictor: Predictor
    fold_models: list[FoldModel]  # one for each fold; none where the model itself serves
    columns: list[str]  # that any of them reads
    idle: list[str]  # columns that are constant or empty in the sample; they are read too
    groups: list[list[int]]
    ends: np.ndarray  # the sample's least true scores, then its greatest
    bounds: np.ndarray | None  # the same, beyond which a label may be a glitch; None if none may
    sampled: tuple[np.ndarray, np.ndarray]  # the positions of its scored rows, and their folds
    delay: int  # the longest dead time
    run_up: int  # rows after a cut, which lack their past
    within: bool  # whether recordings have offsets that no input explains
    worth: np.ndarray | None  # of one row of each class, in the fit
    strides: np.ndarray  # one row in so many is returned: of each class, or else of all


class Thinned(NamedTuple):
    """A few rows, with their out-of-fold scores."""

    position: np.ndarray
    recording: np.ndarray
    seconds: np.ndarray
    fold: np.ndarray
    doubtful: np.ndarray
    truth: np.ndarray
    present: np.ndarray  # NaN without a horizon
    scores: np.ndarray


class Outliers(NamedTuple):
    """The rows on which a label was left out."""

    source: np.ndarray  # where the label is in the user's table
    truth: np.ndarray  # NaN but for those labels
    predictions: np.ndarray


@dataclass(frozen=True, eq=False)
class Sums:
    moments: dict[SumKey, np.ndarray]  # of (features, one, the group's residuals)
    # For sound rows, then doubtful ones, and for each fold and target: the count of labels, and
    # the sums of the labels less their mean, of the squares of that, and of the squared errors.
    totals: np.ndarray
    outliers: list[Outliers]
    spikes: list[tuple[str, np.ndarray, np.ndarray]]  # a column, its clipped rows, their readings
    ends: np.ndarray  # as the trial's, of all rows
    ranges: np.ndarray  # the channels' least readings, then their greatest
    rests: np.ndarray  # each channel's repeats until it is frozen: of all rows, and of sound ones
    first_doubtful: int  # in the user's table
    idle: dict[str, set[str]]  # up to two values of each idle column
    scored: list[Thinned]
    # For each window: its position, its sound labels, their squared errors, and whether it has
    # a category that the model doesn't know.
    windows: list[np.ndarray]
    sketch: Sketch

    def __add__(self, other: "Sums") -> "Sums":
        both = self.moments.keys() & other.moments.keys()
        added = {cell: self.moments[cell] + other.moments[cell] for cell in both}
        return Sums(
            self.moments | other.moments | added,
            self.totals + other.totals,
            self.outliers + other.outliers,
            self.spikes + other.spikes,
            _widest(self.ends, other.ends),
            _widest(self.ranges, other.ranges),
            np.maximum(self.rests, other.rests),
            min(self.first_doubtful, other.first_doubtful),
            {name: {*sorted(own | other.idle[name])[:2]} for name, own in self.idle.items()},
            self.scored + other.scored,
            self.windows + other.windows,
            self.sketch + other.sketch,
        )


def _widest(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    return np.array([np.fmin(ours[0], theirs[0]), np.fmax(ours[1], theirs[1])])


def _ends(values: np.ndarray) -> np.ndarray:
    columns = np.ascontiguousarray(values.T)  # NumPy reduces a short last axis slowly
    return np.array([np.fmin.reduce(columns, axis=1), np.fmax.reduce(columns, axis=1)])


def sum_up(trial: Trial, blocks: Mapping[int, Block], windows: Windows, folds: np.ndarray) -> Sums:
    """Over some windows, each of which has its fold."""
    columns = trial.columns + trial.idle
    pieces = [own.read(blocks[i], columns) for i, own in windows.by_block().items()]
    rows, model, task = windows.joined(pieces), trial.predictor, trial.predictor.task
    position, age = windows.counting(windows.position), windows.counting(windows.age)
    fold = _folds(trial, position, np.repeat(folds, windows.rows))
    inputs, truth, present = posed(model, rows)
    values, flags, unknown = watched(model, inputs, rows.starts)
    # In a table a gap is no outage, since the model has learnt what to make of one.
    judged = np.array(
        [not model.tabular or c.column in model.watch.dead_values for c in model.channels], bool
    )
    lost = model.watch.lost(values, flags) & judged
    doubtful = lost.any(axis=1) | (age < trial.delay)
    truth[_after_cuts(rows.starts, age, trial.run_up)] = np.nan
    aims = task.encode(truth, present)
    scores, moments = np.zeros(aims.shape), dict[SumKey, np.ndarray]()
    left_out, cell = _outliers(trial, aims, inputs, values, rows.starts), 2 * fold + doubtful
    for own, features, fitted in features_of(model, values, rows.starts):
        scores[own], residuals = fitted, aims[own] - fitted
        residuals[left_out[own]] = np.nan
        _add_moments(moments, trial, features, residuals, truth[own], cell[own], rows.starts[own])
    for k in np.unique(fold).tolist() if trial.fold_models else []:
        scores[fold == k] = fold_scores(trial.fold_models[k], inputs, rows.starts, fold == k)
    if task.horizon:
        present = np.where(np.isnan(present), [target.mean for target in task.targets], present)
    predictions = task.decode(scores, present)
    errors = task.residuals(truth, predictions) / task.scale
    firsts = np.cumsum(windows.rows) - windows.rows
    glitch = np.repeat(np.add.reduceat(left_out.any(axis=1), firsts) <= _GLITCHES, windows.rows)
    errors[left_out & glitch[:, None]] = np.nan
    squares = labelled_mean(((errors * task.importance) ** 2).T)
    sound = ~np.isnan(squares) & ~doubtful
    each = (
        np.add.reduceat(own * 1.0, firsts) for own in (sound, np.where(sound, squares, 0), unknown)
    )
    at = np.flatnonzero(left_out.any(axis=1))
    given = np.where(left_out[at], truth[at], np.nan)
    outliers = Outliers(rows.source[at + task.horizons.min()], given, predictions[at])
    truth[left_out] = aims[left_out] = errors[left_out] = np.nan
    at = _thinned(trial, truth, squares, cell, int(position[0]))
    recording = np.repeat(windows.recording, windows.rows)
    facts = position, recording, rows.seconds, fold, doubtful, truth, present, scores
    return Sums(
        moments,
        _totals(trial, truth, errors, cell),
        [outliers],
        _spikes(model, inputs, rows.source),
        _ends(aims),
        *_readings(model, values, flags & SILENT > 0, lost),
        rows.source[doubtful & (rows.source >= 0)].min(initial=np.iinfo(int).max),
        {name: _some_values(rows.inputs, name) for name in trial.idle},
        [Thinned(*(own[at] for own in facts))],
        [np.column_stack([windows.position, *each])],
        Sketch.of(model.telling_rows(rows.inputs, rows.targets)),
    )


def _folds(trial: Trial, position: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """A row of the sample keeps the fold that it had there."""
    positions, theirs = trial.sampled
    at = np.minimum(np.searchsorted(positions, position), len(positions) - 1)
    return np.where(positions[at] == position, theirs[at], folds)


def _after_cuts(starts: np.ndarray, age: np.ndarray, run_up: int) -> np.ndarray:
    """The first rows of stretches that begin within a recording, but a quarter at most."""
    firsts = np.flatnonzero(starts)
    sizes = np.diff(firsts, append=len(starts))
    ends = firsts + np.minimum(run_up, sizes // 4) * (age[firsts] > 0)
    return np.arange(len(starts)) < np.repeat(ends, sizes)


def _outliers(
    trial: Trial, aims: np.ndarray, inputs: Columns, values: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """Labels are judged as in the sample, by the kept inputs and the sample's model."""
    if trial.bounds is None or not ((aims < trial.bounds[0]) | (aims > trial.bounds[1])).any():
        return np.zeros(aims.shape, bool)
    model = trial.predictor
    expected = fold_scores(FoldModel(model, 0.0), inputs, starts, np.ones(len(aims), bool))
    return outlying(aims, trial.bounds, expected, model.channels, values)


def _spikes(
    model: Predictor, inputs: Columns, source: np.ndarray
) -> list[tuple[str, np.ndarray, np.ndarray]]:
    """The readings that the model clips."""
    found = []
    for channel in model.channels:
        if channel.category is None and not (channel.differenced or channel.wave):
            readings, (low, high) = (
                inputs.numbers[:, inputs.names.index(channel.column)],
                channel.limits,
            )
            live = readings != model.watch.dead_values.get(channel.column, np.nan)
            if (far := live & ((readings < low) | (readings > high))).any():
                found.append((channel.column, source[far], readings[far]))
    return found


def _add_moments(
    moments: dict[SumKey, np.ndarray],
    trial: Trial,
    features: np.ndarray,
    residuals: np.ndarray,
    truth: np.ndarray,
    cells: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Where the recordings have offsets, products are those within recordings."""
    one = features.shape[1]
    for group, targets in enumerate(trial.groups):
        table = np.column_stack([features, np.ones(len(features)), residuals[:, targets]])
        labelled = ~np.isnan(residuals[:, targets]).any(axis=1)
        for cell in np.unique(cells[labelled]).tolist():
            rows = labelled & (cells == cell)
            own = table if rows.all() else table[rows]
            worth = np.ones(len(own)) if trial.worth is None else truth[rows] @ trial.worth
            sums = worth @ own
            # Centred, so that single floats keep the digits that matter.
            centred = own - (_run_means(own, starts, rows) if trial.within else sums / sums[one])
            single = centred.astype(np.float32)
            if trial.worth is not None:
                single *= np.sqrt(worth, dtype=np.float32)[:, None]
            products = (single.T @ single).astype(float)
            if not trial.within:
                products += np.outer(sums, sums / sums[one])
            products[one] = products[:, one] = sums
            key = SumKey(group, cell // 2, bool(cell % 2))
            moments[key] = moments.get(key, 0) + products


def _run_means(table: np.ndarray, starts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    begins = np.diff(np.cumsum(starts)[rows], prepend=-1) > 0
    firsts = np.flatnonzero(begins)
    sizes = np.diff(firsts, append=len(table))
    return np.repeat(np.add.reduceat(table, firsts) / sizes[:, None], sizes, axis=0)


def _totals(trial: Trial, truth: np.ndarray, errors: np.ndarray, cells: np.ndarray) -> np.ndarray:
    count, targets = int(trial.sampled[1].max()) + 1, trial.predictor.task.targets
    totals = np.zeros((2 * count, len(targets), 4))
    for k, target in enumerate(targets):
        known = ~np.isnan(errors[:, k])
        moved = truth[known, k] - target.mean
        for i, values in enumerate([None, moved, moved**2, errors[known, k] ** 2]):
            totals[:, k, i] = np.bincount(cells[known], values, 2 * count)
    return totals.reshape(count, 2, -1, 4).swapaxes(0, 1)


def _readings(
    model: Predictor, values: np.ndarray, silent: np.ndarray, lost: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The channels' ranges, without what was clipped as a spike, and their longest rests."""
    low, high = np.array([channel.limits for channel in model.channels]).reshape(-1, 2).T
    each = [*zip(values.T, model.channels, silent.T, lost.T, strict=True)]
    rests = [[rest_limit(v[~gaps], c) for v, c, gaps, _ in each]]
    rests += [[rest_limit(v[~gaps & ~out], c) for v, c, gaps, out in each]] if lost.any() else rests
    return _ends(np.where((low < values) & (values < high), values, np.nan)), np.array(rests, int)


def _some_values(inputs: Columns, name: str) -> set[str]:
    ends = _ends(inputs.numbers[:, [inputs.names.index(name)]]).ravel()
    return {*texts_in(ends, inputs.labels.get(name))[0]}


def _thinned(
    trial: Trial, truth: np.ndarray, squares: np.ndarray, cells: np.ndarray, seed: int
) -> np.ndarray:
    """Rows at even steps in the order of their errors, so that few stand for all, by any metric."""
    strata, random = trial.predictor.task.strata(truth), np.random.default_rng(seed)
    picked = []
    for stratum, stride in zip(strata, trial.strides.tolist(), strict=True):
        rows = np.flatnonzero(stratum)
        rows = rows[np.argsort(squares[rows])]
        rows = rows[np.argsort(cells[rows].astype(np.int16), kind="stable")]
        picked.append(rows[random.integers(stride) :: stride])
    return np.concatenate(picked)

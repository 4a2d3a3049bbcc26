"""What a model needs in service, from its out-of-fold errors: intervals, a correction, and the
price of losing each input."""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from fewer.data.dataset import Dataset
from fewer.data.metrics import labelled_mean
from fewer.predictor.error_model import ErrorModel, correct_rows
from fewer.predictor.predictor import Predictor
from fewer.selection.estimate import Estimate
from fewer.selection.result import Entry, Result

EVERY, DELAY = 12, 6  # rows between labels, and how late they come, when the correction is tuned
_LEVELS = np.array([0, 10, 25, 40, 50, 60, 70, 80, 85, 90, 93, 95, 97, 98, 99, 99.5, 99.9, 100])
_SHARES, _LASTING = (0.1, 0.25, 0.5, 0.75, 0.9, 0.98), (4, 8, 16, 32, 64, 128, 256)
_WORTHWHILE = 0.98  # of the squared error; the best of the grid gains up to this much by chance
# Times the median fold's error. Folds differ by up to about this; one beyond it tells of its own
# model's failure, and would make every interval several times too wide.
_ASTRAY = 2.5
_LEAST_SHRINK = 0.1  # less would gain at most a hundredth of the targets' variance
_EXACT = 1e-9  # of a target's scale: the least error that is assumed
_STRETCHES = 4
_TUNING_ROWS = 8000
_OCCLUDED_ROWS = 9000  # over all inputs, which keeps their cost to a few hundredths of a second
_FEWEST_ROWS, _MOST_ROWS = 200, 2400  # of those, for each input


@dataclass(frozen=True, eq=False)
class Service:
    predictor: Predictor  # with its error model
    errors_if_lost: dict[str, float]  # by kept column
    corrected_error: float | None  # with a label on every `EVERY`th row, `DELAY` rows late

    @classmethod
    def learn(cls, data: Dataset, estimate: Estimate, predictor: Predictor) -> Self:
        losses = _Losses.of(data, estimate, predictor)
        predictor = replace(predictor, watch=replace(predictor.watch, shrink=losses.shrink))
        if not data.task.continuous:
            return cls(predictor, losses.errors, None)
        errors = estimate.truth - estimate.predictions
        rms, quantiles = error_sizes(errors, estimate.folds, data.task.scale)
        none, corrected = np.zeros(len(rms)), None
        model = ErrorModel(rms, none, none, _LEVELS, quantiles, losses.squares / rms**2)
        if not data.tabular:
            replay = _Replay(data, estimate, predictor.engine.bounds)
            model = replay.tuned(model)
            corrected = estimate.error * replay.gain(model)
        return cls(replace(predictor, errors=model), losses.errors, corrected)

    def describe(self, result: Result) -> None:
        for name, error in self.errors_if_lost.items():
            result.effects.setdefault(name, Entry())["error_if_lost"] = error
        if self.corrected_error is not None:
            result.late_labels = Entry(every=EVERY, delay=DELAY, error=self.corrected_error)


def error_sizes(
    errors: np.ndarray, folds: np.ndarray, scale: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From errors in time order, an error model's `rms` and `quantiles`."""
    errors = _tamed(errors, folds)
    rms = np.fmax(np.sqrt(labelled_mean(errors**2)), _EXACT * scale)
    return rms, np.column_stack([_quantiles(np.abs(own)) for own in (errors / rms).T])


def _tamed(errors: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """The errors, with those of a fold whose model went astray scaled down."""
    sizes = np.sqrt(_by_fold(errors**2, folds))
    most = _ASTRAY * np.ma.median(np.ma.masked_invalid(sizes), axis=0).filled(0)
    return errors * np.fmin(most / np.fmax(sizes, 1e-300), 1)[folds]


def _by_fold(values: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """The mean of each column in each fold; NaN where it has no number."""
    count, known = folds.max() + 1, ~np.isnan(values)
    sums = [np.bincount(folds, own, count) for own in np.where(known, values, 0).T]
    with np.errstate(invalid="ignore"):
        return np.transpose(sums) / np.transpose([np.bincount(folds, k, count) for k in known.T])


def _quantiles(sizes: np.ndarray) -> np.ndarray:
    """Of the errors' sizes, widened by as much as one stretch of the data differs from the next.

    The plain quantiles fall short on a new stretch: on the public tasks, by three points at 90%.
    """
    sizes = sizes[~np.isnan(sizes)]
    if len(sizes) < _STRETCHES:
        return np.interp(_LEVELS, [0, 90, 100], [0, 1.645, 4])  # as if they were normal
    each = [np.quantile(own, 0.9) for own in np.array_split(sizes, _STRETCHES)]
    chance = 0.8 * _STRETCHES / len(sizes)  # the variance of those logs, for independent errors
    unlike = np.sqrt(np.clip(np.log(np.fmax(each, 1e-6)).var(ddof=1) - chance, 0, 1))
    ranks = np.minimum(_LEVELS / 100 * (1 + 1 / len(sizes)), 1)  # a new error is one more
    return np.fmax(np.quantile(sizes, ranks), 1e-6) * np.exp(unlike / 2)


def _stretches(rows: np.ndarray, most: int) -> np.ndarray:
    """All rows from the first to the last of `rows`, or `most` of them in a few stretches."""
    if rows[-1] - rows[0] < most:
        return np.arange(rows[0], rows[-1] + 1)
    length = most // _STRETCHES
    middles = rows[(2 * np.arange(_STRETCHES) + 1) * len(rows) // (2 * _STRETCHES)]
    return np.unique(np.clip(middles[:, None] + np.arange(length) - length // 2, 0, rows[-1]))


def _starts(data: Dataset, rows: np.ndarray) -> np.ndarray:
    return data.starts[rows] | (np.diff(rows, prepend=-2) > 1)


class _Replay:
    """The out-of-fold predictions in time, with labels that arrive late."""

    def __init__(self, data: Dataset, estimate: Estimate, bounds: np.ndarray) -> None:
        rows = _stretches(estimate.rows, _TUNING_ROWS * len(data) // len(estimate.rows))
        _, self._scored, own = np.intersect1d(rows, estimate.rows, True, return_indices=True)
        self._task, self._bounds, self._starts = data.task, bounds, _starts(data, rows)
        self._truth, self._frozen = estimate.truth[own], estimate.predictions[own]
        self._folds = estimate.folds[own]
        self._rows, self._wait = len(rows), DELAY + data.horizon
        self._labels = np.full((len(rows) + self._wait, len(data.task.targets)), np.nan)
        for k, truth in enumerate(self._truth.T):
            known = np.flatnonzero(~np.isnan(truth))
            first = known[np.diff(self._scored[known] // EVERY, prepend=-1) > 0]
            self._labels[self._scored[first] + self._wait, k] = truth[first]

    def _corrected(self, model: ErrorModel) -> np.ndarray:
        answers = np.zeros((self._rows, 3, len(model.rms)))
        answers[self._scored, 0] = self._frozen
        correct_rows(
            model.facts(self._bounds), np.zeros((0, 0)), model.start(),
            np.zeros((self._wait, 2, len(model.rms))), self._labels, self._wait - 1,
            0, np.zeros((0, 0), np.uint8), self._starts, answers, 0,
        )  # fmt: skip
        return answers[self._scored, 0]

    def tuned(self, plain: ErrorModel) -> ErrorModel:
        """With the share and the fading of each target's bias that would have served best."""
        grid = np.array([(0, 0), *product(_SHARES, np.exp(-1 / np.array(_LASTING)))])
        ones = np.ones(len(plain.rms))
        models = (replace(plain, share=s * ones, fading=f * ones) for s, f in grid)
        # Each fold has an equal say, or the one with the largest bias would decide alone.
        squares = [_by_fold((self._corrected(m) - self._truth) ** 2, self._folds) for m in models]
        losses = np.array([labelled_mean(np.log(own + 1e-300)) for own in squares])
        losses[0] += np.log(_WORTHWHILE)
        share, fading = grid[np.nan_to_num(losses).argmin(axis=0)].T
        return replace(plain, share=share, fading=fading)

    def gain(self, model: ErrorModel) -> float:
        """The corrected error over the frozen one."""
        before = self._task.error(self._truth, self._frozen)
        return self._task.error(self._truth, self._corrected(model)) / before if before else 1.0


class _Losses(NamedTuple):
    """What it costs to lose each kept column. A column's first channel speaks for all of them."""

    errors: dict[str, float]
    squares: np.ndarray  # for each channel, what it adds to each target's squared error
    shrink: np.ndarray  # for each channel

    @classmethod
    def of(cls, data: Dataset, estimate: Estimate, predictor: Predictor) -> "_Losses":
        """The out-of-fold predictions move by as much as the stand-in moves the final model's."""
        channels, task = predictor.channels, predictor.task
        losses = cls({}, np.zeros((len(channels), len(task.targets))), np.zeros(len(channels)))
        if not channels:
            return losses
        places = {n: [i for i, c in enumerate(channels) if c.column == n] for n in predictor.kept}
        most = int(np.clip(_OCCLUDED_ROWS // len(places), _FEWEST_ROWS, _MOST_ROWS))
        rows = _stretches(estimate.rows, most)
        _, scored, own = np.intersect1d(rows, estimate.rows, True, return_indices=True)
        truth, sound = estimate.truth[own], estimate.predictions[own]
        values = data.table([data.position[channel.term] for channel in channels], rows)
        scores, moves = _moves(predictor, values, _starts(data, rows), list(places.values()))
        final, before = task.decode(scores[scored]), task.error(truth, sound)
        for (name, which), move in zip(places.items(), moves, strict=True):
            lost = (scores + move)[scored]
            if which and not channels[which[0]].differenced:
                losses.shrink[which[0]] = _shrink(lost, scores[scored], task.importance)
                lost *= 1 - losses.shrink[which[0]]
            moved = sound + task.decode(lost) - final + _staleness(estimate, own, name)
            # What the sample's error gains is added to the whole estimate's, as variances add.
            gained = max(task.error(truth, moved) ** 2 - before**2, 0)
            losses.errors[name] = float(np.sqrt(estimate.error**2 + gained))
            added = labelled_mean((moved - truth) ** 2 - (sound - truth) ** 2)
            losses.squares[which[:1]] = np.fmax(added, 0)
        return losses


def _staleness(estimate: Estimate, own: np.ndarray, column: str) -> np.ndarray | float:
    """A change is forecast from the last known value. If that column is lost, it falls behind."""
    anchored = [target.change and target.name == column for target in estimate.task.targets]
    if estimate.present is None or not any(anchored):
        return 0.0
    recordings = estimate.recordings[own]
    first = own[np.searchsorted(recordings, recordings)]
    return np.where(anchored, estimate.present[first] - estimate.present[own], 0)


def _shrink(lost: np.ndarray, sound: np.ndarray, importance: np.ndarray) -> float:
    """The share of the scores without an input that is best given up, to match the sound ones."""
    lost, sound = lost * importance, sound * importance
    shrink = min(np.sum(lost * (lost - sound)) / max(np.sum(lost**2), 1e-6 * lost.size), 1.0)
    return float(shrink) if shrink > _LEAST_SHRINK else 0.0


def _moves(
    predictor: Predictor, values: np.ndarray, starts: np.ndarray, places: list[list[int]]
) -> tuple[np.ndarray, np.ndarray]:
    """The scores, and how far they move when stand-ins take each group of channels' place."""
    change = predictor.watch.estimates(values) - values
    position = {channel.term: i for i, channel in enumerate(predictor.channels)}
    scores = np.zeros((len(values), len(predictor.task.targets)))
    moves = np.zeros((len(places), *scores.shape))
    for weight, part in predictor.parts:
        own = [position[reading] for reading in part.readings]
        scores += weight * part.predict(values[:, own], starts)
        column = {channel: i for i, channel in enumerate(own)}
        used = {n: [i for i in which if i in column] for n, which in enumerate(places)}
        used = {n: which for n, which in used.items() if which}
        changes = [([column[i] for i in which], change[:, which]) for which in used.values()]
        if changes:
            moves[list(used)] += weight * part.effects(values[:, own], starts, changes)
    return scores, moves

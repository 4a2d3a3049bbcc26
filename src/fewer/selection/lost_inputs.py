"""What it costs to lose each kept input, once the others stand in for it."""

from typing import NamedTuple

import numpy as np

from fewer.data.dataset import Dataset
from fewer.data.metrics import labelled_mean
from fewer.data.sampling import in_stretches, starts_among
from fewer.predictor.predictor import Predictor
from fewer.selection.estimate import Estimate

_LEAST_SHRINK = 0.1  # less would gain at most a hundredth of the targets' variance
_OCCLUDED_ROWS = 9000  # over all inputs, which keeps their cost to a few hundredths of a second
_FEWEST_ROWS, _MOST_ROWS = 200, 2400  # of those, for each input
_FEWEST_RECORDINGS = 10  # of each class, where a recording has one answer
_SCORED_ROWS = 10_000  # with classes, where rows are repeated


class Losses(NamedTuple):
    """What it costs to lose each kept column. A column's first channel speaks for all of them."""

    errors: dict[str, float]
    squares: np.ndarray  # for each channel, what it adds to each target's squared error
    shrink: np.ndarray  # for each channel

    @classmethod
    def of(cls, data: Dataset, estimate: Estimate, predictor: Predictor) -> "Losses":
        """The out-of-fold predictions move by as much as the stand-in moves the final model's."""
        channels, task = predictor.channels, predictor.task
        losses = cls({}, np.zeros((len(channels), len(task.targets))), np.zeros(len(channels)))
        if not channels:
            return losses
        places = {n: [i for i, c in enumerate(channels) if c.column == n] for n in predictor.kept}
        most = int(np.clip(_OCCLUDED_ROWS // len(places), _FEWEST_ROWS, _MOST_ROWS))
        rows, picked = _sample(data, estimate, most)
        scored = np.searchsorted(rows, estimate.rows[picked])
        truth, sound = estimate.truth[picked], estimate.predictions[picked]
        values = data.table([data.position[channel.term] for channel in channels], rows)
        scores, moves = _moves(predictor, values, starts_among(data, rows), list(places.values()))
        final, before = task.decode(scores[scored]), task.error(truth, sound)
        for (name, which), move in zip(places.items(), moves, strict=True):
            lost = (scores + move)[scored]
            if which and not channels[which[0]].differenced:
                losses.shrink[which[0]] = _shrink(lost, scores[scored], task.importance)
                lost *= 1 - losses.shrink[which[0]]
            moved = sound + task.decode(lost) - final + _staleness(estimate, picked, name)
            # What the sample's error gains is added to the whole estimate's, as variances add.
            gained = max(task.error(truth, moved) ** 2 - before**2, 0)
            losses.errors[name] = float(np.sqrt(estimate.error**2 + gained))
            added = labelled_mean(
                task.residuals(truth, moved) ** 2 - task.residuals(truth, sound) ** 2
            )
            losses.squares[which[:1]] = np.fmax(added, 0)
        return losses


def _sample(data: Dataset, estimate: Estimate, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows to run, and the places in the estimate of those to score.

    A few stretches may miss a class, so each gets its own, repeated to make up its true share.
    """
    if data.task.continuous:
        rows = in_stretches(estimate.rows, most)
        return rows, np.flatnonzero(np.isin(estimate.rows, rows))
    each = [members for members in map(np.flatnonzero, estimate.truth.T) if len(members)]
    most = max(most // len(each), _FEWEST_ROWS)
    if data.task.pools:  # whole recordings
        count = max(most * len(estimate.rows) // len(data), _FEWEST_RECORDINGS)
        picked = np.concatenate([members[:: -(-len(members) // count)] for members in each])
        rows = np.flatnonzero(np.isin(data.recordings, estimate.recordings[picked]))
    else:
        rows = np.unique(
            np.concatenate([in_stretches(estimate.rows[members], most) for members in each])
        )
    run, repeats = np.isin(estimate.rows, rows), _SCORED_ROWS / len(estimate.rows)
    shares = [np.resize(members[run[members]], 1 + int(len(members) * repeats)) for members in each]
    return rows, np.concatenate(shares)


def _staleness(estimate: Estimate, picked: np.ndarray, column: str) -> np.ndarray | float:
    """A change is forecast from the last known value. If that column is lost, it falls behind."""
    anchored = [target.change and target.name == column for target in estimate.task.targets]
    if estimate.present is None or not any(anchored):
        return 0.0
    recordings = estimate.recordings[picked]
    first = picked[np.searchsorted(recordings, recordings)]
    return np.where(anchored, estimate.present[first] - estimate.present[picked], 0)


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
        readings = [position[reading] for reading in part.readings]
        scores += weight * part.predict(values[:, readings], starts)
        column = {channel: i for i, channel in enumerate(readings)}
        used = {n: [i for i in which if i in column] for n, which in enumerate(places)}
        used = {n: which for n, which in used.items() if which}
        changes = [([column[i] for i in which], change[:, which]) for which in used.values()]
        if changes:
            moves[list(used)] += weight * part.effects(values[:, readings], starts, changes)
    return scores, moves

"""What it costs to lose each kept sensor, once the others stand in for it or a fallback does."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fewer.data.dataset import Dataset
from fewer.data.metrics import labelled_mean
from fewer.predictor.predictor import Predictor
from fewer.selection.estimate import Estimate
from fewer.selection.moves import Probe

_LEAST_SHRINK = 0.1  # less would gain at most a hundredth of the targets' variance
# For an input with a fallback: the validation of the model, and that of the fallback.
Covered = Mapping[int, tuple[Estimate, Estimate]]


class Losses(NamedTuple):
    """A sensor fails as a whole. Each of its columns has its error, and a share of the rest."""

    errors: dict[str, float]
    squares: np.ndarray  # for each channel, what it adds to each target's squared error
    shrink: np.ndarray  # for each channel

    @classmethod
    def of(
        cls, data: Dataset, estimate: Estimate, predictor: Predictor, covered: Covered
    ) -> "Losses":
        """The out-of-fold predictions move by as much as the stand-in moves the final model's."""
        channels, task = predictor.channels, predictor.task
        losses = cls(
            {}, np.zeros((len(channels), predictor.engine.outputs)), np.zeros(len(channels))
        )
        if not channels:
            return losses
        probe = Probe(data, estimate, predictor.kept)
        stood_in = probe.values.copy()
        for which in probe.places:
            stood_in[:, which] = predictor.watch.estimates(probe.values, which)
        scores, moves = probe.scores(predictor.parts), probe.moves(predictor.parts, stood_in)
        final, predicted = task.decode(scores), estimate.predictions[probe.picked]
        for i, which, move in zip(probe.inputs, probe.places, moves, strict=True):
            columns = data.inputs[i].columns
            firsts = list({channels[k].column: k for k in reversed(which)}.values())
            if i in covered:
                truth, (sound, moved) = estimate.truth, (e.predictions for e in covered[i])
            else:
                # A network's other sensors would shrink with it, though they are still read.
                shrinks = not (channels[which[0]].differenced or predictor.is_network)
                shrink = _shrink(scores + move, scores, task.importance) if shrinks else 0.0
                losses.shrink[firsts] = 1 - (1 - shrink) ** (1 / len(firsts))
                truth, sound = estimate.truth[probe.picked], predicted
                moved = sound + task.decode((scores + move) * (1 - shrink)) - final
                moved += _staleness(estimate, probe.picked, columns)
            # What the error gains is added to the whole estimate's, as variances add.
            gained = max(task.error(truth, moved) ** 2 - task.error(truth, sound) ** 2, 0)
            losses.errors.update(dict.fromkeys(columns, float(np.sqrt(estimate.error**2 + gained))))
            added = labelled_mean(
                task.output_residuals(truth, moved) ** 2 - task.output_residuals(truth, sound) ** 2
            )
            losses.squares[firsts] = np.fmax(added, 0) / len(firsts)
        return losses


def _staleness(
    estimate: Estimate, picked: np.ndarray, columns: tuple[str, ...]
) -> np.ndarray | float:
    """A change is forecast from the last known value. If that column is lost, it falls behind."""
    anchored = [target.change and target.column in columns for target in estimate.task.targets]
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

"""Ranks a trained model's inputs without training again."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from fewer.data.dataset import Dataset, Subset
from fewer.data.sampling import sample_rows
from fewer.predictor.parts import Part
from fewer.training.problem import Problem, Spread
from fewer.training.trainer import Step

# The sample. A harm is known to a tenth from these rows, and the prediction of each channel from
# the others needs several rows for each.
_ROWS, _ROWS_PER_CHANNEL = 1024, 8
_SLIGHT = 1e-3  # a harm below this share of the squared error is as good as none
# Of the sample: far in time, and out of step with the sample's stretches.
_SHIFT = 7 / 16


class Occlusion:
    """Conditional permutation importance, without labels: how far the predictions move when the
    part of an input that the others don't predict comes from another time.

    Leaving that part out would give the model a flat signal, such as it has never seen.
    """

    def __init__(self, data: Dataset, mask: np.ndarray, delay: int, spread: Spread) -> None:
        self.data, self._mask, self._delay, self._spread = data, mask, delay, spread

    @cached_property
    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        rows = int(np.clip(_ROWS_PER_CHANNEL * len(self.data.channels), _ROWS, 2 * _ROWS))
        return sample_rows(self.data, self._mask, self._delay, rows)

    def weakest(self, step: Step, prices: np.ndarray, removable: Subset) -> Iterator[int]:
        """The `removable` inputs, from the least harm for its price on.

        Each is judged as if those before it were gone, so that a pair of copies, which make
        each other look needless, isn't dropped together.
        """
        inputs, channels = sorted(step.subset), self.data.channels_of(step.subset)
        groups = [np.searchsorted(channels, self.data.inputs[i].channels) for i in inputs]
        table = self.data.standardised(channels, self.sample[0])
        table -= table.mean(axis=0)
        precision = precision_of(table)
        harms = self._harms(step, channels, groups, table @ precision, precision)
        slight = _SLIGHT * max(harms.max() * 1e-6, self._squared_error(step))
        first = np.array([group[0] for group in groups])
        diagonal, costs = precision.diagonal().copy(), np.maximum(prices[inputs], 1e-9)
        left, gone = np.flatnonzero(np.isin(inputs, list(removable))), 0
        # The precision without some channels is the whole less the products of these rows.
        factor = np.empty_like(precision)
        while len(left):
            now = harms[left] * precision.diagonal()[first[left]] / diagonal[first[left]]
            k = left[np.argmin((now + slight) / costs[left])]
            yield inputs[k]
            left = left[left != k]
            for c in groups[k]:
                factor[gone] = (precision[c] - factor[:gone, c] @ factor[:gone]) / diagonal[
                    c
                ] ** 0.5
                diagonal, gone = diagonal - factor[gone] ** 2, gone + 1

    def _squared_error(self, step: Step) -> float:
        """In the unit of the harms."""
        task = self.data.task
        return step.loss**2 / (float(np.sum(task.scale**2)) if task.metric.in_units else 1)

    def _harms(
        self,
        step: Step,
        channels: list[int],
        groups: list[np.ndarray],
        whitened: np.ndarray,
        precision: np.ndarray,
    ) -> np.ndarray:
        """Half the mean squared change in the predictions, for each input: a swap counts twice."""
        assert step.parts is not None
        changes = {}
        for k, group in enumerate(groups):
            unexplained = whitened[:, group] @ np.linalg.inv(precision[np.ix_(group, group)])
            unexplained -= np.roll(unexplained, int(_SHIFT * len(unexplained)), axis=0)
            for c, column in zip(group, unexplained.T, strict=True):
                channel = self.data.channels[channels[c]]
                changes[channel.term] = k, -channel.sd * column
        tasks = [
            (part, *self.sample, len(groups), [changes[r] for r in part.readings])
            for _, part in step.parts
        ]
        effects = self._spread(_effects, tasks)
        total = np.zeros((len(groups), len(whitened), self.data.scores.shape[1]))
        for (weight, _), effect in zip(step.parts, effects, strict=True):
            total += weight * effect
        return ((total * self.data.task.ranking_weights) ** 2).mean(axis=(1, 2)) / 2


def precision_of(table: np.ndarray) -> np.ndarray:
    """The inverse covariance of centred columns, with a ridge that grows as rows get scarce."""
    rows, width = table.shape
    return np.linalg.inv(table.T @ table / rows + (1e-6 + (width / rows) ** 2) * np.eye(width))


def _effects(
    problem: Problem,
    part: Part,
    rows: np.ndarray,
    starts: np.ndarray,
    inputs: int,
    changes: list[tuple[int, np.ndarray]],
) -> np.ndarray:
    """`changes` has, for each of the part's readings, its input's place and what to add."""
    data = problem.data
    effects = np.zeros((inputs, len(rows), data.scores.shape[1]), np.float32)
    which: dict[int, list[int]] = {}
    for column, (k, _) in enumerate(changes):
        which.setdefault(k, []).append(column)
    if which:
        table = data.table([data.position[r] for r in part.readings], rows)
        own = [(cs, np.column_stack([changes[c][1] for c in cs])) for cs in which.values()]
        effects[list(which)] = part.effects(table, starts, own)
    return effects


def esnigma_scores(data: Dataset, step: Step) -> dict[int, float]:
    """The paper's score of each input, from 0 to 100, as a mean over the targets."""
    channels = data.channels_of(step.subset)
    gains = np.zeros((len(channels), data.scores.shape[1]))
    for weight, part in step.parts or []:
        if (own_gains := part.local_gains()) is not None:
            # A channel's delayed and slow sources count as the channel.
            owners = [channels.index(data.position[t.readings[0]]) for t in part.program.terms]
            np.add.at(gains, owners, weight * own_gains)
    inputs = sorted(step.subset)
    own = [gains[np.searchsorted(channels, data.inputs[i].channels)].sum(axis=0) for i in inputs]
    scores = (100 * np.array(own) / np.max(own, axis=0)).mean(axis=1)
    return dict(zip(inputs, scores.tolist(), strict=True))

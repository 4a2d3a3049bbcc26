"""How far a fitted model's scores move when a sensor reads something else, on a sample of rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from fewer.data.dataset import Dataset
from fewer.data.sampling import in_stretches, starts_among
from fewer.predictor.parts import Parts
from fewer.selection.estimate import Estimate

_OCCLUDED_ROWS = 9000  # over all inputs, which keeps their cost to a few hundredths of a second
_FEWEST_ROWS, _MOST_ROWS = 200, 2400  # of those, for each input
_FEWEST_RECORDINGS = 10  # of each class, where a recording has one answer
_SCORED_ROWS = 10_000  # with classes, where rows are repeated
_AT_ONCE = 32  # sensors: each has a copy of the scores


class Probe:
    """Some rows of the kept columns, on which parts are run again."""

    def __init__(self, data: Dataset, estimate: Estimate, kept: Sequence[str]) -> None:
        self.inputs = sorted(data.inputs_of(kept))
        self.channels, self._data = data.channels_of(self.inputs), data
        # For each input, the places of its channels among the kept ones.
        self.places = [
            np.searchsorted(self.channels, data.inputs[i].channels).tolist() for i in self.inputs
        ]
        most = int(np.clip(_OCCLUDED_ROWS // len(self.inputs), _FEWEST_ROWS, _MOST_ROWS))
        # The rows to run, and the places of those to score: in the estimate, and among `rows`.
        self.rows, self.picked = _sample(data, estimate, most)
        self._scored = np.searchsorted(self.rows, estimate.rows[self.picked])
        self.values = data.table(self.channels, self.rows)
        self._starts = starts_among(data, self.rows)
        self._place = {data.channels[c].term: k for k, c in enumerate(self.channels)}

    def scores(self, parts: Parts) -> np.ndarray:
        scores = np.zeros((len(self.rows), len(self._data.task.targets)))
        for weight, part in parts:
            readings = [self._place[reading] for reading in part.readings]
            scores += weight * part.predict(self.values[:, readings], self._starts)
        return scores[self._scored]

    def moves(self, parts: Parts, changed: np.ndarray) -> Iterator[np.ndarray]:
        """For each input, were its channels alone to have their `changed` values."""
        change = changed - self.values
        for first in range(0, len(self.places), _AT_ONCE):
            places = self.places[first : first + _AT_ONCE]
            moves = np.zeros((len(places), len(self.rows), len(self._data.task.targets)))
            for weight, part in parts:
                readings = [self._place[reading] for reading in part.readings]
                column = {channel: i for i, channel in enumerate(readings)}
                used = {n: [i for i in which if i in column] for n, which in enumerate(places)}
                used = {n: which for n, which in used.items() if which}
                changes = [([column[i] for i in own], change[:, own]) for own in used.values()]
                if changes:
                    table = self.values[:, readings]
                    moves[list(used)] += weight * part.effects(table, self._starts, changes)
            yield from moves[:, self._scored]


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

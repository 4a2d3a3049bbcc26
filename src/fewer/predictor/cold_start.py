"""What it costs a model to begin without its past, and for how many rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewer.data.sources import BRIEF
from fewer.storage import Content

# The past matters while its lack adds this share to the squared error, or 5% to the RMSE.
_MATTERS = 0.1
# A start is flagged if it adds this share, at which a 90% interval would hold only 82%.
HARMFUL = 0.5
_LEAST_ERROR = 0.001  # in the scores' units; a perfect fit would otherwise remember its rounding
_FEWEST_RESTARTS, _MOST_RESTARTS, _RESTARTED_ROWS = 8, 128, 12_288  # some hundredths of a second
_SPANS = (32, 128, 512, 2048, 8192)  # rows for which a restart is followed, until they suffice
_BANDS = 12  # of ages. Within each, a fading error changes by at most a third


@dataclass(frozen=True, eq=False)
class ColdStart:
    """By bands of age, which is the count of a recording's earlier rows."""

    ends: np.ndarray  # the first age beyond each band
    squares: np.ndarray  # for each band and score, what the unseen past adds to the squared error
    widens: bool  # whether the intervals allow for it
    flagged: bool  # whether the status tells of it too, which it doesn't of a brief one

    @classmethod
    def blank(cls, scores: int) -> Self:
        """The largest, for a model whose size counts before its errors are known."""
        return cls(np.full(_BANDS, _SPANS[-1]), np.ones((_BANDS, scores)), True, True)

    @classmethod
    def measure(
        cls,
        scores_of: Callable[[np.ndarray, np.ndarray], np.ndarray],
        values: np.ndarray,
        starts: np.ndarray,
        error: np.ndarray | float,
    ) -> Self:
        """Restarts a model here and there in the recordings, and compares it with one that ran on.

        `error` is its usual RMS error, in the units of the scores.
        """
        warm, usual = scores_of(values, starts), np.maximum(error, _LEAST_ERROR) ** 2
        for span in _SPANS:
            rows, ages = _restarts(starts, span)
            added = (scores_of(values[rows], ages == 0) - warm[rows]) ** 2
            by_age = _means(added, ages)
            length = (
                int(np.flatnonzero((by_age > _MATTERS * usual).any(axis=1)).max(initial=-1)) + 1
            )
            if length <= 0.75 * span:  # it has faded, and isn't merely in a lull
                break
        # The bands are short at first, where the error changes most.
        ends = np.unique(np.ceil(length * np.linspace(0, 1, _BANDS + 1) ** 2).astype(int))[1:]
        young = ages < length
        squares = _means(added[young], np.searchsorted(ends, ages[young], "right"))
        # Few independent pasts understate a new one, as a few samples do by Student's t.
        squares *= 1 + 3 * max(length / len(values), span / _RESTARTED_ROWS)
        harmful = by_age > HARMFUL * usual
        return cls(ends, squares, bool(harmful.any()), bool(harmful[BRIEF:].any()))

    @property
    def rows(self) -> int:
        """For how many the past matters."""
        return int(self.ends.max(initial=0))

    @property
    def warm_up(self) -> int:
        """The rows of a recording that are flagged."""
        return self.rows * self.flagged

    @property
    def renewal(self) -> float:
        """The share by which each row renews the memory, for an error that a lost input left."""
        if not self.widens:
            return 0.0
        total = self.squares.sum(axis=1)
        return float(total.max() / (total @ np.diff(self.ends, prepend=0)))

    def to_data(self) -> Content:
        bands = {"ends": self.ends.tolist(), "squares": self.squares.tolist()}
        return bands | {"widens": self.widens, "flagged": self.flagged}

    @classmethod
    def from_data(cls, data: Content, scores: int) -> Self:
        ends = np.array(data["ends"], int).reshape(-1)
        squares = np.array(data["squares"], float).reshape(len(ends), scores)
        return cls(ends, squares, *(bool(data[key] and len(ends)) for key in ("widens", "flagged")))


def _restarts(starts: np.ndarray, span: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of stretches that begin well within a recording, and each row's age in its own."""
    firsts = np.flatnonzero(starts)
    lengths = np.diff(firsts, append=len(starts))
    before = np.arange(len(starts)) - np.repeat(firsts, lengths)
    left = np.repeat(lengths, lengths) - before
    room = np.minimum(span, (before + left) // 3)
    possible = np.flatnonzero((before >= room) & (left >= room))
    # Where they overlap more than fourfold, further restarts tell nothing new.
    count = np.clip(min(4 * len(starts), _RESTARTED_ROWS) // span, _FEWEST_RESTARTS, _MOST_RESTARTS)
    picked = possible[(2 * np.arange(count) + 1) * len(possible) // (2 * count)]
    stretch, ages = np.nonzero(np.arange(span) < left[picked, None])
    return picked[stretch] + ages, ages


def _means(table: np.ndarray, groups: np.ndarray) -> np.ndarray:
    sums = np.column_stack([np.bincount(groups, column) for column in table.T])
    return sums / np.bincount(groups)[:, None]

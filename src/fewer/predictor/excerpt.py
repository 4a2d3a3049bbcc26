"""A few training rows that a model keeps, on which an export measures what its rounding costs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewer.data.channels import Channel
from fewer.data.dataset import Dataset
from fewer.storage import Content

# Enough to tell an RMS within a tenth. Wide models keep fewer rows, so that files stay small.
_STRETCHES, _STRETCH_ROWS, _MOST_VALUES = 4, 100, 8000


@dataclass(frozen=True, eq=False)
class Excerpt:
    values: np.ndarray  # a column for each channel, without gaps
    starts: np.ndarray

    @classmethod
    def of(cls, data: Dataset, channels: Sequence[int]) -> Self:
        length = min(_STRETCH_ROWS, _MOST_VALUES // _STRETCHES // (len(channels) + 1) + 1)
        firsts = np.arange(_STRETCHES) * len(data) // _STRETCHES
        rows = np.unique(np.minimum(firsts[:, None] + np.arange(length), len(data) - 1))
        starts = data.starts[rows] | (np.diff(rows, prepend=-2) > 1)
        return cls(data.table(channels, rows), starts)

    @classmethod
    def made_up(cls, channels: Sequence[Channel], rows: int = 400) -> Self:
        """For a model that holds no rows: waves within each channel's range."""
        facts = np.array([(c.mean, c.sd, c.low, c.high) for c in channels])
        mean, sd, low, high = facts.reshape(-1, 4).T
        paces = np.random.default_rng(0).uniform(0.02, 0.3, len(mean))
        waves = np.sqrt(2) * np.sin(np.outer(np.arange(rows), paces))
        return cls(np.clip(mean + sd * waves, low, high), np.arange(rows) == 0)

    def to_data(self) -> Content:
        return {"values": self.values.tolist(), "starts": self.starts.tolist()}

    @classmethod
    def from_data(cls, data: Content, channels: int) -> Self:
        starts = np.array(data["starts"], bool)
        if starts.ndim != 1 or not starts[:1].any():
            raise ValueError("an excerpt begins with a recording's first row")
        return cls(np.array(data["values"], float).reshape(len(starts), channels), starts)

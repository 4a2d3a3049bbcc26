"""Samples of the data and of the predictions, for the report's pictures. They aren't saved."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewer.data.clock import Clock
from fewer.data.dataset import Dataset

_SHOWN_ROWS = 2400
_BREAK = 8  # times the usual wait between labels: no line should bridge a longer one
_SAMPLED_VALUES = 200_000


@dataclass(frozen=True, eq=False)
class Plotted:
    """Labels beside their predictions, in time order, and few enough to plot."""

    rows: np.ndarray  # positions on the clock
    seconds: np.ndarray  # each one's time, or NaN
    stride: int  # one scored row in this many is here
    starts: np.ndarray  # which of them begin an unbroken stretch
    truth: np.ndarray
    predictions: np.ndarray

    @classmethod
    def of(cls, clock: Clock, rows: np.ndarray, truth: np.ndarray, predictions: np.ndarray) -> Self:
        """`truth` and `predictions` have a row for each of `rows`."""
        recordings = np.cumsum(clock.starts)[rows]
        return cls.among(len(rows), rows, clock.seconds[rows], recordings, truth, predictions)

    @classmethod
    def among(
        cls,
        count: int,
        rows: np.ndarray,
        seconds: np.ndarray,
        recordings: np.ndarray,
        truth: np.ndarray,
        predictions: np.ndarray,
    ) -> Self:
        """From some of `count` scored rows."""
        step = -(-len(rows) // _SHOWN_ROWS)
        shown, stride = np.argsort(rows, kind="stable")[::step], round(step * count / len(rows))
        starts = np.diff(recordings[shown], prepend=-1) > 0
        if len(rows := rows[shown]) > 1:
            starts[1:] |= np.diff(rows) > _BREAK * np.median(np.diff(rows))
        return cls(rows, seconds[shown], stride, starts, truth[shown], predictions[shown])


@dataclass(frozen=True, eq=False)
class Sample:
    """Of the training data."""

    tabular: bool
    scored: Plotted  # out of fold
    names: list[str]  # of the columns that vary
    readings: np.ndarray  # one channel of each, standardised

    @classmethod
    def of(cls, data: Dataset, scored: Plotted) -> Self:
        channels = {data.channels[c].column: c for each in data.inputs for c in each.channels}
        names = [name for name in data.columns if name in channels]
        count = min(max(_SAMPLED_VALUES // max(len(names), 1), 500), len(data))
        rows = np.sort(np.random.default_rng(0).choice(len(data), count, replace=False))
        readings = data.standardised([channels[name] for name in names], rows)
        return cls(data.tabular, scored, names, readings)

    def correlations(self, names: list[str]) -> np.ndarray:
        """Of each of `names` with every column that varies."""
        centred = self.readings - self.readings.mean(axis=0)
        unit = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
        return unit[:, np.array([self.names.index(name) for name in names], int)].T @ unit

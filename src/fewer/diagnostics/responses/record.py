"""The rows that responses are identified on, and the noise that is left on them."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fewer.data.dataset import Dataset
from fewer.data.responses import Response
from fewer.jit import as_argument, kernel

_MOST_ROWS = 2**15  # more would only take time
_MOST_TAPS, _LABELS_PER_TAP = 8, 100
# The variance of white noise that is assumed besides, in the scores' units. Without it, whitening
# a smooth series would leave only its rounding to be fitted.
_LEAST_NOISE = 1e-6
_DRIFTS = (16, 64)  # labels, in the averages that follow a drift
_KNOTS = 5  # they follow a square or a saturation to within a twentieth of its SD


@dataclass(frozen=True, eq=False)
class Record:
    """One signal, and the readings that may drive it."""

    data: Dataset
    rows: np.ndarray  # of the dataset, without a break
    labelled: np.ndarray  # places among those rows
    signal: np.ndarray  # at these places
    _bases: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    @staticmethod
    def of(data: Dataset, signal: np.ndarray) -> "Record":
        """`signal` is NaN on the rows that must have no say."""
        known = np.flatnonzero(~np.isnan(signal))
        first = max(known[0] - data.ages[known[0]], known[0] - _MOST_ROWS // 2)
        known = known[known < first + _MOST_ROWS]
        return Record(data, np.arange(first, known[-1] + 1), known - first, signal[known])

    def from_age(self, age: int) -> "Record":
        """Without the first labels of each recording, unless those are most of them."""
        later = self.data.ages[self.rows[self.labelled]] >= age
        if later.all() or later.mean() < 0.5:
            return self
        return replace(self, labelled=self.labelled[later], signal=self.signal[later])

    @cached_property
    def bounds(self) -> np.ndarray:
        """Where each recording begins, and where the last ends."""
        return np.r_[0, np.flatnonzero(self.data.starts[self.rows[1:]]) + 1, len(self.rows)]

    @cached_property
    def spacing(self) -> int:
        """The usual rows from one label to the next."""
        return int(np.median(np.diff(self.labelled))) if len(self.labelled) > 1 else 1

    @cached_property
    def order(self) -> int:
        return int(np.clip(len(self.labelled) // _LABELS_PER_TAP, 2, _MOST_TAPS))

    @cached_property
    def _runs(self) -> np.ndarray:
        """Where the labels begin anew, in another recording or after a gap, and where they end."""
        recordings = self.data.recordings[self.rows[self.labelled]]
        apart = np.diff(self.labelled) > _MOST_TAPS * self.spacing
        return np.r_[0, np.flatnonzero(apart | (np.diff(recordings) > 0)) + 1, len(recordings)]

    @cached_property
    def counted(self) -> np.ndarray:
        """1 for each label that follows enough others to be whitened, and else 0."""
        firsts = np.repeat(self._runs[:-1], np.diff(self._runs))
        return 1.0 * (np.arange(len(firsts)) - firsts >= self.order)

    @cached_property
    def count(self) -> int:
        return int(self.counted.sum())

    def readings(self, position: int) -> np.ndarray:
        """In SDs from the channel's mean."""
        channel = self.data.channels[position]
        return (
            self.data.values[self.rows[0] : self.rows[-1] + 1, position] - channel.mean
        ) / channel.sd

    def _basis(self, position: int) -> tuple[np.ndarray, np.ndarray]:
        """A channel's knots, in SDs. And as rows: its square, itself, and its distance to each."""
        if position not in self._bases:
            x = self.readings(position)
            ordered = np.sort(x[self.labelled])
            # Halfway between even steps, which a square wants, and quantiles, which have the rows.
            ends = ordered[[len(ordered) // 100, -1 - len(ordered) // 100]]
            quantiles = ordered[np.arange(1, _KNOTS + 1) * len(ordered) // (_KNOTS + 1)]
            knots = (np.linspace(ends[0], ends[1], _KNOTS + 2)[1:-1] + quantiles) / 2
            # A bend needs readings on both sides, and other values than its neighbour's.
            below = np.searchsorted(ordered, knots)
            sound = (np.diff(below, prepend=0) > 0) & (knots < ends[1])
            knots = knots[sound & (ordered[0] < ordered[np.minimum(below, len(ordered) - 1)])]
            knots = knots[: max(np.count_nonzero(np.diff(ordered)) - 1, 0)]
            rows = np.vstack([x * x, x, np.abs(x - knots[:, None])])
            self._bases[position] = knots, rows - rows[:, self.labelled].mean(axis=1)[:, None]
        return self._bases[position]

    def drives(self, response: Response) -> tuple[tuple[float, ...], np.ndarray]:
        """The knots of its curve, and a centred row for each of its weights."""
        knots, rows = self._basis(response.position)
        own = {"pieces": tuple(knots.tolist()), "relay": response.knots}.get(response.shape, ())
        if response.shape == "relay":
            rows = self.relays(response.position, np.array([own]))
        else:
            rows = rows[1::-1] if response.shape == "parabola" else rows[1 : 2 + len(own)]
        if response.integrates:
            rows = np.vstack([rows, np.ones(len(self.rows))])
        return own, as_argument(rows, np.float64)

    def relays(self, position: int, thresholds: np.ndarray) -> np.ndarray:
        """A row for each pair of thresholds, in SDs: whether a relay is on, less its mean."""
        return np.asarray(_relays(self.readings(position), self.bounds, thresholds))

    def filtered(self, drives: np.ndarray, response: Response) -> np.ndarray:
        """Each row of `drives` after the response's dead time and filter, at the labels."""
        gain, momentum = response.coefficients
        return _filter(
            as_argument(drives, np.float64), self.bounds, self.labelled, float(response.delay),
            gain, 1 + momentum - gain * (not response.integrates), -momentum, response.held,
        )  # fmt: skip

    def whitened(self, series: np.ndarray, taps: np.ndarray) -> np.ndarray:
        rows = as_argument(np.atleast_2d(series), np.float64)
        return _whiten(rows, taps, self.counted).reshape(series.shape)

    def noise(self, residuals: np.ndarray) -> tuple[np.ndarray, float]:
        """The taps that whiten the residuals, and the variance that their past can't foresee.

        A few taps can't follow a drift under white noise, and any slow response would gain by
        that. So for the variance, the past also has slow averages.
        """
        past = _past(residuals, self._runs, self.order)
        products = past @ past.T / self.count + _LEAST_NOISE * np.eye(len(past))
        taps = np.linalg.inv(products[: self.order + 1, : self.order + 1])[0]
        return taps / taps[0], 1 / np.linalg.inv(products)[0, 0]


@kernel
def _filter(
    drives: np.ndarray,
    bounds: np.ndarray,
    labelled: np.ndarray,
    delay: float,
    gain: float,
    first: float,
    second: float,
    held: bool,
) -> np.ndarray:
    """y[t] = gain·x[t - delay] + first·y[t-1] + second·y[t-2], where a delay may be fractional."""
    out, y = np.empty((len(drives), len(labelled))), np.empty(drives.shape[1])
    whole = int(delay)
    older = gain * (delay - whole)
    newer = gain - older
    for k in range(len(drives)):
        for r in range(len(bounds) - 1):
            x, own = drives[k, bounds[r] : bounds[r + 1]], y[bounds[r] : bounds[r + 1]]
            own[: whole + 1] = gain * x[0]
            late, after = own[whole + 1 :], x[1:]
            for t in range(len(late)):
                late[t] = newer * after[t] + older * x[t]
            last = before = x[0] if held else 0.0
            for t in range(len(own) if first else 0):
                last, before = first * last + (second * before + own[t]), last
                own[t] = last
        row = out[k]
        for i in range(len(labelled)):
            row[i] = y[np.uint64(labelled[i])]
    return out


@kernel
def _relays(x: np.ndarray, bounds: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    states = np.empty((len(thresholds), len(x)))
    for k in range(len(thresholds)):
        low, high, count = thresholds[k, 0], thresholds[k, 1], 0
        for r in range(len(bounds) - 1):
            readings, own = x[bounds[r] : bounds[r + 1]], states[k, bounds[r] :]
            on = False
            for t in range(len(readings)):
                own[t] = on = (readings[t] > high) | (on & (readings[t] > low))
                count += on
        states[k] -= count / len(x)
    return states


@kernel
def _whiten(series: np.ndarray, taps: np.ndarray, counted: np.ndarray) -> np.ndarray:
    out, order = np.zeros(series.shape), len(taps) - 1
    for k in range(len(series)):
        own, counts = out[k, order:], counted[order:]
        for lag in range(len(taps)):
            past, tap = series[k, order - lag :], taps[lag]
            for t in range(len(own)):
                own[t] += tap * past[t]
        for t in range(len(own)):
            own[t] *= counts[t]
    return out


@kernel
def _past(series: np.ndarray, runs: np.ndarray, order: int) -> np.ndarray:
    """As rows: the series, its lags, and its earlier averages. Zero where a run is too young."""
    past = np.zeros((order + 1 + len(_DRIFTS), len(series)))
    for r in range(len(runs) - 1):
        first, last = runs[r] + order, runs[r + 1]
        for lag in range(order + 1):
            own, earlier = past[lag, first:last], series[first - lag :]
            for t in range(len(own)):
                own[t] = earlier[t]
        for k in range(len(_DRIFTS)):
            average, own = 0.0, past[order + 1 + k]
            for t in range(runs[r], first):
                average += series[t] / order
            for t in range(first, last):
                own[t] = average
                average = average * (1 - 1 / _DRIFTS[k]) + series[t] / _DRIFTS[k]
    return past

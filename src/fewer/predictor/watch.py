"""The one judge of dead sensors. It holds a short gap, and stands in for a lost sensor."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from fewer.data.channels import Channel
from fewer.data.dataset import Dataset
from fewer.jit import as_argument
from fewer.predictor.watching import CEDED, FROZEN, SILENT, watch_rows
from fewer.storage import Content

LONGEST_PERIOD = 64  # rows; a longer sleep would save under 2% more. Each period divides it
_SHORT_GAP = 3  # rows that are held even if training had no gap: a dropped packet is no fault
_USUAL = 0.995  # of an input's readings come after a usual wait; the rest follow outages
_FEWEST_REPEATS = 10  # even a noisy reading repeats a few times, once it is rounded
_UNUSUAL = 8  # times the median run of one value; by chance, 1 run in 250 is so long
_RESTS = 3  # a value that stands for long this often is where the signal rests, as rain does at 0
_LEVELS = 20  # an input with fewer values is a switch or a setpoint, which may rest for ever
_FALSE_ALARMS = 0.001  # of the rows, where they cost little: ten sensors then leave 99% ok
_RIDGE = 0.01  # on the correlations, so that twins that are both lost don't hold each other up
_PACE_LAG = 8  # at lag 1, a sensor's noise would hide how long its level lasts
# In RMS misses of a stand-in. One that bears its reading out strays so far once in 15,000 rows.
_LEASH = 4.0
_TWIN = 0.5  # of a reading's variance: a stand-in that misses more can't speak against it
_WIDEST = 200  # among more channels one matters little, and its mean stands in for it
_SAMPLED_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Watch:
    """Each array has an entry for each channel."""

    channels: list[Channel]
    patience: np.ndarray  # rows without a reading that are held; after more, it is silent
    frozen_after: np.ndarray  # repeats of one reading after which it is frozen; 0 for never
    pace: np.ndarray  # what is left, after a row, of the last reading's distance from its stand-in
    # The share of the scores that is given up while it is lost. Where its stand-in is poor, the
    # model would otherwise do worse than the mean.
    shrink: np.ndarray
    # Row i estimates channel i from the others, all less their means. None: hold for ever.
    stand_ins: np.ndarray | None
    # For each column with a twin: how far that must move from a frozen reading to replace it.
    leashes: dict[str, float] = field(default_factory=dict)
    dead_values: dict[str, float] = field(default_factory=dict)  # by column; they are no reading
    # By column, if sensors sleep: a reading is due on every so many rows, from the first.
    periods: dict[str, int] = field(default_factory=dict)

    @classmethod
    def learn(cls, data: Dataset, which: Sequence[int], eager: bool = False) -> Self:
        """What training shows is usual, but for the rows that were judged to be outages.

        With fallbacks it is `eager` to call a sensor frozen, and most of all one that has a twin,
        since a false alarm then costs little.
        """
        channels, none = [data.channels[i] for i in which], np.zeros(len(which), int)
        step, missing = max(len(data) // _SAMPLED_ROWS, 1), data.gaps(which)
        dead = {
            c.column: data.dead_values[c.column] for c in channels if c.column in data.dead_values
        }
        if data.tabular:
            weights = _regress(data.standardised(which, np.arange(0, len(data), step)), channels)
            weights[missing.any(axis=0)] = 0  # the model has learnt what the mean in a gap means
            stand_ins = _in_units(weights, channels)
            return cls(channels, none, none, none * 0.0, none * 0.0, stand_ins, {}, dead)
        patience, frozen_after, sound = none.copy(), none.copy(), np.ones(len(data), bool)
        readings = []
        for k, i in enumerate(which):
            out = data.outages.get(channels[k].column, np.zeros(len(data), bool))
            period = data.periods.get(channels[k].column, 1)
            patience[k], lost = _silences(missing[:, k] & ~out, data.starts, period)
            readings.append(data.values[~missing[:, k] & ~out, i])
            sound &= ~lost & ~out
        # Held readings would blur the relations, unless hardly any row is without them.
        rows = np.flatnonzero(sound | (sound.mean() < 0.25))[::step]
        now = data.standardised(which, rows)
        before = data.standardised(which, np.maximum(rows - _PACE_LAG, 0))
        weights = _regress(now, channels)
        misses, earlier = (z - z[:, : weights.shape[1]] @ weights.T for z in (now, before))
        pace, stand_ins = _pace(misses, earlier), _in_units(weights, channels)
        leashes = {}
        for k, c in enumerate(channels):
            leash = 0.0 if c.differenced else leash_of(misses[:, k] * c.sd, c.sd)
            frozen_after[k] = rest_limit(readings[k], c, _SHORT_GAP if eager else _FEWEST_REPEATS)
            if eager and leash:
                frozen_after[k] = _eager_limit(readings[k])
            if data.repair and frozen_after[k] and leash:
                leashes[c.column] = leash
        periods = {c.column: data.periods[c.column] for c in channels if c.column in data.periods}
        return cls(
            channels, patience, frozen_after, pace, 0 * pace, stand_ins, leashes, dead, periods
        )

    @classmethod
    def wary(cls, data: Dataset, which: Sequence[int]) -> Self:
        """One that flags every unusual wait and rest in training, for held-out rows to judge."""
        patience, frozen_after, none = np.zeros((3, len(which)), int)
        for k, i in enumerate(which):
            patience[k] = _unusual(_runs(data.values[:, i])[1])
            levels, lengths = _runs(data.values[~data.gaps(i), i])
            if np.median(lengths) < _FEWEST_REPEATS:  # else it is a set point
                long = lengths > _unusual(lengths)
                _, level, counts = np.unique(levels[long], return_inverse=True, return_counts=True)
                rests = lengths[long][counts[level] >= _RESTS]
                frozen_after[k] = rests.max(initial=_unusual(lengths))
        return cls([data.channels[i] for i in which], patience, frozen_after, none, none, None)

    @cached_property
    def _facts(self) -> np.ndarray:
        rows = [(c.mean, c.low, c.high, *c.limits, c.differenced) for c in self.channels]
        own = [self.patience, self.frozen_after, self.pace, self.shrink]
        own += [
            np.array([by_column.get(c.column, otherwise) for c in self.channels])
            for by_column, otherwise in (
                (self.leashes, 0.0),
                (self.dead_values, np.nan),
                (self.periods, 1),
            )
        ]
        return np.column_stack([np.reshape(rows, (-1, 6)), *own]).astype(float)

    @cached_property
    def _weights(self) -> np.ndarray:
        return np.zeros((0, 0)) if self.stand_ins is None else as_argument(self.stand_ins, float)

    def start(self) -> np.ndarray:
        return np.zeros((CEDED + 1, len(self.channels)))

    def arguments(self, state: np.ndarray) -> tuple[np.ndarray, ...]:
        """Those of `watch_rows` that don't change from row to row."""
        return self._facts, self._weights, state

    def read(self, raw: np.ndarray, fresh: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each channel's values as a model gets them, and its flags. `fresh` rows have no past."""
        values = np.empty((len(raw), len(self.channels)))
        flags, factors = np.empty(values.shape, np.uint8), np.empty(len(raw))
        rows = as_argument(raw, np.float64), as_argument(fresh, bool)
        watch_rows(*self.arguments(self.start()), *rows, values, flags, factors, 0)
        return values, flags

    def lost(self, values: np.ndarray, flags: np.ndarray) -> np.ndarray:
        """Where each channel may be in an outage, from what `read` gives.

        A machine that is off, or flat out, stays at zero or at an end of its range. If such a
        value is no reading, it is among the dead values, and so silent.
        """
        rests = (values == 0) | (values == self._facts[:, 1]) | (values == self._facts[:, 2])
        return np.asarray((flags & SILENT > 0) | (flags & FROZEN > 0) & ~rests)

    def estimates(self, values: np.ndarray, which: list[int]) -> np.ndarray:
        """What would stand in for some channels, were they lost together for long."""
        assert self.stand_ins is not None
        mean, low, high, *_, differenced = self._facts.T[:6]
        estimates = np.zeros((len(values), len(which)))
        if self.stand_ins.shape[1]:
            weights, others = self.stand_ins[which], values - mean
            others[:, which] = 0
            among = np.eye(len(which)) - weights[:, which]
            estimates = others @ np.linalg.solve(among, weights).T
        return np.clip(
            (mean[which] + estimates) * (1 - differenced[which]), low[which], high[which]
        )

    def to_data(self) -> Content:
        return {
            "patience": self.patience.tolist(),
            "frozen_after": self.frozen_after.tolist(),
            "pace": self.pace.tolist(),
            "shrink": self.shrink.tolist(),
            "stand_ins": None if self.stand_ins is None else self.stand_ins.tolist(),
            "leashes": self.leashes,
            "dead_values": self.dead_values,
            "periods": self.periods,
        }

    @classmethod
    def from_data(cls, data: Content, channels: list[Channel]) -> Self:
        count = len(channels)
        watch = cls(
            channels,
            np.array(data["patience"], int).reshape(count),
            np.array(data["frozen_after"], int).reshape(count),
            np.array(data["pace"], float).reshape(count),
            np.array(data["shrink"], float).reshape(count),
            None,
            {column: float(leash) for column, leash in data["leashes"].items()},
            {column: float(value) for column, value in data["dead_values"].items()},
            {column: int(period) for column, period in data["periods"].items()},
        )
        if any(period < 1 or LONGEST_PERIOD % period for period in watch.periods.values()):
            raise ValueError(f"a period doesn't divide {LONGEST_PERIOD}")
        if (rows := data["stand_ins"]) is None:
            return watch
        width = count if any(rows) else 0
        return replace(watch, stand_ins=np.array(rows, float).reshape(count, width))


def _silences(missing: np.ndarray, starts: np.ndarray, period: int) -> tuple[int, np.ndarray]:
    """The longest usual silence, with half as much to spare, and the rows that are past it."""
    if not missing.any():
        return _SHORT_GAP, missing
    rows = np.arange(len(missing))
    silence = rows - np.maximum.accumulate(np.where(missing & ~starts, 0, rows))
    waits = silence[:-1][~missing[1:] & ~starts[1:]]
    usual = np.quantile(waits, _USUAL, method="higher") if len(waits) else 0
    patience = max(int(np.ceil(1.5 * usual)), (_SHORT_GAP + 1) * period - 1)
    return patience, silence > patience


def _runs(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The value and the length of each run of equal ones."""
    firsts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    return values[firsts], np.diff(firsts, append=len(values))


def _unusual(lengths: np.ndarray) -> int:
    """The rows after its first that make a run suspect."""
    return int(max(_FEWEST_REPEATS, _UNUSUAL * np.median(lengths))) - 1


def rest_limit(readings: np.ndarray, channel: Channel, fewest: int = _FEWEST_REPEATS) -> int:
    """Twice the longest that the input stood still in training."""
    moved = readings != 0 if channel.differenced else np.diff(readings, prepend=np.nan) != 0
    moves = np.flatnonzero(moved)
    if len(np.unique(readings[moves[:: len(moves) // 1000 + 1]])) < _LEVELS:
        return 0
    return max(2 * int(np.diff(moves, append=len(readings)).max()), fewest)


def _eager_limit(readings: np.ndarray) -> int:
    """The fewest repeats that would have flagged hardly any training row, even of a switch."""
    lengths = _runs(readings)[1]
    repeats = np.arange(len(readings)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return max(int(np.quantile(repeats, 1 - _FALSE_ALARMS)) + 1, _SHORT_GAP)


def _regress(z: np.ndarray, channels: list[Channel]) -> np.ndarray:
    """Each column's ridge regression on the other inputs, all from one inverse."""
    if len(channels) > _WIDEST:
        return np.zeros((len(channels), 0))
    # On few rows, a regression needs a ridge that grows with its width.
    ridge = (_RIDGE + len(channels) / len(z)) * np.eye(len(channels))
    precision = np.linalg.inv(z.T @ z / len(z) + ridge)
    columns = np.array([channel.column for channel in channels])
    same = columns[:, None] == columns  # a column's categories are lost together
    weights = -np.linalg.solve(precision * same, precision * ~same)
    # A tree's steep ramps would magnify any rounding that C does and Python doesn't.
    grains = grains_of(weights)[:, None]
    return np.round(weights / grains) * grains


def grains_of(stand_ins: np.ndarray) -> np.ndarray:
    """The step in which C holds each row's weights, in 16 bits."""
    return np.abs(stand_ins).max(axis=1, initial=1e-30) / (2**15 - 1)


def _in_units(weights: np.ndarray, channels: list[Channel]) -> np.ndarray:
    sd = np.array([channel.sd for channel in channels])
    return weights * sd[:, None] / sd[: weights.shape[1]]


def leash_of(misses: np.ndarray, sd: float) -> float:
    """From what a stand-in misses on sound rows, and the readings' SD. 0 if it is no twin."""
    variance = float(np.mean(misses**2))
    return _LEASH * variance**0.5 if variance < _TWIN * sd**2 else 0.0


def _pace(now: np.ndarray, before: np.ndarray) -> np.ndarray:
    """The autocorrelation for one row, of what the stand-ins miss."""
    alike = (now * before).sum(axis=0) / np.maximum((now * now).sum(axis=0), 1e-12)
    return np.clip(alike, 0, 0.999) ** (1 / _PACE_LAG)

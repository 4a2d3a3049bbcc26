"""Finds and removes what repeats in a series, since two series that follow one clock look related.

Three kinds are sought: a shape with a whole number of rows per period, a sine wave of any
period, and a course that every recording takes from its start.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft

from fewer.screening.timeline import Timeline, without_rounding
from fewer.screening.whitening import whiten

MOST_CYCLES = 6
FEWEST_REPEATS = 3
CLEAR = 4.0  # standard errors by which repeats must agree
SHORTEST_FOR_WAVE = 24  # fitting a wave to fewer values would leave little of them


class Cleaned(NamedTuple):
    series: np.ndarray
    spent: float  # the share of the degrees of freedom that the cycles took


class Cleaner:
    """Removes each recording's level and trend, and any cycles, from series on one timeline."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.places = timeline.rows - timeline.rows[0]
        self.size = fft.next_fast_len(2 * int(self.places[-1] + 1), real=True)
        spans = np.maximum.reduceat(timeline.rows, timeline.firsts) - timeline.rows[timeline.firsts]
        self.spans = spans + 1
        reach = int(np.average(self.spans, weights=timeline.lengths))
        typical = int(np.average(timeline.lengths, weights=timeline.lengths))
        self.periods = np.arange(2, min(reach, typical) // FEWEST_REPEATS + 1)
        counts = (reach - 1) // self.periods
        self.offsets = np.cumsum(counts) - counts
        turns = np.arange(counts.sum()) - np.repeat(self.offsets, counts) + 1
        self.multiples = np.repeat(self.periods, counts) * turns

    def clean(self, raw: np.ndarray) -> Cleaned:
        series, spent = self._detrend(raw), 0
        if series.any() and self._shares_course(series):
            series = self._detrend(series - _group_means(series, self.timeline.elapsed))
            spent += np.count_nonzero(np.bincount(self.timeline.elapsed))
        for _ in range(MOST_CYCLES):
            if not (series := without_rounding(series, raw)).any():
                break
            surprises = whiten(series, self.timeline.history).surprises
            power = self._power(surprises)
            if period := self._period(surprises, power):
                series, cost = self._without_shape(series, period)
            elif frequency := self._frequency(surprises, power):
                series, cost = self._without_wave(series, frequency)
            else:
                break
            spent += cost
        return Cleaned(series, min(spent / len(series), 1.0))

    def _detrend(self, series: np.ndarray) -> np.ndarray:
        return self.timeline.detrend(series[:, None])[:, 0]

    def _shares_course(self, series: np.ndarray) -> bool:
        if len(self.timeline.firsts) < FEWEST_REPEATS:
            return False
        surprises = whiten(series, self.timeline.history).surprises
        return max(_agreement(s, self.timeline.elapsed) for s in (series, surprises)) > CLEAR

    def _power(self, series: np.ndarray) -> np.ndarray:
        spectrum = fft.rfft(np.bincount(self.places, series, self.size))
        return spectrum.real**2 + spectrum.imag**2

    def _period(self, surprises: np.ndarray, power: np.ndarray) -> int | None:
        """The period at whose multiples the surprises agree most, if they clearly do."""
        if not len(self.periods):
            return None
        products, squares = (
            np.add.reduceat(fft.irfft(p, self.size)[self.multiples], self.offsets)
            for p in (power, self._power(surprises**2))
        )
        agreement = products / np.sqrt(np.abs(squares) + np.mean(surprises**2) ** 2)
        return int(self.periods[agreement.argmax()]) if agreement.max() > CLEAR else None

    def _frequency(self, surprises: np.ndarray, power: np.ndarray) -> float | None:
        """The spectrum's highest peak, in turns per row, if noise would rarely reach it."""
        peak = int(power[1:-1].argmax()) + 1
        if power[peak] <= (np.log(len(power)) + 2) * (surprises @ surprises):
            return None
        before, top, after = np.sqrt(power[peak - 1 : peak + 2])
        bend = 2 * top - before - after
        return (peak + ((after - before) / (2 * bend) if bend > 0 else 0)) / self.size

    def _without_shape(self, series: np.ndarray, period: int) -> tuple[np.ndarray, int]:
        """Subtract each phase's mean, taken about a moving average so that drift adds no seam."""
        line = self.timeline
        first, span = line.rows[line.firsts][line.recording], self.spans[line.recording]
        repeats = span >= 2 * period
        begin = np.clip(line.rows - period // 2, first, first + np.maximum(span - period, 0))
        low, high = np.searchsorted(line.rows, [begin, begin + np.minimum(period, span)])
        phases = first + (line.rows - first) % period
        for _ in range(2):  # where rows are missing, the first average holds some of the cycle
            totals = np.concatenate([[0], np.cumsum(series)])
            drift = (totals[high] - totals[low]) / (high - low)
            series = self._detrend(series - repeats * _group_means(series - drift, phases))
        return series, np.count_nonzero(np.bincount(phases[repeats]))

    def _without_wave(self, series: np.ndarray, frequency: float) -> tuple[np.ndarray, int]:
        """Fit a wave to each recording. Letting it change along a ramp forgives the frequency."""
        line = self.timeline
        angles, long = 2 * np.pi * frequency * line.elapsed, line.lengths >= SHORTEST_FOR_WAVE
        waves = np.column_stack([np.sin(angles), np.cos(angles)])
        basis = line.detrend(np.hstack([waves, waves * line.ramp[:, None]]))
        grams = np.add.reduceat(basis[:, :, None] * basis[:, None, :], line.firsts)
        moments = np.add.reduceat(basis * series[:, None], line.firsts) * long[:, None]
        weights = np.einsum("rij,rj->ri", np.linalg.pinv(grams, 1e-10, hermitian=True), moments)
        return series - (basis * weights[line.recording]).sum(axis=1), 4 * int(long.sum())


def _group_means(series: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.bincount(groups, series)[groups] / np.bincount(groups)[groups]


def _agreement(series: np.ndarray, groups: np.ndarray) -> float:
    """The sum of the products of values in one group, in standard errors."""
    first, second, fourth = (np.bincount(groups, s) for s in (series, series**2, (series**2) ** 2))
    variance = 2 * (second**2 - fourth).sum() + np.mean(series**2) ** 2
    return float((first**2 - second).sum() / np.sqrt(variance))

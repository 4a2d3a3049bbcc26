"""Finds and removes what repeats in a series, since two series that follow one clock look related.

Three kinds are sought: a shape with a whole number of rows per period, a sine wave of any
period, and a course that every recording takes from its start.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewer.screening.chance import span
from fewer.screening.spectrum import CLEAR, FEWEST_REPEATS, Spectrum
from fewer.screening.timeline import Timeline, group_means, without_rounding
from fewer.significance.whitening import whiten

MOST_CYCLES = 6  # bounds the time; enough for a day, a week and a few harmonics
ROUGH_ORDER = 2  # a longer filter would absorb most of a cycle, and hide the rest
SHORTEST_FOR_WAVE = 24  # fitting a wave to fewer values would leave little of them
PACES = 3.0 ** np.arange(8)  # time constants in rows, close enough to mix into those between


class Cleaned(NamedTuple):
    series: np.ndarray
    spent: float  # the share of the degrees of freedom that the removals took
    cycles: np.ndarray  # what was removed for repeating within recordings


class Removal(NamedTuple):
    left: np.ndarray
    cost: int  # in degrees of freedom
    repeats: bool  # whether it comes round often enough in a recording to count as a cycle


class Cleaner:
    """Removes each recording's level and trend, and any cycles, from series on one timeline."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline, self.spectrum = timeline, Spectrum(timeline)

    def clean(self, raw: np.ndarray) -> Cleaned:
        best = Cleaned(self._detrend(raw), 0.0, np.zeros(len(raw)))
        for _ in range(MOST_CYCLES):
            if not best.series.any():
                break
            options = [
                Cleaned(
                    without_rounding(left, raw),
                    best.spent + cost / len(raw),
                    best.cycles + repeats * (best.series - left),
                )
                for left, cost, repeats in self._removals(best.series)
            ]
            if not options or (better := min(best, *options, key=self._criterion)) is best:
                break
            best = better
        return best

    def _criterion(self, option: Cleaned) -> float:
        """The variance left, marked up so that a removal must explain more than noise would."""
        if option.spent > 1 / 2:  # so flexible a removal would take real signals too
            return np.inf
        # Removing noise shrinks the variance by 1 - spent. The further root is a margin.
        return float(np.mean(self._surprises(option.series) ** 2) / (1 - option.spent) ** 1.5)

    def _removals(self, series: np.ndarray) -> Iterator[Removal]:
        """The series without each kind of cycle that shows."""
        line, surprises = self.timeline, self._surprises(series)
        peaks = self.spectrum.peaks(surprises)
        if period := self.spectrum.period(surprises, peaks):
            yield self._without_shape(series, period)
        if frequency := self.spectrum.frequency(peaks):
            yield self._without_wave(series, frequency)
        if len(line.firsts) >= FEWEST_REPEATS and _agreement(surprises, line.elapsed) > CLEAR:
            course = group_means(series, line.elapsed)
            yield Removal(self._detrend(series - course), len(np.unique(line.elapsed)), False)
        if len(line.firsts) > 1:
            basis = self._warm_ups
            left = series - basis @ (series @ basis)
            before, after = (whiten(s, line.history).unpredictable for s in (series, left))
            # Fitted to smooth drift, a warm-up would put the same kink into every series.
            if after < before * (1 - CLEAR * basis.shape[1] / len(series)):
                yield Removal(left, basis.shape[1], False)

    @cached_property
    def _warm_ups(self) -> np.ndarray:
        """A basis for smooth common courses, which show in too few recordings to be averaged."""
        line = self.timeline
        paces = PACES[line.spans.max() > PACES]
        return span(line.detrend(np.exp(-line.elapsed[:, None] / paces)))

    def _surprises(self, series: np.ndarray) -> np.ndarray:
        return whiten(series, self.timeline.history, ROUGH_ORDER).surprises

    def _detrend(self, series: np.ndarray) -> np.ndarray:
        return self.timeline.detrend(series[:, None])[:, 0]

    def _without_shape(self, series: np.ndarray, period: int) -> Removal:
        """Subtract each phase's mean, taken about a moving average so that drift adds no seam."""
        line = self.timeline
        first, length = line.rows[line.firsts][line.recording], line.spans[line.recording]
        repeats = length >= 2 * period
        begin = np.clip(line.rows - period // 2, first, first + np.maximum(length - period, 0))
        low, high = np.searchsorted(line.rows, [begin, begin + np.minimum(period, length)])
        phases = first + (line.rows - first) % period
        for _ in range(2):  # where rows are missing, the first average holds some of the cycle
            totals = np.concatenate([[0], np.cumsum(series)])
            drift = (totals[high] - totals[low]) / (high - low)
            series = self._detrend(series - repeats * group_means(series - drift, phases))
        return Removal(series, len(np.unique(phases[repeats])), True)

    def _without_wave(self, series: np.ndarray, frequency: float) -> Removal:
        """Fit a wave to each recording. Letting it change along a ramp forgives the frequency."""
        line = self.timeline
        angles, long = 2 * np.pi * frequency * line.elapsed, line.lengths >= SHORTEST_FOR_WAVE
        waves = np.column_stack([np.sin(angles), np.cos(angles)])
        basis = line.detrend(np.hstack([waves, waves * line.ramp[:, None]]))
        grams = np.add.reduceat(basis[:, :, None] * basis[:, None, :], line.firsts)
        moments = np.add.reduceat(basis * series[:, None], line.firsts) * long[:, None]
        weights = np.einsum("rij,rj->ri", np.linalg.pinv(grams, 1e-10, hermitian=True), moments)
        left = series - (basis * weights[line.recording]).sum(axis=1)
        turns = frequency * np.average(line.spans, weights=line.lengths)
        return Removal(left, 4 * int(long.sum()), turns >= FEWEST_REPEATS)


def _agreement(series: np.ndarray, groups: np.ndarray) -> float:
    """The sum of the products of values in one group, in standard errors."""
    first, second, fourth = (np.bincount(groups, s) for s in (series, series**2, (series**2) ** 2))
    variance = 2 * (second**2 - fourth).sum() + np.mean(series**2) ** 2
    return float((first**2 - second).sum() / np.sqrt(variance))

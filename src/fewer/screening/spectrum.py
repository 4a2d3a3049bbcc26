"""Finds the periods at which a series repeats, whatever its phase in each recording."""

import numpy as np
from scipy import fft, ndimage, special

from fewer.screening.timeline import Timeline

FEWEST_REPEATS = 3  # drift often looks like two turns of a cycle
CLEAR = 4.0  # standard errors by which repeats must agree; noise seldom reaches it at any period
LOWEST_PEAK = 3.0  # with many recordings, the slightest hump is more than noise
NEIGHBOURS = 41  # frequencies whose median is the background against which a peak stands


class Spectrum:
    """Adds up the recordings' periodograms. It expects series that are roughly white."""

    def __init__(self, line: Timeline) -> None:
        places = line.rows - line.rows[line.firsts][line.recording]
        reach = int(np.average(line.spans, weights=line.lengths))
        # Recordings are laid out as the rows of one array, which very short ones would bloat.
        self.used = np.flatnonzero(8 * line.spans[line.recording] >= reach)
        self.size = 2 * fft.next_fast_len(max(2, int(line.spans.max())), real=True)
        _, which, counts = np.unique(
            line.recording[self.used], return_inverse=True, return_counts=True
        )
        self.cells, self.shape = which * self.size + places[self.used], (len(counts), self.size)
        pooled = counts.sum() ** 2 / (counts**2).sum()
        self.median = special.gammainccinv(pooled, 0.5) / pooled
        # Noise passes this somewhere in about one spectrum in ten. A false cycle costs little.
        self.rare = max(special.gammainccinv(pooled, 0.2 / self.size) / pooled, LOWEST_PEAK)
        typical = int(np.average(line.lengths, weights=line.lengths))
        self.periods = np.arange(2, typical // FEWEST_REPEATS + 1)
        counts = (line.spans.max() - 1) // self.periods
        self.offsets = np.cumsum(counts) - counts
        turns = np.arange(counts.sum()) - np.repeat(self.offsets, counts) + 1
        self.multiples = np.repeat(self.periods, counts) * turns

    def _power(self, series: np.ndarray) -> np.ndarray:
        laid_out = np.zeros(self.shape)
        laid_out.flat[self.cells] = series[self.used]
        spectra = fft.rfft(laid_out)
        return (spectra.real**2 + spectra.imag**2).sum(axis=0)

    def peaks(self, series: np.ndarray) -> np.ndarray:
        """The periodogram with broad humps levelled, in units of its mean under white noise."""
        power = self._power(series) / ((series[self.used] ** 2).sum() or 1.0)
        background = ndimage.median_filter(power, min(NEIGHBOURS, len(power)), mode="mirror")
        return power / np.maximum(background / self.median, 1)

    def period(self, series: np.ndarray, peaks: np.ndarray) -> int | None:
        """The whole number of rows at whose multiples the series clearly agrees with itself."""
        if not len(self.periods):
            return None
        squares = series**2 / ((series[self.used] ** 2).sum() or 1.0)
        products, variances = (
            np.add.reduceat(fft.irfft(power, self.size)[self.multiples], self.offsets)
            for power in (peaks, self._power(squares))
        )
        agreement = products / np.sqrt(np.abs(variances) + len(series) ** -2.0)
        return int(self.periods[agreement.argmax()]) if agreement.max() > CLEAR else None

    def frequency(self, peaks: np.ndarray) -> float | None:
        """The highest peak, in turns per row, if noise would rarely reach it."""
        peak = int(peaks[1:-1].argmax()) + 1
        if peaks[peak] <= self.rare:
            return None
        before, top, after = np.sqrt(peaks[peak - 1 : peak + 2])
        between = (
            (after - before) / (2 * (2 * top - before - after)) if top > max(before, after) else 0
        )
        return (peak + between) / self.size

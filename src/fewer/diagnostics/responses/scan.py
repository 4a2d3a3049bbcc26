"""Proposes responses: for each channel, the filter and the lag that best match some residuals."""

from collections.abc import Sequence

import numpy as np
from numpy import fft

from fewer.data.responses import Response
from fewer.diagnostics.responses.record import Record
from fewer.jit import kernel
from fewer.linalg.fourier import fast_length

_TIME_CONSTANTS = (1.5, 5, 15, 45, 135, 400, 1200, 3600)  # each matches its neighbours' by 0.85
_PERIODS = (6, 9, 14, 20, 30, 45, 68, 100)  # of ringing that fades within about a period
_BANDS = 256  # of frequencies, in which spectra are taken to be flat


class Scanner:
    """Cross-correlates by FFT, and then runs every filter along the lags."""

    def __init__(self, record: Record, positions: Sequence[int], reach: int) -> None:
        self.positions, self.reach, rows = np.array(positions), reach, len(record.rows)
        slow = [rows for rows in _TIME_CONSTANTS if rows <= max(reach, _TIME_CONSTANTS[2])]
        self._filters = [
            Response(0),
            *(Response(0, rows=1 + rows) for rows in slow),
            *(Response.ringing(period, decay=period) for period in _PERIODS),
        ]
        self._lags = min(reach + 3 * int(max(slow[-1], _PERIODS[-1])), rows)
        self._size = fast_length(rows + self._lags)
        self._gains, self._momenta = np.array([f.coefficients for f in self._filters]).T.copy()
        # Bands are narrow at low frequencies, where the slow filters differ.
        count = self._size // 2 + 1
        edges = np.unique(np.geomspace(1, count, _BANDS).astype(int)) - 1
        self._angles = np.pi * (edges + np.r_[edges[1:], count] - 1) / self._size
        self._spectra = np.empty((len(positions), 2, count), np.complex64)
        self._powers = np.empty((len(positions), 2, len(edges)))
        for k, position in enumerate(positions):
            spectra = fft.rfft(_odd_and_even(record, position), self._size)
            self._spectra[k] = spectra.conj()
            self._powers[k] = np.add.reduceat(np.abs(spectra) ** 2, edges, axis=1)
        back = np.exp(-1j * self._angles)[:, None]
        poles = (1 - back) * (1 - self._momenta * back) + self._gains * back
        self._passed = np.abs(self._gains / poles) ** 2

    @property
    def comparisons(self) -> int:
        """How many responses each channel is tried with."""
        return len(self._filters) * (self.reach + 1)

    def proposals(self, record: Record, residuals: np.ndarray, taps: np.ndarray) -> list[Response]:
        """One for each channel, the best first."""
        # Whitening forwards and then backwards correlates as if both series had been whitened.
        twice = np.zeros(self._size, np.float32)
        whitened = record.whitened(residuals, taps)
        twice[record.labelled] = np.convolve(whitened, taps[::-1])[len(taps) - 1 :]
        matches = fft.irfft(self._spectra * fft.rfft(twice), self._size)
        turns = np.exp(-1j * np.outer(self._angles * record.spacing, np.arange(len(taps))))
        norms = (self._powers * np.abs(turns @ taps) ** 2) @ self._passed
        scores, filters, delays = _best(
            matches, 1 / (norms + 1e-9), self._gains, self._momenta, self._lags, self.reach
        )
        return [
            self._filters[filters[k]].placed(int(self.positions[k]), int(delays[k]))
            for k in np.argsort(-scores, kind="stable")
        ]

    def narrow(self, positions: Sequence[int]) -> None:
        kept = np.isin(self.positions, positions)
        self.positions, self._spectra = self.positions[kept], self._spectra[kept]
        self._powers = self._powers[kept]


def _odd_and_even(record: Record, position: int) -> np.ndarray:
    """The readings, and what a bend at their mean adds to them."""
    x = record.readings(position).astype(np.float32)
    x -= x.mean()
    bend = np.abs(x)
    bend -= bend.mean() + x * (x @ bend) / (x @ x + 1e-9)
    return np.array([x, bend * (bend @ bend > 1e-4 * len(x))])


@kernel
def _best(
    matches: np.ndarray,
    weights: np.ndarray,
    gains: np.ndarray,
    momenta: np.ndarray,
    lags: int,
    reach: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each channel: the most of the residuals that a filter and a lag explain, and those."""
    scores = np.zeros(len(matches))
    filters, delays = np.zeros(len(matches), np.int64), np.zeros(len(matches), np.int64)
    for c in range(len(matches)):
        odd, even = np.zeros(len(gains)), np.zeros(len(gains))
        odd_pace, even_pace = np.zeros(len(gains)), np.zeros(len(gains))
        for lag in range(lags - 1, -1, -1):
            x, bend = matches[c, 0, lag], matches[c, 1, lag]
            for f in range(len(gains)):
                odd_pace[f] = momenta[f] * odd_pace[f] + gains[f] * (x - odd[f])
                even_pace[f] = momenta[f] * even_pace[f] + gains[f] * (bend - even[f])
                odd[f] += odd_pace[f]
                even[f] += even_pace[f]
            for f in range(len(gains) if lag <= reach else 0):
                score = odd[f] ** 2 * weights[c, 0, f] + even[f] ** 2 * weights[c, 1, f]
                if score > scores[c]:
                    scores[c], filters[c], delays[c] = score, f, lag
    return scores, filters, delays

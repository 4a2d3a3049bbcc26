"""Finds the sensors of a network that see what another saw earlier, as gauges along a river do."""

import numpy as np
from numpy import fft

from fewer.data.dataset import Dataset
from fewer.data.sources import Source
from fewer.diagnostics.responses.offering import SHORTEST
from fewer.linalg.fourier import fast_length
from fewer.significance.sign_flips import critical_score

_MOST_ROWS = 16_384  # in which a correlation of 0.05 shows
_MOST_WORK = 100_000_000  # pairs times rows: about a second. Beyond it, only alike sensors pair up
_MOST_DELAYS = 8  # for each sensor
_SLIGHT = 0.2  # a lower correlation explains under a twentieth of the other's surprises
_WILD = 3.0  # SDs at which a surprise is clipped, or a few would pass for a relation


def travel_times(data: Dataset, reach: int) -> tuple[Source, ...]:
    """Each sensor after the delays at which its surprises match those of another best."""
    sources = [source for source in data.sources_of(data.everything) if source.remembered]
    if len(sources) < 2 or (reach := min(reach, _MOST_ROWS // 4)) < SHORTEST:
        return ()
    rows = np.arange(min(len(data), _MOST_ROWS))
    levels = data.standardised([source.position for source in sources], rows).astype(np.float32)
    size = fast_length(len(rows) + reach)
    spectra = fft.rfft(_surprises(levels, data.starts[rows]).T, size)
    count = int(np.clip(_MOST_WORK // (len(sources) * size), 2, len(sources)))
    partners = np.argsort(-np.abs(levels.T @ levels), axis=1)[:, :count]
    lags = np.arange(-reach, reach + 1)
    least = max(critical_score(partners.size * len(lags)) / np.sqrt(len(rows)), _SLIGHT)
    found = []
    for source, own, others in zip(sources, spectra, partners, strict=True):
        matches = np.abs(fft.irfft(spectra[others] * own.conj(), size)[:, lags])
        peaks, delays = matches.max(axis=1), lags[matches.argmax(axis=1)]
        best = [int(delays[k]) for k in np.argsort(-peaks) if peaks[k] > least]
        late = [delay for delay in dict.fromkeys(best) if delay >= SHORTEST]
        found += [Source(source.position, source.channel, d) for d in late[:_MOST_DELAYS]]
    return tuple(found)


def _surprises(levels: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """What each reading's last doesn't foretell, in columns of unit length."""
    levels = levels - levels.mean(axis=0)
    now, before = levels[1:], levels[:-1]
    kept = np.einsum("ti,ti->i", now, before) / (np.einsum("ti,ti->i", before, before) + 1e-9)
    surprises = (now - kept * before) * ~starts[1:, None]
    bound = _WILD * surprises.std(axis=0)
    surprises = surprises.clip(-bound, bound)
    surprises -= surprises.mean(axis=0)
    return surprises / (np.linalg.norm(surprises, axis=0) + 1e-9)

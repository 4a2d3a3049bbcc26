"""The test for targets that stay level in each recording, such as one class per file.

Files often come sorted by class. The class is then one step in the series of recordings, which
the test of surprises can't tell from drift. This is an analysis of variance of their means,
under whichever kind of drift between recordings fits them best.
"""

import numpy as np
from scipy import fft, special

from fewer.data.dataset import Dataset
from fewer.screening.chance import FEWEST_RECORDINGS, span
from fewer.screening.labels import Labels
from fewer.screening.recordings import SPECTRA
from fewer.screening.timeline import ROUNDING, standardise


def tails_of_levels(data: Dataset, groups: list[Labels]) -> np.ndarray:
    """Each input's chance of levels that follow the targets so well, corrected for all tried."""
    tails = np.ones(len(data.channels))
    channels = [channel for source in data.inputs for channel in source.channels]
    for known, targets in groups:
        count = len(known.firsts)
        if count < FEWEST_RECORDINGS or known.centre(targets).any():
            continue
        basis = span(standardise(known.means(targets)))
        if channels and 0 < basis.shape[1] < count - 2:
            means = standardise(known.means(data.values[known.rows])[:, channels])
            own = _tails(basis, means) * len(channels) * len(groups)
            tails[channels] = np.minimum(tails[channels], own)
    return np.array([tails[list(source.channels)].min() for source in data.inputs])


def _tails(basis: np.ndarray, means: np.ndarray) -> np.ndarray:
    count, rank = basis.shape
    frequencies = 2 - 2 * np.cos(np.pi * np.arange(1, count) / count)[:, None]
    basis, means = (fft.dct(table, axis=0, norm="ortho")[1:] for table in (basis, means))
    alone, beside = [], []
    for power, bend, floor in SPECTRA:
        spread = np.sqrt((frequencies + bend) ** -power + floor)
        spread /= np.exp(np.log(spread).mean())  # so that sums of squares compare as likelihoods
        own, terms = means / spread, span(basis / spread)
        alone.append((own**2).sum(axis=0))
        beside.append(((own - terms @ (terms.T @ own)) ** 2).sum(axis=0))
    errors = (np.min(beside, axis=0) + ROUNDING) / (np.min(alone, axis=0) + ROUNDING)
    # Choosing the spectrum takes about one more degree of freedom.
    return special.betainc((count - 2 - rank) / 2, rank / 2, errors.clip(0, 1))

"""The test across recordings: is an input's slow course a function of the targets in all of them?

A noisy sensor of a slow quantity, such as a position or wear, has no surprises in common with
it. Here the input is modelled instead: a level for each recording, a course that all recordings
take from their start, a quadratic in the targets, and noise with a smooth spectrum. The cosine
coefficients of such noise are nearly independent, so the fit is weighted least squares.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations_with_replacement, product

import numpy as np
from scipy import fft, linalg, sparse, special

from fewer.data.dataset import Dataset
from fewer.screening.chance import span
from fewer.screening.cycles import Cleaner
from fewer.screening.labels import Labels
from fewer.screening.timeline import ROUNDING, Timeline, standardise, without_rounding

# Steps in a recording. More would add only the fast changes, which the test of surprises covers.
MOST_STEPS, FEWEST_STEPS = 64, 8
STEPS_IN_ALL = 2000  # many recordings get fewer steps each, to bound the time
FREEDOM_PER_TERM = 10  # with fewer degrees of freedom, the chi-squared law is too rough
JOINT_TARGETS = 3  # up to a position in space, one quadratic takes all the targets
# The noise has the spectrum (λ + bend)^-power + floor, where λ runs from 0 to 4 with frequency.
# That spans white noise, fading memory, random walks and smoother drift, each under a noise floor.
SPECTRA = list(product((1, 2), (0, 0.01, 0.1, 1), (0, 1, 5, 30, 300)))


class Cosines:
    """Turns series into the cosine coefficients of their means over steps, without the levels."""

    def __init__(self, whole: Timeline, used: np.ndarray) -> None:
        firsts, lengths = whole.firsts[used], whole.lengths[used]
        reach = np.sort(lengths)[-2]  # past this, a lone recording can't be told from the course
        most = np.clip(STEPS_IN_ALL // len(used), FEWEST_STEPS, MOST_STEPS)
        self.width = -(-reach // most)
        counts = np.minimum(lengths, reach) // self.width
        firsts, counts = firsts[counts > 1], counts[counts > 1]
        self.steps = np.concatenate([np.arange(count) for count in [0, *counts]])
        self.rows = np.repeat(firsts, counts) + self.width * self.steps
        self.counts = counts
        self.firsts = np.cumsum(counts - 1) - (counts - 1)  # each recording's first coefficient
        self.freedom = int((counts - 1).sum() - (counts.max(initial=1) - 1))

    @cached_property
    def matrix(self) -> sparse.csr_matrix:
        blocks = {n: fft.dct(np.eye(n), axis=0, norm="ortho")[1:] for n in set(self.counts)}
        return sparse.block_diag([blocks[count] for count in self.counts], "csr")

    @cached_property
    def frequencies(self) -> np.ndarray:
        """λ: the factor by which differencing scales each coefficient's variance."""
        turns = self.steps / np.repeat(self.counts, self.counts)
        return 2 - 2 * np.cos(np.pi * turns[self.steps > 0])

    @cached_property
    def courses(self) -> np.ndarray:
        """A basis for every course that all recordings could take from their start."""
        return self.matrix @ np.eye(self.counts.max())[self.steps, 1:]

    def of(self, table: np.ndarray) -> np.ndarray:
        edges = np.column_stack([self.rows, self.rows + self.width]).ravel()
        means = np.add.reduceat(table, edges[edges < len(table)])[::2] / self.width
        return without_rounding(self.matrix @ means, means)


class Noise:
    """One of `SPECTRA`."""

    def __init__(self, cosines: Cosines, power: int, bend: float, floor: float) -> None:
        self.weights = ((cosines.frequencies + bend) ** -power + floor)[:, None] ** -0.5
        self.courses = cosines.courses
        weighted = self.courses * self.weights
        self.factor = linalg.cho_factor(weighted.T @ weighted)
        # What the restricted likelihood charges for this spectrum, apart from the residuals.
        self.cost = 2 * (np.log(np.diag(self.factor[0])).sum() - np.log(self.weights).sum())

    def whiten(self, coefficients: np.ndarray) -> np.ndarray:
        """Weighted so that such noise would be white, and without the common course."""
        weighted = coefficients * self.weights
        course = linalg.cho_solve(self.factor, self.courses.T @ (weighted * self.weights))
        return without_rounding(weighted - self.courses @ course * self.weights, weighted)


def tails_across_recordings(data: Dataset, groups: list[Labels]) -> np.ndarray:
    """Each input's chance of following the targets so well, corrected for all that was tried."""
    whole, tails = Timeline.of(data.starts), np.ones(len(data.channels))
    used = np.unique(np.concatenate([whole.recording[labels.known.rows] for labels in groups]))
    if len(used) < 2 or (cosines := Cosines(whole, used)).freedom < 2 * FREEDOM_PER_TERM:
        return np.ones(len(data.inputs))
    targets = np.column_stack([series for labels in groups for series in _filled(whole, labels)])
    jointly = targets.shape[1] <= JOINT_TARGETS
    models = [span(cosines.of(_quadratic(t))) for t in ([targets] if jointly else targets.T)]
    models = [m for m in models if 0 < FREEDOM_PER_TERM * m.shape[1] <= cosines.freedom]
    channels = [channel for source in data.inputs for channel in source.channels]
    if models and channels:
        readings = cosines.of(standardise(data.values[:, channels]))
        tails[channels] = _tails(cosines, readings, models) * len(models) * len(channels)
    return np.array([min(1, *tails[list(source.channels)]) for source in data.inputs])


def _filled(whole: Timeline, labels: Labels) -> Iterator[np.ndarray]:
    """Each target on every row, without its cycles: two series may share those by the clock."""
    known, cleaner = labels.known, Cleaner(labels.known)
    # Rows take no label from another recording. One without labels is left level.
    low, high = np.zeros((2, len(whole.firsts)), int)
    labelled = whole.recording[known.rows[known.firsts]]
    low[labelled] = known.rows[known.firsts]
    high[labelled] = low[labelled] + known.spans - 1
    nearest = whole.rows.clip(low[whole.recording], high[whole.recording])
    for target in labels.targets.T:
        yield np.interp(nearest, known.rows, target - cleaner.clean(target).cycles)


def _quadratic(targets: np.ndarray) -> np.ndarray:
    columns = list(np.atleast_2d(targets.T))
    products = (a * b for a, b in combinations_with_replacement(columns, 2))
    return np.column_stack([*columns, *products])


def _tails(cosines: Cosines, readings: np.ndarray, models: list[np.ndarray]) -> np.ndarray:
    """The likelihood-ratio test of each column of `readings`, on the model that fits it best."""
    noises = [Noise(cosines, *spectrum) for spectrum in SPECTRA]
    deviances = np.array([_deviances(cosines, noise, readings, models) for noise in noises])
    ratios = deviances[:, 0].min(axis=0) - deviances[:, 1:].min(axis=0)
    tails = np.ones(readings.shape[1])
    for i, best in enumerate(ratios.argmax(axis=0)):
        reading, terms, ratio = readings[:, [i]], models[best], ratios[best, i]
        if ratio > terms.shape[1]:  # what chance gives on average; less needs no closer look
            alone, beside = (noises[deviances[:, k, i].argmin()] for k in (0, 1 + best))
            ratio *= _share_held_out(cosines, beside.whiten(reading), span(beside.whiten(terms)))
            ratio /= _coincidence(cosines, alone.whiten(reading), span(alone.whiten(terms)))
            tails[i] = special.chdtrc(terms.shape[1], ratio)
    return tails


def _deviances(
    cosines: Cosines, noise: Noise, readings: np.ndarray, models: list[np.ndarray]
) -> np.ndarray:
    """Minus twice the log-likelihood of each reading: without the targets, then by each model."""
    readings = noise.whiten(readings)
    totals = (readings**2).sum(axis=0)
    explained = [((span(noise.whiten(terms)).T @ readings) ** 2).sum(axis=0) for terms in models]
    residuals = np.maximum([totals, *(totals - explained)], ROUNDING * totals + 1e-300)
    return noise.cost + cosines.freedom * np.log(residuals)


def _share_held_out(cosines: Cosines, reading: np.ndarray, basis: np.ndarray) -> float:
    """How much of what the model explains it also explains in recordings left out of its fit."""
    grams = np.add.reduceat(basis[:, :, None] * basis[:, None, :], cosines.firsts)
    moments = np.add.reduceat(basis * reading, cosines.firsts)[:, :, None]
    total = moments.sum(axis=0)
    weights = np.linalg.pinv(grams.sum(axis=0) - grams, 1e-8, hermitian=True) @ (total - moments)
    gain = (weights * (2 * moments - grams @ weights)).sum()
    return max(float(gain / (total**2).sum()), 0)


def _coincidence(cosines: Cosines, reading: np.ndarray, basis: np.ndarray) -> float:
    """The factor by which chance fits grow because both series are restless in the same places.

    Jumps, a start far from rest and a noisy recording put the evidence on few steps, and a
    resonance puts it on few frequencies.
    """

    def excess(reading: np.ndarray, basis: np.ndarray) -> float:
        squares, leverages = reading[:, 0] ** 2, (basis**2).sum(axis=1)
        return float(squares @ leverages / (squares.mean() * leverages.sum()))

    return max(
        1, excess(reading, basis), excess(cosines.matrix.T @ reading, cosines.matrix.T @ basis)
    )

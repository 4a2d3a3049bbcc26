"""The test for time series: do an input's surprises go with the target's?"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fewer.data.dataset import Dataset
from fewer.screening.cycles import Cleaned, Cleaner
from fewer.screening.timeline import Timeline, standardise
from fewer.screening.whitening import sum_products, whiten

DEFAULT_LAGS = 30
FLIPS = 999
BLOCKS = 64
COARSER = 4  # each scale averages this many steps of the one before
FEWEST_STEPS = 32  # a coarse scale with fewer could show nothing after the correction
FEWEST_RECORDINGS = 12  # likewise, for comparing whole recordings


class Evidence(NamedTuple):
    scores: np.ndarray  # per input: its greatest score, in standard errors
    lags: np.ndarray  # per input
    chance: np.ndarray  # per sign flip: the greatest score of all inputs


class Scale:
    """The target averaged over steps of `width` known rows, and whitened."""

    def __init__(self, known: Timeline, targets: list[Cleaned], width: int, lags: int) -> None:
        self.known, self.lags = known, lags
        self.edges = np.append(np.flatnonzero(known.history % width == 0), len(known))
        self.steps = known.take(self.edges[:-1])
        self.blocks = _blocks(self.steps)
        self.surprises = np.column_stack(
            [whiten(self._average(t.series), self.steps.history).surprises for t in targets]
        )
        self.spent = np.array([target.spent for target in targets])

    def _average(self, series: np.ndarray) -> np.ndarray:
        return np.add.reduceat(series, self.edges[:-1]) / np.diff(self.edges)

    def shares(self, series: np.ndarray) -> np.ndarray:
        """Each block's share of the score, by target and lag. Their squares add up to 1."""
        known, history = self.known, self.steps.history
        reflections = whiten(self._average(series[known.rows]), history).reflections
        sums = np.zeros((self.blocks[-1] + 1, self.surprises.shape[1], self.lags))
        sum_products(
            series, known.rows, known.origins, self.edges, history,
            reflections, self.surprises, self.blocks, sums,
        )  # fmt: skip
        norms = np.sqrt(np.einsum("bkl,bkl->kl", sums, sums))
        return sums / np.where(norms > 0, norms, 1)


def _blocks(steps: Timeline) -> np.ndarray:
    """The runs of steps whose signs flip together. A short recording is flipped whole."""
    counts = np.clip(steps.lengths * BLOCKS // len(steps), 1, steps.lengths)
    before = np.cumsum(counts) - counts
    recording = steps.recording
    blocks = before[recording] + steps.history * counts[recording] // steps.lengths[recording]
    return blocks // max(1, counts.sum() // (2 * BLOCKS))


def _scales(known: Timeline, targets: np.ndarray, lags: int) -> Iterator[Scale]:
    cleaner = Cleaner(known)
    cleaned, width = [cleaner.clean(target) for target in standardise(targets).T], 1
    while width == 1 or (known.lengths // width - 2).clip(0).sum() >= FEWEST_STEPS:
        yield Scale(known, cleaned, width, lags)
        width *= COARSER


def _test_channels(
    values: np.ndarray,
    whole: Timeline,
    scales: list[Scale],
    flips: int,
    random: np.random.Generator,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each channel, its scores by scale, target and lag, and its greatest under each flip."""
    cleaner = Cleaner(whole)
    signs = [random.choice(np.float32([-1, 1]), (s.blocks[-1] + 1, flips)) for s in scales]
    for column in values.T:
        series, spent = cleaner.clean(standardise(column))
        scores, chance = [], np.zeros(flips)
        for scale, flipped in zip(scales, signs, strict=True):
            shares = scale.shares(series)
            # Taking the same cycle out of both series ties their blocks together a little.
            free = 1 - np.minimum(spent, scale.spent)
            scores.append(np.abs(shares.sum(axis=0)) * np.sqrt(free)[:, None])
            by_chance = shares.reshape(len(shares), -1).T.astype(np.float32) @ flipped
            chance = np.maximum(chance, np.abs(by_chance).max(axis=0))
        yield np.array(scores), chance


def gather_evidence(
    data: Dataset, rows: np.ndarray, max_lag: int | None = None, flips: int = 0, seed: int = 0
) -> Evidence:
    """Score each input against the targets on the mask `rows`, which must all be known."""
    whole, random = Timeline.of(data.starts), np.random.default_rng(seed)
    known, targets = whole.take(rows), data.targets[rows]
    longest = int(known.elapsed.max())
    lags = 1 + (min(DEFAULT_LAGS, longest // 2) if max_lag is None else min(max_lag, longest))
    scales = list(_scales(known, targets, lags))
    greatest, by_lag, chance = [], [], np.zeros(flips)
    for scores, flipped in _test_channels(data.values, whole, scales, flips, random):
        greatest.append(scores.max())
        by_lag.append((scores**2).sum(axis=0).max(axis=0))
        chance = np.maximum(chance, flipped)
    within, between = np.array(greatest), np.zeros(len(greatest))
    if len(known.firsts) >= FEWEST_RECORDINGS:
        # Levels were removed above, so an input that is set once per recording shows only here.
        line = Timeline.of(np.arange(len(known.firsts)) == 0)
        scales = list(_scales(line, known.means(targets), 1))
        means = known.means(data.values[rows])
        for i, (scores, flipped) in enumerate(_test_channels(means, line, scales, flips, random)):
            between[i], chance = scores.max(), np.maximum(chance, flipped)
    best = np.maximum(within, between)
    leaders = [max(source.channels, key=lambda c: best[c]) for source in data.inputs]
    return Evidence(best[leaders], np.array([by_lag[c].argmax() for c in leaders], int), chance)


def drift_test(data: Dataset, max_lag: int | None, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each input's p-value, corrected for all that was tried, and its best lag."""
    scores, lags, chance = gather_evidence(data, data.labelled, max_lag, FLIPS, seed)
    reached = (chance >= scores[:, None] - 1e-4).sum(axis=1)  # a tie up to rounding is a tie
    return (1 + reached) / (1 + FLIPS), lags

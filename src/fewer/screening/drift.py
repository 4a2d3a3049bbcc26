"""The test for time series: do an input's surprises go with the target's?"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fewer.data.dataset import Dataset
from fewer.screening.cycles import Cleaned, Cleaner
from fewer.screening.timeline import Timeline, group_means, standardise
from fewer.screening.whitening import sum_products, whiten

DEFAULT_LAGS = 30
BLOCKS = 200
MANY_RECORDINGS = 50  # enough to flip each one whole, which holds however poor the whitening
CAUTION = 0.98  # the filters are estimates, so real scores run a little above flipped ones
NEAR_TIE = 6.0  # lags whose squared scores lie within this of the best can't be told apart
LOCAL = 12  # steps in a local mean
COARSER = 4  # each scale averages this many steps of the one before
FEWEST_STEPS = 32  # a coarse scale with fewer could show nothing after the correction
FEWEST_RECORDINGS = 12  # likewise, for comparing whole recordings


class Scores(NamedTuple):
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
        self.surprises = np.column_stack([self._surprises(target.series) for target in targets])
        self.spent = np.array([target.spent for target in targets])

    def _average(self, series: np.ndarray) -> np.ndarray:
        return np.add.reduceat(series, self.edges[:-1]) / np.diff(self.edges)

    def _surprises(self, target: np.ndarray) -> np.ndarray:
        """Whitening leaves a trace of a curved trend, which local means take out."""
        steps = self.steps
        surprises = whiten(self._average(target), steps.history).surprises
        return surprises - group_means(surprises, _runs(steps, steps.lengths // LOCAL))

    def shares(self, series: np.ndarray) -> np.ndarray:
        """Each block's share of the score, by target and lag."""
        known, history = self.known, self.steps.history
        surprises, reflections = whiten(self._average(series[known.rows]), history)
        sums = np.zeros((self.blocks[-1] + 1, self.surprises.shape[1], self.lags))
        sum_products(
            series, known.rows, known.origins, self.edges, history,
            reflections, self.surprises, self.blocks, sums,
        )  # fmt: skip
        # Skewed series seldom show their large products, so the sums alone understate the spread.
        least = np.mean(surprises**2) * (self.surprises**2).sum(axis=0)
        norms = np.sqrt(np.maximum(np.einsum("bkl,bkl->kl", sums, sums), least[:, None]))
        return sums / np.where(norms > 0, norms, 1)


def _runs(steps: Timeline, counts: np.ndarray) -> np.ndarray:
    """Number the runs that come of cutting each recording into its count of equal parts."""
    counts, recording = np.clip(counts, 1, steps.lengths), steps.recording
    before = np.cumsum(counts) - counts
    return before[recording] + steps.history * counts[recording] // steps.lengths[recording]


def _blocks(steps: Timeline) -> np.ndarray:
    """The runs of steps whose signs flip together."""
    many = len(steps) / steps.lengths.max() >= MANY_RECORDINGS
    blocks = steps.recording if many else _runs(steps, steps.lengths * BLOCKS // len(steps))
    return blocks // max(1, blocks[-1] // BLOCKS)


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
) -> tuple[np.ndarray, np.ndarray]:
    """The scores by channel, scale, target and lag, and the greatest under each sign flip."""
    cleaner, chance = Cleaner(whole), np.zeros(flips)
    signs = [
        random.choice(np.array([-1, 1], np.float32), (s.blocks[-1] + 1, flips)) for s in scales
    ]
    scores = np.zeros((values.shape[1], len(scales), len(scales[0].spent), scales[0].lags))
    for channel in np.flatnonzero(np.ptp(values, axis=0) > 0):  # an empty channel holds NaN
        series, spent = cleaner.clean(standardise(values[:, channel].copy()))
        for i, scale in enumerate(scales):
            shares = scale.shares(series)
            # Taking the same cycle out of both series ties their blocks together a little.
            free = 1 - np.minimum(spent, scale.spent)
            scores[channel, i] = np.abs(shares.sum(axis=0)) * np.sqrt(free)[:, None]
            flipped = shares.reshape(len(shares), -1).T.astype(np.float32) @ signs[i]
            chance = np.maximum(chance, np.abs(flipped).max(axis=0))
    return scores, chance


def _test_between(
    data: Dataset, known: Timeline, flips: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The same test on the recordings' means, where an input that is set once for each shows."""
    if len(known.firsts) < FEWEST_RECORDINGS:
        return np.zeros(len(data.channels)), np.zeros(flips)
    line = Timeline.of(np.arange(len(known.firsts)) == 0)
    scales = list(_scales(line, known.means(data.targets[known.rows]), 1))
    means = known.means(data.values[known.rows])
    scores, chance = _test_channels(means, line, scales, flips, random)
    return scores.max(axis=(1, 2, 3)), chance


def _best_lag(scores: np.ndarray, column: np.ndarray, known: Timeline, targets: np.ndarray) -> int:
    """Of the lags that score about best, the one at which a straight line fits best."""
    support = (scores**2).sum(axis=0).max(axis=0)
    edges, one_block = np.arange(len(known) + 1), np.zeros(len(known), int)

    def products(series: np.ndarray, weights: np.ndarray) -> np.ndarray:
        sums = np.zeros((1, weights.shape[1], len(support)))
        sum_products(
            series, known.rows, known.origins, edges, known.history,
            np.zeros(0), weights, one_block, sums,
        )  # fmt: skip
        return sums[0]

    if (near := support >= support.max() - NEAR_TIE).sum() == 1:
        return int(near.argmax())
    column, even = standardise(column), np.full((len(known), 1), 1 / len(known))
    variances = products(column**2, even)[0] - products(column, even)[0] ** 2
    fits = (products(column, targets) ** 2).sum(axis=0) / np.maximum(variances, 1e-12)
    return int(np.where(near, fits, -1).argmax())


def _without_stalls(data: Dataset, known: Timeline) -> Timeline:
    """Drop rows that repeat the last in full: after a logger stalls, all series jump together."""
    moved = known.history == 0
    for table in data.values, data.targets:
        moved[1:] |= (np.abs(np.diff(table[known.rows], axis=0)) > 0).any(axis=1)
    return known.take(moved)


def score_inputs(
    data: Dataset, rows: np.ndarray, max_lag: int | None = None, flips: int = 0, seed: int = 0
) -> Scores:
    """Score each input against the targets on the mask `rows`, which must all be known."""
    whole, random = Timeline.of(data.starts), np.random.default_rng(seed)
    known = _without_stalls(data, whole.take(rows))
    targets = standardise(data.targets[known.rows])
    longest = int(known.elapsed.max())
    lags = 1 + (min(DEFAULT_LAGS, longest // 2) if max_lag is None else min(max_lag, longest))
    scales = list(_scales(known, targets, lags))
    within, chance_within = _test_channels(data.values, whole, scales, flips, random)
    between, chance_between = _test_between(data, known, flips, random)
    best = np.maximum(within.max(axis=(1, 2, 3)), between)
    leaders = [max(source.channels, key=lambda c: best[c]) for source in data.inputs]
    best_lags = [_best_lag(within[c], data.values[:, c], known, targets) for c in leaders]
    chance = np.maximum(chance_within, chance_between)
    return Scores(CAUTION * best[leaders], np.array(best_lags, int), chance)

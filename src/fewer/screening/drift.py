"""The test for time series: do an input's surprises go with the target's?"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fewer.data.dataset import Dataset
from fewer.screening.cycles import Cleaned, Cleaner
from fewer.screening.labels import Labels
from fewer.screening.timeline import Timeline, group_means, standardise
from fewer.significance.sign_flips import BLOCKS, SignFlips
from fewer.significance.time_scales import COARSER, LOCAL
from fewer.significance.whitening import sum_products, whiten

DEFAULT_LAGS = 30  # covers a day of hourly rows; each lag tried raises the bar for all
MANY_RECORDINGS = 50  # enough to flip each one whole, which holds however poor the whitening
CAUTION = 0.98  # the filters are estimates, so real scores run a little above flipped ones
NEAR_TIE = 6.0  # lags whose squared scores lie within this of the best can't be told apart
FEWEST_STEPS = 32  # a coarse scale with fewer could show nothing after the correction
FEWEST_RECORDINGS = 12  # likewise, for comparing whole recordings


class Scores(NamedTuple):
    scores: np.ndarray  # per input: its greatest score, in standard errors
    lags: np.ndarray  # per input
    p_values: np.ndarray  # per input, corrected for all inputs, lags and scales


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

    def scores(self, series: np.ndarray, family: SignFlips) -> np.ndarray:
        """By target and lag."""
        known, history = self.known, self.steps.history
        surprises, reflections = whiten(self._average(series[known.rows]), history)
        sums = np.zeros((self.blocks[-1] + 1, self.surprises.shape[1], self.lags))
        sum_products(
            series, known.rows, known.origins, self.edges, history,
            reflections, self.surprises, self.blocks, sums,
        )  # fmt: skip
        # Skewed series seldom show their large products, so the sums alone understate the spread.
        least = np.mean(surprises**2) * (self.surprises**2).sum(axis=0)
        return family.add(sums, two_sided=True, least_norm=np.sqrt(least)[:, None])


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


def _scales(labels: Labels, lags: int) -> Iterator[Scale]:
    known, targets = labels
    cleaner = Cleaner(known)
    cleaned, width = [cleaner.clean(target) for target in standardise(targets).T], 1
    while width == 1 or (known.lengths // width - 2).clip(0).sum() >= FEWEST_STEPS:
        yield Scale(known, cleaned, width, lags)
        width *= COARSER


def _test_channels(
    values: np.ndarray, whole: Timeline, groups: list[Labels], lags: int, family: SignFlips
) -> list[np.ndarray]:
    """Each group's scores by channel, scale, target and lag."""
    cleaner, tests, scores = Cleaner(whole), [], []
    for labels in groups:
        scales = list(_scales(labels, lags))
        scores.append(np.zeros((values.shape[1], len(scales), labels.targets.shape[1], lags)))
        tests += [(scale, scores[-1][:, i]) for i, scale in enumerate(scales)]
    for channel in np.flatnonzero(np.ptp(values, axis=0) > 0):  # an empty channel holds NaN
        cleaned = cleaner.clean(standardise(values[:, channel].copy()))
        for scale, by_channel in tests:
            # Taking the same cycle out of both series ties their blocks together a little.
            free = 1 - np.minimum(cleaned.spent, scale.spent)
            by_channel[channel] = scale.scores(cleaned.series, family) * np.sqrt(free)[:, None]
    return scores


def _test_between(data: Dataset, labels: Labels, family: SignFlips) -> np.ndarray:
    """The same test on the recordings' means, where an input that is set once for each shows."""
    known, targets = labels
    if len(known.firsts) < FEWEST_RECORDINGS:
        return np.zeros(len(data.channels))
    line = Timeline.of(np.arange(len(known.firsts)) == 0)
    means, groups = known.means(data.values[known.rows]), [Labels(line, known.means(targets))]
    return _test_channels(means, line, groups, 1, family)[0].max(axis=(1, 2, 3))


def _best_lag(scores: np.ndarray, column: np.ndarray, labels: Labels) -> int:
    """Of the lags that score about best, the one at which a straight line fits best."""
    known, targets = labels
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


def without_stalls(data: Dataset, labels: Labels) -> Labels:
    """Drop rows that repeat the last in full: after a logger stalls, all series jump together."""
    known, targets = labels
    moved = known.history == 0
    for table in data.values[known.rows], targets:
        moved[1:] |= (np.abs(np.diff(table, axis=0)) > 0).any(axis=1)
    return Labels(known.take(moved), standardise(targets[moved]))


def score_inputs(
    data: Dataset, groups: list[Labels], max_lag: int | None = None, seed: int = 0
) -> Scores:
    """Score each input against the targets, at the lag and the time scale that suit it best."""
    whole, family = Timeline.of(data.starts), SignFlips(seed)
    groups = [without_stalls(data, labels) for labels in groups]
    longest = max(int(labels.known.elapsed.max()) for labels in groups)
    lags = 1 + (min(DEFAULT_LAGS, longest // 2) if max_lag is None else min(max_lag, longest))
    within = _test_channels(data.values, whole, groups, lags, family)
    best = np.array([scores.max(axis=(1, 2, 3)) for scores in within])  # by group and channel
    for i, labels in enumerate(groups):
        best[i] = np.maximum(best[i], _test_between(data, labels, family))
    greatest, leading = best.max(axis=0), best.argmax(axis=0)
    leaders = [max(source.channels, key=lambda c: greatest[c]) for source in data.inputs]
    best_lags = [
        _best_lag(within[leading[c]][c], data.values[:, c], groups[leading[c]]) for c in leaders
    ]
    scores = CAUTION * greatest[leaders]
    return Scores(scores, np.array(best_lags, int), family.p_values(scores))

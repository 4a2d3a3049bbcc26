"""The block sign-flip test, with a maximum statistic for families of tests.

Each test is a row of block sums, which luck alone would make as often negative as positive. Its
score is their total over their norm. Flipping whole blocks' signs at random shows how high the
greatest score of a family gets by luck (Westfall and Young's max-T).
"""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

LEVEL = 0.05  # the convention. Every test has it, before any correction for multiple comparisons
FLIPS = 999  # resolves p-values down to 0.001
_ROUNDS = slice(100), slice(100, 300), slice(300, FLIPS)  # the first settles most tests
BLOCKS = 200  # enough that their sum is near normal, and few enough to flip quickly


class SignFlips:
    """A family of tests. Its p-values are corrected for every test that was added."""

    def __init__(self, seed: int = 0) -> None:
        self._seed, self._greatest = seed, np.full(FLIPS, -np.inf, np.float32)

    def add(
        self, sums: np.ndarray, two_sided: bool = False, least_norm: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """The scores of some tests. The first axis of `sums` runs over the blocks."""
        shares, scores = _shares_and_scores(sums, two_sided, least_norm)
        greatest = _greatest(_signs(self._seed, len(sums)), shares, two_sided)
        self._greatest = np.maximum(self._greatest, greatest)
        return scores

    def p_values(self, scores: np.ndarray) -> np.ndarray:
        return (1 + _reached(scores, self._greatest)) / (1 + FLIPS)


def significant(
    tests: Iterable[np.ndarray], two_sided: bool = False, comparisons: int = 1
) -> np.ndarray:
    """Which hypotheses hold by more than luck, each judged by the best of its tests.

    Each array has an axis for the blocks, one for the hypotheses, and any more for their tests.
    Where the family is one of several `comparisons`, Bonferroni's correction allows for that.

    >>> significant([np.column_stack([np.ones(20), np.resize([1, -1], 20)])])
    array([ True, False])
    """
    shares, each = zip(*(_shares_and_scores(sums, two_sided) for sums in tests), strict=True)
    scores = np.max([own.reshape(len(own), -1).max(axis=1) for own in each], axis=0)
    plain = scores > critical_score(comparisons * sum(own.size for own in each))
    reached, passing = np.zeros(len(scores)), np.ones(len(scores), bool)
    for flips in _ROUNDS:
        if (passing & ~plain).any():  # else no further flip could change an answer
            greatest = [_greatest(_signs(0, len(own))[flips], own, two_sided) for own in shares]
            reached += _reached(scores, np.max(greatest, axis=0))
            # A score that no flip reaches has passed all that so many flips can ask of it.
            passing = ((1 + reached) / (1 + FLIPS) * comparisons < LEVEL) | (reached == 0)
    return plain | passing


def _shares_and_scores(
    sums: np.ndarray, two_sided: bool, least_norm: np.ndarray | float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Each block's share in each test's score, with a column for each test, and the scores."""
    norms = np.maximum(np.linalg.norm(sums, axis=0), least_norm)
    shares = sums / np.where(norms > 0, norms, 1)
    scores = shares.sum(axis=0)
    return shares.reshape(len(sums), -1).astype(np.float32), abs(scores) if two_sided else scores


def _greatest(signs: np.ndarray, shares: np.ndarray, two_sided: bool) -> np.ndarray:
    """Of all tests' scores, after each flip."""
    flipped = signs @ shares
    return (np.abs(flipped, out=flipped) if two_sided else flipped).max(axis=1, initial=-np.inf)


def _reached(scores: np.ndarray, greatest: np.ndarray) -> np.ndarray:
    # A flip that changes nothing must tie with the score, though it was summed in float32.
    return np.sum(greatest >= np.asarray(scores)[..., None] - 1e-4, axis=-1)


def critical_score(comparisons: int) -> float:
    """What the best of very many two-sided tests must score, where flipping all would take long.

    By Hoeffding's inequality, flips reach a score of z with a chance of at most 2·exp(-z²/2), and
    so does a normal score. Bonferroni's correction covers the number of comparisons.

    >>> round(critical_score(100), 1), round(critical_score(10_000), 1)
    (4.1, 5.1)
    """
    return float(np.sqrt(2 * np.log(2 * comparisons / LEVEL)))


def block_sums(values: np.ndarray) -> np.ndarray:
    """Sums over runs of neighbouring rows."""
    count = min(BLOCKS, len(values))
    return np.add.reduceat(values, np.arange(count) * len(values) // count)


@lru_cache(maxsize=32)
def _signs(seed: int, blocks: int) -> np.ndarray:
    choices = np.array([-1, 1], np.float32)
    return np.random.default_rng([seed, blocks]).choice(choices, (FLIPS, blocks))

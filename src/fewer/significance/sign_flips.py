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
BLOCKS = 200  # enough that their sum is near normal, and few enough to flip quickly


class SignFlips:
    """A family of tests. Its p-values are corrected for every test that was added."""

    def __init__(self, seed: int = 0) -> None:
        self._seed, self._greatest = seed, np.full(FLIPS, -np.inf, np.float32)

    def add(
        self, sums: np.ndarray, two_sided: bool = False, least_norm: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """The scores of some tests. The first axis of `sums` runs over the blocks."""
        norms = np.maximum(np.linalg.norm(sums, axis=0), least_norm)
        shares = sums / np.where(norms > 0, norms, 1)
        flipped = _signs(self._seed, len(sums)) @ shares.reshape(len(sums), -1).astype(np.float32)
        scores = shares.sum(axis=0)
        self._greatest = np.maximum(self._greatest, flipped.max(axis=1, initial=-np.inf))
        if two_sided:
            scores = np.abs(scores)
            self._greatest = np.maximum(self._greatest, -flipped.min(axis=1, initial=np.inf))
        return scores

    def p_values(self, scores: np.ndarray) -> np.ndarray:
        # A flip that changes nothing must tie with the score, though it was summed in float32.
        reached = self._greatest >= np.asarray(scores)[..., None] - 1e-4
        return (1 + reached.sum(axis=-1)) / (1 + FLIPS)


def significant(
    tests: Iterable[np.ndarray], two_sided: bool = False, comparisons: int = 1
) -> np.ndarray:
    """Which hypotheses hold by more than luck, each judged by the best of its tests.

    Each array has an axis for the blocks, one for the hypotheses, and any more for their tests.
    Where the family is one of several `comparisons`, Bonferroni's correction allows for that.

    >>> significant([np.column_stack([np.ones(20), np.resize([1, -1], 20)])])
    array([ True, False])
    """
    family = SignFlips()
    scores = [family.add(sums, two_sided).reshape(sums.shape[1], -1).max(axis=1) for sums in tests]
    p_values = family.p_values(np.max(scores, axis=0))
    # A score that no flip reaches has passed all that so many flips can ask of it.
    return (p_values * comparisons < LEVEL) | (p_values * (1 + FLIPS) < 2)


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

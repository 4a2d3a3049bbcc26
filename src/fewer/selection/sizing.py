"""How many inputs to keep, judged on rows that the search never saw."""

import numpy as np

from fewer.selection.estimate import Estimate

TIE = 1e-6  # of the baseline's error: below this, a difference is rounding
_VALIDATION_VETO, _NESTED_VETO = 2, 5  # in tolerances
_BLOCKS = 8
_CONVINCING_T = 2.1
_CONVINCING_R2 = 0.6


def choose_size(
    nested: dict[float, float], validation: dict[float, float], tolerance: float, baseline: float
) -> float:
    """The least price within `tolerance` percent of the best, on the two curves' geometric mean.

    The nested curve is honest but noisy; validation is steady but flatters small subsets. Each
    also has a veto, so that a lucky dip in the other can't decide.

    >>> nested, validation = {1: 0.9, 2: 0.505, 3: 0.5}, {1: 0.8, 2: 0.48, 3: 0.48}
    >>> choose_size(nested, validation, tolerance=2, baseline=1)
    2
    """

    def within(errors: dict[float, float], times: float) -> list[float]:
        limit = min(errors.values()) * (1 + times * tolerance / 100) + TIE * baseline
        return [price for price, error in errors.items() if error <= limit]

    least = min(within(validation, _VALIDATION_VETO))
    sound = within({p: error for p, error in nested.items() if p >= least}, _NESTED_VETO)
    return min(within({p: (nested[p] * validation[p]) ** 0.5 for p in sound}, 1))


def beats_mean(model: Estimate, mean: Estimate, tabular: bool) -> bool:
    """Whether the gain over the mean is large, or steady enough not to be luck.

    On drifting series some subset always beats the mean a little, and neighbouring rows agree,
    so the evidence is counted in a few long blocks.
    """
    ours, theirs = ((s.residuals**2).sum(axis=1) for s in (model, mean))
    explained, gains = 1 - ours.sum() / theirs.sum(), theirs - ours
    if not tabular:
        count = min(_BLOCKS, len(gains))
        blocks = zip(
            np.array_split(gains, count), np.array_split(ours + theirs, count), strict=True
        )
        gains = np.array([gain.sum() / max(size.sum(), 1e-300) for gain, size in blocks])
    steady = gains.mean() * np.sqrt(len(gains) - 1) > _CONVINCING_T * gains.std()
    return bool(explained >= _CONVINCING_R2 or (explained > 0 and steady))

"""How many inputs to keep, judged on rows that the search never saw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewer.core.metrics import measure
from fewer.core.trainer import Step
from fewer.search.driver import Walk

_TIE = 1e-6  # of the mean's error: below this, a difference is rounding
_BLOCKS = 8
_CONVINCING_T = 3.0
_CONVINCING_R2 = 0.3


@dataclass(frozen=True)
class Score:
    """Out-of-fold residuals, pooled over the folds and in row order."""

    rows: np.ndarray
    residuals: np.ndarray
    error: float
    fold_errors: list[float]


def score(walks: Sequence[Walk], steps: Sequence[Step]) -> Score:
    """Score each walk's step on the rows that it held out."""
    trainer = walks[0].objective.trainer
    metric, sd = trainer.shop.metric, trainer.data.target_sd
    folds = [np.asarray(step.residuals, float) for step in steps]
    rows = np.concatenate([walk.objective.trainer.scored for walk in walks])
    order = np.argsort(rows, kind="stable")
    residuals = np.concatenate(folds)[order]
    errors = [measure(metric, fold, sd) for fold in folds]
    return Score(rows[order], residuals, measure(metric, residuals, sd), errors)


def smallest_within(errors: dict[float, float], tolerance: float, baseline: float) -> float:
    """The least price whose error is within `tolerance` percent of the least error.

    >>> smallest_within({1: 0.9, 2: 0.505, 3: 0.5}, tolerance=2, baseline=1)
    2
    """
    limit = min(errors.values()) * (1 + tolerance / 100) + _TIE * baseline
    return min(price for price, error in errors.items() if error <= limit)


def beats_mean(model: Score, mean: Score, tabular: bool) -> bool:
    """Whether the gain over the mean is large, or steady enough not to be luck.

    On drifting series some subset always beats the mean a little, and neighbouring rows agree,
    so the evidence is counted in a few long blocks.
    """
    ours, theirs = ((s.residuals**2).sum(axis=1) for s in (model, mean))
    gains = theirs - ours
    if gains.sum() >= _CONVINCING_R2 * theirs.sum():
        return True
    if not tabular:
        gains = np.array(
            [block.mean() for block in np.array_split(gains, min(_BLOCKS, len(gains)))]
        )
    needed = 2.0 if tabular else _CONVINCING_T
    return bool(gains.mean() * np.sqrt(len(gains) - 1) > needed * gains.std())

"""Fits a model's readouts, and so its blend, anew from the sums over all rows."""

from dataclasses import replace

import numpy as np

from fewer.data.labels import same_rows
from fewer.predictor.parts import Parts
from fewer.scale.sums import SumKey, Trial

# Times each feature's sum of squares. They pull towards the sample's weights, not towards zero.
# The least is that of the ordinary fits, below which weights would magnify a chip's rounding.
_RIDGES = np.array([1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1, 10, 1e6])
# The sample's weights have seen a little of every fold, which favours the large ridges. So the
# least ridge is taken whose squared error is within this factor of the best.
_NEARLY = 1.005


def refitted(trial: Trial, moments: dict[SumKey, np.ndarray]) -> Parts:
    """A weight that is zero stays so, which keeps each target's formula, and the model's size."""
    parts, count = trial.predictor.parts, len(trial.predictor.task.targets)
    factors = [part.factors() for _, part in parts]
    used = np.vstack([np.zeros((0, count)), *(slopes for _, slopes in factors)]) != 0
    moves = np.zeros((len(used) + 1, count))
    for group, targets in enumerate(trial.groups if parts else []):
        folds = sorted({cell.fold for cell in moments if cell.group == group})
        sums = [sum(own for cell, own in moments.items() if cell[:2] == (group, k)) for k in folds]
        for alike in same_rows(used[:, targets]) if len(folds) > 1 else []:
            scores = [targets[k] for k in alike]
            features = np.r_[np.flatnonzero(used[:, scores[0]]), len(used)]
            places = np.r_[features, len(used) + 1 + np.array(alike)]
            picked = np.array([np.asarray(own)[np.ix_(places, places)] for own in sums])
            moves[np.ix_(features, scores)] = _solve(picked, len(features) - 1, trial.within)
    new, first = Parts(), 0
    for (weight, part), (basis, slopes) in zip(parts, factors, strict=True):
        own, first = moves[first : first + len(slopes)], first + len(slopes)
        shift = moves[-1] / weight * (not new)  # the first part takes the intercept's
        weights = part.weights + basis @ own / weight
        new.append((weight, replace(part, weights=weights, intercept=part.intercept + shift)))
    return new


def _solve(moments: np.ndarray, one: int, within: bool) -> np.ndarray:
    """From each fold's moments, whose column `one` is the ones: what to add to the weights and
    the intercept."""
    whole = moments.sum(axis=0)

    def centred(own: np.ndarray) -> np.ndarray:
        products = own - (0 if within else np.outer(own[one], own[one] / own[one, one]))
        products[one] = products[:, one] = 0
        return products

    def fits(own: np.ndarray) -> np.ndarray:
        """For each ridge."""
        products, means = centred(own), own[one] / own[one, one]
        # What raw sums can't resolve of a constant feature must not pass for its spread.
        spread = np.sqrt(np.fmax(products.diagonal(), 1e-9 * own.diagonal())[:one] + 1e-30)
        sizes, axes = np.linalg.eigh(products[:one, :one] / np.outer(spread, spread))
        cross = axes.T @ (products[:one, one + 1 :] / spread[:, None])
        shrunk = cross / (np.fmax(sizes, 0) + _RIDGES[:, None])[:, :, None]
        slopes = axes @ shrunk / spread[:, None]
        return np.concatenate([slopes, (means[one + 1 :] - means[:one] @ slopes)[:, None]], axis=1)

    def squares(own: np.ndarray, weights: np.ndarray) -> np.ndarray:
        count = weights.shape[2]
        less = np.broadcast_to(-np.eye(count), (len(weights), count, count))
        errors = np.concatenate([weights, less], axis=1)
        return (errors * ((centred(own) if within else own) @ errors)).sum(axis=1)

    tried = np.sum([squares(own, fits(whole - own)) for own in moments], axis=0).clip(0)
    total = tried.sum(axis=1)
    best = int(np.argmax(total <= _NEARLY * total.min()))
    return fits(whole)[best]

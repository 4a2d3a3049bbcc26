"""Turns scores into probabilities that are right as often as they say."""

import numpy as np

_STEPS = 30
# Gaussian priors, towards answering the classes' shares. The first only keeps the fit defined. By
# the second, a bias is expected within 0.5 of that, so that a few examples can't bend the borders
# to themselves. The third is times a class's share: a dozen plain examples of a rare class outweigh
# its rarity, while a common class hardly needs a contrast.
_SHARPNESS_PULL, _BIAS_PULL, _CONTRAST_PULL = 0.01, 4.0, 2.0


def softmax(logits: np.ndarray) -> np.ndarray:
    # NumPy reduces slowly along a short last axis, so the classes come first in memory.
    odds = np.array(logits.T, float, order="C")
    odds -= odds.max(axis=0)
    np.exp(odds, out=odds)
    return (odds / odds.sum(axis=0)).T


def calibrate(
    scores: np.ndarray, truth: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each class's sharpness and bias, so that softmax(sharpness*scores + bias) has least log loss.

    Least squares gives a rare class small scores, even where it is plain to see. So beside a common
    sharpness, each class gets a weight on its *contrast*: its score, scaled to average 1/2 on its
    own rows and -1/2 on the others. As in Platt's method, the labels are smoothed by one row of
    each class, so few rows never give certainty. A rare class only takes part by its share.
    """
    count, rows = truth.shape[1], weights @ truth
    shares = (rows + 0.5) / np.sum(rows + 0.5)
    smoothing = (truth @ np.minimum(1 / (truth.sum(axis=0) + 2), shares))[:, None]
    others = (1 - truth) * shares
    aims = truth * (1 - smoothing) + smoothing * others / others.sum(axis=1, keepdims=True)
    inside = weights @ (truth * scores) / np.maximum(rows, 1e-300)
    outside = weights @ ((1 - truth) * scores) / np.maximum(weights.sum() - rows, 1e-300)
    # Out of fold, a useless model points away from the truth. That is no knowledge to be used.
    gaps, middles = (
        np.where(inside > outside + 1e-9, inside - outside, np.inf),
        (inside + outside) / 2,
    )
    features = np.array([scores, np.ones_like(scores), (scores - middles) / gaps])
    # From the parameters to each feature's weight for each class: all share the first.
    spread = np.eye(1 + 2 * count)[[0] * count + [*range(1, 1 + 2 * count)]]
    prior = np.r_[0, np.log(shares) - np.log(shares).mean(), np.zeros(count)]
    pull = np.r_[_SHARPNESS_PULL, np.full(count, _BIAS_PULL), _CONTRAST_PULL * shares]
    # A negative weight could read a fold's classes from what its training rows lack.
    lowest = np.r_[0, np.full(count, -np.inf), np.zeros(count)]

    def loss(guess: np.ndarray) -> tuple[float, np.ndarray]:
        chances = softmax(np.einsum("fik,fk->ik", features, (spread @ guess).reshape(3, count)))
        log_loss = -np.einsum("i,ik,ik", weights, aims, np.log(chances + 1e-300))
        return log_loss + pull @ (guess - prior) ** 2 / 2, chances

    guess, (least, chances), table = prior, loss(prior), np.hstack(list(features))
    for _ in range(_STEPS):
        gradient = spread.T @ (weights @ (table * np.tile(chances - aims, 3)))
        likely = table * np.tile(chances, 3)
        weighted = likely.T * weights
        hessian = (weighted @ table) * np.tile(np.eye(count), (3, 3)) - weighted @ likely
        gradient += pull * (guess - prior)
        held = (guess <= lowest) & (gradient > 0)
        step = np.linalg.solve(spread.T @ hessian @ spread + np.diag(pull + 1e12 * held), gradient)
        if step @ gradient < 1e-4 * least:
            break
        while (tried := loss(np.fmax(guess - step, lowest)))[0] > least and abs(step).max() > 1e-9:
            step /= 2
        guess, (least, chances) = np.fmax(guess - step, lowest), tried
    common, bias, contrast = (spread @ guess).reshape(3, count)
    return common + contrast / gaps, bias - contrast * middles / gaps

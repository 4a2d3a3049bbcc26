"""Turns scores into probabilities that are right as often as they say."""

import numpy as np

_STEPS = 30
# Towards answering the classes' shares. The first only keeps the fit defined. By the second, a bias
# is expected within 0.5 of that, so that a few examples can't bend the borders to themselves.
_SHARPNESS_PULL, _BIAS_PULL = 0.01, 4.0


def softmax(logits: np.ndarray) -> np.ndarray:
    # NumPy reduces slowly along a short last axis, so the classes come first in memory.
    odds = np.array(logits.T, float, order="C")
    odds -= odds.max(axis=0)
    np.exp(odds, out=odds)
    return (odds / odds.sum(axis=0)).T


def calibrate(
    scores: np.ndarray, truth: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """The sharpness and biases with which softmax(sharpness*scores + biases) has least log loss.

    As in Platt's method, one row of each class is doubted, so few rows never give certainty.
    """
    count = truth.shape[1]
    doubt = (truth @ (1 / (truth.sum(axis=0) + 2)))[:, None]
    aims = truth * (1 - doubt) + (1 - truth) * doubt / (count - 1)

    flat = np.r_[0, np.log(weights @ truth + 0.5)]
    flat[1:] -= flat[1:].mean()
    pull = np.r_[_SHARPNESS_PULL, np.full(count, _BIAS_PULL)]

    def loss(guess: np.ndarray) -> tuple[float, np.ndarray]:
        chances = softmax(guess[0] * scores + guess[1:])
        own = -np.einsum("i,ik,ik", weights, aims, np.log(chances + 1e-300))
        return own + pull @ (guess - flat) ** 2 / 2, chances

    guess, (least, chances) = flat, loss(flat)
    for _ in range(_STEPS):
        missed, weighed = (chances - aims) * weights[:, None], chances * weights[:, None]
        spread = scores - np.einsum("ik,ik->i", chances, scores)[:, None]
        gradient = np.r_[np.sum(missed * scores), missed.sum(axis=0)] + pull * (guess - flat)
        hessian = np.diag(pull)
        hessian[1:, 1:] += np.diag(weighed.sum(axis=0)) - weighed.T @ chances
        hessian[0, 1:] = hessian[1:, 0] = np.einsum("ik,ik->k", weighed, spread)
        hessian[0, 0] += np.sum(weighed * spread**2)
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-4 * least:
            break
        while (tried := loss(guess - step))[0] > least and np.abs(step).max() > 1e-9:
            step /= 2
        guess, (least, chances) = guess - step, tried
    # Out of fold, a useless model points away from the truth. That is no knowledge to be used.
    guess = guess if guess[0] > 0 else flat
    return float(guess[0]), guess[1:]

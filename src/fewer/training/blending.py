"""The weights of an ensemble's members."""

import numpy as np
from scipy.optimize import nnls

# Among six members, 1/MSE gives the weak ones too much say. With this power, one whose RMSE is
# a tenth above the best's gets two fifths of its weight.
_POWER = 5
_EVEN = 100  # examples: with so few, a mean squared error is uncertain by a fifth or so
# Where the best mix gains less than this on the best member, that member has the right form. The
# others then only copy it within the training range, and would hold back a trend beyond it.
_WORTH_MIXING = 0.02
NEGLIGIBLE = 0.03  # a member with less weight doesn't earn its place on a chip


def blend_weights(gram: np.ndarray, examples: float = np.inf) -> np.ndarray:
    """From the mean products of the members' validation errors.

    Half go by non-negative least squares, which is sharp, and half by 1/MSE, which is steady.
    Few `examples` can't tell the members apart, and move the weights towards even ones.
    """
    gram = gram + 1e-14 * np.eye(len(gram))
    gram += 1e-9 * np.diag(gram.diagonal())
    steady = (gram.diagonal().min() / gram.diagonal()) ** _POWER
    sharp = least_error_weights(gram)
    gain = 1 - sharp @ gram @ sharp / gram.diagonal().min()
    share = np.clip(gain / _WORTH_MIXING, 0, 1) / 2
    weights = (1 - share) * sharp + share * steady / steady.sum()
    weights += _EVEN / examples / len(weights)
    weights /= weights.sum()
    weights[weights < NEGLIGIBLE] = 0
    return weights / weights.sum()


def least_error_weights(gram: np.ndarray) -> np.ndarray:
    """The non-negative w that sums to one and has the least w'Gw.

    Least squares on G's root, with a further row that asks for a sum of one, finds a multiple of w.
    """
    root = np.linalg.cholesky(gram / gram.diagonal().min()).T
    weights, _ = nnls(np.vstack([root, np.ones(len(gram))]), np.r_[np.zeros(len(gram)), 1])
    return weights / weights.sum()

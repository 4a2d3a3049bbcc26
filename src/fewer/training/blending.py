"""The weights of an ensemble's members."""

from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from fewer.training.typical import fold_weights

# Among six members, 1/MSE gives the weak ones too much say. With this power, one whose RMSE is
# a tenth above the best's gets two fifths of its weight.
_POWER = 5
_EVEN = 100  # examples: with so few, a mean squared error is uncertain by a fifth or so
# Where the best mix gains less than this on the best member, that member has the right form. The
# others then only copy it within the training range, and would hold back a trend beyond it.
_WORTH_MIXING = 0.02
NEGLIGIBLE = 0.03  # a member with less weight doesn't earn its place on a chip


class FoldErrors(NamedTuple):
    """By fold and group of scores: the sums of products of the members' errors, and their count."""

    grams: np.ndarray
    counts: np.ndarray

    def pooled(self, folds: Sequence[bool] | slice = slice(None)) -> np.ndarray:
        """For each group, the mean products. The folds count about alike."""
        grams, counts = self.grams[folds], self.counts[folds]
        least = np.einsum("fkii->fki", grams).min(axis=2) / np.maximum(counts, 1)
        factors = np.transpose([fold_weights(own) for own in least.T])
        total = np.einsum("fk,fkij->kij", factors / factors.max(axis=0), grams)
        return np.asarray(total / np.maximum(counts.sum(axis=0), 1)[:, None, None])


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

    It is the best of the plain solutions on each set of members. They are few, and importing
    SciPy's solver would take a twentieth of a whole selection.

    >>> least_error_weights(np.diag([1.0, 3.0]))
    array([0.75, 0.25])
    >>> least_error_weights(np.array([[1, 1.5], [1.5, 4]]))
    array([1., 0.])
    """
    used = _sets_of(len(gram))
    grams = np.where(used[:, None] & used[..., None], gram / gram.trace(), np.eye(len(gram)))
    weights = np.linalg.solve(grams, used[..., None])[..., 0]
    precisions = np.where((weights >= 0).all(axis=1), weights.sum(axis=1), 0)
    return weights[precisions.argmax()] / precisions.max()


@cache
def _sets_of(members: int) -> np.ndarray:
    return np.array([*product([False, True], repeat=members)][1:])

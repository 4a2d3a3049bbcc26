"""The weights of an ensemble's members."""

import numpy as np


def blend_weights(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Half by non-negative least squares, which is sharp, and half by 1/MSE, which is steady."""
    errors = scores - truth
    gram = errors @ errors.T / len(truth) + 1e-12 * np.eye(len(errors))
    gram += 1e-9 * np.diag(gram.diagonal())
    sharp, used = np.zeros(len(gram)), list(range(len(gram)))
    while (own := np.linalg.solve(gram[used][:, used], np.ones(len(used)))).min() < 0:
        del used[own.argmin()]
    sharp[used] = own
    steady = 1 / gram.diagonal()
    return (sharp / sharp.sum() + steady / steady.sum()) / 2

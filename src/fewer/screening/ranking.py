"""The shortlist: the inputs that screen best, for a search that can't afford them all."""

import numpy as np
from scipy import special

from fewer.data.dataset import Dataset
from fewer.screening.chance import beta_test, errors_alone
from fewer.screening.drift import DEFAULT_LAGS, score_inputs
from fewer.screening.labels import Labels, group_labels
from fewer.screening.redundancy import likeness

# From this likeness to a listed input on, an input's score fades, to 0 for a copy. It lies below
# the cut for near copies, since an input that is four fifths known has little to add.
ALIKE = 0.8


def shortlist(data: Dataset, rows: np.ndarray, count: int) -> list[int]:
    """The positions of the `count` inputs that screen best, best first.

    Only the targets on the mask `rows` are read. Inputs that stand out from chance come first.
    Places go by turns to the least error alone and the best score: drift can lower the error,
    and an input that follows the target's trend or cycle has no score, yet may serve a model.
    """
    groups, count = group_labels(data, rows), min(count, len(data.inputs))
    if count < 1 or not groups:
        return list(range(count))
    # About the greatest of this many two-sided normal scores under pure chance.
    clear = np.sqrt(2 * np.log(2 * len(data.inputs) * (1 if data.tabular else DEFAULT_LAGS)))
    scores, lags = _scores(data, groups)
    fits, alike = 1 - errors_alone(data, groups, lags), likeness(data)
    listed: list[int] = []
    novelty = np.ones(len(data.inputs))
    while len(listed) < count:
        merit = (scores if data.tabular or len(listed) % 2 else fits) * novelty
        if (outstanding := scores * novelty > clear).any():
            merit[~outstanding] = -1
        merit[listed] = -1
        # Of equals up to rounding, such as one column in two units, the first wins.
        listed.append(int(np.argmax(merit >= merit.max() * (1 - 1e-9))))
        novelty = np.minimum(novelty, ((1 - alike[listed[-1]]) / (1 - ALIKE)).clip(1e-6))
        novelty[listed] = 0
    return listed


def _scores(data: Dataset, groups: list[Labels]) -> tuple[np.ndarray, np.ndarray]:
    """Each input's evidence in standard errors, and its best lag."""
    if data.tabular:
        return _plain_scores(data, groups), np.zeros(len(data.inputs), int)
    scores, lags, _ = score_inputs(data, groups)
    if data.horizon:
        # Whitening removes just what a target's own past offers, so that is judged as it is.
        own = np.array([bool({*source.columns} & {*data.target_names}) for source in data.inputs])
        scores[own] = np.maximum(scores, _plain_scores(data, groups))[own]
    return scores, lags


def _plain_scores(data: Dataset, groups: list[Labels]) -> np.ndarray:
    tails = beta_test(data, groups)[0]
    errors = errors_alone(data, groups, np.zeros(len(tails), int))
    # Strong inputs all have a tail of 0, so their errors break the tie.
    return -special.ndtri(tails.clip(1e-300) / 2) + (tails < 1e-300) * (1 - errors)

"""The shortlist: the inputs that screen best, for a search that can't afford them all."""

import numpy as np
from scipy import special

from fewer.data.dataset import Dataset
from fewer.screening.chance import beta_test, errors_alone
from fewer.screening.drift import DEFAULT_LAGS, score_inputs
from fewer.screening.redundancy import likeness

ALIKE = 0.8  # from this likeness to a listed input on, an input's score fades, to 0 for a copy


def shortlist(data: Dataset, rows: np.ndarray, count: int) -> list[int]:
    """The positions of the `count` inputs that screen best, best first.

    Only the targets on the mask `rows` are read. Inputs that stand out from chance come first.
    Places go by turns to the least error alone and the best score: drift can flatter the error,
    and an input that follows the target's trend or cycle has no score, yet may serve a model.
    """
    rows, count = rows & data.labelled, min(count, len(data.inputs))
    if count < 1 or not rows.any():
        return list(range(count))
    clear = np.sqrt(2 * np.log(2 * len(data.inputs) * (1 if data.tabular else DEFAULT_LAGS)))
    scores, lags = _scores(data, rows)
    fits, alike = 1 - errors_alone(data, rows, lags), likeness(data)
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


def _scores(data: Dataset, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each input's evidence in standard errors, and its best lag."""
    if data.tabular:
        return _plain_scores(data, rows), np.zeros(len(data.inputs), int)
    scores, lags, _ = score_inputs(data, rows)
    if data.horizon:
        # Whitening removes just what a target's own past offers, so that is judged as it is.
        own = np.array([bool({*source.columns} & {*data.target_names}) for source in data.inputs])
        scores[own] = np.maximum(scores, _plain_scores(data, rows))[own]
    return scores, lags


def _plain_scores(data: Dataset, rows: np.ndarray) -> np.ndarray:
    tails = beta_test(data, rows)[0]
    errors = errors_alone(data, rows, np.zeros(len(tails), int))
    # Strong inputs all have a tail of 0, so their errors break the tie.
    return -special.ndtri(tails.clip(1e-300) / 2) + (tails < 1e-300) * (1 - errors)

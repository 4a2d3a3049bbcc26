"""`fewer.screen`: each input alone against chance."""

import logging

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewer.data.angles import RECOGNISED
from fewer.data.classes import Labelling
from fewer.data.dataset import Dataset
from fewer.data.durations import Span, to_rows
from fewer.data.preparing import make_dataset
from fewer.data.spikes import UNFOLLOWED
from fewer.errors import InputError
from fewer.screening.chance import beta_test, errors_alone
from fewer.screening.drift import score_inputs, without_stalls
from fewer.screening.labels import Labels, group_labels
from fewer.screening.levels import tails_of_levels
from fewer.screening.recordings import tails_across_recordings
from fewer.screening.redundancy import redundant_groups
from fewer.significance.sign_flips import FLIPS, LEVEL

# The test across recordings gets this share of the level. The test of surprises runs under its
# level by more than that, and this one rests on a model, which real noise only nearly follows.
SHARE_ACROSS = 0.04
LONGEST_LAG = 5000  # rows; over an hour at 1 Hz. Time and memory grow with each lag tried


def screen(
    X: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    tabular: bool = False,
    classes: bool = False,
    max_lag: Span | None = None,
    random_state: int = 0,
    repair: bool = True,
) -> pd.DataFrame:
    """Test each column of `X` against chance, and return a row for each, in order.

    Rows are in time order, and `groups` gives each row's recording. Pass `tabular=True` if the
    rows are independent. Lags from 0 to `max_lag` are tried; by default, up to 30 rows.
    Where the rows have times, it may be a duration such as "1h". A text target holds classes,
    and so do numbers under `classes=True`. Spikes that no target follows are clipped, with a
    warning, unless `repair=False`.

    The result's columns are `name`; `p_value`, corrected for all that was tried; the best `lag`;
    `relevant`, for a p-value below 0.05; `error`, the share of the targets' variance that the
    input leaves by itself; `redundant_with`, the names of its near copies; and a `note` on a
    column that wasn't tested.

    >>> X = np.random.default_rng(0).normal(size=(500, 3)).cumsum(axis=0)
    >>> screen(X[4:], X[:-4, 1])[["name", "lag", "relevant"]].query("relevant")
      name  lag  relevant
    1   x1    4      True
    """
    labelling = Labelling() if classes else None
    data = make_dataset(
        X, y, groups, tabular=tabular, classes=labelling, text_is_classes=True, repair=repair
    )
    for note in (note for note in data.notes if UNFOLLOWED in note or RECOGNISED in note):
        logging.getLogger("fewer").warning(note)
    max_lag = None if max_lag is None else to_rows(max_lag, data.timing.step, "--max-lag")
    if max_lag is not None and max_lag > LONGEST_LAG:
        raise InputError(
            f"screen tries lags of up to {LONGEST_LAG:,} rows, not {max_lag:,}. "
            "To look further back, average the rows over longer steps, as --step does."
        )
    if max_lag and tabular:
        raise InputError("Lags need rows in time order, so they can't go with tabular data.")
    labels = group_labels(data, data.labelled)
    p_values, lags = _test(data, labels, max_lag, random_state)
    names = [source.name for source in data.inputs]
    tested = {"p_value": p_values, "lag": lags, "error": errors_alone(data, labels, lags)}
    result = pd.DataFrame(tested, names).reindex(data.columns)
    result = result.fillna({"p_value": 1.0, "lag": 0, "error": 1.0}).astype({"lag": int})
    result.insert(2, "relevant", result["p_value"] < LEVEL)
    copies = {
        names[i]: [names[other] for other in group if other != i]
        for group in redundant_groups(data)
        for i in group
    }
    result["redundant_with"] = [copies.get(name, []) for name in data.columns]
    result["note"] = [data.unusable.get(name, "") for name in data.columns]
    return result.reset_index(names="name")


def _test(
    data: Dataset, groups: list[Labels], max_lag: int | None, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each input's p-value, corrected for all that was tried, and its best lag."""
    if data.tabular:
        tails, tests = beta_test(data, groups)
        return np.minimum(tails * tests * len(tails), 1), np.zeros(len(tails), int)
    _, lags, by_surprises = score_inputs(data, groups, max_lag, seed)
    across = tails_across_recordings(data, [without_stalls(data, labels) for labels in groups])
    across = np.minimum(across, tails_of_levels(data, groups))
    across = np.maximum(across / SHARE_ACROSS, 1 / (1 + FLIPS))
    lags[(across < LEVEL) & (by_surprises >= LEVEL)] = 0  # the one lag at which those were tried
    return np.minimum(by_surprises, across), lags

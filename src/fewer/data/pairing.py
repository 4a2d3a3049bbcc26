"""Pairs X, y and groups as Python's users pass them: one row of each for every reading."""

from typing import Any

import numpy as np
import pandas as pd

from fewer.data.columns import as_array, as_frame, as_given, is_recordings
from fewer.data.labels import FEWEST_ROWS
from fewer.data.metrics import labelled_mean
from fewer.errors import InputError, counted

_SMOOTHER = 0.8  # of the moves along the other axis; in noise, both axes have about the same
_FAR_MORE = 10  # inputs for each row: where the readings don't tell, this is seldom meant
_MOST_READINGS = 1_000_000


def stack_recordings(X: Any, y: Any, groups: Any) -> tuple[Any, Any, Any]:
    """A list of recordings or a 3-D array as one table, with its targets and its groups."""
    if not is_recordings(X):
        return X, y, groups
    if groups is not None:
        raise InputError("X is already a list of recordings, so it takes no groups.")
    if not len(X):
        raise InputError("X has no recordings.")
    lengths = [len(recording) for recording in X]
    if y is not None and not isinstance(y, str) and len(y) == len(X):
        if as_frame(y) is None and np.ndim(y[0]):
            for i in np.flatnonzero(np.array(list(map(len, y))) != lengths)[:1]:
                raise InputError(
                    f"Recording {i} has {lengths[i]} rows in X, but {len(y[i])} in y. "
                    "A 3-D array's axes are recordings, rows and inputs."
                )
            y = _stack([by_index(own, part, "y") for own, part in zip(X, y, strict=True)], "y")
        else:  # one label for each whole recording
            _refuse_swapped_axes(X)
            each = np.repeat(np.arange(len(X)), lengths)
            y = as_given(y)[each] if (frame := as_frame(y)) is None else frame.iloc[each]
    X = _stack(list(X), "x")
    if isinstance(y, pd.DataFrame | pd.Series) and isinstance(X, pd.DataFrame) and len(y) == len(X):
        y = y.set_axis(X.index)
    return X, y, np.repeat(np.arange(len(lengths)), lengths)


def _refuse_swapped_axes(X: Any) -> None:
    """Other libraries put the inputs before the rows. A label per recording doesn't tell."""
    if (
        not isinstance(X, np.ndarray)
        or X.dtype.kind not in "fiu"
        or not 0 < X.shape[1] < X.shape[2]
    ):
        return
    _, rows, inputs = X.shape
    # Readings move less from row to row than from input to input.
    sample = X[:: 1 + X.size // _MOST_READINGS].astype(float)
    down, across = (labelled_mean(np.abs(np.diff(sample, axis=k)).ravel()) for k in (1, 2))
    unusual = rows < FEWEST_ROWS and inputs > _FAR_MORE * rows
    if across < _SMOOTHER * down or (unusual and not down < _SMOOTHER * across):
        raise InputError(
            f"X has the shape {X.shape}. Is that recordings of {counted(inputs, 'row')} and "
            f"{counted(rows, 'input')}? The axes must be recordings, rows and inputs, "
            f"so pass X.transpose(0, 2, 1). If it has {inputs:,} inputs, pass list(X)."
        )


def _stack(tables: list[Any], prefix: str) -> pd.DataFrame | np.ndarray:
    frames = [frame for table in tables if (frame := as_frame(table)) is not None]
    if len(frames) == len(tables):
        for i, frame in enumerate(frames):
            for name in frame.columns.symmetric_difference(frames[0].columns)[:1]:
                raise InputError(f"Only one of the recordings 0 and {i} has the column {name!r}.")
        return pd.concat(frames)
    arrays = [as_array(table, prefix) for table in tables]
    for i in [i for i, array in enumerate(arrays) if array.shape[1] != arrays[0].shape[1]][:1]:
        raise InputError(
            f"Recording {i} has {arrays[i].shape[1]} columns, but the first has "
            f"{arrays[0].shape[1]}. Each needs a row per reading and a column per input."
        )
    return np.concatenate(arrays)


def is_flat(y: Any, X: Any) -> bool:
    """Whether there is one target, passed without an axis for targets."""
    if is_recordings(X) and len(y) == len(X) and as_frame(y) is None and np.ndim(y[0]):
        y = y[0]
    return len(y.shape if hasattr(y, "shape") else np.asarray(y).shape) == 1


def by_index(X: Any, other: Any, what: str) -> Any:
    """`other` in X's order, if it has X's index in another. Other indexes pair by position."""
    if not isinstance(X, pd.DataFrame) or not isinstance(other, pd.DataFrame | pd.Series):
        return other
    own, index = X.index, other.index
    if len(own) != len(index) or own.equals(index) or own.nlevels != index.nlevels:
        return other
    if not (own.isin(index).all() and index.isin(own).all()):
        return other
    # An index of 0, 1, 2 may be what is left of a reset, and then says nothing about the rows.
    if not own.is_unique or any(i.equals(pd.RangeIndex(len(own))) for i in (own, index)):
        raise InputError(
            f"{what} has X's index in another order, so it is unclear which rows belong together. "
            f"Pass {what}.loc[X.index] to pair them by index, or {what}.to_numpy() by position."
        )
    return other.reindex(own)


def recording_keys(groups: Any, rows: int) -> np.ndarray | None:
    """Each row's recording, numbered as they first appear."""
    if groups is None:
        return None
    groups = as_given(groups).ravel()
    if len(groups) != rows:
        raise InputError(f"groups has {len(groups)} entries, but there are {rows} rows.")
    keys = pd.factorize(groups)[0]
    if (keys < 0).any():
        raise InputError(f"Row {np.argmin(keys)} has no recording: its entry in groups is empty.")
    return keys


def refuse_weights(groups: Any, keys: np.ndarray, tabular: bool) -> None:
    """Other estimators take sample weights as the third argument of `fit`."""
    values, recordings = np.asarray(groups).ravel(), keys.max(initial=0) + 1
    fractions = values.dtype.kind == "f" and (values % 1).any()
    singles = recordings > max(len(keys) / 2, 1)
    scattered = np.count_nonzero(np.diff(keys)) > 2 * recordings
    if (fractions and (singles or scattered)) or (singles and not tabular):
        raise InputError(
            f"groups, the third argument, names each row's recording, but these {recordings:,} "
            "different values look like sample weights, which fewer doesn't take. Leave them "
            "out; for independent rows, pass tabular=True."
        )

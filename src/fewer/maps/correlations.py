"""A checked correlation matrix, from either a matrix or a table of readings."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fewer.data.angles import find_angles
from fewer.data.arrange import origin_of
from fewer.data.channels import Channel, expand, learn_channels
from fewer.data.columns import Columns, to_columns
from fewer.data.labels import FEWEST_ROWS
from fewer.errors import InputError

SLACK = 1e-3  # a matrix may have been rounded for print


class Correlations(NamedTuple):
    matrix: np.ndarray
    names: list[str]
    columns: list[str]  # the column that each name comes from: a category has several names
    left_out: list[str]  # constant and empty columns


def read_correlations(
    table: ArrayLike, names: Sequence[str] | None = None, repair: bool = True
) -> Correlations:
    columns = _without_row_names(to_columns(table, "x"))
    rows, width = columns.numbers.shape
    if names is not None:
        if len(set(names)) != len(names) or len(names) != width:
            raise InputError(f"There are {width} columns, so give {width} different names.")
        new = dict(zip(columns.names, map(str, names), strict=True))
        labels = {new[name]: found for name, found in columns.labels.items()}
        columns = Columns(list(new.values()), columns.numbers, labels, True)
    if not width:
        raise InputError("There are no inputs to map.")
    could_be_readings = columns.named and rows >= FEWEST_ROWS
    if rows == width and not columns.labels:
        diagonal = np.diag(columns.numbers)
        symmetric = np.allclose(columns.numbers, columns.numbers.T, equal_nan=True)
        if not could_be_readings or symmetric or np.allclose(diagonal, 1, atol=SLACK):
            return Correlations(_checked(columns), columns.names, columns.names, [])
    if rows < FEWEST_ROWS:
        raise InputError(
            f"A map needs a square correlation matrix, or at least {FEWEST_ROWS} rows of readings, "
            f"but this table has {rows} rows and {width} columns."
        )
    return _from_readings(columns, repair, origin_of(table).get("timing", {}).get("angles", {}))


def _without_row_names(columns: Columns) -> Columns:
    """A saved matrix often repeats its header in its first column."""
    first, *others = columns.names or [""]
    if (labels := columns.labels.get(first)) is None or len(others) != len(columns.numbers):
        return columns
    if sorted(labels) != sorted(others):
        return columns
    order = np.argsort([others.index(labels[int(code)]) for code in columns.numbers[:, 0]])
    rest = {name: found for name, found in columns.labels.items() if name != first}
    return Columns(others, columns.numbers[order, 1:], rest, columns.named)


def _checked(columns: Columns) -> np.ndarray:
    matrix, names = columns.numbers, columns.names
    faults = {
        "is not a number. Leave out constant columns": ~np.isfinite(matrix),
        "is not 1": np.diag(np.abs(np.diag(matrix) - 1) > SLACK),
        "lies outside -1 to 1": np.abs(matrix) > 1 + SLACK,
        "differs across the diagonal": ~np.isclose(matrix, matrix.T, rtol=0, atol=SLACK),
    }
    for fault, cells in faults.items():
        for i, j in np.argwhere(cells)[:1]:
            raise InputError(
                "A square table is taken for a correlation matrix, but its entry for "
                f"{names[i]!r} and {names[j]!r}, {matrix[i, j]:g}, {fault}."
            )
    return _tidy(matrix)


def _tidy(matrix: np.ndarray) -> np.ndarray:
    tidy = ((matrix + matrix.T) / 2).clip(-1, 1)
    np.fill_diagonal(tidy, 1)
    return tidy


def _from_readings(columns: Columns, repair: bool, given: dict[str, float]) -> Correlations:
    each = zip(columns.names, columns.numbers.T, strict=True)
    numeric = {name: own for name, own in each if name not in columns.labels}
    angles, on_angles = find_angles(numeric, {n: p for n, p in given.items() if n in numeric})
    learnt, _, on_spikes = learn_channels(columns, None, repair=repair, angles=angles)
    for note in on_angles + on_spikes:
        logging.getLogger("fewer").warning(note)
    channels = [c for c in learnt if c.low < c.high and c.sd > 0]
    if not channels:
        raise InputError("Every input is constant or empty, so there is nothing to map.")
    raw = expand(columns, [c.key for c in channels])
    mean, sd, low, high = np.array([(c.mean, c.sd, *c.limits) for c in channels]).T
    names = [*map(_name, channels)]
    sources = [c.column for c in channels]
    left_out = [name for name in columns.names if name not in sources]
    return Correlations(_pairwise((raw.clip(low, high) - mean) / sd), names, sources, left_out)


def _name(channel: Channel) -> str:
    if channel.wave:
        return f"{'sin' if channel.wave.sine else 'cos'}({channel.column})"
    return channel.column if channel.category is None else f"{channel.column}={channel.category}"


def _pairwise(values: np.ndarray) -> np.ndarray:
    """Each pair's correlation on the rows where both have a reading; 0 where too few have."""
    present = ~np.isnan(values)
    if present.all():
        return _tidy(np.atleast_2d(np.corrcoef(values, rowvar=False)))
    values, weights = np.where(present, values, 0), present.astype(float)
    counts = np.maximum(weights.T @ weights, 1)
    means = values.T @ weights / counts
    variances = (values**2).T @ weights / counts - means**2
    known = (counts >= FEWEST_ROWS) & (np.minimum(variances, variances.T) > 1e-12)
    covariances = values.T @ values / counts - means * means.T
    return _tidy(known * covariances / np.sqrt(np.where(known, variances * variances.T, 1)))

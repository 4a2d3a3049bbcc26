"""Least squares on one input at a time, and the Beta law of its error under pure chance."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from fewer.data.dataset import Dataset, Input
from fewer.errors import InputError
from fewer.screening.labels import Labels
from fewer.screening.timeline import standardise

if TYPE_CHECKING:
    from scipy.stats._distn_infrastructure import rv_continuous_frozen

FEWEST_RECORDINGS = 4  # for comparing their means: a line through fewer has at most one to spare


def chance_error(rows: int, inputs: int) -> "rv_continuous_frozen":
    """The law of the error that least squares reaches with `inputs` unrelated inputs.

    The error is the residual sum of squares over the target's, and the rows are independent.
    For a fit with an intercept, and `k` inputs already in, pass `rows - 1 - k`.

    >>> law = chance_error(rows=20, inputs=5)  # a frozen SciPy distribution
    >>> print(law.mean(), law.ppf(0.05).round(2))
    0.75 0.51
    """
    from scipy import stats

    if not 0 < inputs < rows or rows % 1 or inputs % 1:
        raise InputError(
            "The law needs whole numbers, with at least 1 input and more rows than inputs, "
            f"not rows={rows} and inputs={inputs}."
        )
    return stats.beta((rows - inputs) / 2, inputs / 2)


def span(centred: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span an input's channels, which for a category overlap."""
    norms = np.linalg.norm(centred, axis=0)
    units = centred[:, norms > 0] / norms[norms > 0]
    if units.shape[1] < 2:
        return units
    directions, sizes, _ = np.linalg.svd(units, full_matrices=False)
    return directions[:, sizes > 1e-7 * sizes[0]]


def _errors(basis: np.ndarray, centred: np.ndarray) -> np.ndarray:
    """The share of each target's sum of squares that the basis leaves."""
    totals = (centred**2).sum(axis=0)
    explained = ((basis.T @ centred) ** 2).sum(axis=0)
    return np.clip(1 - explained / np.where(totals > 0, totals, 1), 0, 1)


def errors_alone(data: Dataset, groups: list[Labels], lags: np.ndarray) -> np.ndarray:
    """The share of the targets' variance that a line through each input, at its lag, leaves."""

    def errors(source: Input, lag: int, labels: Labels) -> np.ndarray:
        table = data.values[np.ix_(labels.known.lagged(lag), np.array(source.channels))]
        return _errors(span(standardise(table)), labels.targets)

    return np.array(
        [
            np.concatenate([errors(source, lag, labels) for labels in groups]).mean()
            for source, lag in zip(data.inputs, lags, strict=True)
        ]
    )


def _bell_shaped(target: np.ndarray) -> np.ndarray:
    """The target, or its normal scores if its tails are too heavy for the law to hold."""
    from scipy import stats

    scaled = standardise(target)
    # A normal target's kurtosis is 3, with a standard error of sqrt(24 / rows).
    if np.mean(scaled**4) < 3 + max(1, 4 * np.sqrt(24 / len(target))):
        return scaled
    return standardise(special.ndtri(stats.rankdata(target) / (len(target) + 1)))


def _tails(data: Dataset, centred: np.ndarray, targets: np.ndarray, free: int) -> np.ndarray:
    """For each input, the chance of so low an error on the target that it fits best."""
    tails = np.ones(len(data.inputs))
    for i, source in enumerate(data.inputs):
        basis = span(centred[:, source.channels])
        if 0 < (rank := basis.shape[1]) < free:
            tails[i] = special.betainc((free - rank) / 2, rank / 2, _errors(basis, targets).min())
    return tails


def beta_test(data: Dataset, groups: list[Labels]) -> tuple[np.ndarray, int]:
    """Each input's least uncorrected p-value on independent rows, and the tests it took."""
    tails, tests = [], 0
    for known, targets in groups:
        values, recordings = standardise(data.values[known.rows]), len(known.firsts)
        targets = np.column_stack([_bell_shaped(target) for target in targets.T])
        tables = [(known.centre(values), known.centre(targets), len(known) - recordings)]
        if recordings >= FEWEST_RECORDINGS:
            means = standardise(known.means(values)), standardise(known.means(targets))
            tables.append((*means, recordings - 1))
        tails += [_tails(data, *table) for table in tables]
        tests += len(tables) * targets.shape[1]
    return np.min(tails, axis=0), tests

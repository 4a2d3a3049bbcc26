"""Forward selection for one target in every fold, from sums per cell, in a single kernel."""

import numpy as np

from fewer.jit import kernel
from fewer.linalg.least_squares import extend, solve_factor

_IDLE = 1e-3  # of the squared error that is left: a term that gains less ends the selection
_SLACK = 0.01  # how much more squared error a shorter fit may have in validation


@kernel
def sparse_fit(
    moments: np.ndarray,
    one: int,
    diagonals: np.ndarray,
    training: np.ndarray,
    testing: np.ndarray,
    allowed: np.ndarray,
    target: int,
    most: int,
) -> tuple[float, np.ndarray, np.ndarray]:
    """The mean squared validation error of the best length, and each fit's terms and weights.

    `one` and `target` are columns of the moments. `diagonals` has each fit's centred sums of
    squares, with a ridge. `training` and `testing` mark each fit's cells. The weights end with the
    intercept, and are 0 in places that no term fills.
    """
    fits, size, most = len(training), len(allowed), min(most, len(allowed))
    terms, weights = np.zeros((fits, most), np.int64), np.zeros((most + 1, fits, most + 1))
    left, gains, factor = np.empty((3, most + 1, size))
    cross, order = np.empty((most + 1, 1, size)), np.zeros(most, np.int64)
    squares, tested = np.zeros(most + 1), 0.0
    for f in range(fits):
        rows, level = _sum(moments, training[f], one, one), _sum(moments, training[f], one, target)
        means, level = _row(moments, training[f], one, allowed) / rows, level / rows
        left[0] = diagonals[f][allowed]
        floor = 1e-9 * left[0] + 1e-300
        cross[0, 0] = _row(moments, training[f], target, allowed) - rows * level * means
        gains[0] = (left[0] > floor) * cross[0, 0] ** 2 / (left[0] + floor)
        rss = _sum(moments, training[f], target, target) - rows * level**2
        weights[:, f, most], count = level, 0
        while count < most and gains[count].max() > _IDLE * rss + 1e-9:
            j = order[count] = gains[count].argmax()
            rss, terms[f, count] = rss - gains[count, j], allowed[j]
            column = _row(moments, training[f], allowed[j], allowed) - rows * means[j] * means
            extend(count, j, column, floor, factor, left, cross, gains)
            count += 1
            slopes = solve_factor(order[:count], factor, cross)[0][:, 0]
            weights[count:, f, :count] = slopes
            weights[count:, f, most] = level - (slopes * means[order[:count]]).sum()
        squares += _squared_errors(moments, testing[f], terms[f], one, target, weights[:, f])
        tested += _sum(moments, testing[f], one, one)
    squares = np.maximum(squares, 0.0)
    length = np.argmax(squares <= (1 + _SLACK) * squares.min())
    return squares[length] / tested, terms, weights[length].copy()


@kernel
def _sum(moments: np.ndarray, cells: np.ndarray, i: int, j: int) -> float:
    total = 0.0
    for cell in range(len(cells)):
        total += moments[cell, i, j] if cells[cell] else 0.0
    return total


@kernel
def _row(moments: np.ndarray, cells: np.ndarray, i: int, columns: np.ndarray) -> np.ndarray:
    row = np.zeros(len(columns))
    for cell in range(len(cells)):
        for k in range(len(columns) if cells[cell] else 0):
            row[k] += moments[cell, i, columns[k]]
    return row


@kernel
def _squared_errors(
    moments: np.ndarray,
    cells: np.ndarray,
    terms: np.ndarray,
    one: int,
    target: int,
    weights: np.ndarray,
) -> np.ndarray:
    """For each row of weights."""
    columns, squares = np.append(terms, one), np.zeros(len(weights))
    squares += _sum(moments, cells, target, target)
    for i in range(len(columns)):
        row, cross = (
            _row(moments, cells, columns[i], columns),
            _sum(moments, cells, columns[i], target),
        )
        for k in range(len(weights)):
            total = -2 * cross
            for j in range(len(columns)):
                total += row[j] * weights[k, j]
            squares[k] += weights[k, i] * total
    return squares

"""The training residual of least squares on whole inputs, for searches that can use it."""

import numpy as np

from fewer.data.dataset import Dataset, Subset
from fewer.jit import frozen, kernel
from fewer.linalg.least_squares import LeastSquares

_FETCHED = 16  # a pass over the data yields this many Gram columns at the price of two


class LinearFit:
    """On the rows of `mask`, with standardised channels and an intercept.

    The data is never copied, and Gram columns are computed only as they are needed.
    """

    def __init__(self, data: Dataset, mask: np.ndarray, inputs: Subset) -> None:
        self.data, self.inputs, self._mask = data, np.array(sorted(inputs)), mask
        self.rows = int(mask.sum())
        level, sd = np.nan_to_num([(c.mean, c.sd) for c in data.channels]).T
        self._scale = np.divide(1, sd, out=np.zeros_like(sd), where=sd > 0)
        targets = self._centred(np.nan_to_num(data.scores))
        self.total = float(np.vdot(targets, targets))
        cross, squares = _sums(
            frozen(data.plain_values), level.copy(), np.column_stack([mask, targets])
        )
        self.cross = np.nan_to_num(cross[1:] * self._scale)
        diagonal = np.nan_to_num((squares - cross[0] ** 2 / self.rows) * self._scale**2)
        self._fit = LeastSquares(self._column, diagonal, self.cross, self.total, len(diagonal))
        self._columns: dict[int, np.ndarray] = {}
        self._first = [data.inputs[i].channels[0] for i in self.inputs]
        self._wide = [k for k, i in enumerate(self.inputs) if len(data.inputs[i].channels) > 1]

    def _centred(self, table: np.ndarray) -> np.ndarray:
        table, outside = table.copy(), ~self._mask
        # Twice, since what rounding leaves of the mean is multiplied by another column's level.
        for _ in range(2):
            table -= self._mask @ table / self.rows
            table[outside] = 0
        return table

    def gram_rows(self, channels: list[int]) -> np.ndarray:
        own = (
            self._centred(np.take(self.data.plain_values, channels, axis=1)) * self._scale[channels]
        )
        return np.nan_to_num(own.T @ self.data.plain_values * self._scale)

    def _column(self, channel: int) -> np.ndarray:
        if channel not in self._columns:
            likely = np.argsort(-self._fit.gains)[: 4 * _FETCHED].tolist()
            new = [c for c in dict.fromkeys([channel, *likely]) if c not in self._columns]
            self._columns.update(zip(new, self.gram_rows(new[:_FETCHED]), strict=False))
        return self._columns[channel]

    def rss(self, subset: Subset) -> float:
        return self._fit.at(self.data.channels_of(subset)).loss

    def strongest(self, subset: Subset, prices: np.ndarray) -> list[int]:
        """All inputs, from the one whose addition lowers the residual most for its price."""
        rss = self.rss(subset)
        gains = self._fit.gains[self._first]
        for k in self._wide:
            gains[k] = rss - self.rss(subset | {self.inputs[k]})
        order = np.argsort(-gains / np.maximum(prices[self.inputs], 1e-9), kind="stable")
        return self.inputs[order].tolist()


@kernel
def _sums(values: np.ndarray, level: np.ndarray, left: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In one pass over the rows whose `left` starts with 1: left'X, and X's sums of squares."""
    cross, squares = np.zeros((left.shape[1], len(level))), np.zeros(len(level))
    for t in range(len(values)):
        if left[t, 0]:
            for i in range(len(level)):
                squares[i] += (values[t, i] - level[i]) ** 2
            for k in range(left.shape[1]):
                share = left[t, k]
                for i in range(len(level)):
                    cross[k, i] += share * (values[t, i] - level[i])
    return cross, squares

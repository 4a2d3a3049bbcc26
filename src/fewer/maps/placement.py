"""The inputs as points, and how truly those show their correlations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fewer.errors import InputError
from fewer.maps.correlations import read_correlations
from fewer.maps.solvers import by_angle, by_distance, roughly_by_distance
from fewer.storage import Content


@dataclass(frozen=True, eq=False, repr=False)
class Placement:
    """`points` has a row for each of `names`. `misfit` is summed over ordered pairs."""

    points: np.ndarray
    misfit: float
    method: str
    names: list[str]
    correlations: np.ndarray
    columns: list[str]  # the column behind each name: a category has a point for each value
    left_out: list[str]  # constant and empty columns

    @classmethod
    def of(
        cls,
        table: ArrayLike,
        method: str = "distance",
        dimensions: int = 2,
        names: Sequence[str] | None = None,
        repair: bool = True,
    ) -> Self:
        """Place the inputs of a correlation matrix, or of a table of readings."""
        methods = {"distance": by_distance, "angle": by_angle}
        if method not in methods:
            raise InputError(f"The method must be 'distance' or 'angle', not {method!r}.")
        if dimensions not in (2, 3):
            raise InputError(f"A map has 2 or 3 dimensions, not {dimensions!r}.")
        matrix, labels, columns, left_out = read_correlations(table, names, repair)
        points, misfit = methods[method](matrix, int(dimensions))
        return cls(points, misfit, method, labels, matrix, columns, left_out)

    @classmethod
    def sketch(cls, correlations: np.ndarray, names: list[str]) -> Self:
        """A quick map by distance, for a report."""
        return cls(*roughly_by_distance(correlations), "distance", names, correlations, names, [])

    @property
    def typical_error(self) -> float:
        """The root mean square of what the map gets wrong about a pair's correlation."""
        return float(np.sqrt(self.misfit / max(1, len(self.names) * (len(self.names) - 1))))

    def summary(self) -> str:
        misfit = f"{self.misfit:,.0f}" if self.misfit >= 100 else f"{round(self.misfit, 6):.3g}"
        return f"Misfit {misfit}: typically {self.typical_error:.2f} off per pair"

    def closest_pairs(self, count: int) -> list[tuple[str, str, float]]:
        """The most correlated pairs of different columns, the strongest first."""
        columns = np.array(self.columns)
        first, second = np.nonzero(np.triu(columns[:, None] != columns))
        values = self.correlations[first, second]
        return [
            (self.names[first[i]], self.names[second[i]], float(values[i]))
            for i in np.argsort(-np.abs(values), kind="stable")[:count]
        ]

    def to_dict(self) -> Content:
        """What `fewer map --json` prints."""
        return {
            "method": self.method,
            "dimensions": self.points.shape[1],
            "misfit": self.misfit,
            "typical_error": self.typical_error,
            "names": self.names,
            "points": self.points.tolist(),
            "left_out": self.left_out,
        }

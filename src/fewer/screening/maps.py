"""`fewer.correlation_map`: a picture of the inputs in which correlated ones lie close."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fewer.errors import InputError, suggestion
from fewer.screening.correlations import read_correlations
from fewer.screening.drawing import draw

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


@dataclass(frozen=True, eq=False, repr=False)
class CorrelationMap:
    """`points` has a row for each of `names`. `misfit` is summed over ordered pairs."""

    points: np.ndarray
    misfit: float
    method: str
    names: list[str]
    correlations: np.ndarray
    columns: list[str]  # the column behind each name: a category has a point for each value
    left_out: list[str]  # constant and empty columns

    def __repr__(self) -> str:
        return f"<CorrelationMap: {len(self.names)} by {self.method}, misfit {self.misfit:.4g}>"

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

    def plot(self, kept: Iterable[str] | None = None) -> "Figure":
        """A Plotly figure. The inputs named in `kept` stand out, and are labelled first."""
        from plotly.graph_objects import Figure

        if kept is None:
            return Figure(draw(self, None))
        marked = {kept} if isinstance(kept, str) else set(kept)
        for name in sorted(marked - {*self.names, *self.columns, *self.left_out}):
            raise InputError(f"The map has no input {name!r}.{suggestion(str(name), self.names)}")
        pairs = zip(self.names, self.columns, strict=True)
        return Figure(draw(self, np.array([not marked.isdisjoint(pair) for pair in pairs])))

    def to_dict(self) -> dict[str, Any]:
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


def correlation_map(
    R: Any, method: str = "distance", dimensions: int = 2, *, names: Sequence[str] | None = None
) -> CorrelationMap:
    """Map the inputs of a correlation matrix, or of a table of readings, in 2 or 3 dimensions.

    With `"distance"`, two points lie about 1 - |R| apart. With `"angle"`, each input is a unit
    vector, and the cosine between two is about R. `names` labels the columns of an array.

    >>> found = correlation_map([[1, -0.75], [-0.75, 1]])
    >>> print(np.linalg.norm(found.points[0] - found.points[1]).round(3), round(found.misfit, 6))
    0.25 0.0
    """
    from fewer.screening.layout import by_angle, by_distance

    methods = {"distance": by_distance, "angle": by_angle}
    if method not in methods:
        raise InputError(f"The method must be 'distance' or 'angle', not {method!r}.")
    if dimensions not in (2, 3):
        raise InputError(f"A map has 2 or 3 dimensions, not {dimensions!r}.")
    matrix, labels, columns, left_out = read_correlations(R, names)
    points, misfit = methods[method](matrix, int(dimensions))
    return CorrelationMap(points, misfit, method, labels, matrix, columns, left_out)

"""`fewer.correlation_map`, and how a map is shown: as a figure, a page or a table."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from fewer.errors import InputError, suggestion
from fewer.maps.placement import Placement
from fewer.report.console import plain, print_table
from fewer.report.map_chart import draw

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

PAIRS_SHOWN = 10


class CorrelationMap(Placement):
    """A placement that can draw itself."""

    def __repr__(self) -> str:
        return f"<CorrelationMap: {len(self.names)} by {self.method}, misfit {self.misfit:.4g}>"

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


def correlation_map(
    R: ArrayLike,
    method: str = "distance",
    dimensions: int = 2,
    *,
    names: Sequence[str] | None = None,
    repair: bool = True,
) -> CorrelationMap:
    """Map the inputs of a correlation matrix, or of a table of readings, in 2 or 3 dimensions.

    With `"distance"`, two points lie about 1 - |R| apart. With `"angle"`, each input is a unit
    vector, and the cosine between two is about R. `names` labels the columns of an array.
    With `repair`, spikes in the readings are clipped.

    >>> found = correlation_map([[1, -0.75], [-0.75, 1]])
    >>> print(np.linalg.norm(found.points[0] - found.points[1]).round(3), round(found.misfit, 6))
    0.25 0.0
    """
    return CorrelationMap.of(R, method, dimensions, names, repair)


def print_map(found: CorrelationMap) -> None:
    if pairs := found.closest_pairs(PAIRS_SHOWN):
        rows = ([first, second, f"{correlation:+.3f}"] for first, second, correlation in pairs)
        print_table(["most correlated", "with"], ["correlation"], rows)
    if found.left_out:
        print(plain(f"Left out, as constant or empty: {', '.join(found.left_out)}."))
    print(f"{found.summary()}.")


def map_page(found: CorrelationMap) -> str:
    from fewer.report.page import render_page

    return render_page(
        "map.html", map=found, figure=draw(found, None), pairs=found.closest_pairs(PAIRS_SHOWN)
    )

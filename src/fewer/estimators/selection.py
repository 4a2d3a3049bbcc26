"""A selector's result, which can also show itself."""

from typing import Any

import pandas as pd

from fewer.report import charts, network, report
from fewer.selection.result import Entry, Result


class Selection(Result):
    """Which inputs to keep, and why. See the reference for each field."""

    def to_html(self, command: str | None = None) -> str:
        """The report, as one page that works offline."""
        return report.render(self, command)

    def to_frame(self) -> pd.DataFrame:
        """A row for each input, with its verdict and what else is known of it.

        `error_if_lost` is in the selection's metric, as `expected_error` is.
        """
        sensors = {column: name for name, own in self.sensors.items() for column in own}
        effects = "error_if_lost", "direction", "delay", "dead_time", "time_constant"
        rows = {
            name: {
                "kept": name in self.kept,
                **entry,
                "sensor": sensors.get(name),
                "price": (self.prices or {}).get(sensors.get(name, name)),
                "stability": (self.stability or {}).get(name),
                **{key: self.effects.get(name, Entry()).get(key) for key in effects},
                "period": (self.periods or {}).get(name),
                "error": (self.estimates or {}).get(name, Entry()).get("error"),
            }
            for name, entry in self.verdicts.items()
        }
        frame = pd.DataFrame.from_dict(rows, "index").rename_axis("input")
        return frame.dropna(axis="columns", how="all")

    def plot(self) -> Any:
        """The error against the number of inputs, or their price, as a Plotly figure."""
        from plotly.graph_objects import Figure  # slow to import

        chart = (charts if self.estimates is None else network).error_curve(self)
        return Figure(chart).update_layout(template="plotly_white")

    def _repr_html_(self) -> str:
        return report.render_inline(self)

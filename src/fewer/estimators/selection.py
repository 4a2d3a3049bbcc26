"""A selector's result, which can also show itself."""

from fewer.report import report
from fewer.selection.result import Result


class Selection(Result):
    """Which inputs to keep, and why. See the reference for each field."""

    def to_html(self, command: str | None = None) -> str:
        """The report, as one page that works offline."""
        return report.render(self, command)

    def _repr_html_(self) -> str:
        return report.render_inline(self)

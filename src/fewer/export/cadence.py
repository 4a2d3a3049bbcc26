"""What one step of an export stands for: how long it lasts, and whether its inputs are means."""

from dataclasses import dataclass

from fewer.data.durations import spoken
from fewer.predictor.predictor import Predictor
from fewer.storage import Content


@dataclass(frozen=True)
class Cadence:
    period: float | None  # in seconds; None where the rows had no times in a known unit
    means: bool
    grid: float | None = None  # the step of the means, in the time column's own unit
    tabular: bool = False

    @staticmethod
    def of(predictor: Predictor, reading: Content | None = None) -> "Cadence":
        """`reading` is how the training files were read."""
        step, period = (
            (reading or {}).get("step"),
            None if predictor.tabular else predictor.timing.step,
        )
        grid = None if period or isinstance(step, str) else step
        return Cadence(period, step is not None, grid, predictor.tabular)

    def describe(self) -> str:
        if self.tabular:
            period = "No period: rows are independent, so step whenever there is one."
        elif self.period:
            period = (
                f"The period is {_in_words(self.period)}: step that often, also without readings."
            )
        elif self.grid:
            period = f"The period is {self.grid:g} in the unit of the training data's time column."
        else:
            period = "The period is unknown, since training had no times: step at its rows' pace."
        if self.means:
            return f"{period} Inputs are means over each period, but a category is its last value."
        return f"{period} Inputs are single readings, not means."


def _in_words(seconds: float) -> str:
    """
    >>> _in_words(0.08), _in_words(600), _in_words(2.5)
    ('0.08 s (80ms)', '600 s (10min)', '2.5 s')
    """
    usual = f"{1000 * seconds:g}ms" if seconds < 1 else spoken(seconds)
    return f"{seconds:g} s" + f" ({usual})" * (usual != f"{seconds:g}s")

"""Several small models that learn side by side, of which the best so far is followed.

An expert says how a model learns, and has one model for each position in its cycle.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fewer.streaming.scoring import forecast_experts, score_experts
from fewer.streaming.updating import MODEL, update_models

MAX_TERMS = 12  # a longer formula can't be read, and each row solves for all of its weights
LONGEST_CYCLE = 64  # a longer period would leave each position's model too few rows
# The evidence that a term needs. An idle term's is chi-squared with one degree of freedom, so
# of 100 idle terms one passes the strict bar 1% of the time, and the generous bar mostly.
STRICT, GENEROUS = 15.0, 6.0
CURVE_FEE = 4.0  # more for a term that isn't linear, so that a plain one wins where both fit
SCORE_ROWS = (500.0, 200.0)  # the main ranking's memory, and the peak's, which sees fewer rows

EXPERT = np.dtype(
    [
        ("cycle", "i8"),
        ("memory", "f8"),  # in a model's own rows; 0 for a naive forecast, which never learns
        ("bar", "f8"),
        ("lifetime", "f8"),
        ("skips_peak", "i8"),
        ("first", "i8"),  # the place of its first model
    ]
)


def _settings(period: int | None, naive: int) -> np.ndarray:
    rows = [(1, 0, 0.0, np.inf, False)] * naive
    # This one starts afresh again and again, so some model is always free of any bad past.
    rows.append((1, 64, STRICT, 384, False))
    rows.append((1, 4000, STRICT, np.inf, False))
    rows.append((1, 300, GENEROUS, np.inf, True))
    if period and period <= LONGEST_CYCLE:
        # Positions of one kind, such as a video's B frames, recur at a divisor of the period.
        # The peak (the I frame) is a kind of its own.
        divisors = [cycle for cycle in range(2, min(period, 9)) if period % cycle == 0]
        rows += [(cycle, 300, GENEROUS, np.inf, True) for cycle in divisors]
        rows.append((period, 1000, GENEROUS, np.inf, False))
    firsts = np.cumsum([0] + [row[0] for row in rows[:-1]])
    return np.array([(*row, first) for row, first in zip(rows, firsts, strict=True)], EXPERT)


@dataclass
class Experts:
    """Columns are numbered as in `stepwise`: the target, then the terms.

    The period's peak has a ranking of its own, and the other positions share one.
    """

    settings: np.ndarray  # by expert
    fees: np.ndarray  # by column
    scales: np.ndarray  # by position: the usual squared error, and that of the last few rows
    leaders: np.ndarray  # by ranking
    scores: np.ndarray  # by ranking and expert
    models: np.ndarray
    chosen: np.ndarray  # by model, as are the rest
    weights: np.ndarray
    means: np.ndarray
    sums: np.ndarray

    @staticmethod
    def start(period: int | None, naive: list[int], linear: list[bool]) -> Experts:
        """Experts that have learned nothing. Each `naive` column is a forecast as it stands."""
        settings = _settings(period, len(naive))
        count = settings["cycle"].sum()
        experts = Experts(
            settings,
            fees=np.zeros(1),
            scales=np.zeros((settings["cycle"].max(), 2)),
            leaders=np.zeros(2, np.int64),
            scores=np.zeros((2, len(settings))),
            models=np.zeros(count, MODEL),
            chosen=np.zeros((count, MAX_TERMS), np.int64),
            weights=np.zeros((count, MAX_TERMS)),
            means=np.full((count, 1), np.nan),
            sums=np.zeros((count, 1)),
        )
        experts.widen(linear)
        for model, column in enumerate(naive):
            experts.models["size"][model] = experts.weights[model, 0] = 1
            experts.chosen[model, 0], experts.means[model] = column, 0
        return experts

    def widen(self, linear: list[bool]) -> None:
        """Make room for more terms, which count as constant in the rows so far."""
        self.fees = np.append(self.fees, np.where(linear, 0, CURVE_FEE))
        width = len(self.fees)
        self.means = np.pad(self.means, [(0, 0), (0, len(linear))], constant_values=np.nan)
        self.sums = np.pad(self.sums, [(0, 0), (0, width * (width + 1) // 2 - self.sums.shape[1])])

    def usual_error(self, time: int) -> float:
        """The followed forecast's RMS error at the position of row `time`."""
        return self.scales.item(time % len(self.scales), 0) ** 0.5

    def columns(self, model: int, size: int) -> list[int]:
        return self.chosen[model, :size].tolist()

    def equation(self, model: int) -> tuple[np.ndarray, np.ndarray, float]:
        """A model's columns, in order, with their weights and the intercept."""
        order = np.argsort(self.chosen[model, : self.models["size"][model]])
        columns, weights = self.chosen[model, order], self.weights[model, order]
        return columns, weights, float(self.means[model, 0] - weights @ self.means[model, columns])

    def forecast(
        self, time: int, peak: bool, row: np.ndarray, limits: tuple[float, float], out: np.ndarray
    ) -> tuple[int, int]:
        """Write the forecasts for row `time` to `out`. Returns the followed model and its size."""
        return forecast_experts(
            self.settings, self.models, self.chosen, self.weights, self.means,
            self.scores[int(peak)], self.leaders[int(peak)], time, row, *limits, out,
        )  # fmt: skip

    def learn(
        self, time: int, peak: bool, horizon: int, row: np.ndarray, forecasts: np.ndarray
    ) -> None:
        """Score the `forecasts` made for row `time`, and learn from its `row` of columns."""
        ranking, position, errors = int(peak), time % len(self.scales), np.empty(len(self.settings))
        self.leaders[ranking], weight = score_experts(
            self.scores[ranking], self.leaders[ranking], SCORE_ROWS[ranking],
            self.scales[position], row[0], forecasts, errors,
        )  # fmt: skip
        update_models(
            self.settings, self.models, self.chosen, self.weights, self.means, self.sums,
            self.fees, self.scores[ranking], time, peak, horizon, row, weight, errors,
        )  # fmt: skip

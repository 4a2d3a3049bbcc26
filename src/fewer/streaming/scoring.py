"""The experts' forecasts, their scores, and which one is followed."""

import numpy as np

from fewer.jit import kernel

LEAST_AGE = 24  # rows that a model must learn from before it forecasts: two for each term
MARGIN = 0.99  # a new leader's score must be under this share of the old one's, or ties would flap
FURTHEST = 1.5  # times the best score; any excess fades, so an expert that turns good soon leads
SCALE_ROWS = 50  # that the usual error spans, which gives it to about a tenth
ROBUST = 0.1  # a row counts half at three times the usual error, where outliers begin
GRAIN = 1e-11  # errors under this share of the value are rounding
WORST = 7.0  # errors count up to so many times the usual, so one outlier can't pick the leader


@kernel
def forecast_experts(
    experts: np.ndarray,
    models: np.ndarray,
    chosen: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
    scores: np.ndarray,
    leader: int,
    time: int,
    row: np.ndarray,
    low: float,
    high: float,
    forecasts: np.ndarray,
) -> tuple[int, int]:
    """Write each expert's forecast for row `time` to `forecasts`, and last the one to follow.

    Returns the model that made that one, and its size. An expert whose model is too young
    gives the followed forecast, so it neither gains nor loses by it.
    """
    best, followed = np.inf, 0
    for r in range(len(experts)):
        m = experts[r]["first"] + time % experts[r]["cycle"]
        forecasts[r] = np.nan
        if experts[r]["memory"] == 0 or models[m]["age"] >= LEAST_AGE:
            total = means[m, 0]
            for i in range(models[m]["size"]):
                part = weights[m, i] * (row[chosen[m, i]] - means[m, chosen[m, i]])
                total += part if np.isfinite(part) else 0.0
            forecasts[r] = min(max(total, low), high)
            score = scores[r] * MARGIN if r == leader else scores[r]
            if score < best:
                best, followed, forecasts[-1] = score, m, forecasts[r]
    for r in range(len(experts)):
        if np.isnan(forecasts[r]):
            forecasts[r] = forecasts[-1]
    return followed, models[followed]["size"]


@kernel
def score_experts(
    scores: np.ndarray,
    leader: int,
    memory: float,
    scale: np.ndarray,
    actual: float,
    forecasts: np.ndarray,
    errors: np.ndarray,
) -> tuple[int, float]:
    """Score the `forecasts`, and write their `errors`, in units of the usual error.

    `scale` keeps the usual squared error, and that of the last few rows. Returns the new leader,
    and the weight that the row deserves.
    """
    square = (actual - forecasts[-1]) ** 2
    usual = scale[0] if scale[0] > 0 else square
    usual += (min(square, SCALE_ROWS * usual) - usual) / SCALE_ROWS
    scale[1] += (square - scale[1]) / 3
    # An average alone would take thousands of rows to follow a change by many powers of ten.
    scale[0] = min(max(usual, 1e-4 * square), 100 * scale[1])
    unit = max(scale[0] + ROBUST * square + (GRAIN * actual) ** 2, 1e-300)
    best = leader
    for r in range(len(scores)):
        errors[r] = min(max((actual - forecasts[r]) / np.sqrt(unit), -WORST), WORST)
        scores[r] += (errors[r] ** 2 + 1e-6 - scores[r]) / memory
    for r in range(len(scores)):
        if scores[r] < scores[best]:
            best = r
    if scores[best] < MARGIN * scores[leader]:
        leader = best
    for r in range(len(scores)):
        scores[r] -= max(scores[r] - FURTHEST * scores[best], 0.0) / 8
    return leader, 1 - ROBUST * square / unit

"""What one row does to the models that learn from it."""

import numpy as np

from fewer.jit import kernel
from fewer.streaming.scoring import LEAST_AGE
from fewer.streaming.stepwise import NEW, absorb, move, solve

MOVE_EVERY = 4  # rows; a move costs as much as several rows, and one row seldom changes the best
BEHIND = 1.3  # times the best score: too far back for one move to give it the lead
HANDICAP = 1.03  # times the second-best score, so a model that starts afresh must earn the lead
LOSS_ROWS = 64  # the short-lived model's memory, so that the two compare on equal terms
TRIAL = 2 * LOSS_ROWS  # rows before a model may be given up, by when its loss has settled
HOPELESS = 2.0  # times the loss of the short-lived model: more than chance gives on so many rows
LOSS_CAP = 4.0  # so that a few outliers condemn no model

MODEL = np.dtype(
    [
        ("size", "i8"),
        ("age", "i8"),
        ("weight", "f8"),  # the sum of its rows' weights
        ("weight_squares", "f8"),
        ("loss", "f8"),
        ("rival_loss", "f8"),  # the short-lived model's, on the same rows
        ("error", "f8"),  # the latest
        ("error_products", "f8"),  # of each error with the one before
        ("error_squares", "f8"),
    ]
)


@kernel
def update_models(
    experts: np.ndarray,
    models: np.ndarray,
    chosen: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
    sums: np.ndarray,
    fees: np.ndarray,
    scores: np.ndarray,
    time: int,
    peak: bool,
    horizon: int,
    row: np.ndarray,
    weight: float,
    errors: np.ndarray,
) -> None:
    """Give `row` to each expert's model for row `time`. `errors` are the experts' on that row."""
    rival, spread, best, second = 0.0, np.inf, np.inf, np.inf
    for score in scores:
        best, second = min(best, score), min(second, max(best, score))
    for r in range(len(experts)):
        expert, error = experts[r], errors[r]
        if expert["memory"] == 0 or (peak and expert["skips_peak"]):
            continue
        m = expert["first"] + time % expert["cycle"]
        model, loss = models[m], min(error**2, LOSS_CAP)
        if expert["lifetime"] < np.inf:
            rival = loss  # and `spread` is the variance of the target on its recent rows
            if model["age"] >= LEAST_AGE and sums[m, 0] > 0:
                spread = sums[m, 0] / model["weight"]
        if model["age"] >= LEAST_AGE:
            model["loss"] += (loss - model["loss"]) / LOSS_ROWS
            model["rival_loss"] += (rival - model["rival_loss"]) / LOSS_ROWS
        hopeless = model["age"] >= TRIAL and model["loss"] > HOPELESS * model["rival_loss"] + 1e-4
        # After a huge shift of level, what the target does lately is lost in the sums' rounding.
        swamped = NEW * sums[m, 0] > spread * model["weight"]
        if hopeless or swamped or model["age"] >= expert["lifetime"]:
            model["age"] = model["size"] = 0
            model["loss"] = model["rival_loss"] = 0.0
            scores[r] = max(scores[r], HANDICAP * second)
            for j in range(len(row)):
                means[m, j] = np.nan

        keep = 1 - 1 / expert["memory"] if model["age"] else 0.0
        absorb(sums[m], means[m], row, keep, keep * model["weight"], weight)
        model["age"] += 1
        model["weight"] = keep * model["weight"] + weight
        model["weight_squares"] = keep**2 * model["weight_squares"] + weight**2
        model["error_products"] = keep * model["error_products"] + error * model["error"]
        model["error_squares"] = keep * model["error_squares"] + error**2
        model["error"] = error

        model["size"] = solve(sums[m], chosen[m], model["size"], weights[m])
        # Moves are the dear part, so a long-lived model that is far behind makes fewer.
        idle = scores[r] > BEHIND * best and model["age"] >= TRIAL and expert["lifetime"] == np.inf
        if (model["age"] + r) % (MOVE_EVERY * 4 if idle else MOVE_EVERY) == 0:
            # Forecasts that overlap can share their errors, and then count as fewer rows.
            echo = max(model["error_products"] / (model["error_squares"] + 1e-9), 0.0)
            share = max((1 - echo) / (1 + echo), min(expert["cycle"] / horizon, 1.0))
            rows = share * (model["weight"] ** 2 / model["weight_squares"] - model["size"] - 2)
            if rows > 1:
                model["size"] = move(sums[m], chosen[m], model["size"], rows, expert["bar"], fees)
                model["size"] = solve(sums[m], chosen[m], model["size"], weights[m])

"""A distillation column with a soft sensor, for the tests of a model in service."""

from functools import cache

import numpy as np
import pandas as pd
from planted import drift

import fewer


def column(seed, rows=1200, wander=0.0):
    """`purity` needs `flow`, `heat`, which mostly follows it, and the `feed`.

    `wander` is the size of a slow error that no input explains.
    """
    random = np.random.default_rng(seed)
    flow, own, idle = drift(random, rows, 3, 0.9).T
    X = pd.DataFrame({"flow": 10 + flow, "heat": 80 + 5 * (0.9 * flow + 0.4 * own), "idle": idle})
    X["feed"] = np.repeat(random.choice(["light", "heavy"], rows // 10), 10)
    lagged = X.flow.shift(2).bfill()
    purity = lagged + 0.2 * X.heat + (X.feed == "light") + 0.1 * random.normal(size=rows)
    return X, (purity + wander * drift(random, rows, 1, 0.99)[:, 0]).rename("purity")


@cache
def sensor(wander=0.0, horizon=0):
    model, kept = fewer.Dictionary(max_terms=4), ["flow", "heat", "feed"]
    selector = fewer.Selector(model, horizon=horizon, keep=kept + ["purity"] * bool(horizon))
    return selector.fit(*column(0, wander=wander))


def answers(model, X, y=None, delay=None):
    """The batch's values and interval ends, a column each."""
    predictor = model.predictor_
    return predictor.answer(predictor.arrange(X, y=y), 90, delay).table[:, :, 0]


def rmse(predictions, truth):
    return np.sqrt(np.mean((predictions - truth) ** 2))

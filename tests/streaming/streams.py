"""Streams and helpers that the tests of the forecaster share."""

import numpy as np

NOISE = 0.1


def law(rows, seed=0, x=None, period=None):
    """y follows its own past, a and a lag of b, plus a cycle. c is idle."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3)) if x is None else x
    y = NOISE * random.normal(size=rows)
    if period:
        y += 3 * random.normal(size=period)[np.arange(rows) % period]
    for t in range(1, rows):
        y[t] += 0.6 * y[t - 1] + 0.8 * x[t - 1, 0] - 0.5 * x[max(t - 3, 0), 1]
    return y, x


def feed(forecaster, y, x=None):
    """The forecast after each row."""
    forecasts = []
    for t, value in enumerate(y):
        forecaster.learn_one(value, None if x is None else dict(zip("abc", x[t], strict=False)))
        forecasts.append(forecaster.forecast())
    return np.array(forecasts)


def error(y, forecasts, last, horizon=1):
    """The RMS error over the `last` rows."""
    return np.sqrt(np.nanmean((y[horizon:] - forecasts[:-horizon])[-last:] ** 2))

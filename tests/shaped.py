"""Planted targets that are no plain numbers: angles, counts, and what follows the clock."""

from functools import cache

import numpy as np
import pandas as pd
from planted import drift, small_blend

from fewer import Selector


def apart(first, second, period=360):
    return (np.asarray(first) - np.asarray(second) + period / 2) % period - period / 2


def vanes(seed=0, rows=1500):
    """The wind's direction, and a second vane with 3 degrees of noise."""
    random = np.random.default_rng(seed)
    wind = np.cumsum(12 * random.normal(size=rows))
    X = {"vane": (wind + 3 * random.normal(size=rows)) % 360, "other": random.normal(size=rows)}
    return pd.DataFrame(X).round(1), pd.Series(wind % 360, name="wind")


def counts(seed=0, rows=2500):
    """A product of its causes, with errors in proportion."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(drift(random, rows, 3, 0.5), columns=["a", "b", "other"]).round(3)
    return X, np.exp(0.7 * X.a + 0.5 * X.b + 0.15 * random.normal(size=rows)).rename("count")


def gusty(seed=0, rows=3000):
    """Its noise grows with `gusts`, on which its level hardly depends."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(drift(random, rows, 2, 0.8), columns=["a", "gusts"]).round(3)
    noise = 0.2 * np.exp(0.6 * X.gusts) * random.normal(size=rows)
    return X, (2 * X.a + 0.3 * X.gusts + noise).rename("y")


def office(seed=0, days=42, start="2025-03-03", zone=None):
    """Its load is high in working hours."""
    times = pd.date_range(start, periods=24 * days, freq="h", tz=zone, name="time")
    random = np.random.default_rng(seed)
    heat, other, noise = random.normal(size=(3, len(times)))
    busy = -2 * np.cos(np.asarray(times.hour) / 24 * 2 * np.pi) + 2.0 * (times.day_of_week < 5)
    X = pd.DataFrame({"heat": heat, "other": other}, times).round(3)
    return X, pd.Series(heat + busy + 0.2 * noise, times, name="load").round(3)


@cache
def vanes_ahead():
    """Two horizons of an angle and of a number that wanders."""
    X, wind = vanes()
    level = np.cumsum(np.roll(X.other, 1)) / 4
    return Selector("linear", horizon=[1, 3]).fit(X, pd.DataFrame({"wind": wind, "level": level}))


@cache
def with_logarithm():
    return Selector(small_blend()).fit(*counts())

"""Seeded problems whose right answer is known."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from fewer import Blend


def small_blend(**settings):
    """Every member that the default's search trains, at a fraction of the time."""
    return Blend(
        **{"units": 24, "terms": 6, "trees": 10, "hidden": 0, "dynamics": False} | settings
    )


def drift(random, rows, columns, memory):
    """Unit-variance series with autocorrelation `memory`."""
    noise = random.normal(size=(rows, columns))
    noise[1:] *= np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], noise, axis=0)


def lagged(values, rows, run):
    series = pd.Series(np.asarray(values))
    return series.groupby(run).shift(rows).groupby(run).bfill().to_numpy()


def clear_cut(seed=0, recordings=4, rows=150, noise=0.1):
    """y needs a and c, of a to e."""
    random = np.random.default_rng(seed)
    run = np.repeat(np.arange(recordings), rows)
    X = pd.DataFrame(drift(random, len(run), 5, 0.6), columns=[*"abcde"])
    y = X.a + 0.8 * np.tanh(lagged(X.c, 1, run)) + noise * random.normal(size=len(run))
    return X, y.rename("y"), run


def four_among_twenty(seed, memory=0.8):
    """Four true inputs with lagged, nonlinear effects, a noisy copy of each, and twelve others."""
    random = np.random.default_rng(seed)
    run = np.repeat(np.arange(8), 500)
    table = drift(random, len(run), 20, memory)
    table[:, 4:8] = table[:, :4] + 0.5 * random.normal(size=(len(run), 4))
    a, b, c, d = (lagged(table[:, i], rows, run) for i, rows in enumerate((3, 1, 0, 2)))
    y = np.tanh(1.5 * a) + 0.5 * b * c + 0.5 * c + 0.4 * np.abs(d) + 0.4 * d
    names = [
        f"{kind}{i}" for kind, n in (("true", 4), ("copy", 4), ("other", 12)) for i in range(n)
    ]
    X = pd.DataFrame(table, columns=names)[random.permutation(names)]
    return X, y + 0.2 * random.normal(size=len(run)), run


def unrelated(seed, rows=1000, columns=8, memory=0.95):
    table = drift(np.random.default_rng(seed), rows, columns + 1, memory)
    return table[:, 1:], table[:, 0]


def law(table):
    return 2 * table.a * table.b - 3 * np.log(table.c) + 0.5 * table.d**2


def lawful(seed=0, rows=1500, signed=True):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, 8)) if signed else random.uniform(0.5, 3, (rows, 8))
    X = pd.DataFrame(values, columns=[*"abcdefgh"]).assign(c=random.uniform(0.5, 3, rows))
    return X, (law(X) + 0.05 * random.normal(size=rows)).rename("y")

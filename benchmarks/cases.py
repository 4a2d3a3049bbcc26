"""Planted problems on which a selection is easily wrong. Each makes (X, y, groups) from a seed.

Unless it says otherwise, there are 3,000 rows of inputs with autocorrelation 0.9, and noise 0.1.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def series(random, rows=3000, names="abcdef", memory=0.9):
    noise = random.normal(size=(rows, len(names)))
    noise[1:] *= np.sqrt(1 - memory**2)
    return pd.DataFrame(lfilter([1], [1, -memory], noise, axis=0), columns=[*names])


def plain(seed, rows=3000, noise=0.1):
    """y = a + 0.5b, near 20."""
    random = np.random.default_rng(seed)
    X = series(random, rows)
    return X, (20 + X.a + 0.5 * X.b + noise * random.normal(size=rows)).rename("y"), None


def random_walks(seed):
    walks = np.random.default_rng(seed).normal(size=(3000, 9)).cumsum(axis=0)
    return pd.DataFrame(walks[:, 1:], columns=[*"abcdefgh"]), walks[:, 0], None


def drifting(seed):
    """y = a + a drift of SD 0.3, 1 or 3. Three of the other inputs drift too."""
    random = np.random.default_rng(seed)
    X, walks = series(random), random.normal(size=(3000, 4)).cumsum(axis=0)
    walks /= walks.std(axis=0)
    X[[*"def"]] = walks[:, 1:]
    return X, X.a + (0.3, 1, 3)[seed % 3] * walks[:, 0] + 0.1 * random.normal(size=3000), None


def machines(seed, count=3):
    """y = a + 0.5b + an offset for each machine. The four useless inputs have offsets too."""
    X, y, _ = plain(seed)
    random, run = np.random.default_rng([seed, 1]), np.arange(3000) * count // 3000
    X[[*"cdef"]] += 3 * random.normal(size=(count, 4))[run]
    return X, y + 2 * random.normal(size=count)[run], run


def far_from_rest(seed):
    """A first-order response to a, with noise 0.01, that starts far off in each of 4 recordings."""
    random = np.random.default_rng(seed)
    X, run = series(random), np.arange(3000) // 750
    drives = X.a.to_numpy().reshape(4, 750)
    y = lfilter([0.2], [1, -0.8], drives, zi=4 * random.normal(size=(4, 1)))[0].ravel()
    return X, y + 0.5 * X.b + 0.01 * random.normal(size=3000), run


def glitches(seed):
    X, y, _ = plain(seed)
    y[np.random.default_rng(seed).choice(3000, 1 + seed % 5, replace=False)] = 850
    return X, y, None


def rare_events(seed):
    """c trips the target on a few rows."""
    X, y, _ = plain(seed)
    X["c"] = np.random.default_rng([seed, 1]).random(3000) < 0.004
    return X, y + 40 * X.c, None


def cauchy(seed):
    X, y, _ = plain(seed, noise=0)
    return X, y + 0.1 * np.random.default_rng([seed, 1]).standard_cauchy(3000), None


def outage(seed):
    """a is empty (even seeds) or frozen (odd seeds) on 30% of the rows."""
    X, y, _ = plain(seed)
    first = np.random.default_rng(seed).integers(100, 2000)
    X.loc[first : first + 899, "a"] = X.a[first] if seed % 2 else np.nan
    return X, y, None


def zeros(seed, share=0.2, run=1, delay=0, off=None):
    """y = a[t - delay] + 0.5b, with inputs near 5. On a share of the rows, in runs, a reads 0.

    It is dead there, unless a machine is really `off`, which acts as if a were so far from 5.
    """
    random = np.random.default_rng(seed)
    X, noise = series(random), 0.1 * random.normal(size=3000)
    rows = np.repeat(random.permutation(3000 // run) < share * 3000 / run, run)
    drive = X.a if off is None else X.a.mask(rows, off)
    y = np.roll(drive, delay) + 0.5 * X.b + noise
    return (X + 5).assign(a=(X.a + 5).mask(rows, 0)), y.rename("y"), None


def sparse_labels(seed):
    """p = a + 0.5b on every 10th row, and q = c on every 21st."""
    X, y, _ = plain(seed)
    q = X.c + 0.1 * np.random.default_rng([seed, 1]).normal(size=3000)
    return X, pd.DataFrame({"p": y.where(X.index % 10 == 0), "q": q.where(X.index % 21 == 0)}), None


def shuffled_classes(seed):
    X, _, _ = plain(seed)
    return X, np.random.default_rng([seed, 1]).choice(["low", "mid", "high"], 3000), None


def drifting_classes(seed):
    """Three classes in 3, 6 or 12 long stretches, among random walks."""
    stretches = np.arange(3000) * (3, 6, 12)[seed % 3] // 3000
    return random_walks(seed)[0], np.array(["low", "mid", "high"])[stretches % 3], None


def unrelated_classes(seed):
    """The class follows a series that is not among the inputs."""
    X, _, _ = plain(seed)
    return X.drop(columns="c"), np.where(X.c > seed % 2, "high", "low"), None


def threshold(seed):
    """The class is whether c is above 0 or 1.5."""
    X, _, _ = plain(seed)
    return X, np.where(X.c > 1.5 * (seed % 2), "high", "low"), None


def meter(seed):
    """A total that rises at a pace which a sets."""
    random = np.random.default_rng(seed)
    X = series(random, names="abc")
    pace = 2 + 0.5 * X.a.shift(1, fill_value=0) + 0.1 * random.normal(size=3000)
    return X, pace.cumsum().rename("total"), None


def dead_time(seed, delay, rows=4000):
    """y = a[t - delay] + 0.5b, where a was already running before the first row."""
    random = np.random.default_rng(seed)
    X = series(random, rows + delay)
    y = X.a.shift(delay) + 0.5 * X.b + 0.1 * random.normal(size=len(X))
    return X[delay:].reset_index(drop=True), y[delay:].to_numpy(), None


def slow_response(seed, slowness=1000, rows=30_000):
    """y follows a through a first-order lag, with SD 1 and noise 0.05."""
    random = np.random.default_rng(seed)
    X = series(random, rows, "abcd")
    y = lfilter([1 / slowness], [1, 1 / slowness - 1], X.a) * np.sqrt(2 * slowness / 19)
    return X, y + 0.05 * random.normal(size=rows), None


def process(seed, delay, rows, period=None, curve=lambda x: x):
    """y = 0.5b + a curve of a, after a dead time and a lag of so many rows, or fading ringing."""
    random = np.random.default_rng(seed)
    X, pole = series(random, 4000, "abc"), np.exp(-1 / rows + 2j * np.pi / (period or np.inf))
    below = np.poly([pole, pole.conjugate()] if period else [pole.real])
    response = lfilter([1], below, np.roll(curve(X.a), delay))
    y = response / response.std() + 0.5 * X.b + 0.1 * random.normal(size=4000)
    return X[1000:].reset_index(drop=True), y[1000:].rename("y"), None


def random_process(seed):
    """A `process` with a drawn curve, and its dead time (0 to 250) and time constant (2 to 100)."""
    random = np.random.default_rng([seed, 2])
    delay, rows = int(251 ** random.random()) - 1, 2 * 50 ** random.random()
    period = max(rows * random.uniform(0.7, 2), 8) if seed % 4 == 3 else None
    curve = (lambda x: x, np.tanh, np.square, lambda x: np.maximum(x, 0), np.abs)[seed % 5]
    return process(seed, delay, rows, period, curve), delay, rows


def tank(seed):
    """The level is the total of an inflow a less an outflow b, each near 5."""
    random = np.random.default_rng(seed)
    X = series(random) + 5
    level = 0.02 * (X.a - X.b).cumsum()
    return X, (50 + level + 0.1 * random.normal(size=3000)).rename("level"), None


def battery(seed):
    """A current a charges it with a loss of a fifth, and drains it without one."""
    random = np.random.default_rng(seed)
    X = series(random)
    charge = 0.02 * (0.08 + np.minimum(X.a, 0.8 * X.a)).cumsum()
    return X, (50 + charge + 0.1 * random.normal(size=3000)).rename("charge"), None


def late_class(seed, delay=40):
    """The class is whether a was above 0 so many rows ago."""
    X = series(np.random.default_rng(seed), 3000 + delay)
    return X[delay:].reset_index(drop=True), np.where(X.a[:3000] > 0, "high", "low"), None


def recordings(seed, count, rows):
    """y = a + 0.8*tanh(c) with noise 0.5, where inputs have autocorrelation 0.6."""
    random = np.random.default_rng(seed)
    X = series(random, count * rows, "abcde", 0.6)
    y = X.a + 0.8 * np.tanh(X.c) + 0.5 * random.normal(size=len(X))
    return X, y, np.repeat(np.arange(count), rows)

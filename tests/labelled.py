"""Planted problems whose target is a class."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

NAMES = np.array(["idle", "run", "walk"], object)


def sensors(codes, seed=0):
    """`level` tells running, `shake` tells walking, and the other two tell nothing."""
    random, rows = np.random.default_rng(seed), len(codes)
    noise = random.normal(size=(4, rows))
    return pd.DataFrame(
        {
            "level": noise[0] + 4 * (codes == 1),
            "shake": noise[1] * (0.3 + 2 * (codes == 2)),
            "noise": noise[2],
            "slow": lfilter([0.4], [1, -0.9], noise[3]),
        }
    )


def activities(seed=0, stretches=40, rows=30):
    """One stream in which `a` and `b` each tell one class by their level."""
    random = np.random.default_rng(seed)
    codes = np.repeat(random.integers(0, 3, stretches), rows)
    X = pd.DataFrame(random.normal(size=(len(codes), 4)), columns=list("abcd"))
    X["a"] += 4 * (codes == 1)
    X["b"] += 4 * (codes == 2)
    return X, pd.Series(NAMES[codes], name="state")

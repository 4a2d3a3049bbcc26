"""Simulated radio recordings, in the setting of the ESNigma paper."""

import numpy as np
import pandas as pd

# An L of two corridors, 40 m in all. Spares hang beside another anchor and see what it sees.
_CORRIDORS = np.array([(0.0, 0.0), (24.0, 0.0), (24.0, 16.0)])
_ANCHORS = {
    "entrance": (-1.0, 1.0),
    "entrance_spare": (-1.0, 1.2),
    "office": (8.0, -1.5),
    "stairs": (16.0, 1.5),
    "corner": (25.0, -1.0),
    "corner_spare": (25.2, -1.0),
    "kitchen": (22.5, 8.0),
    "lab": (25.0, 17.0),
    "car_park": (90.0, -70.0),
}
_SENSITIVITY = -97.0  # dBm


def simulate(
    recordings: int = 12, rows: int = 300, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    """A robot drives along corridors and logs each anchor's signal strength, in dBm.

    Returns the readings, the robot's x and y in metres, and each row's recording. Signals fall
    with distance, and suffer shadowing, fading and lost packets. Two anchors are spares, one is
    almost out of reach, one is broken and wanders, and one is stuck.

    >>> X, y, run = simulate(recordings=2, rows=100)
    >>> X.shape, list(y), run.max().item()
    ((200, 11), ['x', 'y'], 2)
    """
    random = np.random.default_rng(seed)
    position = np.concatenate([_drive(random, rows, back=k % 2 == 1) for k in range(recordings)])
    readings = {}
    for name, place in _ANCHORS.items():
        if not name.endswith("_spare"):
            waves, phases = random.normal(0, 0.6, (2, 12)), random.uniform(0, 2 * np.pi, 12)
            shadow = 3 * np.sqrt(2 / 12) * np.cos(position @ waves + phases).sum(axis=1)
            # People and doors dim neighbours alike.
            shadow += 3 * _drift(random, len(position), 0.7)
        distance = np.hypot(np.linalg.norm(position - place, axis=1), 1)
        strength = -42 - 26 * np.log10(distance) + shadow + random.normal(0, 1, len(position))
        heard = (strength > _SENSITIVITY) & (random.random(len(position)) > 0.06)
        readings[name] = np.where(heard, strength.round(), np.nan)
    readings["broken"] = (-70 + 6 * _drift(random, len(position), 0.95)).round()
    readings["stuck"] = np.full(len(position), -60.0)
    targets = pd.DataFrame(position.round(3), columns=["x", "y"])
    return pd.DataFrame(readings), targets, np.repeat(np.arange(1, recordings + 1), rows)


def _drive(random: np.random.Generator, rows: int, back: bool) -> np.ndarray:
    marks = np.cumsum([0, *np.linalg.norm(np.diff(_CORRIDORS, axis=0), axis=1)])
    along = np.cumsum(np.exp(0.4 * _drift(random, rows, 0.97)))
    along = marks[-1] * (along[::-1] if back else along) / along[-1]
    return np.column_stack(
        [np.interp(along, marks, axis) + 0.2 * _drift(random, rows, 0.98) for axis in _CORRIDORS.T]
    )


def _drift(random: np.random.Generator, rows: int, memory: float) -> np.ndarray:
    """A series with unit variance and autocorrelation `memory`."""
    series = random.normal(size=rows)
    for t in range(1, rows):
        series[t] = memory * series[t - 1] + np.sqrt(1 - memory**2) * series[t]
    return series

"""One training (9,600 rows, 10 inputs, 4 folds, 4 ridges, one thread) beside reservoirpy.

python benchmarks/training.py
"""

import time

import numpy as np
import peers
from threadpoolctl import threadpool_limits
from timing import best_time

import fewer

ROWS, INPUTS = 9600, 10


def in_search(climb: fewer.Selector, *data: np.ndarray) -> float:
    """The mean time from one training's report of progress to the next's."""
    ends: dict[int, float] = {}
    climb.fit(*data, progress=lambda _, count: ends.setdefault(count, time.process_time()))
    last = climb.selection_.trainings
    return (ends[last] - ends[1]) / (last - 1)


def compare(units: int) -> None:
    random = np.random.default_rng(0)
    X, runs = random.normal(size=(ROWS, INPUTS)), np.arange(ROWS) // 800
    y = np.tanh(X[:, :2]) + np.roll(X[:, 2:4], 1, axis=0) + 0.3 * random.normal(size=(ROWS, 2))
    model = fewer.Reservoir(units=units, leak=0.1, input_scale=0.5, ridge=peers.RIDGES)
    climb = fewer.Selector(model, "hill-climb", nested=False, n_jobs=1)
    whole = best_time(lambda: climb.fit(X, y, runs)) / climb.selection_.trainings
    each = min(in_search(climb, X, y, runs) for _ in range(5))
    peer = best_time(lambda: peers.train(X, y, runs, units, 0.1), 5)
    states = random.normal(size=(2048, units)).astype(np.float32)
    syrk = best_time(lambda: [states.T @ states for _ in range(20)]) / 20 * ROWS / len(states)
    print(
        f"{units} units: reservoirpy {1e3 * peer:.0f} ms; "
        f"a training in a hill climb {1e3 * each:.1f} ms ({peer / each:.1f}x); "
        f"the whole selection over its trainings {1e3 * whole:.1f} ms ({peer / whole:.1f}x); "
        f"syrk alone takes {1e3 * syrk:.1f} ms"
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        compare(100)
        compare(500)

"""The derivatives of a simulation by its weights, which are carried forward in time."""

import numpy as np

from fewer.jit import as_argument, kernel
from fewer.linalg.lanes import LANES, greatest, least, load, store
from fewer.models.state_space.system import System

_FLOOR = 1e-18  # keeps fading derivatives from becoming subnormal floats, which are slow
_CEILING = 1e15  # and those of a chaotic system from overflowing


def jacobian(
    system: System, free: np.ndarray, features: np.ndarray, starts: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """A row for each score of each of `rows`. The columns are the matrix's `free` entries, the
    floors, the caps, and the first state of the row's own recording."""
    owner, column = np.nonzero(free)
    units, states, matrix = system.units, system.states, system.matrix
    count = len(owner) + 3 * states
    # What each weight's own row adds to each state and score: all of it, or through its unit.
    paths = np.hstack([matrix[units:, system.seen :], np.eye(len(matrix) - units)])
    direct = np.zeros((len(paths), count + -count % LANES), np.float32)
    direct[:, : len(owner)] = paths[:, owner]
    by_state = np.zeros((len(matrix), LANES), np.float32)
    by_state[:, :states] = matrix[:, system.x]
    drives = features[:, : system.seen] @ matrix[:units, : system.seen].T
    out = np.empty((len(rows), len(paths) - states, count))
    places = as_argument(np.array([owner, column]), np.uint32)
    limits = as_argument(system.limits, np.float64)
    outward = as_argument(paths[:, :units], np.float32)
    _carry(places, direct, by_state, outward, limits, features, drives, starts, rows, out)
    return out.reshape(-1, count)


@kernel
def _carry(
    places: np.ndarray,
    direct: np.ndarray,
    by_state: np.ndarray,
    outward: np.ndarray,
    limits: np.ndarray,
    features: np.ndarray,
    drives: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
) -> None:
    (results, stride), units, states = direct.shape, drives.shape[1], limits.shape[1]
    weights, done = places.shape[1], 0
    both, now = np.zeros((2 * results, stride), np.float32), 0  # this row's, and the next one's
    slopes, moved = np.ones(len(by_state), np.float32), np.zeros(stride, np.float32)
    through, row = np.zeros((results, LANES), np.float32), np.zeros(features.shape[1], np.float32)
    for t in range(rows[-1] + 1):
        for k in range(states):
            x = features[t, 1 + k]
            if starts[t] or not limits[0, k] < x < limits[1, k]:
                cause = 0 if x <= limits[0, k] else 1 if x >= limits[1, k] else 2
                for p in range(stride):
                    both[now + k, p] = 0
                both[now + k, weights + cause * states + k] = 1
        for j in range(units):
            slopes[j] = 1.5 * max(1 - drives[t, j] ** 2, 0.0)
        for i in range(len(row)):
            row[i] = features[t, i]
        for p in range(weights):
            moved[p] = slopes[places[0, p]] * row[places[1, p]]
        wanted, new = t == rows[done], results - now
        for r in range(results if wanted else states):
            lanes = load(by_state, (units + r) * LANES)
            for j in range(units):
                lanes = lanes + outward[r, j] * slopes[j] * load(by_state, j * LANES)
            store(through, r * LANES, lanes)
        for r in range(results if wanted else states):
            for p in range(0, stride, LANES):
                lanes = load(direct, r * stride + p) * load(moved, p) + _FLOOR
                for k in range(states):
                    lanes = lanes + through[r, k] * load(both, (now + k) * stride + p)
                if r < states:  # the change is added last, or a slow state would lose its digits
                    lanes = lanes + load(both, (now + r) * stride + p)
                    lanes = least(greatest(lanes, -_CEILING), _CEILING)
                store(both, (new + r) * stride + p, lanes)
        if wanted:
            for r in range(states, results):
                for p in range(out.shape[2]):
                    out[done, r - states, p] = both[new + r, p]
            done += 1
        now = new

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from fewer.screening.timeline import Timeline
from fewer.significance.whitening import sum_products, whiten


def slow_surprises(series, history, reflections):
    """Predict each value from as much past as it has, with the Levinson recursion's weights."""
    filters = [np.ones(1)]
    for reflection in reflections:
        last = np.append(filters[-1], 0)
        filters.append((last - reflection * last[::-1]) / np.sqrt(1 - reflection**2))
    orders = np.minimum(history, len(reflections))
    return np.array([filters[p] @ series[t - p : t + 1][::-1] for t, p in enumerate(orders)])


def test_whitening_recovers_the_noise_that_drives_a_series():
    noise = np.random.default_rng(0).normal(size=5000)
    surprises, _ = whiten(lfilter([1], [1, -1.5, 0.56], noise), np.arange(5000))
    assert np.corrcoef(surprises, noise)[0, 1] > 0.99


@given(st.integers(0, 1000), st.integers(1, 4), st.sampled_from([0.4, 1.0]))
def test_kernels_match_their_slow_twin(seed, width, share_known):
    random = np.random.default_rng(seed)
    series = lfilter([1], [1, -1.2, 0.5], random.normal(size=300))
    starts = np.append(True, random.random(299) < 0.02)
    known = Timeline.of(starts).take(random.random(300) < share_known)
    edges = np.append(np.flatnonzero(known.history % width == 0), len(known))
    history = known.take(edges[:-1]).history
    lagged = [
        [part.mean() for part in np.split(series[known.lagged(lag)], edges[1:-1])]
        for lag in range(4)
    ]
    surprises, reflections = whiten(np.array(lagged[0]), history)
    slow = np.array([slow_surprises(np.array(steps), history, reflections) for steps in lagged])
    assert surprises == pytest.approx(slow[0])

    targets, blocks = random.normal(size=(len(history), 2)), np.arange(len(history)) % 3
    sums = np.zeros((3, 2, 4))
    sum_products(
        series, known.rows, known.origins, edges, history, reflections, targets, blocks, sums
    )
    for block in range(3):
        assert sums[block] == pytest.approx((slow[:, blocks == block] @ targets[blocks == block]).T)

"""Peaks of a few rows each are caught, in a batch, live and from a saved model."""

import numpy as np
import pandas as pd
import pytest
from planted import small_blend

import fewer
from benchmarks import cases


def peaks(seed, sign=1, rows=4000):
    random = np.random.default_rng(seed)
    X = cases.series(random, rows, "abcd")
    on = (X.a > 1.5) & (sign * X.b > 1.5)
    return X, (X.c + 30 * sign * on + 0.1 * random.normal(size=rows)).rename("y"), on


@pytest.mark.parametrize("sign", [1, -1])
def test_the_inputs_of_rare_peaks_are_kept_and_most_peaks_are_caught(sign):
    right, (new, truth, on) = 0, peaks(99, sign, 20_000)
    for seed in range(3):
        selector = fewer.Selector(small_blend(), nested=False).fit(*peaks(seed, sign)[:2])
        caught = np.mean(np.abs(selector.predict(new) - truth)[on] < 15)
        right += selector.selection_.kept == ["a", "b", "c"] and caught > 0.5
    assert right >= 2


def test_one_of_two_targets_may_have_events_and_steps_equal_the_batch(tmp_path):
    X, y, _ = peaks(0, sign=-1)
    Y = pd.DataFrame({"y": y, "z": X.d.where(X.index % 3 == 0)})
    fewer.Selector(small_blend(), nested=False).fit(X, Y).save(tmp_path / "model.json")
    selector, near = fewer.load(tmp_path), X[y.idxmin() - 20 :][:40]
    live, batch = selector.start(), np.asarray(selector.predict(near))
    assert batch[20, 0] < -20
    steps = [live.step(row).value for row in near.to_dict("records")]
    np.testing.assert_allclose(steps, batch, atol=1e-3)

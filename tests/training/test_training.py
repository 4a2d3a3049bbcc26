import tracemalloc

import naive
import numpy as np
import pytest
from planted import clear_cut
from scipy.optimize import nnls

import fewer
from fewer.training import sums, term_sums
from fewer.training.blending import blend_weights, least_error_weights


@pytest.mark.parametrize("metric", ["relative", "euclidean"])
@pytest.mark.parametrize("ridge", [1e-7, 0.1])
def test_a_training_equals_refitting_each_fold(metric, ridge):
    X, y, run = clear_cut(rows=1100)
    Y = np.column_stack([y, 10 * X.b + y])
    Y[::3] = np.nan
    model = fewer.Reservoir(units=20, leak=0.5, input_scale=0.5, ridge=ridge)
    selector = fewer.Selector(model, metric=metric, keep=list(X), nested=False).fit(X, Y, run)
    network = selector.predictor_.parts[0][1].network
    states = naive.states(network, X.to_numpy(), np.diff(run, prepend=-1) != 0)
    known, residuals = ~np.isnan(Y[:, 0]), []
    for k in range(4):
        train, test = known & (run != k), known & (run == k)
        residuals.append(naive.ridge(states[train], Y[train], ridge)(states[test]) - Y[test])
    residuals = np.vstack(residuals)
    errors = {
        "relative": np.sqrt(np.mean((residuals / Y[known].std(axis=0)) ** 2)),
        "euclidean": np.linalg.norm(residuals, axis=1).mean(),
    }
    assert selector.selection_.validation_error == pytest.approx(errors[metric], rel=1e-3)
    final = naive.ridge(states[known], Y[known], ridge)(states)
    np.testing.assert_allclose(selector.predict(X, run), final, atol=0.02)


def test_recomputing_features_gives_what_keeping_them_does(monkeypatch):
    X, y, _ = clear_cut(rows=2500)
    kept = fewer.Blend().fit(X, y)
    for module in sums, term_sums:
        monkeypatch.setattr(module, "_KEEP_BYTES", 0)
    monkeypatch.setattr(term_sums, "_SPANS", 1)
    again = fewer.Blend().fit(X, y)
    assert again.validation_error_ == pytest.approx(kept.validation_error_, rel=1e-8)


def test_memory_does_not_grow_with_rows_times_units():
    X, y, _ = clear_cut(rows=25_000)
    model = fewer.Reservoir(units=400, leak=0.5, input_scale=0.5)
    tracemalloc.start()
    model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) * 400 * 4 / 2


def test_blend_weights_favour_the_better_member_and_sum_to_one():
    noise = np.random.default_rng(0).normal(size=(2, 1000))
    weights = blend_weights(np.cov([0.1 * noise[0], noise[1], noise[1]]))
    assert weights.sum() == pytest.approx(1)
    assert weights.min() >= 0
    assert weights[0] > 0.95


@pytest.mark.parametrize("seed", range(20))
def test_the_least_error_weights_are_those_of_non_negative_least_squares(seed):
    random = np.random.default_rng(seed)
    errors = random.normal(size=(6, 6)) @ random.normal(size=(6, 50)) + 3 * random.normal(size=50)
    expected = nnls(np.vstack([errors.T, np.full(6, 1e5)]), np.r_[np.zeros(50), 1e5])[0]
    np.testing.assert_allclose(least_error_weights(errors @ errors.T), expected, atol=1e-5)

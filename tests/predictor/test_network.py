import naive
import numpy as np
import pytest
from planted import clear_cut

import fewer
from fewer.predictor.network import Network


def fitted_part(X, y, run, **settings):
    model = fewer.Reservoir(**settings).fit(X, y, groups=run)
    return model, model.predictor_.parts[0][1]


@pytest.mark.parametrize("units", [1, 2, 15, 16, 17, 100])
@pytest.mark.parametrize("leak", [0.1, 1.0, "mixed"])
def test_the_kernel_follows_the_equation(units, leak):
    X, y, run = clear_cut(rows=40)
    network = fitted_part(X, y, run, units=units, leak=leak, input_scale=1.5)[1].network
    table, starts, tape = X.to_numpy(), np.diff(run, prepend=-1) != 0, network.tape()
    fast = [network.run(table[rows], starts[rows], tape) for rows in (np.s_[:57], np.s_[57:])]
    np.testing.assert_allclose(np.vstack(fast), naive.states(network, table, starts), atol=5e-5)


def test_the_rational_tanh_is_within_1e_5():
    one, none = np.ones(1), np.zeros((0, 1))
    network = Network(0 * one, one, one[None], 1.0, np.zeros(0, int), none, 0 * one, one)
    x = np.concatenate([np.linspace(-20, 20, 40001), [-1e30, 1e30]])
    states = network.run(x[:, None], np.zeros(len(x), bool), network.tape())
    assert np.abs(states[:, 0] - np.tanh(x)).max() < 1e-5


@pytest.mark.parametrize("leak", [0.05, 0.7])
def test_the_esnigma_score_follows_the_papers_recursion(leak):
    X, y, run = clear_cut()
    model, part = fitted_part(X, np.column_stack([y, y + X.e]), run, units=30, leak=leak)
    expected = naive.esnigma(part.network, part.weights)
    np.testing.assert_allclose(model.esnigma_scores_, expected, rtol=1e-6)


def test_the_spectral_radius_is_the_one_asked_for():
    network = fitted_part(*clear_cut(), spectral_radius=0.9)[1].network
    assert np.abs(np.linalg.eigvals(network.recurrent_weights())).max() == pytest.approx(0.9, 1e-4)


def test_a_changed_input_moves_the_predictions_as_a_new_run_would():
    X, y, run = clear_cut()
    table, starts = X.to_numpy(), np.diff(run, prepend=-1) != 0
    for _, part in fewer.Blend(hidden=8).fit(X, y, groups=run).predictor_.parts:
        own = X[[reading.name for reading in part.readings]].to_numpy()
        change = np.zeros(own.shape)
        change[:, 0] = table[::-1, 0]
        [effect] = part.effects(own, starts, [([0], change[:, :1])])
        moved = part.predict(own + change, starts) - part.predict(own, starts)
        np.testing.assert_allclose(effect, moved, atol=1e-3)

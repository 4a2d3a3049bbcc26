from itertools import islice

import numpy as np
import pytest
from scipy.optimize import least_squares

from fewer.linalg.levenberg_marquardt import Prior, descend, minimise

TIMES = np.linspace(0, 5, 200)
START = np.array([1.0, 1.0, 2.5])


def ringing(weights):
    size, decay, pace = weights
    return size * np.exp(-decay * TIMES) * np.cos(pace * TIMES)


def callbacks(truth):
    def normal_equations(weights):
        slopes = np.array([ringing(weights + 1e-20j * unit).imag * 1e20 for unit in np.eye(3)])
        return slopes @ slopes.T, slopes @ (truth - ringing(weights))

    return lambda weights: np.sum((truth - ringing(weights)) ** 2), normal_equations


def noisy(seed):
    return ringing([3, 0.5, 3]) + np.random.default_rng(seed).normal(0, 0.1, len(TIMES))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("ridge", [0.0, np.array([5.0, 0.0, 20.0])])
def test_it_ends_where_scipy_does(seed, ridge):
    truth = noisy(seed)
    found = minimise(START, *callbacks(truth), Prior(ridge, START), tolerance=1e-14)
    twin = least_squares(
        lambda w: np.r_[truth - ringing(w), np.sqrt(ridge) * (w - START)], START, ftol=1e-14
    )
    assert found.weights == pytest.approx(twin.x, rel=1e-5)
    assert found.loss == pytest.approx(np.sum((truth - ringing(twin.x)) ** 2), rel=1e-5)


def test_a_relative_prior_is_in_units_of_the_loss_and_so_spares_clean_rows():
    prior = Prior(0.05, START, relative=True)
    found = minimise(START, *callbacks(noisy(0)), prior, tolerance=1e-14)
    fixed = minimise(START, *callbacks(noisy(0)), Prior(0.05 * found.loss, START), tolerance=1e-14)
    assert found.weights == pytest.approx(fixed.weights, rel=1e-5)
    clean = minimise(START, *callbacks(ringing([3, 0.5, 3])), prior)
    assert clean.weights == pytest.approx([3, 0.5, 3])


@pytest.mark.parametrize("refusal", [np.inf, np.nan])
def test_every_step_is_allowed_and_lowers_the_loss(refusal):
    loss, normal_equations = callbacks(noisy(0))
    asked = []

    def bounded(weights):
        asked.append(weights)
        return loss(weights) if weights[0] < 2 else refusal

    def after_the_loss(weights):
        assert weights is asked[-1]
        return normal_equations(weights)

    steps = list(islice(descend(START, bounded, after_the_loss, scale=np.ones(3)), 30))
    assert 1.9 < max(step.weights[0] for step in steps) < 2
    assert (np.diff([step.loss for step in steps]) < 0).all()


def test_a_weight_without_effect_stays_and_an_exact_start_ends_at_once():
    gram = np.diag([1.0, 0.0])
    fit = (lambda w: (w[0] - 2) ** 2), (lambda w: (gram, np.array([2 - w[0], 0])))
    assert minimise(np.array([0.0, 7.0]), *fit).weights == pytest.approx([2, 7])
    assert len(list(descend(np.array([2.0, 7.0]), *fit))) == 1


def test_corrections_follow_a_curved_valley_in_fewer_steps():
    latest = {}

    def loss(w):
        latest["residuals"] = np.array([100 * (w[0] ** 2 - w[1]), w[0] - 1])
        return latest["residuals"] @ latest["residuals"]

    def old_slope():
        return latest["slopes"] @ latest["residuals"]

    def normal_equations(w):
        latest["slopes"] = np.array([[-200 * w[0], -1], [100, 0]])
        return latest["slopes"] @ latest["slopes"].T, old_slope()

    def steps(**options):
        each = descend(np.array([-1.2, 1]), loss, normal_equations, **options)
        return next(k for k, step in enumerate(each) if step.loss < 1e-12)

    assert 2 * steps(old_slope=old_slope) < steps()

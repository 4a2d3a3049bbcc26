import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewer.linalg.least_squares import LeastSquares
from fewer.linalg.stepwise import backward, floating, forward


def problem(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(40, 7)) @ random.normal(size=(7, 7))
    y = X @ random.normal(size=(7, 2)) + 3 * random.normal(size=(40, 2))
    return X, y, fit_of(X, y)


def fit_of(X, y):
    X, y = X - X.mean(axis=0), y - y.mean(axis=0)
    gram = X.T @ X
    return LeastSquares(gram.__getitem__, gram.diagonal(), y.T @ X, np.sum(y**2), len(gram))


@given(st.integers(0, 99), st.lists(st.sets(st.integers(0, 6), min_size=1), min_size=1, max_size=5))
def test_updates_equal_refits(seed, visited):
    X, y, fit = problem(seed)
    for subset in visited:
        rss = naive.rss(X, y, subset)
        assert fit.at(subset).loss == pytest.approx(rss)
        gains = [rss - naive.rss(X, y, subset | {j}) for j in range(7)]
        np.testing.assert_allclose(fit.gains, gains, atol=1e-6 * rss)
        harms = [naive.rss(X, y, subset - {j}) - rss for j in fit.order]
        np.testing.assert_allclose(fit.solve()[1], harms, atol=1e-6 * rss)


@given(st.integers(0, 99))
def test_forward_and_backward_take_the_greedy_step(seed):
    X, y, fit = problem(seed)
    for walk, start in (forward, set()), (backward, set(range(7))):
        before = start
        for step in list(walk(fit, fit.at(start))):
            moves = [before ^ {j} for j in range(7) if (j in before) == (walk is backward)]
            assert step.subset == min(moves, key=lambda subset: naive.rss(X, y, subset))
            before = set(step.subset)


def test_floating_drops_an_early_pick_that_later_ones_make_needless():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 200))
    fit = fit_of(np.column_stack([a + b + 0.5 * noise, a, b]), (a + b)[:, None])

    def pair(walk):
        pairs = [step for step in walk(fit, fit.at([])) if len(step.subset) == 2]
        return min(pairs, key=lambda step: step.loss).subset

    assert 0 in pair(forward)
    assert pair(floating) == {1, 2}


def test_a_dependent_column_gains_nothing():
    X, y, _ = problem(0)
    fit = fit_of(np.column_stack([X, X[:, 0] - X[:, 1]]), y)
    assert fit.at([0, 1, 7]).loss == pytest.approx(naive.rss(X, y, {0, 1}))
    assert np.isfinite(fit.solve()[0]).all()

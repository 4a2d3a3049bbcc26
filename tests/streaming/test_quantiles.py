import numpy as np
import pytest
from streaming.streams import feed, law

from fewer import Forecaster, InputError
from fewer.streaming.quantiles import WINDOW, Quantiles

LEVELS = (0.05, 0.5, 0.93, 0.99)
ROWS = 4000


def bounds(forecaster, y, levels=LEVELS):
    found = []
    for value in y.tolist():
        forecaster.learn_one(value)
        found.append([forecaster.forecast(quantile=level) for level in levels])
    return np.array(found)


def series(name):
    random, t = np.random.default_rng(0), np.arange(ROWS)
    noise = random.normal(size=ROWS)
    return {
        "heavy tails": random.standard_t(2, ROWS),
        "growing noise": noise * np.exp(t / 700),
        "a noisy peak": np.where(t % 6, 10 + noise, 100 + 30 * noise),
        "a walk": noise.cumsum(),
    }[name]


@pytest.mark.parametrize(
    ("name", "period", "horizon"),
    [
        ("heavy tails", None, 1),
        ("growing noise", None, 1),
        ("a noisy peak", 6, 1),
        ("a walk", None, 5),
    ],
)
def test_the_target_stays_under_each_quantile_that_often(name, period, horizon):
    y = series(name)
    found = bounds(Forecaster(period, horizon), y)
    assert (np.diff(found) >= 0).all()
    under = np.mean(y[horizon:, None] <= found[:-horizon], axis=0)
    assert (np.abs(under - LEVELS) < [0.008, 0.015, 0.008, 0.003]).all()
    if period:  # the quiet positions don't pay for the peak's noise
        assert np.median(found[1000:, -1]) < 14


def test_asking_for_a_quantile_changes_nothing():
    y, asked, plain = law(300)[0], Forecaster(), Forecaster()
    assert np.isnan(asked.forecast(quantile=0.99))
    bounds(asked, y)
    feed(plain, y)
    assert asked.forecast(quantile=0.8) == plain.forecast(quantile=0.8) > plain.forecast()


def test_the_ordered_errors_are_the_latest_ones_sorted():
    quantiles = Quantiles.start(1)
    quantiles.advance(0, np.nan, 1.0, 99.0)
    errors = np.random.default_rng(0).normal(size=2 * WINDOW + 9).round(1)
    for error in errors:
        quantiles.pending_scales[0] = 1.0
        quantiles.advance(0, error, 1.0, 99.0)
    np.testing.assert_array_equal(quantiles._sorted, np.sort(errors[-WINDOW:]))


@pytest.mark.parametrize("sign", [1, -1])
def test_sizes_that_are_never_zero_are_never_forecast_as_zero(sign):
    scenes = np.random.default_rng(0).lognormal(0, 2, 40).repeat(30)
    sizes = 100 + 1000 * scenes * np.tile([9, 1, 3, 1], 300)
    found = bounds(Forecaster(4), sign * sizes, (None, 0.01, 0.99))
    assert (sign * found).min() >= 50


@pytest.mark.parametrize("level", [0, 1, 99, np.nan, "0.9"])
def test_a_bad_quantile_is_named(level):
    with pytest.raises(InputError, match=r"such as 0\.99"):
        Forecaster().forecast(quantile=level)

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from streaming.streams import NOISE, error, feed, law

from fewer import Forecaster, InputError, Term


def test_finds_the_law_and_says_when_its_terms_came():
    forecaster, (y, x) = Forecaster(), law(1500)
    assert error(y, feed(forecaster, y, x), 1000) < 1.05 * NOISE
    assert forecaster.terms == [Term.of("y"), Term.of("a"), Term.of("b").lag(2)]
    in_use = set()
    for change in forecaster.changes:
        assert (change.term in in_use) != change.added
        in_use ^= {change.term}
    assert in_use == set(forecaster.terms)


def test_the_formula_gives_the_forecast():
    forecaster, (y, x) = Forecaster(horizon=2), law(1500)
    feed(forecaster, y, x)
    name, text = forecaster.formula().split(" = ")
    for column, values in {"y": y, "a": x[:, 0], "b": x[:, 1]}.items():
        for lag in range(1, 5):
            text = text.replace(f"{column}[t-{lag}]", f"({values[-1 - lag]})")
    assert name == "y[t+2]"
    now = {"y": y[-1], "a": x[-1, 0], "b": x[-1, 1]}
    assert eval(text, now) == pytest.approx(forecaster.forecast(), abs=1e-4)


def test_an_exact_law_is_forecast_exactly():
    y = [0.3]
    for _ in range(3000):
        y.append(3.9 * y[-1] * (1 - y[-1]))
    assert error(np.array(y), feed(Forecaster(), y), 2500) < 1e-9


def test_noise_and_a_random_walk_get_no_false_terms():
    noise = np.random.default_rng(0).normal(size=3000)
    for y, terms in ((noise, []), (noise.cumsum(), [Term.of("y")])):
        forecaster = Forecaster()
        assert error(y, feed(forecaster, y), 2500) < 1.02
        assert forecaster.terms == terms


def test_no_forecast_depends_on_a_later_row():
    y, x = law(600, period=6)
    first = feed(Forecaster(6, 3), y, x)
    y[400:], x[400:] = 9 * y[400:], -x[400:]
    np.testing.assert_array_equal(feed(Forecaster(6, 3), y, x)[:400], first[:400])


@pytest.mark.parametrize("period", [None, 2, 6])
@pytest.mark.parametrize("unit", [1e-20, -3.6e20])
def test_other_units_give_the_same_terms_and_forecasts(period, unit):
    y, x = law(800, period=period)
    plain, scaled = Forecaster(period), Forecaster(period)
    forecasts = feed(scaled, y * unit, x * [1e6, 1e-6, 1]) / unit
    np.testing.assert_allclose(forecasts, feed(plain, y, x), atol=1e-6)
    assert scaled.changes == plain.changes


def test_a_far_origin_costs_nothing():
    forecaster, (y, x) = Forecaster(), law(1500)
    assert error(y + 1e6, feed(forecaster, y + 1e6, x + 273), 1000) < 1.05 * NOISE
    assert list(map(str, forecaster.terms)) == ["y", "a", "b[t-2]"]


@pytest.mark.parametrize(("period", "horizon"), [(7, 1), (24, 30), (720, 60)])
def test_learns_a_cycle_of_any_length_at_any_horizon(period, horizon):
    random, rows = np.random.default_rng(0), max(3000, 8 * period)
    y = 3 * random.normal(size=period)[np.arange(rows) % period] + random.normal(size=rows)
    forecaster = Forecaster(period, horizon)
    assert error(y, feed(forecaster, y), 1500, horizon) < 1.12  # the last period's is 1.41
    assert len(pickle.dumps(forecaster)) < 8e6


def test_follows_a_trend_far_ahead():
    y = np.arange(5000.0) + np.random.default_rng(0).normal(size=5000)
    assert error(y, feed(Forecaster(horizon=400), y), 1000, 400) < 1.5


def test_a_new_law_is_found_within_250_rows():
    delays = []
    for seed in range(3):
        forecaster, (y, x) = Forecaster(), law(1000 + 70 * seed, seed)
        feed(forecaster, y, x)
        random, (a, b, c) = np.random.default_rng(seed + 9), x[-1]
        while "b*c" not in map(str, forecaster.terms) and forecaster.rows < len(y) + 999:
            value, (a, b, c) = 0.7 * b * c + NOISE * random.normal(), random.normal(size=3)
            forecaster.learn_one(value, {"a": a, "b": b, "c": c})
        delays.append(forecaster.rows - len(y))
    assert np.median(delays) <= 250


@pytest.mark.parametrize("target_too", [False, True])
def test_a_stall_of_4000_rows_winds_nothing_up(target_too):
    x = np.random.default_rng(1).normal(size=(5200, 2))
    x[1000:5000] = x[1000]
    y, _ = law(len(x), x=x)
    if target_too:
        y[1000:5000] = y[1000]
    forecasts = feed(Forecaster(), y, x)
    assert np.abs(forecasts).max() < 2 * np.abs(y).max()
    assert error(y, forecasts, 195) < 1.5 * NOISE


@pytest.mark.parametrize("rows", [1, 8])
@pytest.mark.parametrize("column", ["y", "a"])
def test_a_spike_leaves_no_mark(column, rows):
    forecaster, (y, x) = Forecaster(), law(1100)
    largest = np.abs(y).max()
    (y if column == "y" else x[:, 0])[1000 - rows : 1000] = 1e12
    forecasts = feed(forecaster, y, x)
    assert np.abs(forecasts).max() < 2 * largest
    assert error(y, forecasts, 95) < 1.2 * NOISE
    assert forecaster.spikes == rows


@pytest.mark.parametrize("period", [None, 6])
@pytest.mark.parametrize(("shift", "end"), [(10, None), (1e8, None), (-1e9, 1050)])
def test_recovers_from_a_level_shift_or_a_wild_spell(shift, end, period):
    y, x = law(2800 if period else 2000, period=period)  # each position has its own rows to relearn
    y[1000:end] += shift
    assert error(y, feed(Forecaster(period), y, x), 500) < 1.5 * NOISE


def test_missing_targets_teach_nothing_and_keep_the_cycle():
    forecaster, y = Forecaster(period=4), np.tile([9.0, 1, 5, 2], 100)
    feed(forecaster, y + np.random.default_rng(0).normal(size=400) * 0.01)
    sums, errors = forecaster._state.experts.sums.copy(), forecaster.errors
    forecasts = feed(forecaster, [None, np.nan, np.inf, pd.NA] * 5)
    np.testing.assert_allclose(forecasts, np.tile([1, 5, 2, 9], 5), atol=0.1)
    np.testing.assert_array_equal(forecaster._state.experts.sums, sums)
    assert forecaster.errors == errors


def test_learns_from_rare_lab_samples():
    y, x = law(5000)
    y[np.arange(5000) % 10 != 9] = np.nan
    forecasts = feed(Forecaster(), y, x)
    assert np.isnan(forecasts[:9]).all()
    assert error(y, forecasts, 2000) < 2 * NOISE


def test_an_input_may_start_late_or_have_gaps():
    forecaster, (y, x) = Forecaster(), law(2500)
    x[:1000, 0], x[::3, 2] = np.nan, np.nan
    assert error(y, feed(forecaster, y, x), 800) < 1.1 * NOISE
    assert forecaster.inputs == ["b", "c", "a"]


def test_inputs_come_by_name_in_any_order_or_by_place():
    y, x = law(200)
    forms = [list, lambda row: pd.Series(row, ["x0", "x1", "x2"])[::-1], np.array]
    forms.append(lambda row: {"note": "ok", "x2": row[2], "x1": row[1], "x0": row[0]})
    forecasters = [Forecaster() for _ in forms]
    for value, row in zip(y, x, strict=True):
        for forecaster, form in zip(forecasters, forms, strict=True):
            forecaster.learn_one(value, form(row))
    assert len({forecaster.forecast() for forecaster in forecasters}) == 1


def test_picks_from_many_inputs_with_a_bounded_dictionary():
    x = np.random.default_rng(1).normal(size=(900, 40))
    x[:, 39], x[:, 38] = x[:, 0], 5.0
    forecaster = Forecaster()
    for value, row in zip(law(900, x=x)[0], x, strict=True):
        forecaster.learn_one(value, row)
    assert set(map(str, forecaster.terms)) == {"y", "x0", "x1[t-2]"}
    assert len(forecaster.dictionary) < 270


def test_too_many_inputs_are_refused_at_once():
    forecaster = Forecaster()
    with pytest.raises(InputError, match="20,000 inputs, and a stream's limit is 2,000"):
        forecaster.learn_one(1.0, np.ones(20_000))
    assert (forecaster.rows, forecaster.inputs) == (0, [])


def test_errors_are_those_of_the_forecasts_given():
    forecaster, (y, _) = Forecaster(6, 2), law(300, period=6)
    forecasts = feed(forecaster, y)
    assert forecaster.errors["forecast"] == pytest.approx(error(y, forecasts, 300, 2))
    assert forecaster.errors["last value"] == pytest.approx(error(y, y, 300, 2))
    assert forecaster.errors["last period"] == pytest.approx(error(y, y, 300, 6), rel=0.2)


def test_memory_is_flat():
    forecaster, sizes = Forecaster(period=3), []
    for seed in range(2):
        feed(forecaster, law(2000, seed)[0])
        assert forecaster.changes.maxlen
        forecaster.changes.clear()
        sizes.append(len(pickle.dumps(forecaster)))
    assert sizes[1] < 1.001 * sizes[0]


@settings(max_examples=20)
@given(st.lists(st.tuples(st.floats(), st.floats(), st.integers(1, 30)), max_size=12))
def test_forecasts_stay_finite_whatever_comes(runs):
    forecaster = Forecaster(period=3)
    feed(forecaster, *law(40))
    for y, a, repeats in runs:
        assert np.isfinite(feed(forecaster, [y] * repeats, [[a]] * repeats)).all()
        assert np.isfinite(forecaster.forecast(quantile=0.99))
    assert np.isfinite(forecaster._state.experts.sums).all()


@pytest.mark.parametrize("options", [{"period": 0}, {"period": 2.5}, {"horizon": 0}])
def test_bad_settings_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Forecaster(**options)


@pytest.mark.parametrize("row", [("high",), (1, 2.0), (1, {"y": 2})])
def test_a_bad_row_is_refused_whole(row):
    forecaster = Forecaster()
    with pytest.raises(InputError):
        forecaster.learn_one(*row)
    assert (forecaster.rows, forecaster.inputs) == (0, [])


def test_starts_without_the_heavy_libraries():
    code = "import sys, fewer.streaming, fewer.files.lines\n"
    code += "sys.exit(bool({'sklearn', 'pandas', 'pyarrow'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_beats_the_tuned_peers_on_a_film(shared):
    sizes = np.loadtxt(shared / "data/video/terminator2.csv", skiprows=1)
    forecaster, given = Forecaster(period=12), []
    for size in sizes[:-1]:
        forecaster.learn_one(size)
        given.append((forecaster.forecast(), forecaster.forecast(quantile=0.99)))
    forecasts, reserved = np.transpose(given)
    assert 0.007 < np.mean(sizes[1:] > reserved) < 0.013
    squares = (sizes[1:] - forecasts) ** 2
    assert 100 * squares[1199:].sum() / (sizes[1200:] ** 2).sum() < 0.693
    assert forecaster._state.experts.models["size"].max() <= 12

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from column import column, rmse, sensor
from planted import drift

import fewer
from fewer.data.channels import fill
from fewer.data.preparing import make_dataset
from fewer.predictor.migrations import MIGRATIONS
from fewer.predictor.watch import Watch
from fewer.predictor.watching import FROZEN, SILENT


def learn(X, **options):
    data = make_dataset(X, np.arange(len(X)) % 7, **options)
    return Watch.learn(data, range(len(data.channels)))


def watched(watch, X):
    return watch.read(np.array(X, float), np.arange(len(X)) == 0)


def statuses(model, X):
    live = model.start()
    return pd.Series([live.step(row).status for row in X.to_dict("records")])


def related(seed=0, rows=2000):
    random = np.random.default_rng(seed)
    return drift(random, rows, 4, 0.9) @ random.normal(size=(4, 4)) * [1, 10, 0.1, 1] + 50


@pytest.mark.parametrize("seed", range(3))
def test_short_gaps_are_filled_as_in_training(seed):
    watch, X = learn(related(seed)), 3 * related(seed, 200) - 100
    X[np.random.default_rng(seed).random(X.shape) < np.arange(200)[:, None] % 4 / 4] = np.nan
    expected = fill(X, watch.channels, np.arange(200) == 0)
    np.testing.assert_array_equal(watched(watch, X)[0], expected)


@pytest.mark.parametrize("lost", [[1], [0, 2]])
def test_stand_ins_settle_on_the_regression_on_the_others(lost):
    X = related()
    others, new = np.delete(np.arange(4), lost), np.tile(X[77], (400, 1))
    new[10:, lost] = np.nan
    z = (X - X.mean(axis=0)) / X.std(axis=0)
    gram = z.T @ z / len(z) + 0.012 * np.eye(4)
    slopes = np.linalg.solve(gram[np.ix_(others, others)], gram[np.ix_(others, lost)])
    values, flags = watched(learn(X), new)
    settled = ((values[-1] - X.mean(axis=0)) / X.std(axis=0))[lost]
    np.testing.assert_allclose(settled, z[77, others] @ slopes, atol=1e-4)
    np.testing.assert_array_equal(values[:13], np.tile(X[77], (13, 1)))
    assert np.flatnonzero(flags[:, lost[0]] & SILENT)[0] == 13


def test_what_is_usual_for_an_input_is_no_fault():
    X = related()
    X[np.arange(2000) % 20 > 0, 0] = np.nan  # a slow sensor
    X[500:700, 1] = np.nan  # one outage, which isn't usual
    X[:, 2] = np.where(np.arange(2000) % 100 < 60, 0, X[:, 2])  # no sun at night
    X[:, 3] = np.arange(2000) // 50 % 2  # a switch
    watch = learn(X)
    X[1000:, 3] = 1
    flags = watched(watch, X)[1]
    assert np.argwhere(flags).tolist() == [[t, 1] for t in range(503, 700)]
    X[1500:, 1:3] = X[1499, 1:3]
    first = (watched(watch, X)[1] & FROZEN).argmax(axis=0)
    assert first.tolist() == [0, 1509, 1619, 0]


def test_in_a_table_the_others_stand_in_at_once_unless_training_had_gaps():
    X = related()
    X[::5, 0] = np.nan
    watch = learn(X, tabular=True)
    assert watched(watch, [X[0]])[0][0, 0] == pytest.approx(np.nanmean(X[:, 0]))
    assert watch.stand_ins[1].any()


def test_a_dead_sensor_costs_what_the_selection_said_and_widens_the_interval(caplog):
    model, (X, y) = sensor(), column(1)
    dead, selection = X.assign(heat=X.heat.where(X.index < 50)), model.selection_
    error = rmse(model.predict(dead), y)
    assert "'heat' was silent on 1,147 rows" in caplog.text
    holding = replace(model.predictor_, watch=replace(model.predictor_.watch, stand_ins=None))
    assert error < 0.5 * rmse(holding.predict(dead)[:, 0], y)
    assert error / y.std() == pytest.approx(selection.effects["heat"].error_if_lost, rel=0.25)
    low, high = model.predict_interval(dead)
    assert (high - low)[-1] > 3 * (high - low)[10]
    assert 0.82 < y.between(low, high).mean() < 0.97


def twins(seed, noise=0.1):
    random = np.random.default_rng(seed)
    a, other = drift(random, 1000, 2, 0.9).T
    return np.column_stack([a, 3 * (a + noise * random.normal(size=1000)) + 7, other])


@pytest.mark.parametrize("noise", [0.02, 0.3])
def test_a_twin_that_moves_away_stands_in_for_a_frozen_reading(noise):
    for seed in range(10):
        watch, X = learn(twins(seed, noise)), twins(seed + 100, noise)
        stuck = X.copy()
        stuck[200:600, 0] = X[200, 0] if seed % 2 else X[:, 0].max()
        values, flags = watched(watch, stuck)
        silent = watched(watch, np.where(stuck == X, X, np.nan))[0]
        np.testing.assert_allclose(values[300:600], silent[300:600], atol=0.01)
        assert (flags[210:600, 0] & (FROZEN | SILENT) == FROZEN).all()
        np.testing.assert_array_equal(values[600:], X[600:])


def test_a_frozen_reading_is_used_unless_a_twin_speaks_against_it():
    replaced = 0
    for seed in range(20):
        watch, X = learn(twins(seed)), twins(seed + 100)
        level = X[200, 0] if seed % 2 else -5.0  # the second is a rest that training never saw
        X[200:400, 1] += 3 * (level - X[200:400, 0])
        X[200:400, 0], X[600:, 2] = level, 4.5
        replaced += not np.array_equal(watched(watch, X)[0], X)
    assert replaced <= 1


def test_as_is_a_frozen_reading_is_flagged_but_never_replaced():
    watch, X = learn(twins(0), repair=False), twins(1)
    X[200:, 0] = X[200, 0]
    values, flags = watched(watch, X)
    np.testing.assert_array_equal(values, X)
    assert (flags[210:, 0] == FROZEN).all()


def test_a_stored_model_finds_its_twins_in_its_excerpt(tmp_path):
    sensor().save(path := tmp_path / "model.json")
    content = json.loads(path.read_text())
    learnt = content["predictor"]["watch"].pop("leashes")
    assert learnt.keys() == {"flow", "heat"}
    assert MIGRATIONS[2](content)["predictor"]["watch"]["leashes"] == pytest.approx(learnt, rel=0.2)


def test_a_dead_value_is_no_reading_at_once():
    watch, X = replace(learn(related()), dead_values={"x1": 0.0}), related()[:100]
    X[[0, 20, 40, 41, 42], 1] = 0
    values, flags = watched(watch, X)
    assert np.argwhere(flags).tolist() == [[t, 1] for t in (0, 20, 40, 41, 42)]
    assert rmse(values[:, 1], related()[:100, 1]) < 0.3 * rmse(X[:, 1], related()[:100, 1])


def test_each_fault_has_its_words():
    X, _ = column(1, 100)
    X.loc[20:29, "heat"], X.loc[40:59, "flow"] = np.nan, X.flow[40]
    X.loc[55, "heat"], X.loc[80:82, ["flow", "heat"]] = 110, 1000
    found = statuses(sensor(), X)
    assert found[[22, 23, 30, 49, 50, 55, 82]].tolist() == [
        *("", "silent: heat", "", "", "frozen: flow", "frozen: flow; out of range: heat"),
        "out of range: flow, heat; prediction clipped",
    ]
    assert (statuses(sensor(), column(1, 500)[0]) == "").mean() > 0.98


def test_a_floor_is_no_fault_and_bounds_the_interval():
    X = pd.DataFrame({"sun": np.random.default_rng(0).normal(size=300)})
    model = fewer.Linear().fit(X, X.sun.clip(0))
    assert model.predict(X).min() == model.predict_interval(X)[0].min() == 0
    assert set(statuses(model, X)) == {""}


def test_without_any_stand_in_the_model_is_no_worse_than_the_mean():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"pump": random.choice([-2, 2], 600) + 0.3 * random.normal(size=600)})
    y = X.pump**2 + 0.05 * random.normal(size=600)  # its mean is a flow that never occurs
    model = fewer.Dictionary(max_terms=2).fit(X, y)
    dead = model.predict(X.assign(pump=X.pump[:10]))
    assert rmse(dead[50:], y[50:]) < 1.05 * y.std()


def test_a_forecast_of_a_change_depends_on_the_meter_itself():
    X, y = column(0, 400)
    model = fewer.Selector("linear", horizon=1, nested=False).fit(X, y.cumsum())
    assert model.selection_.effects["purity"].error_if_lost > 1
    live = model.start()
    found = [live.step(row) for row in X.assign(purity=y.cumsum()).to_dict("records")]
    np.testing.assert_allclose([answer.value for answer in found], model.predict(X, y=y.cumsum()))
    assert np.mean([answer.status == "" for answer in found]) > 0.98

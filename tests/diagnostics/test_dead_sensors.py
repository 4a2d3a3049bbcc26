import numpy as np
import pytest
from column import rmse

import fewer
from benchmarks import cases
from fewer.data.folds import make_folds
from fewer.data.preparing import make_dataset
from fewer.diagnostics.diagnose import diagnose
from fewer.training.problem import Problem
from fewer.workers.parallel import start_workers

PATTERNS = [(0.02, 1), (0.2, 1), (0.02, 30), (0.2, 30), (0.2, 600)]  # shares of rows, run lengths


def diagnosed(X, y, **options):
    data = make_dataset(X, y, text_is_classes=True, **options)
    with start_workers(1, None) as workers:
        problem = Problem(data, make_folds(data, None, 0, None))
        return diagnose(problem, fewer.Dictionary(), workers, None, True).data


def fit(X, y, **options):
    return fewer.Selector("linear", **options).fit(X, y)


@pytest.mark.parametrize(("share", "run"), PATTERNS)
def test_zeros_of_a_dead_sensor_cost_little(share, run):
    fresh, truth, _ = cases.zeros(99, 0)
    for seed in range(2):
        X, y, _ = cases.zeros(seed, share, run)
        model = fit(X[[*"abc"]], y)
        assert model.predictor_.watch.dead_values == {"a": 0}
        assert model.selection_.target_errors["y"] < 0.12
        assert rmse(model.predict(fresh), truth) < 0.12


def test_the_model_knows_the_value_later_and_the_notes_give_rows_and_the_whole_error(tmp_path):
    X, y, _ = cases.zeros(0, 0.2, 600)
    fit(X, y).save(tmp_path / "model.json")
    model, first = fewer.load(tmp_path), int(np.argmax(X.a == 0))
    selection = model.selection_
    assert [f"rows {first} to {first + 599}," in note for note in selection.notes] == [True] * 2
    assert "With all labels as given" in selection.notes[1]
    assert selection.error_with_outliers == pytest.approx(model.evaluate(X, y), rel=0.03)
    assert rmse(model.predict(X), y) < 1.02 * rmse(model.predict(X.mask(X == 0)), y)
    assert model.start().step(X.iloc[first]).status == "silent: a"


@pytest.mark.parametrize("kind", ["together", "apart", "late", "classes", "table", "placeholder"])
def test_dead_values_are_found_in_other_settings(kind):
    found = 0
    for seed, pattern in enumerate(PATTERNS):
        X, y, _ = cases.zeros(seed, *pattern, delay=40 * (kind == "late"))
        if kind in ("together", "apart"):
            X["b"] = X.b.mask(np.roll(X.a == 0, 1000 * (kind == "apart")), 0)
        X = X[[*"abc"]].replace(0, -99 * (kind == "placeholder"))
        y = np.where(y > y.median(), "high", "low") if kind == "classes" else y
        dead = diagnosed(X, y, tabular=kind == "table").dead_values
        found += [*dead] == (["a", "b"] if kind in ("together", "apart") else ["a"])
    assert found >= 4


def test_a_dead_value_is_found_in_a_forecast_of_a_total():
    X, y, _ = cases.zeros(0, 0.1, delay=1)
    model = fit(X[[*"abc"]], total := (y + 5).cumsum(), horizon=1)
    assert model.predictor_.watch.dead_values == {"a": 0}
    as_given = model.selection_.error_with_outliers
    assert as_given == pytest.approx(model.evaluate(X[[*"abc"]], total), rel=0.05)


def test_a_sensor_that_a_linear_fit_is_blind_to_is_judged_too():
    X, _, _ = cases.zeros(0, 0)
    y = (X.a - 5) * (X.b - 5) + 0.1 * np.random.default_rng(0).normal(size=len(X))
    assert diagnosed(cases.zeros(0, 0.2)[0][[*"abc"]], y).dead_values == {"a": 0}


@pytest.mark.parametrize("effect", [-5, -1, 2])  # the first carries on the trend
@pytest.mark.parametrize("delay", [0, 40])
def test_a_pump_that_is_off_keeps_its_zeros(effect, delay):
    for seed, pattern in enumerate(PATTERNS):
        X, y, _ = cases.zeros(seed, *pattern, delay=delay, off=effect)
        data = diagnosed(X[[*"abc"]], y)
        assert (data.dead_values, data.given) == ({}, None)


def test_an_outage_in_training_does_not_pass_for_a_usual_rest():
    X, y, _ = cases.outage(1)
    assert fit(X, y).predictor_.watch.frozen_after.tolist() == [10, 10]


def test_outages_that_recur_in_two_sensors_are_all_left_out():
    X, y, _ = cases.plain(0)
    X = X.assign(a=X.a.mask(X.index % 150 < 30), b=X.b.mask((X.index + 70) % 150 < 30))
    model = fit(X, y)
    assert model.selection_.target_errors["y"] < 0.11
    assert model.predictor_.watch.patience.tolist() == [3, 3]


def test_any_column_of_a_sensor_may_have_the_outage():
    X, y, _ = cases.outage(0)
    model = fit(X[[*"cab"]], y, sensors={"both": ["c", "a"]})
    assert model.selection_.target_errors["y"] < 0.11


@pytest.mark.parametrize("case", [cases.zeros(0, 0.2), cases.outage(0), cases.outage(1)])
def test_as_is_nothing_is_set_aside(case):
    X, y, _ = case
    data = diagnosed(X, y, repair=False)
    assert (data.notes, data.dead_values, data.labelled.all()) == ([], {}, True)

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from labelled import NAMES, activities, sensors
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import fewer
from fewer import ClassSelector, InputError
from fewer.run import select_in_memory
from fewer.selection.settings import ClassSettings

X, y = activities()
new, truth = activities(seed=1)
EACH = np.arange(len(y)) // 30  # recordings that have one class


@parametrize_with_checks([ClassSelector("linear", tabular=True, nested=False, n_jobs=1)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("per_recording", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"search": "exact"},
        {"search": "esnigma"},
        {"model": "dictionary", "search": "backward"},
        {"model": "linear", "search": "floating", "shortlist": 3, "costs": {"a": 2}, "budget": 3},
        {"model": LogisticRegression(max_iter=500)},
        {"model": RidgeClassifier()},
    ],
)
def test_every_way_to_select_finds_the_planted_inputs(options, per_recording):
    groups = EACH if per_recording else None
    model = ClassSelector(**options, nested=False, per_recording=per_recording).fit(X, y, groups)
    assert model.selection_.kept == ["a", "b"]
    assert model.score(new, truth, groups=groups) > 0.9


def test_the_result_adds_up_and_comes_back_from_a_file(tmp_path):
    model = ClassSelector("linear").fit(X, y.where(y.index % 3 > 0))
    result = model.selection_
    assert result.classes == ["idle", "run", "walk"]
    assert np.sum(result.confusion, axis=1).tolist() == [
        (y[y.index % 3 > 0] == name).sum() for name in result.classes
    ]
    assert 1 - np.trace(result.confusion) / 800 == pytest.approx(result.expected_error)
    assert result.missed_without["a"]["walk"] < 0.1
    assert result.missed_without["a"]["run"] + result.missed_without["a"]["idle"] > 0.8
    model.save(tmp_path / "model.json")
    loaded = fewer.load(tmp_path / "model.json")
    assert loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.predict_proba(new), model.predict_proba(new))
    with pytest.raises(InputError, match="'jump', which training never saw"):
        loaded.evaluate(new, truth.replace("run", "jump"))


def test_probabilities_are_calibrated_and_balance_finds_a_rare_fault():
    def faults(seed):
        random = np.random.default_rng(seed)
        fault = random.random(8000) < 0.03
        return random.normal(size=(8000, 1)) + 1.5 * fault[:, None], fault

    inputs, fault = faults(1)
    plain = ClassSelector("linear", tabular=True).fit(*faults(0))
    exact = 1 / (1 + 0.97 / 0.03 * np.exp(1.125 - 1.5 * inputs[:, 0]))
    assert np.abs(plain.predict_proba(inputs)[:, 1] - exact).mean() < 0.005
    balanced = ClassSelector("linear", tabular=True, class_weight="balanced").fit(*faults(0))
    assert plain.predict(inputs)[fault].mean() < 0.2
    assert balanced.predict(inputs)[fault].mean() > 0.7
    assert balanced.selection_.baseline_error == pytest.approx(0.5)


def test_each_row_of_a_recording_is_answered_from_the_rows_so_far():
    codes, groups = np.repeat(np.arange(24) % 3, 25), np.arange(600) // 25
    model = ClassSelector(per_recording=True, nested=False).fit(sensors(codes), codes, groups)
    assert {"level", "shake"} <= {*model.selection_.kept}
    assert np.sum(model.selection_.confusion) == 24
    recording, live = sensors(np.full(25, 2), seed=1), model.start()
    answers = [live.step(row) for row in recording.to_dict("records")]
    chances = model.predict_proba(recording)
    np.testing.assert_allclose([a.probabilities for a in answers], chances, atol=1e-5)
    assert answers[-1].value == 2


def test_a_forecast_may_use_the_present_class():
    model = ClassSelector("linear", horizon=2).fit(X[["c", "d"]], y)
    assert model.selection_.kept == ["state"]
    assert model.selection_.expected_error == pytest.approx(model.selection_.naive_error)
    np.testing.assert_array_equal(model.predict(new[["c", "d"]], y=truth), truth)


def test_each_selector_points_to_the_other_kind():
    with pytest.raises(InputError, match="ClassSelector"):
        fewer.Selector().fit(X, y)
    with pytest.raises(InputError, match="ClassSelector"):
        fewer.Selector(RidgeClassifier()).fit(X, X.a * 2 + 1)


def test_from_files_named_after_their_class_to_probabilities(fewer_cli, tmp_path):
    for name in NAMES:
        X[y == name].to_csv(f"{name}.csv", index=False)
    files = [f"{name}.csv" for name in NAMES]
    options = "--target-from", "file", "--model", "linear", "--quick", "--out", "run"
    assert fewer_cli("select", *files, *options).code == 0
    new.to_csv("new.csv", index=False)
    whole = pd.read_csv(io.StringIO(fewer_cli("predict", "run", "new.csv", "--probabilities").out))
    assert list(whole.columns[1:]) == ["p_idle", "p_run", "p_walk"]
    assert (whole.iloc[:, 0] == truth).mean() > 0.9
    fed = fewer_cli("predict", "run", "-", "--probabilities", stdin=new.to_csv(index=False))
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(fed.out)), whole)
    assert "for numbers" in fewer_cli("predict", "run", "new.csv", "--interval", "90").err


def test_no_stated_answer_is_calibrated_on_its_own_label():
    random = np.random.default_rng(0)
    codes = random.integers(0, 4, 60)
    inputs = random.normal(size=(60, 1)) + 1.2 * codes[:, None]
    settings = ClassSettings("linear", tabular=True)
    estimate = select_in_memory(settings, inputs, codes).candidate.estimate
    own = estimate.folds == 0
    shifted = np.where(own[:, None], np.roll(estimate.truth, 1, axis=1), estimate.truth)
    other = replace(
        estimate, truth=shifted, task=estimate.task.calibrated(estimate.scores, shifted)
    )
    np.testing.assert_array_equal(other.predictions[own], estimate.predictions[own])


def test_a_share_of_few_answers_has_a_range_even_if_none_was_wrong():
    result = ClassSelector("linear", per_recording=True).fit(X, y, EACH).selection_
    assert result.expected_error == 0
    assert result.expected_range == pytest.approx([0, 4 / 44])


@pytest.mark.parametrize("per_recording", [False, True])
def test_a_lost_input_costs_the_class_that_it_tells_however_short_that_is(per_recording):
    codes = np.repeat([1, 0, 1, 0, 1], [100, 4800, 200, 4800, 100])
    readings = sensors(codes)[["level"]].assign(level=lambda own: own.level + 6 * codes)
    groups = np.arange(len(codes)) // 50 if per_recording else None
    model = ClassSelector("linear", nested=False, per_recording=per_recording)
    effects = model.fit(readings, codes, groups).selection_.effects
    assert effects["level"].error_if_lost == pytest.approx(0.04, abs=0.005)


@pytest.mark.parametrize("delay", [0, 4])
def test_an_alarm_at_a_threshold_has_its_true_delay(delay):
    readings = sensors(np.zeros(1500), seed=1)[["slow"]]
    alarm = readings.slow.shift(delay) > 1.4
    model = ClassSelector(DecisionTreeClassifier(max_depth=1), nested=False)
    effect = model.fit(readings, alarm).selection_.effects["slow"]
    assert (effect.delay, effect.direction) == (delay, 1)

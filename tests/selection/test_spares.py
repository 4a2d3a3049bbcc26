"""Sets that survive a failure, and sensors that fail as a whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from export.compiled import check
from export.examples import as_floats, signals, with_fallbacks
from planted import drift

import fewer
from fewer import ClassSelector, InputError, Selector

pytestmark = pytest.mark.usefixtures("small_models")
needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")


def twins(seed=0, rows=2000, delay=0):
    """y needs a and b. One has a curved twin, and the other an early one."""
    random = np.random.default_rng(seed)
    a, b, other = drift(random, rows, 3, 0.9).T
    noise = 0.1 * random.normal(size=(3, rows))
    X = {"a": a, "b": b, "a2": 2 * np.tanh(a / 2) + noise[0], "b2": np.roll(b, -2) + 1.5 * noise[1]}
    return as_floats(pd.DataFrame(X | {"other": other})), np.roll(a, delay) + b + noise[2]


def failed(X, column, way):
    return X.assign(
        **{column: X[column].mask(X.index > 100, np.nan if way == "dead" else X[column][100])}
    )


@pytest.fixture(scope="module")
def spared(small_models):
    return Selector(spares=1).fit(*twins(delay=30))


def test_any_one_failure_costs_what_a_new_selection_would_even_behind_a_dead_time(spared):
    selection, (X, y), (old, labels) = spared.selection_, twins(1, delay=30), twins(delay=30)
    assert selection.kept == ["a", "b", "a2", "b2"]
    assert selection.verdicts["a2"] == {"verdict": "spare", "others": ["a"]}
    assert selection.verdicts["a"].verdict == "needed"
    for column in "a", "b", "a2":
        best = Selector().fit(old.drop(columns=column), labels)
        stated = selection.effects[column].error_if_lost
        assert stated == pytest.approx(best.selection_.expected_error, rel=0.15)
        least = np.std((best.predict(X) - y)[100:])
        for way in "dead", "stuck":
            rows = failed(X, column, way)
            assert np.std((spared.predict(rows) - y)[100:]) < 1.15 * least
            low, high = spared.predict_interval(rows)
            assert np.mean((low <= y) & (y <= high)) > 0.8
    assert selection.worst_error_if_lost == max(e.error_if_lost for e in selection.effects.values())


def test_a_saved_state_carries_the_fallbacks_on(spared, tmp_path):
    X = failed(twins(2, 200)[0], "a", "stuck")
    spared.save(tmp_path / "model.json")
    model, rows = fewer.load(tmp_path), X.to_dict("records")
    first = model.start()
    answers = [first.step(row).value for row in rows[:90]]
    first.save(tmp_path / "state.json")
    second = model.start(tmp_path / "state.json")
    answers += [second.step(row).value for row in rows[90:]]
    np.testing.assert_allclose(answers, spared.predict(X), atol=1e-9)


@needs_gcc
@pytest.mark.parametrize("integer", [False, True])
def test_c_and_live_steps_switch_as_the_batch_does(integer, tmp_path):
    predictor, X = with_fallbacks(), signals()
    X.loc[20:90, "a"], X.loc[60:150, "level"] = np.nan, np.nan
    X.loc[170:230, "a"] = X.a[170]
    check(predictor, tmp_path, X, within=0.2 if integer else 1e-3, integer=integer)
    live = fewer.predictor.live.Live(predictor)
    stepped = [live.step(row).value for row in X.to_dict("records")]
    np.testing.assert_allclose(stepped, predictor.predict(X), atol=1e-5)


@needs_gcc
def test_the_export_of_a_selection_survives_too(spared, tmp_path):
    check(spared.predictor_, tmp_path, failed(failed(twins(3, 400)[0], "b", "stuck"), "a2", "dead"))


def test_one_spare_serves_two_sensors_where_it_can():
    X, y = twins()
    X = X.assign(a2=X.a + 0.01 * X.other.sample(frac=1, random_state=0).to_numpy(), b2=X.b)
    X["difference"] = X.a - X.b
    costs = {"a2": 2, "b2": 2, "difference": 3}
    assert Selector("linear", spares=1, costs=costs).fit(X, y).selection_.kept == [
        "a",
        "b",
        "difference",
    ]


def test_a_class_survives_within_a_size_limit():
    (X, y), (new, truth) = twins(), twins(1)
    selector = ClassSelector(spares=1, max_flash=24_000).fit(X, y > 0)
    assert selector.selection_.size.program <= 24_000
    assert selector.score(failed(new, "a", "stuck"), truth > 0) > 0.9


def test_a_sensor_fails_and_is_reported_as_a_whole(fewer_cli):
    X, y = twins()
    X.assign(y=y).to_csv("log.csv", index=False)
    options = "--sensor", "pair=a,a2", "--sensor", "rest=b2,other", "--out", "run"
    ran = fewer_cli("select", "log.csv", "--target", "y", *options)
    assert "Keep 2 of 3 sensors: pair and b." in ran.out
    result = json.loads(Path("run/result.json").read_text())
    assert result["verdicts"]["b2"] == result["verdicts"]["other"]
    error = fewer.load("run").evaluate(X.assign(a=np.nan, a2=np.nan), y)
    for column in "a", "a2":
        assert result["effects"][column]["error_if_lost"] == pytest.approx(error, rel=0.2)


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        (["a", "b", "a2", "b2"], {"max_inputs": 3}, "has 4 inputs"),
        (["a", "b"], {"max_inputs": 1}, "two inputs or more"),
        (["a", "other"], {}, "survive the loss of 'a'"),
        (["a", "b"], {"spares": 2}, "0 or 1"),
    ],
)
def test_a_spare_that_no_set_can_give_is_refused(columns, settings, message):
    X, y = twins(rows=1000)
    with pytest.raises(InputError, match=message):
        Selector(**{"spares": 1} | settings).fit(X[columns], y)


def switched(seed, rests, rows=2000):
    random = np.random.default_rng(seed)
    pump, flow = np.arange(rows) // rests % 2, drift(random, rows, 1, 0.9)[:, 0]
    X = pd.DataFrame({"pump": pump, "flow": flow, "flow2": flow + 0.2 * random.normal(size=rows)})
    return X.astype(float), 3 * pump + flow + 0.1 * random.normal(size=rows)


def test_a_switch_without_a_twin_may_rest_longer_than_it_did_in_training():
    selector = Selector("linear", spares=1).fit(*switched(0, 24))
    assert selector.evaluate(*switched(1, 200)) < 0.07
    assert any("stuck reading of 'pump'" in note for note in selector.selection_.notes)


def test_a_switch_with_a_twin_is_found_stuck():
    X, y = switched(0, 150)
    selector = Selector("linear", spares=1).fit(X.assign(pump2=X.pump), y)
    assert selector.evaluate(X.assign(pump=0.0, pump2=X.pump), y) < 0.25

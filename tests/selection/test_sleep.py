"""Sensors that are read only now and then."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from export.compiled import GCC, call, check
from export.examples import as_floats
from planted import drift
from scipy.ndimage import gaussian_filter1d

import fewer
from fewer import InputError, Selector

pytestmark = pytest.mark.usefixtures("small_models")
DUE = """
#include <stdio.h>
#include "fewer_model.h"
int main(void)
{
    static fewer_model_state state;
    unsigned char due[2];
    float inputs[2] = {0, 0}, output;
    for (int row = 0; row < 600; row++) {
        if (row % 300 == 0)
            fewer_model_reset(&state);
        fewer_model_due(&state, due);
        printf("%d %d\\n", due[0], due[1]);
        fewer_model_step(&state, inputs, &output);
    }
    return 0;
}
"""


def quick_and_slow(seed=0, rows=4000):
    random = np.random.default_rng(seed)
    quick, other = drift(random, rows, 2, 0.5).T
    slow = gaussian_filter1d(random.normal(size=rows), 120)
    X = as_floats(pd.DataFrame({"quick": quick, "slow": slow / slow.std(), "other": other}))
    return X, X.quick + X.slow + 0.2 * random.normal(size=rows)


@pytest.fixture(scope="module")
def asleep(small_models):
    return Selector(sleep=True).fit(*quick_and_slow())


def only_due(X, period, phase=0):
    return X.assign(slow=X.slow.where(X.index % period == phase))


def test_the_slow_input_sleeps_at_little_cost(asleep):
    periods, (X, y) = asleep.selection_.periods, quick_and_slow(1)
    assert periods["quick"] == 1
    assert periods["slow"] >= 8
    awake = Selector().fit(*quick_and_slow())
    assert asleep.evaluate(only_due(X, periods["slow"]), y) < 1.05 * awake.evaluate(X, y)
    assert "of the readings" in asleep.selection_.to_html()


def test_only_due_readings_count_and_a_sleeping_sensor_is_not_silent(asleep, tmp_path):
    period, X = asleep.selection_.periods["slow"], quick_and_slow()[0][:400]
    asleep.save(tmp_path / "model.json")
    live, answers = fewer.load(tmp_path).start(), []
    for row in X.to_dict("records"):
        answers.append(live.step({name: row[name] for name in live.due}))
    np.testing.assert_allclose([answer.value for answer in answers], asleep.predict(X))
    np.testing.assert_allclose(asleep.predict(only_due(X, period)), asleep.predict(X))
    assert not any("slow" in answer.status for answer in answers)
    assert "silent: slow" in [live.step({"quick": q}).status for q in X.quick[: 5 * period]][-1]


def test_a_log_that_is_out_of_step_is_read_all_the_same(asleep):
    (X, y), period = quick_and_slow(), asleep.selection_.periods["slow"]
    assert asleep.evaluate(only_due(X, period, phase=3), y) < 1.05 * asleep.evaluate(X, y)


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_c_says_what_is_due_and_holds_the_rest(asleep, tmp_path):
    period, X = asleep.selection_.periods["slow"], quick_and_slow()[0][:900]
    rows = pd.concat([X[:300], only_due(X[300:600], period, 3), X[600:].assign(slow=np.nan)])
    check(asleep.predictor_, tmp_path, rows, groups=np.arange(900) // 350)
    (tmp_path / "due.c").write_text(DUE)
    call(*GCC, "due.c", "fewer_model.c", "-lm", "-o", "due", folder=tmp_path)
    due = np.array(call(tmp_path / "due", folder=tmp_path).split(), int).reshape(-1, 2)
    np.testing.assert_array_equal(due, np.arange(600)[:, None] % 300 % [1, period] == 0)


def test_a_table_cannot_sleep():
    with pytest.raises(InputError, match="can't be tabular"):
        Selector(sleep=True, tabular=True).fit(*quick_and_slow())


@pytest.mark.parametrize("phase", [0, 1])
def test_training_takes_the_readings_that_service_would(phase):
    rows, noise = np.arange(3000), np.random.default_rng(0).normal(size=(2, 3000))
    X = pd.DataFrame({"wind": noise[0], "lab": np.sin(rows / 300), "temp": np.sin(rows / 100)})
    y = X.sum(axis=1) + 0.2 * noise[1]
    X.loc[rows % 2 != phase, "lab"] = np.nan
    periods = Selector("linear", sleep=True, keep=list(X)).fit(X, y).selection_.periods
    assert periods["wind"] == 1
    assert min(periods["lab"], periods["temp"]) >= 4


def test_the_readings_saved_are_those_of_sensors(asleep):
    periods, sensors = {"a": 1, "x": 2, "y": 2, "z": 2}, {"imu": ["x", "y", "z"]}
    assert replace(asleep.selection_, periods=periods, sensors=sensors).readings_saved == 0.25

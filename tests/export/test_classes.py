"""A model of classes in C, whose outputs are probabilities."""

import re
import shutil

import numpy as np
import pytest
from export.compiled import build
from export.examples import plant, rough
from labelled import sensors

import fewer

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")


def test_c_gives_the_probabilities_in_the_order_of_the_header(tmp_path):
    X, y, run = plant(0)
    state = y.level.case_when([(y.level > 1, "high"), (y.level < 0, "low"), (y.level <= 1, "*/")])
    model = fewer.ClassSelector(nested=False).fit(X, state.rename("state"), run)
    X, run = rough(1)
    expected = model.predict_proba(X, run)
    assert build(model.predictor_, tmp_path)(X, run) == pytest.approx(expected, abs=1e-3)
    header = (tmp_path / "fewer_model.h").read_text()
    assert re.findall(r'outputs\[\d\]  "(.*)"', header) == ["*\\/", "high", "low"]

    answers = build(model.predictor_, tmp_path, integer=True)(X, run).argmax(axis=1)
    assert np.mean(answers != expected.argmax(axis=1)) < 0.005
    assert "0.00 points" in model.export(tmp_path, integer=True).rounding.describe()
    assert model.selection_.size.flash == model.export(tmp_path).flash


def test_c_sums_up_whole_recordings(tmp_path):
    codes, run = np.repeat(np.arange(24) % 3, 40), np.arange(960) // 40
    model = fewer.ClassSelector(per_recording=True, nested=False).fit(sensors(codes), codes, run)
    X = sensors(codes, seed=1)
    expected = model.predict_proba(X, run)
    assert build(model.predictor_, tmp_path)(X, run) == pytest.approx(expected, abs=1e-3)
    answers = build(model.predictor_, tmp_path, integer=True)(X, run)
    assert answers == pytest.approx(expected, abs=0.02)

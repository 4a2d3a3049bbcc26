"""Several horizons from one set of inputs, and scikit-learn's tools around a horizon."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from export.compiled import AGE, build
from long_data import shrink
from planted import drift
from shaped import vanes, vanes_ahead
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from fewer import ClassSelector, InputError, Selector

pytestmark = pytest.mark.usefixtures("small_models")


def soon_and_late(seed=0, rows=1500):
    """`soon` tells of the next row, and `late` of the twelfth."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(drift(random, rows, 3, 0), columns=["soon", "late", "other"]).round(3)
    y = X.soon.shift(1, fill_value=0) + X.late.shift(12, fill_value=0)
    return X, (y + 0.1 * random.normal(size=rows)).rename("y").round(3)


def test_one_set_serves_both_as_well_as_their_own_would():
    (X, y), (new, labels) = soon_and_late(), soon_and_late(1)
    both = Selector(horizon=[12, 1]).fit(X, y)
    assert both.selection_.kept == ["soon", "late"]
    assert both.selection_.horizons == [1, 12]
    assert list(both.selection_.naive_target_errors) == ["y+1", "y+12"]
    assert both.predict(new, y=labels).shape == (len(new), 2)
    both.evaluate(new, labels)
    for horizon in 1, 12:
        own = Selector(horizon=horizon).fit(X, y)
        own.evaluate(new, labels)
        errors = both.selection_.test_target_errors, own.selection_.test_target_errors
        assert errors[0][f"y+{horizon}"] < 1.1 * errors[1]["y"]


def test_the_commands_name_each_horizon(fewer_cli, tmp_path):
    X, y = soon_and_late(rows=600)
    X.assign(y=y).to_csv(path := tmp_path / "log.csv", index=False)
    options = "--target", "y", "--horizon", 1, "--horizon", 12, "--model", "linear"
    assert 'Predicting "no change" gives' in fewer_cli("select", path, *options, "--out", "run").out
    late = "--interval", 90, "--label-delay", 2
    whole = fewer_cli("predict", "run", path, *late).out
    fed = fewer_cli("predict", "run", "-", *late, stdin=path.read_text()).out
    assert whole.startswith("y+1,y+12,y+1_low,y+1_high,y+12_low")
    pd.testing.assert_frame_equal(*(pd.read_csv(io.StringIO(own)) for own in (whole, fed)))
    assert "y+12: RMSE" in fewer_cli("evaluate", "run", path).out


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_a_label_judges_each_horizons_own_forecast_in_python_and_in_c(tmp_path):
    model, (X, wind) = vanes_ahead(), vanes(1, 300)
    X = X.assign(wind=wind.round(1), level=(np.cumsum(np.roll(X.other, 1)) / 4).round(3))
    labels = (X[["wind", "level"]] + np.array([9, 0.5])).shift(AGE).to_numpy()
    live, answers = model.start(), []
    for t, row in enumerate(X.to_dict("records")):
        answer = live.step(row)
        answers.append([answer.value, answer.low, answer.high])
        live.correct(labels[t], AGE)
        if t == 150:
            live.save(tmp_path / "state.json")
            live = model.start(tmp_path / "state.json")
    task = model.predictor_.task.outputs
    assert task.output_names == ["wind+1", "wind+3", "level+1", "level+3"]
    in_c = build(model.predictor_, tmp_path)(X, labels=np.repeat(labels, 2, axis=1))
    for end in range(3):
        assert (
            np.abs(task.residuals(in_c[:, end], np.array(answers)[:, end]) / task.sd).max() < 2e-3
        )
    added = (np.array(answers)[:, 0] - model.predict(X))[-50:, 2]
    assert added.mean() == pytest.approx(0.5, abs=0.1)


def test_long_data_takes_angles_and_several_horizons(monkeypatch):
    shrink(monkeypatch)
    X, wind = vanes(rows=20_000)
    selection = Selector("linear", horizon=[1, 4]).fit(X, wind).selection_
    assert "fitted on all rows" in " ".join(selection.notes)
    assert selection.target_errors == pytest.approx({"wind+1": 12, "wind+4": 24}, rel=0.05)


def test_scikit_learn_scores_a_horizon_rightly_or_not_at_all():
    (X, y), selector = soon_and_late(rows=600), Selector("linear", horizon=1, nested=False)
    last_step = make_pipeline(FunctionTransformer(), selector)
    assert cross_val_score(last_step, X, y, cv=KFold(2)).min() > 0.4
    for misaligned in (
        lambda: cross_val_score(last_step, X, y, cv=2, scoring="r2", error_score="raise"),
        lambda: cross_val_predict(selector, X, y, cv=2),
        lambda: make_pipeline(selector, Ridge()).fit(X, y),
    ):
        with pytest.raises(InputError, match="row t stands for row t \\+ 1"):
            misaligned()
    assert len(last_step.fit(X, y).predict(X)) == len(selector.fit_transform(X, y))


def test_horizons_that_cannot_go_together_are_refused():
    X, y = soon_and_late(rows=100)
    with pytest.raises(InputError, match="1 or more"):
        Selector(horizon=[0, 1]).fit(X, y)
    with pytest.raises(InputError, match="one horizon"):
        ClassSelector(horizon=[1, 2]).fit(X, y > 0)

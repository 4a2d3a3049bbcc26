import numpy as np
import pytest
from lightgbm import LGBMRegressor
from planted import small_blend
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from benchmarks import cases
from fewer import Dictionary, Selector


def few(case):
    return case[0][[*"abc"]], case[1]


@pytest.mark.parametrize("delay", [3, 19, 400])
def test_a_dead_time_is_found_and_reported(delay):
    selection = Selector(small_blend()).fit(*few(cases.dead_time(0, delay))).selection_
    assert selection.kept == ["a", "b"]
    assert selection.target_errors["y"] < 0.15
    assert [(e.delay, e.direction) for e in selection.effects.values()] == [(delay, 1), (0, 1)]


def test_the_reach_is_a_tenth_of_the_rows_unless_it_is_given():
    X, y = few(cases.dead_time(0, 300, rows=1500))
    kept = [
        Selector(small_blend(), nested=False, max_lag=reach).fit(X, y).selection_.kept
        for reach in (None, 300)
    ]
    assert kept == [["b"], ["a", "b"]]


def test_the_dictionary_prints_a_dead_time():
    assert "*a[t-100]" in Dictionary(max_terms=3).fit(*few(cases.dead_time(0, 100))).formula()


def test_a_slow_response_is_fitted_near_the_noise():
    X, y = few(cases.slow_response(0, slowness=200, rows=6000))
    selection = Selector(small_blend(), nested=False).fit(X, y).selection_
    assert (selection.kept, selection.target_errors["y"] < 0.075) == (["a"], True)
    assert 100 < selection.effects["a"].delay < 180  # half of it is there after 200*ln(2) rows


def test_a_slow_response_may_follow_a_dead_time():
    X, y = few(cases.slow_response(0, slowness=64, rows=4000))
    selection = Selector(small_blend(), nested=False).fit(X[100:], y[:-100]).selection_
    assert selection.memory["a"].delays == [pytest.approx(100, abs=1)]
    assert selection.target_errors["y"] < 0.1


def test_a_response_is_in_the_users_units():
    X, _, _ = cases.plain(0, rows=800)
    effects = Selector("dictionary", keep=["a", "b"], nested=False, max_inputs=2)
    effects = effects.fit(10 * X[[*"ab"]], X.b**2 - 3 * X.a).selection_.effects
    assert (effects["a"].direction, effects["b"].direction) == (-1, 0)
    assert effects["a"].response[-1] == pytest.approx(-0.3 * effects["a"].step, rel=0.01)


def test_a_users_regressor_gets_each_inputs_past():
    X, y = few(cases.dead_time(0, 60, rows=1000))
    model = LGBMRegressor(n_estimators=10, learning_rate=0.4, num_leaves=8, n_jobs=1, verbose=-1)
    selection = Selector(model, nested=False, max_inputs=2).fit(X, y).selection_
    assert (selection.kept, selection.validation_error < 0.4) == (["a", "b"], True)


def test_a_users_pipeline_can_pick_columns_by_name():
    model = make_pipeline(ColumnTransformer([("own", "passthrough", ["a", "a_lag4"])]), Ridge())
    X, _, _ = cases.plain(0, rows=400)
    selector = Selector(model, keep=["a"], min_inputs=2, nested=False)
    selector.fit(X[[*"ab"]], X.a.shift(4).rename("y"))
    assert selector.selection_.validation_error < 0.05


def test_the_next_step_of_a_pipeline_can_get_the_past():
    X, y = few(cases.dead_time(0, 60, rows=1000))
    pipeline = make_pipeline(Selector(small_blend(), nested=False, with_past=True), Ridge())
    assert np.std((pipeline.fit(X, y).predict(X) - y)[60:]) < 0.2
    assert {"a", "a_lag60", "b_avg4"} <= {*pipeline[0].get_feature_names_out()}


def test_first_labels_stay_if_the_folds_reject_the_dead_time(monkeypatch):
    X, y = few(cases.dead_time(0, 100))

    def left_out():
        notes = Selector(Dictionary(max_terms=3), nested=False).fit(X, y).selection_.notes
        return any("readings from before it" in note for note in notes)

    assert left_out()
    monkeypatch.setattr("fewer.diagnostics.diagnose.memories_of", lambda *_: {})
    assert not left_out()

import copy
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from column import answers, column, sensor
from export.examples import TERMS, every_part, handmade, meter, signals
from sklearn.linear_model import Ridge

import fewer
from fewer import InputError, Term
from fewer.predictor.cold_start import ColdStart
from fewer.predictor.error_model import ErrorModel, even_profile
from fewer.predictor.live import Live
from fewer.predictor.network import Network
from fewer.predictor.parts import NetworkReadout
from fewer.terms import Program

STORED = Path(__file__).parents[1] / "stored"
COLD_START = ColdStart(np.array([10, 30]), np.array([[4.0], [1.0]]), True, True)
SO_FAR = Term.of("a").mean_so_far().lag(1)


def rough(seed=1):
    X, y = column(seed, 300, wander=1)
    X.loc[[0, 30, 31], "flow"], X.loc[100:140, "heat"], X.loc[120:130, "feed"] = (
        np.nan,
        np.nan,
        None,
    )
    return X, y.where(y.index % 7 == 0)


def steps(live, X, y=None, delay=1, rows=None):
    found, records = [], X.to_dict("records")
    for t in rows or range(len(X)):
        if y is not None and t >= delay:
            live.correct(y[t - delay], age=delay - 1)
        answer = live.step(records[t])
        found.append([answer.value, answer.low, answer.high])
    return np.array(found)


@pytest.mark.parametrize(
    "make",
    [
        lambda: (every_part(), signals()),
        lambda: (handmade([*TERMS, SO_FAR], signals()), signals()),
        meter,
    ],
    ids=["every part", "every term", "a change"],
)
def test_steps_are_the_batch_and_survive_a_restart(make, tmp_path):
    predictor, X = make()
    live, found = Live(predictor), []
    for t, row in enumerate(X.to_dict("records")):
        if t in (0, 1, 333):
            live.save(tmp_path / "state.json")
            live = Live.load(predictor, tmp_path / "state.json")
        found.append(live.step(row).value)
    np.testing.assert_allclose(found, predictor.predict(X), rtol=1e-9, atol=1e-9)


def test_the_engine_decodes_as_the_task_does():
    predictor, X = meter()
    moves = X.kWh.ffill().diff().fillna(0).clip(*predictor.channels[0].limits).to_numpy()[:, None]
    scores = predictor.parts[0][1].predict(moves, np.arange(len(X)) == 0)
    present = X.ffill().fillna(predictor.task.targets[0].mean).to_numpy()
    np.testing.assert_allclose(predictor.predict(X), predictor.task.decode(scores, present))


def test_steps_with_gaps_and_labels_are_the_batch(tmp_path):
    model, (X, y) = sensor(wander=1), rough()
    live = model.start()
    first = steps(live, X, y, 6, range(123))
    live.save(tmp_path / "state.json")
    for resumed in model.start(state=tmp_path / "state.json"), copy.deepcopy(live), live:
        found = np.vstack([first, steps(resumed, X, y, 6, range(123, 300))])
        np.testing.assert_allclose(found, answers(model, X, y, 6))
    np.testing.assert_allclose(steps(model.start(), X)[:, 1:].T, model.predict_interval(X))


@pytest.mark.parametrize(("horizon", "delay"), [(0, 0), (0, 5), (3, 0), (3, 5)])
def test_nothing_depends_on_a_later_row_or_label(horizon, delay):
    model, (X, y) = sensor(1, horizon), column(2, 200, wander=1)
    before, known = answers(model, X, y, delay), 100 + (delay or not horizon)
    changed = answers(model, X, y.mask(y.index >= 100, y + 0.3), delay) != before
    assert np.flatnonzero(changed.any(axis=1))[0] == known
    later = X.assign(heat=X.heat.where(X.index < 100), flow=X.flow + (X.index >= 100))
    np.testing.assert_array_equal(answers(model, later, y, delay)[:100], before[:100])


def test_under_a_horizon_a_label_judges_the_forecast_for_its_row():
    model, (X, y) = sensor(1, horizon=3), column(2, 100, wander=1)
    live, plain = model.start(), model.predict(X, y=y)
    for t, row in enumerate(X.assign(purity=y).to_dict("records")):
        assert live.step(row).value == pytest.approx(plain[t])
        live.correct(plain[t - 5], age=2)  # the forecast came true, so there is nothing to correct


def test_a_row_may_be_a_dict_a_series_or_a_sequence():
    model, row = sensor(), {"flow": 10.5, "heat": None, "feed": "light"}
    forms = [pd.Series(row), [*row.values()], {"feed": "light", "flow": "10.5", "x": "?"}]
    forms += [row | {"heat": pd.NA}, np.array([10.5, np.nan, 0, "light"], object)]
    assert {repr(model.start().step(form)) for form in forms} == {repr(model.start().step(row))}
    assert model.start().step(row | {"feed": "new"}).status == "silent: heat, feed"


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda live: live.step({"flow": "fast"}), "'flow' must be a finite number"),
        (lambda live: live.step({"heat": np.inf}), "'heat' must be a finite number"),
        (lambda live: live.step([1, 2]), "3 readings in the order 'flow', 'heat' and 'feed'"),
        (lambda live: live.step(column(0)[0]), "one row"),
        (lambda live: live.correct([1, 2]), "for each of 'purity'"),
        (lambda live: live.correct(1, age=-1), "whole number"),
        (lambda live: live.correct(1, age=10_001), "max_age"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(misuse, message):
    live = sensor().start()
    live.step(column(1)[0].iloc[0])
    before = live.to_data()
    with pytest.raises(InputError, match=message):
        misuse(live)
    assert live.to_data() == before


def test_a_model_of_your_own_steps_too():
    X, y = column(0, 200)
    X, wave = X[["flow", "heat"]], Term.custom("wave", lambda flow: np.sin(4 * flow), "flow")
    for model in fewer.Selector(Ridge(), nested=False), fewer.Dictionary([wave], max_terms=3):
        model.fit(X, y + 3 * np.sin(4 * X.flow))
        np.testing.assert_allclose(steps(model.start(), X)[:, 0], model.predict(X))


def test_one_row_of_a_model_with_memory_points_to_start():
    with pytest.warns(UserWarning, match=r"model\.start\(\)"):
        sensor().predict(column(1)[0][:1])


def test_a_state_belongs_to_its_model(tmp_path):
    sensor().start().save(tmp_path / "state.json")
    with pytest.raises(InputError, match="another model"):
        sensor(wander=1).start(state=tmp_path / "state.json")


def test_a_state_holds_only_the_history_that_is_read():
    a, X = Term.of("a"), signals()
    live = Live(handmade([a.lag(300), *(a.smooth(n).tanh() for n in range(2, 50))], X))
    assert sum(len(term["past"]) for term in live.to_data()["terms"]) == 300 + 48


def test_a_model_file_of_version_1_steps_but_has_no_intervals():
    model, X = fewer.load(STORED / "model-1.json"), pd.read_csv(STORED / "model-1-input.csv")[:15]
    live = model.start()
    found = [live.step(row) for row in X.to_dict("records")]
    np.testing.assert_allclose([answer.value for answer in found], model.predict(X))
    for misuse in lambda: found[0].low, lambda: live.correct(1), lambda: model.predict_interval(X):
        with pytest.raises(InputError, match="Select again"):
            misuse()


def small():
    """A model with every kind of memory, whose numbers are all written here."""
    X, a = pd.DataFrame({"a": np.arange(40) * 7 % 11 / 4}), Term.of("a")
    X.loc[[16, 17, 19, 20], "a"] = np.nan
    base, one = handmade([a.lag(3).mean(2).smooth(4)], X), np.ones(1)
    terms = replace(base.parts[0][1], weights=np.ones((1, 1)), intercept=one)
    weights, diagonals = np.array([[90, -40]], np.int8), np.array([[0.5, -0.25]], np.float32)
    halves = np.full(2, 0.5, np.float32)
    network = Network(one, one, weights, 0.01, np.array([1]), diagonals, halves, halves)
    parts = [(1.0, terms), (0.5, NetworkReadout(Program([a]), np.ones((2, 1)), one, network))]
    quantiles = np.array([[0.0], [2.0]])
    errors = ErrorModel(
        one, 0.5 * one, 0.9 * one, np.array([0, 100]), quantiles, one[None], even_profile(1)
    )
    return replace(base, parts=parts, errors=errors, flat=True), X, 3 + np.arange(40) % 3


def test_a_state_of_version_1_carries_on():
    """It was saved after 20 rows."""
    (predictor, X, y), path = small(), STORED / "live-state-1.json"
    assert json.loads(path.read_text())["version"] == 1
    found = steps(Live.load(predictor, path), X, y, 4, range(20, 40))
    np.testing.assert_allclose(found, steps(Live(predictor), X, y, 4)[20:], rtol=1e-5)


def test_a_state_of_version_2_carries_on():
    """It was saved after 20 rows, while it was warming up and a gap's error lingered."""
    (predictor, X, y), path = small(), STORED / "live-state-2.json"
    predictor, X.loc[12:18, "a"] = replace(predictor, cold_start=COLD_START), np.nan
    assert json.loads(path.read_text())["version"] == 2
    found = steps(Live.load(predictor, path), X, y, 4, range(20, 40))
    np.testing.assert_allclose(found, steps(Live(predictor), X, y, 4)[20:], rtol=1e-5)


def test_a_state_of_version_3_carries_on():
    """It was saved after 20 rows, whose intervals had sizes of their own."""
    model, rows = (
        fewer.load(STORED / "model-5-upkeep.json"),
        pd.read_csv(STORED / "model-5-input.csv"),
    )
    whole, resumed = model.start(), model.start(STORED / "live-state-3.json")
    for row in rows[:20].to_dict("records"):
        whole.step(row)
    answers = []
    for live in whole, resumed:
        live.correct(rows["count"][10], age=9)
        answer = live.step(rows.iloc[20])
        answers.append([answer.value, answer.low, answer.high])
    np.testing.assert_allclose(*answers, rtol=1e-6)


def test_labels_that_are_numbers_are_matched_as_in_predict():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)))
    y = pd.DataFrame({0: X[0] + X[2], 1: X[0] - 2 * X[2]})
    model, row = fewer.Selector("linear").fit(X, y), X.iloc[5]
    for same in row[[2, 1, 0]], row[[2, 0]], row.to_dict(), pd.Series([row[0], row[2]]):
        answer = model.start().step(same)
        assert (answer.value.tolist(), answer.status) == (pytest.approx(model.predict(X)[5]), "")
    states = []
    for labels in [1.0, 2.0], {1: 2.0, 0: 1.0}, pd.Series({1: 2.0, 0: 1.0}):
        live = model.start()
        live.step(row)
        live.correct(labels)
        states.append(live.to_data())
    assert states[0] == states[1] == states[2]


def test_a_model_without_inputs_steps_on_any_row():
    X, y = column(0, 200)
    live = fewer.Selector("linear", nested=False).fit(X[["idle"]], y).start()
    for row in {}, [], [1, 2, 3], pd.Series({"other": 1, "more": 2}):
        assert live.step(row).value == pytest.approx(y.mean())

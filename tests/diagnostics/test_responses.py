"""Identifying responses: the kernels, the rates on planted problems, and what users get of it."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from export.compiled import build, check
from export.examples import as_floats, handmade, signals
from planted import small_blend
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import fewer
from benchmarks import cases
from fewer import ClassSelector, InputError, Selector, Term
from fewer.data.responses import Response
from fewer.diagnostics.memory import find_responses
from fewer.diagnostics.responses.offering import as_sources
from fewer.diagnostics.responses.record import Record
from fewer.selection.select import arranged_for, checked_model, make_problem
from fewer.terms import Program

STORED = Path(__file__).parents[1] / "stored"
needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")


def problem_of(X, y, groups=None):
    settings = Selector()
    arranged = arranged_for(settings, X, y, groups)
    return make_problem(settings, checked_model(settings), arranged, y)[0]


def responses_of(case):
    problem = problem_of(*case)
    return find_responses(problem, problem.plan, reach=300)


@pytest.mark.parametrize(
    "response",
    [
        Response(0, 7, rows=5),
        Response(0, 0, rows=41, inertia=300, held=False, shape="pieces"),
        replace(Response.ringing(20, 30), delay=3, shape="parabola"),
        Response(0, 2, rows=3, shape="relay", knots=(-0.5, 0.7)),
        Response(0, 4, integrates=True, held=False, shape="pieces"),
    ],
)
def test_the_term_that_is_offered_is_the_response_that_was_fitted(response):
    X, y, _ = cases.plain(0, rows=600)
    problem = problem_of(100 + 3 * X, y, np.arange(600) // 250)
    data, record = problem.data, Record.of(problem.data, problem.data.scores[:, 0])
    knots, drives = record.drives(response)
    weights = np.random.default_rng(0).normal(size=len(drives))
    *_, source = as_sources(
        problem, problem.plan, [replace(response, knots=knots, weights=tuple(weights))]
    )
    offered = Program([source.term]).run(data.values[:, :1], data.starts)[:, 0]
    assert abs(np.corrcoef(offered, weights @ record.filtered(drives, response))[0, 1]) > 0.9999


def test_whitening_equals_a_regression_on_lags():
    X, y, _ = cases.plain(0, rows=400)
    data, series = problem_of(X, y).data, X.c.to_numpy()
    record = Record.of(data, data.scores[:, 0])
    past = np.column_stack([series[4 - lag : -lag] for lag in range(1, 5)])
    expected = series[4:] - past @ np.linalg.lstsq(past, series[4:])[0]
    whitened = record.whitened(series, record.noise(series)[0])
    np.testing.assert_allclose(whitened, np.r_[np.zeros(4), expected], atol=1e-4)


def test_dead_times_and_time_constants_are_near_the_truth():
    right = []
    for seed in range(20):
        case, delay, rows = cases.random_process(seed)
        own = next(response for response in responses_of(case) if response.position == 0)
        right.append(
            (abs(own.delay - delay) <= max(2, delay / 10), abs(own.time_constant / rows - 1) < 0.25)
        )
    assert (np.mean(right, axis=0) >= 0.9).all()


@pytest.mark.parametrize("case", [cases.random_walks, cases.drifting])
def test_drift_is_seldom_taken_for_a_response(case):
    true = {0} if case is cases.drifting else set()
    assert sum({r.position for r in responses_of(case(seed))} != true for seed in range(15)) <= 1


def test_held_out_labels_have_no_say_in_a_folds_responses():
    X, y, _ = cases.process(0, 20, 10)
    problem = problem_of(X, y)
    plan, targets = problem.plan.outer()[1], problem.data.targets.copy()
    targets[problem.rows(plan.held_out)] *= -1
    spoilt = replace(problem, data=replace(problem.data, targets=targets))
    assert find_responses(spoilt, plan, 300) == find_responses(problem, plan, 300) != ()


@pytest.mark.parametrize(("case", "flows"), [(cases.tank, ["a", "b"]), (cases.battery, ["a"])])
def test_a_level_follows_from_its_flows(case, flows):
    X, y, _ = case(0)
    selector = Selector(small_blend()).fit(X[:2400], y[:2400])
    assert selector.selection_.kept == flows
    assert np.sqrt(np.mean((selector.predict(X) - y)[2400:] ** 2)) < 0.13
    effect = selector.selection_.effects["a"]
    assert (effect.dead_time, effect.time_constant) == (0, None)
    assert "no dead time, and it adds up over time" in selector.selection_.to_html()


def test_a_class_may_follow_an_input_late():
    X, y, _ = cases.late_class(0)
    selection = ClassSelector(small_blend()).fit(X[[*"abc"]], y).selection_
    assert (selection.kept, selection.effects["a"].dead_time) == (["a"], 40)
    assert selection.expected_error < 0.03


@pytest.fixture(scope="module")
def ringing():
    X, y, _ = cases.process(0, 25, 40, period=30, curve=np.square)
    return as_floats(X), y, Selector(small_blend(), with_past=True).fit(X, y)


def test_a_curve_before_a_resonance_is_fitted_and_reported(ringing):
    _, _, selector = ringing
    selection = selector.selection_
    a, b = selection.effects["a"], selection.effects["b"]
    assert selection.kept == ["a", "b"]
    assert (a.dead_time, a.time_constant, a.period) == pytest.approx((25, 40, 30), rel=0.08)
    assert (b.dead_time, b.time_constant, b.period) == (0, 0, None)
    assert np.polyfit(*np.transpose(b.curve), 1)[0] == pytest.approx(0.5, abs=0.03)
    assert "The curve of a" in selection.to_html()


def test_a_response_is_saved_stepped_and_handed_on(ringing, tmp_path):
    X, y, selector = ringing
    selector.save(tmp_path / "model.json")
    loaded = fewer.load(tmp_path / "model.json")
    live = loaded.start()
    steps = [live.step(row).value for row in X[:300].to_dict("records")]
    np.testing.assert_allclose(np.ravel(steps), selector.predict(X[:300]), atol=1e-5)
    assert "a_response" in selector.get_feature_names_out()
    past = selector.transform(X)
    assert np.std((make_pipeline(Ridge()).fit(past[300:], y[300:]).predict(past) - y)[300:]) < 0.12


@needs_gcc
@pytest.mark.parametrize(("integer", "within"), [(False, 1e-3), (True, 1e-2)])
def test_a_response_is_exported(ringing, integer, within, tmp_path):
    X, _, selector = ringing
    check(selector.predictor_, tmp_path, X, within=within, integer=integer)


@needs_gcc
@pytest.mark.parametrize("integer", [False, True])
def test_no_state_diverges_in_a_million_extreme_rows(integer, tmp_path):
    a, X = Term.of("a"), signals()[["a"]]
    terms = [a.ring(4, 16), a.ring(200, 800), a.total(-900, 900), a.smooth_from(3000.5, 0)]
    predictor, rows = handmade(terms, X), np.arange(10**6)
    # Each resonance is driven at its own period, and then the total into its limit.
    drive = np.select([rows < 3e5, rows < 6e5], [rows % 4 - 1.5, rows % 200 - 99.5], 1)
    wild = pd.DataFrame({"a": np.r_[1e30 * drive, X.a]})
    expected, outputs = predictor.predict(wild), build(predictor, tmp_path, integer)(wild)
    assert (np.abs(outputs - expected).max(axis=0) < 1e-3 * np.abs(expected).max(axis=0)).all()


def test_the_export_says_when_integers_cannot_hold_a_total(tmp_path):
    predictor = handmade([Term.of("a").total(-1e7, 1e7)], signals())
    with pytest.raises(InputError, match=r"can't hold the slow state.*floats"):
        build(predictor, tmp_path, integer=True)


def test_a_stored_model_with_responses_still_predicts_the_same():
    rows = pd.read_csv(STORED / "model-4-responses.csv")
    model = fewer.load(STORED / "model-4-responses.json")
    np.testing.assert_allclose(model.predict(rows.drop(columns="y")), rows.y, atol=1e-5)
    nodes = [n for _, part in model.predictor_.parts for t in part.program.terms for n in t.nodes]
    assert {node.op for node in nodes} >= {"ring", "total", "relay", "smooth"}

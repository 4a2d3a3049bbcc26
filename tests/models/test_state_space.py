"""The state-space model: its kernels, its fits, and its place in the default."""

from dataclasses import replace
from functools import cache

import naive
import numpy as np
import pandas as pd
import pytest
from long_data import shrink
from planted import clear_cut, small_blend
from scipy.signal import lfilter
from sklearn.base import clone

import fewer
from benchmarks import systems
from fewer.data.folds import make_folds
from fewer.data.preparing import make_dataset
from fewer.models import state_space
from fewer.models.state_space import efforts, probe
from fewer.models.state_space.efforts import Effort
from fewer.models.state_space.sensitivities import jacobian
from fewer.models.state_space.system import System
from fewer.predictor.parts import StateReadout
from fewer.training.problem import Problem
from fewer.training.trainer import Ensemble, Trainer
from fewer.workers.parallel import start_workers

READINGS, STARTS = np.random.default_rng(0).normal(size=(120, 2)), np.arange(120) % 70 == 0


@pytest.fixture(scope="module", autouse=True)
def little_effort():
    """The same rounds, with two starts and few steps."""
    small = {"recipes": efforts.FINAL.recipes[:3:2], "efforts": (Effort(500, 1e7, 1),) * 3}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(state_space, "FINAL", efforts.FINAL._replace(**small))
        adapting = Effort(500, 2e6, 1)
        patch.setattr(state_space, "SEARCH", efforts.SEARCH._replace(**small, adapting=adapting))
        patch.setattr(probe, "TRIAL", efforts.TRIAL._replace(recipes=small["recipes"]))
        yield


def random_system(states=3, units=9):
    random = np.random.default_rng(states)
    system = System.linear((0, 1), 0.8 * np.eye(states), random.normal(0, 0.3, (states, 2)), 2)
    system = system.with_units(random.normal(0, 0.4, (units, system.seen)))
    matrix = system.matrix + random.normal(0, 0.03, system.matrix.shape) * system.free
    first, limits = random.normal(0, 0.1, system.first.shape), np.outer([-0.7, 0.9], [1] * states)
    return replace(system, matrix=matrix, first=first, limits=limits)


def outputs(system, readings=READINGS):
    return system.features(readings, STARTS) @ system.readout.T


def systems_in(model):
    return [part for _, part in model.predictor_.parts if isinstance(part, StateReadout)]


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


@pytest.mark.parametrize(("states", "units"), [(1, 0), (3, 9), (10, 16)])
def test_the_kernel_follows_the_equations(states, units):
    system = random_system(states, units)
    expected = naive.state_space(system.equations, READINGS, STARTS)
    np.testing.assert_allclose(system.features(READINGS, STARTS), expected, atol=1e-12)
    assert (expected[:, system.x] == system.limits[1]).any()


def test_the_derivatives_are_those_of_small_changes():
    system, rows, columns = random_system(), np.arange(1, 120, 3), []
    places = [("matrix", at) for at in zip(*np.nonzero(system.free), strict=True)]
    places += [("limits", at) for at in np.ndindex(2, 3)] + [("first", (k, 0)) for k in range(3)]
    for name, at in places:
        moved = getattr(system, name).copy()
        moved[at] += 1e-7
        columns.append((outputs(replace(system, **{name: moved})) - outputs(system))[rows].ravel())
    found = jacobian(system, system.free, system.features(READINGS, STARTS), STARTS, rows)
    np.testing.assert_allclose(found, np.transpose(columns) / 1e-7, atol=1e-5)


def test_growth_has_the_derivatives_of_small_changes():
    system = System.linear((0,), np.array([[0.9, -0.6], [0.5, 0.95]]), np.ones((2, 1)), 1)
    step = np.random.default_rng(0).normal(0, 1e-7, system.matrix.shape)
    growth, slopes = system.growing_modes()
    after = replace(system, matrix=system.matrix + step).growing_modes()[0]
    assert len(growth) == 2
    assert after - growth == pytest.approx((slopes * step).sum(axis=(1, 2)), rel=1e-4)


def test_changes_of_form_keep_the_output():
    system = random_system()
    forms = [
        system.rescaled(np.array([1.0, -2, 0]), np.array([0.1, 3, 1])),
        system.with_units(np.ones((2, system.seen))),
        system.with_state(np.ones(system.matrix.shape[1]), 0.1),
    ]
    for form in forms:
        np.testing.assert_allclose(outputs(form), outputs(system), atol=1e-10)
    rewired = system.rewired((5, 6, 7), np.array([[1.0, 0, 2, 0], [0, 1, 0, 0]]))
    readings = np.column_stack([READINGS[:, 1], (READINGS[:, 0] - 1) / 2, READINGS[:, 0]])
    np.testing.assert_allclose(outputs(rewired, readings), outputs(system), atol=1e-10)


def test_an_unstable_system_stays_within_its_limits_for_a_million_extreme_rows():
    system = random_system()
    system.matrix[system.changes, system.x] += 3 * np.eye(3)
    readings = np.repeat(np.random.default_rng(0).choice([-1e30, 0, 1e30], (10_000, 2)), 100, 0)
    states = system.features(readings, np.arange(len(readings)) == 0)[:, system.x]
    assert ((system.limits[0] <= states) & (states <= system.limits[1])).all()


def ringing(seed, rows=1200):
    """A resonance after a curve. `other` is unrelated."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({name: systems.smooth(random, rows, 0.3) for name in ("force", "other")})
    y = lfilter([0, 0.1], [1, -1.85, 0.95], np.tanh(X.force))
    return X, pd.Series(y + random.normal(0, 0.02, rows), name="y")


def test_no_fold_sees_the_labels_that_score_it():
    (X, y), found = ringing(0, 600), []
    data = make_dataset(X, y, None)
    folds = make_folds(data)
    plan = folds.plan.outer()[1]
    for noise in 0, 1:
        targets = data.targets + noise * folds.mask(plan.held_out)[:, None]
        problem = Problem(replace(data, targets=targets), folds)
        with start_workers(1) as workers:
            sources = dict.fromkeys([folds.plan, plan], data.sources_of(data.everything))
            model = state_space.StateSpace().ahead(problem, sources, problem.spread_over(workers))
            ensemble = Ensemble(model, problem, data.everything, workers)
            found += Trainer(ensemble, plan, data.everything).train([data.everything])
    np.testing.assert_array_equal(found[0].scores, found[1].scores)


@cache
def selected_for_ringing():
    return fewer.Selector(small_blend(dynamics=True), n_jobs=1).fit(*ringing(0))


def test_the_default_finds_a_resonance_and_states_its_error_on_one_scale():
    selector, (X, y) = selected_for_ringing(), ringing(1)
    selection = selector.selection_
    assert (selection.kept, selection.model) == (["force"], "blend")
    assert rms((selector.predict(X) - y)[150:]) < 0.1 * y.std()
    assert selection.verdicts["force"].verdict == "needed"
    assert selection.path[0].expected_error == selection.expected_error < 0.1
    assert (
        selection.to_dict()
        == clone(selector).set_params(n_jobs=2).fit(*ringing(0)).selection_.to_dict()
    )
    assert 50 < selector.predictor_.memory < 400
    assert selector.start().step({"force": 0.0}).status == "warming up"


def test_long_data_is_refitted_on_all_rows(monkeypatch):
    shrink(monkeypatch)
    monkeypatch.setattr("fewer.scale.sampling.WINDOW", 1024)
    X, y = ringing(0, 20_000)
    selector = fewer.Selector("state-space", nested=False, n_jobs=1).fit(X[["force"]], y)
    assert any("then fitted on all rows" in note for note in selector.selection_.notes)
    assert rms(selector.predict(X) - y) < 0.1 * y.std()


def test_a_battery_keeps_its_flows_at_the_noises_error():
    train, test, noise = systems.simulate("battery", 0, others=3)
    selector = fewer.Selector(small_blend(dynamics=True), n_jobs=1)
    selector.fit(train.drop(columns="y")[:2000], train.y[:2000])
    assert selector.selection_.kept == ["charge", "load"]
    assert rms((selector.predict(test.drop(columns="y")) - test.y)[:2000]) < 1.5 * noise
    assert not any("drift" in note for note in selector.selection_.notes)


def test_it_stays_out_of_the_default_where_it_does_not_win():
    assert not systems_in(small_blend(dynamics=True).fit(*clear_cut()))
    inputs, position = systems.spring(np.random.default_rng(0), 1200)
    assert not systems_in(small_blend(dynamics=False).fit(pd.DataFrame(inputs), position))
    assert systems_in(small_blend(dynamics=True).fit(pd.DataFrame(inputs), position))


def test_recordings_gaps_and_sparse_labels_of_two_targets():
    def runs(seed):
        """Each recording begins cold, which no moment within one is."""
        random = np.random.default_rng(seed)
        power = systems.steps(random, 1500, 10).reshape(6, -1)
        heat = lfilter([0, 0.1], [1, -0.9], power, zi=np.full((6, 1), -4.0))[0].ravel()
        y = pd.DataFrame({"heat": heat, "energy": power.cumsum(axis=1).ravel()})
        X = pd.DataFrame({"power": power.ravel()})
        X = X.mask((X.diff() == 0) & (random.random(X.shape) < 0.1) & (X.index % 250 > 0)[:, None])
        return X, y, np.arange(1500) // 250

    X, y, run = runs(0)
    y += np.random.default_rng(0).normal(0, 0.01, y.shape) * y.std().to_numpy()
    y.loc[y.index % 7 > 0, "energy"] = np.nan
    selector = fewer.Selector("state-space", nested=False)
    model, (X, y, run) = selector.fit(X, y, run), runs(1)
    assert ((model.predict(X, run) - y).std() < 0.03 * y.std()).all()


def test_a_dead_time_comes_before_the_states():
    X, new = ringing(0)[0], ringing(1)[0]
    model = fewer.StateSpace(max_units=0).fit(X, X.force.ewm(alpha=0.5).mean().shift(60))
    truth = new.force.ewm(alpha=0.5).mean().shift(60)
    assert rms((model.predict(new) - truth)[100:]) < 0.3 * truth.std()


def test_a_size_limit_gets_a_smaller_system():
    size = selected_for_ringing().selection_.size
    limit = size.program - 200
    selector = fewer.Selector("state-space", max_flash=limit, nested=False).fit(*ringing(0))
    assert selector.selection_.size.program <= limit
    assert selector.selection_.error < 0.3


def test_it_is_an_estimator_with_limits_on_its_order(tmp_path):
    model = clone(fewer.StateSpace(max_states=2, max_units=0, systems=1))
    assert model.fit(*ringing(0)).orders_ == [(2, 0)]
    fewer.Selector(model, "forward", nested=False).fit(*ringing(0)).save(tmp_path / "model.json")
    loaded = fewer.load(tmp_path / "model.json")
    assert (loaded.model.get_params(), loaded.selection_.kept) == (model.get_params(), ["force"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "state-space", "tabular": True}, "tabular"),
        ({"model": fewer.StateSpace(0)}, "1 to"),
    ],
)
def test_what_it_cannot_do_is_refused(settings, message):
    with pytest.raises(fewer.InputError, match=message):
        fewer.Selector(**settings).fit(*ringing(0, 100))


@pytest.mark.parametrize("rows", [12, 40])
def test_few_rows_and_a_constant_stretch_do_no_harm(rows):
    X, y = ringing(0, rows)
    X.loc[: rows // 2], y[: rows // 2] = 1.0, 0.0
    assert np.isfinite(fewer.StateSpace().fit(X, y).predict(X)).all()


def test_a_trend_is_not_credited_to_an_unrelated_input():
    kept = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        X = pd.DataFrame(lfilter([1], [1, -0.9], random.normal(size=(2, 2000))).T, columns=[*"ab"])
        y = np.tanh(np.linspace(-3, 2, 2000)) + random.normal(0, 0.003, 2000).cumsum()
        kept += fewer.Selector().fit(X, y).selection_.kept
    assert kept == []


def test_the_probe_finds_a_spring_among_other_columns(monkeypatch):
    ratios = []

    def noted(*given):
        ratios.append(probe.error_ratio(*given))
        return np.inf  # which spares the second search

    monkeypatch.setattr("fewer.models.blend.error_ratio", noted)
    for seed in 0, 2:  # draws in which the first glance goes wrong
        train, _, _ = systems.simulate("spring", seed, 5)
        selector = fewer.Selector(small_blend(dynamics=True), nested=False, random_state=seed)
        selector.fit(train.drop(columns="y"), train.y)
    assert max(ratios) < 0.3

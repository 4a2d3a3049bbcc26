"""An answer agrees with its own table, and its verdicts hold still."""

import numpy as np
import pandas as pd
import pytest
from planted import clear_cut, drift, small_blend

from benchmarks import cases, tasks
from fewer import ClassSelector, Selector
from fewer.selection.table import on_one_scale


def by_the_stated_rule(selection):
    """The cheapest entry that is within the tolerance of every dearer one that counts."""
    path = [entry for entry in selection.path if not entry.may_be_luck]
    limit = (1 + selection.tolerance / 100) * min(entry.expected_error for entry in path)
    return next(entry.inputs for entry in path if entry.expected_error <= limit)


def assert_consistent(selection):
    [chosen] = [entry for entry in selection.path if entry.inputs == selection.kept]
    assert chosen.expected_error == selection.expected_error
    assert all(
        e.expected_error > chosen.expected_error for e in selection.path if e.price < chosen.price
    )
    assert by_the_stated_rule(selection) == selection.kept
    assert all(e.error_if_lost >= selection.expected_error for e in selection.effects.values())
    assert all(name in selection.kept for name, share in selection.stability.items() if share == 1)


@pytest.mark.parametrize("seed", range(12))
def test_the_stated_rule_gives_the_answer_from_the_table(seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(drift(random, 600, 6, 0.8) @ (np.eye(6) + 0.3 * random.normal(size=(6, 6))))
    y = X @ 0.5 ** np.arange(6) + random.uniform(0.1, 1) * drift(random, 600, 1, 0.5)[:, 0]
    costs = (
        dict(zip(X.add_prefix("x"), random.integers(1, 5, 6), strict=True)) if seed % 2 else None
    )
    selector = Selector("linear", tolerance=random.choice([0, 2, 10]), costs=costs)
    assert_consistent(selector.fit(X.add_prefix("x"), y).selection_)


def test_the_table_of_a_lighter_model_is_on_the_scale_of_the_headline():
    assert_consistent(Selector(small_blend(hidden=4)).fit(*clear_cut()).selection_)


@pytest.mark.parametrize(("searched", "final"), [(0.2, 0.1), (0.2, 0.5), (0.0, 0.1), (0.2, 0.2)])
def test_one_scale_keeps_the_order_and_the_percentages_nearby(searched, final):
    rescaled = on_one_scale(searched, final)
    assert rescaled(searched) == pytest.approx(final)
    assert (np.diff([rescaled(error) for error in np.linspace(0, 1, 50)]) > 0).all()
    assert not searched or rescaled(1.02 * searched) == pytest.approx(1.02 * final)


@pytest.mark.parametrize("place", [0, 11])
def test_the_last_of_many_targets_counts_as_the_first_does(place):
    random = np.random.default_rng(0)
    X = cases.series(random, 800, "abc")
    y = X[["a"]].to_numpy() + random.normal(size=(800, 12))
    y[:, place] = X.a + 0.3 * X.c + 0.3 * random.normal(size=800)  # under 1% of the whole error
    selection = Selector("linear").fit(X, y).selection_
    assert (selection.kept, selection.verdicts["c"].verdict) == (["a", "c"], "needed")
    assert f"comes close overall does worse for 'y{place}'" in selection.size_reason


@pytest.mark.parametrize("length", [1, 5])
def test_a_rare_fault_keeps_its_sensor_and_is_caught(length):
    def case(seed):
        random = np.random.default_rng(seed)
        X, fault = cases.series(random, names="abc"), np.zeros(3000, bool)
        for first in np.linspace(100, 2900, 15 // length, dtype=int):
            fault[first : first + length] = True
        common = np.where(X.a + 0.7 * random.normal(size=3000) > 0, "high", "low")
        return X.assign(c=X.c + 8 * fault), np.where(fault, "fault", common)

    selector, (X, y) = ClassSelector().fit(*case(0)), case(1)
    assert selector.selection_.kept == ["a", "c"]
    assert np.mean(selector.predict(X)[y == "fault"] == "fault") > 0.8


def test_a_class_forecast_that_loses_to_no_change_is_no_change():
    random = np.random.default_rng(0)
    X, y = cases.series(random, 1200, "ab"), np.repeat(random.choice([*"pqr"], 30), 40)
    selector = ClassSelector(small_blend(), horizon=3).fit(X, pd.Series(y, name="state"))
    selection = selector.selection_
    assert (selection.kept, selection.no_change) == (["state"], True)
    assert selection.expected_error == selection.naive_error
    assert (selector.predict(X, y=y) == y).all()


def test_a_dropped_input_that_tells_of_the_target_is_not_called_useless():
    X, y, _ = cases.plain(0, rows=1000)
    X["c"] = X.a + 1.5 * X.c
    verdicts = Selector("linear").fit(X, y).selection_.verdicts
    assert [verdicts[name].verdict for name in "acd"] == ["needed", "undecided", "no sign of use"]


def test_a_short_series_never_calls_its_true_input_spurious():
    for seed in range(20):
        random = np.random.default_rng(seed)
        X = random.normal(size=(20, 4)).cumsum(axis=0)
        selection = Selector("linear").fit(X, X[:, 3] + 0.3 * random.normal(size=20)).selection_
        assert not any("no relation" in note for note in selection.notes)


def test_of_very_many_inputs_a_late_one_and_a_products_factors_are_searched(monkeypatch):
    monkeypatch.setattr("fewer.selection.shortlist.TOO_MANY", 30)
    monkeypatch.setattr("fewer.selection.shortlist.ENOUGH", 12)
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(1200, 120))).add_prefix("x")
    y = X.x7.shift(3, fill_value=0) + X.x50 * X.x90 + 0.2 * random.normal(size=len(X))
    selection = Selector(nested=False).fit(X, y).selection_
    assert selection.kept == ["x7", "x50", "x90"]
    assert len(selection.path[-1].inputs) == 12


@pytest.mark.parametrize("search", ["guided", "exact"])
def test_a_shortlist_has_its_places_beside_the_required_inputs(search):
    X, y, _ = cases.plain(0, rows=400)
    selector = Selector("linear", search, shortlist=1, keep=["a", "e"], nested=False)
    assert selector.fit(X, y).selection_.kept == ["a", "b", "e"]


def test_one_slow_turn_keeps_the_input_that_follows_it(shared):
    selector = Selector().fit_files(shared / "data/raw/xsens.txt", "Quat_w")
    assert "Quat_x" in selector.selection_.kept


def test_a_slow_target_keeps_its_twin_alone(shared):
    selector = Selector().fit_files(shared / "inputs/exports/slow-target.csv", "level")
    assert selector.selection_.kept == ["twin"]


def test_the_seed_turns_no_firm_verdict_around(shared):
    task = tasks.load(shared / "data", "seoul-bikes")
    first, second = (
        Selector(random_state=seed).fit(*task.split(task.train)).selection_.verdicts
        for seed in (0, 2)
    )
    pairs = [{first[name].verdict, second[name].verdict} for name in first]
    assert {"needed"} in pairs
    assert not any("needed" in pair and pair & {"redundant", "no sign of use"} for pair in pairs)


@pytest.mark.parametrize("name", ["debutanizer", "imu-tilt"])
def test_a_real_answer_follows_from_its_table(name, shared):
    task, options = tasks.load(shared / "data", name), {}
    if name == "imu-tilt":
        sensors = {s: [f"{s}_{axis}" for axis in "xyz"] for s in ("acc", "gyr", "mag")}
        options = {"sensors": sensors, "costs": {"acc": 1, "gyr": 8, "mag": 3}}
    assert_consistent(Selector(**options).fit(*task.split(task.train)).selection_)

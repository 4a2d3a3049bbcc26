"""Ordinary data on which a selection is easily, and confidently, wrong."""

import numpy as np
import pandas as pd
import pytest
from planted import clear_cut, drift, small_blend
from sklearn.model_selection import KFold, TimeSeriesSplit

import fewer
from benchmarks import cases
from fewer import Selector


def select(case, model=None, **options):
    return Selector(model or small_blend(), **options).fit(*case)


@pytest.mark.parametrize("seed", range(3))
def test_unrelated_random_walks_keep_nothing(seed):
    X, y, _ = cases.random_walks(seed)
    assert select((X[[*"abcd"]], y)).selection_.kept == []


@pytest.mark.parametrize("seed", [0, 1, 2, 2009, 2012])  # a steep drift, and one that decoys fit
def test_inputs_that_merely_drift_along_are_dropped(seed):
    assert select(cases.drifting(seed)).selection_.kept == ["a"]


@pytest.mark.parametrize(("seed", "count"), [(0, 3), (0, 7), (1023, 7)])  # the last fits by luck
def test_sensors_that_only_identify_the_machine_are_dropped(seed, count):
    X, y, run = cases.machines(seed, count)
    selection = select((X, y, run)).selection_
    assert selection.kept == ["a", "b"]
    offsets = (y - X.a - 0.5 * X.b).groupby(run).mean()
    assert 1 < selection.target_errors["y"] / offsets.std(ddof=0) < 1.6
    assert "Levels differ" in selection.notes[0]


def test_offsets_that_an_input_explains_are_fitted():
    X, y, _ = cases.plain(0)
    run = np.arange(len(X)) // 150
    X["c"] = np.random.default_rng(0).normal(size=20)[run]
    selection = select((X[[*"abcd"]], y + 3 * X.c, run)).selection_
    assert (selection.kept, selection.notes) == (["a", "b", "c"], [])


def test_runs_that_each_hold_a_steady_state_are_evidence():
    random, run = np.random.default_rng(0), np.arange(1200) // 50
    settings = random.normal(size=(24, 3))[run]
    X = settings + 0.05 * random.normal(size=(1200, 3))
    y = settings[:, 0] + 0.05 * random.normal(size=1200)
    assert select((X, y, run)).selection_.kept == ["x0"]


def test_a_start_far_from_rest_keeps_no_useless_input():
    assert select(cases.far_from_rest(0)).selection_.kept == ["a", "b"]


@pytest.mark.parametrize("seed", [0, 4])
def test_glitches_give_the_clean_result_and_are_named(seed):
    X, y, _ = cases.glitches(seed)
    selection = select((X[[*"abc"]], y)).selection_
    assert selection.kept == ["a", "b"]
    assert selection.target_errors["y"] < 0.11
    assert all(f"{row} (850)" in selection.notes[0] for row in np.flatnonzero(y == 850))


def test_rare_events_that_an_input_predicts_stay():
    X, y, _ = cases.rare_events(0)
    selector = select((X[[*"abcd"]], y))
    assert (selector.selection_.kept, selector.selection_.notes) == (["a", "b", "c"], [])
    assert np.abs(selector.predict(X) - y)[X.c].max() < 1


def test_cauchy_noise_drops_no_true_input():
    assert select(cases.cauchy(0)).selection_.kept == ["a", "b"]


@pytest.mark.parametrize("seed", [0, 1], ids=["empty", "frozen"])
def test_an_outage_does_not_steer_the_fit(seed):
    X, y, _ = cases.outage(seed)
    selector, (fresh, truth, _) = select((X[[*"abc"]], y)), cases.plain(99)
    assert np.std(selector.predict(fresh) - truth) < 0.12
    assert "'a' was silent or frozen on 90" in selector.selection_.notes[0]


@pytest.mark.parametrize(
    ("rest", "memory"), [(0, 0), (0, 0.9), (9, 0.9), (0.3, 0), ("set point", 0.9)]
)
def test_a_real_rest_with_a_noisier_target_stays_in_the_errors(rest, memory):
    random = np.random.default_rng(0)
    X, noise = drift(random, 3000, 2, 0.9), 0.1 * random.normal(size=3000)
    if rest == "set point":
        X[:, 1] = np.repeat(random.normal(size=116), [20] * 50 + [700] + [20] * 65)
    else:
        X[1000:1700, 1] = rest
    noise[1000:1700] = 0.6 * drift(random, 700, 1, memory)[:, 0]
    selection = select((X, X.sum(axis=1) + noise), "linear").selection_
    assert selection.target_errors["y"] > 0.95 * noise.std()


def test_a_silence_after_a_reading_of_zero_is_an_outage():
    X, y, _ = cases.plain(0)
    X.loc[999, "a"], X.loc[1000:1899, "a"] = 0, np.nan
    assert select((X, y), "linear").selection_.target_errors["y"] < 0.11


@pytest.mark.parametrize("cv", [KFold(5), TimeSeriesSplit(4)])
def test_an_outage_may_cover_one_of_the_users_folds(cv):
    X, y, _ = cases.plain(0, rows=2000)
    X.loc[780:1250, "a"] = np.nan
    selection = select((X, y), "linear", cv=cv).selection_
    assert (selection.kept, selection.target_errors["y"] < 0.11) == (["a", "b"], True)


def test_each_target_uses_all_its_own_labels(tmp_path):
    X, y, _ = cases.sparse_labels(0)
    selector = select((X[[*"abcd"]], y), small_blend(hidden=4))  # with a layer, it is refitted
    assert selector.selection_.kept == ["a", "b", "c"]
    assert max(selector.selection_.target_errors.values()) < 0.13
    selector.save(tmp_path / "model.json")
    assert fewer.load(tmp_path).evaluate(*cases.sparse_labels(1)) < 0.13


@pytest.mark.parametrize("tabular", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_few_clean_rows_keep_a_weak_input_and_no_lucky_one(seed, tabular):
    random = np.random.default_rng(seed)
    X = cases.series(random, 150, "abcde", memory=0 if tabular else 0.6)
    y = X.a + 0.15 * X.b + 0.1 * random.normal(size=len(X))
    assert select((X, y), tabular=tabular).selection_.kept == ["a", "b"]


def test_a_sensor_that_moves_with_the_target_may_carry_its_slow_part():
    random = np.random.default_rng(0)
    X, slow = cases.series(random, names="abc"), cases.series(random, names="pq", memory=0.999)
    X["b"] = X.a + slow.p + 0.3 * X.b  # only b less a tells the slow part
    y = X.a + 0.5 * slow.p + 0.2 * slow.q + 0.05 * random.normal(size=len(X))
    assert select((X, y)).selection_.kept == ["a", "b"]


def test_a_rising_meter_is_followed_beyond_its_training_range():
    X, y, _ = cases.meter(0)
    selector = select((X[:1000], y[:1000]), horizon=1)
    assert selector.selection_.expected_error < 0.1 * selector.selection_.naive_error
    ahead = selector.predict(X[1000:], y=y[1000:])
    assert np.sqrt(np.mean((ahead[:-1] - y[1001:]) ** 2)) < 0.15


def test_no_change_is_the_model_when_nothing_beats_it():
    X, y, _ = cases.random_walks(0)
    selector = select((X[[*"ab"]], y), horizon=5)
    selection = selector.selection_
    assert (selection.kept, selection.expected_error) == (["y"], selection.naive_error)
    np.testing.assert_allclose(selector.predict(X, y=y + 1000), y + 1000)
    assert selector.formula() == "y[t+5] = 1*y + 0"


def test_the_target_in_other_units_is_kept_with_a_warning():
    X, y, run = clear_cut()
    selection = select((X.assign(fahrenheit=1.8 * y + 32), y, run)).selection_
    assert (selection.kept, selection.expected_error < 1e-4) == (["fahrenheit"], True)
    assert "may be a leak" in selection.notes[0]


def test_too_little_data_leaves_the_verdicts_undecided():
    X, y, _ = cases.plain(0, rows=24, noise=3)
    verdicts = select((X, y), "linear").selection_.verdicts
    assert {entry.verdict for entry in verdicts.values()} == {"undecided"}


def test_an_input_that_a_limit_left_out_is_not_called_useless():
    verdicts = select(cases.plain(0, rows=2000), "linear", max_inputs=1).selection_.verdicts
    assert [verdicts[name].verdict for name in "abc"] == ["needed", "undecided", "no sign of use"]


def test_substitutes_keep_the_budget():
    X, y, run = clear_cut()
    X["dear"], X["cheap"] = X.a + 0.001 * X.b, X.a + 0.001 * X.d
    selection = select((X, y, run), "linear", costs={"dear": 100}, budget=2).selection_
    assert list(selection.substitutes.values()) in ([["a"]], [["cheap"]])


def test_a_loaded_selector_fits_again_with_its_settings(tmp_path):
    options = {"costs": {"a": 2}, "budget": 3.0, "keep": ["e"], "cv": 3, "random_state": 5}
    selector = select(clear_cut(), fewer.Reservoir(units=12, leak=[0.5, 1]), **options)
    selector.save(tmp_path / "model.json")
    again = fewer.load(tmp_path).fit(*clear_cut())
    assert again.selection_.to_dict() == selector.selection_.to_dict()


@pytest.mark.parametrize("model", ["linear", small_blend(hidden=4)], ids=["linear", "blend"])
def test_a_fold_in_a_new_range_scores_as_a_real_fit_on_the_rest(model):
    X, _, _ = cases.plain(0, rows=800)
    X = X[["a"]] + 12 * (X.index >= 600)[:, None]
    y = 2 * X.a + 0.1 * np.random.default_rng(0).normal(size=800)
    [entry] = select((X, y), model, keep=["a"]).selection_.path
    real = select((X[:600], y[:600]), model, nested=False).predict(X)[600:] - y[600:]
    assert entry.fold_errors[-1] == pytest.approx(np.sqrt(np.mean(real**2)) / y.std(), rel=0.15)


def test_expected_and_test_errors_have_one_formula():
    def case(seed):
        X, y, _ = cases.plain(seed, rows=2000)
        run = np.arange(2000) // 500
        return X, y + (run == 3) * np.random.default_rng(seed).normal(size=2000), run

    selector = select(case(0), "linear")
    assert selector.selection_.expected_error == pytest.approx(selector.evaluate(*case(1)), rel=0.1)
    low, high = selector.selection_.expected_range
    assert low < 0.1 < 0.8 < high


def test_a_horizons_gap_applies_to_the_users_own_folds():
    X, y, _ = cases.plain(0, rows=1000)
    selection = select((X, y), "linear", horizon=100, cv=TimeSeriesSplit(3)).selection_
    assert selection.expected_error > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_no_subset_is_shown_with_less_error_than_it_has(seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(80, 8)) @ random.normal(size=(8, 8))).add_prefix("x")
    selection = select((X, X.sum(axis=1) + random.normal(size=80)), "linear").selection_
    for entry in (e for e in selection.path if e.inputs != selection.kept):
        assert entry.expected_error >= 0.999 * entry.validation_error

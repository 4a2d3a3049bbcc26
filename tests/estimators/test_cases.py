"""Situations that break similar libraries, for each of fewer's models."""

import _thread

import numpy as np
import pandas as pd
import pytest
from planted import clear_cut, drift, unrelated
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import KFold

from fewer import InputError, Reservoir, Selector

pytestmark = pytest.mark.usefixtures("small_models")
X, y, run = clear_cut()


@pytest.fixture(scope="module", params=["auto", "reservoir", "dictionary"])
def model(request):
    return request.param


@pytest.fixture(scope="module")
def fitted(model):
    return Selector(model).fit(X, y, run)


def quick(model, X, y, groups=run, **options):
    return Selector(model, nested=False, **options).fit(X, y, groups)


def test_the_true_inputs_are_kept(fitted):
    assert (fitted.selection_.kept, fitted.selection_.dropped) == (["a", "c"], ["b", "d", "e"])


def test_nothing_crosses_from_one_recording_to_the_next(fitted):
    gappy = X.mask(np.tile(np.arange(len(X)) % 150 < 3, (5, 1)).T)
    among = fitted.predict(gappy, run)[run == 2]
    np.testing.assert_allclose(fitted.predict(gappy[run == 2]), among, atol=1e-12)


def test_interleaved_recordings_are_told_apart(fitted):
    order = np.argsort(np.arange(len(X)) % 150, kind="stable")
    mixed = fitted.predict(X.iloc[order], run[order])
    np.testing.assert_array_equal(mixed, fitted.predict(X, run)[order])


def test_predicting_leaves_no_state(fitted):
    np.testing.assert_array_equal(fitted.predict(X), fitted.predict(X))


def test_later_rows_do_not_change_earlier_predictions(fitted):
    changed = X.copy()
    changed[200:] = 1e6
    np.testing.assert_array_equal(fitted.predict(changed)[:200], fitted.predict(X)[:200])


def test_columns_are_matched_by_name(fitted):
    for other in X[X.columns[::-1]], X[["c", "a"]], X.assign(b="text", extra=np.inf), X.to_numpy():
        np.testing.assert_array_equal(fitted.predict(other), fitted.predict(X))
    with pytest.raises(InputError, match="'c' is missing"):
        fitted.predict(X.drop(columns="c"))


@pytest.mark.parametrize("factor", [1e-9, 3e12])
def test_other_units_give_the_same_subset_and_predictions(model, fitted, factor):
    scaled = X.assign(a=X.a * factor)
    other = Selector(model).fit(scaled, y, run)
    assert other.selection_.kept == fitted.selection_.kept
    np.testing.assert_allclose(other.predict(scaled, run), fitted.predict(X, run), atol=1e-3)


def test_a_shifted_or_negated_input_gives_the_same_subset(model):
    assert quick(model, X.assign(a=X.a + 1e8, c=-X.c), y + 1e6).selection_.kept == ["a", "c"]


def test_a_dropped_input_leaves_the_other_weights_alone():
    whole, part = (
        estimator.fit(X, y, run).predictor_.parts[0][1].network.input_weights
        for estimator in (Reservoir(), Selector(Reservoir()))
    )
    np.testing.assert_array_equal(part, whole[[0, 2]])


def test_constant_empty_and_identical_columns(model):
    selection = quick(model, X.assign(flat=7.1, void=np.nan, twin=X.a), y).selection_
    assert selection.kept == ["a", "c"]
    verdicts = [selection.verdicts[name].verdict for name in ("flat", "void", "twin")]
    assert verdicts == ["constant", "empty", "redundant"]


def test_only_constant_columns_keep_nothing():
    assert Selector().fit(0 * X, y).selection_.kept == []


def test_when_every_input_matters_all_are_kept(model):
    assert Selector(model).fit(X, y + X.sum(axis=1), run).selection_.dropped == []


def test_when_no_input_matters_the_model_predicts_the_mean(model):
    inputs, target = unrelated(0, rows=600, columns=4)
    selector = Selector(model).fit(inputs, target)
    assert selector.selection_.kept == []
    np.testing.assert_allclose(selector.predict(inputs), target.mean())
    assert selector.transform(inputs).shape == (600, 0)


@pytest.mark.parametrize("model", ["linear", "dictionary"])
def test_of_two_subsets_that_tie_the_smaller_wins(model):
    assert quick(model, X, 2 * X.a + X.d, tolerance=0).selection_.kept == ["a", "d"]


def test_gaps_hold_the_last_reading_and_cost_no_row(fitted):
    gappy = X.assign(a=X.a.mask(X.index % 7 < 2), b=np.nan)
    filled = gappy.assign(a=gappy.a.groupby(run).ffill().fillna(X.a.mean()))
    np.testing.assert_allclose(fitted.predict(gappy, run), fitted.predict(filled, run), atol=1e-6)


def test_a_target_known_on_few_rows(model):
    inputs, target, runs = clear_cut(rows=500)
    selector = Selector(model).fit(inputs, target.where(target.index % 10 == 0), runs)
    assert selector.selection_.kept == ["a", "c"]
    assert selector.score(inputs, target, groups=runs) > 0.95


def test_a_category_is_one_input_and_an_unseen_one_is_no_reading(model, caplog):
    table = X.assign(mode=np.random.default_rng(0).choice(["idle", "low", "high"], len(X)))
    levels = table["mode"].map({"idle": 0, "low": 2, "high": -1})
    selector = Selector(model).fit(table, y + levels, run)
    assert selector.selection_.kept == ["a", "c", "mode"]
    unseen, absent = (
        selector.predict(table.assign(mode=table["mode"].mask(X.index % 5 == 0, value)))
        for value in ("turbo", None)
    )
    np.testing.assert_array_equal(unseen, absent)
    assert "'turbo'" in caplog.text


@pytest.mark.parametrize(("low", "noise"), [(-1, 0.02), (0, 0.3), (0.5, 0.1)])
def test_a_linear_effect_carries_on_into_a_warmer_month(low, noise):
    random = np.random.default_rng(0)
    table = X.assign(a=30 * random.uniform(low, 1, len(X)))
    selector = Selector().fit(table, 2 * table.a + X.c + noise * table.a.std() * X.e[::-1].values)
    warm = table[:50].assign(a=1.3 * table.a.max(), c=0)
    assert selector.predict(warm)[-1] == pytest.approx(2 * 1.3 * table.a.max(), rel=0.1)


@pytest.mark.parametrize("spike", [1e6, -1e300])
def test_a_spike_keeps_predictions_near_the_targets_range(fitted, spike):
    spiky = X.copy()
    spiky.loc[50] = spike
    predictions, span = fitted.predict(spiky, run), np.ptp(y)
    assert y.min() - span < predictions.min() < predictions.max() < y.max() + span
    np.testing.assert_allclose(predictions[130:], fitted.predict(X, run)[130:], atol=0.05)


def test_a_capped_target_is_not_predicted_beyond_its_cap():
    assert quick("auto", X, y.clip(upper=0.5)).predict(3 * X).max() == 0.5


def test_an_undefined_score_is_an_error():
    class Broken(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            return self

        def predict(self, X):
            return np.full(len(X), np.nan if X.shape[1] == 3 else 0.0)

    with pytest.raises(InputError, match="undefined: Broken predicted NaN"):
        Selector(Broken(), tabular=True).fit(X, y)


def test_a_cv_generator_is_read_once_and_reused():
    selector = Selector("linear", cv=KFold(3).split(X))
    expected = Selector("linear", cv=KFold(3)).fit(X, y).selection_.to_dict()
    assert [selector.fit(X, y).selection_.to_dict() for _ in range(2)] == [expected] * 2


def test_a_horizon_predicts_ahead_from_the_targets_past():
    random = np.random.default_rng(0)
    level = pd.Series(drift(random, 600, 1, 0.95)[:, 0], name="level")
    level += X.b.shift(3, fill_value=0) * 0.5
    selector = Selector(horizon=3).fit(X, level)
    assert selector.selection_.kept == ["b", "level"]
    assert selector.get_feature_names_out().tolist() == ["b"]
    ahead = selector.predict(X, y=level)
    np.testing.assert_array_equal(selector.predict(X.assign(level=level)), ahead)
    error = np.sqrt(np.mean((ahead[:-3] - level[3:]) ** 2)) / level[3:].std(ddof=0)
    assert selector.evaluate(X, level) == pytest.approx(error)
    assert error < 0.7
    with pytest.raises(InputError, match="level"):
        selector.predict(X)


def test_an_interrupt_keeps_the_best_so_far_and_goes_on():
    def interrupt(share, trainings):
        if trainings == 12:
            _thread.interrupt_main()

    table = np.random.default_rng(0).normal(size=(4000, 30))
    selector = Selector(search="backward", n_jobs=1)
    with pytest.raises(KeyboardInterrupt):
        selector.fit(table, table[:, 0], progress=interrupt)
    assert (selector.selection_.finished, selector.selection_.expected_error) == (False, None)
    assert selector.score(table, table[:, 0]) > 0.99

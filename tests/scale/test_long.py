"""Long data in memory, against fits and errors that are worked out on all rows at once."""

import numpy as np
import pandas as pd
import pytest
from long_data import long_table

from fewer import Blend, ClassSelector, Selector
from fewer.scale import all_rows, batches


def fit(table, groups=None, targets="y", model="linear", **options):
    return Selector(model, **options).fit(table.drop(columns=targets), table[targets], groups)


def noted(selector, words):
    return any(words in note for note in selector.selection_.notes)


def rms(errors):
    return np.sqrt(np.nanmean(np.square(errors)))


@pytest.mark.parametrize("tabular", [False, True])
def test_the_fit_and_the_errors_are_those_of_all_rows(tabular):
    table = long_table()
    selector = fit(table, tabular=tabular)
    result, kept = selector.selection_, table[["a", "b"]].assign(one=1)
    best = kept @ np.linalg.lstsq(kept, table.y)[0]
    assert (result.kept, result.rows, result.recordings) == (["a", "b"], 24_000, 1)
    assert noted(selector, "of 24,000 rows")
    np.testing.assert_allclose(selector.predict(table), best, atol=1e-5)
    # The folds' models saw only a part of the sample, and nothing is taken off their errors.
    assert 1 < result.expected_error / (rms(best - table.y) / table.y.std()) < 1.01
    assert result.baseline_error == pytest.approx(1, abs=0.01)
    channel = selector.predictor_.channels[0]
    assert (channel.low, channel.high) == (table.a.min(), table.a.max())


def test_a_few_rows_stand_for_all_in_any_metric(monkeypatch):
    monkeypatch.setattr(batches, "_SCORED_ROWS", 2000)
    table = long_table()
    selector = fit(table, metric="mae")
    missed = np.abs(selector.predict(table) - table.y)
    assert selector.selection_.expected_error == pytest.approx(missed.mean(), rel=0.01)
    low, high = selector.predict_interval(table)
    assert np.mean((low < table.y) & (table.y < high)) == pytest.approx(0.9, abs=0.015)


def test_a_blend_gains_from_all_rows_on_any_number_of_threads(monkeypatch):
    table, new = (
        own.assign(y=own.y + np.tanh(2 * own.a * own.b.shift(1, fill_value=0)))[[*"aby"]]
        for own in (long_table(), long_table(4000, seed=1))
    )
    model, sampled = Blend(units=24, terms=4, filters=3, trees=20, hidden=8), []
    refitted = all_rows.refitted
    monkeypatch.setattr(
        all_rows, "refitted", lambda *own: sampled.append(own[0].predictor) or refitted(*own)
    )
    one, two = (fit(table, model=model, n_jobs=jobs, nested=False) for jobs in (1, 2))
    assert one.selection_.to_dict() == two.selection_.to_dict()
    np.testing.assert_array_equal(one.predict(new), two.predict(new))
    before, after = rms(sampled[0].predict(new)[:, 0] - new.y), rms(one.predict(new) - new.y)
    assert after < 0.98 * before
    assert one.selection_.target_errors["y"] == pytest.approx(after, rel=0.1)


def test_an_input_that_matters_only_outside_the_sample_is_found():
    table = long_table().assign(valve=0.0)
    for first in 1800, 7600, 13_400, 16_500, 22_500:
        table.loc[first : first + 60, "valve"] = np.linspace(1, 2, 61)
    assert fit(table.assign(y=table.y + table.valve)).selection_.kept == ["a", "b", "valve"]


def test_a_column_is_only_called_constant_if_all_rows_are():
    table = long_table().assign(door=0.0, fixed=2.5, never=np.nan)
    table.loc[5, "door"] = 1
    verdicts = fit(table, nested=False).selection_.verdicts
    found = [verdicts[name].verdict for name in ("door", "fixed", "never")]
    assert found == ["no sign of use", "constant", "empty"]


def test_glitches_and_outages_stay_out_of_the_fit():
    clean = long_table()
    table = clean.copy()
    table.loc[500::1000, "y"] = 850
    table.loc[7400:9000, "a"] = np.nan
    selector = fit(table)
    assert rms(selector.predict(clean) - clean.y) < 0.101
    assert selector.selection_.target_errors["y"] < 0.11
    assert noted(selector, "Of all rows, 24 outliers")
    assert noted(selector, "since a kept input was silent")


def test_dead_values_stay_out_of_the_fit_unless_the_data_is_taken_as_is():
    clean = long_table().eval("a = a + 5")
    table = clean.assign(a=clean.a.mask(clean.index % 200 < 20, 0))
    selector = fit(table)
    assert rms(selector.predict(clean) - clean.y) < 0.101
    assert selector.selection_.error_with_outliers == pytest.approx(
        rms(selector.predict(table) - table.y) / table.y.std(), rel=0.1
    )
    assert not noted(selector, "clips")
    assert not noted(fit(table.mask(table == 0), repair=False), "no part")


def test_a_rest_that_the_sample_missed_stays_in_the_errors():
    table, rest = long_table(), slice(7400, 7900)
    table.loc[rest, "y"] += np.random.default_rng(0).normal(size=501) / 2 - table.b[7400:7901] / 2
    table.loc[rest, "b"] = 0
    selector = fit(table)
    assert selector.selection_.target_errors["y"] > 0.98 * rms(selector.predict(table) - table.y)


def test_machines_keep_their_folds_and_their_offsets_stay_out_of_the_fit():
    table, machine = long_table(), np.arange(24_000) // 8000
    table["a"] += np.array([0, 2, 4])[machine]
    table["y"] += np.array([0, 2, 4])[machine] + np.array([1, -2, 3])[machine]
    selector = fit(table, machine)
    assert (selector.selection_.kept, selector.selection_.recordings) == (["a", "b"], 3)
    slope = np.diff(selector.predict(pd.DataFrame({"a": [0, 1.0], "b": 0.0})))
    assert slope == pytest.approx(1, abs=0.01)
    assert selector.selection_.target_errors["y"] > 2.5  # on a new machine


def test_each_target_uses_its_own_labels_and_categories_count():
    table = long_table()
    mode = np.where(table.d > 0, "run", "idle").astype(object)
    mode[1800:1850] = "wash"
    table = table.assign(mode=mode, z=table.c + (mode == "wash") * 0.5 + (mode == "run"))
    table.loc[table.index % 7 > 0, "y"] = np.nan
    selector = fit(table.drop(columns="d"), targets=["y", "z"])
    assert selector.selection_.kept == ["a", "b", "c", "mode"]
    errors = selector.predict(table) - table[["y", "z"]]
    assert (rms(errors.y) < 0.103, rms(errors.z) < 1e-3) == (True, True)


def test_a_forecast_of_a_meter_beats_no_change():
    table = long_table()
    table["y"] = np.cumsum(5 + table.a.shift(2, fill_value=0))
    selector = fit(table, horizon=2)
    result, ahead = selector.selection_, table.y.shift(-2)
    error = rms(selector.predict(table) - ahead) / table.y.std()
    assert result.expected_error == pytest.approx(error, rel=0.05)
    assert result.naive_error == pytest.approx(rms(table.y - ahead) / table.y.std(), rel=0.02)
    assert result.expected_error < 0.1 * result.naive_error


def test_a_long_memory_calls_for_longer_stretches():
    table = long_table(40_000)[[*"abc"]]
    noise = 0.05 * np.random.default_rng(1).normal(size=len(table))
    table["y"] = table.a.shift(240, fill_value=0) + table.b + noise
    selector = fit(table, model=Blend(networks=0, terms=0, trees=0, hidden=0), nested=False)
    assert selector.selection_.kept == ["a", "b"]
    assert selector.selection_.memory["a"].delays == [240]
    assert rms((selector.predict(table) - table.y)[1000:]) < 0.06


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_rare_class_is_learnt_and_keeps_its_share(class_weight):
    table = long_table()
    y = np.where(table.a > 0, "high", "low").astype(object)
    for first in 1800, 7600, 13_400, 16_500, 22_500:
        y[first : first + 40], table.loc[first : first + 39, "c"] = "fault", 7.0
    X = table.drop(columns="y")
    selector = ClassSelector("linear", class_weight=class_weight).fit(X, y)
    result, answers = selector.selection_, selector.predict(X)
    assert (result.kept, result.classes) == (["a", "c"], ["fault", "high", "low"])
    assert np.sum(result.confusion, axis=1).tolist() == [np.sum(y == c) for c in result.classes]
    assert np.mean(answers[y == "fault"] == "fault") > 0.9
    assert result.expected_error == pytest.approx(selector.evaluate(X, y), abs=0.03)
    if class_weight is None:  # calibration pulls the biases a little, so the share is not exact
        assert selector.predict_proba(X)[:, 0].mean() == pytest.approx(200 / 24_000, rel=0.5)


def test_ctrl_c_in_the_second_pass_leaves_the_samples_result(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(batches, "sum_up", interrupt)
    table, selector = long_table(), Selector("linear")
    with pytest.raises(KeyboardInterrupt):
        selector.fit(table.drop(columns="y"), table.y)
    result = selector.selection_
    assert (result.kept, result.finished, result.rows) == (["a", "b"], False, 24_000)
    assert noted(selector, "are from that sample too")

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fewer

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "screening.py"))
UNRELATED = BENCHMARK["BASIC"] | BENCHMARK["HARD"]


def walks(seed=0, rows=600, columns=4):
    return np.random.default_rng(seed).normal(size=(rows, columns)).cumsum(axis=0)


def relevant(result):
    return result["name"][result["relevant"]].tolist()


@pytest.mark.parametrize("kind", UNRELATED)
def test_unrelated_inputs_are_seldom_relevant(kind):
    random = np.random.default_rng(0)
    trials = (UNRELATED[kind](random) for _ in range(8))
    fooled = [fewer.screen(t[:, 1:5], t[:, 0], groups)["relevant"].any() for t, groups in trials]
    assert sum(fooled) <= 2


@pytest.mark.parametrize("kind", ["common warm-up", "smooth drift"])
def test_few_recordings_with_a_smooth_course_show_no_relation(kind):
    random = np.random.default_rng(0)
    trials = (BENCHMARK["RECORDINGS"][kind](random) for _ in range(8))
    assert sum(fewer.screen(t[:, 1:9], t[:, 0], run)["relevant"].any() for t, run in trials) <= 2


@pytest.mark.parametrize("kind", [*BENCHMARK["BASIC"], "daily wave", "walks, recordings of 50"])
def test_a_weak_input_is_found_at_its_lag(kind):
    table, groups = UNRELATED[kind](np.random.default_rng(1))
    y = table[:, 0] + 0.3 * np.roll(table[:, 1], 5)
    if groups is not None:
        y[np.arange(len(y)) % 50 < 5] = np.nan
    first = fewer.screen(table[:, 1:], y, groups).iloc[0]
    assert (first.relevant, first.lag) == (True, 5)


def test_a_noisy_sensor_of_a_smooth_target_is_found():
    y = np.convolve(walks(rows=3000)[:, 0], np.hanning(40) / 20, "valid")
    X = 8 * np.random.default_rng(1).normal(size=(len(y), 3))
    X[:, 1] += y
    assert relevant(fewer.screen(X, y)) == ["x1"]


def test_a_target_known_on_few_rows():
    X, known = walks(rows=3000), np.random.default_rng(1).random(3000) < 0.04
    y = np.where(known, np.roll(X[:, 2], 7), np.nan)
    y[:7] = np.nan
    result = fewer.screen(X, y)
    assert (relevant(result), result["lag"][2]) == (["x2"], 7)
    assert result["error"][2] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("tabular", [False, True])
def test_each_target_uses_all_its_labels(tabular):
    X, time = np.random.default_rng(0).normal(size=(2000, 3)), np.arange(2000)
    y = np.where(time[:, None] % 20 == [0, 7], X[:, :2], np.nan)  # no row has both
    result = fewer.screen(X, y, tabular=tabular)
    assert relevant(result) == ["x0", "x1"]
    assert result["error"][:2].tolist() == pytest.approx([0.5, 0.5], abs=0.03)


@pytest.mark.parametrize("tabular", [False, True])
def test_classes_as_text_or_as_codes(tabular):
    random = np.random.default_rng(0)
    codes = random.integers(3, size=120).repeat(8)
    X = random.normal(size=(960, 3))
    X[:, 1] += 2 * (codes == 1)  # no straight line through the codes shows the middle one
    result = fewer.screen(X, np.array(["lie", "run", "sit"])[codes], tabular=tabular)
    assert relevant(result) == ["x1"]
    pd.testing.assert_frame_equal(fewer.screen(X, codes, tabular=tabular, classes=True), result)


def test_recordings_sorted_by_class_are_told_from_drift():
    random, run = np.random.default_rng(0), np.arange(900) // 30
    X = np.column_stack([walks(rows=900, columns=12), random.normal(size=900) + (run // 10 == 1)])
    assert relevant(fewer.screen(X, run // 10, run, classes=True)) == ["x12"]


def test_an_input_that_is_set_once_per_recording():
    random, groups = np.random.default_rng(0), np.arange(800) // 20
    X = random.normal(size=(40, 3))[groups]
    assert relevant(fewer.screen(X, 3 * X[:, 1] + random.normal(size=800), groups)) == ["x1"]


@pytest.mark.parametrize("tabular", [False, True])
def test_every_kind_of_column_gets_its_row(tabular):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(500, 3)), columns=["a", "b", "noise"])
    X = X.assign(stuck=1.5, empty=np.nan, mode=random.choice(["x", "y", "z"], 500), spare=1 - X.a)
    y = pd.DataFrame({"u": X.a + (X["mode"] == "z"), "v": X.b}) + random.normal(size=(500, 2)) / 2
    X.loc[random.random(500) < 0.2, "b"] = np.nan
    result = fewer.screen(X, y, tabular=tabular)
    assert result["name"].tolist() == list(X)
    assert relevant(result) == ["a", "b", "mode", "spare"]
    assert result["note"].tolist() == ["", "", "", "constant", "empty", "", ""]
    assert result["redundant_with"].tolist() == [["spare"], [], [], [], [], [], ["a"]]
    assert result["p_value"][3:5].tolist() == [1, 1]
    pd.testing.assert_frame_equal(fewer.screen(pl.from_pandas(X), y, tabular=tabular), result)


def test_units_and_interleaved_recordings_change_nothing():
    X, groups = walks(), np.arange(600) // 200
    y = X[:, 0] + walks(1)[:, 0]
    mixed = np.argsort(np.arange(600) % 200, kind="stable")
    other = fewer.screen(1e4 - X[mixed] * [1e-3, 1, 1e6, 7], y[mixed] * 1e9, groups[mixed])
    pd.testing.assert_frame_equal(other, fewer.screen(X, y, groups))


def test_two_counters_are_not_related_by_rounding():
    time = np.arange(500.0)
    result = fewer.screen(np.column_stack([0.1 * time, 1e9 + 0.3 * time]), 0.7 * time + 3)
    assert result["p_value"].tolist() == [1, 1]


def test_a_shared_trend_makes_no_copies():
    X = np.random.default_rng(0).normal(size=(600, 3)) + np.arange(600)[:, None]
    assert not any(fewer.screen(X, walks()[:, 0])["redundant_with"])


def test_the_longest_lag_may_be_a_duration():
    X, times = walks(), pd.date_range("2024", periods=550, freq="min")
    table = pd.DataFrame(X[50:], times)
    assert fewer.screen(table, X[:-50, 0], max_lag="1h")["lag"][0] == 50
    assert fewer.screen(table, X[:-50, 0], max_lag="45min")["lag"][0] <= 45
    with pytest.raises(fewer.InputError, match="no times"):
        fewer.screen(X, X[:, 0], max_lag="1h")


def test_the_longest_lag():
    X = walks()
    assert fewer.screen(X[50:], X[:-50, 0], max_lag=60)["lag"][0] == 50
    assert not fewer.screen(X[50:], X[:-50, 0], max_lag=0)["lag"].any()
    with pytest.raises(fewer.InputError, match="0 or more"):
        fewer.screen(X, X[:, 0], max_lag=-1)
    with pytest.raises(fewer.InputError, match="up to 5,000 rows"):
        fewer.screen(X, X[:, 0], max_lag=1_000_000)
    with pytest.raises(fewer.InputError, match="tabular"):
        fewer.screen(X, X[:, 0], max_lag=2, tabular=True)


@pytest.mark.filterwarnings("error")
@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(8, 90), st.sampled_from([3, 7, 90]), st.booleans())
def test_awkward_tables_give_finite_answers(seed, rows, length, tabular):
    random, time = np.random.default_rng(seed), np.arange(rows)
    X = np.column_stack([random.normal(size=rows), time % 2, time == 3, time, time // length])
    X[random.random(rows) < 0.5, 0] = np.nan
    y = [random.normal(size=rows), time % 2, time, time == 0][seed % 4].astype(float)
    y[8:][random.random(rows - 8) < seed % 3 / 2] = np.nan
    result = fewer.screen(X, y, time // length, tabular=tabular)
    assert result["p_value"].between(0, 1).all()
    assert result["error"].between(0, 1).all()


@pytest.mark.parametrize("tabular", [False, True])
def test_only_constant_columns(tabular):
    result = fewer.screen(np.ones((50, 2)), np.arange(50) % 7, tabular=tabular)
    assert (result["note"].tolist(), relevant(result)) == (["constant"] * 2, [])

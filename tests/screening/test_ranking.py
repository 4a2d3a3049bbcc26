import numpy as np
import pandas as pd
import pytest

from fewer.data.preparing import make_dataset
from fewer.screening import shortlist

EVERY_ROW = np.ones(800, bool)


def series(tabular, columns=60, seed=0):
    steps = np.random.default_rng(seed).normal(size=(800, columns))
    return steps if tabular else steps.cumsum(axis=0)


@pytest.mark.parametrize("tabular", [False, True])
def test_the_inputs_that_matter_come_first(tabular):
    X = series(tabular)
    y = X[:, [7, 30, 51]] @ [1, 0.6, 0.5] + series(tabular, 1, seed=1)[:, 0]
    data = make_dataset(X, y, tabular=tabular)
    assert set(shortlist(data, EVERY_ROW, 3)) == {7, 30, 51}
    assert sorted(shortlist(data, EVERY_ROW, 100)) == list(range(60))


@pytest.mark.parametrize("tabular", [False, True])
def test_copies_of_a_strong_input_leave_room_for_a_weak_one(tabular):
    X = series(tabular)
    X[:, 1:20] = X[:, :1] + 0.05 * series(True, 19, seed=2)
    y = X[:, 0] + 0.4 * X[:, 40] + series(tabular, 1, seed=1)[:, 0]
    first, second = shortlist(make_dataset(X, y, tabular=tabular), EVERY_ROW, 2)
    assert (first < 20, second) == (True, 40)


def test_of_two_identical_columns_the_first_is_listed():
    X = series(False, 5)
    X[:, 3] = 2 * X[:, 1] + 1
    order = shortlist(make_dataset(X, X[:, 1] + series(True, 1, seed=1)[:, 0]), EVERY_ROW, 5)
    assert (order[0], order[-1]) == (1, 3)


@pytest.mark.parametrize("tabular", [False, True])
def test_targets_on_other_rows_have_no_effect(tabular):
    X, y = series(tabular, 20), series(tabular, 2, seed=1)
    rows, groups = np.arange(800) // 200 != 1, np.arange(800) // 50
    changed = np.where(rows[:, None], y, 1e3 * X[:, :2])
    changed[210:230] = np.nan
    before, after = (make_dataset(X, t, groups, tabular=tabular) for t in (y, changed))
    assert shortlist(before, rows, 20) == shortlist(after, rows, 20)


def test_a_forecast_lists_the_targets_own_past():
    X = pd.DataFrame(series(False, 30)).add_prefix("x")
    y = pd.Series(series(False, 1, seed=1)[:, 0], name="level") + X.iloc[:, :4].shift(3).sum(axis=1)
    data = make_dataset(X, y.rename("level"), horizon=3)
    assert "level" in [data.inputs[i].name for i in shortlist(data, EVERY_ROW, 2)]


def test_an_input_that_only_follows_the_targets_cycle_is_listed():
    X, wave = series(True, 30), np.sin(np.arange(800) / 9)
    X[:, 11] = wave
    assert 11 in shortlist(make_dataset(X, wave + series(True, 1, seed=1)[:, 0]), EVERY_ROW, 2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("tabular", [False, True])
@pytest.mark.parametrize("known", [0, 1, 2, 100])
def test_rows_with_nothing_to_learn_from(tabular, known):
    data = make_dataset(series(tabular, 4), np.arange(800) > 400, tabular=tabular)
    assert len(set(shortlist(data, np.arange(800) < known, 3))) == 3

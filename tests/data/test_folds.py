import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit

from fewer import InputError
from fewer.data.folds import make_folds
from fewer.data.preparing import make_dataset


def folds_of(sizes, cv=None, **options):
    run = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(0).normal(size=(len(run), 2))
    return make_folds(make_dataset(X, X[:, 0], run, **options), cv), run


@given(st.lists(st.integers(10, 900), min_size=1, max_size=9))
def test_folds_are_of_useful_size_and_never_interleave_rows(sizes):
    folds, run = folds_of(sizes)
    tests = [folds.mask(test) for _, test in folds.plan.splits]
    counts = [test.sum() for test in tests]
    assert 2 <= len(tests) <= 4
    assert sum(counts) == len(run)
    assert min(counts) >= 0.3 * np.mean(counts)
    for test in tests:
        for recording in set(run[test]):
            assert (np.diff(np.flatnonzero(test & (run == recording))) == 1).all()


@pytest.mark.parametrize(
    "sizes", [[100] * 2, [900, 200], [50, 300, 100], [100] * 7, [300, 280, 100, 90, 110]]
)
def test_recordings_stay_whole_where_they_can(sizes):
    folds, run = folds_of(sizes)
    for _, test in folds.plan.splits:
        assert not {*run[folds.mask(test)]} & {*run[~folds.mask(test)]}


def test_a_scrap_of_a_recording_makes_no_fold():
    assert len(folds_of([1000, 30])[0].plan.splits) == 4


@pytest.mark.parametrize("cv", [None, TimeSeriesSplit(3), KFold(3)])
def test_no_training_target_lies_in_a_validation_fold(cv):
    folds, _ = folds_of([400], cv, horizon=7)
    for train, test in folds.plan.splits:
        train, test = np.flatnonzero(folds.mask(train)), np.flatnonzero(folds.mask(test))
        assert np.abs(train[:, None] - test).min() > 7
    assert folds.mask(folds.plan.cells).sum() == 393


def test_too_long_a_horizon_is_named():
    with pytest.raises(InputError, match="horizon of 80 rows is too long"):
        folds_of([400], horizon=80)


@pytest.mark.parametrize("cv", [None, 2, 5, TimeSeriesSplit(3, gap=5)])
def test_an_outer_plan_never_learns_from_its_held_out_rows(cv):
    folds, _ = folds_of([400], cv)
    for plan in folds.plan.outer():
        assert plan.splits
        for train, test in plan.splits:
            assert train
            assert not {*train} & {*test}
            assert {*train, *test} <= {*plan.cells} - {*plan.held_out}


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (1, "at least 2"),
        ([], "no splits"),
        (ShuffleSplit(5, random_state=0), "twice"),
        ([(range(60), range(50, 100))], "trains on"),
        ([(range(100), [])], "score of fold 1 is undefined"),
        ([(range(50), [500])], "doesn't have"),
    ],
)
def test_unusable_splits_are_named(cv, message):
    with pytest.raises(InputError, match=message):
        folds_of([100], cv)

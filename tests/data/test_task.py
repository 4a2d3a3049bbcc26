import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted import clear_cut
from sklearn.metrics import mean_absolute_error

import fewer
from fewer import InputError, Selector
from fewer.data.columns import Columns
from fewer.data.labels import aligned
from fewer.data.metrics import METRICS
from fewer.data.numbers import Numbers


@given(st.integers(0, 999), st.booleans())
def test_decoding_undoes_encoding(seed, change):
    truth, present = np.random.default_rng(seed).normal(50, 9, (2, 30, 2))
    task = Numbers.blank(Columns(["p", "q"], truth, {}, True), METRICS["mae"], [1], {})
    task = task.relearned(truth, present, np.array([change, False]))
    np.testing.assert_allclose(task.decode(task.encode(truth, present), present), truth)
    assert Numbers.from_data(task.to_data()).targets == task.targets


@given(st.integers(0, 999))
def test_targets_keep_nearly_all_their_labels(seed):
    random = np.random.default_rng(seed)
    targets = np.where(random.random((400, 5)) < random.choice([0, 0.01, 0.5], 5), np.nan, 1)
    assert (np.nansum(aligned(targets), axis=0) >= 0.95 * np.nansum(targets, axis=0)).all()


def test_mae_and_a_function_agree():
    X, y, run = clear_cut()
    ours, theirs = (
        Selector("linear", metric=m).fit(X, y, run) for m in ("mae", mean_absolute_error)
    )
    assert ours.selection_.expected_error == pytest.approx(theirs.selection_.expected_error)
    assert ours.evaluate(X, y, run) == pytest.approx(mean_absolute_error(y, ours.predict(X, run)))


def test_a_function_is_not_stored_and_says_so(tmp_path):
    X, y, run = clear_cut()
    Selector("linear", metric=mean_absolute_error).fit(X, y, run).save(tmp_path / "model.json")
    assert fewer.load(tmp_path).predict(X).shape == y.shape
    with pytest.raises(InputError, match=r"mean_absolute_error.*holds no code"):
        fewer.load(tmp_path).evaluate(X, y, run)


def test_a_score_is_refused_as_a_metric():
    with pytest.raises(InputError, match="must be an error"):
        Selector("linear", metric=lambda truth, guess: -1).fit(*clear_cut())

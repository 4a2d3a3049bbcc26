import numpy as np
import polars as pl
import pytest
from planted import clear_cut
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from fewer import Dictionary, Linear, Reservoir, Selector

pytestmark = pytest.mark.usefixtures("small_models")
X, y, run = clear_cut()
NEED_ROW_ORDER = {
    "check_methods_sample_order_invariance": "a row's prediction depends on the rows before it",
    "check_methods_subset_invariance": "a row's prediction depends on the rows before it",
}


@parametrize_with_checks(
    [
        Selector(Reservoir(12, 0.9, 0.3), nested=False),
        Reservoir(30, 0.9, 0.3),
        Dictionary(method="forward", max_terms=2, tabular=True),
        Linear(tabular=True),
    ],
    expected_failed_checks=lambda estimator: {} if estimator.tabular else NEED_ROW_ORDER,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline_and_a_grid_search():
    pipeline = make_pipeline(Selector(Reservoir(), min_inputs=1, nested=False), Ridge())
    search = GridSearchCV(pipeline, {"selector__model__units": [10, 30]}, cv=2).fit(X, y)
    assert search.best_estimator_[:-1].get_feature_names_out().tolist() == ["a", "c"]
    assert search.best_score_ > 0.8


def test_a_clone_has_the_settings_and_no_result():
    selector = Selector(Reservoir(leak=[0.1, 0.2]), costs={"a": 2}, nested=False).fit(X, y)
    twin = clone(selector)
    assert not hasattr(twin, "selection_")
    assert twin.fit(X, y).selection_.to_dict() == selector.selection_.to_dict()


def test_given_settings_are_never_tuned():
    network = Reservoir(units=12, leak=0.01).fit(X, y).predictor_.parts[0][1].network
    assert network.leak.tolist() == [pytest.approx(0.01)] * 12


def test_numpy_pandas_and_polars_agree():
    expected = Selector().fit(X, y, run)
    frame = pl.from_pandas(X)
    for inputs, target in (X.to_numpy(), y.to_numpy()), (frame, pl.from_pandas(y)):
        selector = Selector().fit(inputs, target, pl.Series(run))
        np.testing.assert_array_equal(selector.predict(inputs), expected.predict(X))
        np.testing.assert_array_equal(selector.transform(inputs), X[["a", "c"]])
    assert selector.selection_.kept == ["a", "c"]
    assert selector.set_output(transform="polars").transform(frame).equals(frame["a", "c"])
    assert expected.set_output(transform="pandas").transform(X[["c", "a"]]).equals(X[["a", "c"]])

"""Parameters in the forms that users pass, and on their way through a model file."""

import numpy as np
import pandas as pd
import pytest
from planted import clear_cut

import fewer
from fewer import ClassSelector, InputError, Selector

X, y, _ = clear_cut()


@pytest.fixture
def reloaded(tmp_path):
    def save_and_load(selector):
        selector.save(tmp_path / "model.json")
        return fewer.load(tmp_path)

    return save_and_load


def test_names_and_prices_may_come_from_pandas(reloaded):
    options = {
        "keep": X.columns[3:],
        "costs": pd.Series({"a": 2}),
        "sensors": {"s": X.columns[1:3]},
    }
    selector = reloaded(Selector("linear", **options).fit(X, y))
    assert (selector.selection_.kept, selector.selection_.price) == ([*"abcde"], 5)
    assert (selector.keep, selector.costs) == (["d", "e"], {"a": 2})
    with pytest.raises(InputError, match="costs must be a dict"):
        Selector(costs=[1, 2]).fit(X, y)


def test_one_name_to_keep_is_no_list_of_letters():
    table = X.rename(columns={"a": "temp"}).assign(t=np.arange(len(X)))
    assert (
        Selector("linear", keep="temp").fit(table, y).selection_.verdicts["t"].verdict
        == "set aside"
    )


@pytest.mark.parametrize("form", [dict, pd.Series])
@pytest.mark.parametrize("labels", [(y > 0) * 1, y > 0, np.where(y > 0, "1", "0")])
def test_class_weights_keep_their_classes(labels, form, reloaded):
    weights = dict(zip(np.unique(labels), [1, 2], strict=True))
    selector = ClassSelector("linear", class_weight=form(weights)).fit(X, labels)
    again = reloaded(selector)
    assert again.class_weight == weights
    assert again.fit(X, labels).selection_.to_dict() == selector.selection_.to_dict()


def test_a_metric_that_is_set_again_is_used(reloaded):
    def worst(truth, predictions):
        return np.abs(truth - predictions).max()

    selector = Selector("linear", metric=worst).fit(X, y)
    with pytest.raises(InputError, match="to that function again"):
        reloaded(selector).evaluate(X, y)
    assert reloaded(selector).set_params(metric=worst).evaluate(X, y) == selector.evaluate(X, y)


def test_the_saved_settings_are_those_of_the_saved_model(reloaded, tmp_path):
    X.assign(y=y).to_csv(tmp_path / "log.csv", index=False)
    selector = Selector("linear").fit_files(tmp_path / "log.csv", "y", tabular=True)
    with pytest.raises(InputError):
        selector.set_params(keep=["unknown"]).fit(X, y)
    assert (reloaded(selector).tabular, reloaded(selector).keep) == (True, None)


def test_each_target_is_scored_on_its_own_labels():
    targets = pd.DataFrame({"u": X.a.where(X.index % 2 == 0), "v": X.b.where(X.index % 2 == 1)})
    assert Selector("linear").fit(X, targets).score(X, targets) == pytest.approx(1)
    with pytest.raises(InputError, match="rows that have every target"):
        Selector("linear", metric=lambda truth, predictions: 0.0).fit(X, targets)


def test_a_model_by_itself_says_what_it_left_out(caplog):
    model = fewer.Linear().fit(X.assign(t=np.arange(len(X))), y.mask(X.index == 77, 850))
    assert caplog.messages == model.notes_
    assert "'t' (counter)" in caplog.text
    assert "77 (850)" in caplog.text

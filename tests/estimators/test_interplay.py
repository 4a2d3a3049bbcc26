"""With scikit-learn's splitters and containers, and with other libraries' estimators and frames."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from planted import clear_cut
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from fewer import ClassSelector, InputError, Selector


def test_a_splitter_gets_groups_that_are_paired_with_the_rows():
    X, y, run = clear_cut()
    X.index = y.index = 2 * np.arange(len(X))
    run = pd.Series(np.asarray(run), X.index)
    selector = Selector("linear", cv=GroupKFold(2))
    expected = selector.fit(X, y, run).selection_.to_dict()
    assert selector.fit(X, y, run.sample(frac=1, random_state=0)).selection_.to_dict() == expected
    each = ([own for _, own in table.groupby(run)] for table in (X, y))
    assert selector.fit(*each).selection_.to_dict() == expected


class OnlyCodes(LogisticRegression):
    """As XGBoost's classifier is."""

    def fit(self, X, y):
        if np.unique(y).tolist() != [*range(len(np.unique(y)))]:
            raise ValueError("Invalid classes inferred from unique values of `y`.")
        return super().fit(X, y)


def test_a_classifier_that_takes_only_codes_gets_them():
    X = clear_cut()[0]
    y = np.where(X.a > 0.5, "up", np.where(X.a < -0.5, "down", "flat"))
    options = {"nested": False, "tabular": True}
    coded, named = (ClassSelector(own(), **options) for own in (OnlyCodes, LogisticRegression))
    np.testing.assert_allclose(coded.fit(X, y).predict_proba(X), named.fit(X, y).predict_proba(X))


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize("given", [pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_transform_keeps_numbers_as_numbers_beside_text(given, output):
    X, y, _ = clear_cut()
    X = X.assign(mode=np.where(X.b > 0, "on", "off"))
    selector = Selector("linear", nested=False, keep=["mode"]).fit(given(X), y)
    assert selector.transform(given(X)).shape == (len(X), len(selector.selection_.kept))
    kept = selector.set_output(transform=output).transform(given(X))
    assert type(kept).__module__.startswith(output)
    assert (kept["a"].to_numpy().dtype, kept["mode"].to_list()) == (float, X["mode"].tolist())


@pytest.mark.parametrize("reading", ["inf", "-Infinity", np.inf])
def test_a_step_refuses_an_infinity_however_it_is_written(reading):
    live = Selector("linear", nested=False).fit(*clear_cut()).start()
    with pytest.raises(InputError, match="'a' must be a finite number"):
        live.step({"a": reading, "c": np.nan})
    assert live.step({"a": "1.5", "c": 0}).status == ""

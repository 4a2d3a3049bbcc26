import numpy as np
import pandas as pd
import pytest
from planted import clear_cut, drift, lagged, law, lawful

from fewer import Dictionary, InputError, Selector, Term


@pytest.mark.parametrize("signed", [True, False])
@pytest.mark.parametrize("method", ["floating", "backward"])
def test_a_law_comes_out_as_a_short_true_formula(method, signed):
    X, y = lawful(signed=signed)
    model = Dictionary(method=method).fit(X, y)
    formula = model.formula()
    assert len(formula) <= 160
    printed = eval(formula.removeprefix("y = "), vars(np) | dict(X))
    np.testing.assert_allclose(printed, model.predict(X), atol=1e-4)
    assert np.abs(printed - law(X)).max() <= 0.03


def test_forward_selection_fits_the_law_though_it_keeps_its_early_picks():
    X, y = lawful()
    assert np.std(Dictionary(method="forward").fit(X, y).predict(X) - law(X)) < 0.01


@pytest.mark.parametrize("search", ["forward", "backward", "floating"])
def test_stepwise_searches_keep_exactly_the_laws_inputs(search):
    X, y = lawful(rows=600)
    selector = Selector(Dictionary(max_terms=6), search, tabular=True, nested=False)
    assert selector.fit(X[[*"abcdef"]], y).selection_.kept == [*"abcd"]


def test_lagged_curves_and_products_are_found_among_many_inputs():
    random = np.random.default_rng(0)
    X = pd.DataFrame(drift(random, 3000, 60, 0.3)).add_prefix("u")
    past = lambda name, rows: lagged(X[name], rows, np.zeros(3000))  # noqa: E731
    y = past("u7", 3) ** 2 + past("u20", 1) * X.u50 + 0.05 * random.normal(size=3000)
    assert sorted(map(str, Dictionary().fit(X, y).terms_)) == ["u50*u20[t-1]", "u7[t-3]**2"]


def test_slow_signals_bring_in_no_false_inputs():
    for seed in range(3):
        table = drift(np.random.default_rng(seed), 1000, 9, 0.9)
        model = Dictionary().fit(table[:, :8], table[:, 0] + table[:, 1] + 0.5 * table[:, 8])
        assert {reading.name for term in model.terms_ for reading in term.readings} == {"x0", "x1"}


def test_users_can_add_terms():
    X, _, run = clear_cut()
    own = [Term.custom("wave", lambda a: np.sin(5 * a), "a"), Term.of("b").lag(50)]
    y = 2 * np.sin(5 * X.a) + lagged(X.b, 50, run) + 1
    assert Dictionary(own).fit(X, y.rename("y"), run).formula() == "y = 1*b[t-50] + 2*wave(a) + 1"


def test_an_input_that_no_term_uses_is_not_kept():
    X, y, run = clear_cut()
    selection = Selector(Dictionary(), "hill-climb", nested=False).fit(X, y, run).selection_
    assert selection.kept == ["a", "c"]


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (Term.of("aa"), "not an input. Did you mean 'a'"),
        (Term.of("a").log(), r"log\(a\) is NaN"),
        (Term.custom("total", np.sum, "a"), "one number for each row"),
        ("a*b", "Term objects"),
    ],
)
def test_a_bad_term_is_named(term, message):
    with pytest.raises(InputError, match=message):
        Dictionary([term]).fit(*clear_cut())


def test_an_exact_law_carries_on_beyond_the_training_range():
    X, y = lawful(signed=False)
    beyond = X[:1].assign(a=3.3, b=2, c=0.4, d=3.3)
    assert Dictionary().fit(X, y).predict(beyond) == pytest.approx(law(beyond), abs=0.03)

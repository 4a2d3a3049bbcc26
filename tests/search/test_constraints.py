import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planted import clear_cut

from fewer import InputError, Reservoir, Selector
from fewer.search.searches import SEARCHES

pytestmark = pytest.mark.usefixtures("small_models")
NAMES = [*"abcde"]


@settings(max_examples=60)
@given(
    search=st.sampled_from(list(SEARCHES)),
    linear=st.booleans(),
    keep=st.sets(st.sampled_from(NAMES), max_size=2),
    prices=st.lists(st.sampled_from([0, 0.1, 1, 2.5, 7]), min_size=5, max_size=5),
    budget=st.none() | st.floats(0, 12),
    fewest=st.integers(0, 3),
    most=st.none() | st.integers(1, 5),
    paired=st.booleans(),
    useless=st.booleans(),
)
def test_no_search_returns_a_subset_that_breaks_a_constraint(
    search, linear, keep, prices, budget, fewest, most, paired, useless
):
    X, y, run = clear_cut(rows=25)
    X["e"] = X.a + 0.01 * X.e
    sensors = {"pair": ["b", "c"]} if paired else {}
    owner = {name: "pair" if paired and name in "bc" else name for name in NAMES}
    costs = {owner[name]: price for name, price in zip(NAMES, prices, strict=True)}

    def allowed(columns):
        inputs = {owner[name] for name in columns}
        return (
            keep <= set(columns)
            and set(columns) == {name for name in NAMES if owner[name] in inputs}
            and fewest <= len(inputs) <= (most or 5)
            and (budget is None or sum(map(costs.get, inputs)) <= budget + 1e-9)
        )

    model = "linear" if linear and search != "esnigma" else Reservoir(8, 0.5, 0.5)
    selector = Selector(
        model, search, keep=sorted(keep), costs=costs, budget=budget, sensors=sensors,
        min_inputs=fewest, max_inputs=most, nested=useless,
    )  # fmt: skip
    every = [[n for k, n in enumerate(NAMES) if bits >> k & 1] for bits in range(1, 32)]
    if not any(map(allowed, every)):
        with pytest.raises(InputError, match=r"budget|At most|At least"):
            selector.fit(X, y, run)
        return
    selection = selector.fit(X, y[::-1].to_numpy() if useless else y, run).selection_
    assert allowed(selection.kept)
    assert all(allowed(entry.inputs) for entry in selection.path)


@pytest.mark.parametrize("search", [name for name in SEARCHES if name != "esnigma"])
@pytest.mark.parametrize("dear", [1.2, 50])
def test_a_cheap_stand_in_wins_when_it_is_as_good(search, dear):
    X, y, run = clear_cut(noise=0.3)
    X["e"] = X.a + 0.02 * X.e
    selection = Selector("linear", search, costs={"a": dear}).fit(X, y, run).selection_
    assert (selection.kept, selection.price) == (["c", "e"], 2)
    assert selection.substitutes == {"e": ["a"]}


def test_a_dear_sensor_stays_when_the_cheap_one_is_worse():
    X, y, run = clear_cut()
    X["e"] = X.a + X.e
    assert Selector(costs={"a": 50}).fit(X, y, run).selection_.kept == ["a", "c"]


def test_of_identical_columns_the_cheaper_is_kept():
    X, y, run = clear_cut()
    selection = Selector("linear", costs={"e": 0.5}).fit(X.assign(e=X.a), y, run).selection_
    assert selection.kept == ["c", "e"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": ["aa"]}, "Did you mean 'a'"),
        ({"keep": ["flat"]}, "constant or empty"),
        ({"keep": ["a", "b"], "max_inputs": 1}, "The limit is 1 input"),
        ({"keep": ["a"], "costs": {"a": 5}, "budget": 4}, "cost 5, over the budget of 4"),
        ({"budget": 0.5}, "cheapest costs 1"),
        ({"costs": {"a": -1}}, "0 or more"),
        ({"sensors": {"s": ["a", "b"]}, "costs": {"a": 2}}, "part of the sensor 's'"),
        ({"sensors": {"s": ["a"], "t": ["a"]}}, "in both"),
        ({"tolerance": -1}, "tolerance"),
        ({"metric": "rmse"}, "relative, euclidean, mae or a function"),
        ({"search": "hillclimb"}, "Did you mean 'hill-climb'"),
        ({"model": Reservoir(leak=2)}, "not a valid leak"),
    ],
)
def test_what_cannot_be_met_is_refused_before_any_work(options, message):
    X, y, run = clear_cut()
    with pytest.raises(InputError, match=message):
        Selector(**options).fit(X.assign(flat=1), y, run, progress=pytest.fail)


def test_a_shortlist_is_chosen_inside_each_fold():
    """Picked on all rows, the luckiest of 300 noise columns would seem to predict."""
    random = np.random.default_rng(0)
    X, noise = pd.DataFrame(random.normal(size=(120, 300))).add_prefix("u"), random.normal(size=120)
    selector = Selector("linear", shortlist=8, tabular=True)
    lucky = selector.fit(X, noise).selection_
    assert lucky.kept == []
    assert lucky.path[-1].expected_error > 1 > lucky.path[-1].validation_error
    X["spare"] = X.u7 + 0.01 * random.normal(size=120)
    real = selector.set_params(tolerance=20).fit(X, X.u7 + X.u200 + 0.2 * noise).selection_
    assert set(real.kept).union(*real.substitutes.values()) == {"u7", "u200", "spare"}
    assert len(real.path[-1].inputs) == 8


@pytest.mark.parametrize("seed", range(3))
def test_the_papers_search_takes_a_cheap_stand_in_too(seed):
    X, y, run = clear_cut(seed, noise=0.3)
    X = X[["a", "c"]].assign(cheap=X.a + 0.01 * X.e)
    selector = Selector(search="esnigma", costs={"a": 50}, nested=False)
    assert selector.fit(X, y, run).selection_.kept == ["c", "cheap"]


@pytest.mark.parametrize("search", ["guided", "forward", "exact"])
def test_useless_inputs_are_dropped_even_if_free(search):
    selector = Selector("linear", search, costs=dict.fromkeys("bde", 0))
    assert selector.fit(*clear_cut()).selection_.kept == ["a", "c"]


@pytest.mark.parametrize("search", ["guided", "backward"])
def test_dropping_a_dear_input_leaves_no_useful_budget_unspent(search):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 4)), columns=[*"abcd"])
    selector = Selector("linear", search, costs={"a": 3, "b": 3}, budget=5, tabular=True)
    assert selector.fit(X, X @ [9, 8, 3, 3]).selection_.kept == ["a", "c", "d"]


def test_the_targets_units_do_not_decide_on_a_stand_in():
    X, y, run = clear_cut()
    X["poor"] = X.a + 0.5 * X.pop("e")
    selector = Selector("linear", metric="euclidean", costs={"a": 5})
    assert selector.fit(X, 1e-7 * y, run).selection_.kept == ["a", "c"]


@pytest.mark.parametrize("search", ["forward", "backward"])
def test_the_first_of_twins_is_kept_under_a_minimum(search):
    X, y, run = clear_cut()
    selector = Selector("linear", search, min_inputs=2).fit(X.assign(a2=X.a, c2=X.c), y, run)
    assert selector.selection_.kept == ["a", "c"]


@pytest.mark.parametrize(
    "options",
    [
        {"max_bytes": "8KB"},
        {"cv": 2.5},
        {"costs": {"a": "dear"}},
        {"budget": "5"},
        {"horizon": 700},
        {"shortlist": 1, "min_inputs": 2},
    ],
)
def test_a_wrong_option_is_refused_before_any_work(options):
    with pytest.raises(InputError, match=r"must be|horizon of 700|shortlist of 1"):
        Selector(**options).fit(*clear_cut(), progress=pytest.fail)

import runpy
from itertools import combinations
from pathlib import Path

import naive
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted import clear_cut, lawful
from sklearn.ensemble import RandomForestRegressor

from fewer import InputError, Reservoir, Selector
from fewer.search.bounds import branch_and_bound
from fewer.search.constraints import Constraints
from fewer.search.linear_fit import LinearFit
from fewer.search.ranking import esnigma_scores
from fewer.search.searches import SEARCHES
from fewer.training import trainer

pytestmark = pytest.mark.usefixtures("small_models")


@pytest.fixture
def trained(monkeypatch):
    """Every training of an unnested search, in order, as (subset, loss, ESNigma scores)."""
    log, train = [], trainer.Trainer.train

    def logged(self, subsets):
        for step in train(self, subsets):
            if step.parts and step.parts[0][1].kind == "network":  # not a preliminary fit's
                log.append((step.subset, step.loss, esnigma_scores(self.problem.data, step)))
            yield step

    monkeypatch.setattr(trainer.Trainer, "train", logged)
    return log


@pytest.mark.parametrize("seed", range(3))
def test_esnigma_follows_the_papers_steps(seed, trained):
    X, y, run = clear_cut(seed, noise=0.5)
    selection = Selector(search="esnigma", nested=False).fit(X, y, run).selection_
    known = {subset: (loss, scores) for subset, loss, scores in trained}
    order, current, improved = [frozenset(range(5))], frozenset(range(5)), True
    while improved and len(current) > 1:
        (loss, scores), improved = known[current], False
        for i in sorted(current, key=scores.get, reverse=True):
            order.append(current - {i})
            if known[order[-1]][0] < loss:
                current, improved = order[-1], True
                break
    assert [subset for subset, *_ in trained] == order
    assert (selection.kept, selection.trainings) == (list(X.columns[sorted(current)]), len(order))
    assert list(selection.esnigma_scores.values()) == list(known[current][1].values())


@pytest.mark.parametrize("seed", range(3))
def test_hill_climb_tries_every_removal_until_none_helps(seed, trained):
    X, y, run = clear_cut(seed, noise=0.5)
    selection = Selector(Reservoir(), "hill-climb", nested=False).fit(X, y, run).selection_
    losses = {subset: loss for subset, loss, _ in trained}
    current, count = frozenset(range(5)), 1
    while len(current) > 1:
        best = min((current - {i} for i in current), key=losses.__getitem__)
        count += len(current)
        if losses[best] >= losses[current]:
            break
        current = best
    assert (selection.kept, selection.trainings) == (list(X.columns[sorted(current)]), count)


def test_backward_can_rank_by_the_papers_score(trained):
    Selector(Reservoir(ranking="esnigma"), "backward", nested=False).fit(*clear_cut())
    everything, _, scores = trained[0]
    highest = sorted(scores, key=scores.get, reverse=True)[:3]
    assert [subset for subset, *_ in trained[1:4]] == [everything - {i} for i in highest]


def test_guided_walks_one_ladder_with_one_training_for_each_size():
    X = np.random.default_rng(0).normal(size=(300, 33))
    selection = Selector("linear").fit(X, X[:, 3] - X[:, 20]).selection_
    assert [len(entry.inputs) for entry in selection.path] == [*range(1, 14), 16, 20, 24, 33]
    assert (selection.trainings, selection.kept) == (17, ["x3", "x20"])


def test_guided_does_not_drop_a_pair_of_copies_together():
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 40))
    X[:, 1] = X[:, 0] + 0.003 * random.normal(size=600)
    selection = Selector("linear").fit(X, X[:, 0] + random.normal(size=600)).selection_
    assert selection.kept in (["x0"], ["x1"])


@pytest.mark.parametrize("model", ["auto", "reservoir", "dictionary", "linear"])
@pytest.mark.parametrize("search", [name for name in SEARCHES if name != "esnigma"])
def test_every_search_works_with_every_model(search, model):
    X, y, run = clear_cut()
    kept = Selector(model, search, nested=False).fit(X[[*"abc"]], y, run).selection_.kept
    # The paper's rule has no tolerance, so it keeps an input that helps by luck.
    assert kept == ["a", "c"] or (search, kept) == ("hill-climb", ["a", "b", "c"])


@pytest.mark.parametrize("search", ["guided", "forward"])
def test_any_regressor_can_be_the_model(search):
    X, y, run = clear_cut()
    forest = RandomForestRegressor(5, min_samples_leaf=5)
    selector = Selector(forest, search, nested=False).fit(X, 50 + 10 * y, run)
    assert selector.selection_.kept == ["a", "c"]
    assert selector.score(X, 50 + 10 * y) > 0.8
    assert not hasattr(forest, "estimators_")


def test_forward_finds_factors_that_only_matter_together():
    assert Selector(search="forward", tabular=True).fit(*lawful()).selection_.kept == [*"abcd"]


def test_a_bad_pairing_is_refused_before_any_work():
    with pytest.raises(InputError, match=r"esnigma search.*can't run on the linear"):
        Selector("linear", "esnigma").fit(*clear_cut())
    X = np.random.default_rng(0).normal(size=(50, 20))
    with pytest.raises(InputError, match="1,048,575 subsets"):
        Selector("reservoir", "exact").fit(X, X[:, 0])


@given(st.integers(0, 9999), st.integers(1, 7))
def test_exact_equals_brute_force(seed, count):
    random = np.random.default_rng(seed)
    X = random.normal(size=(40, count)) @ random.normal(size=(count, count))
    y = X @ random.normal(size=count) + 3 * random.normal(size=40)
    path = Selector(search="exact", nested=False).fit(X, y).selection_.path
    found = [naive.rss(X, y, [int(name[1:]) for name in entry.inputs]) for entry in path]
    by_size = [[s for s in naive.subsets(count) if len(s) == n + 1] for n in range(count)]
    assert found == pytest.approx([min(naive.rss(X, y, s) for s in own) for own in by_size])


@pytest.mark.parametrize("seed", range(60))
def test_bounds_lose_nothing_under_prices_groups_and_limits(seed):
    random = np.random.default_rng(seed)
    widths = random.choice([1, 1, 2, 3], 8)
    owners, prices = np.repeat(range(8), widths), random.choice([0, 0.1, 0.2, 1, 2.5], 8)
    X = random.normal(size=(60, len(owners))) @ random.normal(size=(len(owners),) * 2)
    y = X @ random.normal(size=(len(owners), 2)) + 9 * random.normal(size=(60, 2))
    X, y = X - X.mean(axis=0), y - y.mean(axis=0)
    keep, fewest = frozenset(range(random.integers(3))), random.integers(4)
    limits = Constraints(prices, keep, fewest, random.integers(3, 9), random.choice([3, 5, np.inf]))

    def rss(subset):
        return np.linalg.lstsq(X[:, np.isin(owners, list(subset))], y)[1].sum()

    expected = []
    allowed = filter(limits.allows, map(frozenset, naive.subsets(8)))
    for subset in sorted(allowed, key=lambda own: (limits.price(own), rss(own))):
        if not expected or rss(subset) < rss(expected[-1]):
            expected.append(subset)
    assert branch_and_bound(X.T @ X, y.T @ X, dict(enumerate(widths)), limits) == expected


@pytest.mark.parametrize("seed", range(4))
def test_exact_equals_brute_force_where_inputs_outnumber_rows(seed):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(12, 15)), random.normal(size=12)
    [*_, last] = Selector(search="exact", max_inputs=3).fit(X, y).selection_.path
    best = min(combinations(range(15), 3), key=lambda own: naive.rss(X, y, own))
    assert last.inputs == [f"x{i}" for i in best]


def test_exact_counts_only_subsets_that_a_budget_could_buy():
    X = np.random.default_rng(0).normal(size=(60, 14))
    selector = Selector(Reservoir(8, 0.5, 0.5), "exact", budget=1, max_inputs=10**9, nested=False)
    assert selector.fit(X, X[:, 3]).selection_.trainings == 14


def test_exact_keeps_a_category_whole():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(200, 3)), columns=[*"abc"])
    X["kind"] = random.choice([*"pqrs"], 200)
    y = X.kind.map({"p": 0, "q": 4, "r": -4, "s": 1}) + X.b + 0.3 * X.a
    path = Selector(search="exact", tabular=True).fit(X, y).selection_.path
    assert [entry.inputs for entry in path[:3]] == [["kind"], ["b", "kind"], ["a", "b", "kind"]]


def test_exact_reproduces_the_best_subsets_of_hitters(shared):
    table = pd.read_csv(shared / "data/raw/Hitters.csv")
    best = [row.split() for row in pd.read_csv(shared / "data/hitters-best-subsets.csv").inputs]

    def path(search):
        selector = Selector("linear", search, tabular=True, nested=False)
        selector.fit(table.drop(columns="Salary"), table.Salary)
        return [entry.inputs for entry in selector.selection_.path]

    assert path("exact") == best
    assert path("forward")[:6] == best[:6]
    assert path("forward")[6] != best[6]


def test_every_pairing_in_the_diabetes_example_keeps_the_two_strongest(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/diabetes.py"), run_name="__main__")
    answers = [line for line in capsys.readouterr().out.splitlines() if ": keep" in line]
    assert ["bmi" in line and "s5" in line for line in answers] == [True] * 4


def test_a_linear_search_fetches_the_columns_that_it_will_want(monkeypatch):
    random, passes, gram_rows = np.random.default_rng(0), [], LinearFit.gram_rows
    X, true = random.normal(size=(1000, 300)), list(range(7, 300, 30))
    monkeypatch.setattr(LinearFit, "gram_rows", lambda *own: passes.append(1) or gram_rows(*own))
    selector = Selector("linear", "forward", max_inputs=10, nested=False)
    assert list(selector.fit(X, X[:, true].sum(axis=1)).get_support(indices=True)) == true
    assert len(passes) == 1

import numpy as np
import pytest
from planted import clear_cut, four_among_twenty, unrelated

from benchmarks import cases
from fewer import Reservoir, Selector
from fewer.training.lessons import Lessons

pytestmark = pytest.mark.usefixtures("small_models")


@pytest.mark.parametrize("model", ["auto", "reservoir"])
def test_exactly_the_four_true_inputs_are_kept(model):
    kept = Selector(model).fit(*four_among_twenty(0)).selection_.kept
    assert sorted(kept) == ["true0", "true1", "true2", "true3"]


def test_unrelated_drifting_series_are_seldom_kept():
    selector = Selector(Reservoir(30, 0.5, 0.5))
    kept = [selector.fit(*unrelated(seed, columns=4)).selection_.kept for seed in range(20)]
    assert sum(map(bool, kept)) <= 2


def test_the_expected_error_is_near_the_error_on_fresh_data():
    ratios = []
    for seed in range(30):
        selector = Selector("linear").fit(*cases.recordings(seed, 1, 60))
        fresh = selector.evaluate(*cases.recordings(100 + seed, 40, 60))
        ratios.append(selector.selection_.expected_error / fresh)
    assert 0.97 <= np.mean(ratios) <= 1.15


def test_a_held_out_fold_has_no_say_in_its_own_search():
    """With the fold's targets mirrored, its predictions must stay as they were."""
    X, y, run = clear_cut(noise=0.5)
    held = run == 3
    mirrored = y.mask(held, 2 * y[held].mean() - y)

    def predictions(targets):
        selection = Selector(min_inputs=2, max_inputs=2).fit(X, targets, run).selection_
        return selection.sample.scored.predictions[held]

    np.testing.assert_allclose(predictions(mirrored), predictions(y), atol=1e-4)


def test_lessons_from_all_rows_leave_the_expected_error_as_it_is(monkeypatch):
    def expected(seed):
        X, y, _ = cases.plain(seed, rows=1000)
        return Selector().fit(X, y + np.random.default_rng(seed).normal(size=1000)).selection_.error

    taught = [expected(seed) for seed in range(5)]
    monkeypatch.setattr(Lessons, "among", lambda *given: None)
    untaught = [expected(seed) for seed in range(5)]
    assert taught != untaught
    assert np.mean(taught) == pytest.approx(np.mean(untaught), rel=0.01)


def test_without_outer_folds_nothing_is_called_expected():
    selection = Selector(nested=False).fit(*clear_cut()).selection_
    assert (selection.expected_error, selection.stability) == (None, None)
    assert {entry.expected_error for entry in selection.path} == {None}


def test_a_near_identical_spare_is_offered_as_a_substitute():
    X, y, run = clear_cut(noise=0.3)
    X["spare"], X["poor"] = X.a + 0.01 * X.e, X.c + X.d
    selection = Selector().fit(X.drop(columns=["d", "e"]), y, run).selection_
    assert selection.substitutes in ({"a": ["spare"]}, {"spare": ["a"]})
    verdicts = [selection.verdicts[name].verdict for name in ("c", "b", "a", "spare")]
    assert verdicts[:2] == ["needed", "no sign of use"]
    assert set(verdicts[2:]) == {"replaceable", "redundant"}
    assert (selection.stability["c"], selection.stability["b"]) == (1, 0)


def test_a_larger_tolerance_keeps_fewer():
    X, y, run = clear_cut(noise=0.5)
    assert Selector("linear", tolerance=100).fit(X, y, run).selection_.kept == ["a"]


@pytest.mark.parametrize("seed", range(3))
def test_a_reservoirs_random_weights_do_not_hide_a_spare(seed):
    X, y, run = clear_cut(seed, rows=300)
    X = X[["a", "c"]].assign(spare=X.a + 0.005 * X.e)
    selection = Selector("reservoir", max_inputs=2).fit(X, y, run).selection_
    assert selection.substitutes in ({"a": ["spare"]}, {"spare": ["a"]})

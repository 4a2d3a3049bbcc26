"""A selection without a target."""

import json
import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from export.compiled import check
from planted import drift
from sklearn.base import clone
from sklearn.linear_model import Ridge

import fewer
from fewer import InputError, NetworkSelector
from fewer.data.folds import make_folds
from fewer.data.preparing import make_dataset
from fewer.models.neighbours import Neighbours
from fewer.search.constraints import Constraints
from fewer.search.representatives import Representatives
from fewer.training.problem import Problem
from fewer.training.sums import Features

pytestmark = pytest.mark.usefixtures("small_models")


def building(seed=0, rows=1200):
    """Three floors of three rooms, and a cellar that is like no other."""
    random = np.random.default_rng(seed)
    floors = drift(random, rows, 4, 0.9)
    rooms = {
        f"{floor}{room}": 20 + (1 + room) * (floors[:, k] + 0.08 * random.normal(size=rows))
        for k, floor in enumerate("abc")
        for room in range(3)
    }
    return pd.DataFrame(rooms | {"cellar": floors[:, 3]}).round(3)


def errors_of(selector, X):
    estimates = selector.predict(X[selector.selection_.kept])
    return np.sqrt(((estimates - X[selector.sensors_]) ** 2).mean()) / X[selector.sensors_].std()


@pytest.fixture(scope="module")
def fitted(small_models):
    return NetworkSelector().fit(building())


def test_it_keeps_a_room_of_each_floor_and_what_nothing_explains(fitted):
    selection, new = fitted.selection_, building(1)
    assert sorted(name[0] for name in selection.kept) == [*"abcc"]
    assert selection.verdicts["cellar"].verdict == "unique"
    errors = errors_of(fitted, new)
    assert (errors[selection.kept] == 0).all()
    for name, estimate in selection.estimates.items():
        assert [other[0] for other in estimate.others] == [name[0]]
        assert errors[name] == pytest.approx(estimate.error, rel=0.3)
    assert fitted.evaluate(new) == pytest.approx(selection.expected_error, rel=0.2)
    assert fitted.score(new) > 0.98
    assert [entry.beyond == 0 for entry in selection.path] == [False] * 3 + [True] * (
        len(selection.path) - 3
    )


def test_a_river_is_estimated_from_the_past_of_its_source():
    random = np.random.default_rng(0)
    rain = drift(random, 3100, 1, 0.5)[:, 0]
    gauges = {f"km{lag}": rain[100 - lag : 3100 - lag] for lag in (37, 0, 9, 70)}
    X = pd.DataFrame(gauges) + 0.05 * random.normal(size=(3000, 4))
    selector = NetworkSelector().fit(X[:2000])
    assert selector.selection_.kept == ["km0"]
    assert np.abs(selector.predict(X[["km0"]]) - X)[2000:].mean().max() < 0.1


def test_a_sensor_that_mixes_many_causes_is_estimated_from_all_of_them():
    random = np.random.default_rng(0)
    causes = random.normal(size=(1500, 30))
    X = np.column_stack([causes, causes.sum(axis=1)])
    assert len(NetworkSelector(within=0.1, tabular=True).fit(X).selection_.kept) == 30


@pytest.mark.parametrize(
    ("settings", "holds"),
    [
        (
            {"max_inputs": 2},
            lambda kept: len({name[0] for name in kept} - {"c"}) >= 1 and len(kept) == 2,
        ),
        ({"keep": ["a0", "a1"]}, lambda kept: len(kept) == 5 and {"a0", "a1"} <= {*kept}),
        ({"costs": {"a1": 0.5, "b0": 9, "b1": 9}}, lambda kept: {"a1", "b2"} <= {*kept}),
        (
            {"costs": {"a2": 0.5, "b2": 0.5, "c2": 0.5}, "budget": 1.5},
            lambda kept: kept == ["a2", "b2", "c2"],
        ),
        (
            {"sensors": {"hub": ["a0", "b0", "c0"]}},
            lambda kept: kept == ["a0", "b0", "c0", "cellar"],
        ),
        ({"min_inputs": 6}, lambda kept: len(kept) == 6),
        ({"within": 0.01}, lambda kept: len(kept) == 10),
        ({"model": "linear", "max_flash": 12_000}, lambda kept: len(kept) == 4),
    ],
)
def test_constraints_hold(settings, holds):
    selection = NetworkSelector(**settings).fit(building(rows=600)).selection_
    assert holds(selection.kept)
    assert "Keep" in selection.to_html()


def test_gaps_spikes_text_and_recordings():
    X, random = building(), np.random.default_rng(1)
    X = X.mask(random.random(X.shape) < 0.02).assign(
        fixed=7.0, door=random.choice(["in", "out"], 1200)
    )
    X.loc[200:600, "a0"], X.loc[50, "b1"] = np.nan, 9999
    selector = NetworkSelector().fit(X, groups=np.arange(1200) // 300)
    selection = selector.selection_
    assert sorted(name[0] for name in selection.kept) == [*"abccd"]
    assert "a0" in selection.estimates
    assert selector.sensors_ == [*building(), "fixed"]
    new = building(2).assign(fixed=7.0, door="in")
    assert errors_of(selector, new).drop("fixed").max() < 0.2
    assert (selector.predict(new)[:, -1] == 7).all()


def test_it_is_saved_stepped_and_exported_like_any_other(fitted, tmp_path):
    X = building(3, 200).astype(np.float32).astype(float)
    X.loc[50:80, fitted.selection_.kept[0]] = np.nan
    fitted.save(tmp_path / "model.json")
    loaded, expected = fewer.load(tmp_path), fitted.predict(X)
    assert isinstance(clone(loaded), NetworkSelector)
    assert loaded.selection_.to_dict() == fitted.selection_.to_dict()
    live = loaded.start()
    np.testing.assert_allclose([live.step(row).value for row in X.to_dict("records")], expected)
    np.testing.assert_array_equal(expected[:, -1], X.cellar)  # whatever another sensor does
    low, high = loaded.predict_interval(X)
    first = X.columns.get_loc(fitted.selection_.kept[0])
    assert (high - low)[40, first] < 1e-3 < 1 < (high - low)[80, first]
    if shutil.which("gcc"):
        check(fitted.predictor_, tmp_path, X)


def test_the_commands(fewer_cli):
    building().to_csv("rooms.csv", index=False)
    building(1, 300).to_csv("new.csv", index=False)
    ran = fewer_cli("select", "rooms.csv", "--all", "--test", "new.csv", "--out", "run")
    assert "Keep 4 of 10 sensors" in ran.out
    assert "No others can stand in for cellar" in ran.out
    result = json.loads(Path("run/result.json").read_text())
    building(1, 300)[result["kept"]].to_csv("kept.csv", index=False)
    whole = fewer_cli("predict", "run", "kept.csv").out
    assert whole.splitlines()[0].split(",") == [*building()]
    judged = json.loads(fewer_cli("evaluate", "run", "new.csv", "--json").out)
    assert (judged["standing"], judged["error"]) == ("holds", result["test_error"])
    assert 0.8 < judged["coverage"] < 0.97
    for options in [], ["--label-delay", 3]:
        Path("file.csv").write_text(fewer_cli("predict", "run", "new.csv", *options).out)
        fed = fewer_cli("predict", "run", "-", *options, stdin=Path("new.csv").read_text())
        Path("feed.csv").write_text(fed.out)
        pd.testing.assert_frame_equal(pd.read_csv("feed.csv"), pd.read_csv("file.csv"))


def test_the_page_draws_and_keeps_names_as_text(open_page, tmp_path):
    name = "<img src=x onerror=alert(1)>"
    selector = NetworkSelector(max_inputs=3).fit(
        building(rows=300).rename(columns={"cellar": name})
    )
    (tmp_path / "report.html").write_text(selector.selection_.to_html())
    page = open_page(tmp_path / "report.html", width=390)
    assert name in page.inner_text("main")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--all", "--target", "a0"], "takes no target"),
        (["--all", "--classes"], "takes no target"),
        (["--all", "--within", 0], "above 0 and below 1"),
        (["--all", "--horizon", 2], "--horizon needs a target"),
        (["--all", "--spares", 1], "--spares needs a target"),
        (["--target", "a0", "--within", 0.2], "goes with --all"),
        (["--all", *(f"--ignore={name}" for name in building().columns[1:])], "two sensors"),
    ],
)
def test_bad_options_get_a_clear_error(options, message, fewer_cli):
    building(rows=100).to_csv("rooms.csv", index=False)
    ran = fewer_cli("select", "rooms.csv", *options)
    assert (ran.code, message in ran.err) == (2, True)


def test_a_target_or_too_many_columns_are_refused():
    with pytest.raises(InputError, match="no target"):
        NetworkSelector().fit(building(), building().a0)
    with pytest.raises(InputError, match="3,000 columns"):
        NetworkSelector().fit(np.random.default_rng(0).normal(size=(10, 3001)))


@pytest.mark.parametrize("seed", range(5))
def test_sweeps_agree_with_plain_regressions_and_no_swap_is_left(seed):
    random = np.random.default_rng(seed)
    table = random.normal(size=(200, 5)) @ random.normal(size=(5, 14)) + random.normal(
        size=(200, 14)
    )
    covariance, terms = np.corrcoef(table.T), [np.array([i, 7 + i]) for i in range(7)]

    def loss(subset):
        own = np.concatenate([terms[i] for i in subset])
        cross, gram = covariance[own, :7], covariance[np.ix_(own, own)] + 0.01 * np.eye(len(own))
        return np.delete(1 - (cross * np.linalg.solve(gram, cross)).sum(axis=0), [*subset]).sum()

    limits, sums = (
        Constraints(np.ones(7), frozenset(), 0, 3, np.inf),
        np.hstack([covariance, covariance[:, :7]]),
    )
    search = Representatives(
        sums, np.ones(7), terms, [[i] for i in range(7)], limits, lambda s: s.sum(axis=-1)
    )
    for subset in search.grow():
        assert search.loss == pytest.approx(loss(subset))
    near = [other for other in combinations(range(7), 3) if len(subset - {*other}) == 1]
    assert loss(subset) <= min(map(loss, near))


def test_the_errors_from_sums_are_those_of_the_rows():
    X = building(rows=400)
    data = make_dataset(X[["a0", "b0", "c0"]], X[["a1", "cellar"]].assign(mix=X.b1 * X.c1))
    problem = Problem(data, make_folds(data))
    neighbours = Neighbours.of(problem, data.sources_of(data.everything))
    each = list(neighbours.around(range(3), range(3), whole=True))
    stated = [own.error for own in each], neighbours.errors_on_all(range(3), range(3))
    for fit, errors in zip(neighbours.fits(each), stated, strict=True):
        np.testing.assert_allclose(
            np.sqrt(np.mean((fit.scores - data.scores) ** 2, axis=0)), errors
        )
    [(_, part)] = next(neighbours.fits(each)).parts
    terms = Features(problem, part.program, shift=np.zeros(1)).at(np.arange(400))
    used = np.column_stack([terms[:, part.weights[:, 2] != 0], np.ones(400)])
    plain = used @ np.linalg.lstsq(used, data.scores[:, 2])[0]
    np.testing.assert_allclose((terms @ part.weights + part.intercept)[:, 2], plain, atol=0.05)


def mirrored(rows=2000):
    random = np.random.default_rng(0)
    (a, b), noise = drift(random, rows, 2, 0.9).T, 0.05 * random.normal(size=(2, rows))
    return pd.DataFrame({"a": a, "b": b, "a2": a + noise[0], "b2": noise[1] - b})


@pytest.mark.parametrize("read", [slice(1600, None), slice(None, None, 5)])
def test_a_sensor_that_is_seldom_read_is_estimated_as_well_as_its_readings_allow(read):
    X = mirrored()
    selector = NetworkSelector("linear", keep=["b"]).fit(X.assign(b2=X.b2[read]))
    assert "b2" in selector.selection_.dropped
    assert np.std(selector.predict(X)[:, 3] - X.b2) < 0.06


def test_any_regressor_serves_and_an_array_of_the_kept_columns_is_enough():
    X = mirrored(600).to_numpy()
    selector = NetworkSelector(Ridge()).fit(X)
    assert len(selector.selection_.kept) == 2
    np.testing.assert_array_equal(selector.predict(selector.transform(X)), selector.predict(X))

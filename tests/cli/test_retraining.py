"""`compare`, `--only`, selecting again, and telling training rows from new ones."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from long_data import long_table, shrink, write
from planted import small_blend

import fewer
from fewer.predictor.fingerprint import Sketch
from fewer.selection.comparison import Comparison, luck_of_training
from fewer.selection.evaluation import trained_share


def plant(seed, rows=600):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 4)), columns=[*"abcd"]).rolling(5, 1).mean()
    return X, (X.a + 0.5 * np.tanh(X.b) + 0.1 * random.normal(size=rows)).rename("y")


@pytest.fixture
def select(fewer_cli):
    for seed, name in enumerate(["old.csv", "new.csv"]):
        X, y = plant(seed)
        X.assign(y=y, state=np.where(y > 0, "hi", "lo")).to_csv(name, index=False)

    def run(out, *options, file="old.csv", target="y"):
        unused = "--ignore", "state" if target == "y" else "y"
        options = "--model", "linear", "--out", out, *options
        return fewer_cli("select", file, "--target", target, *unused, *options)

    return run


def test_only_keeps_exactly_those_and_the_folder_says_what_changed(select):
    select("run")
    Path("run/fewer_model.h").touch()
    done = select("run", "--only", "a", "--only", "C")
    assert fewer.load("run").selection_.kept == ["a", "c"]
    assert fewer.load("run/earlier-1").selection_.kept == ["a", "b"]
    assert "Left out, as you asked: b and d." in done.out
    assert "run/fewer_model.h may be from the earlier model" in done.err
    assert "this one adds c, and drops b." in done.err
    assert select("run", "--only", "e").code == select("run", "--only=a", "--spares=1").code == 2


def test_only_a_model_of_the_same_target_is_offered_for_comparison(select):
    assert "Search: none" in select("run", *(f"--only={name}" for name in "abcd")).out
    assert "fewer compare" in (again := select("run")).err
    assert "Search: guided" in again.out
    assert "fewer compare" not in select("run", target="state").err


def test_empty_rows_are_skipped_in_scoring_as_in_training(select, fewer_cli):
    select("both")
    select("one", "--only", "a")
    lines = pd.read_csv("new.csv")[["a", "b", "y"]].to_csv(index=False).splitlines()
    Path("clean.csv").write_text("\n".join(lines))
    Path("spaced.csv").write_text("\n,,\n".join(lines) + "\n,," * 100)
    for command in ["evaluate", "both"], ["compare", "both", "one"]:
        clean, spaced = (fewer_cli(*command, own, "--json") for own in ("clean.csv", "spaced.csv"))
        assert (spaced.code, spaced.out) == (0, clean.out.replace("clean", "spaced"))


def test_only_holds_under_a_horizon_with_sensors_and_for_a_network():
    X, y = plant(0)
    pair = {"sensors": {"pair": ["c", "d"]}, "only": ["c", "d"]}
    assert fewer.Selector("linear", horizon=1, only="a").fit(X, y).selection_.kept == ["a"]
    assert fewer.Selector("linear", **pair).fit(X, y).selection_.kept == ["c", "d"]
    assert fewer.NetworkSelector("linear", only=["b"]).fit(X).selection_.kept == ["b"]


@pytest.mark.parametrize("target", ["y", "state"])
def test_compare_scores_both_and_names_what_came_and_went(select, fewer_cli, target):
    select("one", "--only", "b", "--only", "d", target=target)
    select("two", "--only", "a", "--only", "b", target=target)
    found = json.loads(fewer_cli("compare", "one", "two", "new.csv", "--json").out)
    assert (found["better"], found["added"], found["removed"]) == (1, ["a"], ["d"])
    alone = [fewer.load(name).evaluate_files("new.csv") for name in ("one", "two")]
    assert found["errors"] == pytest.approx(alone)
    assert fewer_cli("compare", "one", "two", "new.csv").out.startswith(found["verdict"])
    assert json.loads(fewer_cli("compare", "two", "two", "new.csv", "--json").out)["better"] is None


def test_rows_that_one_model_has_seen_give_it_no_win(select, fewer_cli, open_page):
    select("one", "--only", "b")
    select(name := "<img src=x onerror=alert(1)>", file="new.csv")
    found = json.loads(fewer_cli("compare", "one", name, "new.csv", "--json", "--out=a.html").out)
    assert (found["better"], found["training_rows"]) == (None, [0, 1])
    page = open_page("a.html", 390)
    assert page.locator(".verdict").inner_text() == found["verdict"]
    assert page.locator(".chart.drawn").count() == 2


def test_models_of_different_things_are_not_compared(select, fewer_cli):
    select("one"), select("class", target="state"), select("ahead", "--horizon", 2)
    for other, cause in ("class", "can't be compared"), ("ahead", "the same horizon"):
        done = fewer_cli("compare", "one", other, "new.csv")
        assert (done.code, cause in done.err) == (2, True)


def test_another_seed_seldom_wins_and_a_needed_input_nearly_always():
    winners = []
    for seed in range(10):
        (X, y), (new, labels) = plant(seed), plant(100 + seed)
        first, *others = (
            fewer.Selector(
                small_blend(), only=columns, random_state=state, nested=False, max_lag=0
            ).fit(X, y)
            for state, columns in [(0, ["a", "b"]), (1, ["a", "b"]), (0, ["a"])]
        )
        winners.append([])
        for pair in ((first, other) for other in others):
            models, luck = (
                [s.predictor_ for s in pair],
                luck_of_training(s.selection_ for s in pair),
            )
            batches = ([model.arrange(new, None, labels)] for model in models)
            winners[-1].append(Comparison.of(models, batches, luck).better)
    by_seed, without = zip(*winners, strict=True)
    assert by_seed.count(None) >= 9
    assert without == (0,) * 10


def test_evaluate_and_a_test_say_when_rows_are_from_training(select, fewer_cli):
    old, new = map(pd.read_csv, ["old.csv", "new.csv"])
    pd.concat([old[300:450], new[:450]]).to_csv("mixed.csv", index=False)
    assert "trained on these rows" in select("run", "--test", "old.csv").out
    each = (
        fewer_cli("evaluate", "run", f"{name}.csv", "--json") for name in ("old", "mixed", "new")
    )
    found = [
        (own["training_rows"], own["standing"]) for own in map(json.loads, (e.out for e in each))
    ]
    assert found == [(1, "undecided"), (pytest.approx(0.25, abs=0.05), "holds"), (0, "holds")]


@pytest.mark.parametrize("values", [2, 5, 30, 1000])
@pytest.mark.parametrize("held", [1, 40])
def test_coarse_or_sticky_readings_are_not_taken_for_training_rows(values, held):
    for seed in range(10):
        draws = np.random.default_rng(seed).integers(values, size=(2, 2000 // held, 2))
        old, new = np.repeat(draws, held, axis=1).astype(float)
        found = Sketch.of(old).fingerprint()
        assert found or values == 2
        if found and (held, values) != (40, 2):  # which changes too seldom to be known by a part
            assert trained_share([found.matches(new)]) == 0
            assert trained_share([found.matches(old[500:1500])]) > 0.5


def test_long_data_knows_all_its_rows(tmp_path, monkeypatch):
    shrink(monkeypatch)
    folder = write(long_table(), tmp_path / "logs", 12)
    selector = fewer.Selector("linear", nested=False).fit_files(folder, "y")
    for file in sorted(Path(folder).iterdir())[::4]:
        selector.evaluate_files(file)
        assert "trained on these rows" in selector.selection_.test_notes[0]

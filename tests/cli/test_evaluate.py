import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from column import column, sensor

import fewer

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def evaluate(fewer_cli):
    sensor().save("model.json")

    def run(*tables, options=()):
        for k, table in enumerate(tables):
            table.to_csv(f"day{k}.csv", index=False)
        arguments = ["evaluate", "model.json", *(f"day{k}.csv" for k in range(len(tables)))]
        found = json.loads(fewer_cli(*arguments, "--json", *options).out)
        assert fewer_cli(*arguments, *options).out.splitlines()[-1] == found["verdict"]
        return found

    return run


def day(seed=1, rows=600):
    X, y = column(seed, rows)
    return X.assign(purity=y)


def test_a_sound_model_holds(evaluate):
    found, model = evaluate(day(1), day(2)), fewer.load("model.json")
    assert (found["verdict"], found["shifted"]) == ("The model still holds.", {})
    assert found["expected_range"][0] < found["error"] < found["expected_range"][1]
    assert 0.86 < found["coverage"] < 0.97
    for k, own in enumerate(found["recordings"]):
        table = day(k + 1)
        assert own["name"] == f"day{k}.csv"
        assert own["error"] == pytest.approx(model.evaluate(table, table.purity))
        assert own["bias"]["purity"] == pytest.approx(np.mean(model.predict(table) - table.purity))


def test_the_verdict_names_the_likely_cause(evaluate):
    drifted = day().assign(heat=day().heat + 8)
    found = evaluate(drifted)
    assert (found["standing"], list(found["shifted"])) == ("fails", ["heat"])
    assert found["bias"]["purity"] == pytest.approx(1.6, abs=0.2)
    assert "--label-delay" in found["verdict"]
    taught = evaluate(drifted, options=["--label-delay", 1])
    assert taught["frozen_error"] == found["error"] > 5 * taught["error"]
    found = evaluate(day().assign(flow=day().flow.where(day().index < 100)))
    assert found["faults"]["flow"] == {"silent": 497}
    assert "Check the sensors first: 'flow' was silent" in found["verdict"]


def test_a_wrong_unit_or_a_slower_log_is_named_before_retraining(evaluate, fewer_cli):
    assert "their units first: 'heat'" in evaluate(day().assign(heat=day().heat + 500))["verdict"]
    timed = day(rows=1500).assign(time=pd.date_range("2026-01-01", periods=1500, freq="min"))
    timed.to_csv("log.csv", index=False)
    timed[::3].assign(purity=timed.purity + 5).to_csv("slow.csv", index=False)
    fewer_cli("select", "log.csv", "--target", "purity", "--model", "linear", "--out", "run")
    assert "it lacks 67% of the rows" in fewer_cli("evaluate", "run", "slow.csv").out


def test_a_logger_that_always_lost_rows_gets_no_blame(fewer_cli):
    timed = day(rows=1500).assign(time=pd.date_range("2026-01-01", periods=1500, freq="min"))
    gappy = timed[np.random.default_rng(0).random(1500) > 0.33]
    gappy.to_csv("log.csv", index=False)
    gappy.assign(purity=gappy.purity + 5).to_csv("new.csv", index=False)
    fewer_cli("select", "log.csv", "--target", "purity", "--model", "linear", "--out", "run")
    assert "a steady offset" in fewer_cli("evaluate", "run", "new.csv").out


def test_a_few_labels_decide_nothing(evaluate):
    found = evaluate(day().assign(purity=day().purity[::100]), day().assign(purity=np.nan))
    assert (found["standing"], found["recordings"][1]["error"]) == ("undecided", None)


def test_a_file_of_version_1_is_scored_without_coverage(fewer_cli):
    ran = fewer_cli("evaluate", STORED / "model-1.json", STORED / "model-1-input.csv", "--json")
    found = json.loads(ran.out)
    assert (found["standing"], found["coverage"], len(found["recordings"])) == ("holds", None, 2)


def test_the_page_plots_it_and_keeps_names_as_text(evaluate, open_page):
    name = "<img src=x onerror=alert(1)>"
    table = day(rows=100).assign(unit=[name] * 50 + ["south"] * 50)
    evaluate(table, options=["--recording", "unit", "--out", "page.html"])
    page = open_page("page.html")
    assert page.locator(".chart.drawn").count() == 2
    assert page.locator("td").first.inner_text() == name


def test_classes_are_served_and_scored_but_have_no_intervals(fewer_cli):
    train, new = (day(k).assign(purity=np.where(day(k).purity > 26.5, "hi", "lo")) for k in (0, 1))
    model = fewer.ClassSelector("linear", nested=False).fit(train.iloc[:, :-1], train.purity)
    model.save("model.json")
    new.loc[500:, "heat"] = np.nan
    new.to_csv("new.csv", index=False)
    found, answers = (
        json.loads(fewer_cli("evaluate", ".", "new.csv", "--json").out),
        model.predict(new),
    )
    assert found["error"] == pytest.approx(np.mean(answers != new.purity))
    assert found["confusion"] == pd.crosstab(new.purity, answers).to_numpy().tolist()
    assert (found["coverage"], found["faults"]["heat"]["silent"]) == (None, 97)
    piped = fewer_cli("predict", ".", "-", stdin=new.to_csv(index=False))
    assert piped.out.split()[1:] == answers.tolist()
    for misuse in lambda: model.predict_interval(new), lambda: model.start().correct("hi"):
        with pytest.raises(fewer.InputError, match="predicts classes"):
            misuse()


def test_a_target_without_labels_leaves_what_is_expected_of_the_others(fewer_cli):
    X, y = column(0, 600)
    model = fewer.Selector("linear").fit(X, pd.DataFrame({"purity": y, "twice": 2 * X.flow}))
    model.save("model.json")
    day().assign(twice=np.nan).to_csv("new.csv", index=False)
    found = json.loads(fewer_cli("evaluate", ".", "new.csv", "--json").out)
    alone = model.selection_.target_errors["purity"] / y.std(ddof=0)
    assert (found["expected_error"], found["standing"]) == (pytest.approx(alone, 0.01), "holds")


def test_recordings_are_counted_and_only_the_wrong_ones_listed(fewer_cli):
    for k in range(14):
        Path(name := "on" if k % 2 else "off").mkdir(exist_ok=True)
        (day(k, 20)[["flow"]] + 20 * (k % 2)).to_csv(f"{name}/{k}.csv", index=False)
    options = "--target-from", "folder", "--per-recording", "--model", "linear", "--out", "run"
    fewer_cli("select", "on", "off", *options)
    out = fewer_cli("evaluate", "run", "on", "off").out
    assert "0% on 14 recordings" in out
    assert "most error" not in out


def test_check_fails_unless_the_model_holds(evaluate, fewer_cli):
    for table, code in (day(), 0), (day().assign(heat=day().heat + 8), 1), (day(rows=10), 1):
        table.to_csv("new.csv", index=False)
        assert fewer_cli("evaluate", ".", "new.csv", "--check", "--json").code == code
        assert fewer_cli("evaluate", ".", "new.csv").code == 0


def test_an_interval_that_holds_too_few_labels_fails_the_model(fewer_cli):
    sensor().save("model.json")
    model = fewer.load("model.json")
    model.selection_.expected_range = [0, 10]  # so that the error alone would pass
    model.save("model.json")
    offset = np.mean(np.diff(model.predict_interval(day()), axis=0)) / 2
    day().assign(purity=day().purity + 0.9 * offset).to_csv("new.csv", index=False)
    found = json.loads(fewer_cli("evaluate", ".", "new.csv", "--json").out)
    assert (0.4 < found["coverage"] < 0.7, found["standing"]) == (True, "fails")
    assert f"held only {found['coverage']:.0%}" in found["verdict"]


def test_a_model_that_runs_without_a_sensor_is_in_doubt_whatever_its_error(fewer_cli):
    sensor().save("model.json")
    model = fewer.load("model.json")
    model.selection_.expected_range = [0, 10]
    model.save("model.json")
    day().assign(heat=day().heat.where(day().index < 20)).to_csv("new.csv", index=False)
    found = json.loads(fewer_cli("evaluate", ".", "new.csv", "--json").out)
    assert (found["standing"], "'heat' was silent" in found["verdict"]) == ("doubtful", True)

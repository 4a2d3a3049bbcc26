import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from planted import clear_cut

import fewer
from fewer import ClassSelector, Selector

HOSTILE = "<img src=x onerror=alert(1)></script>[bold]"


def test_the_demo_drops_the_bad_anchors_and_its_report_fits_a_phone(fewer_cli, open_page):
    assert "Simulated" in fewer_cli("demo", "--out", "run").err
    result = json.loads(Path("run/result.json").read_text())
    assert {"broken", "stuck", "car_park"} <= set(result["dropped"])
    assert result["test_error"] < result["baseline_error"] / 5
    page = open_page("run/report.html", 390)
    assert page.locator("h1").inner_text().startswith("Keep ")
    assert page.locator(".effects .chart").count() == len(result["kept"])
    assert page.get_by_label("The true and the predicted track").count() == 2  # test and training
    assert page.locator(".chart:not(:has(.trace))").count() == 0
    assert page.locator("pre").inner_text() == "fewer demo --out run"
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.fixture
def hostile_run(fewer_cli):
    X, y, _ = clear_cut()
    table = X.rename(columns={"a": HOSTILE, "c": "c\x1b[2J"}).assign(**{f"y{HOSTILE}": y})
    table.to_csv("in.csv", index=False)
    options = "--model", "linear", "--cost", f"{HOSTILE}=2", "--out", "run"
    return fewer_cli("select", "in.csv", "--target", f"y{HOSTILE}", *options)


def test_names_stay_text_in_the_terminal_and_the_page(hostile_run, open_page):
    assert f": {HOSTILE} and c\\x1b[2J." in hostile_run.out
    assert "\x1b" not in hostile_run.out + hostile_run.err
    page = open_page("run/report.html")
    assert page.locator("img").count() == 0
    assert HOSTILE in page.locator("h1").inner_text()
    assert HOSTILE in page.locator("td").all_text_contents()
    assert f"y{HOSTILE}" in page.locator(".ytitle").all_text_contents()
    assert f"`{HOSTILE}`" in page.locator("pre").first.inner_text()


def test_a_notebook_shows_the_page_even_of_a_stored_model_of_version_1(open_page, tmp_path):
    selection = fewer.load(Path(__file__).parents[1] / "stored" / "model-1.json").selection_
    (tmp_path / "notebook.html").write_text(selection._repr_html_(), encoding="utf-8")
    frame = open_page(tmp_path / "notebook.html").frames[1]
    assert frame.locator("h1").inner_text() == "Keep all 4 inputs: a, c, mode and y."
    assert frame.locator(".chart.drawn").count() == 1


def test_independent_rows_get_no_charts_over_time():
    selector = Selector("linear", tabular=True, nested=False).fit(*clear_cut()[:2])
    selector.evaluate(*clear_cut(1)[:2])
    page = selector.selection_.to_html()
    assert page.count('"name":"perfect"') == 2
    assert "since the step" not in page


def test_a_report_on_classes_shows_what_is_confused_and_which_class_suffers(open_page, tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(900, 3)), columns=[*"abc"])
    y = pd.Series(np.where(X.a > 0, "busy", np.where(X.b > 0.5, HOSTILE, "idle")), name="state")
    selector = ClassSelector("linear").fit(X[:600], y[:600])
    selector.evaluate(X[600:], y[600:])
    (tmp_path / "report.html").write_text(selector.selection_.to_html(), encoding="utf-8")
    page, result = open_page(tmp_path / "report.html"), selector.selection_
    assert (result.kept, np.sum(result.test_confusion)) == (["a", "b"], 300)
    tables = page.locator(".confusion").all()
    for table, counts in zip(tables, [result.confusion, result.test_confusion], strict=True):
        cells = [
            text.split()[0].replace("·", "0") for text in table.locator("td").all_inner_texts()
        ]
        assert [*map(int, cells)] == np.ravel(counts).tolist()
    assert page.locator("tr", has_text="up from").last.inner_text().startswith(f"b\t{HOSTILE} (")
    assert page.get_by_label("The classes over time").count() == 2
    assert page.locator("img").count() == 0


def test_the_page_does_not_grow_with_the_rows():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(50_000, 3)), columns=[*"abc"])
    targets = pd.DataFrame({"x": X.a + X.c, "y": X.b})
    selector = Selector("linear", nested=False).fit(X, targets)
    selector.evaluate(X, targets)
    assert selector.selection_.to_html().index("</main>") < 1_000_000  # Plotly follows

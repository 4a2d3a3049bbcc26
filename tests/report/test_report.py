from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from planted import clear_cut, unrelated

from fewer import Selector

HOSTILE = "<img src=x onerror=alert(1)></script>[bold]"


@pytest.mark.parametrize("width", [390, 1000])
def test_the_demos_report_draws_and_fits_the_screen(fewer_cli, open_page, width):
    fewer_cli("demo", "--out", "run")
    page = open_page("run/report.html", width)
    assert page.locator("h1").inner_text().startswith("Keep ")
    charts = page.locator(".chart").all()
    assert [chart.get_attribute("aria-label") for chart in charts][2].endswith("track")
    assert [chart.locator(".trace").count() >= 2 for chart in charts] == [True] * 5
    assert page.locator("pre").inner_text() == "fewer demo --out run"
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.fixture
def hostile_run(fewer_cli):
    X, y, _ = clear_cut()
    table = X.rename(columns={"a": HOSTILE, "c": "c\x1b[2J"}).assign(**{f"y{HOSTILE}": y})
    table.to_csv("in.csv", index=False)
    options = "--model", "linear", "--cost", f"{HOSTILE}=2", "--out", "run"
    return fewer_cli("select", "in.csv", "--target", f"y{HOSTILE}", *options)


def test_names_stay_text_in_the_terminal(hostile_run):
    assert f": {HOSTILE} and c\\x1b[2J." in hostile_run.out
    assert "\x1b" not in hostile_run.out + hostile_run.err


def test_names_stay_text_in_the_page(hostile_run, open_page):
    page = open_page("run/report.html")
    assert page.locator("img").count() == 0
    assert HOSTILE in page.locator("h1").inner_text()
    assert HOSTILE in page.locator("td").all_text_contents()
    assert f"y{HOSTILE}" in page.locator(".ytitle").all_text_contents()
    assert f"`{HOSTILE}`" in page.locator("pre").first.inner_text()


def test_a_notebook_shows_the_same_page(open_page, tmp_path):
    selection = Selector("linear", tabular=True, nested=False).fit(*clear_cut()).selection_
    (tmp_path / "notebook.html").write_text(selection._repr_html_(), encoding="utf-8")
    frame = open_page(tmp_path / "notebook.html").frames[1]
    assert frame.locator("h1").inner_text() == "Keep 2 of 5 inputs: a and c."
    assert frame.locator(".chart.drawn").count() == 3


def test_a_report_that_keeps_nothing_draws(open_page, tmp_path):
    path = Path(tmp_path, "none.html")
    path.write_text(Selector("linear").fit(*unrelated(0)).selection_.to_html(), encoding="utf-8")
    assert open_page(path).locator("h1").inner_text().startswith("Keep none")


def test_a_million_rows_stay_under_8_mb():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(1_000_000, 3)), columns=[*"abc"])
    targets = pd.DataFrame({"x": X.a + X.c, "y": X.b})
    selection = Selector("linear", nested=False).fit(X, targets).selection_
    assert len(selection.to_html().encode()) < 8_000_000

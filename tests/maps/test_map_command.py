import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

HOSTILE = "<img src=x onerror=alert(1)></script>[bold]"


@pytest.fixture
def plant(tmp_path):
    flow, other, noise = np.random.default_rng(0).normal(size=(3, 400)).cumsum(axis=1)
    columns = {"flow": flow, HOSTILE: other, "spare": 2 * flow, "stuck": 1}
    columns |= {"$<b>x</b>$": noise[::-1], "level": flow + noise}
    pd.DataFrame(columns).to_csv(tmp_path / "plant.csv", index=False)
    return "plant.csv"


def test_map_writes_a_new_page_each_time_but_none_for_json(fewer_cli, plant):
    run = fewer_cli(
        "map", plant, "--target", "level", "--method", "angle", "--dimensions", 3, "--json"
    )
    result = json.loads(run.out)
    assert (np.shape(result["points"]), result["left_out"]) == ((4, 3), ["stuck"])
    for _ in range(2):
        assert "Misfit" in fewer_cli("map", plant).out
    assert sorted(p.name for p in Path().glob("*.html")) == ["fewer-map-1.html", "fewer-map-2.html"]


@pytest.mark.parametrize("saving", [{}, {"index": False}, {"index_label": "input"}])
def test_map_reads_a_saved_correlation_matrix(fewer_cli, saving):
    R = [[1, 0.8, 0.6, -0.1], [0.8, 1, 0.3, 0.3], [0.6, 0.3, 1, 0.5], [-0.1, 0.3, 0.5, 1]]
    pd.DataFrame(R, list("dbca"), list("dbca")).to_csv("R.csv", **saving)
    result = json.loads(fewer_cli("map", "R.csv", "--json").out)
    assert (result["names"], result["misfit"]) == (list("dbca"), pytest.approx(0.05971821))


def test_map_will_not_write_over_the_data(fewer_cli, plant):
    before = Path(plant).read_bytes()
    run = fewer_cli("map", plant, "--out", plant)
    assert (run.code, ".html" in run.err, Path(plant).read_bytes()) == (2, True, before)


def test_the_page_draws_offline_and_names_stay_text(fewer_cli, plant, open_page):
    fewer_cli("map", plant, "--out", "map.html")
    page = open_page("map.html")
    assert page.locator(".point").count() == 5
    assert "$<b>x</b>$" in page.locator(".textpoint").all_text_contents()
    assert HOSTILE in page.locator("td").all_text_contents()
    assert page.locator("img").count() == 0


def test_a_label_at_the_edge_of_a_phone_moves_inside(fewer_cli, open_page):
    names = ["inlet pressure", "outlet pressure"]
    readings = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=names)
    readings.to_csv("two.csv", index=False)
    fewer_cli("map", "two.csv", "--out", "map.html")
    assert open_page("map.html", 320).locator(".textpoint:visible").count() == 2

import json

import numpy as np
import pandas as pd
import pytest

HOSTILE = "<img src=x onerror=alert(1)></script>[bold]"


@pytest.fixture
def plant(tmp_path):
    flow, other, noise = np.random.default_rng(0).normal(size=(3, 400)).cumsum(axis=1)
    columns = {"flow": flow, HOSTILE: other, "spare": 2 * flow, "stuck": 1}
    columns |= {"$<b>x</b>$": noise[::-1], "level": np.roll(flow, 3) + noise / 4}
    pd.DataFrame(columns)[3:].to_csv(tmp_path / "plant.csv", index=False)
    return "plant.csv"


def test_screen_prints_json(fewer_cli, plant):
    run = fewer_cli("screen", plant, "--target", "level", "--json")
    result = json.loads(run.out, parse_constant=pytest.fail)
    assert [row["relevant"] for row in result["inputs"]] == [True, False, True, False, False]
    assert (result["inputs"][0]["name"], result["inputs"][0]["lag"]) == ("flow", 3)
    assert result["redundant"] == [["flow", "spare"]]
    assert "397 rows" in run.err


def test_screen_prints_a_table(fewer_cli, plant):
    out = fewer_cli("screen", plant, "--target", "level").out
    assert out.splitlines()[2].split()[1:4] == ["relevant", "0.001", "3"]
    assert HOSTILE in out
    assert "Near copies of each other: flow, spare." in out

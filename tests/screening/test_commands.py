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


def test_classes_from_folders_or_codes(fewer_cli):
    random, tables = np.random.default_rng(0), []
    for k in range(40):
        code, folder = k // 20, Path(["still", "moving"][k // 20])
        folder.mkdir(exist_ok=True)
        table = pd.DataFrame(random.normal(size=(30, 2)) + np.array([code, 0]), columns=["a", "b"])
        table.to_csv(folder / f"{k}.csv", index=False)
        tables.append(table.assign(run=k, state=code))
    pd.concat(tables).to_csv("all.csv", index=False)
    for options in (
        ("still", "moving", "--target-from", "folder"),
        ("all.csv", "--target", "state", "--recording", "run", "--classes"),
    ):
        inputs = json.loads(fewer_cli("screen", *options, "--json").out)["inputs"]
        assert [row["name"] for row in inputs if row["relevant"]] == ["a"]


def test_a_duration_as_the_longest_lag_and_a_refusal(fewer_cli, plant):
    table = pd.read_csv(plant)
    table.assign(time=pd.date_range("2024", periods=len(table), freq="min")).to_csv(
        plant, index=False
    )
    screen = "screen", plant, "--target", "level", "--json", "--max-lag"
    assert json.loads(fewer_cli(*screen, "5min").out)["inputs"][0]["lag"] == 3
    refused = fewer_cli(*screen, 1_000_000)
    assert (refused.code, "5,000" in refused.err) == (2, True)

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from column import answers, column, sensor

import fewer
from fewer.storage import locked

STORED = Path(__file__).parents[1] / "stored"
OPTIONS = ["--interval", 90, "--status", "--label-delay", 4]


def frame(*outputs):
    return pd.concat([pd.read_csv(io.StringIO(own.out)) for own in outputs], ignore_index=True)


def log(seed, rows=300, start="2025-03-01 22:00"):
    X, y = column(seed, rows, wander=1)
    X.insert(0, "time", pd.date_range(start, periods=rows, freq="min"))
    return X.assign(purity=y)


def plain(seed):
    return log(seed).drop(columns="time")


def lossy(seed):
    """Lost rows, and then a pause that starts a recording."""
    return log(seed).drop(index=[5, 40, 41, 42, 149, 150, *range(200, 230)])


def devices(seed):
    both = [log(seed + k, 150).assign(unit=name) for k, name in enumerate(["=north", "south"])]
    return pd.concat(both).sort_values("time", kind="stable")


def autumn(seed):
    """The clock goes back by an hour."""
    table = log(seed, start="2025-10-26 01:00")
    return table.assign(time=table.time.mask(table.index >= 120, table.time - pd.Timedelta("1h")))


def milliseconds(seed):
    return lossy(seed).assign(time=lambda table: 1_740_000_000_000 + 250 * table.index)


def long(seed):
    table = log(seed).assign(feed=lambda own: own.feed.map({"light": "on", "heavy": "off"}))
    table["feed"] = table.feed.where(table.feed != table.feed.shift())
    readings = table.drop(index=[30, 31, 32, 33]).melt("time", var_name="tag").dropna()
    return readings.sort_values("time", kind="stable")


@pytest.fixture
def model(tmp_path):
    sensor(wander=1).save(tmp_path / "model.json")
    return tmp_path / "model.json"


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (plain, ["--horizon", 2, "--keep", "purity"]),
        (lossy, []),
        (devices, ["--recording", "unit"]),
        (devices, []),
        (autumn, []),
        (milliseconds, []),
        (log, ["--step", "2min"]),
        (long, ["--long", "tag:value", "--step", "2min"]),
    ],
)
def test_a_pipe_and_a_resumed_state_agree_with_the_file(make, options, fewer_cli):
    make(0).to_csv("train.csv", index=False)
    train = ["train.csv", "--target", "purity", "--model", "dictionary", "--keep", "feed"]
    assert fewer_cli("select", *train, "--quick", "--out", "run", *options).code == 0
    table = make(5)
    table.to_csv("new.csv", index=False)
    whole = frame(fewer_cli("predict", "run", "new.csv", *OPTIONS))
    assert list(whole)[-4:] == ["purity", "purity_low", "purity_high", "status"]
    piped = fewer_cli("predict", "run", "-", *OPTIONS, stdin=table.to_csv(index=False))
    pd.testing.assert_frame_equal(frame(piped), whole)
    cut = np.argmax(table.time.to_numpy() == table.time.unique()[60]) if "time" in table else 60
    table[:cut].to_csv("first.csv", index=False)
    rest, resume = table[cut:].to_csv(index=False), ["--state", "state.json", *OPTIONS]
    first = fewer_cli("predict", "run", "-", *resume, stdin=Path("first.csv").read_text())
    pd.testing.assert_frame_equal(
        frame(first, fewer_cli("predict", "run", "-", *resume, stdin=rest)), whole
    )
    if "--step" not in options:
        Path("rest.csv").write_text(rest)
        os.remove("state.json")
        parts = [fewer_cli("predict", "run", own, *resume) for own in ("first.csv", "rest.csv")]
        pd.testing.assert_frame_equal(frame(*parts), whole)


def test_the_command_gives_pythons_numbers_and_shares_its_state(model, fewer_cli):
    table, loaded = plain(1), fewer.load(model)
    table["purity"] = table.purity.where(table.index % 5 == 0)
    table.to_csv("new.csv", index=False)
    printed = frame(fewer_cli("predict", model, "new.csv", *OPTIONS)).iloc[:, :3]
    np.testing.assert_allclose(
        printed, answers(loaded, table[loaded.selection_.kept], table.purity, 4)
    )
    live, expected = loaded.start(), loaded.predict(table)
    for t in range(100):
        live.step(table.iloc[t])
    live.save("state.json")
    ran = fewer_cli("predict", model, "-", "--state", "state.json", stdin=table[100:200].to_csv())
    np.testing.assert_allclose(frame(ran).purity, expected[100:200])
    assert loaded.start("state.json").step(table.iloc[200]).value == pytest.approx(expected[200])


def test_more_recordings_than_run_at_once_keep_their_states(model, fewer_cli):
    table = plain(1).assign(unit=np.arange(300) % 50)
    ran = fewer_cli("predict", model, "-", "--recording", "unit", stdin=table.to_csv(index=False))
    np.testing.assert_allclose(frame(ran).purity, fewer.load(model).predict(table, table.unit))


def test_a_bad_line_is_a_row_without_readings(model, fewer_cli):
    table = plain(1)[:20]
    lines = table.to_csv(index=False).splitlines()
    lines[6], lines[9] = "ets Jun 8 2016 rst cause:2", "inf,\0oops,1,,2"
    ran = fewer_cli(
        "predict", model, "-", stdin="\n".join([*lines[:12], "", "# note", *lines[12:]])
    )
    table.iloc[[5, 8]] = np.nan
    np.testing.assert_allclose(frame(ran).purity, fewer.load(model).predict(table))
    assert (ran.code, ran.err.count("Line 7"), ran.err.count("Line 10")) == (0, 1, 2)


def test_faults_are_summed_up_without_status(model, fewer_cli):
    table = plain(1)[:100].assign(heat=lambda own: own.heat.where(own.index < 47))
    table.to_csv("new.csv", index=False)
    for source in "new.csv", "-":
        ran = fewer_cli("predict", model, source, stdin=table.to_csv(index=False))
        assert list(frame(ran)) == ["purity"]
        assert "'heat' was silent on 50 rows" in ran.err
    assert "Row 51: silent: heat." in ran.err
    ran = fewer_cli("predict", model, "new.csv", "--status")
    assert (frame(ran).status[[49, 50]].tolist(), ran.err) == (["ok", "silent: heat"], "")


def test_refusals(model, fewer_cli):
    plain(1).drop(columns="purity").to_csv("new.csv", index=False)
    old = [STORED / "model-1.json", STORED / "model-1-input.csv"]
    assert fewer_cli("predict", *old, "--status").code == 0
    with locked("state.json"):
        for arguments, message in [
            ([*old, "--interval", 90], "Select again"),
            ([*old, "--label-delay", 2], "Select again"),
            ([model, "new.csv", "--interval", 0.9], "pass 90"),
            ([model, "new.csv", "--label-delay", 3], "'purity'"),
            ([model, "new.csv", "--label-delay", "1h"], "no times"),
            ([model, "-", "--long", "tag:value"], "needs --step"),
            ([model, "new.csv", "-"], "live feed"),
            ([model, "new.csv", "--state", "state.json"], "in use"),
            ([model, "new.csv", "--state", model], "not a fewer live state"),
        ]:
            ran = fewer_cli("predict", *arguments, stdin="time,tag,value\n1,flow,2\n")
            assert (ran.code, ran.out) == (2, "")
            assert message in ran.err


def test_each_line_is_answered_at_once_and_a_signal_saves_the_state(model, tmp_path):
    state, table = tmp_path / "state.json", plain(1)[:5]
    command = [sys.executable, "-m", "fewer", "predict", model, "-", "--state", state]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as feed:
        printed = []
        for line in table.to_csv(index=False).splitlines():
            print(line, file=feed.stdin, flush=True)
            printed.append(feed.stdout.readline())
        feed.terminate()
        assert feed.wait() == 143
    loaded = fewer.load(model)
    np.testing.assert_allclose([*map(float, printed[1:])], loaded.predict(table))
    assert loaded.start(state).rows == 5


def test_a_target_named_status_keeps_its_column(fewer_cli):
    table = pd.DataFrame({"a": np.random.default_rng(0).normal(size=100)})
    fewer.Selector("linear").fit(table, (2 * table.a).rename("status")).save("model.json")
    table.to_csv("new.csv", index=False)
    for source in "new.csv", "-":
        ran = fewer_cli("predict", "model.json", source, "--status", stdin="a\n1\n")
        assert ran.out.splitlines()[0] == "status,status_"


@pytest.mark.parametrize("version", [1])
def test_a_feeds_stored_state_carries_on(version, fewer_cli):
    """It was saved after 20 lines."""
    stored = (STORED / f"live-state-{version}-feed.json").read_text()
    assert json.loads(stored)["version"] == version
    Path("state.json").write_text(stored)
    header, *lines = (STORED / "model-2-input.csv").read_text().splitlines()
    command = ["predict", STORED / "model-3.json", "-", "--label-delay", 2]
    rest = fewer_cli(*command, "--state", "state.json", stdin="\n".join([header, *lines[20:]]))
    whole = fewer_cli(*command, stdin="\n".join([header, *lines]))
    np.testing.assert_allclose(frame(rest).level, frame(whole).level[20:], rtol=1e-5)

import io
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from planted import clear_cut, unrelated

import fewer

SELECT = "select", "train.csv", "--target", "y", "--recording", "run"


@pytest.fixture(autouse=True)
def files(fewer_cli):
    for seed, name in enumerate(["train.csv", "test.csv"]):
        X, y, run = clear_cut(seed)
        X.assign(run=run, y=y).to_csv(name, index=False)


def test_select_then_predict(fewer_cli):
    ran = fewer_cli(*SELECT, "--test", "test.csv")
    assert ran.out.startswith("Keep 2 of 5 inputs: a and c.\nExpected error on new data")
    assert "Selecting" in ran.err
    folder, test = Path("fewer-runs/001"), pd.read_csv("test.csv")
    assert {p.name for p in folder.iterdir()} == {"model.json", "result.json", "report.html"}
    test[["c", "run", "a"]].to_csv("new.csv", index=False)
    predicted = pd.read_csv(io.StringIO(fewer_cli("predict", folder, "new.csv").out))
    assert list(predicted) == ["run", "y"]
    np.testing.assert_allclose(predicted.y, fewer.load(folder).predict(test, test.run), atol=1e-6)
    error = np.sqrt(np.mean((predicted.y - test.y) ** 2))
    result = json.loads((folder / "result.json").read_text())
    assert result["test_target_errors"] == {"y": pytest.approx(error)}


def test_json_is_the_result_file_and_the_test_file_changes_no_choice(fewer_cli):
    options = *SELECT, "--json", "--quick", "--model", "linear"
    plain = json.loads(fewer_cli(*options).out)
    tested = json.loads(fewer_cli(*options, "--test", "test.csv").out)
    assert plain == json.loads(Path("fewer-runs/001/result.json").read_text())
    assert tested == json.loads(Path("fewer-runs/002/result.json").read_text())
    assert tested["test_error"] > 0
    assert {key for key in plain if plain[key] != tested[key]} == {
        "test_error",
        "test_target_errors",
    }


def test_a_quick_run_never_speaks_of_expected_error(fewer_cli):
    out = fewer_cli(*SELECT, "--quick", "--model", "dictionary").out
    assert "expected" not in out.lower()
    assert "tanh(c[t-1]" in out


def test_constraints_and_a_horizon_reach_the_search(fewer_cli):
    options = "--sensor", "box=a,B", "--cost", "box=3", "--keep", "e", "--budget", "4.5"
    result = json.loads(fewer_cli(*SELECT, *options, "--horizon", "1", "--quick", "--json").out)
    assert "e" in result["kept"]
    assert ("a" in result["kept"]) == ("b" in result["kept"])
    assert result["prices"] == {"box": 3, "c": 1, "d": 1, "e": 1, "y": 1}
    assert result["price"] <= 4.5
    assert len(fewer_cli("predict", "fewer-runs/001", "test.csv").out.splitlines()) == 601


def test_keeping_nothing_is_said_plainly(fewer_cli):
    X, y = unrelated(0, rows=600, columns=4)
    pd.DataFrame(X).add_prefix("u").assign(y=y).to_csv("drift.csv", index=False)
    out = fewer_cli("select", "drift.csv", "--target", "y", "--out", "run").out
    assert out.startswith("Keep none of the 4 inputs")
    assert "<h1>Keep none" in Path("run/report.html").read_text(encoding="utf-8")
    predicted = pd.read_csv(io.StringIO(fewer_cli("predict", "run", "drift.csv").out))
    np.testing.assert_allclose(predicted.y, np.full(600, y.mean()))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*SELECT, "--cost", "a"), "--cost COL=PRICE"),
        ((*SELECT, "--max-bytes", "lots"), "8KB"),
        ((*SELECT, "--test", "absent.csv"), "absent.csv"),
        ((*SELECT, "--out", "train.csv"), "train.csv"),
        ((*SELECT, "--jobs", "0"), "jobs"),
        ((*SELECT, "--seed", "-1"), "seed"),
        ((*SELECT, "--tabular", "--horizon", "2"), "horizon"),
        (("predict", "train.csv", "test.csv"), "not a fewer model"),
    ],
)
def test_bad_input_is_status_2_and_leaves_no_run(fewer_cli, arguments, message):
    ran = fewer_cli(*arguments)
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err
    assert not list(Path().glob("fewer-runs/*"))


def test_the_help_gives_every_option_a_purpose(fewer_cli):
    sections = fewer_cli("select", "--help").out.split("\n\n")
    assert sections[2].startswith("Examples:\n  fewer select ")
    assert sections[3].startswith("What to predict:\n  FILE...")
    assert re.findall(r"^  (--[\w-]+)", sections[-1], re.MULTILINE) == ["--help"]


def test_escape_characters_in_names_and_labels_stay_text(fewer_cli):
    table = pd.read_csv("train.csv").rename(columns={"y": "y\x1b[2J"})
    table.assign(run=table.run.astype(str) + "\x9b1m").to_csv("train.csv", index=False)
    options = "--target", "y\x1b[2J", "--recording", "run", "--model", "linear", "--quick"
    fewer_cli("select", "train.csv", *options, "--out", "run")
    header, first, *_ = fewer_cli("predict", "run", "train.csv").out.splitlines()
    assert (header, r"\x9b1m," in first) == (r"run,y\x1b[2J", True)


def in_a_process(*arguments):
    """What it prints where the locale isn't UTF-8, and the modules that it imports."""
    command = [sys.executable, "-X", "importtime", "-m", "fewer", *map(str, arguments)]
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    ran = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, env=env)
    return ran.stdout, {line.split("|")[-1].strip() for line in ran.stderr.splitlines()}


def test_the_help_imports_no_numerical_library():
    assert not in_a_process("--help")[1] & {"numpy", "pandas", "numba", "scipy", "sklearn"}


def test_select_writes_utf_8_and_imports_only_what_it_needs():
    pd.read_csv("train.csv").rename(columns={"a": "ΔT °C"}).to_csv("train.csv", index=False)
    out, imported = in_a_process(*SELECT, "--quick")
    assert out.startswith("Keep 2 of 5 inputs: ΔT °C and c.")
    assert not imported & {"sklearn", "plotly", "scipy.stats"}


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_saves_the_best_so_far_but_replaces_no_model(fewer_cli):
    saved = "run/unfinished"
    Path("run").mkdir()
    Path("run/model.json").write_text("earlier")
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 24))).add_prefix("u")
    table.assign(y=table.u0 + table.u1).to_csv("wide.csv", index=False)
    options = "wide.csv", "--target", "y", "--search", "backward", "--out", "run"
    command = [sys.executable, "-m", "fewer", "select", *options]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:  # fmt: skip
        next(line for line in process.stderr if "trainings" in line)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    assert process.returncode == 130
    assert "Unfinished" in out
    assert "Traceback" not in err
    assert json.loads(Path(saved, "result.json").read_text())["finished"] is False
    predicted = fewer_cli("predict", saved, "wide.csv")
    assert (predicted.code, "interrupted" in predicted.err) == (0, True)
    assert Path("run/model.json").read_text() == "earlier"

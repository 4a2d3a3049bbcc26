import errno
import json
import os
import signal
from pathlib import Path

import pytest
from planted import clear_cut

from fewer import InputError
from fewer.cli.run_folder import FILES, run_folder

SELECT = "select", "train.csv", "--target", "y", "--model", "linear", "--quick", "--out"


@pytest.fixture(autouse=True)
def train(fewer_cli):
    X, y, _ = clear_cut()
    X.assign(y=y).to_csv("train.csv", index=False)


def save(folder, text, finished=True):
    with folder.saving(finished) as draft:
        for name in FILES:
            (draft / name).write_text(text)


def held(folder="run"):
    return {path.name: path.read_text() for path in Path(folder).iterdir() if path.is_file()}


@pytest.fixture
def earlier(train):
    with run_folder(Path("run")) as folder:
        save(folder, "old")
    return held()


@pytest.mark.parametrize("out", ["train.csv/run", "taken"])
def test_a_folder_that_cannot_be_written_costs_no_search(fewer_cli, out):
    Path("taken/report.html").mkdir(parents=True)
    ran = fewer_cli(*SELECT, out)
    assert (ran.code, "--out" in ran.err, "Selecting" in ran.err) == (2, True, False)


def test_a_disk_that_fills_keeps_the_old_run_and_the_answer(fewer_cli, earlier):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))  # too small for the report
    try:
        ran = fewer_cli(*SELECT, "run", "--json")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "a" in json.loads(ran.out)["kept"]
    assert (ran.code, "Nothing was saved in run" in ran.err) == (2, True)
    assert (held(), len(os.listdir("run"))) == (earlier, 3)


@pytest.mark.parametrize("failing", [None, 0, 1, 2])
def test_no_step_mixes_two_runs_and_a_refused_one_is_undone(earlier, monkeypatch, failing):
    seen, replace = [], Path.replace

    def watched(source, target):
        seen.append(held())
        if len(seen) - 1 == failing:
            raise PermissionError(errno.EACCES, "In use by another program")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", watched)
    with run_folder(Path("run")) as folder:
        if failing is None:
            save(folder, "new")
        else:
            with pytest.raises(InputError, match="In use"):
                save(folder, "new")
    assert held() == (dict.fromkeys(FILES, "new") if failing is None else earlier)
    assert os.path.exists("run/earlier-1") == (failing is None)
    assert all("model.json" in state and len({*state.values()}) == 1 for state in seen)


def test_every_earlier_run_is_kept_whole_and_named(earlier, capsys):
    for text in "second", "third":
        with run_folder(Path("run")) as folder:
            save(folder, text)
    assert [held(path) for path in ("run/earlier-1", folder.earlier, "run")] == [
        dict.fromkeys(FILES, text) for text in ("old", "second", "third")
    ]
    assert str(Path("run/earlier-2")) in capsys.readouterr().err


def test_a_run_that_ends_empty_handed_takes_nothing_from_one_that_shares_its_folder():
    first = run_folder(Path("run"))
    first.__enter__()
    with run_folder(Path("run")) as second:
        first.__exit__(None, None, None)
        save(second, "second")
    assert held() == dict.fromkeys(FILES, "second")


def test_an_unfinished_run_steps_aside_for_one_that_finished_meanwhile():
    with run_folder(Path("run")) as first, run_folder(Path("run")) as second:
        save(second, "whole")
        save(first, "part", finished=False)
    assert (held()["model.json"], held(first.path)["model.json"]) == ("whole", "part")


def test_neither_ctrl_c_nor_a_killed_run_stops_the_saving(earlier, monkeypatch):
    monkeypatch.setattr("fewer.cli.run_folder._LONGEST_TURN", 0.05)
    Path("run/.saving").mkdir()
    Path("run/model.json").chmod(0o600)
    mode = Path("run/model.json").stat().st_mode
    with run_folder(Path("run")) as folder, folder.saving(True) as draft:
        signal.raise_signal(signal.SIGINT)
        for name in FILES:
            (draft / name).write_text("new")
    assert (held()["model.json"], sorted(os.listdir("run"))) == (
        "new",
        ["earlier-1", *sorted(FILES)],
    )
    assert Path("run/model.json").stat().st_mode == mode

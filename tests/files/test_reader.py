"""Columns' types and roles, several files, and new files for a model."""

import json
import subprocess
import sys
from typing import Any

import numpy as np
import pandas as pd
import pytest
import typer
from new_files import read_like
from typer.testing import CliRunner

from fewer.cli.reading import Files, Targets, with_reading_options
from fewer.errors import InputError
from fewer.files import read


def test_text_is_a_category_or_is_set_aside_by_name(tank, save):
    frame = tank.assign(
        mode=["None", "eco"] * 100,
        doors=["2", "3", "4", "5more"] * 50,
        on=[True, False] * 100,
        id=[f"r{i}" for i in range(200)],
        dead=np.nan,
        checked="2020-01-31",
    )
    table = read(save(frame), "level", ignore="TILT")
    assert list(table.X) == ["flow", "Temp °C", "mode", "doors", "on", "dead"]
    assert table.X.iloc[0, 2:5].tolist() == ["None", "2", 1.0]
    assert table.summary() == (
        "Read 200 rows in 1 recording, with 6 inputs; time from 'time'; "
        "categories in 'mode' and 'doors'; set aside 'tilt' (ignored), 'checked' (dates), "
        "'id' (text with 200 different values)."
    )
    assert [table.resolve(name) for name in ("temp°c", "other")] == ["Temp °C", "other"]


def test_a_stray_in_a_switch_does_not_make_it_a_category(tank, save):
    path = save(tank.assign(valve=[0, 1] * 99 + ["ERR", 1]))
    with pytest.raises(InputError, match="line 200"):
        read(path, "level")
    assert read(path, "level", missing="err").X.valve.isna().sum() == 1


def test_the_decimal_mark_is_asked_for_when_nothing_settles_it(save):
    unsure = save("a;y\n1,234;5\n987;6\n")
    with pytest.raises(InputError, match=r"line 2.*'1,234'.*--decimal"):
        read(unsure, "y")
    assert read(unsure, "y", decimal=".").X.a[0] == 1234
    assert read(save("a;y\n1.234;5,5\n987;6\n"), "y").X.a[0] == 1234
    assert read(save("a\ty\n1.234\t5\n"), "y").X.a[0] == 1.234
    german, english = (read(save(t), "y").reading for t in ("a;y\n1,5;2\n", "a,y\n1.5,2\n"))
    assert read_like(unsure, german, ["a"]).X.a[0] == 1.234
    assert read_like(save("a,b\n1.234,1\n"), german, ["a"]).X.a[0] == 1.234
    assert read_like(save("a\n1.234\n"), english, ["a"]).X.a[0] == 1.234
    with pytest.raises(InputError, match="--decimal"):
        read_like(unsure, english, ["a"])


@pytest.mark.parametrize(
    ("value", "columns"),
    [
        (-999, ["flow", "tilt"]),
        (-200, ["tilt", "level"]),
        (6553.5, ["flow", "tilt"]),
        (-9999, ["flow"]),
    ],
)
def test_a_placeholder_is_never_learned_from(value, columns, tank, save):
    tank.loc[[40, 41], columns] = value
    path = save(tank)
    with pytest.raises(InputError, match=f"line 42: {value} .*--missing {value}"):
        read(path, "level")
    table = read(path, "level", missing=value)
    assert table.X[columns[0]].isna().sum() == 2
    assert read_like(path, table.reading, columns).X.isna().sum().sum() == 2 * len(columns)
    assert read(path, "level", missing="none").X[columns[0]][40] == value


def test_a_positive_signal_strength_is_a_placeholder(tank, save):
    for name in "ab":
        tank[name] = np.random.default_rng(ord(name)).choice([100, *range(-100, -20)], 200)
    with pytest.raises(InputError, match="--missing 100"):
        read(save(tank), "level")


def test_floors_zeros_and_spikes_are_readings(tank, save):
    rng = np.random.default_rng(0)
    for name in "ab":
        tank[f"rssi {name}"] = rng.normal(-85, 9, 200).round().clip(-99)
        tank[f"pump {name}"] = np.where(rng.random(200) < 0.2, 0, rng.normal(1500, 5, 200))
        tank[f"valve {name}"] = rng.choice([0, 255], 200)
        tank[f"open {name}"] = np.where(rng.random(200) < 0.2, 100, rng.random(200).round(2))
    tank.loc[9, "flow"] = 1e6
    frame = tank.assign(copy=tank.flow)
    assert read(save(frame), "level").X.equals(frame.drop(columns=["time", "level"]).astype(float))


def test_new_data_may_hold_spikes_but_no_placeholder(tank, save):
    tank.loc[9, ["flow", "tilt"]] = 1e6
    assert read_like(save(tank), None, ["flow", "tilt"]).X.flow[9] == 1e6
    with pytest.raises(InputError, match="--missing -999"):
        read_like(save("flow,tilt\n-999,-999\n"), None, ["flow", "tilt"])


def test_several_files_are_matched_by_name(tank, save):
    first, second = save(tank[:80]), tank[80:].iloc[:, ::-1].rename(columns=str.upper)
    table = read([first, save(second.to_csv(sep=";", decimal=","))], ["level"])
    assert table.X.equals(tank[["flow", "Temp °C", "tilt"]])
    assert np.bincount(table.groups).tolist() == [80, 120]
    lacking = save(second.drop(columns="TILT"), "b.csv")
    with pytest.raises(InputError, match=r"b\.csv has no column 'tilt'"):
        read([first, lacking], "level")
    assert list(read([first, lacking], "level", ignore="tilt").X) == ["flow", "Temp °C"]
    with pytest.raises(InputError, match="Did you mean 'tilt'"):
        read(first, "level", ignore="tlit")


def test_the_reading_is_a_stable_stored_format(save):
    content = "run;day;a;y\n1;13.01.2025;-200;1,5\n1;14.01.2025;2;3\n"
    stored = (
        '{"date_format": "%d/%m/%Y", "decimal": ",", "missing": ["-200"], "recording": "run", '
        '"separator": ";", "time": "day", "usual_step": 86400.0}'
    )
    reading = read(save(content), "y", recording="run", missing=-200).reading
    assert json.dumps(reading, sort_keys=True, allow_nan=False) == stored
    new = read_like(save("a;day;run\n-200;02/01/2025;1\n1,250;03/01/2025;1\n"), reading, ["a"])
    assert new.X.a.fillna(0).tolist() == [0, 1.25]


def test_new_files_need_only_the_models_columns(tank, save):
    reading = read(save(tank), "level").reading
    messy = save("junk,FLOW,junk,kind\n1,5,inf,1\nsee log,6,-999,2\n")
    table = read_like(messy, reading, ["kind", "flow"], categories=["kind"])
    assert table.X.to_dict("list") == {"kind": ["1", "2"], "flow": [5, 6]}
    assert read_like(messy, reading, []).X.shape == (2, 0)
    with pytest.raises(InputError, match="no column 'tilt'"):
        read_like(messy, reading, ["flow", "tilt"])
    with pytest.raises(InputError, match="no column 'T'"):
        read_like(save("t,a\n1,2\n"), None, ["t", "T"])


@pytest.mark.parametrize("inputs", [["flow"], ["Temp °C"], ["flow", "tilt"]])
@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ","}])
def test_a_row_in_which_no_input_was_heard_is_still_answered(inputs, dialect, tank, save):
    kept = tank[inputs].copy()
    kept.iloc[[0, 7, 199]] = np.nan
    table = read_like(save(kept.to_csv(index=False, **dialect)), {"time": "time"}, inputs)
    pd.testing.assert_frame_equal(table.X, kept)


def test_the_usual_step_comes_from_training(tank, save, caplog):
    reading = read(save(tank), "level").reading
    assert read_like(save(tank.iloc[[0, 50]]), reading, ["flow"]).groups.tolist() == [0, 1]
    assert not read_like(save(tank[::15]), reading, ["flow"]).groups.any()
    assert "150min, but it is 10min in training" in caplog.text


def test_a_model_of_headerless_files_reads_them_with_or_without_one(save):
    reading = read(save("1,2,3\n4,5,6\n"), "y", columns="a,b,y").reading
    for content in "7,8,9\n", "b\n8\n", "y,b,note\n9,8,x\n":
        assert read_like(save(content), reading, ["b"]).X.b.tolist() == [8]
    with pytest.raises(InputError, match="--columns"):
        read_like(save("7,8\n"), reading, ["b"])


def test_a_command_gets_only_the_options_given():
    app, seen = typer.Typer(), []

    @app.command()
    @with_reading_options
    def command(files: Files, targets: Targets, reading: dict[str, Any]):
        seen.append((len(files), targets, reading))

    CliRunner().invoke(app, "a b --target y --missing -200 --date-format %d --tabular")
    assert seen == [(2, ["y"], {"missing": ["-200"], "tabular": True, "date_format": "%d"})]


def test_reading_imports_nothing_slow():
    slow = "{'sklearn', 'scipy', 'numba', 'openpyxl'}"
    code = f"import sys, fewer.files; assert not {slow} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_shared_savings(shared):
    clean = read(shared / "inputs/clean.csv", "level")
    for path in (shared / "inputs/same").iterdir():
        table = read(path, "level")
        assert table.X.equals(clean.X), path
        assert table.y.equals(clean.y), path
    for path in (shared / "inputs/ask").iterdir():
        with pytest.raises(InputError, match=path.name):
            read(path, "level")


HALL = {
    "columns": "t,rx,tag,rssi,x,y,z,r1,r2,r3,r4,r5,r6,r7,r8,r9",
    "time": "t",
    "long": "rx:rssi",
    "step": 0.5,
}


@pytest.mark.parametrize(
    ("pattern", "targets", "options", "shape", "recordings"),
    [
        ("AirQualityUCI.csv", "CO(GT)", {"missing": -200}, (9357, 12), 1),
        ("debutanizer_data.txt", "y", {"columns": "u1,u2,u3,u4,u5,u6,u7,y"}, (2394, 7), 1),
        ("ble-flat/cal*", ["x", "y"], {"time": "ts", "ignore": "heading"}, (4126, 6), 4),
        ("ble-hall/*", ["x", "y"], HALL, (1396, 12), 9),
        ("Hitters.csv", "Salary", {"tabular": True}, (322, 19), 1),
    ],
)  # fmt: skip
def test_files_as_published(pattern, targets, options, shape, recordings, shared):
    table = read(sorted((shared / "data/raw").glob(pattern)), targets, **options)
    assert (table.X.shape, table.groups.max() + 1) == (shape, recordings)


@pytest.mark.parametrize(
    ("names", "twin"),
    [
        ("counter clock-seconds", "logs/drift.csv"),
        ("split-date midnight", "logs/late.csv"),
        ("lost-rows.", "logs/lost-rows-as-gaps.csv"),
        ("serial-arrow serial-labels serial-reboot cut-last nul-padded messages", "clean.csv"),
    ],
)
def test_the_shared_logs(names, twin, shared):
    expected = read(shared / "inputs" / twin, "level")
    for name in names.split():
        [path] = (shared / "inputs/logs").glob(name + "*")
        table = read(path, "level")
        assert np.array_equal(table.X, expected.X, equal_nan=True), path
        assert table.y.equals(expected.y), path

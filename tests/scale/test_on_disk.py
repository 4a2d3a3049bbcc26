"""Files that are read in blocks, against the same files read whole."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from long_data import long_table, timed, write

import fewer
from fewer.files import blocks
from fewer.files.request import Request
from fewer.scale.archive import Archive, open_files
from fewer.scale.sampling import read_sample
from fewer.scale.survey import survey
from fewer.workers.parallel import start_workers


def opened(path, **options):
    return open_files([path], Request.to_train("y", **options))


def with_a_pause(table):
    table = timed(table).assign(mode=np.where(table.index > 9000, "late", 'a "b",\nc'))
    return table.drop(index=[*range(5000, 5100), 700, 701])


def two_devices(table):
    return timed(table).assign(
        device=["p", "q"] * (len(table) // 2), time=lambda t: t.time.dt.floor("2s")
    )


def with_a_late_remark(table):
    return table.assign(alarm=np.where(table.index == 11_000, "hot", None))


@pytest.mark.parametrize(
    ("change", "files", "suffix"),
    [
        (with_a_pause, 1, "parquet"),
        (with_a_pause, 1, "csv"),
        (two_devices, 2, "parquet"),
        (with_a_late_remark, 30, "csv"),
        (lambda table: table.mask(np.arange(60_000).reshape(-1, 5) % 35 < 5), 2, "parquet"),
        (lambda table: table.assign(age=table.index % 2000), 6, "csv.gz"),
    ],
)
def test_blocks_hold_what_the_whole_files_do(tmp_path, change, files, suffix):
    folder = write(change(long_table(12_000)), tmp_path / "logs", files, suffix)
    whole, archive = fewer.read(folder, "y"), opened(folder)
    with start_workers(1) as workers:
        windows = survey(archive.blocks, 256, False, workers).windows
        rows = read_sample(archive.blocks, windows, workers)
    assert len(archive.blocks.each) > 3
    assert rows.inputs.names == list(whole.X)
    np.testing.assert_array_equal(rows.clock.starts, whole.clock.starts)
    np.testing.assert_array_equal(rows.clock.source, whole.clock.source)
    np.testing.assert_array_equal(rows.targets.numbers, whole.y)
    for name, column in zip(rows.inputs.names, rows.inputs.numbers.T, strict=True):
        cells = pd.Series(column, dtype=object)
        if texts := rows.inputs.labels.get(name):
            cells = cells.map(dict(enumerate(texts)))
        expected = whole.X[name].astype(object)
        assert cells.astype(object).fillna(-99).tolist() == expected.fillna(-99).tolist()


def test_a_message_names_the_line_of_the_whole_file(tmp_path):
    path = write(long_table(12_000), tmp_path / "logs", 1, "csv") / "day0.csv"
    lines = path.read_text().splitlines()
    lines[9000] = "1,2"
    path.write_text("\n".join(["A title", *lines]))
    with pytest.raises(fewer.InputError, match="line 9002 was cut short"):
        fewer.Selector("linear").fit_files(path, "y")


def test_a_file_that_needs_a_sort_is_read_whole(tmp_path):
    table = timed(long_table(12_000))
    found = opened(write(table.sample(frac=1, random_state=0), tmp_path / "shuffled", 1))
    assert not isinstance(found, Archive)
    np.testing.assert_array_equal(found.X.a, table.a)


def daily_files_and_a_lab(table, folder):
    write(table.drop(columns="y"), folder, 6)
    table[["time", "y"]][3000::10].to_parquet(folder / "lab.parquet")
    return {}


def a_file_for_each_sensor(table, folder, **options):
    folder.mkdir()
    for k, name in enumerate("abcdy"):
        own = table[["time", name]].drop(index=range(5000, 5100))[:: 1 + k % 3]
        own.to_csv(folder / f"{name}.csv", index=False, date_format="%d/%m/%Y %H:%M:%S")
    return options


def a_folder_for_each_run(table, folder):
    for run, rows in table.assign(time=table.index % 1000 / 10).groupby(table.index // 1000):
        (own := folder / str(run)).mkdir(parents=True)
        rows[["time", "a", "b"]].to_csv(own / "motion.csv", index=False)
        rows[["time", "c", "d", "y"]][::2].to_csv(own / "heat.csv", index=False)
    return {}


def a_long_log(table, folder, suffix="csv"):
    late = table.assign(d=table.d.where(table.index > 11_000), y=table.y.where(table.index > 2000))
    write(late.melt("time").dropna().sort_values("time", kind="stable"), folder, 1, suffix)
    return {"long": "variable:value", "step": "2s"}


def one_file_on_a_grid(table, folder):
    write(two_devices(table.drop(columns="time")), folder, 1, "csv")
    return {"step": "6s"}


@pytest.mark.parametrize(
    "lay_out",
    [
        daily_files_and_a_lab,
        a_file_for_each_sensor,
        partial(a_file_for_each_sensor, step="5s"),
        a_folder_for_each_run,
        a_long_log,
        partial(a_long_log, suffix="parquet"),
        one_file_on_a_grid,
    ],
)
def test_periods_hold_what_the_whole_files_do(tmp_path, lay_out):
    options = lay_out(timed(long_table(12_000)), folder := tmp_path / "logs")
    whole, archive = fewer.read(folder, "y", **options), opened(folder, **options)
    with start_workers(1) as workers:
        windows = survey(archive.blocks, 256, False, workers).windows
        rows = read_sample(archive.blocks, windows, workers)
    assert len(archive.blocks.each) > 3
    np.testing.assert_array_equal(rows.clock.seconds, whole.seconds)
    np.testing.assert_array_equal(rows.clock.starts, whole.clock.starts)
    np.testing.assert_allclose(rows.targets.numbers, whole.y)
    found = pd.DataFrame(rows.inputs.numbers, columns=rows.inputs.names)
    np.testing.assert_allclose(found[[*"abcd"]], whole.X[[*"abcd"]])


@pytest.mark.parametrize(
    ("start", "zone"), [("2024-10-23", None), ("2024-03-27", None), ("2024-10-23", "Europe/Rome")]
)
def test_periods_neither_lose_nor_repeat_the_hour_of_a_clock_change(tmp_path, start, zone):
    times = pd.date_range(start, periods=12_000, freq="min", tz="Europe/Rome").tz_localize(None)
    folder = write(long_table(12_000).assign(time=times), tmp_path / "logs", 1, "csv")
    options = {"step": "6min", "zone": zone}
    whole, archive = fewer.read(folder, "y", **options), opened(folder, **options)
    with start_workers(1) as workers:
        windows = survey(archive.blocks, 256, False, workers).windows
        rows = read_sample(archive.blocks, windows, workers)
    np.testing.assert_allclose(rows.targets.numbers, whole.y)
    np.testing.assert_array_equal(rows.clock.starts, whole.clock.starts)


def a_sensor_that_ends_early(table, folder):
    write(table[["time", "a", "b", "y"]], folder, 1, "csv")
    for name, rows in ("c", 12_000), ("d", 3000):
        own = table[["time", name]][:rows].rename(columns={name: "value"})
        own.to_csv(folder / f"{name}.csv", index=False)
    return {}


def a_setpoint_logged_on_change(table, folder, changes=12):
    changed = np.random.default_rng(0).random(len(table)) < changes / len(table)
    return a_long_log(table.assign(c=table.c.where(changed)), folder)


@pytest.mark.parametrize(
    "lay_out",
    [
        a_sensor_that_ends_early,
        a_setpoint_logged_on_change,
        partial(a_setpoint_logged_on_change, changes=400),
    ],
)
def test_files_whose_periods_cannot_stand_alone_are_read_whole(tmp_path, lay_out):
    options = lay_out(timed(long_table(12_000)), tmp_path / "logs")
    assert not isinstance(opened(tmp_path / "logs", **options), Archive)


def test_a_selection_on_periods_gives_a_model_for_such_files(tmp_path):
    options = a_long_log(timed(long_table()), tmp_path / "logs")
    selector = fewer.Selector("linear").fit_files(tmp_path / "logs", "y", **options)
    assert (selector.selection_.kept, selector.selection_.rows) == (["a", "b"], 12_000)
    assert selector.evaluate_files(tmp_path / "logs") < 1.1 * selector.selection_.expected_error


def test_recordings_with_one_class_each_are_sampled_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("fewer.scale.sampling._MOST_CELLS", 60_000)
    table = long_table().drop(columns="y").assign(run=lambda t: t.index // 120)
    kinds = np.where(table.run % 50 == 0, "rare", np.where(table.run % 2, "up", "down"))
    shift = pd.Series(kinds).map({"rare": 6, "up": 3, "down": 0})
    write(table.assign(c=table.c + shift, kind=kinds), tmp_path / "logs", 7)
    selector = fewer.ClassSelector("linear", per_recording=True)
    result = selector.fit_files(tmp_path / "logs", "kind", recording="run").selection_
    assert (result.kept, result.rows, len(result.classes)) == (["c"], 24_000, 3)
    assert "of 24,000 rows" in result.notes[0]
    assert 60 < np.sum(result.confusion) < 100


def test_a_file_with_another_column_is_named(tmp_path):
    folder = write(long_table(), tmp_path / "logs", 12)
    long_table(2000).rename(columns={"c": "C2"}).to_parquet(folder / "day7.parquet")
    with pytest.raises(fewer.InputError, match="has no column"):
        opened(folder)


def test_the_commands_go_file_by_file_with_the_same_figures(fewer_cli, tmp_path, monkeypatch):
    train = write(timed(long_table()), tmp_path / "train", 6)
    new = long_table(6000, seed=1)
    test = write(timed(new.assign(y=new.y.where(new.index >= 2000))), tmp_path / "test", 3, "csv")
    options = "--target", "y", "--model", "linear", "--test", test, "--json", "--out", "run"
    run = fewer_cli("select", train, *options)
    result = json.loads(run.out)
    assert "Found about 24,000 rows in 6 files, with 4 inputs" in run.err
    assert (result["kept"], result["rows"], result["recordings"]) == (["a", "b"], 24_000, 6)

    def outputs():
        figures = json.loads(fewer_cli("evaluate", "run", test, "--json", "--out", "e.html").out)
        return fewer_cli("predict", "run", test).out, figures

    assert len(list(blocks.read_in_batches(test, Request.like(None, ["a"])))) == 3
    lines, figures = outputs()
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 10**9)
    whole_lines, whole = outputs()
    assert (lines == whole_lines, figures["recordings"]) == (True, whole["recordings"])
    for key in "error", "target_errors", "bias", "coverage", "rows", "labels":
        assert figures[key] == pytest.approx(whole[key])
    assert result["test_error"] == pytest.approx(whole["error"])
    assert fewer.load("run").evaluate_files(test) == pytest.approx(whole["error"])


def test_classes_may_come_from_the_names_of_folders(tmp_path):
    for i, name in enumerate(["calm", "rough"]):
        table = long_table(12_000, seed=i).drop(columns="y")
        write(table.assign(c=table.c + 5 * i), tmp_path / name, 6)
    selector = fewer.ClassSelector("linear").fit_files(tmp_path, target_from="folder")
    result = selector.selection_
    assert (result.kept, result.classes, result.recordings) == (["c"], ["calm", "rough"], 12)
    assert np.sum(result.confusion) == 24_000

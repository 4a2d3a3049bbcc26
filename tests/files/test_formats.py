"""Files as engineers' tools write them, against the table that was written."""

import io
import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from long_data import long_table, shrink, timed

from fewer import InputError
from fewer.files import read, read_like
from fewer.files.blocks import read_in_batches
from fewer.files.formats import opening
from fewer.files.request import Request
from fewer.scale.archive import open_files

INPUTS = ["flow", "Temp °C", "tilt"]


def assert_holds(table, frame, inputs=INPUTS, step=600):
    """One recording, in the frame's order."""
    assert (sorted(table.X), table.step, table.groups.max()) == (sorted(inputs), step, 0)
    for name, column in table.X.join(table.y).items():
        assert column.tolist() == frame[name].tolist()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            is_frame = isinstance(content, pd.DataFrame)
            archive.writestr(name, content.to_csv(index=False) if is_frame else content)
    return buffer.getvalue()


def with_modes(frame):
    return frame.assign(mode=np.array(["idle", "full load", "a/b"])[np.arange(len(frame)) // 7 % 3])


TIMES = {
    "timestamps": lambda t: {"time": t},
    "offset": lambda t: {"time": t.dt.tz_localize("+05:30")},
    "text": lambda t: {"time": t.astype(str)},
    "unix": lambda t: {"time": (t - pd.Timestamp(0)) // pd.Timedelta("1ms")},
    "durations": lambda t: {"since": t - t[0]},
    "stopwatch": lambda t: {"t_ms": (t - t[0]) // pd.Timedelta("1ms")},
    "date-and-time": lambda t: {"clock": t.dt.time, "date": t.dt.date},
    "two-dates": lambda t: {"loaded": t.max(), "time": t},
    "calendar": lambda t: {p: getattr(t.dt, p) for p in ("year", "month", "day", "hour", "minute")},
}


@pytest.mark.parametrize("time", TIMES.values(), ids=TIMES)
def test_a_partitioned_dataset_is_read_as_the_one_file_would_be(time, tank, tmp_path):
    frame = with_modes(tank).drop(columns="time").assign(**time(tank.time))
    frame.to_parquet(tmp_path / "one.parquet")
    frame.to_parquet(tmp_path / "parts", partition_cols=["mode"])
    one, parts = (read(tmp_path / name, "level") for name in ("one.parquet", "parts"))
    assert {*INPUTS, "mode"} <= {*one.X}
    assert_holds(parts, frame, list(one.X))
    new = read_like(tmp_path / "parts", parts.reading, ["flow", "mode"], categories=["mode"])
    assert new.labels.equals(one.labels)
    assert new.X.equals(one.X[["flow", "mode"]])


def test_what_spark_leaves_in_a_folder_is_no_data(tank, tmp_path):
    (tmp_path / "_temporary").mkdir()
    tank.to_parquet(tmp_path / "_temporary" / "part-00001.parquet")
    pd.DataFrame().to_parquet(tmp_path / "part-00000-c000.snappy.parquet")
    for i in 1, 2:  # as after a shuffle
        tank[i - 1 :: 2].to_parquet(tmp_path / f"part-0000{i}-c000.snappy.parquet", index=False)
    for name in "_SUCCESS", ".part-00001.crc", "part-00003.parquet":
        (tmp_path / name).touch()
    assert not read(tmp_path, "level").notes
    tank.to_csv(tmp_path / "_old.csv")
    assert_holds(table := read(tmp_path, "level"), tank)
    assert "'_old.csv'" in table.notes[0]
    (tmp_path / "part-00003.parquet").write_bytes(b"PAR1\0")
    with pytest.raises(InputError, match=r"damaged.*part-00003"):
        read(tmp_path, "level")


@pytest.mark.parametrize("column", ["run", "batch"])
def test_runs_on_their_own_stopwatches_are_not_mixed(column, tank, tmp_path):
    frame = tank.assign(time=np.arange(200) % 100, run=np.repeat(["01", "02"], 100))
    frame.assign(batch=frame.index // 130).to_parquet(tmp_path, partition_cols=[column])
    table = read(tmp_path, "level")
    assert table.groups.tolist() == [0] * 100 + [1] * 100
    assert table.X.flow.tolist() == tank.flow.tolist()


def test_a_dataset_is_joined_with_a_file_beside_it_also_in_a_zip(tank, tmp_path, save):
    folder, frame = tmp_path / "logs", with_modes(tank)
    frame.drop(columns="level").to_parquet(folder, partition_cols=["mode"])
    tank[["time", "level"]].to_csv(folder / "lab.csv", index=False)
    files = {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*.*")}
    for path in folder, save(zipped(files), "logs.zip"):
        assert_holds(read(path, "level"), frame, [*INPUTS, "mode"])


@pytest.mark.parametrize(
    ("change", "options"),
    [(timed, {}), (timed, {"step": "7s"}), (lambda table: table, {})],
    ids=["timed", "on-a-grid", "without-time"],
)
def test_a_large_dataset_is_read_in_stretches(change, options, tmp_path, monkeypatch):
    shrink(monkeypatch)
    with_modes(change(long_table(16_000))).to_parquet(tmp_path, partition_cols=["mode"])
    whole = read(tmp_path, "y", **options)
    blocks = open_files([tmp_path], Request.to_train("y", **options), jobs=1).blocks.each
    assert [block.follows for block in blocks] == [False] + [True] * max(len(blocks) - 1, 4)
    pieces = [block.read(["a"]).rows.inputs.numbers[:, 0] for block in blocks]
    np.testing.assert_allclose(np.concatenate(pieces), whole.X.a)
    batches = list(read_in_batches(tmp_path, whole.reading, ["a", "b", "c"]))
    assert len(batches) == 2
    np.testing.assert_allclose(np.concatenate([table.X.a for table in batches]), whole.X.a)


def test_links_are_followed_but_give_no_file_twice(tank, tmp_path):
    for name, rows in ("logs/day1", tank[:100]), ("elsewhere", tank[100:]):
        (tmp_path / name).mkdir(parents=True)
        rows.to_csv(tmp_path / name / "log.csv", index=False)
    links = {"day2": "../elsewhere", "current": "day1", "day1/loop": "..", "up": "..", "lost": "x"}
    for name, target in links.items():
        (tmp_path / "logs" / name).symlink_to(target)
    table = read(tmp_path / "logs", "level")
    assert [file.parent.name for file in table.files] == ["day1", "day2"]
    assert table.X.flow.tolist() == tank.flow.tolist()


def test_parquet_structs_are_columns_and_only_running_durations_are_the_time(tank, tmp_path):
    inlet = [{"flow": flow, "pipe": {"tilt": tilt}} for flow, tilt in tank[["flow", "tilt"]].values]
    columns = {
        "__null_dask_index__": np.random.default_rng(0).permutation(200),
        "wait": pd.to_timedelta(tank.flow.round(), "s"),
        "since": tank.time - tank.time[0],
        "inlet": inlet,
        "level": tank.level,
    }
    pq.write_table(pa.table(columns), path := tmp_path / "log.parquet")
    frame = tank.assign(wait=tank.flow.round(), **{"inlet.flow": tank.flow})
    frame["inlet.pipe.tilt"] = tank.tilt
    assert_holds(table := read(path, "level"), frame, ["wait", "inlet.flow", "inlet.pipe.tilt"])
    assert_holds(read_like(path, table.reading, ["inlet.flow"]), frame, ["inlet.flow"])


def test_predict_keeps_a_fixed_offset(fewer_cli, tank, tmp_path):
    frame = with_modes(tank).assign(time=tank.time.dt.tz_localize("+02:00"), level=tank.flow / 9)
    frame.to_parquet(parts := tmp_path / "parts", partition_cols=["mode"])
    run = fewer_cli(
        "select", parts, "--target", "level", "--model", "linear", "--json", "--out", "r"
    )
    assert json.loads(run.out)["kept"] == ["flow"]
    answers = pd.read_csv(io.StringIO(fewer_cli("predict", "r", parts).out))
    assert pd.to_datetime(answers.time).tolist() == frame.time.tolist()


def test_a_zip_is_a_folder(tank, save):
    members = {
        "Inlet.csv": tank[["time", "flow", "tilt"]].set_axis(["time", "x", "y"], axis=1),
        "Tank.csv": tank[["time", "level", "Temp °C"]].set_axis(["time", "x", "y"], axis=1),
        "__MACOSX/._Tank.csv": "\0",
        "_old.csv": tank,
        "README.txt": "A tank.",
    }
    table = read(save(zipped(members), "phone.zip"), "Tank.x")
    assert table.y["Tank.x"].tolist() == tank.level.tolist()
    assert table.X["Inlet.y"].tolist() == tank.tilt.tolist()
    assert all(name in table.summary() for name in ("README.txt", "_old.csv"))
    path = save(zipped({"walk/1.csv": tank[:100], "sit/1.csv": tank[100:]}), "moves.zip")
    assert read(path, target_from="folder").y["class"].tolist() == ["sit"] * 100 + ["walk"] * 100
    path = save(zipped({"a.csv": tank, "b.csv": ""}), "notes.zip")
    assert [(len(t), len(t.names)) for t in opening.open_file(path, Request())] == [
        (200, 5),
        (0, 0),
    ]


def test_the_limit_holds_for_all_of_a_zip(tank, save, monkeypatch):
    inner = zipped({"a.csv": tank, "b.csv": tank})
    monkeypatch.setattr(opening, "MOST_BYTES", 3 * len(tank.to_csv(index=False)))
    assert len(opening.open_file(save(inner), Request())) == 2
    for members in dict.fromkeys("abcd", tank), {"a.zip": inner, "b.zip": inner}:
        with pytest.raises(InputError, match="the limit"):
            read(save(zipped(members)), "level")


def test_formulas_that_were_never_computed_are_named(tank, tmp_path):
    book = openpyxl.Workbook()
    book.active.append([*tank, "twice"])
    for line, row in enumerate(tank.itertuples(index=False), 2):
        book.active.append([*row, f"=2*B{line}"])
    book.active.append(["Total", "=SUM(B2:B201)"])
    book.save(path := tmp_path / "log.xlsx")
    table = read(path, "level")
    assert "formulas without stored values in 'twice'," in table.summary()
    assert not any("formulas" in note for note in read_like(path, table.reading, ["flow"]).notes)
    with pytest.raises(InputError, match="formulas without stored values in 'twice'"):
        read(path, "twice")

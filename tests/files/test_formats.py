"""Files as engineers' tools write them, against the table that was written."""

import gzip
import io
import json
import struct
import sys
import tempfile
import uuid
import zipfile
from pathlib import Path

import asammdf
import dask.dataframe
import h5py
import nptdms
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
from long_data import long_table, shrink, timed
from new_files import read_like
from scipy.io import savemat

from fewer import InputError
from fewer.files import read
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
    "day-first": lambda t: {"time": t.dt.strftime("%d.%m.%Y %H:%M")},
    "month-first": lambda t: {"time": (t + pd.Timedelta("19D")).dt.strftime("%m/%d/%Y %H:%M")},
    "categories": lambda t: {"time": t.astype(str).astype("category")},
    "periods": lambda t: {"time": t.dt.to_period("min")},
    "struct": lambda t: {"header": [{"stamp": time} for time in t]},
    "one-lacking": lambda t: {"time": t.mask(t.index == 9)},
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


def test_what_dask_writes_is_read_as_the_one_file_would_be(tank, tmp_path):
    hours = pd.date_range("2025-10-25 20:00", periods=200, freq="10min", tz="CET")
    frame = tank.assign(time=hours.tz_localize(None))  # one of which comes twice
    dask.dataframe.from_pandas(frame, npartitions=3).to_parquet(tmp_path)
    assert_holds(read(tmp_path, "level"), frame)


def test_without_a_time_only_a_stored_index_orders_partitions(tank, tmp_path):
    frame = with_modes(tank).drop(columns="time")
    frame.to_parquet(tmp_path / "indexed", partition_cols=["mode"], index=True)
    assert_holds(read(tmp_path / "indexed", "level"), frame, [*INPUTS, "mode"], None)
    frame.to_parquet(tmp_path / "plain", partition_cols=["mode"])
    assert "partition by partition" in read(tmp_path / "plain", "level").summary()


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
    [
        (timed, {}),
        (timed, {"step": "7s"}),
        (lambda table: table.assign(since=pd.to_timedelta(table.index, "s")), {}),
        (lambda table: table, {}),
    ],
    ids=["timed", "on-a-grid", "durations", "without-time"],
)
def test_a_large_dataset_is_read_in_stretches(change, options, tmp_path, monkeypatch):
    shrink(monkeypatch)
    with_modes(change(long_table(16_000))).to_parquet(tmp_path, partition_cols=["mode"])
    whole = read(tmp_path, "y", **options)
    blocks = open_files([tmp_path], Request.to_train("y", **options), jobs=1).blocks.each
    assert [block.follows for block in blocks] == [False] + [True] * max(len(blocks) - 1, 4)
    pieces = [block.read(["a"]).rows.inputs.numbers[:, 0] for block in blocks]
    np.testing.assert_allclose(np.concatenate(pieces), whole.X.a)
    batches = list(read_in_batches(tmp_path, Request.like(whole.reading, "abc")))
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


SECONDS = 600.0 * np.arange(200)
START = pd.Timestamp("2025-03-12 20:00", tz="UTC")


def matlab(**variables):
    savemat(buffer := io.BytesIO(), variables, do_compression=True, oned_as="column")
    return buffer.getvalue()


def matlab_73(**variables):
    """Laid out as MATLAB does it, which the file that SciPy ships bears out."""

    def put(parent, name, value):
        if isinstance(value, dict):
            node, kind = parent.create_group(name), "struct"
            for key, own in value.items():
                put(node, key, own)
        elif isinstance(value, list):
            cells = [put(references, str(uuid.uuid4()), own).ref for own in value]
            node, kind = parent.create_dataset(name, data=[cells], dtype=h5py.ref_dtype), "cell"
        elif isinstance(value, str):
            codes = np.frombuffer(value.encode("utf-16-le"), "u2")
            node, kind = parent.create_dataset(name, data=codes[:, None]), "char"
        else:
            node, kind = parent.create_dataset(name, data=np.atleast_2d(value.T)), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(buffer := io.BytesIO(), "w", userblock_size=512) as root:
        references = root.create_group("#refs#")
        for name, value in variables.items():
            put(root, name, value)
    return b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + buffer.getvalue()[128:]


def tdms(groups, segments=1):
    """Each group is a frame, and the properties of its channels."""
    with nptdms.TdmsWriter(buffer := io.BytesIO()) as writer:
        for i in range(segments):
            writer.write_segment([
                nptdms.ChannelObject(group, name, np.split(own.to_numpy(), segments)[i], facts)
                for group, (frame, facts) in groups.items()
                for name, own in frame.items()
            ])  # fmt: skip
    return buffer.getvalue()


def waveform(step=600.0, start=START):
    return {"wf_increment": step, "wf_start_offset": 0.0, "wf_start_time": start.to_datetime64()}


def mdf(groups, version="4.10"):
    """Each group is a frame with its seconds as the index, or a list of signals."""
    with asammdf.MDF(version=version) as file, tempfile.TemporaryDirectory() as folder:
        file.start_time = START.to_pydatetime()
        for title, own in groups.items():
            if isinstance(own, pd.DataFrame):
                own = [asammdf.Signal(own[n].to_numpy(), own.index.to_numpy(), name=n) for n in own]
            file.append(own, comment=title)
        return file.save(f"{folder}/log.mdf").read_bytes()


def arrays(frame):
    return {name: column.to_numpy() for name, column in frame.items()}


def simulink(frame):
    signals = np.empty(frame.shape[1], [("values", "O"), ("label", "O"), ("blockName", "O")])
    for i, name in enumerate(frame):
        signals[i] = frame[name].to_numpy(), f"<{name}>" if i else "", f"plant/{name}"
    return {"time": SECONDS, "signals": signals}


def records(frame):
    return frame.astype(object).to_records(index=False).view(np.ndarray)


WRITERS = {
    "mat-vectors": lambda t: matlab(tout=SECONDS, **arrays(t), gain=2.0, taps=np.ones(5), by="me"),
    "mat-struct": lambda t: matlab(log={"time_s": SECONDS, "signals": arrays(t.astype("f4"))}),
    "mat-datenum": lambda t: matlab(t=739_688.5 + SECONDS / 86_400, **arrays(t)),
    "mat-named-matrix": lambda t: matlab(tout=SECONDS, data=t.values.T, names=np.array([*t], "O")),
    "mat-simulink": lambda t: matlab(yout=simulink(t), tout=SECONDS),
    "mat-records": lambda t: matlab(log=records(t.assign(t_s=SECONDS))),
    "mat-7.3": lambda t: matlab_73(log={"tout": SECONDS, "data": t.values, "names": [*t]}, by="me"),
    "mat-gzip": lambda t: gzip.compress(matlab(tout=SECONDS, **arrays(t))),
    "tdms-waveforms": lambda t: tdms({"Tank": (t, waveform())}, segments=2),
    "tdms-no-date": lambda t: tdms({"Tank": (t, waveform(start=pd.Timestamp("1904")))}),
    "tdms-time-channel": lambda t: tdms(
        {"A": (t.assign(Stamp=START.to_datetime64() + SECONDS.astype("m8[s]")), {})}
    ),
    "tdms-time-in-ms": lambda t: tdms(
        {"A": (t, {}), "Clock": (pd.DataFrame({"Time": 1000 * SECONDS}), {"unit_string": "ms"})}
    ),
    "mdf-4": lambda t: mdf({name: t[[name]].set_index(SECONDS) for name in t}),
    "mdf-3": lambda t: mdf({"A": t.set_index(SECONDS)}, "3.30"),
}  # fmt: skip


@pytest.fixture
def sensors(tank):
    return tank.drop(columns="time").rename(columns={"Temp °C": "temp"})


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_an_instrument_s_file_holds_the_table(write, sensors, save):
    path = save(write(sensors))
    assert_holds(table := read(path, "level"), sensors, ["flow", "temp", "tilt"])
    assert_holds(read_like(path, table.reading, ["tilt"]), sensors, ["tilt"])


@pytest.mark.parametrize("name", ["mat-vectors", "mat-7.3", "tdms-waveforms", "mdf-4", "mdf-3"])
def test_a_file_that_is_cut_or_too_large_is_refused(name, sensors, save, monkeypatch, capfd):
    whole = WRITERS[name](sensors)
    for size in 150, 700, 1500:
        with pytest.raises(InputError, match="damaged or cut short"):
            read(save(whole[:size]), "level")
    monkeypatch.setattr(opening, "MOST_BYTES", 5000)
    with pytest.raises(InputError, match="the limit"):
        read(save(whole), "level")
    assert not capfd.readouterr().err


@pytest.mark.parametrize("lost", [500, 1700], ids=["in-the-readings", "in-their-header"])
def test_a_tdms_file_is_read_up_to_a_power_cut(lost, sensors, save):
    table = read(save(tdms({"Tank": (sensors, waveform())}, segments=4)[:-lost]), "level")
    assert_holds(table, sensors[:150], ["flow", "temp", "tilt"])
    assert "cut short" in table.summary()


def at_two_rates(kind, fast, slow):
    """The slow group has every fifth time."""
    if kind == "tdms":
        return tdms({"Inlet": (fast, waveform()), "Lab": (slow, waveform(3000.0))})
    if kind == "mf4":
        return mdf({"Inlet": fast.set_index(SECONDS), "Lab": slow.set_index(SECONDS[::5])})
    return matlab(
        Inlet={"t_s": SECONDS, **arrays(fast)}, Lab={"tout": SECONDS[::5], **arrays(slow)}
    )


@pytest.mark.parametrize("kind", ["mat", "tdms", "mf4"])
def test_groups_are_joined_and_name_only_channels_that_clash(kind, sensors, tmp_path, save):
    fast, slow = sensors[["flow", "temp"]], sensors[["level"]].assign(temp=sensors.tilt)[::5]
    save(at_two_rates(kind, fast, slow), f"log.{kind}")
    save("not data", "log.tdms_index")
    table = read(tmp_path, "level")
    assert (list(table.X), table.step) == (["flow", "Inlet.temp", "Lab.temp"], 600)
    assert table.y.level.dropna().tolist() == slow.level.tolist()
    assert table.X["Lab.temp"].tolist() == slow.temp.repeat(5).tolist()
    new = save(at_two_rates(kind, fast, slow[["level"]]))
    assert read_like(new, table.reading, ["Inlet.temp"]).X.equals(table.X[["Inlet.temp"]])


def test_groups_of_the_same_channels_are_runs_if_a_channel_is_asked_for_plainly(sensors, save):
    path = save(tdms({"A": (sensors[:100], waveform()), "B": (sensors[100:], waveform())}))
    runs, pair = read(path, "level"), read(path, "A.level")
    assert (runs.groups.max(), runs.X.flow.tolist()) == (1, sensors.flow.tolist())
    assert (pair.groups.max(), pair.X["B.flow"].tolist()) == (0, sensors.flow[100:].tolist())


def test_matlab_vectors_go_with_the_time_of_their_length(sensors, save):
    lab = {"t_lab": SECONDS[::5], "level": sensors.level.to_numpy()[::5]}
    table = read(save(matlab(t=SECONDS, flow=sensors.flow.to_numpy(), **lab)), "level")
    assert table.X.join(table.y).dropna().equals(sensors[["flow", "level"]][::5])


def test_a_megahertz_keeps_an_even_pace(sensors, save):
    table = read(save(tdms({"Scope": (sensors, waveform(1e-6))})), "level")
    assert (len(table.X), table.groups.max(), table.step) == (200, 0, pytest.approx(1e-6))


def test_mdf_gives_physical_values_texts_and_no_invalid_readings(sensors, save):
    raw, lost = np.arange(200, dtype="u1") % 7, np.arange(200) % 50 == 9
    states = {"val_0": 0, "text_0": "zu", "val_1": 1, "text_1": "geöffnet"}
    signals = [
        asammdf.Signal(
            raw, SECONDS, name="p", conversion={"a": 0.5, "b": 1}, invalidation_bits=lost
        ),
        asammdf.Signal(raw % 2, SECONDS, name="valve", conversion=states),
        asammdf.Signal(np.zeros((200, 8), "u1"), SECONDS, name="frame"),
        asammdf.Signal(sensors.level.to_numpy(), SECONDS, name="level"),
    ]
    table = read(save(mdf({"Bus": signals})), "level")
    np.testing.assert_array_equal(table.X.p, np.where(lost, np.nan, raw / 2 + 1))
    assert table.X.valve.tolist() == np.array(["zu", "geöffnet"])[raw % 2].tolist()
    assert (table.seconds[0], "'frame'" in table.summary()) == (START.timestamp(), True)


def test_matlab_s_matrices_texts_and_oddities(sensors, save):
    modes = with_modes(sensors)["mode"].to_numpy()
    variables = {"X": sensors.values, "cells": modes.astype("O"), "chars": modes.astype("U")}
    path = save(matlab(**variables, fs=10, spectrum=np.ones(200) * 1j, cube=np.ones((200, 2, 2))))
    table = read(path, "X_4")
    assert table.X.X_1.tolist() == sensors.flow.tolist()
    assert table.X.cells.tolist() == table.X.chars.tolist() == modes.tolist()
    assert "left out 'fs', 'spectrum' and 'cube'" in table.summary()
    with pytest.raises(InputError, match="'spectrum' can't be read"):
        read(path, "spectrum")


def test_files_that_matlab_itself_wrote():
    folder = Path(scipy.io.matlab.__file__).parent / "tests" / "data"
    for name in "testhdf5_7.4_GLNX86.mat", "testdouble_7.4_GLNX86.mat", "testdouble_6.1_SOL2.mat":
        (table,) = opening.open_file(folder / name, Request())
        np.testing.assert_allclose(table.columns[0], np.pi / 4 * np.arange(9))


def test_a_matlab_table_gets_the_way_to_export_it(save):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    names = b"".join(element(1, word) for word in (b"log", b"MCOS", b"table"))
    opaque = element(6, struct.pack("<II", 17, 0)) + names + element(14, b"")
    for others in {}, {"taps": np.ones(5)}:
        with pytest.raises(InputError, match=r"'log'.*writetable"):
            read(save(matlab(**others) + element(14, opaque)), "level")


@pytest.mark.parametrize(
    ("name", "library"), [("tdms-waveforms", "nptdms"), ("mdf-4", "asammdf"), ("mat-7.3", "h5py")]
)
def test_a_missing_extra_gives_its_command(name, library, sensors, save, monkeypatch):
    path = save(WRITERS[name](sensors))
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match=f"pip install .*{library}"):
        read(path, "level")

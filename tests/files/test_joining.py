"""Files with other columns over the same time."""

import io

import numpy as np
import pandas as pd
import pytest
from new_files import read_like

import fewer
from fewer.errors import InputError
from fewer.files import read

START = pd.Timestamp("2025-03-12")


def series(name, seconds, values=None):
    """By default each reading is its own time, plus a ripple so that it is no counter."""
    values = seconds + 0.4 * (np.arange(len(seconds)) % 2) if values is None else values
    return pd.DataFrame({"time": START + pd.to_timedelta(seconds, "s"), name: values})


@pytest.mark.parametrize("seed", range(6))
def test_inputs_are_the_latest_readings_and_each_label_counts_once(seed, save):
    rng = np.random.default_rng(seed)
    paces = dict(zip("aby", rng.choice([10, 10, 30, 70], 3), strict=True))
    times = {n: np.arange(rng.integers(p), 4000, p) for n, p in paces.items()}
    logs = {n: series(n, t, rng.normal(size=len(t)).round(6)) for n, t in times.items()}
    table = read([save(log[:: rng.choice([1, -1])]) for log in logs.values()], "y")
    rows = pd.DataFrame(
        {"time": pd.to_datetime(table.seconds, unit="s").astype(logs["a"].time.dtype)}
    )
    for name in "ab":
        assert pd.merge_asof(rows, logs[name], on="time")[name].equals(table.X[name])
    labelled = rows.assign(y=table.y.y).dropna().merge(logs["y"], on="y")
    assert len(labelled) == table.y.y.count() == labelled.y.nunique() >= len(logs["y"]) - 14
    assert (labelled.time_y - labelled.time_x).dt.total_seconds().between(0, table.step).all()
    assert table.step == min(paces.values())


def test_new_files_are_joined_as_in_training_without_the_labels(save):
    seconds = np.arange(0, 3000, 10)
    a, b, slow = (
        save(series(*own)) for own in [("a", seconds), ("b", seconds + 2), ("c", seconds[::3])]
    )
    table = read([a, b, slow, save(series("y", seconds + 5))], "y", keep=["a", "b", "c"])
    assert read_like([a, b], table.reading, ["a", "b"]).X.equals(table.X[["a", "b"]])
    alone = read_like([slow, a], table.reading, ["c"])
    assert (alone.X.equals(table.X[["c"]]), alone.notes) == (True, ["Joined 2 files by time."])
    assert len(read_like(slow, table.reading, ["c"]).labels) == 100


def test_means_in_a_join_know_nothing_after_their_label(save):
    paths = [save(series("a", np.arange(0, 6000, 10))), save(series("y", np.arange(70, 6000, 120)))]
    table = read(paths, "y", step="1min", keep="a")
    labelled = table.y.y.notna()
    assert labelled.sum() == 50
    assert np.allclose(
        (table.y.y - table.X.a)[labelled], 35, atol=0.5
    )  # the minute before, 10 s ago
    assert read_like(paths[0], table.reading, ["a"]).X.equals(table.X)


def test_files_per_sensor_and_day_take_their_names(tank, tmp_path):
    for name in "flow", "tilt", "level":
        for day, rows in ("monday", tank[:90]), ("tuesday", tank[90:]):
            (tmp_path / day).mkdir(exist_ok=True)
            own = rows[["time", name]].rename(columns={name: "value"})
            own.to_csv(tmp_path / day / f"{name}.csv", index=False)
    table = read(tmp_path, "level")
    assert (table.X.equals(tank[["flow", "tilt"]]), table.y.level.equals(tank.level)) == (
        True,
        True,
    )
    assert read_like(tmp_path, table.reading, ["tilt"]).X.tilt.equals(tank.tilt)


def test_folders_on_their_own_stopwatches_are_recordings_with_classes(tank, tmp_path):
    for folder, rows in ("run", tank[:100]), ("sit", tank[100:]):
        (tmp_path / folder).mkdir()
        for file, names in ("acc", ["flow", "tilt"]), ("gyro", ["Temp °C", "level"]):
            own = (
                rows[names]
                .set_axis([file[0], "z"], axis=1)
                .assign(**{"Time (s)": np.arange(100) / 50})
            )
            own.to_csv(tmp_path / folder / f"{file}.csv", index=False)
    table = read(tmp_path, target_from="folder")
    assert list(table.X) == ["a", "acc.z", "g", "gyro.z"]
    assert table.y["class"].tolist() == ["run"] * 100 + ["sit"] * 100
    assert read_like(tmp_path, table.reading, ["gyro.z"]).X["gyro.z"].equals(tank.level)
    with pytest.raises(InputError, match="--target-from folder"):
        read(tmp_path, target_from="file")


def test_each_recording_joins_its_own_labels_and_the_shared_weather(tank, save):
    both = pd.concat(
        [tank.assign(line="a"), tank.assign(line="b", level=-tank.level, flow=tank.tilt)]
    )
    parts = (
        both[["time", "line", "flow"]],
        both[["time", "line", "level"]][::4],
        tank[["time", "Temp °C"]],
    )
    for options in {"recording": "line"}, {}:
        table = read(list(map(save, parts)), "level", **options)
        assert np.array_equal(table.X, both[["flow", "Temp °C"]])
        assert table.y.level.dropna().tolist() == both.level[::4].tolist()
        assert table.labels.line.tolist() == both.line.tolist()


@pytest.mark.parametrize("layout", ["pairs", "values first", "qualities", "remarks", "day numbers"])
def test_a_historians_pairs_are_joined(layout, tank, save):
    blocks = []
    for name, every in ("level", 1), ("tilt", 4), ("flow", 2):
        block = tank[["time", name]][::every].reset_index(drop=True)
        if layout == "day numbers":
            block["time"] = (block.time - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
        block = block.rename(columns={"time": f"{name} time"})
        blocks.append(block.assign(Quality="Good") if layout == "qualities" else block)
    frame = pd.concat(blocks, axis=1)
    frame = frame.iloc[:, ::-1] if layout == "values first" else frame
    path = save(frame.assign(Remarks="fine") if layout == "remarks" else frame)
    table = read(path, "level")
    assert table.y.level.equals(tank.level)
    assert table.X.flow.equals(tank.flow.mask(tank.index % 2 > 0).ffill())
    assert read_like(path, table.reading, ["tilt"]).X.tilt.equals(table.X.tilt)


def test_a_time_of_arrival_or_of_operation_makes_no_pairs(tank, save):
    tank.insert(3, "received", tank.time + pd.Timedelta(seconds=3))
    tank.insert(2, "run time", np.sqrt(tank.index).values.round(3))
    assert read(save(tank), "level").X.equals(tank[["flow", "run time", "Temp °C", "tilt"]])
    assert read(save(tank.drop(columns="run time")), "level").X.tilt.equals(tank.tilt)


def test_a_long_log_joins_a_lab_file(tank, save):
    paths = save(tank.drop(columns="level").melt("time")), save(tank[["time", "level"]][::3])
    table = read(paths, "level", long="variable:value", step=600)
    assert table.X.flow.equals(tank.flow)
    assert table.y.level.dropna().equals(tank.level[::3])


def test_files_that_cannot_be_joined_say_why(tank, save):
    sensors, lab = tank.drop(columns="level"), tank[["time", "level"]]
    with pytest.raises(InputError, match=r"runs from 2025-03-13.*runs from 2025-03-12"):
        read([save(sensors[:50]), save(lab[100:])], "level")
    with pytest.raises(InputError, match="no time to join"):
        read([save(sensors), save(lab[["level"]])], "level")
    with pytest.raises(InputError, match="has no column 'level', but another"):
        read([save(tank[:50]), save(sensors[100:])], "level")
    assert "Left out 90 labels" in read([save(sensors[:100]), save(lab)], "level").notes[-1]


def answers(selector, paths, reading):
    table, out = read_like(paths, reading, selector.selection_.kept), io.StringIO()
    table.write_predictions(selector.predict(table.X, table.groups), ["y"], out)
    return pd.read_csv(io.StringIO(out.getvalue()), parse_dates=["time"]).set_index("time").y


@pytest.mark.parametrize("seed", range(5))
def test_however_a_table_is_kept_it_selects_alike_and_never_looks_ahead(seed, save):
    rng, rows = np.random.default_rng(seed), 400
    whole = pd.DataFrame(rng.normal(size=(rows, 4)), columns=[*"abcd"]).ewm(alpha=0.2).mean()
    whole["y"] = whole.a + whole.c.shift(2, fill_value=0) + rng.normal(0, 0.03, rows)
    whole.insert(0, "time", pd.date_range(START, periods=rows, freq="min"))
    pieces = np.split(rng.permutation([*"abcdy"]), np.sort(rng.choice(4, seed % 4, False)) + 1)
    logs = [
        whole[["time", *names]]
        .assign(**{f"record {i}": whole.index})
        .sample(frac=0.95, random_state=rng)
        for i, names in enumerate(pieces)
    ]
    selectors = []
    for files in [whole], logs:
        table = read(list(map(save, files)), "y")
        selectors.append(fewer.Selector("linear", nested=False).fit(table.X, table.y, table.groups))
    assert sorted(table.X) == [*"abcd"]
    expected, found = (selector.selection_ for selector in selectors)
    assert sorted(found.kept) == expected.kept == ["a", "c"]
    assert found.validation_error < expected.validation_error + 0.2

    cut = whole.time[rng.integers(100, 300)]
    spoiled = [
        log.set_index("time").mul(1 + 2 * (log.time > cut).values, axis=0).reset_index()
        for log in logs
    ]
    before, after = (
        answers(selectors[1], list(map(save, files)), table.reading).sort_index()
        for files in (logs, spoiled)
    )
    assert before[:cut].equals(after[:cut])
    assert not before.equals(after)

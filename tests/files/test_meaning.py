"""What rows and columns mean: the clock, devices, counters, held values and classes."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from new_files import read_like

import fewer
from fewer.errors import InputError
from fewer.files import read

INPUTS = ["flow", "Temp °C", "tilt"]


def lines(table):
    """What `predict` writes, if the answer is the first input."""
    out = io.StringIO()
    table.write_predictions(table.X.iloc[:, :1].to_numpy(), ["answer"], out)
    return pd.read_csv(io.StringIO(out.getvalue()))


def test_lost_rows_are_gaps_but_get_no_line(tank, save):
    lost = (tank.index % 5 == 3) | (tank.index % 7 == 1)
    path = save(tank[~lost][::-1])
    table = read(path, "level")
    assert table.X.equals(tank[INPUTS].mask(pd.Series(lost), axis=0))
    assert (table.step, table.notes[-1]) == (600, f"Left gaps for {lost.sum()} lost rows.")
    assert np.array_equal(table.seconds, tank.time.to_numpy("datetime64[s]").astype(float))
    new = read_like(path, table.reading, ["flow"])
    assert lines(new).answer.tolist() == tank.flow[~lost][::-1].tolist()


def test_the_files_of_a_model_of_version_1_are_read_as_any_others(tank, save):
    stored = fewer.load(Path(__file__).parents[1] / "stored" / "model-1.json").reading_
    stored = {key: own for key, own in stored.items() if key != "recording"} | {"usual_step": 600.0}
    frame = pd.concat(
        [tank.assign(device=name, level=tank.level + k) for k, name in enumerate("ab")]
    ).sort_index(kind="stable")
    frame = frame[frame.index % 5 != 3]
    table = read_like(save(frame), stored, INPUTS)
    assert table.X.equals(read(save(frame), "level").X[INPUTS])
    joined = read_like(
        [save(tank[["time", n]]) for n in ("flow", "tilt")], stored, ["flow", "tilt"]
    )
    assert np.array_equal(joined.X, tank[["flow", "tilt"]])


@pytest.mark.parametrize(("fast", "step"), [(600, 1), (60, 60)])
def test_a_change_of_pace_loses_no_row(fast, step, save):
    seconds = np.r_[0:fast, fast : fast + 6000 : 60]
    frame = pd.DataFrame({"time": pd.to_datetime(seconds, unit="s"), "a": np.sin(seconds)})
    table = read(path := save(frame.assign(y=np.cos(seconds))), "y")
    assert (table.step, "pace changes" in table.summary()) == (step, True)
    assert np.allclose(table.y.y.dropna(), np.cos(seconds))
    new = read_like(path, table.reading, ["a"])
    assert (new.clock.early, new.X.equals(table.X)) == (None, True)
    assert np.allclose(lines(new).answer, frame.a)


@pytest.mark.parametrize("step", [1800, "30min", pd.Timedelta(minutes=30)])
def test_a_step_takes_means_of_any_file(step, tank, save):
    table = read(path := save(tank.assign(mode=["a", "b"] * 100)), "level", step=step)
    means = tank.resample("30min", on="time").mean()
    assert np.allclose(pd.concat([table.X[INPUTS], table.y], axis=1), means)
    assert (table.step, table.X["mode"][:2].tolist()) == (1800, ["a", "b"])
    new = lines(read_like(path, table.reading, ["flow"]))
    assert new.time.tolist() == means.index.astype(str).tolist()
    with pytest.raises(InputError, match="--step needs the time"):
        read(save(tank[INPUTS]), step=step)


@pytest.mark.parametrize("names", [("north", "south"), (17, 4)])
@pytest.mark.parametrize("shape", ["interleaved", "blocks", "own clocks", "long"])
def test_devices_are_recordings(shape, names, tank, save):
    other = tank.assign(**{name: tank[name] + 40 * tank[name].std() for name in tank.columns[1:]})
    other["time"] += pd.Timedelta(seconds=7 * (shape == "own clocks"))
    both = pd.concat([tank.assign(unit=names[0]), other.assign(unit=names[1])])
    frame = both if shape == "blocks" else both.sort_values("time", kind="stable")
    options = {"long": "variable:value", "step": 600} if shape == "long" else {}
    path = save(frame.melt(["time", "unit"]) if options else frame)
    table = read(path, "level", **options)
    assert np.allclose(table.X[INPUTS], both[INPUTS])
    assert (np.bincount(table.groups).tolist(), table.X.shape[1]) == ([200, 200], 3)
    assert "Told 2 devices apart by 'unit'." in table.notes
    assert list(lines(read_like(path, table.reading, ["flow"]))) == ["unit", "time", "answer"]


def test_samples_within_a_coarse_time_are_no_devices(save):
    rows = np.arange(400)
    frame = pd.DataFrame({"time": 1.7e9 + rows // 4, "sample": rows % 4, "a": np.sin(rows / 9)})
    table = read(save(frame.assign(b=np.cos(rows / 7)).drop(range(40, 44))))
    assert (table.groups.max(), table.step, len(table.X)) == (0, 0.25, 400)


def test_counters_are_set_aside_but_ages_meters_and_ramps_stay(tank, save):
    rng, rows = np.random.default_rng(0), np.arange(200)
    stay = {
        "age": rows % 100,
        "meter": rng.uniform(0.5, 1.5, 200).cumsum(),
        "ramp": rows + rng.normal(0, 0.3, 200),
        "steps": rows // 8,
    }
    go = {"id": rows + 1, "left": 900 - 2.5 * rows, "packet": (rows + 150) % 256}
    path = save(tank.assign(run=rows // 100, **stay, **go)[rows % 9 != 4])
    table = read(path, "level", recording="run")
    assert list(table.X) == [*INPUTS, *stay]
    assert "Set aside 'id', 'left' and 'packet' (counter)." in table.notes
    assert "id" in read(path, "level", recording="run", keep="ID").X


def test_a_stopwatch_is_the_time_and_an_input_only_if_it_is_kept(tank, save):
    frame = tank.assign(time=tank.index * 20).rename(columns={"time": "Time (ms)"})
    table = read(path := save(frame), "level")
    assert (list(table.X), table.step) == (INPUTS, 0.02)
    assert len(read(path, "level", step=40).X) == len(read(path, "level", step="40ms").X) == 100
    kept = read(path, "level", keep="Time (ms)")
    assert read_like(path, kept.reading, ["Time (ms)"]).X.equals(kept.X[["Time (ms)"]])
    assert list(read([path, save(frame[:50].assign(level=1))], "level").X) == INPUTS


def test_held_lab_values_count_once_in_training_and_in_tests(tank, save):
    fresh = (tank.flow + tank.tilt).where(np.isin(tank.index % 13, (0, 4, 10)))
    path = save(tank.assign(level=fresh.ffill()))
    table = read(path, "level")
    assert np.allclose(table.y.level, fresh, equal_nan=True)
    assert read_like(path, table.reading, [], ["level"]).y.equals(table.y)
    assert read(path, "level", classes=True).y.level.notna().all()


def test_a_long_log_of_a_home(tank, save):
    long = tank.melt("time", var_name="entity", value_name="state").astype({"state": object})
    long.loc[5, "state"] = "unavailable"
    times = tank.time[0] + pd.to_timedelta([0, 21, 22], "min")
    states = pd.DataFrame({"time": times, "entity": "pump", "state": ["off", "off", "on"]})
    sky = states.assign(entity="sky", state=["rain", "sun", "rain"])
    for frame in long, long.sort_values("time")[["entity", "state", "time"]][::-1]:
        with pytest.raises(InputError, match="--long entity:state"):
            read(save(frame), "level")
    table = read(save(pd.concat([long, states, sky])), "level", long="entity:state", step="10min")
    assert table.X.flow.equals(tank.flow.mask(tank.index == 5))
    assert table.X.pump.tolist() == [0, 0, 0.8] + [1] * 197
    assert set(table.X.sky) == {"rain"}


def test_classes_are_text_or_codes_and_have_no_means(tank, save):
    frame = tank.assign(state=["none", "1", "2+", "2+"] * 50, code=[1, 3] * 100)
    table = read(path := save(frame), "state")
    assert table.y.state.tolist() == frame.state.tolist()
    assert read_like(save(frame[1:2]), table.reading, [], "state").y.state.tolist() == ["1"]
    assert set(read(path, "code", classes=True, step="20min").y.code) == {3}


@pytest.mark.parametrize(
    ("source", "classes"),
    [("file", ["day2", "day10", "load 0.5"]), ("folder", ["idle", "idle", "walk"])],
)
def test_a_folder_stands_for_its_files_whose_names_may_be_classes(source, classes, tank, tmp_path):
    names = "idle/day10.csv", "idle/day2.csv.gz", "walk/load 0.5.csv", ".git/a.csv"
    for name, first in zip(names, (0, 20, 0, 0), strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        tank[first : first + 20].to_csv(tmp_path / name, index=False)
    (tmp_path / "README.txt").write_text("About these files")
    table = read(tmp_path, target_from=source)
    assert table.y["class"].tolist() == np.repeat(classes, 20).tolist()
    assert "'README.txt'" in table.summary()
    named = read(tmp_path, "activity", target_from=source)
    assert set(read_like(tmp_path / "walk", named.reading, [], "activity").y.activity) == {
        classes[2]
    }
    assert read_like(tmp_path / "walk", named.reading, ["flow"]).y.shape == (20, 0)
    with pytest.raises(InputError, match="'level' already"):
        read(tmp_path, "level", target_from=source)


def test_a_new_file_may_have_a_column_for_classes_that_were_names(tank, tmp_path):
    for name in "idle", "walk":
        tank[:20].to_csv(tmp_path / f"{name}.csv", index=False)
    reading, classes = read(tmp_path, target_from="file").reading, ["walk", "idle"] * 10
    tank[:20].assign(Class=classes).to_csv(tmp_path / "idle.csv", index=False)
    new = read_like(tmp_path / "idle.csv", reading, ["flow"], "class", categories=["class"])
    assert new.y["class"].tolist() == classes

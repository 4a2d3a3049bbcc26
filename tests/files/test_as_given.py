"""Data counts as it was given: once, as written, and for as long as it lasted."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from new_files import read_like

import fewer
from fewer.data.arrange import arrange
from fewer.errors import InputError
from fewer.files import alike, read
from fewer.files.formats import decoding
from fewer.files.request import Request

INPUTS = ["flow", "Temp °C", "tilt"]


def holds(table, frame):
    return table.X.join(table.y).equals(frame.drop(columns="time", errors="ignore"))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("cuts", [(120, 60), (101, 100), (200, 0), (200, 150)])
def test_exports_that_overlap_are_one_log(cuts, order, tank, save):
    parts = [tank[: cuts[0]], tank[cuts[1] :]][::order]
    both = pd.concat(parts)
    for table in read([*map(save, parts)], "level"), read(save(both), "level"):
        assert (holds(table, tank), table.groups.max()) == (True, 0)
        assert "repeated row" in table.summary()
    assert len(arrange(both.drop(columns="level"), both.level).clock.starts) == len(tank)
    assert len(read([*map(save, parts)], "level", repair=False).X) == len(both)


def test_overlaps_are_found_whatever_else_differs(tank, save):
    numbered = [own.assign(No=np.arange(len(own)) + 1) for own in (tank[:130], tank[100:])]
    assert read([*map(save, numbered)], "level").y.equals(tank[["level"]])
    unlabelled = tank[:130].assign(level=tank.level.where(tank.index < 90))
    filled = read([save(unlabelled), save(tank[90:])], "level")
    assert holds(filled, tank)
    an_hour_back = pd.concat([tank[:100], tank[94:]])
    assert holds(read(save(an_hour_back), "level"), tank)
    long = [own.melt("time").sort_values("time") for own in (tank, tank[:152], tank[103:])]
    options = {"long": "variable:value", "step": "30min"}
    whole, parts = (read([*map(save, own)], "level", **options) for own in (long[:1], long[1:]))
    assert (np.allclose(parts.X, whole.X), parts.groups.max()) == (True, 0)


@pytest.mark.parametrize("tabular", [False, True])
def test_copies_without_times_count_once(tabular, tank, save):
    tank = tank.drop(columns="time")
    paths = [save(tank[:120]), save(tank[60:]), save(tank[:120])]
    assert holds(read(paths, "level", tabular=tabular), tank)
    assert len(arrange([tank[:120], tank[60:]]).clock.starts) == len(tank)


def test_rows_that_agree_by_chance_or_at_rest_stay(tank, save):
    random = np.random.default_rng(0)
    switches = [pd.DataFrame(random.integers(0, 2, (300, 3)), columns=[*"aby"]) for _ in range(4)]
    assert len(read([*map(save, switches)], "y").X) == 1200
    resting = tank.set_index("time").mul(tank.index >= 80, axis=0)
    assert len(read([save(own.reset_index()) for own in (resting, -resting)], "level").X) == 400
    stops, starts = (-resting[::-1]).set_axis(resting.index)[:150], resting.shift(100, "10min")
    assert (
        read(
            [save(own.reset_index()) for own in (stops, starts.shift(45, "10min"))], "level"
        ).groups.max()
        == 1
    )
    coarse = pd.DataFrame({"time": 1.7e9 + np.arange(400) // 8, "y": np.arange(400) // 2 % 7})
    assert len(read(save(coarse)).X) == 400


def test_lines_that_are_sent_twice_count_once_also_in_a_join(tank, save):
    twice = tank.loc[tank.index.repeat(2)]
    assert holds(read(save(twice), "level"), tank)
    sensors, lab = twice.drop(columns="level"), save(tank[["time", "level"]])
    assert holds(read([save(sensors[:300]), save(sensors[50:]), lab], "level"), tank)


def test_a_pause_that_is_short_for_the_recording_is_a_gap(save):
    rows = np.r_[0:600, 615:1200, 5000:5600]
    frame = pd.DataFrame({"t": rows, "a": np.sin(rows), "y": np.cos(rows)})
    assert np.bincount(read(save(frame), "y").groups).tolist() == [1200, 600]
    classes = read(save(frame.assign(y=np.where(rows < 600, "a", "b"))), "y")
    assert np.bincount(classes.groups).tolist() == [600, 585, 600]


@pytest.mark.parametrize(
    "values", [["+", "-"], ["low", "NA"], ["ok", "?"], ["01", "1"], ["1.1", "1.10"]]
)
def test_classes_and_categories_are_as_written(values, tank, save):
    table = read(save(tank.assign(level=values * 100)), "level", classes=True)
    assert table.y.level.tolist() == values * 100
    if not values[0][0].isdigit():
        assert (
            read(save(tank.assign(mode=values * 100)), "level").X["mode"].tolist() == values * 100
        )


def test_a_word_that_the_model_does_not_know_is_no_reading(tank, save):
    tank["mode"] = ["-", "eco"] * 100
    selector = fewer.Selector("linear", keep="mode", nested=False).fit_files(save(tank), "level")
    request = selector.predictor_.request(selector.reading_, labelled=False)
    table = fewer.files.reader.read_as(save(tank[:2].assign(mode=["-", "NA"])), request)
    assert table.X["mode"].fillna("").tolist() == ["-", ""]


def test_a_rare_other_spelling_is_the_same_category(tank, save):
    usual = ["très haut", "a", "A", "low"] * 50
    typed = ["tre\u0300s\xa0haut", "a", "A", "Low.", *usual[4:]]
    table = read(save(tank.assign(level=typed)), "level")
    assert (table.y.level.tolist(), table.notes) == (usual, ["Took 'Low.' as 'low'."])
    assert "Low." in {*read(save(tank.assign(level=typed)), "level", repair=False).y.level}


def test_a_class_named_average_is_no_footer(tank, save):
    tank.insert(0, "grade", ["good"] * 175 + ["average"] * 25)
    assert read(save(tank), "grade").y.grade.tolist() == tank.grade.tolist()


def test_an_hour_beside_a_date_is_also_an_input(tank, save):
    times = pd.date_range("2025-03-12", periods=len(tank), freq="h")
    frame = tank.assign(time=times.date, hour=times.hour)
    table = read(save(frame), "level")
    assert (table.step, table.X.hour.tolist()) == (3600, times.hour.tolist())
    new = read_like(save(frame[23:25]), table.reading, ["hour"])
    assert np.array_equal(new.seconds, table.seconds[23:25])
    arranged = arrange(frame.assign(time=times.normalize()))
    assert (arranged.timing.step, arranged.set_aside) == (3600, {"time": "time"})


def test_units_with_prefixes_are_converted_also_in_new_files(save):
    table = read(save("power,y\n936 W,1\n1.033 kW,2\n"), "y")
    assert table.X.power.tolist() == [936, 1033]
    assert read_like(save("power\n2 kW\n"), table.reading, ["power"]).X.power[0] == 2000
    with pytest.raises(InputError, match="its unit is 'W'"):
        read_like(save("power\n2 hp\n"), table.reading, ["power"])
    mixed = "".join(f"{i}.5 °{'CF'[i % 2]},{i}\n" for i in range(60))
    with pytest.raises(InputError, match="'heat' holds numbers in '°C' and '°F'"):
        read(save("heat,y\n" + mixed), "y")


@pytest.mark.parametrize("layout", ["long", "wide", "joined"])
@pytest.mark.parametrize("values", [("off", "on"), (0, 1)])
def test_a_value_counts_for_as_long_as_it_lasted(values, layout, save):
    random = np.random.default_rng(0)
    changes = np.r_[0, np.sort(random.choice(np.arange(1, 59_000), 80, replace=False))]
    duty = ((np.searchsorted(changes, np.arange(60_000), "right") - 1) % 2).reshape(-1, 600).mean(1)
    heater = pd.DataFrame({"time": changes, "heater": [values[i % 2] for i in range(81)]})
    rise = pd.DataFrame({"time": np.arange(1, 101) * 600 - (layout != "joined"), "rise": duty})
    logs = [own.assign(time=pd.to_datetime(own.time, unit="s")) for own in (heater, rise)]
    log, options = pd.concat(logs).sort_values("time"), {}
    if layout == "long":
        log, options = log.melt("time").dropna().sort_values("time"), {"long": "variable:value"}
    table = read([*map(save, logs if layout == "joined" else [log])], "rise", step=600, **options)
    assert np.allclose(table.X.heater[-100:], duty)
    assert np.allclose(table.y.rise[-100:], duty)


@pytest.mark.parametrize("day", ["2024-10-26", "2024-03-30"])
@pytest.mark.parametrize("form", ["offsets", "names", "option"])
def test_days_are_cut_at_local_midnight(day, form, save):
    times = pd.date_range(day, periods=3 * 48, freq="30min", tz="Europe/Rome")
    written = {
        "offsets": times,
        "names": times.strftime("%F %T %Z"),
        "option": times.tz_localize(None),
    }
    frame = pd.DataFrame(
        {"time": written[form], "a": np.sin(np.arange(len(times))), "y": times.day}
    )
    zone = {"zone": "Europe/Rome"} if form == "option" else {}
    path = save(frame)
    assert np.array_equal(read(path, "y", **zone).seconds, times.as_unit("s").asi8)
    table = read(path, "y", step="1d", **zone)
    assert table.y.y.tolist() == times.day.unique().tolist()
    assert table.labels.time[0] == str(times[0])


def test_a_zone_is_asked_for_where_it_is_needed(tank, save):
    sensors = save(tank.drop(columns="level").assign(time=tank.time.dt.tz_localize("UTC")))
    lab = save(tank[["time", "level"]].assign(time=tank.time - pd.Timedelta("6h")))
    with pytest.raises(InputError, match="--zone"):
        read([sensors, lab], "level")
    assert holds(read([sensors, lab], "level", zone="Etc/GMT+6"), tank)
    with pytest.raises(InputError, match="Did you mean 'Europe/Rome'"):
        read([sensors, lab], "level", zone="Europe/Roma")


@pytest.mark.parametrize("start", ["2025-12-30", "2024-02-27", "2025-02-27"])
def test_dates_may_lack_a_year(start, tank, save):
    times = pd.date_range(start, periods=len(tank), freq="h").strftime("%m/%d %H:%M")
    table = read(save(tank.assign(time=times)), "level")
    assert (holds(table, tank), table.step, table.groups.max()) == (True, 3600, 0)


@pytest.mark.parametrize("at", [0, 1, 90])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_line_of_noise_spoils_no_other(at, encoding, tank, save):
    lines, random = (
        tank.to_csv(index=False).encode(encoding).splitlines(),
        np.random.default_rng(at),
    )
    for _ in range(10):
        noise = b"\x8a\xfe" + bytes(
            random.choice([*range(14, 256)], random.integers(3, 60)).tolist()
        )
        assert holds(
            read(save(b"\n".join([*lines[:at], noise, *lines[at:]]), "log"), "level"), tank
        )
    lines[50] = lines[50].replace(b".", b"\xff", 1)
    table = read(save(b"\n".join(lines)), "level")
    assert (table.y.level.count(), "damaged line (51)" in table.summary()) == (199, True)


@pytest.mark.parametrize("cell", ["–", "1\xa0234", 'Rohr 2" groß', "Öl\nleer"])
def test_a_sound_row_in_windows_1252_is_no_noise(cell, tank, save):
    others = ["ok", "fine"] if cell[0].isalpha() else [7, 9]
    frame = tank.assign(extra=[cell if i % 20 == 5 else others[i % 2] for i in range(200)])
    assert read(save(frame.to_csv(index=False).encode("cp1252")), "level").y.level.count() == 200


def test_a_stopwatch_stays_one_at_any_reading(save):
    trained = read(save(pd.DataFrame({"time": np.arange(50) * 10, "a": np.sin(range(50))})))
    new = read_like(save("time,a\n40000,1\n40010,2\n40020,3\n"), trained.reading, ["a"])
    assert len(new.X) == 3


def test_a_feed_gives_each_line_as_soon_as_it_ends():
    chunks = iter([b"\0", b"a,\xc2", b"\xb0C\r", b"1,2\r", b"\n3,4\r\n"])
    lines = decoding._lines(chunks, Request())
    assert [(line, chunks.__length_hint__()) for line in lines] == [
        ("a,°C", 2),
        ("1,2", 1),
        ("3,4", 0),
    ]


def test_small_files_read_together_as_they_do_one_by_one(tank, tmp_path, monkeypatch):
    tank = tank.assign(run=tank.index // 5, mode=["a", "b", "c", "d"] * 50)
    for i in range(20):
        rows = tank[10 * i : 10 * i + 10][:: -1 if i == 3 else 1]
        ending = {5: "Total,1,2,3,4,5,\n", 7: "\n\n"}.get(i, "")
        (tmp_path / f"{i}.csv").write_text(f"Export {i}\n" + rows.to_csv(index=False) + ending)
    quick = read(tmp_path, "level", recording="run")
    monkeypatch.setattr(alike, "_read_together", lambda *_: {})
    careful = read(tmp_path, "level", recording="run")
    assert (quick.X.equals(careful.X), quick.labels.equals(careful.labels)) == (True, True)
    assert (quick.summary(), quick.groups.tolist()) == (careful.summary(), careful.groups.tolist())


LONG = {"long": "_field:_value", "step": "10min"}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("zone-name", {}),
        ("zone-missing", {"zone": "Etc/GMT+6"}),
        ("query-range.csv", LONG),
        ("no-year-24h.csv", {}),
        ("dash-units.csv", {}),
    ],
)
def test_the_shared_exports_that_hold_the_clean_table(name, options, shared):
    clean = read(shared / "inputs/clean.csv", "level")
    table = read(shared / "inputs/exports" / name, "level", **options)
    assert (table.X[clean.X.columns].equals(clean.X), table.y.equals(clean.y)) == (True, True)
    assert table.step == 600


@pytest.mark.parametrize(
    ("name", "cause", "columns"),
    [
        ("two-line-header.txt", "span two lines", "date,time,flow,heat,pressure,vibration,level"),
        ("scope.csv", "7 names, but the rows have only 5", "flow,heat,pressure,vibration,level"),
        ("quoted-lines.csv", "each line is quoted", None),
        ("zone-missing", "--zone", None),
    ],
)
def test_the_shared_exports_that_get_a_question(name, cause, columns, shared):
    with pytest.raises(InputError, match=cause):
        read(shared / "inputs/exports" / name, "level")
    if columns:
        assert read(shared / "inputs/exports" / name, "level", columns=columns).X.shape == (300, 4)


def test_the_other_shared_exports(shared):
    folder = shared / "inputs/exports"
    periods, clean = (
        read(own, "level") for own in (folder / "start-and-end.csv", folder.parent / "clean.csv")
    )
    assert (len(periods.y), periods.y.fillna(clean.y).equals(clean.y)) == (300, True)
    assert len(read(folder / "local-days.csv", "level", step="1d").X) == 5
    assert read(folder / "scaled-units.csv", "level").X.flow[:2].tolist() == [936, 1033]
    assert read(folder / "midnight-then-faster.csv", "level").y.level.count() == 300
    assert {*read(folder / "class-na.csv", "level").y.level} == {"NA", "low", "high"}
    assert {*read(folder / "class-codes.csv", "level", classes=True).y.level} == {
        "1.1",
        "1.10",
        "1.2",
    }
    duty = fewer.Selector("dictionary").fit_files(
        folder / "duty-on-off.csv", "rise", long="entity_id:state", step="10min"
    )
    assert (duty.selection_.kept, duty.selection_.error < 0.15) == (["heater"], True)


@pytest.mark.parametrize("zipped", [False, True])
def test_a_phones_files(zipped, shared, fewer_cli):
    folder = shared / "inputs/exports/phone"
    files = shutil.make_archive("phone", "zip", folder) if zipped else folder
    ran = fewer_cli("select", files, "--target", "Tank.x", "--model", "linear", "--out", "run")
    assert (ran.code, fewer.load("run").selection_.kept) == (0, ["Inlet.x", "Inlet.y"])
    assert fewer_cli("evaluate", "run", files).code == 0
    answers = pd.read_csv(io.StringIO(fewer_cli("predict", "run", files).out), dtype=str)
    assert answers.time.equals(pd.read_csv(folder / "Tank.csv", dtype=str).time)


def test_two_even_classes_have_an_even_baseline_and_no_time_among_the_inputs(shared):
    path = shared / "inputs/exports/two-even-classes.csv"
    result = fewer.ClassSelector("linear").fit_files(path, "state").selection_
    assert (result.baseline_error, [*result.verdicts]) == (pytest.approx(0.5), ["power", "spare"])


def test_held_lab_values_devices_and_glitches_are_still_found(shared):
    logs = shared / "inputs/logs"
    assert "since it is held" in read(logs / "held-lab-values.csv", "level").summary()
    assert read(logs / "held-lab-values.csv", "level", repair=False).y.level.notna().all()
    assert read(logs / "two-devices.csv", "level").groups.max() == 1
    result = fewer.Selector("linear").fit_files(logs / "target-glitch.csv", "level").selection_
    assert result.kept == ["flow", "Temp °C"]
    assert result.error_with_outliers > 2 * result.expected_error

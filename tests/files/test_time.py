"""Dates, the order of rows, recordings and long logs."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from new_files import read_like

from fewer.errors import InputError
from fewer.files import read


def log(times, **columns):
    return pd.DataFrame({"t": times, "n": np.arange(len(times)), **columns})


def sizes(table):
    return np.bincount(table.groups).tolist()


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%S.%f+05:30",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%d %H:%M:%S,%f",
        "%Y-%m-%d_%H-%M-%S",
        "%Y/%m/%d %H:%M",
        "%y/%m/%d %H:%M",
        "%d.%m.%y %H.%M.%S",
        "%d-%b-%Y %H:%M:%S",
        "%d/%b/%Y:%H:%M:%S -0700",
        "%B %d, %Y %I:%M %p",
        "%a %b %d %H:%M:%S %Y",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%Y%m%dT%H%M%S",
        "%Y%m%d%H%M",
    ],
)
def test_dates_in_usual_forms_order_the_rows(form, save):
    times = pd.date_range("2024-12-31 10:00", periods=90, freq="20min").strftime(form)
    table = read(save(log(times).rename(columns={"t": "date"}).sample(frac=1, random_state=1)))
    assert table.X.to_dict("list") == {"n": list(range(90))}
    assert table.reading["usual_step"] == 1200


def test_a_format_reads_any_other_form(save):
    times = pd.date_range("2024-12-30", periods=9).strftime("day %j of %Y")
    table = read(save(log(times)[::-1]), date_format="day %j of %Y")
    assert table.X.n.is_monotonic_increasing
    assert read_like(save(log(times)[::-1]), table.reading, ["n"]).X.n.is_monotonic_increasing


def test_day_and_month_are_asked_for_when_nothing_settles_them(save):
    short = save(log(["01/02/2025", "02/01/2025", "03/01/2025"]))
    with pytest.raises(InputError, match=r"line 2.*01/02/2025.*--date-format"):
        read(short)
    assert read(short, date_format="%d/%m/%Y").X.n.tolist() == [1, 2, 0]
    assert read(short, date_format="%m/%d/%Y").X.n.tolist() == [0, 1, 2]
    settled = save(log(["12/01/2025", "13/01/2025"]))
    assert read([short, settled]).X.n.tolist() == [1, 2, 0, 0, 1]
    assert read_like(short, read(settled).reading, ["n"]).X.n.tolist() == [1, 2, 0]
    assert "'t' (dates)" in read(short, tabular=True).summary()


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
def test_rows_that_run_through_midnight_settle_day_and_month(form, save):
    table = read(save(log(pd.date_range("2025-03-04", periods=60, freq="h").strftime(form))))
    assert sizes(table) == [60]
    assert table.reading["date_format"] == form[:8]


@pytest.mark.parametrize("unit", [1e-3, 1, 1e9])
def test_a_long_pause_starts_a_recording(unit, save):
    path = save(log(unit * np.r_[0:20, 29:40, 50:60], run="a"))
    assert sizes(read(path, time="t")) == [40, 10]
    assert sizes(read(path, time="t", recording="run")) == [60]
    assert sizes(read(path, time="t", tabular=True)) == [41]


def test_coarse_stamps_and_bursts_are_not_pauses(save):
    coarse = read(save(log(np.arange(200) // 20)[::-1]), time="t")
    assert sizes(coarse) == [200]
    assert coarse.X.n.is_monotonic_increasing
    assert sizes(read(save(log(np.arange(90) // 3 + np.arange(90) % 3 / 1000)), time="t")) == [90]


@pytest.mark.parametrize("day", ["2024-10-26", "2024-03-30"])
@pytest.mark.parametrize("step", ["1min", "10min", "30min", "h"])
@pytest.mark.parametrize("zoned", [False, True])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_clock_change_neither_shuffles_nor_splits(day, step, zoned, direction, save):
    times = pd.date_range(f"{day} 23:00", periods=300, freq=step, tz="Europe/Rome")
    table = read(save(log(times if zoned else times.tz_localize(None))[::direction]))
    assert table.X.n.dropna().is_monotonic_increasing
    assert sizes(table) == [300 + (step == "h" and "03" in day and not zoned)]  # like a lost row


def test_a_late_row_is_not_a_clock_change(save):
    frame = log(pd.date_range("2025-01-01", periods=30, freq="10min"))
    late = frame.iloc[np.r_[0:10, 11:16, 10, 16:30]]
    assert read(save(late)).X.n.is_monotonic_increasing


def test_a_time_of_day_runs_through_midnight(save):
    table = read(save(log(pd.date_range("2025-01-01 23:00", periods=200, freq="min").time)))
    assert table.X.to_dict("list") == {"n": list(range(200))}
    assert sizes(table) == [200]


def test_time_that_starts_over_begins_a_recording(save):
    table = read(save(log(np.r_[0:50, 0:40])), time="t")
    assert sizes(table) == [50, 40]
    assert table.X.n.is_monotonic_increasing
    assert "starts over" in table.notes[0]


def test_recordings_are_gathered_and_answered_in_the_files_order(save):
    path = save("run,t,n\nb,2,0\n=a,-1,1\nb,1,2\n=a,3,3\n")
    table = read([path, save("T,N,RUN\n5,4,b\n")], recording="run", time="t")
    assert table.X.n.tolist() == [2, 0, 1, 3, 4]
    assert table.groups.tolist() == [0, 0, 1, 1, 2]
    out = io.StringIO()
    table.write_predictions(-1 - table.X.to_numpy(), ["@y"], out)
    assert out.getvalue().split() == [
        "run,t,'@y", "b,2,-1.0", "'=a,-1,-2.0", "b,1,-3.0", "'=a,3,-4.0", "b,5,-5.0",
    ]  # fmt: skip


def test_a_row_without_a_time_keeps_its_place(tank, save):
    table = read(save(tank.assign(time=tank.time.mask(tank.index == 5))), "level")
    assert table.y.level.equals(tank.level)
    assert re.match("Left 1 row without a time .* line 7", table.notes[-1])


def test_dates_on_a_few_rows_are_not_the_time(save):
    table = read(save(log(["01/02/2025", None, None, None, "01/01/2025"])))
    assert table.X.to_dict("list") == {"n": [0, 1, 2, 3, 4]}


PACKETS = "t,rx,rssi,x\n0.1,007,-60,1\n0.2,1e3,-70,2\n0.3,007,-62,3\n1.1,1e3,-72,4\n60,007,-64,5\n"
LONG = {"time": "t", "long": "rx:rssi", "step": 0.5}


def test_a_long_log_becomes_a_column_per_sensor(save):
    table = read(save(PACKETS), "x", **LONG)
    assert table.X.fillna(0).to_dict("list") == {"007": [-61, 0, 0, -64], "1e3": [-70, 0, -72, 0]}
    assert table.y.x.fillna(0).tolist() == [2, 0, 4, 5]
    assert table.labels.t.tolist() == ["0", "0.5", "1", "60"]
    assert sizes(table) == [3, 1]
    assert list(read(save(PACKETS), "x", ignore="007", **LONG).X) == ["1e3"]


@pytest.mark.parametrize("by", ["time", "tag"])
def test_a_historians_log_equals_the_wide_table(by, tank, save):
    long = tank.melt("time", var_name="tag").sort_values(by, kind="stable")
    table = read(save(long), "level", long="tag:value", step=600)
    pd.testing.assert_frame_equal(table.X, tank[["Temp °C", "flow", "tilt"]])
    assert table.labels.time.tolist() == tank.time.astype(str).tolist()
    for new in long, tank:
        again = read_like(save(new), table.reading, ["flow", "level"], ["level"])
        assert again.X.equals(tank[["flow", "level"]])
        assert again.y.equals(tank[["level"]])
    with pytest.raises(InputError, match="Did you mean 'level'"):
        read(save(long), "levl", long="tag:value", step=600)


def test_a_long_log_in_nanoseconds_or_across_a_clock_change(save):
    times = pd.date_range("2024-10-27", periods=300, freq="min", tz="Europe/Rome")
    for stamps in times.tz_localize(None), times.as_unit("ns").asi8:
        long = log(stamps, m=1).melt("t", ignore_index=False).sort_index(kind="stable")
        table = read(save(long), time="t", long="variable:value", step=60, keep="n")
        assert table.X.n.tolist() == list(range(300))


def test_a_sensor_that_is_never_heard_is_no_reading(save, caplog):
    reading = read(save(PACKETS), "x", **LONG).reading
    table = read_like(save("t,rx,rssi\n0,007,-50\n0,new,oops\n"), reading, ["007", "1e3"])
    assert table.X.fillna(0).values.tolist() == [[-50, 0]]
    assert "no reading of '1e3'" in caplog.text
    assert read_like(save(PACKETS), reading, []).X.shape == (4, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step": None}, "go together"),
        ({"step": 0}, "positive"),
        ({"step": 1e3}, "one --step"),
        ({"long": "rx"}, "two column names"),
        ({"time": None, "ignore": "t"}, "--time"),
        ({"step": "1s"}, "no known unit"),
        ({"time": "x"}, "two uses"),
    ],
)
def test_long_options_are_checked(options, message, save):
    with pytest.raises(InputError, match=message):
        read(save(PACKETS), "x", **LONG | options)

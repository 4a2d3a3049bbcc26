"""The reader of single lines, against the reader of whole files."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewer
from fewer.files.clock.line_times import LineTimes
from fewer.files.formats.decoding import open_lines
from fewer.files.lines import LineReader
from fewer.files.request import Request

LEVEL = Request(("level",))


def read_lines(path, names):
    with open_lines(path, LEVEL) as text:
        records = [record for record in LineReader(text, LEVEL) if record.kind == "row"]
    folded = [{name[0].lower(): v for name, v in each.readings.items()} for each in records]
    return np.array([[row.get(name[0].lower(), np.nan) for name in names] for row in folded])


def assert_agree(path):
    table = fewer.read(path, "level")
    whole = table.X.join(table.y)
    np.testing.assert_array_equal(read_lines(path, whole.columns), whole, str(path))


SPELLINGS = [
    "{:.2f}".format,
    "{:,.2f}".format,
    "{:.4e}".format,
    lambda value: f"{value:,.2f}".replace(",", " "),
    lambda value: f"{value:,.2f}".replace(",", "\xa0").replace("-", "−"),
    lambda value: f"({-value:.2f})" if value < 0 else f"${value:.2f}",
    "{:.2f} kg".format,
]


@given(
    separator=st.sampled_from(",;\t|"),
    comma=st.booleans(),
    spellings=st.lists(st.sampled_from(SPELLINGS), min_size=3, max_size=3),
    title=st.sampled_from([[], [["Tank log", "", "", ""], [""] * 4], [["Log of level"], []]]),
    units=st.sampled_from([[], [["", "l/h", "°C", "cm"]]]),
    gap=st.sampled_from(["", "NA", "#N/A", "-"]),
    again=st.booleans(),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    seed=st.integers(0, 99),
)
def test_both_readers_agree(
    tmp_path_factory, separator, comma, spellings, title, units, gap, again, quoting, seed
):
    marks = str.maketrans(".,", ",.") if comma else {}
    rows = [
        [
            f"2025-03-11 20:{t:02}",
            *(f(v).translate(marks) for f, v in zip(spellings, row, strict=True)),
        ]
        for t, row in enumerate(np.random.default_rng(seed).normal(0, 2000, (20, 3)))
    ]
    rows[7][1] = rows[9][3] = gap
    head, text = [*title, ["Time", "flow", "heat", "LEVEL"], *units], io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([*head, *rows[:12], *(head if again else []), *rows[12:]])
    path = tmp_path_factory.getbasetemp() / "agree.csv"
    path.write_bytes(text.getvalue().encode())
    assert_agree(path)


def test_both_readers_agree_on_files_as_people_save_them(shared):
    apart = ("newest-first.csv", "packed.csv.gz", "workbook.xlsx")  # no feed comes like these
    same = [path for path in (shared / "inputs/same").iterdir() if path.name not in apart]
    logs = ["padded-title.csv", "minus-sign.csv", "thousands-spaces.csv"]
    for path in [*same, *(shared / "inputs/logs" / name for name in logs)]:
        assert_agree(path)


def test_no_line_is_read_ahead():
    lines = iter(["Tank", "a,level", "m,cm", "1,2", "oops", "3,4", "5,6"])
    reader = LineReader(lines, LEVEL)
    assert lines.__length_hint__() == 5
    assert [(record.line, lines.__length_hint__()) for record in reader] == [
        (4, 3), (5, 2), (6, 1), (7, 0)
    ]  # fmt: skip


def test_a_models_columns_are_read_as_in_training():
    reading = {"recording": "run", "time": "day", "separator": ";", "decimal": ","}
    reading |= {"missing": ["-999"], "date_format": "%m/%d/%Y"}
    request = Request.like(reading, ["flow", "mode"], categories=["mode"])
    lines = ["Run;Day;Hour;FLOW;mode;idle", "A;01/02/1970;0:01;1,135;2;x", "A;;;-999;none;x"]
    first, second = LineReader(lines, request)
    assert (first.cell(first.header.roles.recording), LineTimes(request).seconds(first)) == (
        "A",
        86_460,
    )
    assert (first.readings, second.readings) == ({"flow": 1.135, "mode": "2"}, {"mode": "none"})
    with pytest.raises(fewer.InputError, match="column 'mode'"):
        LineReader(["run;flow", "A;1"], request)


FEEDS = {
    "JSON Lines": ['{"a": 1.135, "LEVEL": 2}', '{"a": 1', '{"level": 4, "on": true, "b": "x"}'],
    "labels": ["Booting: 1", "a:1.135,level:2", "ready", "level:4,on:1"],
    "stamps": [f"20:00:00.000 -> {s}" for s in ("a,level,on", "1.135,2,", "ready", ",4,1")],
}


@pytest.mark.parametrize("form", FEEDS)
def test_messages_and_serial_monitors(form):
    records = list(LineReader(FEEDS[form], LEVEL))
    expected = [{"a": 1.135, "level": 2}, {}, {"level": 4, "on": 1}]
    assert [record.readings for record in records] == expected
    assert [record.kind == "row" for record in records] == [True, False, True]
    assert (LineTimes(LEVEL).seconds(records[0]) == 72_000) == (form == "stamps")


def test_the_target_may_come_late_among_labelled_readings():
    records = LineReader(["a:1", "a:2", "a:3,level:4"], LEVEL)
    assert [record.readings for record in records] == [{"a": 1}, {"a": 2}, {"a": 3, "level": 4}]


def test_a_long_log_gives_one_reading_a_line():
    request = Request.like({"long": ["tag", "value"], "time": "at"}, ["flow", "heat"])
    lines = ["at,tag,value", "0,Flow,1.5", "1,door,open", "2,heat,7"]
    assert [each.readings for each in LineReader(lines, request)] == [
        {"flow": 1.5},
        {},
        {"heat": 7},
    ]


@given(st.lists(st.text(',;:{"# 1.eal\t\0−level', max_size=12), max_size=6))
def test_no_line_stops_the_feed(lines):
    *_, last = LineReader(["a,level", "1,2", *lines, "3,4"], LEVEL)
    assert last.readings == {"a": 3, "level": 4}
    *_, last = LineReader(["a:1,level:2", *lines, "a:3,level:4"], LEVEL)
    assert last.readings == {"a": 3, "level": 4}


def test_the_line_after_a_power_cut_keeps_its_readings():
    [record] = LineReader(["flow,level", "4.\0\0\0" + "4.5,51"], LEVEL)
    assert record.readings == {"flow": 4.5, "level": 51}
    assert "zero bytes" in record.faults[0]

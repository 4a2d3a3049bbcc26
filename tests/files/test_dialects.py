"""However a table is saved, it reads back the same."""

# ruff: noqa: E501

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
from datetime import time

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from new_files import read_like

from fewer.errors import InputError
from fewer.files import read
from fewer.files.formats import monitors, rows
from fewer.files.formats.columnar import as_written
from fewer.files.schema import dates, numbers


def text(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def inserted(frame, at, line, **options):
    lines = text(frame, **options).splitlines()
    return "\n".join([*lines[:at], line, *lines[at:]]) + "\n"


def spelled(frame, column, form, **options):
    return text(frame.assign(**{column: frame[column].map(form)}), **options)


def binary(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def zipped(content, names=("log.csv", "__MACOSX/._log.csv")):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(**sheets):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
    return buffer.getvalue()


def apart(frame):
    day, clock = frame.time.dt.normalize(), frame.time.dt.time
    return frame.drop(columns="time").assign(Date=day, Time=clock)


def r_style(frame):
    quoted = frame.astype({"time": str}).rename(index=lambda i: str(i + 1))
    return quoted.to_csv(quoting=csv.QUOTE_NONNUMERIC, index_label=False)


def messages(frame):
    return frame.astype({"time": str}).to_json(orient="records", lines=True)


def pairs(frame, between=",", sign=":"):
    rows = frame.drop(columns="time").to_dict("records")
    return "".join(between.join(f"{k}{sign}{v}" for k, v in row.items()) + "\r\n" for row in rows)


def stamped(frame, lines):
    times = [frame.time[0], *frame.time][-len(lines.splitlines()) :]
    return "".join(f"{t:%T}.000 -> {s}\n" for t, s in zip(times, lines.splitlines(), strict=True))


def in_parts(frame, parts):
    told = {name: getattr(frame.time.dt, part) for name, part in parts.items()}
    return pd.concat([pd.DataFrame(told), frame.drop(columns="time")], axis=1)


def day_ends_at_midnight(frame):
    return frame.assign(time=frame.time - pd.to_timedelta(1 * (frame.time.dt.time == time()), "D"))


CLOCK = {"hour": "hour", "minute": "minute"}
BOOT = "ets Jun  8 2016 00:22:57\nrst:0x1 (POWERON_RESET),boot:0x13\nload:0x3fff0030,len:1184\n"
GERMAN = {"sep": ";", "decimal": ","}
SAVINGS = {
    "excel-german": lambda t: text(t, **GERMAN, date_format="%d.%m.%Y %H:%M").encode("cp1252"),
    "excel-unicode": lambda t: text(t, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "excel-utf8": lambda t: text(t, date_format="%m/%d/%Y %I:%M %p").encode("utf-8-sig"),
    "windows-untidy": lambda t: ("Tank\n\n" + inserted(t, 9, "\n,,,,") + "\nTotal,1,2,3,4\n\n").replace("\n", "\r\n"),
    "old-mac": lambda t: text(t, lineterminator="\r"),
    "doubled-returns": lambda t: text(t, lineterminator="\r\r\n"),
    "padded-with-nul": lambda t: text(t) + "\0" * 50,
    "pipes": lambda t: text(t, sep="|"),
    "comma-and-tab": lambda t: text(t).replace(",", ",\t"),
    "quoted-and-spaced": lambda t: text(t, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "quoted-decimal-commas": lambda t: text(t, decimal=","),
    "aligned": lambda t: text(t).replace(",", "   "),
    "spaces": lambda t: text(t, sep=" "),
    "bare-spaces": lambda t: text(t).replace("Temp °C", '"Temp °C"').replace(",", " "),
    "markdown": lambda t: re.sub("(?m)^(.+)$", r"| \1 |", inserted(t, 1, "---," * 4 + "---")).replace(",", " | "),
    "fenced": lambda t: f"```csv\n{text(t)}```\n",
    "commented-header": lambda t: "# made by numpy\n# " + text(t),
    "title": lambda t: "Tank level log\nTarget,level\nInterval,10\nGain,2\n\n" + text(t),
    "padded-title": lambda t: "Tank 4,,,,\nTarget,level,,,\n,,,,\n" + text(t),
    "long-title": lambda t: "".join(f"setting {i},{i}\n" for i in range(300)) + text(t),
    "sep-line": lambda t: "sep=;\n" + text(t, **GERMAN),
    "groups-above": lambda t: inserted(t, 0, ",Process,,,Result"),
    "units": lambda t: inserted(t, 1, ",l/h,°C,1,cm"),
    "no-units": lambda t: inserted(t, 1, ",-,-,-,-"),
    "labview": lambda t: (
        "Measurement\nSamples,9,9,9,9,\nX0,0,0,0,0,\nDelta,1,1,1,1,\nGain,2,2,2,2,\n***End***\n"
        + text(t).replace("level", "level,Comment")
    ),
    "footnotes": lambda t: text(t) + "=====\nFootnotes\n1 - Measured at the inlet\n",
    "two-lines-of-units": lambda t: inserted(t, 1, "TS,l/h,°C,-,cm\n,Avg,Avg,Smp,Smp"),
    "broken-name": lambda t: text(t).replace("Temp °C", '"Temp\n°C"'),
    "header-again": lambda t: text(t[:90]) + text(t[90:]),
    "joined-logs": lambda t: "".join(
        f"\ufeffExport {i}\n" + inserted(half, 1, ",l/h,°C,°,cm") for i, half in enumerate([t[:90], t[90:]])
    ),
    "comment": lambda t: inserted(t, 50, "# restarted"),
    "empty-rows": lambda t: inserted(t, 9, ",,,,\n\n   ") + ",,,,\n\n",
    "empty-columns": lambda t: text(t, lineterminator=",,\n"),
    "separator-after-rows": lambda t: text(t, lineterminator=",\n").replace("level,", "level"),
    "separator-after-header": lambda t: text(t).replace("level", "level,"),
    "totals": lambda t: text(t) + "Total,1,2,3,4\nMean,1,2,3,4\n\nEnd of export\n",
    "row-numbers": lambda t: t.to_csv(),
    "row-numbers-twice": lambda t: t.reset_index(names="Unnamed: 0").to_csv(),
    "unnamed-time": lambda t: t.set_index("time").rename_axis(None).to_csv(),
    "r-row-names": r_style,
    "spaces-and-case": lambda t: text(t).replace(",", ", ").replace("level", "LEVEL "),
    "copied-column": lambda t: text(pd.concat([t, t.flow], axis=1)),
    "thousands": lambda t: spelled(t, "flow", "{:,.2f}".format),
    "swiss": lambda t: spelled(t, "flow", lambda v: f"{v:,}".replace(",", "'")),
    "french": lambda t: spelled(t, "flow", lambda v: f"{v:,}".replace(",", "\u202f").replace(".", ","), **GERMAN),
    "minus-sign": lambda t: spelled(t, "tilt", lambda v: f"{v:+}".replace("-", "−")),
    "brackets": lambda t: spelled(t, "tilt", lambda v: f"({-v})" if v < 0 else v),
    "unit-in-cells": lambda t: spelled(t, "Temp °C", "{} °C".format),
    "exponents": lambda t: text(t, float_format="%.6E"),
    "newest-first": lambda t: text(t[::-1]),
    "shuffled": lambda t: text(t.sample(frac=1, random_state=0)),
    "date-beside-time": lambda t: text(apart(t), date_format="%d/%m/%y"),
    "date-once-a-day": lambda t: text(apart(t).assign(Date=lambda a: a.Date.mask(a.Date.duplicated()))),
    "unix-time": lambda t: spelled(t, "time", lambda s: s.value // 10**6),
    "day-numbers": lambda t: spelled(t, "time", lambda s: s.timestamp() / 86400 + 25569),
    "calendar": lambda t: text(in_parts(t, {"Year": "year", "Month": "month", "Day": "day"} | CLOCK)[::-1]),
    "calendar-of-buoys": lambda t: text(in_parts(t, {"YY": "year", "MM": "month", "DD": "day", "hh": "hour", "mm": "minute"})[::-1]),
    "month-names": lambda t: text(in_parts(t, {"year": "year", "day": "day"} | CLOCK).assign(month="Mar")[::-1]),
    "calendar-beside-time": lambda t: text(in_parts(t, {"year": "year", "month": "month", "day": "day", "at": "time"})[::-1]),
    "day-of-year": lambda t: text(in_parts(t, {"year": "year", "DOY": "day_of_year"} | CLOCK)[::-1]),
    "date-beside-hours": lambda t: text(in_parts(t, {"Date": "date"} | CLOCK).sample(frac=1, random_state=0)),
    "midnight-ends-the-day": lambda t: text(day_ends_at_midnight(t)),
    "midnight-ends-the-day-backwards": lambda t: text(day_ends_at_midnight(t)[::-1]),
    "stopwatch": lambda t: text(t.assign(time=t.index * 600.0).rename(columns={"time": "Time (sec)"})[::-1]),
    "record-number": lambda t: text(t.assign(entry_id=t.index + 7001)),
    "pairs-of-time-and-value": lambda t: text(pd.concat([t[["time", n]] for n in t.columns[1:]], axis=1)),
    "json-lines": messages,
    "json-lines-cut": lambda t: messages(t) + '{"time": "2025-03-14 05:2',
    "serial-labels": pairs,
    "serial-spaced": lambda t: pairs(t, "  ", " = "),
    "serial-line-each": lambda t: pairs(t, "\r\n", ": "),
    "serial-labels-reboot": lambda t: pairs(t[:90]) + BOOT + pairs(t[90:]) + "flow:11",
    "serial-stamps": lambda t: stamped(t, text(t.drop(columns="time"))),
    "serial-stamps-and-labels": lambda t: stamped(t, pairs(t)),
    "reboot": lambda t: text(t[:90]) + "2025-03-13 11:00:00,12" + BOOT + text(t[90:]),
    "greeting": lambda t: inserted(t, 50, "Card ready"),
    "cut-last-line": lambda t: text(t) + "2025-03-14 05:20:00,11",
    "zeros-inside": lambda t: text(t[:90]) + "2025-03-13 11" + "\0" * 700 + text(t[90:], header=False),
    "parquet-periods": lambda t: binary(t.assign(time=t.time.dt.to_period("min"))[::-1].to_parquet),
    "gzip": lambda t: gzip.compress(text(t).encode()),
    "bzip2": lambda t: bz2.compress(text(t).encode()),
    "xz": lambda t: lzma.compress(text(t).encode()),
    "zstd": lambda t: pa.compress(text(t).encode(), "zstd", asbytes=True),
    "zip": lambda t: zipped(text(t)),
    "xlsx": lambda t: workbook(Notes=pd.DataFrame({"by": ["hand"]}), Data=t),
    "xlsx-date-beside-time": lambda t: workbook(Data=apart(t)),
    "parquet": lambda t: binary(t.to_parquet),
    "parquet-indexed": lambda t: binary(t.set_index("time").tz_localize("CET").astype("f4").to_parquet),
}  # fmt: skip


@pytest.mark.parametrize("saving", SAVINGS)
def test_every_saving_reads_as_the_clean_table(saving, tank, save, monkeypatch):
    path, inputs = save(SAVINGS[saving](tank)), ["flow", "Temp °C", "tilt"]
    quick, reading = read(path, "level"), {"time": "time", "decimal": "."}
    for table in quick, read_like(path, reading | {"separator": ","}, inputs, ["level"]):
        assert table.X.dropna(axis=1).equals(tank[inputs])
        assert table.y.equals(tank[["level"]])
        assert not table.groups.any()
    assert np.array_equal(read(path).X.dropna(axis=1), tank.drop(columns="time"))
    monkeypatch.setattr("fewer.files.formats.text._LARGE", 0)
    large = read(path, "level")
    assert (large.X.equals(quick.X), large.labels.equals(quick.labels)) == (True, True)
    monkeypatch.setattr(rows, "_quickly", lambda *_: None)
    monkeypatch.setattr(monitors, "_quickly", lambda *_: None)
    monkeypatch.setattr(numbers, "_quickly", lambda cells, _: (None, ""))
    careful = read(path, "level")
    assert quick.X.equals(careful.X)
    assert quick.labels.equals(careful.labels)
    assert quick.summary() == careful.summary()


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    seed=st.integers(0, 2**32),
    separator=st.sampled_from(",;\t| "),
    decimal=st.sampled_from(".,"),
    thousands=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    gap=st.sampled_from(["", "NA", "n/a", "NaN", "#DIV/0!", "-", "null"]),
    form=st.sampled_from(["%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M:%S %p"]),
    title=st.sampled_from(["", "Rig 7, bay 2\n\n", "Exported;2025-01-01\n"]),
    numbered=st.booleans(),
    backwards=st.booleans(),
)
def test_any_table_in_any_dialect_reads_back_equal(
    save, seed, separator, decimal, thousands, encoding, newline, quoting, gap, form, title,
    numbered, backwards,
):  # fmt: skip
    rng = np.random.default_rng(seed)
    count, names = rng.integers(8, 40), ["a", "µ (m/s)", 'b,"c"', "d;e"][: rng.integers(1, 5)]
    values = (rng.normal(size=(count, len(names))) * 10.0 ** rng.integers(0, 7, len(names))).round(
        2
    )
    values[rng.random(values.shape) < 0.1] = np.nan
    X = pd.DataFrame(values, columns=names).assign(mode=rng.choice(["on", "été, 2"], count))
    y = pd.DataFrame({"y": rng.normal(size=count).round(2)})
    marks = str.maketrans(".,", ",." if decimal == "," else ".,")
    frame = pd.concat([X, y], axis=1)
    frame.insert(0, "when", pd.date_range("2024-12-30 22:00", periods=count, freq="h"))
    content = title + frame[:: -1 if backwards else 1].to_csv(
        sep=separator,
        float_format=lambda v: format(v, ",.2f" if thousands else ".2f").translate(marks),
        quoting=quoting,
        na_rep=gap or ("NA" if separator == " " else ""),
        date_format=form,
        index=numbered,
        lineterminator="\n",
    )
    table = read(save(content.replace("\n", newline).encode(encoding)), "y")
    pd.testing.assert_frame_equal(table.X, X, check_exact=True)
    pd.testing.assert_frame_equal(table.y, y, check_exact=True)


def cell(frame, column, value, row=57):
    frame = frame.astype({column: object})
    frame.loc[row, column] = value
    return text(frame)


REFUSALS = {
    "stray": (lambda t: cell(t, "flow", "see log"), "line 59: .*'flow' holds 'see log'"),
    "stray-first": (lambda t: cell(t, "flow", "see log", 0), "line 2: .*'see log'"),
    "stray-below-gaps": (lambda t: "T\n" + cell(t, "flow", "x").replace("\n", "\n\n", 2), "line 62"),
    "stray-time": (lambda t: cell(t, "time", "noon"), "line 59: .*'noon'.*not a date"),
    "stray-in-workbook": (lambda t: workbook(A=t.replace(t.flow[0], "off")), "'A', row 4"),
    "infinity": (lambda t: cell(t, "flow", "inf"), "line 59: .*infinity.*--missing inf"),
    "two-marks": (lambda t: cell(t, "tilt", "1,5"), "line 59: .*decimal mark"),
    "short-row": (lambda t: inserted(t, 120, "2025-03-12 15:50:00,1210"), "line 121 was cut short"),
    "long-row": (lambda t: inserted(t, 5, "2025-03-12,1,2,3,4,5"), "line 6 is too long"),
    "a-name-too-few": (lambda t: text(t).replace("tilt,", ""), "line 2 is too long"),
    "open-quote": (lambda t: inserted(t, 5, '2025-03-12,1,2,3,"4'), "line 6: a quotation mark"),
    "repeated-name": (lambda t: text(t).replace("tilt", "flow"), "'flow' heads two"),
    "no-header": (lambda t: text(t, header=False), "no line holds 'level'.*--columns"),
    "header-only": (lambda t: text(t[:0]), "no rows"),
    "empty": (lambda t: "", "no rows"),
    "mistyped": (lambda t: text(t).replace("level", "levels"), "Did you mean 'levels'"),
    "empty-target": (lambda t: text(t.assign(level=None)), "'level' is empty"),
    "bare-totals": (lambda t: text(pd.concat([n := t.drop(columns="time"), n.sum().to_frame().T])), "totals"),
    "timeless-end": (lambda t: text(t) + ",1,2,3,4\n", "line 202 has no time"),
    "two-sheets": (lambda t: workbook(A=t, B=t), "'A' and 'B'.*--sheet"),
    "cut-gzip": (lambda t: gzip.compress(text(t).encode())[:500], "damaged"),
    "cut-workbook": (lambda t: workbook(A=t)[:3000], "damaged"),
    "cut-parquet": (lambda t: binary(t.to_parquet)[:3000], "damaged"),
    "old-workbook": (lambda t: b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "xlsx"),
    "json-array": (lambda t: t.drop(columns="time").to_json(orient="records"), "JSON Lines"),
    "wide": (lambda t: "level" + ",a" * 50_000, "limit is 50,000"),
    "huge-cell": (lambda t: cell(t, "flow", "x" * 100_001), "line 59.*100,000"),
}  # fmt: skip


@pytest.mark.parametrize("fault", REFUSALS)
def test_a_damaged_file_is_refused_with_its_cause(fault, tank, save):
    write, message = REFUSALS[fault]
    with pytest.raises(InputError, match=message):
        read(save(write(tank)), "level")


def test_what_a_power_cut_left_is_named(tank, save):
    content = text(tank[:9]) + "Starting up\n" + text(tank[9:20]) + "2025-03-1\n" + "\0" * 99
    assert read(save(content), "level").notes == [
        "Skipped 3 damaged lines (11, 24, 25), as a restart or a power cut leaves.",
        "Skipped 1 line of titles, units or notes (12).",
    ]


def test_nested_messages_may_change_their_types_and_names(save):
    lines = ['{"a": {"b": 1.5}, "y": 1}', '{"a": {"b": "n/a"}, "y": 2, "on": true}', '{"y": 4}']
    table = read(save("\n".join(lines)), "y")
    assert table.X.fillna(0).to_dict("list") == {"a.b": [1.5, 0, 0], "on": [0, 1, 0]}


def test_a_percentage_is_one_number(save):
    book = openpyxl.Workbook()
    for row in ["wet", "y"], [0.45, 1], [0.07, 2]:
        book.active.append(row)
    for cell in book.active["A"][1:]:
        cell.number_format = "0%"
    path = save(binary(book.save))
    assert read(path, "y").X.equals(read(save("wet,y\n45%,1\n7%,2\n"), "y").X)
    assert read_like(path, None, ["wet"]).X.wet.tolist() == [45, 7]


def test_the_quick_ways_equal_the_careful_ones(save, monkeypatch):
    rng = np.random.default_rng(0)
    singles = (rng.normal(size=1500) * 10.0 ** rng.integers(-9, 15, 1500)).astype("f4")
    assert as_written(singles).tolist() == [float(str(single)) for single in singles]
    frame = pd.DataFrame(
        {"when": pd.date_range("2025-01-30", periods=1500, freq="7min"), "y": singles}
    )
    path = save(text(frame, **GERMAN, date_format="%d.%m.%Y %H:%M"))
    quick = read(path, "y")
    monkeypatch.setattr(dates, "_by_halves", lambda *_: None)
    monkeypatch.setattr(numbers, "_quickly", lambda *_: (None, ""))
    careful = read(path, "y")
    assert quick.y.equals(careful.y)
    assert np.array_equal(quick.seconds, careful.seconds)


def test_options_settle_the_sheet_and_the_encoding(tank, save):
    assert len(read(save(workbook(A=tank, B=tank[:9])), "level", sheet="b").X) == 9
    russian = text(tank.rename(columns={"flow": "Поток"}))
    table = read(save(russian.encode("cp1251")), "level", encoding="cp1251")
    for encoding in "cp1251", "utf-8":
        new = read_like(save(russian.encode(encoding)), table.reading, ["Поток"])
        assert new.X["Поток"].tolist() == tank.flow.tolist()


@pytest.mark.parametrize("separator", [",", ";", "\t", " ", "   "])
def test_columns_name_a_file_without_a_header(separator, save):
    content = "Data (a,b,y).\n\n1.5,NA,3\n4,5,6\n7,8,9\n".replace(",", separator)
    table = read(save(content), "y", columns="a,b,y")
    assert table.X.fillna(0).values.tolist() == [[1.5, 0], [4, 5], [7, 8]]
    assert "skipped 1 line" in table.summary()
    with pytest.raises(InputError, match="3 columns, but there are names for 4"):
        read(save(content), "y", columns="a,b,c,y")


def test_a_row_of_words_is_not_taken_for_the_header(save):
    years = ",".join(map(str, range(1990, 2000)))
    table = read(save(f"place,{years}\nA{',2' * 10}\nB{',' * 10}\nC{',3' * 10}\n"))
    assert table.X["1990"].fillna(0).tolist() == [2, 0, 3]


def test_the_decimal_option_leaves_a_workbooks_numbers_alone(save):
    frame = pd.DataFrame({"a": [1.234, "n/a"], "b": ["1,234", "2"], "y": [1, 2]})
    assert read(save(workbook(A=frame)), "y", decimal=",").X.iloc[0].tolist() == [1.234, 1.234]


def test_line_ends_may_change_deep_in_a_file(save):
    table = read(save("a,y\n" + "1.5,2\n" * 40_000 + "3,4\r5,6\r\n7,8\r9,10"), "y")
    assert table.y.y[-5:].tolist() == [2, 4, 6, 8, 10]


def test_damage_never_crashes_the_reader(tank, save):
    rng, clean = np.random.default_rng(0), text(tank[:12]).encode()
    for _ in range(100):
        data = bytearray(clean)
        for at in rng.integers(len(data), size=rng.integers(1, 6)):
            data[at] = rng.choice(list(b',;"\n\r -.:e#9\0\xff'))
        try:
            table = read(save(bytes(data), "damaged.csv"), "level")
        except InputError:
            continue
        assert len(table.X) == len(table.y) == len(table.groups) >= 10

"""Finds the columns that tell the time, and reads them."""

import logging
import re
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from fewer.errors import InputError
from fewer.files import dates
from fewer.files.cells import NO_VALUE, TIME_NAME
from fewer.files.names import counted, shown
from fewer.files.numbers import maybe_numbers
from fewer.files.raw import RawTable, matches
from fewer.files.request import Options, Request

_PLAIN_NUMBER = re.compile(r"[-+]?\d*[.,]?\d*([eE][-+]?\d+)?")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?")
_SAMPLE = 40
UNIX_TIME = (5e8, 5e9)  # seconds, from 1985 to 2128
_DAY_NUMBERS = (30_000, 60_000)  # as spreadsheets count them, from 1982 to 2064
Kind = Literal["date", "zoned", "clock", "number"]


class Time(NamedTuple):
    columns: list[int]  # one, or a date and a time of day
    seconds: np.ndarray  # for small plain numbers, in their own unit
    kind: Kind
    unit: float = 1  # how many of the column's units make a second


def kind_of(raw: RawTable, column: int, request: Request, named: bool = False) -> Kind | None:
    """Whether a column holds dates or times of day, going by its first cells."""
    cells = raw.columns[column]
    named = named or bool(TIME_NAME.fullmatch(raw.names[column]))
    sample = [str(cell).strip() for cell in cells.drop_null()[: 3 * _SAMPLE].to_pylist()[::3]]
    plain = all(map(_PLAIN_NUMBER.fullmatch, sample))
    sample = [] if plain and not named else [s for s in sample if not re.match(NO_VALUE, s)]
    if not sample:
        return None
    text = pa.array(sample)
    if (form := request.date_format) and not np.isnan(dates.with_format(text, form)[0]):
        return "date"
    if plain and not all(map(_COMPACT_DATE.fullmatch, sample)):
        return None
    stamps = dates.take_apart(text)
    days = [stamps.days[i] for i in stamps.which]
    if np.mean(list(map(dates.is_date, days))) > 0.5:
        return "date"
    clocks = ~np.isnan(stamps.clock) & (np.array(days) == "")
    return "clock" if (clocks | matches(text, dates.DOTTED_CLOCK)).mean() > 0.5 else None


def find_time(
    raw: RawTable, named: int | None, kinds: dict[int, Kind | None], request: Request
) -> Time | None:
    """The time of every row. `kinds` has the columns that have no other use."""
    if named is not None:
        kinds = kinds | {named: kind_of(raw, named, request, named=True)}
        return _complete(raw, _read(raw, named, kinds, request))
    dated = [i for i, kind in kinds.items() if kind == "date"]
    dated = [i for i in dated if i - 1 not in dated or not _is_dotted_clock(raw, i)]
    if "clock" not in kinds.values():  # beside a time, a date may be written once a day
        dated = [i for i in dated if 2 * raw.columns[i].null_count < len(raw)]
    try:
        if dated:
            finest = max(dated, key=lambda i: _merit(raw, i)) if dated[1:] else dated[0]
            return _complete(raw, _read(raw, finest, kinds, request))
        for i, kind in kinds.items():
            if time := _undated(raw, i, kind, request):
                return _complete(raw, time)
    except InputError:
        if not request.options.tabular:  # independent rows need no order
            raise
    return None


def _merit(raw: RawTable, column: int) -> tuple[bool, bool]:
    """Of several date columns, the time is the first that is filled in and keeps changing."""
    text = raw.text(column)
    return len(text.unique()) > len(text) / 2, matches(text, NO_VALUE).mean() < 0.1


def _is_dotted_clock(raw: RawTable, column: int) -> bool:
    return bool(matches(raw.text(column, slice(1000)), dates.DOTTED_CLOCK).all())


def _read(raw: RawTable, column: int, kinds: dict[int, Kind | None], request: Request) -> Time:
    if kinds[column] is None:
        if (numbers := maybe_numbers(raw, column, _as_written(request))) is None:
            raise InputError(
                f"{raw.cell(0, column)}, which is not a number or a date of a known form. "
                "Give the form with --date-format, as in %d/%m/%Y."
            )
        return _numeric(column, numbers)
    nearest = sorted(kinds.keys() - {column}, key=lambda i: abs(i - column - 0.1))
    if kinds[column] == "clock":
        day = next((i for i in nearest if kinds[i] == "date" and _is_day(raw, i)), None)
        if day is None:
            return Time([column], dates.to_clock(raw, column), "clock")
        columns = [day, column]
    else:
        clocks = [i for i in nearest if kinds[i] == "clock"]
        clocks += [i for i in nearest[:1] if kinds[i] == "date" and _is_dotted_clock(raw, i)]
        columns = [column, *clocks[:1]] if clocks and _is_day(raw, column) else [column]
    beside = dates.to_clock(raw, columns[1]) if columns[1:] else None
    seconds, zoned = dates.to_dates(raw, columns[0], beside, request)
    return Time(columns, seconds, "zoned" if zoned else "date")


def _as_written(request: Request) -> Request:
    """A time of 0 is a time, even where 0 stands for no reading."""
    return Request(given=Options(decimal=request.given.decimal), found=replace(request.found))


def _is_day(raw: RawTable, column: int) -> bool:
    """Whether dates lack a time of day. Spreadsheets give them midnight."""
    return not np.nan_to_num(dates.take_apart(raw.text(column, slice(1000))).clock).any()


def _numeric(column: int, numbers: np.ndarray) -> Time:
    """Unix time shows its unit by its size."""
    least = np.fmin.reduce(numbers)
    unit = next((unit for unit in (1e9, 1e6, 1e3) if _within(least / unit, UNIX_TIME)), 1)
    return Time([column], numbers / unit, "number", unit)


def _within(values: np.ndarray, limits: tuple[float, float]) -> bool:
    return bool(np.all((limits[0] < values) & (values < limits[1])))


def _undated(raw: RawTable, column: int, kind: Kind | None, request: Request) -> Time | None:
    """Times of day, Unix time and spreadsheets' day numbers count if they run one way."""
    name = raw.names[column]
    if kind == "clock":
        time = Time([column], dates.to_clock(raw, column), "clock")
    elif TIME_NAME.fullmatch(name) and (n := maybe_numbers(raw, column, request)) is not None:
        time = _numeric(column, n)
    else:
        return None
    seconds = time.seconds[~np.isnan(time.seconds)]
    steps = np.sign(np.diff(seconds))
    if not steps.any() or abs(steps.sum()) < 0.8 * np.count_nonzero(steps):
        return None
    if kind == "clock" or _within(seconds, UNIX_TIME) or _within(seconds, _DAY_NUMBERS):
        return time
    if request.inputs is None and not request.given.tabular:
        logging.getLogger("fewer").warning(
            f"{shown(name)} is read as an input. If it is the time, pass --time {shown(name)}."
        )
    return None


def _complete(raw: RawTable, time: Time) -> Time:
    """A row without a time stays behind the row above it. At the end, it may be a total."""
    absent = np.isnan(time.seconds)
    if not absent.any():
        return time
    if absent[-1] or absent.mean() > 0.5:
        raise InputError(
            f"{raw.place(np.flatnonzero(absent)[-1])} has no time in "
            f"{shown(raw.names[time.columns[-1]])}. Fill it in or delete the line; if the column "
            "is not the time, leave it out with --ignore."
        )
    logging.getLogger("fewer").warning(
        f"{raw.place(int(np.argmax(absent)))} has no time, so it stays next to the row above "
        f"({counted(absent.sum(), 'such row')} in all)."
    )
    return time._replace(seconds=np.asarray(pd.Series(time.seconds).ffill().bfill()))

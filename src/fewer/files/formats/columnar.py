"""Tables whose cells have types already: Parquet's, and those that Arrow finds in JSON Lines."""

import json
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewer.data.ordering import runs_one_way
from fewer.data.times import calendar_columns
from fewer.files.cells import TIME_NAME, check_width
from fewer.files.formats.layout import column_name
from fewer.files.formats.raw import RawTable
from fewer.files.names import match
from fewer.files.request import Request

SECONDS = "Time (s)"  # the name under which numbers are a time with a known unit
_CACHED = 2**14  # numbers at a time stay in the cache, which halves the time of several passes
DASK_INDEX = "__null_dask_index__"


def read_parquet(
    origin: str, source: BinaryIO, request: Request, rows: range | None = None
) -> RawTable:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(source, buffer_size=1 << 20)
    raw = read_typed(origin, file.schema_arrow, lambda own: _read(file, own, rows), request)
    raw.lines += rows.start if rows else 0
    return raw


def read_typed(
    origin: str, schema: pa.Schema, read: Callable[[list[str] | None], pa.Table], request: Request
) -> RawTable:
    """`read` gives some columns of a Parquet file or dataset, or all for None."""
    check_width(origin, len(schema))
    table = read(columns := _of_use(schema, request))
    if columns and all(column.null_count for column in table.columns):
        table = read(None)  # only all columns can tell whether a row is empty
    table = flattened(table)
    if DASK_INDEX in table.column_names and pa.types.is_integer(table[DASK_INDEX].type):
        table = table.drop_columns(DASK_INDEX)
    raw = from_arrow(origin, table)
    if (column := _stopwatch(raw, table.schema.types, request)) is not None:
        raw.names[column] = SECONDS
    return raw


def flattened(table: pa.Table) -> pa.Table:
    """With a column for each field of a struct."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    # pandas' periods are times, and not the numbers that they are stored as.
    for i, field in enumerate(table.schema):
        if frequency := _period(field):
            cells = table[i].combine_chunks()
            ordinals = getattr(cells, "storage", cells).fill_null(pd.NaT.value)
            times = pd.PeriodIndex.from_ordinals(np.asarray(ordinals), freq=frequency)
            table = table.set_column(i, field.name, pa.array(times.to_timestamp()))
    return table


def _stopwatch(raw: RawTable, types: list[pa.DataType], request: Request) -> int | None:
    """The column of durations that tells the time, in a table that has no other time."""
    asked = match([*request.named, *request.given.keep], raw.names).values()
    free = [i for i, t in enumerate(types) if pa.types.is_duration(t) and raw.names[i] not in asked]
    others = [name for i, name in enumerate(raw.names) if i not in free]
    if any(map(pa.types.is_timestamp, types)) or any(map(TIME_NAME.fullmatch, others)):
        return None
    return next((i for i in free if runs_one_way(np.asarray(raw.columns[i], float))), None)


def _of_use(schema: pa.Schema, request: Request) -> list[str] | None:
    """For a model: all columns but the readings that it has no use for. None for all."""
    names, found = [*map(column_name, schema.names)], request.found
    named = match([*request.named, found.device or ""], names)
    lacking = not named.keys() >= {*request.needed} or len({*names}) < len(names)
    seeks_time = request.find_time and not (request.time or found.calendar)
    if request.training or lacking or found.leaders or seeks_time:
        return None
    times = [*filter(TIME_NAME.fullmatch, names), *calendar_columns(names).values()]
    used = {*named.values(), *times}
    fields = zip(schema, names, strict=True)
    return [
        f.name for f, name in fields if name in used or not pa.types.is_floating(f.type)
    ] or None


def _read(file: Any, columns: list[str] | None, rows: range | None) -> pa.Table:
    """Some rows, without holding any of the others."""
    if not rows:
        return file.read(columns)
    ends = np.cumsum(
        [0, *(file.metadata.row_group(i).num_rows for i in range(file.num_row_groups))]
    )
    groups = np.flatnonzero((ends[:-1] < rows.stop) & (ends[1:] > rows.start)).tolist()
    at, batches = int(ends[groups[0]]), []
    for batch in file.iter_batches(min(len(rows), 1 << 14), groups, columns, use_threads=False):
        if at + len(batch) > rows.start:
            batches.append(batch[max(rows.start - at, 0) : rows.stop - at])
        if (at := at + len(batch)) >= rows.stop:
            break
    return pa.Table.from_batches(batches)


def _period(field: pa.Field) -> str | None:
    """The frequency of a column of periods. pandas registers their type only once it writes one."""
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return str(field.type.freq)
    facts = field.metadata or {}
    if facts.get(b"ARROW:extension:name") == b"pandas.period":
        return str(json.loads(facts[b"ARROW:extension:metadata"])["freq"])
    return None


def from_arrow(origin: str, table: pa.Table) -> RawTable:
    columns = [_stored(column.combine_chunks()) for column in table.columns]
    names = [column_name(name.replace(DASK_INDEX, "")) for name in table.column_names]
    return RawTable(origin, names, columns, np.arange(len(table)) + 1)


def _stored(column: pa.Array) -> pa.Array:
    """Numbers and timestamps stay as they are, and all else becomes text."""
    kind = column.type
    if pa.types.is_float64(kind) or pa.types.is_integer(kind) or pa.types.is_timestamp(kind):
        return column
    if pa.types.is_float32(kind):
        return pa.array(as_written(np.asarray(column)), mask=np.asarray(pc.is_null(column)))
    if pa.types.is_duration(kind):
        return pa.array(column.to_pandas().dt.total_seconds())
    try:
        text = column.cast(pa.string())
    except pa.ArrowException:  # lists and the like
        return pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], "str")
    return pc.replace_substring_regex(text, r"\.0+$", "") if pa.types.is_time(kind) else text


def as_written(singles: np.ndarray) -> np.ndarray:
    """Single floats as the shortest decimals that give them, which is what a CSV of them holds.

    >>> as_written(np.array([0.1, 1135.85], np.float32)).tolist()
    [0.1, 1135.85]
    """
    if len(singles) > _CACHED:
        return np.concatenate(
            [*map(as_written, np.array_split(singles, len(singles) // _CACHED + 1))]
        )
    values = singles.astype(float)
    rows = np.flatnonzero((abs(values) > 1e-13) & (abs(values) < 1e22))  # exact powers of ten
    size = np.floor(np.log10(abs(values[rows]))).astype(int)
    powers = 10.0 ** np.arange(24)
    for digits in range(6, 10):
        up, down = (
            powers[np.maximum(digits - 1 - size, 0)],
            powers[np.maximum(size + 1 - digits, 0)],
        )
        rounded = np.round(values[rows] * up / down) * down / up
        exact = rounded.astype(np.float32) == singles[rows]
        values[rows[exact]] = rounded[exact]
        rows, size = rows[~exact], size[~exact]
    return values

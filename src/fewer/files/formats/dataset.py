"""A folder of Parquet parts, as Arrow, Spark and Dask write it: one table, in time order."""

import re
import warnings
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewer.data.ordering import UNIX_TIME
from fewer.data.times import calendar_columns
from fewer.errors import InputError
from fewer.files.cells import is_time_name
from fewer.files.formats.columnar import DASK_INDEX, flattened, read_typed
from fewer.files.formats.paths import PARTS, parts_of
from fewer.files.formats.raw import RawTable
from fewer.files.names import match
from fewer.files.request import Extent, Request

_DAY, _CLOCK = r"\d{4}-\d\d-\d\d", r"\d\d:\d\d"  # as Arrow prints them; such text sorts too
_ANY_DAY = r"\d{1,4}([-./])\w{1,3}\1\d{1,4}"
_MARKS = 64  # times that are sampled for each stretch, to find where to cut


@dataclass(frozen=True)
class _Period(Extent):
    """The rows of a dataset between two times. `start` and `stop` are estimates."""

    condition: Any = None
    on_steps: bool = False

    def until(self, later: Self) -> Self:
        return replace(self, stop=later.stop, condition=self.condition | later.condition)


def spares_steps(extent: Extent) -> bool:
    """Whether there is a --step, and the extent cuts through none."""
    return isinstance(extent, _Period) and extent.on_steps


def read_dataset(origin: str, path: Path, request: Request) -> RawTable:
    dataset, extent = _open(origin, path), request.extents.get(path)
    keys = _time_columns(dataset, request)

    def read(columns: list[str] | None) -> pa.Table:
        columns = columns and [n for n in dataset.schema.names if n in columns or n in keys]
        if isinstance(extent, _Period):
            table = dataset.to_table(columns, extent.condition, fragment_readahead=1)
        elif extent:
            table = _rows(dataset, columns, range(extent.start, extent.stop))
        else:
            table = dataset.to_table(columns)
        if not keys:
            return table
        times = pa.table([_sortable(flattened(table)[key]) for key in keys], keys)
        order = np.asarray(pc.sort_indices(times, [(key, "ascending") for key in keys]))
        # Parts that follow each other stay as they are, for the hour that daylight saving repeats.
        lasts = np.cumsum([part.count_rows() for part in dataset.get_fragments()]) - 1
        in_order = not extent and (np.maximum.accumulate(order)[lasts] == lasts).all()
        return table if in_order else table.take(order)

    raw = read_typed(origin, dataset.schema, read, request)
    raw.lines += extent.start if extent else 0
    if not keys and _is_partitioned(dataset) and not request.options.tabular:
        raw.notes.append(
            f"took the rows of {origin} partition by partition, as no one time orders them"
        )
    return raw


def _is_partitioned(dataset: Any) -> bool:
    return len({Path(file).parent for file in dataset.files}) > 1


def _is_spelled(time: object) -> bool:
    """Whether it is text that doesn't sort as the times do."""
    return isinstance(time, str) and not re.match(f"{_DAY}|{_CLOCK}", time)


def _sortable(times: pa.ChunkedArray) -> pa.ChunkedArray:
    """A row without a time stays behind the row above it."""
    if pa.types.is_dictionary(times.type):
        times = times.cast(times.type.value_type)
    if len(times) and _is_spelled(times[0].as_py()):
        with warnings.catch_warnings(action="ignore"):  # that a date has the other order
            both = [
                pd.to_datetime(times.to_pandas(), errors="coerce", dayfirst=d, utc=True)
                for d in (True, False)
            ]
        # The wrong order of day and month fails on some dates, or scatters them over the year.
        dates = min(both, key=lambda own: (own.isna().sum(), own.max() - own.min()))
        times = pa.chunked_array([pa.array(dates)])
    return pc.fill_null_forward(times.cast("int64") if pa.types.is_duration(times.type) else times)


def stretches(path: Path, request: Request, size: int) -> list[Extent]:
    """A Parquet file or dataset in extents of about `size` rows, which follow each other."""
    from pyarrow.parquet import read_metadata

    dataset = _open(str(path.parent), path) if path.name == PARTS else None
    rows = dataset.count_rows() if dataset else read_metadata(path).num_rows
    count = max(-(-rows // size), 1)
    if not dataset or count == 1 or not (keys := _time_columns(dataset, request)):
        ends = [rows * i // count for i in range(count + 1)]
        return [Extent(start, stop, lines=start) for start, stop in pairwise(ends)]
    first = dataset.head(1, fragment_readahead=1).to_pydict().get(keys[0])
    kind = first and dataset.schema.field(keys[0]).type
    if (
        not first
        or pa.types.is_dictionary(kind)
        or isinstance(kind, pa.BaseExtensionType)
        or _is_spelled(first[0])
    ):
        return [Extent(0, rows)]  # Arrow can't pick rows by such times
    every, seen, sample = max(size // _MARKS, 1), 0, []
    for batch in dataset.to_batches(keys[:1], fragment_readahead=1):
        sample.append(batch[0].take(np.arange(-seen % every, len(batch), every)))
        seen += len(batch)
    marks = pa.concat_arrays(sample).drop_null().sort()
    step = request.options.step
    if on_steps := bool(step and pa.types.is_timestamp(marks.type)):
        seconds = step.total_seconds() if isinstance(step, timedelta) else step or 0
        marks = pc.floor_temporal(marks, max(round(seconds * 1000), 1), "millisecond")
    cuts = marks.take(np.arange(count) * len(marks) // count).unique()[1:]
    time, everything = pc.field(keys[0]), pc.scalar(True)
    # Rows without a time come last, as they do in a sorted table.
    before = [~everything, *((time < cut) & time.is_valid() for cut in cuts), everything]
    ends = np.linspace(0, rows, len(before)).astype(int).tolist()
    return [
        _Period(start, stop, lines=start, condition=~earlier & own, on_steps=on_steps)
        for (start, stop), (earlier, own) in zip(pairwise(ends), pairwise(before), strict=True)
    ]


def _open(origin: str, path: Path) -> Any:
    """Arrow alone would take the first part's columns for all, though that part may be empty."""
    from pyarrow import dataset, parquet

    schemas: dict[Path, pa.Schema] = {}
    for part in [part for part in parts_of(path) if part.stat().st_size]:
        try:
            facts = parquet.read_metadata(part)
        except (OSError, pa.ArrowException) as error:
            raise OSError(f"in {part.relative_to(path.parent)}, {error}") from None
        schemas |= {part: facts.schema.to_arrow_schema()} if facts.num_rows else {}
    if not schemas:
        raise InputError(f"{origin} has no rows: its parts are empty.")
    try:
        schema = pa.unify_schemas(list(schemas.values()), promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"The parts of {origin} disagree: {error}. Write them again.") from None
    folders = [name for part in schemas for name in part.relative_to(path.parent).parts[:-1]]
    pairs = [name.split("=", 1) for name in dict.fromkeys(folders)]
    for key in dict.fromkeys(key for key, _ in pairs if key not in schema.names):
        # A value such as 01 may be a class, and so stays as it is written.
        whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", value) for k, value in pairs if k == key)
        schema = schema.append(pa.field(key, pa.int64() if whole else pa.string()))
    added = [field for field in schema if all(field.name not in s.names for s in schemas.values())]
    return dataset.dataset(
        list(map(str, schemas)),
        schema,
        "parquet",
        partitioning=dataset.partitioning(pa.schema(added), flavor="hive"),
        partition_base_dir=str(path.parent),
    )


def _time_columns(dataset: Any, request: Request) -> list[str]:
    """The columns that put the rows in order, the coarsest first."""
    head = flattened(dataset.head(_MARKS, batch_size=_MARKS, fragment_readahead=1))
    others = match([*request.needed, *request.options.ignore], head.column_names).values()
    names = [*match([request.given.time or ""], head.column_names).values()]
    names = names or [name for name in head.column_names if name not in others]
    texts = {name: str(head[name][0]) for name in names}
    stamps = [name for name in names if re.match(rf"{_ANY_DAY}[ T]\d?\d:\d\d", texts[name])]
    clocks = [name for name in names if re.match(_CLOCK, texts[name])]
    clocks = [name for name in clocks if not pa.types.is_duration(head[name].type)]
    # Of several dates, the time is the first that keeps changing.
    finest = sorted(stamps, key=lambda n: (n != request.time, -len(head[n].unique())))[:1]
    if finest and not clocks:
        return finest
    days = [name for name in names if re.match(_ANY_DAY, texts[name])][:1]
    days = [*dict.fromkeys([*days, *calendar_columns(names).values()])]
    index = ["__index_level_0__", DASK_INDEX] if _is_partitioned(dataset) else []
    counts = [n for n in _counts(head, names, request) + index if n in dataset.schema.names][:1]
    return days + (clocks[:1] or [n for n in counts if not _starts_over(dataset, n, request)])


def _counts(head: pa.Table, names: list[str], request: Request) -> list[str]:
    """Numbers and durations that may tell the time."""
    kinds = {name: head[name].type for name in names}
    numbers = [n for n, t in kinds.items() if pa.types.is_integer(t) or pa.types.is_floating(t)]
    named = [n for n in numbers if request.given.time or is_time_name(n)]
    return named + [name for name, kind in kinds.items() if pa.types.is_duration(kind)]


def _starts_over(dataset: Any, name: str, request: Request) -> bool:
    """Whether the rows are several runs, each on its own stopwatch, which a sort would mix."""
    if request.options.long or request.options.recording:
        return False
    parts = dataset.get_fragments()
    heads = [part.scanner(dataset.schema, [name]).head(_MARKS)[0].to_pylist() for part in parts]
    start = min((time for head in heads for time in head if time is not None), default=np.inf)
    if isinstance(start, int | float) and start > UNIX_TIME[0]:
        return False
    # A coarse clock repeats its first time too, but only in rows that follow each other.
    return bool(dataset.count_rows(pc.field(name) == start) > max(h.count(start) for h in heads))


def _rows(dataset: Any, columns: list[str] | None, rows: range) -> pa.Table:
    """Some rows in the order of the parts, from just the row groups that hold them."""
    at, batches = 0, []
    for group in (own for part in dataset.get_fragments() for own in part.split_by_row_group()):
        if at + group.count_rows() <= rows.start:
            at += group.count_rows()
            continue
        for batch in group.to_batches(dataset.schema, columns, batch_readahead=1):
            if at + len(batch) > rows.start:
                batches.append(batch[max(rows.start - at, 0) : rows.stop - at])
            if (at := at + len(batch)) >= rows.stop:
                return pa.Table.from_batches(batches)
    return pa.Table.from_batches(batches)

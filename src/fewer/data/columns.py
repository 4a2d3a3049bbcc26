"""The edge: turns NumPy arrays and pandas, Polars or Arrow tables into named columns."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from fewer.errors import InputError, suggestion


@dataclass(frozen=True)
class Columns:
    """`numbers` has a column per name. In a text column, it holds positions in `labels`."""

    names: list[str]
    numbers: np.ndarray
    labels: dict[str, list[str]]
    named: bool  # whether the user gave the names
    numbered: bool = False  # whether they stand for a frame's labels 0, 1, 2

    def without(self, names: Collection[str]) -> "Columns":
        """These columns emptied. They keep their place, so that the others keep theirs."""
        if not names:
            return self
        numbers = np.where(np.isin(self.names, list(names)), np.nan, self.numbers)
        labels = {name: own for name, own in self.labels.items() if name not in names}
        return replace(self, numbers=numbers, labels=labels)

    def renamed(self, names: list[str]) -> "Columns":
        new = dict(zip(self.names, names, strict=True))
        return Columns(names, self.numbers, {new[n]: v for n, v in self.labels.items()}, True)


def as_frame(table: Any) -> pd.DataFrame | None:
    """A pandas, Polars or Arrow table or column as a pandas frame. None for anything else."""
    library = type(table).__module__.partition(".")[0]
    if library in ("polars", "pyarrow"):
        table = _collected(table)
        table = table.read_all() if hasattr(table, "read_all") else table
        table = table.to_pandas()
    if isinstance(table, pd.Series):
        return table.to_frame(table.name or 0)
    return table if isinstance(table, pd.DataFrame) else None


def _collected(table: Any) -> Any:
    """A Polars LazyFrame as a frame. Anything else stays as it is."""
    return table.collect() if hasattr(type(table), "collect") else table


def is_recordings(table: Any) -> bool:
    """Whether this is a 3-D array or a list of tables."""
    if isinstance(table, list | tuple) and table:
        return len(table[0].shape) == 2 if hasattr(table[0], "shape") else np.ndim(table[0]) == 2
    return isinstance(table, np.ndarray) and table.ndim == 3


def names_of(table: Any) -> list[str] | None:
    """A frame's column names. As in scikit-learn, labels that are all numbers aren't names."""
    table = table[0] if is_recordings(table) and len(table) else table
    if hasattr(type(table), "collect_schema"):  # Polars warns if a LazyFrame is asked for columns
        return list(table.collect_schema())
    labels = getattr(table, "columns", [getattr(table, "name", None) or 0])
    labels = list(table.column_names if hasattr(type(table), "column_names") else labels)
    return list(map(str, labels)) if any(isinstance(label, str) for label in labels) else None


def to_columns(table: Any, prefix: str, only: list[str] | None = None) -> Columns:
    """Read `table`, or `only` some named columns. Unnamed ones are `prefix` and a number."""
    frame = as_frame(table)
    names = None if frame is None else names_of(frame)
    given, numbered = names is not None, False
    if frame is None:
        numbers = as_array(table, prefix)
        if numbers.dtype.kind in "OUS":
            frame = pd.DataFrame(numbers)
    elif names is None:
        numbered = types.is_integer_dtype(frame.columns)
    elif only is not None:
        frame, names = frame.iloc[:, _positions(names, only)], only
    width = numbers.shape[1] if frame is None else frame.shape[1]
    if names is None:
        own = frame.columns if frame is not None and numbered else range(width)
        names = [prefix] if (prefix, width) == ("y", 1) else [f"{prefix}{i}" for i in own]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"Two columns are named {repeated[0]!r}. Rename one.")
    labels: dict[str, list[str]] = {}
    if frame is not None:
        numbers = np.empty(frame.shape)
        plain = np.array([isinstance(t, np.dtype) and t.kind in "fiub" for t in frame.dtypes], bool)
        numbers[:, slice(None) if plain.all() else plain] = frame.loc[:, plain].to_numpy(np.float64)
        for i in np.flatnonzero(~plain):
            numbers[:, i] = _decode(names[i], frame.iloc[:, i], labels)
    return Columns(names, np.ascontiguousarray(numbers, np.float64), labels, given, numbered)


def _positions(names: list[str], wanted: list[str]) -> list[int]:
    counts = Counter(names)
    for name in wanted:
        if not counts[name]:
            unused = set(names).difference(wanted)
            raise InputError(f"The column {name!r} is missing.{suggestion(name, unused)}")
        if counts[name] > 1:
            raise InputError(f"Two columns are named {name!r}. Rename one.")
    return [names.index(name) for name in wanted]


def pick_columns(table: Any, columns: list[str], named: bool, support: np.ndarray) -> Any:
    """Some of the training `columns`, untouched: by name or label, or else by place."""
    if is_recordings(table):
        return [pick_columns(recording, columns, named, support) for recording in table]
    table = as_frame(table) if type(table).__module__.startswith("pyarrow") else _collected(table)
    names, wanted = names_of(table), np.array(columns, object)[support].tolist()
    table = table if hasattr(table, "columns") else as_array(table, "x")
    labels = [f"x{label}" for label in getattr(table, "columns", ())]
    if names is not None and named:
        positions = _positions(names, wanted)
    elif labels and set(wanted) <= set(labels) <= set(columns):
        positions = _positions(labels, wanted)
    else:
        check_width(table.shape[1], [len(support)])
        positions = np.flatnonzero(support).tolist()
    return getattr(table, "iloc", table)[:, positions]


def check_width(width: int, expected: list[int]) -> None:
    if width not in expected:
        raise InputError(
            f"X has {width} features, but fewer is expecting {expected[0]} features as input. "
            "Pass every column, or a data frame that names the kept ones."
        )


def as_given(values: Any) -> np.ndarray:
    """As an array. NumPy alone would turn a list's numbers and NaN into text, if it holds any."""
    array = np.asarray(values)
    spelled = array.dtype.kind in "US" and isinstance(values, list | tuple)
    return np.asarray(values, object) if spelled else array


def as_array(table: Any, prefix: str) -> np.ndarray:
    if hasattr(table, "toarray"):
        raise TypeError("fewer needs dense data, not sparse. Call .toarray() first.")
    array = as_given(table)
    if np.ma.is_masked(table) and array.dtype.kind != "c":
        numeric = array.dtype.kind in "fiub"
        array = np.where(table.mask, np.nan if numeric else None, array)  # type: ignore[arg-type]
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported. Pass real numbers.")
    if array.ndim == 1 and prefix == "y":
        return array[:, None]
    if array.ndim != 2:
        raise InputError(
            f"Expected a 2D table, but got {array.ndim} dimensions. "
            "Reshape your data to a row per reading and a column per input."
        )
    return array


def _decode(name: str, column: pd.Series, labels: dict[str, list[str]]) -> np.ndarray:
    """A column's numbers; for text, its positions in a new entry of `labels`."""
    if is_time(column):
        raise InputError(f"The column {name!r} holds times, which are neither inputs nor targets.")
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind not in "fiub":
        text = pd.Series(column.to_numpy(object, na_value=None))
        column = text.astype("category") if column.dtype.name.startswith("dictionary") else text
    kind = types.infer_dtype(column, skipna=True)
    if kind == "complex":
        raise InputError("Complex data not supported. Pass real numbers.")
    if kind in ("string", "categorical"):
        positions, found = pd.factorize(column, sort=True)
        labels[name] = [label_text(label) for label in found]
        return np.where(positions < 0, np.nan, positions)
    try:
        return column.to_numpy(np.float64, na_value=np.nan)
    except ValueError as error:
        raise InputError(f"The column {name!r} mixes numbers and text: {error}.") from None


def is_time(column: pd.Series | pd.Index) -> bool:
    if column.dtype.kind in "mMfiub":
        return column.dtype.kind in "mM"
    return types.infer_dtype(column, skipna=True).startswith(("date", "time", "period"))


def label_text(label: Any) -> str:
    """A category's name, the same whether it arrives as 2, 2.0 or "2"."""
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)

"""Reads several files, and joins them into one table."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fewer.errors import InputError, suggestion
from fewer.files.names import counted, listed, match, shown
from fewer.files.part import Column, Log, read_part
from fewer.files.placeholders import find_placeholder, report
from fewer.files.request import Ambiguous, Options, Reading, Request, as_names
from fewer.files.sources import open_file
from fewer.files.table import Table

MOST_CATEGORIES = 50
Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def read(
    paths: Paths,
    targets: str | Sequence[str] = (),
    *,
    recording: str | None = None,
    time: str | None = None,
    ignore: str | Sequence[str] = (),
    missing: str | float | Sequence[str | float] = (),
    columns: str | Sequence[str] | None = None,
    long: str | Sequence[str] | None = None,
    step: float | None = None,
    tabular: bool = False,
    encoding: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read CSV and its kin, xlsx or Parquet. The options are those of the command line.

    Each file is at least one recording. A damaged or ambiguous file raises `InputError`.
    """
    options = dict(locals())
    del options["paths"], options["targets"]
    return _read(
        paths, Request(tuple(dict.fromkeys(as_names(targets))), given=Options.parse(**options))
    )


def read_like(
    paths: Paths,
    reading: dict[str, Any] | None,
    inputs: Sequence[str],
    targets: str | Sequence[str] = (),
    *,
    categories: Iterable[str] = (),
    **options: Any,
) -> Table:
    """Read just `inputs` and `targets` from new files, as `reading` says. `options` override it."""
    return _read(paths, Request.like(reading, inputs, targets, categories, **options))


def _read(paths: Paths, request: Request) -> Table:
    if bool(request.options.long) != (request.options.step is not None):
        raise InputError("--long NAME:VALUE and --step SECONDS go together. Pass both.")
    parts = _read_parts(paths, request)
    _align(parts, request)
    set_aside = {name: why for part in parts for name, why in part.set_aside.items()}
    names = request.needed if request.inputs is not None else _all_names(parts)
    columns = {name: _join(name, parts) for name in names}
    if request.inputs is None:
        set_aside |= {name: why for name in names if (why := _free_text(columns[name]))}
    inputs = list(request.inputs or ())
    if request.training:
        text = {name for name in names if isinstance(columns[name], pd.Series)} & set_aside.keys()
        inputs = [name for name in names if name not in text and name not in request.targets]
    _check_presence(parts, inputs, request)
    if "none" not in request.options.missing:
        _check_placeholders(parts, [*inputs, *request.targets], request)
    offsets = np.cumsum([0] + [len(part.order) for part in parts])
    order = np.concatenate([part.order + at for part, at in zip(parts, offsets, strict=False)])
    X, y = (_frame(columns, own, order) for own in (inputs, list(request.targets)))
    for name in [name for name in y if request.inputs is None and y[name].isna().all()][:1]:
        raise InputError(f"{parts[0].raw.origin}: the target {shown(name)} is empty.")
    groups = np.cumsum(np.concatenate([part.starts for part in parts])) - 1
    remarks = _remarks(parts, X, set_aside if request.inputs is None else {})
    return Table(
        X,
        y,
        groups,
        Reading(request.options, request.found).to_data(),
        _labels(parts),
        order,
        remarks,
    )


def _read_parts(paths: Paths, request: Request) -> list[Log]:
    """The longest file goes first, since it settles the most for the others."""
    files = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    if not files:
        raise InputError("There are no files to read.")
    if request.inputs is None and len({file.resolve() for file in files}) < len(files):
        raise InputError("A file is named twice, so its rows would validate themselves.")
    raws = [open_file(file, request) for file in files]
    parts, unsettled = {}, []
    for i in sorted(range(len(raws)), key=lambda i: -len(raws[i])):
        try:
            parts[i] = read_part(raws[i], request)
        except Ambiguous:
            unsettled.append(i)
    parts |= {i: read_part(raws[i], request) for i in unsettled}
    return [parts[i] for i in range(len(raws))]


def _align(parts: list[Log], request: Request) -> None:
    """Spell every file's columns as the first file that has them does."""
    known = dict.fromkeys(parts[0].columns)
    for part in parts[1:]:
        spelling = match(part.columns, known)
        part.columns = {spelling.get(name, name): c for name, c in part.columns.items()}
        part.readings = {spelling.get(name, name): r for name, r in part.readings.items()}
        known |= dict.fromkeys(part.columns)
    for name in request.options.ignore if request.inputs is None else ():
        if not any(name in part.ignored for part in parts):
            hint = suggestion(name, [*known, *parts[0].raw.names])
            raise InputError(f"{parts[0].raw.origin} has no column {shown(name)} to ignore.{hint}")


def _all_names(parts: list[Log]) -> list[str]:
    names = list(dict.fromkeys(name for part in parts for name in part.columns))
    return sorted(names) if parts[0].is_long else names


def _join(name: str, parts: list[Log]) -> Column:
    pieces = [
        part.columns[name] if name in part.columns else np.full(len(part.order), np.nan)
        for part in parts
    ]
    texts = [part for part in parts if isinstance(part.columns.get(name), pd.Series)]
    if not texts:
        return _joined(pieces)
    for part, piece in zip(parts, pieces, strict=True):
        if isinstance(piece, np.ndarray) and not np.isnan(piece).all():
            raise InputError(
                f"The column {shown(name)} holds numbers in {part.raw.origin}, but text in "
                f"{texts[0].raw.origin}. Mend one, or leave the column out with --ignore."
            )
    return pd.concat([pd.Series(piece, dtype="str") for piece in pieces], ignore_index=True)


def _joined(pieces: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(pieces) if len(pieces) > 1 else pieces[0]


def _free_text(column: Column) -> str | None:
    """Why a text column can't be a category, if it can't."""
    if isinstance(column, pd.Series):
        count = column.nunique()
        if count > MOST_CATEGORIES or count == len(column) > 1:
            return f"text with {count:,} different values"
    return None


def _check_presence(parts: list[Log], inputs: list[str], request: Request) -> None:
    for name in request.targets:
        if not any(name in part.columns for part in parts):
            known = [*parts[0].columns, *parts[0].raw.names]
            raise InputError(
                f"{parts[0].raw.origin} has no column or sensor {shown(name)}."
                + suggestion(name, known)
            )
    for part in parts:
        absent = [name for name in [*inputs, *request.targets] if name not in part.columns]
        if absent and not part.is_long:
            raise InputError(
                f"{part.raw.origin} has no column {shown(absent[0])}, but another file has."
                f"{suggestion(absent[0], part.columns.keys() - parts[0].columns.keys())} "
                f"Give it one name in every file, or pass --ignore {shown(absent[0])}."
            )
        if absent:
            logging.getLogger("fewer").warning(
                f"{part.raw.origin} has no reading of {listed(dict.fromkeys(absent))}."
            )


def _check_placeholders(parts: list[Log], names: list[str], request: Request) -> None:
    pieces = {name: [p.readings[name][0] for p in parts if name in p.readings] for name in names}
    found = find_placeholder({name: _joined(own) for name, own in pieces.items() if own})
    if found:
        value, holders = found
        for part in parts:
            values, rows = part.readings.get(holders[0], (np.empty(0), np.empty(0, int)))
            for row in rows[values == value][:1]:
                report(part.raw.place(row), value, holders, request.inputs is None)
                return


def _frame(columns: dict[str, Column], names: list[str], order: np.ndarray) -> pd.DataFrame:
    numeric = [name for name in names if isinstance(columns[name], np.ndarray)]
    rows = order if (np.diff(order) < 0).any() else slice(None)
    numbers = np.empty((len(numeric), len(order)))
    for i, name in enumerate(numeric):
        numbers[i] = columns[name][rows]
    frame = pd.DataFrame(numbers.T, columns=numeric, copy=False)
    text = {name: c.array[rows] for name in names if isinstance(c := columns[name], pd.Series)}
    return pd.concat([frame, pd.DataFrame(text)], axis=1)[names] if text else frame


def _labels(parts: list[Log]) -> pd.DataFrame:
    frames: list[pd.DataFrame] = []
    for part in parts:
        frame = pd.DataFrame({label.name: label for label in part.labels}, range(len(part.order)))
        frames.append(frame.rename(columns=match(frame.columns, frames[0] if frames else [])))
    return pd.concat(frames, ignore_index=True)


def _remarks(parts: list[Log], X: pd.DataFrame, set_aside: dict[str, str]) -> list[str]:
    remarks = []
    if times := next((part.time_names for part in parts if part.time_names), None):
        moved = any((np.diff(part.order) < 0).any() for part in parts)
        remarks.append(f"{'sorted by' if moved else 'time from'} {' and '.join(map(shown, times))}")
    if text := [str(name) for name, kind in X.dtypes.items() if kind != np.float64]:
        remarks.append(f"categories in {listed(text)}")
    reasons = defaultdict(list)
    for name, why in set_aside.items():
        reasons[why].append(name)
    if reasons:
        each = [f"{listed(names)} ({why})" for why, names in reasons.items()]
        remarks.append("set aside " + ", ".join(each))
    if lines := [line for part in parts for line in part.raw.skipped]:
        which = f" ({', '.join(map(str, lines))})" if len(parts) == 1 and len(lines) < 7 else ""
        remarks.append(f"skipped {counted(len(lines), 'line')} of titles, units or notes{which}")
    return remarks

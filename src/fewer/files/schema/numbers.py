"""Turns a column of cells into numbers, or finds that it is text."""

import logging
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewer.errors import InputError, shown
from fewer.files.cells import NO_VALUE, NUMBER, RESPELLINGS, UNIT
from fewer.files.formats.raw import RawTable, matches
from fewer.files.request import Ambiguous, Request

_PROBE = 200  # cells that usually settle a question about a whole column
_CODES = 10  # this many different numbers may be labels among a category's others
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}|[^.,]*")


def to_numbers(raw: RawTable, column: int, request: Request) -> np.ndarray:
    """A column that must hold numbers, with NaN for no reading."""
    values = maybe_numbers(raw, column, request, must=True)
    assert values is not None
    return values


def maybe_numbers(
    raw: RawTable, column: int, request: Request, must: bool = False
) -> np.ndarray | None:
    """A column's numbers, or None if it is text. Stray text among numbers is an error."""
    values = _plain(raw, column, request)
    if values is None:
        values = _spelled(raw, column, request, must)
    if values is None:
        return None
    if placeholders := [v for word in request.options.missing if (v := _number(word)) is not None]:
        values = np.where(np.isin(values, placeholders), np.nan, values)
    for row in np.flatnonzero(np.isinf(values))[:1]:
        raise InputError(
            f"{raw.cell(row, column)}, an infinity. Mend it, or pass --missing {values[row]} "
            "if it stands for no reading."
        )
    return values


def to_text(raw: RawTable, column: int, request: Request) -> pd.Series:
    """A column of categories. Among those, "none" is one like any other."""
    text = raw.text(column)
    absent = _absent(text, request) & ~matches(text, "(?i)^(none|nil|unknown|unavailable)$")
    return text.to_pandas().mask(absent)


def _number(word: str) -> float | None:
    try:
        return float(word.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None


def _absent(text: pa.Array, request: Request) -> np.ndarray:
    words = pc.is_in(pc.utf8_lower(text), pa.array(request.options.missing, pa.string()))
    return matches(text, NO_VALUE) | np.asarray(words)


def _plain(raw: RawTable, column: int, request: Request) -> np.ndarray | None:
    """The quick way, for numbers as programs write them."""
    cells = raw.columns[column]
    if not pa.types.is_string(cells.type):
        return None if pa.types.is_timestamp(cells.type) else np.asarray(cells, float)
    commas = [cell for cell in cells[:_PROBE].to_pylist() if cell and "," in cell]
    if commas:
        return _with_commas(cells, commas, request)
    try:
        cells[:_PROBE].cast(pa.float64())  # failing on a whole column is slow
        values = np.asarray(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    if request.given.decimal == "," and raw.separator:
        return None
    if any(not _EITHER.fullmatch(cell or "") for cell in cells[:_PROBE].to_pylist()):
        request.found.decimal = request.found.decimal or "."
        return values
    return None if pc.any(pc.match_substring(cells, ".")).as_py() else values


def _with_commas(cells: pa.Array, sample: list[str], request: Request) -> np.ndarray | None:
    """The quick way for decimal commas, where some cell shows that they part no thousands."""
    if request.given.decimal == ".":
        return None
    sure = request.given.decimal or not all(map(_EITHER.fullmatch, sample))
    if not sure or not re.match(NUMBER[","], sample[0]):
        return None
    text = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    nulls, offsets, characters = text.buffers()
    codes = np.frombuffer(characters, np.uint8)
    if (codes == ord(".")).any():
        return None
    points = pa.py_buffer(codes + np.uint8(ord(".") - ord(",")) * (codes == ord(",")))
    text = pa.Array.from_buffers(text.type, len(text), [nulls, offsets, points], offset=text.offset)
    try:
        text[:_PROBE].cast(pa.float64())
        values = np.asarray(text.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    request.found.decimal = request.found.decimal or ","
    return values


def _spelled(raw: RawTable, column: int, request: Request, must: bool) -> np.ndarray | None:
    encoded = raw.text(column).dictionary_encode()
    text, which = encoded.dictionary, np.asarray(encoded.indices)
    present = ~_absent(text, request)
    fits = {mark: matches(text, pattern) & present for mark, pattern in NUMBER.items()}
    unit = ""
    if (present & ~fits["."] & ~fits[","]).any():
        text, unit = _respelled(text, present)
        fits = {mark: matches(text, pattern) & present for mark, pattern in NUMBER.items()}
    if not must and _is_text(fits["."] | fits[","], present, which):
        return None
    marked = matches(text, "[.,]") & present
    mark = _decimal_mark(raw, column, request, fits, marked, which)
    for row in np.flatnonzero((present & ~fits[mark])[which])[:1]:
        raise _stray(raw, row, column, mark, fits["."][which[row]] or fits[","][which[row]])
    if unit:
        logging.getLogger("fewer").warning(
            f"{raw.origin}: {shown(raw.names[column])} is read as numbers, in {unit.strip()}."
        )
    digits = pc.replace_substring_regex(text.filter(present), rf"[^\w{mark}+-]", "")
    values = np.full(len(text), np.nan)
    values[present] = np.asarray(pc.replace_substring(digits, ",", ".").cast(pa.float64()))
    return values[which]


def _respelled(text: pa.Array, present: np.ndarray) -> tuple[pa.Array, str]:
    """Numbers without their typography, and without a unit that every one of them has."""
    for pattern, replacement in RESPELLINGS:
        text = pc.replace_substring_regex(text, pattern, replacement)
    cells = text.filter(present)
    unit = UNIT.fullmatch(cells[0].as_py())
    if unit is None or not pc.all(pc.ends_with(cells, unit[1])).as_py():
        return text, ""
    return pc.utf8_slice_codeunits(text, 0, -len(unit[1])), unit[1]


def _is_text(numbers: np.ndarray, present: np.ndarray, which: np.ndarray) -> bool:
    """Whether cells that aren't numbers are the rule, as in "2, 3, 4+", and not strays."""
    words = present & ~numbers
    if not words.any() or numbers.sum() > max(_CODES, words.sum()):
        return False
    word_cells, number_cells = words[which].sum(), numbers[which].sum()
    return bool(word_cells > min(max(2, number_cells / 10), number_cells - 1))


def _decimal_mark(
    raw: RawTable,
    column: int,
    request: Request,
    fits: dict[str, np.ndarray],
    marked: np.ndarray,
    which: np.ndarray,
) -> str:
    """The option decides; else the column, the other columns, earlier files and the separator."""
    if request.given.decimal and raw.separator:  # a workbook's true numbers come with points
        return request.given.decimal
    votes = {mark: (fits[mark] & ~fits[other])[which].sum() for mark, other in (".,", ",.")}
    if any(votes.values()):
        mark = max(votes, key=lambda mark: votes[mark])
        request.found.decimal = request.found.decimal or mark
        return mark
    unsure = np.flatnonzero((marked & fits["."])[which])
    if not len(unsure):
        return "."
    written = "," if "," in raw.text(column, slice(unsure[0], unsure[0] + 1))[0].as_py() else "."
    if written == "." and raw.separator in (",", None):
        return "."
    if request.given.decimal:
        return request.given.decimal
    if len(marks := _marks_in(raw)) == 1:
        return next(iter(marks))
    earlier = request.found.decimal
    if earlier == written or (earlier and request.found.separator == raw.separator):
        return str(earlier)
    if written == "." and raw.separator != ";":
        return "."
    raise Ambiguous(
        f"{raw.cell(unsure[0], column)}, where {written!r} may mark decimals or thousands. "
        "Pass the decimal mark: --decimal . or --decimal ,"
    )


def _marks_in(raw: RawTable) -> set[str]:
    """The decimal marks that a file's first rows leave no doubt about."""
    columns = range(min(len(raw.names), _PROBE))
    text = pa.concat_arrays([raw.text(i, slice(5 * _PROBE)) for i in columns])
    point, comma = matches(text, NUMBER["."]), matches(text, NUMBER[","])
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def _stray(raw: RawTable, row: int, column: int, mark: str, other_mark: bool) -> InputError:
    if other_mark:
        return InputError(f"{raw.cell(row, column)}, but its decimal mark is {mark!r}. Mend it.")
    cell = raw.text(column, slice(row, row + 1))[0].as_py()
    return InputError(
        f"{raw.cell(row, column)}, which is not a number. Mend the cell, pass --missing "
        f"{shown(cell)} if it stands for no reading, or leave the column out with --ignore."
    )

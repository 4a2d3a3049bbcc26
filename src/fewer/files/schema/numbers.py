"""Applies a column's notation to all of its cells, or finds that it is text."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewer.data.columns import label_text
from fewer.errors import InputError, shown
from fewer.files.cells import NO_VALUE, NUMBER
from fewer.files.formats.raw import RawTable, as_floats, chunks_of, matches
from fewer.files.request import Ambiguous, Request
from fewer.files.schema.notation import (
    STATES,
    Notation,
    UnsureMark,
    category,
    gist,
    infer_notation,
    is_absent,
    marks_in,
    placeholders,
    spelling_of,
)

_FIRST = 8  # cells that usually settle a column's notation
_RARE = 0.1  # of a spelling's rows; people mistype less often
_PROBE = 200  # cells of each column, where they don't


def read_column(raw: RawTable, column: int, name: str, request: Request) -> np.ndarray | pd.Series:
    """Numbers, with NaN for no reading, or text."""
    is_class = name in request.targets and request.options.classes
    is_text = name in request.categories or name in request.found.classes
    if is_text or (is_class and not _are_codes(raw, column, request)):
        return _to_text(raw, column, name, request)
    must = is_class or not (request.training or name in request.untyped)
    numbers = maybe_numbers(raw, column, request, must, name)
    if numbers is None:
        return _to_text(raw, column, name, request)
    first = raw.text(column, slice(_PROBE)).to_pylist() if request.options.step else []
    if name not in request.found.lasting and any(cell.lower() in STATES for cell in first):
        request.found.lasting.append(name)  # a state holds until it changes
    return numbers


def _are_codes(raw: RawTable, column: int, request: Request) -> bool:
    """Whether classes are numbers that say all that is written, unlike 01 or 1.10."""
    cells = raw.text(column).unique().to_pylist()
    for cell in [cell for cell in cells if not is_absent(cell, request.options.missing)]:
        number = spelling_of(cell).numbers.get(".")
        plain = number is not None and label_text(number) == re.sub(r"\.0+$", "", cell)
        if not (plain or (number is not None and (cell.isalpha() or not request.training))):
            return False
    return True


def _to_text(raw: RawTable, column: int, name: str, request: Request) -> pd.Series:
    encoded = raw.text(column).dictionary_encode()
    values = [category(cell, request) for cell in encoded.dictionary.to_pylist()]
    if request.training and not request.options.as_is and len(values) <= _PROBE:
        values = _without_typos(values, np.bincount(encoded.indices).tolist(), raw)
    for word in values if request.training and name in request.targets else ():
        if word and word.lower() not in ("none", "unknown") and re.match(NO_VALUE, word):
            raw.notes.append(
                f"took {shown(word)} as a class (if it stands for no label, pass --missing {word})"
            )
    return pa.array(values, pa.string()).take(encoded.indices).to_pandas()


def _without_typos(words: list[str | None], counts: list[int], raw: RawTable) -> list[str | None]:
    """A rare "High" or "high." is the common "high". Two that are both common may differ."""
    by_count = sorted(zip(counts, words, strict=True), key=lambda pair: pair[0])
    usual = {gist(word): (count, word) for count, word in by_count if word}
    typos = {
        word: usual[gist(word)][1]
        for count, word in by_count
        if word and count < _RARE * usual[gist(word)][0] and word != usual[gist(word)][1]
    }
    raw.notes += [f"took {shown(typo)} as {shown(word)}" for typo, word in typos.items()]
    return [word and typos.get(word, word) for word in words]


def maybe_numbers(
    raw: RawTable, column: int, request: Request, must: bool = False, name: str = ""
) -> np.ndarray | None:
    """A column's numbers, or None if it is text. Stray text among numbers is an error."""
    infer = partial(
        infer_notation,
        name=name,
        request=request,
        separator=raw.separator,
        other_marks=partial(_marks_in, raw),
    )
    values, unit = _quickly(raw.columns[column], infer)
    if values is not None and (missing := placeholders(request.options.missing)):
        values = np.where(np.isin(values, [*missing]), np.nan, values)
    if values is None or np.isinf(values).any():
        values, unit = _carefully(raw, column, infer, must)
    if unit and name and name not in request.found.units:
        request.found.units[name] = unit
        raw.notes.append(f"read {shown(name)} as numbers, in {unit}")
    return values


def _carefully(
    raw: RawTable, column: int, infer: Callable[..., Notation | None], must: bool
) -> tuple[np.ndarray | None, str]:
    encoded = raw.text(column).dictionary_encode()
    cells, which = encoded.dictionary.to_pylist(), np.asarray(encoded.indices)
    if len(cells) > _PROBE and not must and not _has_numbers(cells):
        return None, ""
    values, counts = [], dict(zip(cells, np.bincount(which).tolist(), strict=True))
    try:
        if (notation := infer(counts, must=must)) is None:
            return None, ""
        for cell in cells:
            values.append(notation.number(cell))
    except UnsureMark as doubt:
        row = int(np.argmax(which == cells.index(doubt.cell)))
        raise Ambiguous(f"{raw.cell(row, column)}, {doubt}") from None
    except InputError:
        raise
    except ValueError as fault:
        row = int(np.argmax(which == len(values)))
        raise InputError(f"{raw.cell(row, column)}, {fault}.") from None
    return np.array(values)[which], notation.unit


def _has_numbers(cells: list[str]) -> bool:
    return any(spelling_of(cell).numbers for cell in cells[:: len(cells) // _PROBE])


def _marks_in(raw: RawTable) -> set[str]:
    columns = range(min(len(raw.names), _PROBE))
    return marks_in(cell for i in columns for cell in raw.text(i, slice(_PROBE)).to_pylist())


def _quickly(
    cells: pa.Array, infer: Callable[..., Notation | None]
) -> tuple[np.ndarray | None, str]:
    """For columns whose first cells show how all are written. None for any other."""
    if not pa.types.is_string(cells.type):
        return None if pa.types.is_timestamp(cells.type) else as_floats(cells), ""
    with suppress(InputError, pa.ArrowInvalid):
        first = [cell.strip() for cell in cells[:_FIRST].to_pylist() if cell]
        if not re.search("[.,]", "".join(first)) and _has_marks(cells):
            marked = cells.filter(pc.match_substring_regex(cells, r"\d[.,]\d"))
            first += [cell.strip() for cell in marked[:_FIRST].to_pylist()]
        if notation := infer(Counter(first), must=False):
            return _cast(cells, notation), notation.unit
    return None, ""


def _has_marks(cells: pa.Array) -> bool:
    codes = (np.frombuffer(chunk.buffers()[2] or b"", np.uint8) for chunk in chunks_of(cells))
    return any(((own | 2) == ord(".")).any() for own in codes)  # a comma differs in that bit


def _cast(cells: pa.Array, notation: Notation) -> np.ndarray | None:
    with suppress(pa.ArrowInvalid):  # numbers as programs write them
        plain = cells if notation.mark == "." else _with_points(cells)
        plain[:_PROBE].cast(pa.float64())  # failing on a whole column is slow
        return as_floats(plain, pa.float64())
    text = pc.utf8_trim_whitespace(cells.fill_null(""))
    if notation.unit:
        text = pc.replace_substring_regex(text, rf"(\d) ?\Q{notation.unit}\E$", r"\1")
    plain, values = matches(text, NUMBER[notation.mark]), np.empty(len(cells))
    others = pc.unique(text.filter(~plain))
    if not all(is_absent(cell, notation.missing) for cell in others[:_PROBE].to_pylist()):
        return None
    for separator in " ", "'", ".,".replace(notation.mark, ""):
        text = pc.replace_substring(text, separator, "")
    values[plain] = pc.replace_substring(text.filter(plain), ",", ".").cast(pa.float64())
    values[~plain] = np.nan
    return values if len(others) <= _PROBE else None


def _with_points(cells: pa.Array) -> pa.Array:
    """With commas and points swapped, after which Arrow refuses any that parts thousands."""
    text = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    nulls, offsets, characters = text.buffers()
    codes = np.frombuffer(characters or b"", np.uint8)
    swapped = pa.py_buffer(codes ^ np.uint8(2) * ((codes | 2) == ord(".")))
    return pa.Array.from_buffers(
        text.type, len(text), [nulls, offsets, swapped], offset=text.offset
    )

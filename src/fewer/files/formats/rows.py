"""Splits the table in a text into cells, leaving out the lines that aren't rows."""

import csv
import re
from collections.abc import Collection
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fewer.errors import InputError, counted
from fewer.files.cells import LONGEST_CELL, check_width
from fewer.files.formats.layout import (
    SPACES,
    TextLayout,
    TextRow,
    filled_width,
    is_comment,
    is_word,
    is_wordy,
    least_width,
    parse,
)
from fewer.files.formats.raw import RawTable
from fewer.files.names import fold

_FOOTER_LINES = 30
_GREETING = 100  # lines that a board may print as it starts
Parsed = tuple[list[pa.Array], np.ndarray]  # the columns, and each row's line


def split(
    origin: str, text: bytes, layout: TextLayout, left_out: int = 0, floats: Collection[int] = ()
) -> RawTable:
    """`left_out` counts the lines of the file between the header and these rows.

    The columns of `floats` come as numbers if they can, which saves making text of them first.
    """
    check_width(origin, len(layout.names))
    skipped = [row.line for row in layout.above if row is not layout.header]
    first = layout.above[-1].line + 1 if layout.above else 1
    if layout.header and layout.above[-1] is layout.header:
        first += sum(cell.count("\n") for cell in layout.header.cells)
    start = 0
    for _ in range(first - 1):
        start = text.find(b"\n", start) + 1 or len(text)
    end, damaged = _before_cut(text, start, layout)
    end, footer = _find_footer(text, start, end, layout)
    body, first = slice(start, end), first + left_out
    damaged, footer = ([line + left_out for line in own] for own in (damaged, footer))
    columns, lines = (
        (_quickly(text, body, first, layout, floats) if floats else None)
        or _quickly(text, body, first, layout, ())
        or _carefully(origin, text[body].decode(errors="replace"), first, layout, skipped, damaged)
    )
    return RawTable(
        origin, layout.names, columns, lines, layout.separator, skipped + footer, damaged
    )


def _before_cut(text: bytes, top: int, layout: TextLayout) -> tuple[int, list[int]]:
    """Where the text ends without a last row that a power cut left short, and that row's line."""
    end = len(text) - len(tail := text[-LONGEST_CELL:]) + len(tail.rstrip())
    start = text.rfind(b"\n", top, end) + 1
    line = text[start:end].decode(errors="replace") if start else ""
    if line and len(line) < LONGEST_CELL and "\r" not in line:
        cells = next(parse([line], layout.separator)).cells
        short = len(cells) < least_width(layout.names) and any(cells)
        if short and not layout.is_footer(cells, bool) and not text.count(b'"', top, start) % 2:
            return start - 1, [text.count(b"\n", 0, start) + 1]
    return len(text), []


def _find_footer(text: bytes, top: int, end: int, layout: TextLayout) -> tuple[int, list[int]]:
    """Where the rows end, and the lines of any totals and closing remarks below them."""
    kept = end
    footer: list[int] = []
    while (start := text.rfind(b"\n", top, end) + 1) and len(footer) < _FOOTER_LINES:
        line = text[start:end].decode(errors="replace")
        if line.strip(layout.separator + ' \t\r"'):
            if len(line) > LONGEST_CELL or line.count('"') % 2 or "\r" in line.rstrip():
                break
            cells = next(parse([line], layout.separator)).cells
            if not layout.is_footer(cells, lambda label: text.count(label.encode(), top) == 1):
                break
            footer.insert(0, text.count(b"\n", 0, start) + 1)
            kept = start - 1
        end = start - 1
    return kept, footer


def _quickly(
    text: bytes, body: slice, first: int, layout: TextLayout, floats: Collection[int]
) -> Parsed | None:
    """Split a text in which every line is one row of the same width. None for any other."""
    separator, names, quoted = layout.separator, layout.names, text.find(b'"', body.start) >= 0
    width = len(layout.sample[0].cells) if layout.sample else 0
    if separator in SPACES or width < max(least_width(names), 2):
        return None
    if quoted and (f'{separator} "'.encode() in text or text.count(b'"', body.start) % 2):
        return None
    data = memoryview(text)[body]
    kinds = {str(i): pa.float64() if i in floats else pa.string() for i in range(width)}
    try:
        columns = _arrow_columns(data, separator, kinds, quoted, text.isascii())
    except pa.ArrowInvalid:
        return None
    lines = _filled_lines(data, first, len(columns[0]))
    windows = range(body.start, body.stop - LONGEST_CELL // 2, LONGEST_CELL // 2)
    long_lines = any(text.find(b"\n", at, at + windows.step) < 0 for at in windows)
    if (
        len(lines) != len(columns[0])
        or any(column.null_count < len(column) for column in columns[len(names) :])
        or (
            layout.header
            and not floats
            and _repeats_header(columns, layout.header.cells, text, body)
        )
        or (long_lines and (floats or any(map(_has_huge_cell, columns))))
    ):
        return None
    columns += [pa.nulls(len(lines), pa.string())] * (len(names) - width)
    return columns[: len(names)], lines


def _arrow_columns(
    data: memoryview, separator: str, kinds: dict[str, pa.DataType], quoted: bool, plain: bool
) -> list[pa.Array]:
    """Unlike pandas' own parser, Arrow's notices a row that was cut short."""
    block = min(max(len(kinds) << 14, 1 << 20), 1 << 28)
    return pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=[*kinds], use_threads=False, block_size=block),
        pyarrow.csv.ParseOptions(
            delimiter=separator, quote_char=quoted and '"', newlines_in_values=quoted
        ),
        pyarrow.csv.ConvertOptions(
            column_types=kinds,
            check_utf8=not plain,
            null_values=[""],
            strings_can_be_null=True,
        ),
    ).columns


def _filled_lines(data: memoryview, first: int, rows: int) -> np.ndarray:
    """The numbers of the lines that aren't empty."""
    codes, size = np.frombuffer(data, np.uint8), 1 << 18  # blocks stay in the processor's cache
    blocks = {at: codes[at : at + size] for at in range(0, len(codes), size)}
    if sum(np.count_nonzero(own == 10) for own in blocks.values()) + (codes[-1] != 10) == rows:
        return np.arange(first, first + rows, dtype=np.int32)
    ends = np.concatenate([at + np.flatnonzero(own == 10) for at, own in blocks.items()])
    lengths = np.diff(ends, prepend=-1, append=len(codes)) - 1
    return first + np.flatnonzero(lengths > 1)  # an empty line may hold a return


def _repeats_header(columns: list[pa.Array], header: list[str], text: bytes, body: slice) -> bool:
    last = min(filled_width(header), len(columns)) - 1
    # Searching for single bytes is fastest, and most logs have no letter below their header.
    if not all(text.find(code, body.start) >= 0 for code in set(header[last].encode())):
        return False
    return bool(pc.any(pc.equal(pc.ascii_trim_whitespace(columns[last]), header[last])).as_py())


def _has_huge_cell(column: pa.Array) -> bool:
    return (pc.max(pc.utf8_length(column)).as_py() or 0) > LONGEST_CELL


def _carefully(
    origin: str, body: str, first: int, layout: TextLayout, skipped: list[int], damaged: list[int]
) -> Parsed:
    width, least = len(layout.names), least_width(layout.names)
    rows = _without_repeats(_all_rows(origin, body, first, layout), layout, skipped)
    table, lines = [], []
    damaged += _left_by_restarts(rows, layout, set(skipped))
    rows = [row for row in rows if row.line not in broken] if (broken := set(damaged)) else rows
    for line, cells in rows:
        if not any(cells) and len(cells) < least and width > 1:
            continue
        if len(cells) != width and any(cells):
            if is_comment(cells):
                skipped.append(line)
                continue
            if not layout.fits(cells):
                raise _wrong_width(origin, line, len(cells), layout)
        table.append(cells if len(cells) == width else (cells + [""] * width)[:width])
        lines.append(line)
    columns = [pa.array([cells[i] or None for cells in table], pa.string()) for i in range(width)]
    return columns, np.array(lines, int)


def _left_by_restarts(rows: list[TextRow], layout: TextLayout, repeats: set[int]) -> list[int]:
    """The lines of a board's greeting, and of the row that its restart cut short.

    They are a short run that fits no column, and holds a line of words or ends at the header.
    """
    if 2 * sum(is_wordy(row.cells) for row in layout.sample) >= len(layout.sample):
        return []
    lines = []
    filled = [row for row in rows if any(row.cells) and not row.cells[0].startswith("#")]
    for odd, group in groupby(
        filled, lambda row: not layout.fits(row.cells) or is_wordy(row.cells)
    ):
        if odd and len(run := list(group)) <= _GREETING:
            at_header = not repeats.isdisjoint(range(run[-1].line + 1, run[-1].line + 3))
            if at_header or any(not layout.fits(cells) and is_wordy(cells) for _, cells in run):
                lines += [row.line for row in run]
    return lines


def _all_rows(origin: str, body: str, first: int, layout: TextLayout) -> list[TextRow]:
    rows: list[TextRow] = []
    mark, least = layout.separator, max(filled_width(layout.names) - 1, 1)
    try:
        for row in parse(re.split(r"\r?\n|\r", body.rstrip("\r\n")), mark, first):
            rows.append(row)
            longest = max(row.cells, key=len, default="")
            if len(longest) > LONGEST_CELL:
                rows.pop()
                raise csv.Error
            if "\n" in longest and longest.split("\n")[1].count(mark) >= least and mark != " ":
                raise InputError(
                    f"{origin}, line {row.line}: a quotation mark is not closed. Mend the line."
                )
    except csv.Error:
        raise InputError(
            f"{origin}, line {rows[-1].line + 1 if rows else first}: a cell is longer than the "
            f"limit of {LONGEST_CELL:,} characters, or a quotation mark is not closed."
        ) from None
    return rows


def _without_repeats(rows: list[TextRow], layout: TextLayout, skipped: list[int]) -> list[TextRow]:
    """Logs that were joined repeat their header, with its titles and units."""
    if layout.header is None:
        titles = {tuple(row.cells) for row in layout.above}
        repeats = {row.line for row in rows if titles and tuple(row.cells) in titles}
    else:
        repeats = set()
        header, at = list(map(fold, layout.header.cells)), layout.above.index(layout.header)
        key = max(range(len(header)), key=lambda i: len(header[i]))
        filled = [row for row in rows if any(row.cells)]
        for i, (_, cells) in enumerate(filled):
            if (
                len(cells) > key
                and len(cells[key]) >= len(header[key])
                and fold(cells[key]) == header[key]
            ):
                if list(map(fold, cells[: filled_width(cells)])) != header[: filled_width(header)]:
                    continue
                for j, original in enumerate(layout.above, i - at):
                    if j == i or (0 <= j < len(filled) and _alike(filled[j], original)):
                        repeats.add(filled[j].line)
    skipped += sorted(repeats)
    return [row for row in rows if row.line not in repeats]


def _alike(row: TextRow, title: TextRow) -> bool:
    """Whether two lines differ in their digits at most, as titles with a date do."""
    own, other = (re.sub(r"\d+", "0", " ".join(cells).strip()) for _, cells in (row, title))
    return own == other and any(map(is_word, row.cells))


def _wrong_width(origin: str, line: int, found: int, layout: TextLayout) -> InputError:
    place, expected = f"{origin}, line {line}", layout.least_width
    cells = f"it has {counted(found, 'cell')}, but the table has {counted(expected, 'column')}"
    fitting = [layout.fits(row.cells) for row in layout.sample[1:]]
    if found < expected and layout.header and fitting and not any(fitting):
        return InputError(
            f"{origin}: the header on line {layout.header.line} has {counted(expected, 'name')}, "
            f"but the rows have only {counted(filled_width(layout.sample[-1].cells), 'cell')}. If "
            "some names stand for settings, name the real columns with --columns a,b,c."
        )
    if found < expected:
        return InputError(f"{place} was cut short: {cells}. Complete the line, or delete it.")
    return InputError(
        f"{place} is too long: {cells}. Name every column, and quote cells that hold the separator."
    )

"""Splits the table in a text into cells, leaving out the lines that aren't rows."""

import csv
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fewer.errors import InputError
from fewer.reading.layout import SPACES, Layout, Row, filled_width, is_value, is_word, parse
from fewer.reading.names import counted, fold
from fewer.reading.sheet import LONGEST_CELL, Sheet, check_width

_FOOTER_LINES = 30
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average)\b\W*", re.I)
_STATISTIC = re.compile(r"(mean|avg|median|min|max|minimum|maximum|count|std|stdev)\b\W*", re.I)
Cells = tuple[list[pa.Array], np.ndarray]  # the columns, and each row's line


def split(origin: str, text: str, layout: Layout) -> Sheet:
    check_width(origin, len(layout.names))
    skipped = [row.line for row in layout.above if row is not layout.header]
    first = layout.above[-1].line + 1 if layout.above else 1
    if layout.header and layout.above[-1] is layout.header:
        first += sum(cell.count("\n") for cell in layout.header.cells)
    start = 0
    for _ in range(first - 1):
        start = text.find("\n", start) + 1 or len(text)
    body, footer = _without_footer(text[start:], layout)
    columns, lines = _quickly(body, first, layout) or _carefully(
        origin, body, first, layout, skipped
    )
    last = first + body.count("\n") if footer else 0
    skipped += [last + offset for offset in footer]
    return Sheet(origin, layout.names, columns, lines, layout.separator, skipped)


def _without_footer(body: str, layout: Layout) -> tuple[str, list[int]]:
    """The text above any totals and closing remarks, and how far below its end each one is."""
    end = kept = len(body)
    footer: list[int] = []
    while end > 0 and len(footer) < _FOOTER_LINES:
        start = body.rfind("\n", 0, end) + 1
        line = body[start:end]
        if line.strip(layout.separator + ' \t"'):
            if len(line) > LONGEST_CELL or line.count('"') % 2 or not start:
                break
            if not _is_footer(next(parse([line], layout.separator)).cells, layout):
                break
            footer.append(start)
            kept = start - 1
        end = start - 1
    return body[:kept], [body.count("\n", kept, start) for start in reversed(footer)]


def _is_footer(cells: list[str], layout: Layout) -> bool:
    column, label = next(((i, cell) for i, cell in enumerate(cells) if cell), (0, ""))
    usual = [row.cells[column] for row in layout.sample if len(row.cells) > column]
    if not is_word(label) or label[0].isdigit() or usual.count(label) > 1:
        return False
    among_values = 2 * sum(map(is_value, usual)) >= len(usual) > 0
    if _TOTAL.fullmatch(label) or (among_values and _STATISTIC.fullmatch(label)):
        return True
    width, filled = filled_width(layout.names), sum(map(bool, cells))
    if among_values:
        return width > 1 and (2 * filled <= width or not any(map(is_value, cells)))
    return filled == 1 and len(cells) < width and not label.isalnum()


def _quickly(body: str, first: int, layout: Layout) -> Cells | None:
    """Split a text in which every line is one row of the same width. None for any other."""
    separator, names = layout.separator, layout.names
    if separator in SPACES or not layout.sample or ('"' in body and separator + ' "' in body):
        return None
    data = body.encode()
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    lengths = np.diff(ends, prepend=-1, append=len(data)) - 1
    width = len(layout.sample[0].cells)
    if width < max(filled_width(names), 2):
        return None
    keys = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=keys, block_size=1 << 24),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values='"' in body),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    lines = first + np.flatnonzero(lengths)
    columns = [column.combine_chunks() for column in table.columns]
    if len(lines) != len(table) or any(c.null_count < len(c) for c in columns[len(names) :]):
        return None
    if layout.header and _repeats_header(columns, layout.header.cells):
        return None
    if body.count('"', body.rfind("\n", 0, len(body) - 1) + 1) % 2:
        return None
    if lengths.max() > LONGEST_CELL and any(map(_has_huge_cell, columns)):
        return None
    columns += [pa.nulls(len(lines), pa.string())] * (len(names) - width)
    return columns[: len(names)], lines


def _repeats_header(columns: list[pa.Array], header: list[str]) -> bool:
    last = min(filled_width(header), len(columns)) - 1
    cells = pc.ascii_lower(pc.ascii_trim_whitespace(columns[last]))
    return bool(pc.any(pc.equal(cells, pc.ascii_lower(header[last]))).as_py())


def _has_huge_cell(column: pa.Array) -> bool:
    return (pc.max(pc.utf8_length(column)).as_py() or 0) > LONGEST_CELL


def _carefully(origin: str, body: str, first: int, layout: Layout, skipped: list[int]) -> Cells:
    width, least = len(layout.names), filled_width(layout.names)
    rows = _without_repeats(_all_rows(origin, body, first, layout), layout, skipped)
    table, lines = [], []
    for line, cells in rows:
        if not any(cells) and len(cells) < least and width > 1:
            continue
        if len(cells) != width and any(cells):
            if cells[0].startswith("#") and is_word(cells[0]):
                skipped.append(line)
                continue
            if len(cells) < least or filled_width(cells) > width:
                raise _wrong_width(f"{origin}, line {line}", len(cells), least)
        table.append(cells if len(cells) == width else (cells + [""] * width)[:width])
        lines.append(line)
    columns = [pa.array([cells[i] or None for cells in table], pa.string()) for i in range(width)]
    return columns, np.array(lines, int)


def _all_rows(origin: str, body: str, first: int, layout: Layout) -> list[Row]:
    rows: list[Row] = []
    mark, least = layout.separator, max(filled_width(layout.names) - 1, 1)
    try:
        for row in parse(body.rstrip("\n").split("\n"), mark, first):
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


def _without_repeats(rows: list[Row], layout: Layout, skipped: list[int]) -> list[Row]:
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


def _alike(row: Row, title: Row) -> bool:
    """Whether two lines differ in their digits at most, as titles with a date do."""
    own, other = (re.sub(r"\d+", "0", " ".join(cells).strip()) for _, cells in (row, title))
    return own == other and any(map(is_word, row.cells))


def _wrong_width(place: str, found: int, expected: int) -> InputError:
    cells = f"it has {counted(found, 'cell')}, but the table has {counted(expected, 'column')}"
    if found < expected:
        return InputError(f"{place} was cut short: {cells}. Complete the line, or delete it.")
    return InputError(
        f"{place} is too long: {cells}. Name every column, and quote cells that hold the separator."
    )

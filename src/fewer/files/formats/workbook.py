"""Reads a sheet of an xlsx workbook, by the values that the spreadsheet last computed."""

import csv
import io
import re
import warnings
import zipfile
from datetime import timedelta
from functools import cache
from typing import Any

import openpyxl

from fewer.errors import InputError, listed, suggestion
from fewer.files.formats.layout import find_layout
from fewer.files.formats.raw import RawTable, matches
from fewer.files.formats.rows import split
from fewer.files.names import match, tidy
from fewer.files.request import Request

# A formula that gave an empty text has the type "str", and is no such cell.
_BARE_FORMULA = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^<]*(</f>)?(<v ?/>|<v></v>)?</c>')


def read_workbook(origin: str, data: bytes, request: Request) -> RawTable:
    """The sheet that was asked for, or else the only one that holds the named columns."""
    with warnings.catch_warnings(action="ignore"):  # about styles, which don't matter here
        texts = {title: _as_csv(own) for title, own in _sheets(origin, data, request).items()}
    layouts, failures = {}, []
    for title, text in texts.items():
        try:
            layouts[title] = find_layout(f"{origin}, sheet {title!r}", text, request, ",")
        except InputError as error:
            failures.append(error)
    if not layouts:
        raise failures[0] if failures else InputError(f"{origin} has no visible sheet.")
    held = {title: len(match(request.named, layout.names)) for title, layout in layouts.items()}
    title, *others = [title for title in held if held[title] == max(held.values())]
    if others and (held[title] or not request.named):
        raise InputError(
            f"{origin} has tables in the sheets {listed([title, *others])}. Pick one with --sheet."
        )
    sheet = split(f"{origin}, sheet {title!r}", texts[title], layouts[title])
    sheet.separator = None
    if names := _uncomputed(sheet, data, title):
        what = f"formulas without stored values in {listed(names)}"
        fix = "open the workbook in a spreadsheet program and save it"
        if match([name for name in request.named if name not in request.options.ignore], names):
            raise InputError(f"{sheet.origin} has {what}. To compute them, {fix}.")
        sheet.notes += [f"found {what}, which are no readings ({fix})"] if request.training else []
    return sheet


def _sheets(origin: str, data: bytes, request: Request) -> dict[str, Any]:
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    titles = list(match([request.options.sheet or ""], sheets).values())
    if request.given.sheet and not titles:
        raise InputError(
            f"{origin} has no sheet {request.given.sheet!r}, only {listed(sheets)}."
            + suggestion(request.given.sheet, sheets)
        )
    titles = titles or [title for title in sheets if sheets[title].sheet_state == "visible"]
    return {title: sheets[title] for title in titles}


def _uncomputed(table: RawTable, data: bytes, title: str) -> list[str]:
    """The columns with formulas that a program wrote, and no spreadsheet has computed since."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    sheets = [name for name in archive.namelist() if name.startswith("xl/worksheets/")]
    if not any(_BARE_FORMULA.search(archive.read(name)) for name in sheets):
        return []  # which spares a second reading
    with warnings.catch_warnings(action="ignore"):
        sheet = openpyxl.load_workbook(io.BytesIO(data), read_only=True)[title]
        sheet.reset_dimensions()
        formulas = [(c.row, c.column - 1) for row in sheet.rows for c in row if c.data_type == "f"]
    # A row of nothing but formulas is one of totals, unless every row is such.
    rows = {table.lines[row]: row for row in table.filled_rows().tolist() or range(len(table))}
    empty = [matches(table.text(i), "^$") for i in range(len(table.names))]
    found = {i for line, i in formulas if line in rows and i < len(empty) and empty[i][rows[line]]}
    return [table.names[i] for i in sorted(found) if table.names[i]]


def _as_csv(sheet: Any) -> bytes:
    """A line per row, so that one set of rules reads sheets and texts."""
    sheet.reset_dimensions()  # some programs state a wrong size
    rows = [[_cell_text(cell) for cell in row] for row in sheet.rows]
    width, text = max(map(len, rows), default=0), io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(row + [""] * (width - len(row)) for row in rows)
    return text.getvalue().encode()


def _cell_text(cell: Any) -> str:
    """A cell shown as 45% holds 0.45, but is 45 in the sheet's CSV, and so here."""
    value = cell.value
    if type(value) in (int, float) and _is_percent(cell.number_format):
        return f"{value * 100:.15g}"
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return "" if value is None else tidy(value) if isinstance(value, str) else str(value)


@cache
def _is_percent(number_format: str) -> bool:
    """A percent sign that is quoted or escaped is just text."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].', "", number_format)

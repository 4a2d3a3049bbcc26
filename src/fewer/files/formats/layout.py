"""Finds the table in a text: its separator, its header and its first row."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from fewer.errors import InputError, counted, listed
from fewer.files.cells import LONGEST_CELL, NO_VALUE, check_width
from fewer.files.formats.decoding import SUSPECT, is_junk
from fewer.files.names import fold, tidy
from fewer.files.request import NoTable, Request

HEAD_LINES = 1000
_HEAD_CHARACTERS = 300_000
_SAMPLE = 30
SPACES = ("  ", " ")  # columns aligned by runs of spaces, or parted by any white space
_NUMBER = r"[-+−(]?[$€£]?[.,]?\d([\d.,'\u2019]|\s(?=\d{3}\b))*(e[-+]?\d+)?( ?%|[-)])?"
_CLOCK = r"\d+:\d+(:\d+)?([.,:]\d+)?(\s?[ap]m)?\s?(z|utc|[-+][\d:]+)?"
_DATE = re.compile(r"\d+[-/.]\w+[-/.]\d+|\d+ [a-z]{3,9} \d+", re.I)
_VALUE = re.compile(
    rf"{_NUMBER}|{_CLOCK}|({_DATE.pattern})([ T_]+({_CLOCK}|\d+\.\d\d\.\d\d))?", re.I
)
_REMARKS = re.compile(r"(comment|note|remark|event)s?", re.I)
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average)\b\W*", re.I)
_STATISTIC = re.compile(r"(mean|avg|median|min|max|minimum|maximum|count|std|stdev)\b\W*", re.I)
_NOTES = re.compile(r"(foot)?notes?$|end$", re.I)
_QUOTED_LINE = re.compile(r'(?=.*[,;\t|])"([^"]|"")*"')
_COMMENT = re.compile(r"^\s*#+\s*(?!\s*of )")


class TextRow(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class TextLayout:
    separator: str
    names: list[str]
    above: list[TextRow]  # titles, the header and units
    header: TextRow | None
    sample: list[TextRow]  # the first rows of the table

    @cached_property
    def least_width(self) -> int:
        return least_width(self.names)

    def split(self, line: str) -> list[str]:
        """The cells of a line that stands alone, so that an open quote can't swallow the next."""
        if len(self.names) == 1:
            return [line.strip(' \t"')]
        if '"' not in line and self.separator not in SPACES:
            return line.split(self.separator)
        try:
            return next(parse([line], self.separator)).cells
        except csv.Error:
            return [line]

    def fits(self, cells: list[str]) -> bool:
        return len(cells) >= self.least_width and not "".join(cells[len(self.names) :]).strip()

    def holds_values(self, column: int) -> bool:
        usual = [row.cells[column] for row in self.sample if len(row.cells) > column]
        return 2 * sum(map(is_value, usual)) >= len(usual) > 0

    def is_noise(self, line: str) -> bool:
        """Whether a line that came with suspect bytes is no row, or has a garbled value."""
        cells = self.split(line)
        if line.count('"') % 2:  # a cell may go on in the next line
            return is_junk(line)
        odd = [i for i, cell in enumerate(cells) if not cell.isascii() and re.search(r"\d", cell)]
        odd += [i for i, cell in enumerate(cells) if SUSPECT.search(cell)]
        garbled = any(self.holds_values(i) and not is_value(cells[i].strip()) for i in odd)
        return garbled or not self.fits(cells)

    def is_total(self, cells: list[str]) -> bool:
        """Among values, where it can't be a category such as "average"."""
        column, label = _first_filled(cells)
        named = _TOTAL.fullmatch(label) or _STATISTIC.fullmatch(label)
        return bool(named) and self.holds_values(column)

    def is_footer(self, cells: list[str], is_unique: Callable[[str], bool]) -> bool:
        """Whether a line below the rows holds totals or a closing remark."""
        (column, label), width = _first_filled(cells), filled_width(self.names)
        cut_value = label[:1].isdigit() and not re.search(r"[^\W\d]{4}", label)
        if not is_word(label) or cut_value:
            return False
        filled = sum(map(bool, cells))
        if self.holds_values(column):
            remark = width > 1 and (2 * filled <= width or not any(map(is_value, cells)))
            return remark or self.is_total(cells)
        alone = filled == 1 and len(cells) < width and (not label.isalnum() or _NOTES.match(label))
        return bool(alone or (_TOTAL.fullmatch(label) and is_unique(label)))


def _first_filled(cells: list[str]) -> tuple[int, str]:
    return next(((i, cell.strip()) for i, cell in enumerate(cells) if cell.strip()), (0, ""))


def is_wordy(cells: list[str]) -> bool:
    return not any(map(is_value, cells)) and any(map(is_word, cells))


def is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and is_word(cells[0])


def is_units(cells: list[str], numeric: Collection[int]) -> bool:
    """Whether a line below the header has words, or dashes, where rows have numbers."""
    own = [cell for i, cell in enumerate(cells) if i in numeric]
    if any(is_value(cell) and cell != "1" for cell in own):  # 1 is a unit too
        return False
    return _is_ruled(cells) or sum(map(is_word, own)) > own.count("1")


def _is_ruled(cells: list[str]) -> bool:
    return all(re.fullmatch(r"[-–=:+ ]*", cell) for cell in cells)


def parse(lines: Iterable[str], separator: str, first: int = 1) -> Iterator[TextRow]:
    """Rows of cells, each with the number of the line on which it starts."""
    if separator == "  ":
        lines, separator = (re.sub(r"\s{2,}|\t", "\t", line.strip()) for line in lines), "\t"
    elif separator == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    line = first
    for cells in reader:
        yield TextRow(line, [cell.strip() for cell in cells])
        line = first + reader.line_num


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number, a date or a time."""
    return len(cell) < 50 and bool(_VALUE.fullmatch(cell))


def is_word(cell: str) -> bool:
    return not is_value(cell) and not re.match(NO_VALUE, cell)


def filled_width(cells: list[str]) -> int:
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1]), 0)


def least_width(names: list[str]) -> int:
    """How many cells a row needs. Loggers leave out a last cell for comments when it is empty."""
    width = filled_width(names)
    return width - bool(width > 2 and _REMARKS.fullmatch(names[width - 1]))


def column_name(cell: str) -> str:
    """The names that pandas makes up for its row numbers count as none."""
    return "" if re.fullmatch(r"Unnamed: \d+|__index_level_\d+__", cell) else tidy(cell)


def find_layout(origin: str, text: bytes, request: Request, only: str | None = None) -> TextLayout:
    lines = _head(text)
    separators = [mark for mark in (";", "\t", "|", *SPACES) if any(mark in s for s in lines)]
    # A tab stands in for no separator, in a file of one column with decimal commas.
    separators = [only] if only else list(dict.fromkeys([",", *separators, "\t", " "]))
    columns = list(request.options.columns)
    named = set(map(fold, [*request.named, *(columns or [])])) - {""}
    splits: dict[str, list[TextRow]] = {mark: [] for mark in separators}
    found = {}
    last = "".join(lines[-2:])
    for mark in sorted(separators, key=lambda mark: mark not in ";\t|" or mark not in last):
        splits[mark] = _rows(origin, lines, mark)
        if best := _best_header(splits[mark], mark, named, lines):
            found[mark] = best
            if not columns and _is_unbeatable(best[0], named, lines):
                break
    if not any(splits.values()):
        if text.strip() and max(map(len, lines)) > LONGEST_CELL:
            raise InputError(f"{origin} has a cell of over {LONGEST_CELL:,} characters, the limit.")
        raise NoTable(f"{origin} has no rows: it is empty.")
    ranked = [found[mark] for mark in separators if mark in found]
    layout = max(ranked, key=lambda best: best[0])[1] if ranked else None
    if columns and not (layout and _names_itself(layout, request)):
        return _without_header(origin, splits, columns)
    if layout is None:
        raise _headerless(origin, [line for line in lines if line.strip()], request)
    return layout


def _headerless(origin: str, lines: list[str], request: Request) -> InputError:
    if all(_QUOTED_LINE.fullmatch(line) for line in lines[-2:]):
        return InputError(
            f"{origin}: each line is quoted as one cell, as a spreadsheet saves a table that it "
            "opened with the wrong separator. Use the original, or remove the outer quotes."
        )
    lack = (
        f"no line holds {listed(request.named)}" if request.named else "no line names the columns"
    )
    kind = NoTable if len(lines) <= 2 else InputError
    return kind(
        f"{origin}: {lack}. If the file has no header, name its columns with --columns a,b,c."
    )


def _is_unbeatable(rank: tuple[float, ...], named: set[str], lines: list[str]) -> bool:
    """Whether no other separator can rank higher. A file may lack some of the named columns."""
    if rank[1:] != (True, True, 1, True):
        return False
    head = "" if rank[0] == len(named) else fold("".join(lines)).replace('"', "")
    return rank[0] >= sum(name.replace('"', "") in head for name in named)


def _head(text: bytes) -> list[str]:
    lines: list[str] = []
    start = 0
    while start < len(text) and len(lines) < (HEAD_LINES if start < _HEAD_CHARACTERS else _SAMPLE):
        end = text.find(b"\n", start) % (len(text) + 1)
        lines.append(text[start:end].decode(errors="replace").rstrip("\r"))
        start = end + 1
    return lines


def _rows(origin: str, lines: list[str], separator: str) -> list[TextRow]:
    rows = []
    with suppress(csv.Error):  # a huge cell, perhaps only under the wrong separator
        for row in parse(lines, separator):
            if separator not in SPACES:
                check_width(origin, len(row.cells))
            if any(row.cells):
                rows.append(row)
    return rows


def _mostly_values(row: TextRow) -> bool:
    cells = [cell for cell in row.cells[:100] if cell]
    return 2 * sum(map(is_value, cells)) > len(cells)


def _fits(names: list[str], rows: list[TextRow]) -> bool:
    least = least_width(names)
    fitting = sum(least <= len(cells) and filled_width(cells) <= len(names) for _, cells in rows)
    return 2 * fitting >= len(rows) > 0


def _best_header(
    rows: list[TextRow], separator: str, named: set[str], lines: list[str]
) -> tuple[tuple[float, ...], TextLayout] | None:
    """The likeliest header under one separator, and a rank to compare separators by."""
    candidates = []
    for i, held in _possible_headers(rows, named):
        below = rows[i + 1 :][-_SAMPLE:]
        names = _names(rows[i], below, separator, lines)
        fits = _fits(names, below)
        if fits or not (below or i) or (held and separator not in SPACES):
            candidates.append((held, fits, len(set(names) - {""}), -i, names))
    if not candidates:
        return None
    held, fits, _, earliness, names = max(candidates)
    header, start = rows[-earliness], 1 - earliness
    start += _count_units(rows[start : start + _SAMPLE])
    sample = rows[start : start + _SAMPLE]
    cells = [cell for row in sample for cell in row.cells[:100] if cell]
    values = sum(map(is_value, cells)) / max(len(cells), 1)
    if sample and not held and values <= (0 if len(names) > 1 else 0.5):
        return None
    marked = separator not in SPACES and len(names) > 1 and bool(held or values > 0.25)
    layout = TextLayout(separator, names, rows[:start], header, sample)
    return (held, fits, marked, values, len(names) > 1), layout


def _possible_headers(rows: list[TextRow], named: set[str]) -> Iterator[tuple[int, int]]:
    """Rows that hold named columns or only words, each with how many of the named it holds."""
    run, shapes = 0, set()  # rows of values in a run; the kinds of row that were offered
    for i, row in enumerate(rows):
        held = len(named.intersection(fold(_COMMENT.sub("", cell)) for cell in row.cells))
        held = held if held and not _names_a_sensor(row, rows, named) else 0
        shape = (held, len(row.cells), len(set(row.cells)))
        among_rows = run and len(row.cells) == len(rows[i - 1].cells)
        wordy = not among_rows and (not any(map(is_value, row.cells)) or _labels_a_scale(row, i))
        if (held or wordy) and shape not in shapes:
            shapes.add(shape)
            yield i, held
        run = run + 1 if _mostly_values(row) else 0
        if run > (3 if any(held for held, *_ in shapes) else _SAMPLE) and shapes:
            return  # the table has begun


def _names_a_sensor(row: TextRow, rows: list[TextRow], named: set[str]) -> bool:
    """Whether a line is a reading in a long log, where other lines have its name in that place."""
    place = next(i for i, cell in enumerate(row.cells) if fold(_COMMENT.sub("", cell)) in named)
    alike = [
        r for r in rows if len(r.cells) == len(row.cells) and r.cells[place] == row.cells[place]
    ]
    return any(map(is_value, row.cells)) and any(other.cells != row.cells for other in alike)


def _labels_a_scale(row: TextRow, i: int) -> bool:
    """Whether a first line names its columns by rising numbers, such as wavelengths or years."""
    numbers = [float(cell) for cell in row.cells if re.fullmatch(r"\d+(\.\d+)?", cell)]
    return not i and is_word(row.cells[0]) and len(numbers) > 7 and numbers == sorted(set(numbers))


def _names(header: TextRow, below: list[TextRow], separator: str, lines: list[str]) -> list[str]:
    first, *rest = header.cells
    first = _COMMENT.sub("", first)
    names = list(map(column_name, [first, *rest] if first or separator not in SPACES else rest))
    wider = [row for row in below if filled_width(row.cells) > len(names)]
    if not wider or not _fits(["", *names], below) or _fits(names, below):
        return names
    # R leaves its row names out of the header. A space parts a date from its time.
    starts = [row.cells[0] for row in wider]
    if all(map(_DATE.match, starts)):
        unnamed = separator in SPACES and all(":" in row.cells[1] for row in wider)
    elif separator == " " and re.match(r" \S", lines[header.line - 1]):
        unnamed = not any(lines[row.line - 1].startswith(" ") for row in wider)
    elif all(lines[row.line - 1].startswith('"') for row in wider):
        unnamed = len(set(starts)) == len(starts)
    else:
        offsets = {row.line - header.line - int(s) if s.isdecimal() and len(s) < 9 else -1
                   for row, s in zip(wider, starts, strict=True)}  # fmt: skip
        unnamed = len(wider) > 1 and offsets in ({0}, {1})
    return ["", *names] if unnamed else names


def _count_units(rows: list[TextRow]) -> int:
    """How many of the first rows hold words where the rows below them hold values."""
    numeric = {i for row in rows[len(rows) // 2 :] for i, c in enumerate(row.cells) if is_value(c)}
    for count, (_, cells) in enumerate(rows):
        # Dashes draw a rule or mean "no unit", unless the rows use them for "no reading".
        used = all(cells) and any({*cells} & {*row.cells} for row in rows[count + 2 :])
        if not is_units(cells, numeric) or (_is_ruled(cells) and used):
            return count
    return 0


def _names_itself(layout: TextLayout, request: Request) -> bool:
    """Whether a file's own header should be used, though there are names for one without."""
    own = set(map(fold, layout.names)) - {""}
    if own <= set(map(fold, request.options.columns)):
        return bool(own)
    needed = set(map(fold, request.inputs or request.named))
    return not request.given.columns and bool(needed) and needed <= own


def _without_header(origin: str, splits: dict[str, list[TextRow]], names: list[str]) -> TextLayout:
    def rank(separator: str) -> tuple[float, bool]:
        rows = splits[separator][-_SAMPLE:]
        cells = [cell for row in rows for cell in row.cells[:100] if cell]
        whole = sum(is_value(cell) or not re.search(r"[,;|\t]", cell) for cell in cells)
        whole = whole if any(map(is_value, cells)) else 0
        return whole / max(len(cells), 1), _fits(names, [r for r in rows if _has_value(r)])

    separator = max(splits, key=lambda mark: rank(mark)[::-1])
    rows = splits[separator]
    if not rank(separator)[1]:
        separator = max(
            splits, key=lambda mark: (len((splits[mark] or rows)[-1].cells) > 1, rank(mark))
        )
        width = len((splits[separator] or rows)[-1].cells)
        raise InputError(
            f"{origin} has {counted(width, 'column')}, but there are names for {len(names)}: "
            f"{listed(names)}. Name each of its columns with --columns."
        )
    start = next(i for i, row in enumerate(rows) if _begins(row, names))
    return TextLayout(
        separator, names, rows[:start], None, list(islice(rows, start, start + _SAMPLE))
    )


def _has_value(row: TextRow) -> bool:
    return not all(is_word(cell) or not cell for cell in row.cells)


def _begins(row: TextRow, names: list[str]) -> bool:
    """A first row that was cut short counts, so that it is reported and not taken for a title."""
    return _has_value(row) and (_fits(names, [row]) or (len(row.cells) > 1 and _mostly_values(row)))

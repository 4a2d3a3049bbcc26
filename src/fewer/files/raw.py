"""One file's cells, before they are given a meaning."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewer.files.names import shown


@dataclass
class RawTable:
    origin: str
    names: list[str]  # empty for a column that has none
    columns: list[pa.Array]  # maybe in chunks; text, unless the format stores numbers
    lines: np.ndarray  # where each row is in the file, from 1
    separator: str | None = None
    skipped: list[int] = field(default_factory=list)  # titles, units, totals and the like

    def __len__(self) -> int:
        return len(self.lines)

    def text(self, column: int, rows: slice = slice(None)) -> pa.Array:
        cells = self.columns[column][rows].cast(pa.string())
        cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
        return pc.utf8_trim_whitespace(cells.fill_null(""))

    def take(self, rows: np.ndarray) -> "RawTable":
        columns = [column.take(rows) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows])

    def place(self, row: int) -> str:
        return f"{self.origin}, {'line' if self.separator else 'row'} {self.lines[row]}"

    def cell(self, row: int, column: int) -> str:
        """The start of a message about one cell."""
        text = self.text(column, slice(row, row + 1))[0].as_py()
        name = shown(self.names[column]) if self.names[column] else column + 1
        return f"{self.place(row)}: the column {name} holds {shown(text)}"


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(text, pattern))

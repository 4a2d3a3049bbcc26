"""What was read, and how to answer in the file's own terms."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TextIO

import numpy as np
import pandas as pd

from fewer.files.names import counted, match

_FORMULA = r"^([=@\t\r]|[+-](?!\d[\d.,:]*([eE][+-]?\d+)?$))"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"  # all but tabs and line feeds


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Inputs `X` and targets `y` in time order, one recording after another.

    `groups` numbers the recordings, and `reading` says how to read more files like these.
    """

    X: pd.DataFrame
    y: pd.DataFrame
    groups: np.ndarray
    reading: dict[str, Any]
    labels: pd.DataFrame  # the recording and time of each row, in the files' order
    order: np.ndarray  # where each row of X is in the files
    remarks: list[str]

    def __repr__(self) -> str:
        return f"<Table: {self.summary()}>"

    def summary(self) -> str:
        """One line on what was understood."""
        rows, recordings = counted(len(self.X), "row"), counted(self.groups.max() + 1, "recording")
        read = f"Read {rows} in {recordings}, with {counted(self.X.shape[1], 'input')}"
        return "; ".join([read, *self.remarks]) + "."

    def resolve(self, name: str) -> str:
        """The column that a user's spelling means, or else `name` as it is."""
        return match([name], [*self.y.columns, *self.X.columns]).get(name, name)

    def write_predictions(self, values: np.ndarray, names: Sequence[str], file: TextIO) -> None:
        """Write CSV in the files' order of rows. `values` has a row for each row of `X`."""
        answers = np.empty((len(self.order), len(names)))
        answers[self.order] = np.asarray(values).reshape(answers.shape)
        labels = [_as_text(column) for _, column in self.labels.items()]
        header = list(_as_text(pd.Series([*self.labels.columns, *names], dtype=str)))
        lines = pd.concat([*labels, pd.DataFrame(answers)], axis=1)
        lines.to_csv(file, header=header, index=False, lineterminator="\n")


def _as_text(cells: pd.Series) -> pd.Series:
    """Spell out what could steer a terminal, and mark what a spreadsheet would run as a formula."""
    risky = cells[cells.str.startswith(("=", "+", "-", "@", "\t", "\r"), na=False)]
    cells = cells.copy()
    cells[risky.index] = risky.str.replace(_FORMULA, r"'\1", regex=True)
    risky = cells[cells.str.contains(_CONTROL, na=False)]
    cells[risky.index] = [re.sub(_CONTROL, lambda c: ascii(c[0])[1:-1], cell) for cell in risky]
    return cells

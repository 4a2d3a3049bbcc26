"""What was read, and how to answer in the file's own terms."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa

from fewer.data.arrange import Timing, origin_of
from fewer.data.calendar import with_calendar
from fewer.data.clock import Clock
from fewer.data.columns import Columns
from fewer.data.ordering import Kind
from fewer.errors import counted, listed, sentence
from fewer.files.clock.stacking import remember
from fewer.files.formats.raw import as_text, chunks_of
from fewer.files.names import match
from fewer.files.request import Findings, Options, Reading
from fewer.storage import Content

_RUNS = r"[-+=@\t\r]"  # a spreadsheet runs a cell that begins so, unless it is a number
_FORMULA = rf"^(?![+-]\d[\d.,:]*([eE][+-]?\d+)?$)(?={_RUNS})"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"  # all but tabs and line feeds


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Inputs `X` and targets `y` on one clock, one recording after another.

    `groups` numbers the recordings, and `reading` says how to read more files like these.
    """

    X: pd.DataFrame
    y: pd.DataFrame
    reading: Content
    step: float | None  # the seconds between rows
    clock: Clock  # `answers[clock.slot]` has a row for each row of `labels`
    stamps: Callable[[], list[dict[str, pa.Array]]]  # the cells of `labels`, file by file
    time_names: list[str]
    remarks: list[str]  # the notes, as clauses
    files: list[Path]
    written: Callable[[], tuple[np.ndarray, Kind]]  # each row's time, before any clock change
    local: np.ndarray | None  # each row's time as a wall clock showed it

    @cached_property
    def groups(self) -> np.ndarray:
        return np.cumsum(self.clock.starts) - 1

    @property
    def seconds(self) -> np.ndarray:
        """Each row's time, from 1970 for dates. NaN where the files have none."""
        return self.clock.seconds

    @property
    def notes(self) -> list[str]:
        """What was set aside, moved, merged or skipped."""
        return list(map(sentence, self.remarks))

    @cached_property
    def labels(self) -> pd.DataFrame:
        """The recording and the time of each row that is answered, as its file has them."""
        frames: list[pd.DataFrame] = []
        kinds = groupby(self.stamps(), lambda own: {name: own[name].type for name in own})
        for names, pieces in ((names, list(pieces)) for names, pieces in kinds):
            chunks = {name: [c for own in pieces for c in chunks_of(own[name])] for name in names}
            cells = {name: as_text(pa.chunked_array(own)) for name, own in chunks.items()}
            frame = pd.DataFrame({name: own.to_pandas() for name, own in cells.items()})
            frames.append(frame.rename(columns=match(frame.columns, frames[0] if frames else [])))
        return pd.concat(frames, ignore_index=True).reindex(range(len(self.clock.slot)))

    @cached_property
    def keys(self) -> np.ndarray | None:
        """The name of each row's recording or device, if a column gives one. Empty in a gap."""
        column = self.reading.get("recording") or self.reading.get("device")
        if not (found := match([column] if column else [], self.labels.columns)):
            return None
        keys = np.full(len(self.X), "", object)
        keys[self.clock.slot] = self.labels[found[str(column)]].fillna("").to_numpy()
        return keys

    def calendar(self) -> dict[Any, pd.Series]:
        """The time of day and the day of the week, as columns for `X`."""
        none = Columns([], np.zeros((len(self.X), 0)), {}, True)
        added = with_calendar(none, self.local)
        columns = dict(zip(added.names, added.numbers.T, strict=True))
        return dict(make_frame(columns, added.names, added.labels, len(self.X)).items())

    def __repr__(self) -> str:
        return f"<Table: {self.summary()}>"

    def summary(self) -> str:
        """One line on what was understood."""
        rows = counted(len(self.clock.slot), "row")
        recordings, inputs = (
            counted(self.groups[-1] + 1, "recording"),
            counted(self.X.shape[1], "input"),
        )
        clauses = [f"Read {rows} in {recordings}, with {inputs}"]
        if self.time_names and not any(remark.startswith("sorted by") for remark in self.remarks):
            clauses.append(f"time from {listed(self.time_names)}")
        if text := [str(name) for name, kind in self.X.dtypes.items() if kind != np.float64]:
            clauses.append(f"categories in {listed(text)}")
        return "; ".join([*clauses, *self.remarks]) + "."

    def resolve(self, name: str) -> str:
        """The column that a user's spelling means, or else `name` as it is."""
        return match([name], [*self.y.columns, *self.X.columns]).get(name, name)

    def write_predictions(
        self,
        values: np.ndarray | pd.DataFrame,
        names: Sequence[str],
        file: TextIO,
        with_header: bool = True,
    ) -> None:
        """Write CSV in the files' order of rows. `values` has a row for each row of `X`."""
        answers = pd.DataFrame(values).iloc[self.clock.slot].reset_index(drop=True)
        columns = [column for frame in (self.labels, answers) for _, column in frame.items()]
        header = [safe_text(name) for name in distinct([*self.labels.columns, *names])]
        lines = pd.concat([c if c.dtype.kind in "fiub" else _as_text(c) for c in columns], axis=1)
        lines.to_csv(
            file, header=header if with_header else False, index=False, lineterminator="\n"
        )


def reading_of(X: object, timing: Timing, tabular: bool) -> Content | None:
    """How the command line is to read files for a model that was fitted in Python."""
    if origin := origin_of(X):
        return dict(origin["reading"])
    if (pace := timing.pace) is None:
        return Reading(Options(tabular=tabular)).to_data() or None
    remember(pace, found := Findings(device=timing.device))
    return Reading(Options(as_is=not timing.repair), found).to_data()


def make_frame(
    columns: Mapping[str, np.ndarray],
    names: Sequence[str],
    texts: Mapping[str, list[str]],
    rows: int,
) -> pd.DataFrame:
    """Some columns, with those of `texts` spelled out."""
    cells = {name: np.require(columns[name], requirements="W") for name in names}
    for name in [name for name in names if name in texts]:
        codes = np.nan_to_num(columns[name], nan=-1).astype(int)
        cells[name] = pd.array(texts[name], dtype="str").take(codes, allow_fill=True)
    return pd.DataFrame(cells, pd.RangeIndex(rows), copy=False)


def distinct(names: Sequence[str]) -> list[str]:
    """A header in which added columns give way to the user's own.

    >>> distinct(["time", "status", "status"])
    ['time', 'status', 'status_']
    """
    header: list[str] = []
    for name in names:
        while name in header:
            name += "_"
        header.append(name)
    return header


def safe_text(cell: str) -> str:
    """Spell out what could steer a terminal, and mark what a spreadsheet would run as a formula."""
    return re.sub(_CONTROL, lambda c: ascii(c[0])[1:-1], re.sub(_FORMULA, "'", cell))


def _as_text(cells: pd.Series) -> pd.Series:
    risky, cells = cells.str.contains(f"^{_RUNS}|{_CONTROL}", na=False), cells.copy()
    cells[risky] = [safe_text(cell) for cell in cells[risky]]
    return cells

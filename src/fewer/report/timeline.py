"""Rows as real time, in words and on an axis."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewer.data.ordering import UNIX_TIME
from fewer.errors import counted
from fewer.report.style import Figure, rounded, titled

Places = list[str] | list[float | None]
_UNITS = {"ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "days": 86_400.0}
_SPARSE = 4  # times as long as their rows last: beyond this, dates would show mostly pauses


def _unit(seconds: float) -> str:
    """The largest of which there are at least two."""
    return next((unit for unit in reversed(_UNITS) if seconds >= 2 * _UNITS[unit]), "ms")


def duration(rows: int, step: float | None) -> str:
    """`step` is the seconds between rows.

    >>> duration(100, 600), duration(1, 3600), duration(3, 0.5), duration(3, None)
    ('16.7 h', '1 h', '1.5 s', '3 rows')
    >>> duration(10, 0.0999999)
    '1 s'
    """
    if step is None:
        return counted(rows, "row")
    seconds = float(f"{rows * step:.5g}")  # a step between Unix times is a little off
    whole = next((unit for unit in ("s", "min", "h") if seconds == _UNITS[unit]), None)
    unit = whole or ("s" if 1 <= seconds < 2 else _unit(seconds))
    return f"{float(f'{seconds / _UNITS[unit]:.3g}'):,g} {unit}"


@dataclass(frozen=True)
class TimeAxis:
    layout: Figure
    per_row: float | None  # in the axis's unit; None for dates

    @classmethod
    def of(cls, rows: np.ndarray, seconds: np.ndarray, step: float | None) -> Self:
        """Dates where these run forwards; or else the recordings end to end."""
        dated = UNIX_TIME[0] < seconds[0] <= seconds[-1] < UNIX_TIME[1]
        lasting = _SPARSE * np.ptp(rows) * (step or np.inf)
        if dated and (np.diff(seconds) >= 0).all() and np.ptp(seconds) <= lasting:
            return cls({"type": "date"}, None)
        return cls.elapsed(int(rows[-1]), step, "recorded")

    @classmethod
    def elapsed(cls, rows: int, step: float | None, title: str) -> Self:
        """For about that many rows, in real time where `step` is known."""
        if step is None:
            return cls(titled(f"rows {title}"), 1.0)
        unit = _unit(rows * step)
        return cls(titled(f"time {title} ({unit})"), step / _UNITS[unit])

    def places(self, rows: np.ndarray, seconds: np.ndarray | None = None) -> Places:
        if self.per_row is not None:
            return rounded(rows * self.per_row)
        assert seconds is not None
        return list(np.round(seconds * 1e3).astype("datetime64[ms]").astype(str).tolist())

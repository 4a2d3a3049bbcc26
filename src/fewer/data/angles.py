"""Columns that wrap around. Models see such an angle as its cosine and its sine."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fewer.errors import InputError, listed, sentence, suggestion

DEGREES = 360.0
_USUAL_PERIODS = DEGREES, 2 * np.pi
_FEWEST_VALUES = 8  # the points of a simple compass
_SEAM = 0.02  # of the period: readings come this close to both ends of a range that wraps
# Of the squared steps, what may be left when each goes the short way round. Readings without any
# order leave half, and a valve that jumps between its ends is ruled out by what piles up there.
_SHORTER, _PILED = 0.4, 0.25
_MOST_ROWS = 50_000


class Wave(NamedTuple):
    """The cosine or the sine of an angle."""

    period: float
    sine: bool

    def of(self, angles: Any) -> Any:
        return (np.sin if self.sine else np.cos)(angles * (2 * np.pi / self.period))


class Circle(NamedTuple):
    period: float
    start: float = 0.0  # answers lie from here to a period further on

    @staticmethod
    def of(angles: np.ndarray, period: float) -> "Circle":
        """In the way that these angles are written: from zero up, or around it."""
        return Circle(period, -period / 2 if np.any(angles < -_SEAM * period) else 0.0)

    @property
    def waves(self) -> tuple[Wave, Wave]:
        return Wave(self.period, sine=False), Wave(self.period, sine=True)

    @property
    def per_radian(self) -> float:
        return self.period / (2 * np.pi)

    def angle(self, cosine: Any, sine: Any) -> Any:
        return (np.arctan2(sine, cosine) * self.per_radian - self.start) % self.period + self.start

    def shortest(self, differences: np.ndarray) -> np.ndarray:
        """
        >>> Circle(360).shortest(np.array([350 - 10, 10 - 350]))
        array([-20.,  20.])
        """
        return differences - self.period * np.round(differences / self.period)


def checked_angles(given: Any) -> dict[str, float]:
    """Periods by name, from a dict or from names alone. A period of 0 says that it is no angle."""
    if not hasattr(given, "items"):
        given = dict.fromkeys([given] if isinstance(given, str) else given or (), DEGREES)
    for name, period in given.items():
        if not isinstance(period, Real) or not 0 <= float(period) < np.inf:
            raise InputError(f"The period of {name!r} must be a number, 0 or more, not {period!r}.")
    return {str(name): float(period) for name, period in given.items()}


def period_of(values: np.ndarray) -> float | None:
    """360 or 2π, if readings in time order plainly wrap around there."""
    known = values[:_MOST_ROWS]
    if len(known := known[np.isfinite(known)]) < _FEWEST_VALUES:
        return None
    low, high = known.min(), known.max()
    for period in _USUAL_PERIODS:
        circle, seam = Circle.of(known, period), period - (high - low)
        start, rounding = circle.start, 1e-3 * period
        if low < start - rounding or high > start + period + rounding or seam > period / 8:
            continue
        distinct, counts = np.unique(known, return_counts=True)
        if len(distinct) < _FEWEST_VALUES or counts[[0, -1]].max() > _PILED * len(known):
            continue
        closes = seam <= max(_SEAM * period, np.median(np.diff(distinct)) + rounding)
        steps = np.diff(known)
        if closes and np.sum(circle.shortest(steps) ** 2) < _SHORTER * np.sum(steps**2):
            return period
    return None


def find_angles(
    columns: Mapping[str, np.ndarray], given: Mapping[str, float]
) -> tuple[dict[str, float], list[str]]:
    """The periods of the given and the recognised ones among numeric columns, and a note."""
    for name in given.keys() - columns.keys():
        raise InputError(
            f"{name!r} can't be an angle: it is no input or target that holds numbers."
            + suggestion(name, columns)
        )
    found = {n: p for n, own in columns.items() if n not in given and (p := period_of(own))}
    angles = {name: period for name, period in {**given, **found}.items() if period}
    return angles, [sentence(on_recognised(found))] if found else []


def on_recognised(angles: Mapping[str, float]) -> str:
    periods = " or ".join(dict.fromkeys(f"{period:.4g}" for period in angles.values()))
    return (
        f"took {listed(angles)} for an angle, since the readings wrap around at {periods} "
        "(--angle COL:0 makes it a plain number)"
    )

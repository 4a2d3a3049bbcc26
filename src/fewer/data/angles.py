"""Columns that wrap around. Models see such an angle as its cosine and its sine."""

from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fewer.errors import InputError, counted, listed, sentence, suggestion

DEGREES = 360.0
RECOGNISED = "for an angle, since the readings wrap around"
_USUAL_PERIODS = DEGREES, 2 * np.pi
_FEWEST_VALUES = 8  # the points of a simple compass
_SEAM = 0.02  # of the period: readings come this close to both ends of a range that wraps
# Of the squared steps, what may be left when each goes the short way round. Readings without any
# order leave half, and a valve that jumps between its ends is ruled out by what piles up there.
_SHORTER, _PILED = 0.4, 0.25
# A step across the seam is an ordinary one, at most this many times the others' RMS. A count that
# is set back lands anywhere.
_ORDINARY = 4.0
# From zero. A number further out, such as 999 or -9999, is a logger's code for no reading.
TURNS = 2
_CODES = 0.01  # of the readings: more different ones out there are an angle that isn't wrapped
_MOST_ROWS = 50_000


def is_angle(readings: Any, period: Any) -> Any:
    return np.abs(readings) <= TURNS * period


class Wave(NamedTuple):
    """The cosine or the sine of an angle."""

    period: float
    sine: bool

    def of(self, angles: Any) -> Any:
        radians = np.where(is_angle(angles, self.period), angles, np.nan) * (
            2 * np.pi / self.period
        )
        return (np.sin if self.sine else np.cos)(radians)


class Circle(NamedTuple):
    period: float
    start: float = 0.0  # answers lie from here to a period further on

    @staticmethod
    def of(angles: np.ndarray, period: float) -> "Circle":
        """In the way that these angles are written: from zero up, or around it."""
        return Circle(
            period,
            -period / 2 if np.any(angles[is_angle(angles, period)] < -_SEAM * period) else 0.0,
        )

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


def period_of(values: np.ndarray, starts: np.ndarray | None = None) -> float | None:
    """360 or 2π, if readings in time order plainly wrap around there."""
    values = values[:_MOST_ROWS]
    recordings = np.zeros(len(values)) if starts is None else np.cumsum(starts[:_MOST_ROWS])
    for period in _USUAL_PERIODS:
        known = is_angle(values, period)
        if 2 * known.sum() > np.isfinite(values).sum() and _spans(values[known], period):
            steps = np.diff(values[known])[np.diff(recordings[known]) == 0]
            if _wraps(steps, Circle(period)) and not _is_unwrapped(values, period):
                return period
    return None


def may_wrap(table: np.ndarray) -> np.ndarray:
    """For each column, false if its ends alone rule that out. Most needn't be looked at again."""
    low, high = (
        end.reduce(table[:_MOST_ROWS], axis=0, initial=np.nan) for end in (np.fmin, np.fmax)
    )
    periods = np.array(_USUAL_PERIODS)[:, None]
    turns = (high - low) / periods  # `_spans` wants seven eighths of a turn to a whole one
    has_codes = ~is_angle(low, periods) | ~is_angle(high, periods)
    return np.asarray((has_codes | ((turns > 0.87) & (turns < 1.01))).any(axis=0))


def _spans(angles: np.ndarray, period: float) -> bool:
    """Whether they lie within one turn, and leave no wider gap at its seam than elsewhere."""
    low, high, rounding = angles.min(), angles.max(), 1e-3 * period
    start, seam = Circle.of(angles, period).start, period - (high - low)
    if low < start - rounding or high > start + period + rounding or seam > period / 8 + rounding:
        return False
    distinct, counts = np.unique(angles, return_counts=True)
    if len(distinct) < _FEWEST_VALUES or counts[[0, -1]].max() > _PILED * len(angles):
        return False
    return bool(seam <= max(_SEAM * period, np.diff(distinct).max() + rounding))


def _wraps(steps: np.ndarray, circle: Circle) -> bool:
    short = circle.shortest(steps)
    across, others = np.abs(short[short != steps]), short[(short == steps) & (steps != 0)]
    if not len(others) or not np.sum(short**2) < _SHORTER * np.sum(steps**2):
        return False
    return bool(np.median(across) <= _ORDINARY * np.sqrt(np.mean(others**2)))


def _is_unwrapped(values: np.ndarray, period: float) -> bool:
    far = values[np.abs(values) > TURNS * period]
    return len(np.unique(far)) > max(_CODES * len(values), 2)


def find_angles(
    columns: Mapping[str, np.ndarray], given: Mapping[str, float], starts: np.ndarray | None = None
) -> tuple[dict[str, float], list[str]]:
    """The periods of the given and the recognised ones among numeric columns, and notes."""
    refuse_unknown(given, columns)
    found = {
        name: period
        for name, own in columns.items()
        if name not in given and (period := period_of(own, starts))
    }
    angles = {name: period for name, period in {**given, **found}.items() if period}
    notes = [sentence(on_recognised(found))] if found else []
    for name, period in angles.items():
        if _is_unwrapped(own := columns[name], period):
            raise InputError(
                f"The angle {name!r} goes beyond {TURNS} turns of {period:g}. Pass its period, or "
                f"wrap it first: {name} % {period:g}."
            )
        if len(far := own[np.abs(own) > TURNS * period]):
            notes.append(
                f"Took {counted(len(far), 'value')} of the angle {name!r}, such as {far[0]:g}, "
                "for no reading."
            )
    return angles, notes


def refuse_unknown(angles: Iterable[str], columns: Collection[str]) -> None:
    for name in [name for name in angles if name not in columns][:1]:
        raise InputError(
            f"{name!r} can't be an angle: it is no input or target that holds numbers."
            + suggestion(name, columns)
        )


def on_recognised(angles: Mapping[str, float]) -> str:
    periods = " or ".join(dict.fromkeys(f"{period:.4g}" for period in angles.values()))
    return (
        f"took {listed(angles)} {RECOGNISED} at {periods} (--angle COL:0 makes it a plain number)"
    )

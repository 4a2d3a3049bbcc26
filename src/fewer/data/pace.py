"""How often rows come, and what each wait between two rows means."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import floor
from typing import Any

import numpy as np

from fewer.data.ordering import PAUSE

OTHER_PACE = 1.5  # steps that differ by this factor are two paces; jitter stays below it
STRETCH = 16  # steps in a row that show a pace; lost rows and jitter never line up for so long
LONGEST_GAP = 1000  # rows; no model remembers further back, so more would only cost time
_SETTLED = 10  # steps from which a table shows its own pace
_LATE = 0.6  # of a step: a row that is later than this follows a lost one
_MOST_GAPS = 20  # for each row, at a changing pace: with more, nearly all work goes into gaps


@dataclass(frozen=True)
class Pace:
    step: float  # between times
    rows: int = 1  # in each step; more where times are coarse, or rows come in bursts
    slowest: float = 0.0  # if the pace changes, the steps of the slowest and the fastest stretch
    fastest: float = 0.0
    bridged: int = 0  # a pause of up to so many rows is a gap, where that is over the usual limit

    @cached_property
    def row_step(self) -> float:
        return self.step / self.rows

    @cached_property
    def usual_wait(self) -> float:
        """The longest that lost rows alone explain."""
        return PAUSE * max(self.step, self.slowest) * (1 + 1e-4)

    @cached_property
    def pause(self) -> float:
        """A longer wait starts a new recording."""
        return max(self.usual_wait, (self.bridged + 1.5) * self.row_step)

    def bridging(self, rows: int) -> "Pace":
        return replace(self, bridged=max(self.bridged, rows))

    def to_data(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "rows": self.rows,
            "slowest": self.slowest,
            "fastest": self.fastest,
            "bridged": self.bridged,
        }

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "Pace":
        step, slowest, fastest = (float(data[key]) for key in ("step", "slowest", "fastest"))
        return cls(step, int(data["rows"]), slowest, fastest, int(data["bridged"]))


@dataclass(slots=True)
class Pacer:
    """Places each row after the one before. It never looks ahead, so files and feeds agree."""

    spare: int = 0  # rows that repeated the last time, and so stand in for lost ones
    hurried: int = 0  # rows running that came sooner than any did in training
    elapsed: float = 0.0  # over those rows

    def place(self, wait: float, pace: Pace) -> tuple[int, bool]:
        """How many rows were lost before this one, and whether it is too early to be a step.

        Once a faster pace has lasted, only the first row of each step is one.
        """
        if wait == 0 and not self.hurried:
            self.spare += pace.rows == 1
            return 0, False
        spare, self.spare = self.spare, 0
        if wait * OTHER_PACE >= (pace.fastest or pace.row_step):
            self.hurried, self.elapsed = 0, 0.0
            lost = floor(wait / pace.step - _LATE) * pace.rows - spare
            return min(max(lost, 0), LONGEST_GAP), False
        steps = int(self.elapsed / pace.row_step + 1e-3)
        self.hurried, self.elapsed = self.hurried + 1, self.elapsed + wait
        return 0, self.hurried >= STRETCH and int(self.elapsed / pace.row_step + 1e-3) == steps


def place_rows(waits: np.ndarray, pace: Pace) -> tuple[np.ndarray, np.ndarray]:
    """What a `Pacer` says of each row. A recording's first row has a wait of NaN."""
    gaps, early = np.zeros(len(waits), int), np.zeros(len(waits), bool)
    # A row that is on time resets the pacer, so only the others need to be placed.
    odd = np.flatnonzero((waits * OTHER_PACE < pace.step) | (waits > OTHER_PACE * pace.step))
    pacer, last, placed = Pacer(), -1, []
    for row, wait in zip(odd.tolist(), waits[odd].tolist(), strict=True):
        pacer, last = pacer if row == last + 1 else Pacer(), row
        placed.append(pacer.place(wait, pace))
    if placed:
        gaps[odd], early[odd] = zip(*placed, strict=True)
    return gaps, early


def usual_step(steps: np.ndarray, known: float | None = None) -> float | None:
    """The time between rows: the `known` one, unless these steps clearly differ."""
    steps = steps[steps > 0]
    slower = known and len(steps) > 2 and steps.min() > PAUSE * known
    if not len(steps) or (known and len(steps) < _SETTLED and not slower):
        return known
    own = np.quantile(steps, 0.5, method="lower")
    between_bursts = steps[steps > PAUSE * own]
    if len(between_bursts) > max(_SETTLED, len(steps) / 8):
        own = np.median(between_bursts)
    own = _rounded(own)
    return known if known and known / OTHER_PACE < own < known * OTHER_PACE else own


def find_pace(steps: np.ndarray) -> Pace | None:
    """The one pace that suits these steps best, or None if time never moves."""
    if len(steps) and 0 < (least := np.fmin.reduce(steps)) == np.fmax.reduce(steps):
        return Pace(_rounded(least))
    steps = steps[~np.isnan(steps)]
    if (usual := usual_step(steps)) is None:
        return None
    paces = _steady_paces(steps)
    # A thousandth at either end may be chance, in a long log that loses many rows.
    fastest, slowest = np.quantile(paces, [0.001, 0.999]) if len(paces) else (usual, usual)
    if slowest > OTHER_PACE * fastest:
        step = paces[len(paces) // 2]  # that of most rows
        if np.clip(steps / step, 1, LONGEST_GAP).mean() > _MOST_GAPS:
            step = paces[np.searchsorted(np.cumsum(paces), paces.sum() / 2)]  # of most of the time
        return Pace(_rounded(step), 1, _rounded(slowest), _rounded(fastest))
    moving = steps[steps > usual / PAUSE]
    # Where most rows are lost, the usual step is a multiple of the logger's.
    short = np.quantile(moving, 0.2, method="lower")
    whole = abs(moving / short - np.round(moving / short)) < 0.1
    if len(moving) > STRETCH and usual > OTHER_PACE * short and whole.mean() > 0.9:
        usual = _rounded(short)
    single = moving[abs(moving / usual - 1) < 1 - _LATE]  # lost rows draw a quantile off centre
    usual = _rounded(np.quantile(single, 0.5, method="lower")) if len(single) else usual
    return Pace(usual, round(len(steps) / len(moving)))


def _steady_paces(steps: np.ndarray) -> np.ndarray:
    """The step of each stretch in which the rows come evenly, in rising order."""
    stretches = np.sort(steps[: len(steps) // STRETCH * STRETCH].reshape(-1, STRETCH))
    least, middle = stretches[:, 0], stretches[:, STRETCH // 2]
    return np.sort(middle[(least > 0) & (middle < 1.25 * least)])


def _rounded(step: float) -> float:
    """Without the noise that large Unix times leave in their differences."""
    return float(f"{step:.6g}")

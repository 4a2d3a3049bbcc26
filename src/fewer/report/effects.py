"""What each kept input does to the prediction, in words and as a curve."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewer.errors import number, shown
from fewer.report.style import BLUE, GREY, ORANGE, Figure, plot, titled, trace
from fewer.report.timeline import TimeAxis, duration
from fewer.selection.result import Entry, Result

_FADES = 0.5  # of its peak: a response that ends below this is a passing one
_NOTHING_YET = 0.1  # of its peak: a response that stays below this until its delay has a dead time
_SETTLED = 0.03  # of its peak: the curve ends a little after it last strays this far from its end
_MARGIN = {"l": 48, "r": 8, "t": 8, "b": 36}


@dataclass(frozen=True, eq=False)
class Effect:
    """The mean response of `target` to a step in one input."""

    name: str
    target: str
    size: float  # of the step, in the input's units
    category: str | None  # where the step is a switch to this category
    direction: int
    delay: int
    rows: np.ndarray  # since the step; just one where the model has no memory
    response: np.ndarray
    step: float | None  # the seconds between rows
    of_class: bool  # whether `target` is a class, and the response roughly its probability
    identified: Entry  # its dead time, time constant, period and curve, where it has those

    @classmethod
    def of_each(cls, s: Result) -> dict[str, Self]:
        """Those that the result has: a stored model of version 1 has none."""
        return {
            name: cls(
                name, shown(e.target) if s.classes else e.target, e.step,
                e.category and shown(e.category), e.direction, e.delay,
                np.array(e.rows), np.array(e.response), s.step, bool(s.classes), e,
            )
            for name, e in s.effects.items()
            if "response" in e
        }  # fmt: skip

    @property
    def _peak(self) -> float:
        return float(self.response[np.abs(self.response).argmax()])

    @property
    def _fades(self) -> bool:
        return bool(self.response[-1] * self._peak < _FADES * self._peak**2)

    @property
    def way(self) -> str:
        """What a rise does, in a word or two."""
        if not self._peak:
            return "none"
        up, down = ("points to", "counts against") if self.of_class else ("raises", "lowers")
        if self.category is not None:
            return f"{self.category} {up if self._peak > 0 else down} {self.target}"
        return {1: up, -1: down, 0: "mixed on"}[self.direction] + f" {self.target}"

    @property
    def wait(self) -> str:
        return duration(self.delay, self.step) if self.delay else "no delay"

    @property
    def sentence(self) -> str:
        cause = f"A rise of {self.size:,g}"
        if self.category is not None:
            cause = f"A switch to {self.category}"
        if not self._peak:
            return f"{cause} leaves the prediction as it is."
        amount = self._peak if self._fades else self.response[-1]
        effect = f"{'raises' if amount > 0 else 'lowers'} {self.target} by {number(abs(amount))}"
        if self.of_class:
            effect = f"makes {self.target} {'more' if amount > 0 else 'less'} likely"
        if self._fades:
            effect += " for a while"
        if not self.direction and self.category is None:
            effect += " on average, but it can go either way"
        if len(self.rows) == 1:
            return f"{cause} {effect}."
        halfway = self.rows[np.argmax(self.response / amount >= 0.5)]
        if halfway > max(2 * self.delay, self.delay + 2):  # single stretches move sooner, both ways
            wait = duration(int(halfway), self.step)
            return f"{cause} {effect}. The average takes {wait} to get halfway."
        if not self.delay:
            return f"{cause} {effect}. Most of that comes at once."
        if np.abs(self.response[self.rows < self.delay]).max() < _NOTHING_YET * abs(self._peak):
            return f"{cause} {effect}, after a dead time of {self.wait}."
        return f"{cause} {effect}. It takes {self.wait} to get halfway."

    @property
    def dynamics(self) -> str:
        """What was identified, unless the response is immediate."""
        dead_time, rows, period = map(self.identified.get, ("dead_time", "time_constant", "period"))
        if dead_time is None or not (dead_time or rows is None or rows >= 1):
            return ""
        wait = f"a dead time of {duration(dead_time, self.step)}" if dead_time else "no dead time"
        if rows is None:
            return f"{wait}, and it adds up over time"
        if rows < 1:
            return wait
        ringing = (
            f", and it overshoots in swings of {duration(round(period), self.step)}"
            if period
            else ""
        )
        return f"{wait}, and a time constant of {duration(round(rows), self.step)}{ringing}"

    @property
    def course(self) -> str:
        return f"Fitted by itself, its effect has {self.dynamics}."

    @property
    def static_curve(self) -> Figure | None:
        """Where the target settles at each reading or, if it adds up, how fast it moves."""
        if not (points := self.identified.get("curve")):
            return None
        readings, changes = map(list, zip(*points, strict=True))
        change = "change in score" if self.of_class else f"change in {self.target}"
        if self.identified.time_constant is None:
            change += " per row"
        x, y = titled(self.name), titled(change, zeroline=True, zerolinecolor=GREY)
        line = trace(readings, changes, "", ORANGE, 2.5)
        return plot([line], 180, x, y, showlegend=False, margin=_MARGIN)

    @property
    def curve(self) -> Figure | None:
        strays = np.abs(self.response - self.response[-1]) > _SETTLED * abs(self._peak)
        if len(self.rows) == 1 or not self._peak:
            return None
        last = min(1.5 * self.rows[strays].max(initial=0) + 6, self.rows[-1])
        axis = TimeAxis.elapsed(int(last), self.step, "since the step")
        before = [-last / 10, 0]
        times = axis.places(np.r_[before, self.rows])
        curve = trace(times, [0, 0, *self.response.tolist()], "", BLUE, 2.5, fill="tozeroy")
        x = axis.layout | {"range": axis.places(np.array([before[0], last]))}
        y = titled(
            "change in score" if self.of_class else f"change in {self.target}",
            zeroline=True,
            zerolinecolor=GREY,
        )
        fill = {"fillcolor": "rgba(31,111,178,0.1)"}
        return plot([curve | fill], 180, x, y, showlegend=False, margin=_MARGIN)

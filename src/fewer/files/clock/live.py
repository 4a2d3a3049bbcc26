"""Puts a feed's lines on the clock of training as they arrive.

A feed can't be sorted, so a line that comes late is answered but takes no time.
"""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from fewer.data.calendar import calendar_of, is_wall_clock
from fewer.data.ordering import DAY, HOUR, UNIX_TIME, Kind, clock_changes
from fewer.data.pace import OTHER_PACE, STRETCH, Pace, Pacer, find_pace
from fewer.files.clock.line_times import LineTimes
from fewer.files.lines import Record
from fewer.files.request import Request

Readings = dict[str, float | str]


class Tick(NamedTuple):
    """One row for the model. It is a "step", the first of a "new" recording, a "peek" that is
    answered but takes no time, or an "echo" of the row before."""

    readings: Readings
    time: str | None  # on a grid, as it is printed; None for a row that gets no answer
    kind: Literal["step", "new", "peek", "echo"] = "step"


@dataclass
class Position:
    """Where one recording is on the clock."""

    seconds: float | None = None  # of its last row; on a grid, of its last reading
    shift: float = 0.0  # which keeps a wall clock running evenly
    pacer: Pacer = field(default_factory=Pacer)
    last: Readings = field(default_factory=dict)  # its last row; on a grid, what lasts of the rows
    tick: int | None = None  # the grid's open step
    fresh: bool = False  # whether that starts a recording
    answered: bool = False  # whether it has been answered, as it now stands
    sums: dict[str, tuple[float, float]] = field(default_factory=dict)  # each with its divisor

    def to_data(self) -> dict[str, Any]:
        pacer, sums = self.pacer, dict(self.sums)
        return {
            "seconds": self.seconds,
            "shift": self.shift,
            "pacer": {"spare": pacer.spare, "hurried": pacer.hurried, "elapsed": pacer.elapsed},
            "last": dict(self.last),
            "step": {
                "tick": self.tick,
                "fresh": self.fresh,
                "answered": self.answered,
                "sums": sums,
            },
        }

    @staticmethod
    def from_data(data: dict[str, Any]) -> "Position":
        step, pacer = data["step"], Pacer(*map(data["pacer"].get, ("spare", "hurried", "elapsed")))
        sums = {name: (float(total), float(n)) for name, (total, n) in step["sums"].items()}
        own = pacer, dict(data["last"]), step["tick"], step["fresh"], step["answered"], sums
        return Position(data["seconds"], data["shift"], *own)


class LineClock:
    """A row for each line, and a gap for each lost row. If need be, the first lines set a pace."""

    def __init__(self, request: Request, pace: Pace | None) -> None:
        self._request, self.times = request, LineTimes(request)
        self._known = pace
        self._pauses = not request.options.recording  # a named recording outlasts any pause
        self._warned, self._wait = False, math.inf
        self._waits: list[float] = []  # the first few, for a model that was trained without times

    @property
    def pace(self) -> Pace:
        assert self._known
        return self._known

    def seconds(self, position: Position, record: Record) -> float:
        seconds, time = self.times.seconds(record), self.times.time
        return self.evenly(position, seconds, time.kind) if time else math.nan

    def evenly(self, position: Position, written: float, kind: Kind) -> float:
        """A row's time on a clock that runs evenly through midnight and daylight saving."""
        seconds = math.nan if self._request.options.tabular else written + position.shift
        if position.seconds is None or not self._known or kind not in ("date", "clock"):
            return seconds
        wait, last = seconds - position.seconds, position.seconds - position.shift
        if 0 <= wait <= max(HOUR, OTHER_PACE * self.pace.step) or math.isnan(wait):
            self._wait = wait if wait > 0 else self._wait
            return seconds
        if kind == "date" and written % DAY == 0 and DAY / 2 <= last - written < DAY:
            return seconds + DAY  # the midnight that ends a day, under that day's date
        # What a file would make of this jump, if the rows around it came as the last ones did.
        step = min(self._wait, self.pace.step)
        around = np.array([last - 2 * step, last - step, last, written, written + step])
        around = np.minimum(around, DAY) if kind == "clock" else around
        position.shift += float(clock_changes(around, kind)[3])
        return written + position.shift

    def jumps(self, position: Position, seconds: float) -> bool:
        """Whether a line lies so far from the last one that its time may be wrong."""
        if position.seconds is None or not self._known:
            return False
        return abs(seconds - position.seconds) > self.pace.usual_wait

    def goes_on(self, position: Position, seconds: float, lines: int) -> bool:
        """Whether this time is due, so many `lines` after a position."""
        wait = seconds - (position.seconds or 0)
        return 0 <= wait <= self.pace.usual_wait + lines * self.pace.step

    def _is_late(self, wait: float, seconds: float) -> bool:
        """A stopwatch that goes back by more than a few steps has been started again."""
        return 0 < -wait <= (self.pace.pause if seconds > UNIX_TIME[0] else self.pace.usual_wait)

    def ticks(self, position: Position, seconds: float, record: Record) -> Iterator[Tick]:
        if record.kind != "row" and position.seconds is not None:
            return iter([Tick({}, "", "peek")])  # the next line's time tells if a row was lost
        return self.place(position, seconds, record.readings | self._calendar(self.times.local))

    def _calendar(self, local: float) -> Readings:
        time = self.times.time if self._request.calendar else None
        return calendar_of(local) if time and is_wall_clock(time.seconds, time.kind) else {}

    def place(self, position: Position, seconds: float, readings: Readings) -> Iterator[Tick]:
        if position.seconds is not None and not self._known:
            if seconds == position.seconds and self._echoes(position.last, readings):
                yield Tick(readings, "", "echo")
                return
            if seconds >= position.seconds:
                self._waits.append(seconds - position.seconds)
            pace = find_pace(np.array(self._waits)) if len(self._waits) == STRETCH else None
            self._known = pace and pace.bridging(self._request.found.bridged)
        if position.seconds is None or not self._known:
            position.seconds, position.last = None if math.isnan(seconds) else seconds, readings
            yield Tick(readings, "")
            return
        pace, wait = self.pace, 0.0 if math.isnan(seconds) else seconds - position.seconds
        if wait < 0 and not self._warned:
            self._warned = True
            logging.getLogger("fewer").warning(
                "The time goes back. A feed can't be sorted, so if its lines are out of order, "
                "pass it as a file."
            )
        if wait < 0 and self._is_late(wait, seconds):
            yield Tick(readings, "", "peek")
        elif wait == 0 and pace.rows == 1 and self._echoes(position.last, readings):
            yield Tick(readings, "", "echo")
        elif wait < 0 or (self._pauses and wait > pace.pause):
            position.seconds, position.last, position.pacer = seconds, readings, Pacer()
            yield Tick(readings, "", "new")
        else:
            position.seconds, position.last = seconds if wait else position.seconds, readings
            lost, early = position.pacer.place(wait, pace)
            yield from [Tick({}, None)] * lost
            yield Tick(readings, "", "peek" if early else "step")

    def _echoes(self, last: Readings, readings: Readings) -> bool:
        same = all(last.get(name) == readings.get(name) for name in self._request.inputs or ())
        return same and not self._request.options.as_is

    def open_tick(self, position: Position) -> Tick | None:
        """The row that is still waiting for readings, if it needs an answer."""
        return None

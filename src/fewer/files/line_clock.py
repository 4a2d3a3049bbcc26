"""Puts a feed's lines on the clock of training as they arrive, as `clock` and `grid` do for files.

A feed can't look ahead or sort. A line that comes a little late takes the next place, and one
whose time has started over begins a recording.
"""

import logging
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fewer.data.clock import LONGEST_GAP, OTHER_PACE, STRETCH, Pace
from fewer.data.ordering import DAY, HOUR, PAUSE, Kind, clock_changes
from fewer.errors import shown
from fewer.files.clock.grid import grid_step, tick_of, time_stamps
from fewer.files.formats.raw import as_text
from fewer.files.line_header import ORIGIN
from fewer.files.line_times import to_seconds
from fewer.files.lines import Record
from fewer.files.request import Request
from fewer.files.schema.timing import Time, numeric_time

_NUMBER = re.compile(r"[-+]?\d+[.,]?\d*([eE][-+]?\d+)?")
_ZONE = re.compile(r":\d\d(\.\d+)?\s*(Z|UTC|[-+]\d\d:?(\d\d)?)$")


class Tick(NamedTuple):
    """One row on the clock."""

    readings: dict[str, float | str]
    time: str | None  # as it is printed; None for a row that gets no answer
    fresh: bool = False  # whether it starts a recording
    passed: bool = False  # whether it came too soon, and so shares the answer of the row before


@dataclass
class Position:
    """Where one recording is on the clock."""

    seconds: float | None = None  # of its last row; on a grid, of its last reading
    shift: float = 0.0  # which keeps a wall clock running evenly
    spare: int = 0  # rows that repeated its time, and so stand in for lost ones
    hurried: int = 0  # rows running that came too soon
    hurried_from: float = 0.0
    tick: int | None = None  # the grid's open step
    fresh: bool = False  # whether that starts a recording
    answered: bool = False  # whether it has been answered, as it now stands
    sums: dict[str, tuple[float, int]] = field(default_factory=dict)  # with their counts
    states: dict[str, float | str] = field(default_factory=dict)

    def to_data(self) -> dict[str, Any]:
        return {
            "seconds": self.seconds,
            "shift": self.shift,
            "spare": self.spare,
            "hurried": [self.hurried, self.hurried_from],
            "step": {
                "tick": self.tick,
                "fresh": self.fresh,
                "answered": self.answered,
                "sums": self.sums,
                "states": self.states,
            },
        }

    @staticmethod
    def from_data(data: dict[str, Any]) -> "Position":
        step, (hurried, since) = data["step"], data["hurried"]
        sums = {name: (float(total), int(n)) for name, (total, n) in step["sums"].items()}
        own = step["tick"], step["fresh"], step["answered"], sums, dict(step["states"])
        return Position(data["seconds"], data["shift"], data["spare"], hurried, since, *own)


class LineClock:
    """A row for each line, and a gap for each lost row. Without a `pace`, rows are as they come."""

    def __init__(self, request: Request, pace: Pace | None, time_name: str | None) -> None:
        self._request, self._pace, self._name = request, pace, time_name or ""
        self._pauses = not request.options.recording  # a named recording outlasts any pause
        self._time: Time | None = None  # its kind and unit, by the first that is readable
        self._warned = False

    def ticks(self, position: Position, record: Record) -> Iterator[Tick]:
        seconds = self._seconds(position, record.time) if self._pace else math.nan
        return self.place(position, seconds, record.numbers | record.categories, record.time)

    def open_tick(self, position: Position) -> Tick | None:
        """The row that is still waiting for readings, if it needs an answer."""
        return None

    def place(
        self, position: Position, seconds: float, readings: dict[str, float | str], time: str
    ) -> Iterator[Tick]:
        pace, last = self._pace, position.seconds
        if not pace or last is None or math.isnan(seconds):
            guess = None if not pace or last is None else last + pace.step / pace.rows
            position.seconds = guess if math.isnan(seconds) else seconds
            yield Tick(readings, time)
            return
        step = seconds - last
        fresh = self._pauses and abs(step) > pace.pause
        position.seconds = max(seconds, last) if abs(step) <= pace.pause else seconds
        if not fresh:
            yield from [Tick({}, None)] * int(
                min(pace.lost_rows(step) - position.spare, LONGEST_GAP)
            )
        position.spare = position.spare + 1 if step == 0 and pace.rows == 1 else 0
        yield Tick(readings, time, fresh, self._too_soon(position, pace, last, seconds))

    def _too_soon(self, position: Position, pace: Pace, last: float, seconds: float) -> bool:
        """Once a faster pace has lasted, every row but the first of each step."""
        step = pace.step / pace.rows
        if not 0 < seconds - last < step / OTHER_PACE:
            position.hurried, position.hurried_from = 0, seconds
            return False
        position.hurried_from = position.hurried_from if position.hurried else last
        position.hurried += 1
        before, now = ((t - position.hurried_from) / step + 1e-3 for t in (last, seconds))
        return position.hurried >= STRETCH and int(before) == int(now)

    def _seconds(self, position: Position, cell: str) -> float:
        """A line's time on a clock that runs evenly through midnight and daylight saving."""
        if math.isnan(seconds := to_seconds(cell, self._request) if cell else math.nan):
            return seconds
        time = self._time = self._time or self._kind_of(cell, seconds)
        seconds = seconds / time.unit + position.shift
        waited = 0 if position.seconds is None else seconds - position.seconds
        if position.seconds is None or 0 <= waited <= max(HOUR, OTHER_PACE * self._step()):
            return seconds
        last, now, step = position.seconds - position.shift, seconds - position.shift, self._step()
        if time.kind == "date" and now % DAY == 0 and DAY / 2 <= last - now < DAY:
            return seconds + DAY  # the midnight that ends a day, under that day's date
        around = np.array([last - 2 * step, last - step, last, now, now + step])
        around = np.minimum(around, DAY) if time.kind == "clock" else around
        change = float(clock_changes(around, time.kind)[3])
        position.shift += change
        if waited + change < -PAUSE * step and not self._warned:
            self._warned = True
            logging.getLogger("fewer").warning(
                f"The time goes back at {shown(cell)}. A feed can't be sorted, so if its lines "
                "are out of order, pass it as a file."
            )
        return seconds + change

    def _step(self) -> float:
        assert self._pace
        return self._pace.step

    def _kind_of(self, cell: str, value: float) -> Time:
        if _NUMBER.fullmatch(cell) and not self._request.date_format:
            return numeric_time(self._name, 0, np.array([value]))
        kind: Kind = "clock" if 0 <= value <= DAY else "zoned" if _ZONE.search(cell) else "date"
        return Time([0], np.array([value]), kind)


class GridClock(LineClock):
    """A row of means for each --step, which is answered when a line of a later step arrives."""

    def __init__(self, request: Request, time_name: str | None, is_long: bool) -> None:
        super().__init__(request, None, time_name)
        self._is_long = is_long

    def ticks(self, position: Position, record: Record) -> Iterator[Tick]:
        seconds = self._seconds(position, record.time)
        if not math.isnan(seconds):
            position.seconds = seconds
            yield from self._move(position, int(tick_of(seconds, self._step())))
        if position.tick is None or not record.is_whole:
            return
        position.answered = False
        for name, value in record.numbers.items():
            if name == record.switch:
                position.states[name] = value
            else:
                total, count = position.sums.get(name, (0.0, 0))
                if math.isfinite(total + value):
                    position.sums[name] = total + value, count + 1
        position.states |= record.categories

    def open_tick(self, position: Position) -> Tick | None:
        if position.tick is None or position.answered or self._time is None:
            return None
        return self._close(position)

    def _move(self, position: Position, tick: int) -> Iterator[Tick]:
        """Answer the steps before `tick`, and open it. A late reading joins the open step."""
        usual = max((self._request.found.usual_step or 0) / self._step(), 1)
        pause = PAUSE * usual + 1e-3
        if position.tick is None:
            position.tick = tick
        elif not -pause <= tick - position.tick <= (pause if self._pauses else LONGEST_GAP + pause):
            yield self._close(position)
            position.tick, position.fresh, position.sums, position.states = tick, True, {}, {}
        while position.tick < tick:
            yield self._close(position)
            position.tick, position.fresh, position.answered = position.tick + 1, False, False
            position.sums = {}
            if not self._is_long:  # there, a state is logged only when it changes
                position.states = {}
            for name in self._request.targets:
                position.states.pop(name, None)

    def _close(self, position: Position) -> Tick:
        assert self._time is not None
        assert position.tick is not None
        means = {name: total / count for name, (total, count) in position.sums.items()}
        # With the next step's beside it, a midnight is written as its neighbours are.
        begins = (position.tick + np.arange(2)) * self._step() - position.shift
        time = None if position.answered else as_text(time_stamps(begins, self._time))[0].as_py()
        return Tick(position.states | means, time, position.fresh)

    def _step(self) -> float:
        return grid_step(ORIGIN, self._time, self._request)

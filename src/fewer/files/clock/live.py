"""Puts a feed's lines on the clock of training as they arrive.

A feed can't be sorted, so a line that comes late is answered but takes no time.
"""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from fewer.data.ordering import DAY, HOUR, UNIX_TIME, clock_changes
from fewer.data.pace import LONGEST_GAP, OTHER_PACE, STRETCH, Pace, Pacer, find_pace
from fewer.files.clock.grid import grid_pause, grid_step, local_shift, tick_of, time_stamps
from fewer.files.clock.line_times import LineTimes
from fewer.files.formats.raw import as_text
from fewer.files.line_layout import ORIGIN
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
        self._warned = False
        self._waits: list[float] = []  # the first few, for a model that was trained without times

    @property
    def pace(self) -> Pace:
        assert self._known
        return self._known

    def seconds(self, position: Position, record: Record) -> float:
        """A line's time on a clock that runs evenly through midnight and daylight saving."""
        seconds, time = self.times.seconds(record) + position.shift, self.times.time
        if not time or self._request.options.tabular:
            return math.nan
        if not self._known or math.isnan(seconds):
            return seconds
        step = self.pace.step
        if position.seconds is None or 0 <= seconds - position.seconds <= max(
            HOUR, OTHER_PACE * step
        ):
            return seconds
        last, now = position.seconds - position.shift, seconds - position.shift
        if time.kind == "date" and now % DAY == 0 and DAY / 2 <= last - now < DAY:
            return seconds + DAY  # the midnight that ends a day, under that day's date
        around = np.array([last - 2 * step, last - step, last, now, now + step])
        around = np.minimum(around, DAY) if time.kind == "clock" else around
        position.shift += (change := float(clock_changes(around, time.kind)[3]))
        return seconds + change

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
        return self.place(position, seconds, record.readings)

    def place(self, position: Position, seconds: float, readings: Readings) -> Iterator[Tick]:
        if position.seconds is not None and not self._known:
            if seconds == position.seconds and self._echoes(position.last, readings):
                yield Tick(readings, "", "echo")
                return
            self._waits += [seconds - position.seconds] * (seconds >= position.seconds)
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


class GridClock(LineClock):
    """A row of means for each --step, which is answered when a line of a later step arrives.

    The sums are those of `grid.means`, taken one reading at a time.
    """

    def __init__(self, request: Request, is_long: bool) -> None:
        super().__init__(request, None)
        self._is_long, self._lasting = is_long, {*request.found.lasting}

    def seconds(self, position: Position, record: Record) -> float:
        if not self._known and not math.isnan(self.times.seconds(record)):
            step = grid_step(ORIGIN, self.times.time, self._request)
            self._known = Pace(step, bridged=int(grid_pause(step, self._request.found) - 1))
        seconds = super().seconds(position, record)
        return seconds + (
            float(local_shift(self.times.offset, self.pace.step)) if self._known else 0
        )

    def ticks(self, position: Position, seconds: float, record: Record) -> Iterator[Tick]:
        if not math.isnan(seconds):
            yield from self._move(position, seconds)
        if (
            position.tick is None
            or position.seconds is None
            or not self._known
            or not record.readings
        ):
            return
        position.answered, step = False, self.pace.step
        self._lasting |= {*record.states} - {*self._request.targets}
        since = max(position.seconds - position.tick * step, 0)
        for name, value in record.readings.items():
            total, divisor = position.sums.get(name, (0.0, 0.0))
            if isinstance(value, str) or (
                name in self._request.targets and self._request.options.classes
            ):
                position.last[name] = value
            elif name not in self._lasting:
                if math.isfinite(total + value):
                    position.sums[name] = total + value, divisor + 1
            elif name in position.last:
                change, position.last[name] = value - float(position.last[name]), value
                divisor = divisor or step
                position.sums[name] = total - change * (since - (step - divisor)), divisor
            else:
                position.last[name], position.sums[name] = value, (0.0, step - since)

    def open_tick(self, position: Position) -> Tick | None:
        waiting = position.tick is not None and not position.answered and self._known
        return self._close(position) if waiting else None

    def _move(self, position: Position, seconds: float) -> Iterator[Tick]:
        """Answer the steps before this time's, and open it. A late reading joins the open step."""
        tick, last = int(tick_of(seconds, self.pace.step)), position.seconds
        pause = grid_pause(self.pace.step, self._request.found)
        if position.tick is None or last is None:
            position.tick = tick
        elif seconds < last and self._is_late(seconds - last, seconds):
            return
        elif not 0 <= tick - position.tick <= pause + (0 if self._pauses else LONGEST_GAP):
            yield self._close(position)
            position.tick, position.fresh, position.sums, position.last = tick, True, {}, {}
        position.seconds = seconds
        while position.tick < tick:
            yield self._close(position)
            position.tick, position.fresh, position.answered = position.tick + 1, False, False
            # In a long log, a category too is only logged when it changes.
            lasts = self._lasting | (self._request.categories if self._is_long else set())
            lasts -= {*self._request.targets}
            position.sums, position.last = (
                {},
                {n: v for n, v in position.last.items() if n in lasts},
            )

    def _close(self, position: Position) -> Tick:
        time, step, last = self.times.time, self.pace.step, position.last
        assert time is not None
        assert position.tick is not None
        means = {
            n: float(last.get(n, 0)) + total / count for n, (total, count) in position.sums.items()
        }
        # With the next step's beside it, a midnight is written as its neighbours are.
        offsets = np.full(2, self.times.offset)
        begins = (position.tick + np.arange(2)) * step - position.shift - local_shift(offsets, step)
        stamp = (
            None if position.answered else as_text(time_stamps(begins, time, offsets))[0].as_py()
        )
        return Tick(last | means, stamp, "new" if position.fresh else "step")

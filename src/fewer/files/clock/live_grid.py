"""The means of `grid`, taken one line of a feed at a time."""

import math
from collections.abc import Iterator

import numpy as np

from fewer.data.angles import Circle, is_angle
from fewer.data.pace import LONGEST_GAP, Pace
from fewer.errors import InputError
from fewer.files.clock.grid import grid_pause, grid_step, local_shift, tick_of, time_stamps
from fewer.files.clock.live import LineClock, Position, Tick
from fewer.files.formats.raw import as_text
from fewer.files.line_layout import ORIGIN
from fewer.files.lines import Record
from fewer.files.request import Request

_DOUBTFUL = 3  # first lines whose time may be junk, as before a logger's clock is set


class GridClock(LineClock):
    """A row of means for each --step, which is answered when a line of a later step arrives."""

    def __init__(self, request: Request, is_long: bool) -> None:
        super().__init__(request, None)
        self._lasting, self._targets = {*request.found.lasting}, {*request.targets}
        # In a long log, a category too is only logged when it changes.
        self._held = request.categories - self._targets if is_long else frozenset[str]()
        self._circles = {name: Circle(p) for name, p in request.found.angles.items() if p}
        self._lasting |= {part for n in self._lasting & {*self._circles} for part in _waves_of(n)}
        self._lines = 0
        self._stamping = 0.0, 0.0  # the shift and the offset before the latest line

    def seconds(self, position: Position, record: Record) -> float:
        self._lines += 1
        if not self._known and not math.isnan(self.times.seconds(record)):
            try:
                step = grid_step(ORIGIN, self.times.time, self._request)
            except InputError:
                if self._lines > _DOUBTFUL:
                    raise
                self.times.time = None
                return math.nan
            self._known = Pace(step, bridged=int(grid_pause(step, self._request.found) - 1))
        self._stamping = position.shift, self.times.offset
        seconds = super().seconds(position, record)
        if not self._known:
            return math.nan
        return seconds + float(local_shift(self.times.offset, self.pace.step))

    def ticks(self, position: Position, seconds: float, record: Record) -> Iterator[Tick]:
        if not math.isnan(seconds):
            yield from self._move(position, seconds)
        if self._known and position.tick is not None and record.readings:
            self._lasting |= {*record.states} - self._targets
            since = max((position.seconds or 0) - position.tick * self.pace.step, 0)
            for name, value in record.readings.items():
                if not (circle := self._circles.get(name)) or isinstance(value, str):
                    self._add(position, name, value, since)
                elif is_angle(value, circle.period):
                    for part, wave in zip(_waves_of(name), circle.waves, strict=True):
                        self._add(position, part, float(wave.of(value)), since)
            position.answered = False

    def open_tick(self, position: Position) -> Tick | None:
        if position.tick is None or position.answered or not self._known:
            return None
        return self._close(position, position.shift, self.times.offset)

    def _add(self, position: Position, name: str, value: float | str, since: float) -> None:
        """A mean is the column's last value, if that lasts, and its sum over its divisor."""
        total, divisor = position.sums.get(name, (0.0, 0.0))
        step, last = self.pace.step, position.last
        if isinstance(value, str) or (name in self._targets and self._request.options.classes):
            last[name] = value
        elif name not in self._lasting:
            if math.isfinite(total + value):
                position.sums[name] = total + value, divisor + 1
        elif name in last:
            heard = divisor or step
            before_change = since - (step - heard)
            position.sums[name] = total - (value - float(last[name])) * before_change, heard
            last[name] = value
        else:
            last[name], position.sums[name] = value, (0.0, step - since)

    def _move(self, position: Position, seconds: float) -> Iterator[Tick]:
        """Answer the steps before this time's, and open it. A late reading joins the open step."""
        tick, last = int(tick_of(seconds, self.pace.step)), position.seconds
        pause = grid_pause(self.pace.step, self._request.found) if self._pauses else math.inf
        if position.tick is None or last is None:
            position.tick = tick
        elif self._is_late(seconds - last, seconds):
            return
        elif not 0 <= tick - position.tick <= pause:
            yield self._close(position, *self._stamping)
            position.tick, position.fresh, position.sums, position.last = tick, True, {}, {}
        position.seconds = seconds
        for closed in range(position.tick, min(tick, position.tick + LONGEST_GAP + 1)):
            position.tick = closed
            yield self._close(position, *self._stamping)
            position.fresh, position.answered, position.sums = False, False, {}
            lasts = self._lasting | self._held
            position.last = {name: own for name, own in position.last.items() if name in lasts}
        position.tick = tick

    def _close(self, position: Position, shift: float, offset: float) -> Tick:
        time, step, row = self.times.time, self.pace.step, dict(position.last)
        for name, (total, divisor) in position.sums.items():
            row[name] = float(row.get(name, 0)) + total / divisor
        for name, circle in self._circles.items():
            if (parts := _waves_of(name))[0] in row:
                row[name] = float(circle.angle(*map(row.pop, parts)))
        stamp = None
        if time and position.tick is not None:
            # With the next step's beside it, a midnight is written as its neighbours are.
            begins = (position.tick + np.arange(2)) * step - shift - local_shift(offset, step)
            row |= self._calendar(float(begins[0]) + offset)
            if not position.answered:
                stamp = as_text(time_stamps(begins, time, np.full(2, offset)))[0].as_py()
        return Tick(row, stamp, "new" if position.fresh else "step")


def _waves_of(name: str) -> tuple[str, str]:
    """The names under which an angle's cosine and sine are summed."""
    return f"cosine of {name}", f"sine of {name}"

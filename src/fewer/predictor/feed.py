"""A model on a feed: recordings that may interleave, and labels that count only after a delay."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from fewer.data.pace import STRETCH
from fewer.files.clock.live import LineClock, Position, Tick
from fewer.predictor.engine import Answers
from fewer.predictor.error_model import LEVEL
from fewer.predictor.live import Live
from fewer.predictor.live_state import listed_numbers, load_recordings, save_recordings
from fewer.predictor.predictor import Predictor
from fewer.storage import Content, StrPath

_RUNNING = 32  # recordings that are ready to step; the others wait as data, in far less memory
_REMEMBERED = 10_000  # recordings; the one that has been quiet for longest is then forgotten


@dataclass(eq=False)
class Recording:
    key: str | None  # None for a state from Python, which the first recording of a feed takes on
    live: Live | Content | None = None  # running, waiting as data, or not yet begun
    position: Position = field(default_factory=Position)
    waiting: deque[tuple[int, np.ndarray]] = field(default_factory=deque)  # labels, by their rows
    last_labels: dict[str, float] = field(default_factory=dict)
    # What it was before the time last jumped, and the lines since then. That time may be wrong.
    before_jump: Content | None = None
    since_jump: int = 0

    def to_data(self) -> Content:
        feed = {
            "key": self.key,
            "position": self.position.to_data(),
            "waiting": [{"row": row, "labels": listed_numbers(own)} for row, own in self.waiting],
            "last_labels": dict(self.last_labels),
            "before_jump": self.before_jump,
            "since_jump": self.since_jump,
        }
        state = self.live.to_data() if isinstance(self.live, Live) else self.live
        return {"state": state, "feed": feed}

    @classmethod
    def from_data(cls, data: Content) -> Self:
        if (feed := data["feed"]) is None:
            return cls(None, data["state"])
        waiting = deque((int(w["row"]), np.array(w["labels"], float)) for w in feed["waiting"])
        position = Position.from_data(feed["position"])
        rest = dict(feed["last_labels"]), feed["before_jump"], int(feed["since_jump"])
        return cls(feed["key"], data["state"], position, waiting, *rest)


class Feed:
    """With a `label_delay`, it learns from the targets among the readings, that many rows later."""

    def __init__(
        self, predictor: Predictor, level: float | None = None, label_delay: int | None = None
    ) -> None:
        self._predictor, self._level = predictor, level or LEVEL
        self._wait = None if label_delay is None else predictor.label_wait(label_delay)
        # A network's kept sensors are readings, and come at once.
        at_once = predictor.kept if predictor.is_network else []
        self._late = set() if label_delay is None else set(predictor.target_names) - set(at_once)
        self._recordings: dict[str | None, Recording] = {}  # the latest last
        self._running: deque[Recording] = deque()
        self.latest: Recording | None = None

    @property
    def recordings(self) -> list[Recording]:
        return list(self._recordings.values())

    def resume(self, path: StrPath) -> None:
        def build(stored: list[Content]) -> None:
            self._recordings = {own.key: own for own in map(Recording.from_data, stored)}
            for own in self.recordings[-_RUNNING:]:  # a damaged state should fail before any row
                self._live(own)
                self.latest = own

        load_recordings(path, self._predictor.engine, build)

    def save(self, path: StrPath) -> None:
        save_recordings(path, self._predictor.engine, [own.to_data() for own in self.recordings])

    def recording(self, key: str) -> Recording:
        """The one of that name, now the latest. A row that names none stays with the latest."""
        if self.latest and self.latest.key is not None and key in (self.latest.key, ""):
            return self.latest
        own = self._recordings.pop(key, None) or self._recordings.pop(None, None) or Recording(key)
        own.key = key
        self.latest = self._recordings[key] = own
        if len(self._recordings) > _REMEMBERED:
            del self._recordings[next(iter(self._recordings))]
        return own

    def follow_time(self, recording: Recording, clock: LineClock, seconds: float) -> bool:
        """Before each line. If the time jumps back to where it was, so does the recording."""
        recording.since_jump += 1
        before = recording.before_jump if recording.since_jump <= STRETCH else None
        recording.before_jump = before
        if not clock.jumps(recording.position, seconds):
            return False
        if before is None:
            recording.before_jump, recording.since_jump = recording.to_data(), 0
            return False
        old = Recording.from_data(before)
        if goes_back := clock.goes_on(old.position, seconds, recording.since_jump):
            vars(recording).update(vars(old))
        return goes_back

    def take(self, recording: Recording, tick: Tick) -> Answers:
        """Answer a recording's next row. The arrays hold only until the row after."""
        if tick.kind == "new":
            recording.live, recording.waiting, recording.last_labels = None, deque(), {}
        live = self._live(recording)
        if tick.kind in ("new", "step"):
            live.step(tick.readings if self._wait is None else self._teach(recording, live, tick))
        elif tick.kind == "peek" or not live.has_answer:
            live.peek(
                {name: value for name, value in tick.readings.items() if name not in self._late}
            )
        return live.answers

    def preview(self, recording: Recording, tick: Tick) -> Answers:
        """The same, for a row that is not yet complete: the recording stays as it is."""
        return self.take(Recording.from_data(recording.to_data()), tick)

    def _live(self, recording: Recording) -> Live:
        if not isinstance(recording.live, Live):
            recording.live = Live(self._predictor, recording.live, self._level, self._wait or 0)
            if recording not in self._running:
                self._running.append(recording)
            if len(self._running) > _RUNNING:
                resting = self._running.popleft()
                resting.live = resting.to_data()["state"]
        assert isinstance(recording.live, Live)
        return recording.live

    def _teach(self, recording: Recording, live: Live, tick: Tick) -> dict[str, float | str]:
        """Use the labels that are due, and give the row's readings as they are known by now."""
        names, waiting = self._predictor.target_names, recording.waiting
        labels = {name: float(tick.readings[name]) for name in names if name in tick.readings}
        for name in self._predictor.timing.held:
            if name in labels and recording.last_labels.get(name) == labels[name]:
                del labels[name]
        if labels:
            recording.last_labels |= labels
            waiting.append((live.rows, np.array([labels.get(name, math.nan) for name in names])))
        readings = {name: value for name, value in tick.readings.items() if name not in self._late}
        while waiting and waiting[0][0] + (self._wait or 0) <= live.rows:
            row, due = waiting.popleft()
            live.learn(due, live.rows - 1 - row)
            readings |= {n: v for n, v in zip(names, due.tolist(), strict=True) if n in self._late}
        return readings

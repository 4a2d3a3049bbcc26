"""What `fewer predict` prints for whole files, and for a feed as its lines arrive."""

import csv
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import typer

from fewer.cli.checkpoint import Checkpoint
from fewer.data.classes import Classes
from fewer.data.pace import LONGEST_GAP
from fewer.errors import InputError
from fewer.files.cells import is_time_name
from fewer.files.clock.live import LineClock, Position, Tick
from fewer.files.clock.live_grid import GridClock
from fewer.files.clock.stacking import known_pace
from fewer.files.formats.decoding import open_lines
from fewer.files.line_layout import Header
from fewer.files.lines import LineReader, Record
from fewer.files.names import match
from fewer.files.request import Request
from fewer.files.table import Table, distinct, safe_text
from fewer.predictor.engine import Answers
from fewer.predictor.feed import Feed, Recording
from fewer.predictor.predictor import ONE_ROW, Predictor
from fewer.predictor.status import Tally, status_of, statuses
from fewer.report.console import say
from fewer.storage import locked


@dataclass(frozen=True)
class Asked:
    """A model, and what the user asked of it."""

    predictor: Predictor
    level: float | None
    status: bool
    label_delay: int | None
    state: Path | None
    probabilities: bool = False

    @property
    def names(self) -> list[str]:
        """Of the printed columns, after those of the recording and the time."""
        targets = self.predictor.task.output_names
        ends = [f"{name}_{end}" for name in targets for end in ("low", "high") if self.level]
        if self.probabilities:
            ends = [f"p_{target.name}" for target in self.predictor.task.targets]
        return targets + ends + ["status"] * self.status

    def columns(self, answers: Answers) -> list[np.ndarray]:
        table, channels, task = answers.table, self.predictor.channels, self.predictor.task
        values = [*table[:, 0].T]
        if isinstance(task, Classes):
            values = [task.answers(answers.values), *values * self.probabilities]
        ends = [end for own in table[:, 1:].T for end in own] if self.level else []
        return [
            *values,
            *ends,
            *([statuses(answers.flags, channels)] if self.status else []),
        ]


def answer_files(asked: Asked, tables: Iterable[Table], request: Request) -> None:
    """Each table is answered before the next is read."""
    predictor, tally, seen = asked.predictor, Tally(asked.predictor.channels), set[str | None]()
    with _feed(asked) if asked.state else nullcontext() as feed:
        for i, table in enumerate(tables):
            if feed and asked.state:
                feed.save(asked.state)  # a path that can't be written fails before any answer
                answers = _carry_on(asked, feed, table, request, seen)
            else:
                arranged = predictor.arrange_table(table)
                answers = predictor.answer(arranged, asked.level, asked.label_delay)
            columns = pd.DataFrame(dict(enumerate(asked.columns(answers))))
            table.write_predictions(columns, asked.names, sys.stdout, with_header=i == 0)
            sys.stdout.flush()
            tally.add(answers.flags[table.clock.slot])
            if feed and asked.state:
                feed.save(asked.state)
    if tally.rows == 1 and predictor.engine.remembers and not asked.state:
        say(ONE_ROW)
    _sum_up(asked, tally)


def _sum_up(asked: Asked, tally: Tally) -> None:
    if not asked.status and (summary := tally.summary()):
        say(f"{summary} Pass --status to see which.")


@contextmanager
def _feed(asked: Asked) -> Iterator[Feed]:
    with locked(asked.state) if asked.state else nullcontext():
        feed = Feed(asked.predictor, asked.level, asked.label_delay)
        if asked.state and asked.state.exists():
            feed.resume(asked.state)
        yield feed


def _carry_on(
    asked: Asked, feed: Feed, table: Table, request: Request, seen: set[str | None]
) -> Answers:
    """Each recording of the files goes on from the state's of the same name, if time allows, and
    unless an earlier one that is `seen` has done so."""
    pace = asked.predictor.timing.pace if request.options.step else known_pace(request.found)
    clock, keys = LineClock(request, pace and pace.bridging(request.found.bridged)), table.keys
    answers, (written, kind) = asked.predictor.engine.blank(len(table.X)), table.written()
    frame = asked.predictor.inputs_in(table).assign(**table.y)
    rows = frame.to_dict("records") or [{}] * len(frame)
    for t in np.flatnonzero(table.clock.source >= 0).tolist():
        readings = {name: value for name, value in rows[t].items() if value == value}
        recording = feed.recording("" if keys is None else keys[t])
        seconds = clock.evenly(recording.position, float(written[t]), kind)
        went_back = feed.follow_time(recording, clock, seconds)
        ticks = [*clock.place(recording.position, seconds, readings)]
        if table.clock.starts[t] and recording.key in seen and not went_back:
            recording.position = Position()
            [first] = clock.place(recording.position, float(written[t]), readings)
            ticks = [first._replace(kind="new")]
        seen.add(recording.key)
        for tick in ticks:
            own = feed.take(recording, tick)
        answers.table[t], answers.flags[t] = own.table[0], own.flags[0]
    return answers


def _keyed(request: Request) -> Request:
    """In a feed, the column that told devices apart in training names the recordings."""
    recording = request.remembered.recording or request.found.device
    return replace(request, remembered=replace(request.remembered, recording=recording))


def answer_lines(asked: Asked, request: Request) -> None:
    request = _keyed(request)
    with _feed(asked) as feed, open_lines(Path("-"), request) as lines:
        reader = LineReader(lines, request)
        times = _time_names(reader.header, request)
        clock = _clock(reader.header, times, request)
        printer = _Printer(asked, reader.header, times, clock)
        checkpoint = Checkpoint(asked.state, feed.save)

        def answer(record: Record) -> None:
            recording = feed.recording(record.cell(record.header.roles.recording))
            seconds = clock.seconds(recording.position, record)
            feed.follow_time(recording, clock, seconds)
            for tick in clock.ticks(recording.position, seconds, record):
                printer.write(recording, record, tick, feed.take(recording, tick))

        with checkpoint.running():
            printer.write_header()
            waiting: deque[Record] = deque(maxlen=LONGEST_GAP)  # only a row shows it is no footer
            for record in reader:
                with checkpoint:
                    if record.kind != "blank":
                        waiting.append(record)
                    while waiting and not waiting[-1].may_be_footer:
                        answer(waiting.popleft())
            with checkpoint:
                # The last step is answered as it stands, and again if the next run adds to it.
                for recording in feed.recordings:
                    if last := clock.open_tick(recording.position):
                        printer.write(recording, None, last, feed.preview(recording, last))
                        recording.position.answered = True
    if not checkpoint.pipe_closed:
        _sum_up(asked, printer.tally)
    raise typer.Exit(checkpoint.exit_status)


def _time_names(header: Header, request: Request) -> list[str]:
    """The columns to print, which must be known before any line shows what tells the time."""
    several = match(request.found.time_columns, header.names)
    if several and len(several) == len(request.found.time_columns):
        return [*several.values()]
    free = header.roles.free if request.find_time else []
    places = [header.roles.time, *(i for i in free if is_time_name(header.names[i]))]
    return [header.names[i] for i in places if i is not None][:1]


def _clock(header: Header, times: list[str], request: Request) -> LineClock:
    if header.roles.long and not (times and request.options.step):
        raise InputError("A long log needs --step, and each reading's time. Pass --time COL.")
    if times and request.options.step:
        return GridClock(request, bool(header.roles.long))
    if request.options.step:
        say("No column is named as a time, so each line is a step. For means, pass --time COL.")
    return LineClock(request, known_pace(request.found))


class _Printer:
    """Flushes each answer. A feed may never end, so it also tells of each new fault at once."""

    def __init__(self, asked: Asked, header: Header, times: list[str], clock: LineClock) -> None:
        self._asked, self._clock = asked, clock
        self._keys = [header.names[i] for i in [header.roles.recording] if i is not None]
        self._times = times[-1:] if isinstance(clock, GridClock) else times
        self._writer = csv.writer(sys.stdout, lineterminator="\n")
        self.tally = Tally(asked.predictor.channels)
        self._told = 0  # the flags so far, as the bits of one number

    def write_header(self) -> None:
        self._line(distinct([*self._keys, *self._times, *self._asked.names]))

    def write(
        self, recording: Recording, record: Record | None, tick: Tick, answers: Answers
    ) -> None:
        if tick.time is None:
            return
        times = [tick.time] if tick.time or not record else self._as_written(record)
        own = [column.item() for column in self._asked.columns(answers)]
        self._line([*[recording.key or ""] * len(self._keys), *times, *own])
        self.tally.add(answers.flags)
        flags = int.from_bytes(answers.flags.tobytes())
        if flags & ~self._told and not self._asked.status:
            self._told |= flags
            status = status_of(answers.flags[0], self._asked.predictor.channels)
            say(f"Row {self.tally.rows:,}: {status}.")

    def _as_written(self, record: Record) -> list[str]:
        time, names = self._clock.times.time, record.header.names
        places = time.columns if time else [names.index(n) for n in self._times if n in names]
        cells = [record.cell(i) for i in places]
        if len(cells) == len(self._times):
            return cells
        return [" ".join(cells).strip(), *[""] * len(self._times)][: len(self._times)]

    def _line(self, cells: Sequence[str | float]) -> None:
        self._writer.writerow([safe_text(c) if isinstance(c, str) else c for c in cells])
        sys.stdout.flush()

"""What `fewer predict` prints for whole files, and for a feed as its lines arrive."""

import csv
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import typer

from fewer.cli.checkpoint import Checkpoint
from fewer.data.classes import Classes
from fewer.errors import InputError
from fewer.files.clock.stacking import known_pace
from fewer.files.line_clock import GridClock, LineClock, Tick
from fewer.files.line_faults import FaultLog
from fewer.files.lines import LineReader, open_lines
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
        targets = self.predictor.target_names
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
                y = table.y if table.y.shape[1] else None
                arranged = predictor.arrange(table.X, table.groups, y)
                answers = predictor.answer(arranged, asked.level, asked.label_delay)
                answers = answers.take(arranged.clock.slot)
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
    pace = known_pace(request.found) or asked.predictor.timing.pace
    pace = asked.predictor.timing.pace if request.options.step else pace
    clock, keys = LineClock(request, pace, None), table.keys
    answers = asked.predictor.engine.blank(len(table.X))
    rows = table.X.assign(**table.y).to_dict("records") or [{}] * len(table.X)
    for t, row in enumerate(rows):
        readings = {name: value for name, value in row.items() if value == value}
        ticks: Iterable[Tick] = [Tick(readings, "", fresh=bool(table.clock.starts[t]))]
        if table.clock.starts[t]:
            recording = feed.recording("" if keys is None else keys[t])
            if recording.key not in seen:
                seen.add(recording.key)
                ticks = clock.place(recording.position, table.seconds[t], readings, "")
        for tick in ticks:
            own = feed.take(recording, tick)
        answers.table[t], answers.flags[t] = own.table[0], own.flags[0]
        recording.position.seconds = None if np.isnan(now := table.seconds[t]) else float(now)
    return answers


def _keyed(request: Request) -> Request:
    """In a feed, the column that told devices apart in training names the recordings."""
    recording = request.remembered.recording or request.found.device
    return replace(request, remembered=replace(request.remembered, recording=recording))


def answer_lines(asked: Asked, request: Request) -> None:
    with _feed(asked) as feed, open_lines(Path("-"), request.options.encoding) as text:
        reader = LineReader(text, _keyed(request), reports_gaps=False)
        clock, printer = _clock(asked.predictor, reader, request), _Printer(asked, reader)
        checkpoint, faults = Checkpoint(asked.state, feed.save), FaultLog()
        with checkpoint.running():
            printer.write_header()
            for record in reader:
                with checkpoint:
                    faults.add(record)
                    if record.is_row:
                        recording = feed.recording(record.recording)
                        for tick in clock.ticks(recording.position, record):
                            printer.write(recording, tick, feed.take(recording, tick))
            with checkpoint:
                # The last step is answered as it stands, and again if the next run adds to it.
                for recording in feed.recordings:
                    if last := clock.open_tick(recording.position):
                        printer.write(recording, last, feed.peek(recording, last))
                        recording.position.answered = True
    if not checkpoint.pipe_closed:
        _sum_up(asked, printer.tally)
    raise typer.Exit(checkpoint.exit_status)


def _clock(predictor: Predictor, reader: LineReader, request: Request) -> LineClock:
    time, options = reader.label_names[1], request.options
    if reader.is_long and not (time and options.step):
        raise InputError("A long log needs --step, and each reading's time. Pass --time COL.")
    if reader.is_long or (options.step and time):
        return GridClock(request, time, reader.is_long)
    pace = known_pace(request.found) or predictor.timing.pace
    return LineClock(request, None if predictor.tabular else pace, time)


class _Printer:
    """Flushes each answer. A feed may never end, so it also tells of each new fault at once."""

    def __init__(self, asked: Asked, reader: LineReader) -> None:
        self._asked, self._labels = asked, reader.label_names
        self._writer = csv.writer(sys.stdout, lineterminator="\n")
        self.tally = Tally(asked.predictor.channels)
        self._told = 0  # the flags so far, as the bits of one number

    def write_header(self) -> None:
        self._line(distinct([*filter(None, self._labels), *self._asked.names]))

    def write(self, recording: Recording, tick: Tick, answers: Answers) -> None:
        if tick.time is None:
            return
        cells = zip(self._labels, [recording.key or "", tick.time], strict=True)
        own = [column.item() for column in self._asked.columns(answers)]
        self._line([cell for name, cell in cells if name] + own)
        self.tally.add(answers.flags)
        flags = int.from_bytes(answers.flags.tobytes())
        if flags & ~self._told and not self._asked.status:
            self._told |= flags
            status = status_of(answers.flags[0], self._asked.predictor.channels)
            say(f"Row {self.tally.rows:,}: {status}.")

    def _line(self, cells: Sequence[str | float]) -> None:
        self._writer.writerow([safe_text(c) if isinstance(c, str) else c for c in cells])
        sys.stdout.flush()

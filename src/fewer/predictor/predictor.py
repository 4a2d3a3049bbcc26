"""The fitted model: from raw readings to targets in their own units."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from fewer.data.arrange import Arranged, Timing, arrange
from fewer.data.calendar import CALENDAR, with_calendar
from fewer.data.channels import Channel, expand, refuse_infinity
from fewer.data.columns import Columns, check_width, names_of
from fewer.data.dataset import Dataset, Subset
from fewer.data.preparing import read_targets, with_targets
from fewer.data.task import Task
from fewer.errors import InputError
from fewer.files.request import Request
from fewer.files.table import Table
from fewer.predictor.cold_start import ColdStart
from fewer.predictor.engine import LOST, Answers, Engine
from fewer.predictor.error_model import LEVEL, ErrorModel
from fewer.predictor.excerpt import Excerpt
from fewer.predictor.fallback import Fallback
from fewer.predictor.fingerprint import Fingerprint, Sketch
from fewer.predictor.memory import memory_of
from fewer.predictor.parts import Parts, TermSum
from fewer.predictor.status import NOTICEABLE, Tally
from fewer.predictor.watch import Watch
from fewer.storage import Content
from fewer.terms import Program

NO_LABELS = "No row has a value for a target, so there is nothing to score."
ONE_ROW = (
    "This model remembers earlier rows, but one row alone is predicted as if it had always held. "
    "To go row by row, use `live = model.start()` and `live.step(row)`, or `fewer predict MODEL -`."
)


@dataclass(frozen=True, eq=False)
class Predictor:
    columns: list[str]  # every training column, in order, which names an array's columns
    features: int  # how many of those were in X; the rest are targets whose past is an input
    named: bool  # whether X gave the names
    flat: bool  # whether y had one dimension
    kept: list[str]
    channels: list[Channel]  # of the kept columns
    task: Task
    parts: Parts
    tabular: bool
    watch: Watch
    errors: ErrorModel | None = None  # None for classes, and in a file of version 1
    timing: Timing = field(default_factory=Timing)
    excerpt: Excerpt | None = None  # None in a file of version 1
    cold_start: ColdStart | None = None  # None without memory, and until its errors are known
    fallbacks: Sequence[Fallback] = ()
    fingerprint: Fingerprint | None = None  # of the training rows; None in a file before version 6

    @staticmethod
    def of(
        data: Dataset, subset: Subset, parts: Parts, fallbacks: Sequence[Fallback] = ()
    ) -> "Predictor":
        """The model that these parts make, which were trained on a subset of `data`."""
        return Predictor(
            columns=data.columns,
            features=data.features,
            named=data.named,
            flat=data.flat,
            kept=data.columns_of(subset),
            channels=[data.channels[i] for i in data.channels_of(subset)],
            task=data.task,
            parts=parts,
            tabular=data.tabular,
            watch=Watch.learn(data, data.channels_of(subset), eager=bool(fallbacks)),
            timing=data.timing,
            excerpt=Excerpt.of(data, data.channels_of(subset)),
            fallbacks=fallbacks,
        )

    def with_error_model(self) -> "Predictor":
        """For its size: with a blank error model and cold start, if it is yet to learn them."""
        if self.errors or self.cold_start:
            return self
        scores, outputs = len(self.task.targets), self.engine.outputs
        errors = ErrorModel.blank(len(self.channels), outputs) if self.task.continuous else None
        cold_start = ColdStart.blank(scores) if self.engine.starts_cold else None
        return replace(self, errors=errors, cold_start=cold_start)

    @cached_property
    def engine(self) -> Engine:
        own = self.errors, self.tabular, self.cold_start, self.fallbacks
        return Engine(self.watch, self.parts, self.task, *own)

    @cached_property
    def memory(self) -> int:
        """The rows for which its past still matters to its answers, up to 1,000."""
        return memory_of(self.engine, self.excerpt)

    @property
    def target_names(self) -> list[str]:
        return self.task.names

    @property
    def horizon(self) -> int:
        return self.task.horizon

    @cached_property
    def is_network(self) -> bool:
        """Whether it estimates its own columns. The kept ones are then targets too."""
        return not self.horizon and set(self.target_names) <= set(self.columns)

    @property
    def bridged(self) -> int:
        """The longest pause that is a gap. Where each recording has one class, a pause ends it."""
        return 0 if self.task.pools else self.memory

    @cached_property
    def from_calendar(self) -> list[str]:
        """The kept inputs that a row's time gives."""
        return [name for name in self.kept if self.timing.calendar and name in CALENDAR]

    @property
    def needed(self) -> list[str]:
        """The columns that it reads: the kept ones, and targets that are forecast as changes."""
        names = dict.fromkeys([*self.kept, *(column for column, _ in self.engine.keys)])
        return [name for name in names if name not in self.from_calendar]

    @property
    def text_columns(self) -> list[str]:
        """Of the inputs that it reads, and the targets."""
        inputs = [name for name in self.needed if self.categories(name)]
        return list(dict.fromkeys(inputs + self.task.text_columns))

    def period_of(self, column: str) -> float | None:
        """That of a kept angle."""
        return next((c.wave.period for c in self.channels if c.column == column and c.wave), None)

    def categories(self, column: str) -> list[str]:
        return [c.category for c in self.channels if c.column == column and c.category is not None]

    def predict(self, X: Any, groups: Any = None, y: Any = None) -> np.ndarray:
        """A row of targets for each row of X. With a horizon, `y` may give the targets' past."""
        return self._answers_to(X, groups, y).values.copy()

    def predict_interval(
        self, X: Any, groups: Any = None, y: Any = None, level: float = LEVEL
    ) -> tuple[np.ndarray, np.ndarray]:
        table = self._answers_to(X, groups, y, level).table
        return table[:, 1].copy(), table[:, 2].copy()

    def _answers_to(self, X: Any, groups: Any, y: Any, level: float | None = None) -> Answers:
        arranged = self.arrange(X, groups, y if self.horizon else None)
        answers = self.answer(arranged, level).take(arranged.clock.slot)
        if len(answers.flags) == 1 and self.engine.remembers:
            warnings.warn(ONE_ROW, stacklevel=4)
        if lost := Tally(self.channels).add(answers.flags).faults(LOST, NOTICEABLE):
            logging.getLogger("fewer").warning(f"Expect more error: {'; '.join(lost)}.")
        return answers

    def arrange(
        self,
        X: Any,
        groups: Any = None,
        y: Any = None,
        only: list[str] | None = None,
        like: Timing | None = None,
    ) -> Arranged:
        """New data on the clock of training, with its inputs and targets under their names.

        It must have the kept columns, or `only` some of them.
        """
        past = self.target_names if (self.horizon or self.is_network) and y is not None else []
        wanted = [name for name in self.kept if only is None or name in only]
        names = names_of(X)
        by_clock = [name for name in self.from_calendar if name not in (names or ())]
        needed = [name for name in wanted if name not in past + by_clock]
        by_name = names is not None and (self.named or set(needed) <= set(names))
        only = needed if by_name else None
        like = like or self.timing
        arranged = arrange(
            X, y, groups, tabular=self.tabular, like=like, only=only, memory=self.bridged
        )
        table, targets = arranged.inputs, None if y is None else self._targets(arranged)
        by_label = table.numbered and set(needed) <= set(table.names) <= set(self.columns)
        if not by_name and not by_label and (needed or table.names):
            if (width := len(table.names)) == len(self.kept) and self.is_network:
                table = table.renamed(self.kept)
            else:
                check_width(width, [self.features, len(self.columns)])
                table = table.renamed(self.columns[:width])
        if by_clock:
            table = with_calendar(table, arranged.local)
        if past and targets:
            table = with_targets(table, self.task.as_input(targets))
        for name in wanted:
            if name not in table.names:
                raise InputError(f"The model uses the past of {name!r}, so pass it as y.")
        return replace(arranged, inputs=table, targets=targets)

    def request(self, reading: Content | None, labelled: bool, **options: Any) -> Request:
        """How new files or a feed are read for this model. `options` override `reading`."""
        targets = self.target_names if labelled else []
        request = Request.like(reading, self.needed, targets, self.text_columns, **options)
        request.found.bridged = max(request.found.bridged, self.bridged)
        words = {word for name in self.needed for word in self.categories(name)}
        classes = {target.name for target in self.task.targets if self.task.text_columns}
        return replace(request, words=frozenset(words | classes), calendar=bool(self.from_calendar))

    def inputs_in(self, table: Table) -> pd.DataFrame:
        return table.X.assign(**table.calendar()) if self.from_calendar else table.X

    def arrange_table(self, table: Table) -> Arranged:
        """Its rows are on the clock already, and held labels have been left out."""
        y = table.y if table.y.shape[1] else None
        arranged = self.arrange(self.inputs_in(table), table.groups, y, like=Timing())
        return replace(arranged, clock=table.clock)

    def answer(
        self, arranged: Arranged, level: float | None = None, label_delay: int | None = None
    ) -> Answers:
        """For each row on the clock, with intervals at a `level`.

        With a `label_delay`, it learns from each of the targets that many rows after its own row.
        """
        keys, clock = self.engine.keys, arranged.clock
        raw = expand(arranged.inputs, keys)
        refuse_infinity(raw, [column for column, _ in keys])
        if label_delay is None:
            return self.engine.run(raw, clock.starts, level, early=clock.early)
        self.engine.error_model()
        wait = self.label_wait(label_delay)
        labels = clock.by_steps(
            partial(_delayed, rows=wait), self.task.truth(read_targets(arranged))
        )
        if own := self.own_past:
            raw = raw.copy()
            raw[:, list(own)] = labels[:, list(own.values())]
        back, labels = wait + self.horizon - 1, self.task.as_outputs(labels)
        return self.engine.run(raw, clock.starts, level or LEVEL, labels, back, clock.early)

    def label_wait(self, label_delay: int) -> int:
        """The rows until a label is used. A row's own label never enters its prediction."""
        return label_delay if self.horizon else max(label_delay, 1)

    @cached_property
    def own_past(self) -> dict[int, int]:
        """For each raw column that is a target's own past, its score. It is as late as labels."""
        keys = self.task.past_keys if self.horizon else []
        return {i: keys.index(key) for i, key in enumerate(self.engine.keys) if key in keys}

    def compare(self, X: Any, y: Any, groups: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """What each row should have predicted, NaN where that is unknown, and what it did."""
        arranged = self.arrange(X, groups, y)
        if np.isnan(truth := self.truth(arranged)[arranged.clock.slot]).all():
            raise InputError(NO_LABELS)
        return truth, self.answer(arranged).values[arranged.clock.slot]

    def truth(self, arranged: Arranged) -> np.ndarray:
        """The outputs that each row on the clock should have."""
        labels, clock = self.task.truth(read_targets(arranged)), arranged.clock
        if self.horizon:
            return self.task.as_outputs(clock.by_steps(self.task.aimed, labels))
        return self.task.as_outputs(self.task.aimed(labels, clock.starts))

    def telling_rows(self, inputs: Columns, targets: Columns | None) -> np.ndarray:
        """The kept readings and the labels of each labelled row, which its fingerprint is of."""
        derived = {*self.from_calendar, *(self.target_names if self.horizon else ())}
        readings = expand(inputs, [c.key for c in self.channels if c.column not in derived])
        if targets is None or self.is_network:
            return readings
        labels = self.task.truth(targets)
        return np.hstack([readings, labels])[~np.isnan(labels).all(axis=1)]

    def trained_on(self, arranged: Arranged) -> "Predictor":
        """With the fingerprint of these rows."""
        sketch = Sketch.of(self.telling_rows(arranged.inputs, arranged.targets))
        return replace(self, fingerprint=sketch.fingerprint())

    def training_matches(self, arranged: Arranged) -> np.ndarray:
        """Of a sample of these rows, how many it was trained on, and the sample's size."""
        if self.fingerprint is None:
            return np.zeros(2, int)
        return self.fingerprint.matches(self.telling_rows(arranged.inputs, arranged.targets))

    def _targets(self, arranged: Arranged) -> Columns:
        targets, names = read_targets(arranged), self.target_names
        if len(targets.names) != len(names):
            raise InputError(f"y must have {len(names)} column(s), and as many rows as X.")
        if set(targets.names) != set(names):
            return targets.renamed(names)
        order = [*map(targets.names.index, names)]
        return Columns(names, targets.numbers[:, order], targets.labels, True)

    def formula(self) -> str | None:
        """An equation for each target or class, if the model is a single sum of terms."""
        scores = len(self.task.targets)
        match self.parts:
            case []:
                part = TermSum(Program([]), np.zeros((0, scores)), np.zeros(scores))
            case [(1.0, TermSum() as only)]:
                part = only
            case _:
                return None
        return "\n".join(self.task.equations([*part.program.terms], part.weights, part.intercept))


def _delayed(labels: np.ndarray, starts: np.ndarray, rows: int) -> np.ndarray:
    """Each label on the row of its recording where it arrives."""
    source, arrived = np.arange(len(labels)) - rows, np.full(labels.shape, np.nan)
    own = source >= np.maximum.accumulate(np.where(starts, np.arange(len(starts)), 0))
    arrived[own] = labels[source[own]]
    return arrived

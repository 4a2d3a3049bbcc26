"""Takes rows through a model: readings, terms, parts, decoding and correction.

A table and a single step go through the same stages, and carry on from the same state.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from fewer.data.channels import Key
from fewer.data.numbers import Numbers
from fewer.data.task import Task
from fewer.errors import InputError
from fewer.jit import as_argument, bound, compiled_for
from fewer.predictor.cold_start import ColdStart
from fewer.predictor.decoding import bounds_of, decode_numbers, decoding_table
from fewer.predictor.error_model import NORMAL_HALF_WIDTH, ErrorModel, correct_rows, learn_label
from fewer.predictor.fallback import Fallback
from fewer.predictor.parts import Part, Parts, TermSum
from fewer.predictor.parts.base import CHUNK, Stage, StepArrays
from fewer.predictor.watch import Watch
from fewer.predictor.watching import FROZEN, SILENT, watch_rows
from fewer.terms import Program, Tape

WARMING_UP = 16  # a row's flag, as `CLIPPED` is
LOST = SILENT | FROZEN
_FEW_ROWS = 8  # up to so many are quicker as steps than as a block


@dataclass(eq=False)
class State:
    """All that a model remembers of a recording."""

    rows: int
    readings: np.ndarray  # the watch's
    tape: Tape
    memories: list[np.ndarray]  # one for each part
    present: np.ndarray  # each target's last known value, if it is forecast as a change
    errors: np.ndarray  # the error model's
    past: np.ndarray  # a ring of each recent row's prediction, offered correction, and size


@dataclass(frozen=True, eq=False)
class Answers:
    table: np.ndarray  # for each row, the predictions, and their intervals' low and high ends
    flags: np.ndarray  # a column for each channel, and a last one for the row's own

    @property
    def values(self) -> np.ndarray:
        return self.table[:, 0]

    def take(self, rows: np.ndarray) -> "Answers":
        return Answers(self.table[rows], self.flags[rows])


class Stepper(NamedTuple):
    """Answers one row at a time. Both calls give the row's flags, joined."""

    raw: np.ndarray  # room for the row
    step: Callable[[], int]
    peek: Callable[[], int]  # leaves the state as it was
    out: Answers


@dataclass(frozen=True, eq=False)
class Engine:
    """Its raw rows have a column for each of `keys`, with NaN for no reading."""

    watch: Watch
    parts: Parts
    task: Task
    errors: ErrorModel | None
    tabular: bool
    cold_start: ColdStart | None = None
    fallbacks: Sequence[Fallback] = ()  # of several that are called for, the first takes over

    @cached_property
    def keys(self) -> list[Key]:
        """Each channel's, then those of the targets that are forecast as changes."""
        changing = [(target.column, None) for target in self.task.targets if target.change]
        return [*(channel.key for channel in self.watch.channels), *changing]

    @cached_property
    def every_part(self) -> Parts:
        """The model's own, and then the fallbacks'."""
        return [*self.parts, *(part for fallback in self.fallbacks for part in fallback.parts)]

    @cached_property
    def program(self) -> Program:
        """Every part's terms side by side, then the intervals'. Shared ones are computed once."""
        terms = [term for _, part in self.every_part for term in part.program.terms]
        terms += self._sizing.program.terms if self._sizing else []
        return Program(terms, [channel.term for channel in self.watch.channels])

    @property
    def _sizing(self) -> TermSum | None:
        return self.errors.terms if self.errors else None

    @cached_property
    def outputs(self) -> int:
        return len(self.task.outputs.targets)

    @cached_property
    def _shares(self) -> list[tuple[float, Part, slice, int]]:
        """Each part with its weight, its columns of the program's values, and its fallback."""
        ends = pairwise(accumulate((part.program.width for _, part in self.every_part), initial=0))
        models = [self.parts, *(fallback.parts for fallback in self.fallbacks)]
        numbers = [number for number, parts in enumerate(models) for _ in parts]
        each = zip(self.every_part, ends, numbers, strict=True)
        return [(*own, slice(*end), number) for own, end, number in each]

    @cached_property
    def fallback_numbers(self) -> np.ndarray:
        """For each channel, the fallback that its loss calls for, counted from 1, or else 0."""
        numbers = {c: n for n, fallback in enumerate(self.fallbacks, 1) for c in fallback.columns}
        return np.array([numbers.get(channel.column, 0) for channel in self.watch.channels], int)

    def _in_charge(self, flags: np.ndarray) -> np.ndarray:
        """For each row, the number of the fallback that answers it, or else 0."""
        none = len(self.fallbacks) + 1
        called = (flags[:, :-1] & LOST > 0) & (self.fallback_numbers > 0)
        return np.where(called, self.fallback_numbers, none).min(axis=1) % none

    @cached_property
    def remembers(self) -> bool:
        """Whether a row's prediction depends on earlier rows, even when no reading is missing."""
        own = any(len(part.start()) for _, part in self.every_part)
        differenced = any(channel.differenced for channel in self.watch.channels)
        sleeps = any(period > 1 for period in self.watch.periods.values())
        return not self.tabular and (own or differenced or sleeps or self.program.reach > 0)

    @property
    def starts_cold(self) -> bool:
        """Whether it may lack a past. A class for each recording needs none from before it."""
        return self.remembers and not self.task.pools

    @cached_property
    def warm_up(self) -> int:
        """The rows of a recording that are flagged as warming up."""
        return self.cold_start.warm_up if self.cold_start else 0

    @cached_property
    def cold_rows(self) -> int:
        """The rows of a recording whose intervals are wider."""
        return self.cold_start.rows * self.cold_start.widens if self.cold_start else 0

    @cached_property
    def cold_widening(self) -> np.ndarray:
        """For each band of ages: its end, and its share of each target's squared error."""
        if not (self.cold_start and self.cold_rows and self.errors):
            return np.zeros((0, 0))
        # What the past adds is about normal, however heavy the tails of the usual errors are.
        rms = self.errors.rms * np.minimum(self.errors.half_widths() / NORMAL_HALF_WIDTH, 1)
        shares = np.eye(self.outputs)[self.task.output_of] / np.bincount(self.task.output_of)
        shares = self.cold_start.squares * self.task.units**2 @ shares / rms**2
        return as_argument(np.column_stack([self.cold_start.ends, shares]), np.float64)

    def _error_facts(self, level: float) -> np.ndarray:
        renewal = self.cold_start.renewal if self.cold_start else 0.0
        return self.error_model().facts(self.task, self.bounds, level, renewal)

    @cached_property
    def _decoding(self) -> np.ndarray | None:
        if not isinstance(self.task, Numbers):
            return None
        return decoding_table(self.task, len(self.watch.channels))

    @cached_property
    def bounds(self) -> np.ndarray:
        """The outputs' floors, then their caps; infinite where they have none."""
        assert isinstance(self.task, Numbers)
        return bounds_of(self.task)

    def error_model(self) -> ErrorModel:
        if self._decoding is None:
            raise InputError(
                "Intervals and late labels are for numbers, but this model predicts classes. "
                "Its probabilities say how sure it is."
            )
        if self.errors is None:
            raise InputError(
                "Intervals and late labels need the model's out-of-fold errors, which its file "
                "doesn't hold. Select again with this version of fewer."
            )
        return self.errors

    def start(self, kept: int = 1) -> State:
        """`kept` is how many rows' predictions can still be given a label."""
        return State(
            rows=0,
            readings=self.watch.start(),
            tape=self.program.tape(),
            memories=[part.start() for _, part in self.every_part],
            present=np.zeros(self.outputs),
            errors=self.errors.start() if self.errors else np.zeros((0, 0)),
            past=np.zeros((kept, 3, self.outputs)),
        )

    def run(
        self,
        raw: np.ndarray,
        starts: np.ndarray,
        level: float | None = None,
        labels: np.ndarray | None = None,
        back: int = 0,
        early: np.ndarray | None = None,
    ) -> Answers:
        """Whole recordings, with intervals if a `level` is given.

        `labels[t]` then arrives just before row t, for the prediction `back` rows before the last.
        An `early` row came too soon for the model's pace. It is answered as by a peek: it takes no
        time, `back` doesn't count it, and its entry in `labels` is ignored.
        """
        facts = None if level is None else self._error_facts(level)
        state, answers = self.start(min(back, len(raw)) + 1), self.blank(len(raw))
        starts = as_argument(starts, bool)
        labels = np.zeros((0, 0)) if labels is None or level is None else labels

        def run_rows(first: int, end: int) -> None:
            for row in range(first, end, CHUNK):
                rows = slice(row, min(row + CHUNK, end))
                block = Answers(answers.table[rows], answers.flags[rows])
                self._run_block(
                    state, as_argument(raw[rows], np.float64), starts[rows], block,
                    facts, as_argument(labels[rows], np.float64), back,
                )  # fmt: skip

        if early is None or not early.any():
            run_rows(0, len(raw))
            return answers
        stepper, early = self.stepper(state, level), early & ~starts
        edges = np.flatnonzero(np.diff(early, prepend=~early[0], append=~early[-1]))
        for first, end in pairwise(edges.tolist()):
            if not early[first] and (end - first > _FEW_ROWS or starts[first:end].any()):
                run_rows(first, end)
                continue
            for row in range(first, end):
                if len(labels) and not early[row]:
                    self.learn(state, labels[row], back)
                stepper.raw[:] = raw[row]
                (stepper.peek if early[row] else stepper.step)()
                answers.table[row], answers.flags[row] = stepper.out.table, stepper.out.flags
        return answers

    def blank(self, rows: int) -> Answers:
        table = np.full((rows, 3, self.outputs), np.nan)
        return Answers(table, np.zeros((rows, len(self.watch.channels) + 1), np.uint8))

    def scores(
        self,
        values: np.ndarray,
        starts: np.ndarray,
        state: State | None = None,
        in_charge: np.ndarray | None = None,
        logs: np.ndarray | None = None,
    ) -> np.ndarray:
        """The parts' sum, for readings without gaps, or that of the fallback `in_charge`.

        `logs` gets what the inputs add to the logarithms of the errors' sizes.
        """
        state = state or self.start()
        scores = np.zeros((len(values), len(self.task.targets)))
        for rows in (slice(row, row + CHUNK) for row in range(0, len(values), CHUNK)):
            terms = self.program.run(values[rows], starts[rows], state.tape)
            if logs is not None and (sizing := self._sizing):
                logs[rows] = terms[:, -sizing.program.width :] @ sizing.weights + sizing.intercept
            for (weight, part, own, number), memory in zip(
                self._shares, state.memories, strict=True
            ):
                share = weight * (number == (0 if in_charge is None else in_charge[rows, None]))
                # A fallback must keep its memory up to date, to be ready when it is called for.
                if np.any(share) or (memory.size and in_charge is not None):
                    scores[rows] += share * part.run(terms[:, own], starts[rows], memory)
        return scores

    def _run_block(
        self,
        state: State,
        raw: np.ndarray,
        starts: np.ndarray,
        out: Answers,
        facts: np.ndarray | None,
        labels: np.ndarray,
        back: int,
    ) -> None:
        values, fresh = np.empty((len(raw), len(self.watch.channels))), starts | self.tabular
        factors = np.empty(len(raw))
        watching = self.watch.arguments(state.readings)
        watch_rows(*watching, raw, fresh, values, out.flags, factors, state.rows)
        in_charge = self._in_charge(out.flags) if self.fallbacks else None
        logs = np.zeros((len(raw) if self._sizing else 0, self.outputs))
        scores = self.scores(values, starts, state, in_charge, logs)
        if self._decoder(state, raw, starts, scores, factors, out, partial)() < 0:
            raise _no_number()
        if facts is not None:
            correct_rows(
                facts, self.error_model().widening, self.cold_widening, state.errors, state.past,
                labels, back, LOST, out.flags, starts, logs, out.table, state.rows,
            )  # fmt: skip
        rows = np.arange(len(raw))
        ages = rows - np.maximum.accumulate(np.where(starts, rows, -state.rows))
        out.flags[ages < self.warm_up, -1] |= WARMING_UP
        state.rows = int(ages[-1]) + 1

    def _decoder(
        self,
        state: State,
        raw: np.ndarray,
        starts: np.ndarray,
        scores: np.ndarray,
        factors: np.ndarray,
        out: Answers,
        bind: Callable[..., Callable[[], int]],
    ) -> Callable[[], int]:
        """A call that turns `scores` into predictions and zeroes them. -1 says one is no number."""
        if self._decoding is not None:
            own = state.present, raw, starts, scores, factors, out.table, out.flags
            return bind(decode_numbers, self._decoding, *own)

        def decode() -> int:
            finite = np.isfinite(scores).all()
            out.values[:], scores[:] = self.task.decode(scores * factors[:, None]), 0
            out.flags[:, -1] = 0
            return 0 if finite else -1

        return decode

    def stepper(self, state: State, level: float | None) -> Stepper:
        """Every stage is bound to its arrays here, so a step is only a few calls of kernels."""
        raw, starts, out = np.zeros((1, len(self.keys))), np.ones(1, bool), self.blank(1)
        values, terms = np.zeros((1, len(self.watch.channels))), np.zeros(self.program.width)
        scores, fresh = np.zeros((1, len(self.task.targets))), np.ones(1, bool)
        fresh, factors = fresh if self.tabular else starts, np.ones(1)
        watching = *self.watch.arguments(state.readings), raw, fresh, values, out.flags, factors
        watch = partial(compiled_for(watch_rows, *watching, 0), *watching)
        stages: list[Stage] = [self.program.stepper(values, starts, state.tape, terms)]
        stages += self._part_stages(state, terms, starts, scores[0], out.flags)
        decode = self._decoder(state, raw, starts, scores, factors, out, bound)
        errors = None if level is None else self.errors
        if errors and level is not None:
            logs = np.zeros((1 if errors.terms else 0, self.outputs))
            if sizing := errors.terms:
                own = terms[-sizing.program.width :]
                stages += sizing.stepper(StepArrays(own, starts, sizing.start(), logs[0]), 1.0)
            fixed = (
                self._error_facts(level), errors.widening, self.cold_widening, state.errors,
                state.past, np.zeros((0, 0)), 0, LOST, out.flags, starts, logs, out.table,
            )  # fmt: skip
            correct = partial(compiled_for(correct_rows, *fixed, 0), *fixed)
        arrays = [state.readings, state.present, state.errors, *state.memories]
        arrays = [array for array in arrays if array.size]
        warm_up = self.warm_up

        def step() -> int:
            starts[0] = not state.rows
            flags = watch(state.rows)
            for stage in stages:
                stage()
            clipped = decode()
            if errors:
                correct(state.rows)
            if state.rows < warm_up:
                out.flags[0, -1] |= WARMING_UP
                flags |= WARMING_UP
            state.rows += 1
            if clipped < 0:
                raise _no_number()
            return flags | clipped

        def peek() -> int:
            changing = [*arrays, state.past[state.rows % len(state.past)]]
            changing += [] if state.rows else [state.tape.values]  # a first row fills its past
            copies, rows = [array.copy() for array in changing], state.rows
            try:
                return step()
            finally:
                for array, copy in zip(changing, copies, strict=True):
                    array[...] = copy
                # The row's terms lie just before the cursor, where the next row overwrites them.
                state.tape.cursor -= state.rows - rows
                state.rows = rows

        return Stepper(raw[0], step, peek, out)

    def _part_stages(
        self,
        state: State,
        terms: np.ndarray,
        starts: np.ndarray,
        scores: np.ndarray,
        flags: np.ndarray,
    ) -> list[Stage]:
        """With fallbacks, only the parts in charge run, and those that have a memory to keep."""
        sums = np.zeros((1 + len(self.fallbacks), len(scores))) if self.fallbacks else scores[None]
        stages: list[list[Stage]] = [[] for _ in sums]  # for each model that may be in charge
        for (weight, part, own, number), memory in zip(self._shares, state.memories, strict=True):
            calls = part.stepper(StepArrays(terms[own], starts, memory, sums[number]), weight)
            for each in stages if memory.size else [stages[number]]:
                each += calls

        def run_in_charge() -> None:
            number = self._in_charge(flags)[0] if flags.any() else 0
            for stage in stages[number]:
                stage()
            scores[:], sums[:] = sums[number], 0

        return [run_in_charge] if self.fallbacks else stages[0]

    def learn(self, state: State, labels: np.ndarray, back: int) -> None:
        """Take the truth, or NaN, for the predictions made `back` rows before the last."""
        for k in np.flatnonzero(~np.isnan(labels)).tolist():
            learn_label(self._label_facts, state.errors, state.past, state.rows, k, labels[k], back)

    @cached_property
    def _label_facts(self) -> np.ndarray:
        return self.error_model().facts(self.task, self.bounds)


def _no_number() -> InputError:
    return InputError("A term or regressor of your own gave no finite number on these rows.")

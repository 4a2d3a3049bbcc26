"""Makes a selection's model fit a chip.

The search runs once, without regard to size. If its model is too large, each smaller version is
fitted on the most inputs along the search's path that leave it room. Only the version that
validates best is then fitted in the outer folds.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewer.errors import InputError
from fewer.export.footprint import Room, footprint
from fewer.selection.answer import Answer
from fewer.selection.job import Job, Outcome
from fewer.selection.result import Entry
from fewer.selection.settings import Settings
from fewer.training.model import Model
from fewer.training.trainer import Step

# Inputs on which the scout has this many times the loss of the best fit so far aren't worth a try.
_HOPELESS = 1.15


class _Trial(NamedTuple):
    model: Model
    answer: Answer  # with the scout's steps
    step: Step  # the model's own, on all rows


class Shrinking:
    def __init__(self, job: Job, model: Model, settings: Settings) -> None:
        self._job, self._model = job, model
        self._room = Room.of(vars(settings))
        self._versions = [model, *model.smaller()] if self._room.limited else []
        self._best: _Trial | None = None

    def run(self) -> Outcome:
        unlimited = self._job.run()
        if not self._room.limited:
            return unlimited
        if self._room.holds(unlimited.predictor):
            return self._sized(unlimited, unlimited)
        for answers in self._reaches():
            for version in self._versions:
                trial = self._widest(version, answers)
                if trial and not (self._best and self._best.step.loss <= trial.step.loss):
                    self._best = trial
        if self._best is None:
            raise InputError(
                f"No {self._model.name} model of these inputs fits in {self._room}. Without a "
                f"limit it needs {self._room.needed_by(unlimited.predictor)}."
            )
        model, answer, _ = self._best
        answer = self._job.refitted(self._job.explained(answer), model)
        return self._sized(self._job.outcome(answer), unlimited)

    def unfinished(self) -> Outcome | None:
        """A result that fits, without any more training; None if there is none yet."""
        if self._best:
            _, answer, step = self._best
            alone = replace(answer, runs=answer.runs[:1], steps=[step], swaps=[])
            return self._sized(self._job.outcome(alone))
        outcome = self._job.unfinished()
        if outcome is None or not self._room.limited:
            return outcome
        return self._sized(outcome) if self._room.holds(outcome.predictor) else None

    @cached_property
    def _answers(self) -> list[Answer]:
        """The chosen one, and then ever cheaper ones."""
        answer = self._job.answer()
        main = answer.runs[0]
        if main.search.stops_itself and answer.chosen.parts:
            for run, step in zip(answer.runs, answer.steps, strict=True):
                run.walk_down(step)
        cheaper = [price for price in main.best if price < main.price(answer.chosen)]
        return [answer, *(answer.at(price) for price in reversed(cheaper))]

    def _reaches(self) -> Iterator[list[Answer]]:
        """The answers, with all dead times and without those that would crowd out the rest."""
        problem, room = self._answers[0].problem, self._room
        delays = [source.delay for source in problem.memory(problem.plan)]
        if max(delays, default=0) <= room.rows:
            yield self._answers
        if max(delays, default=0) > room.rows / 4:
            memories = {
                plan: tuple(source for source in sources if source.delay <= room.rows / 4)
                for plan, sources in problem.memories.items()
            }
            shorter = replace(problem, memories=memories)
            yield [replace(answer, problem=shorter) for answer in self._answers]

    def _widest(self, model: Model, answers: list[Answer]) -> _Trial | None:
        """The model on the first of `answers` that leaves it room, if that could beat the best."""
        worst = _HOPELESS * self._best.step.loss if self._best else np.inf
        answers = answers[:1] + [answer for answer in answers[1:] if answer.chosen.loss < worst]
        found, low, high, place = None, 0, len(answers), 0
        while low < high:
            step = self._job.fitted(answers[place], model)
            if self._room.holds(self._job.predictor(step)):
                found, high = _Trial(model, answers[place], step), place
            else:
                low = place + 1
            # After the widest, the narrowest: often even that has no room.
            place = high - 1 if (low, high) == (1, len(answers)) else (low + high) // 2
        return found

    def _sized(self, outcome: Outcome, unlimited: Outcome | None = None) -> Outcome:
        room = self._room
        size = Entry(vars(footprint(outcome.predictor, room=room)))
        if unlimited:
            limits = {"limit": room.total, "max_flash": room.flash, "max_ram": room.ram}
            free, result = footprint(unlimited.predictor), unlimited.selection
            size.update({key: int(limit) for key, limit in limits.items() if limit})
            size.update(
                unlimited_bytes=free.total,
                unlimited_program=free.program,
                unlimited_ram=free.ram,
                unlimited_error=result.expected_error or result.validation_error,
            )
        outcome.selection.size = size
        return outcome

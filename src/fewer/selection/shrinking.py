"""Selects, and shrinks the model if it must fit a size."""

from fewer.errors import InputError
from fewer.export.footprint import Room, footprint
from fewer.search.constraints import Constraints
from fewer.selection.job import Job, Outcome, Progress
from fewer.selection.settings import Settings
from fewer.training.model import Model
from fewer.training.problem import Problem
from fewer.workers.parallel import Workers


class Shrinking:
    def __init__(self, model: Model, settings: Settings) -> None:
        self._model, self._settings, self._limit = model, settings, settings.max_bytes
        self._versions = [model, *model.smaller()] if self._limit else []
        self._job: Job | None = None
        self._outcomes: list[Outcome] = []

    def run(
        self, problem: Problem, limits: Constraints, workers: Workers, progress: Progress | None
    ) -> Outcome:
        self._job = Job(problem, self._model, limits, self._settings, workers, progress)
        unlimited = self._job.run()
        assert unlimited is not None
        if self._limit is None or self._fits(unlimited):
            return unlimited
        for version in self._versions:
            self._job = Job(
                problem, version, limits, self._settings, workers, progress, self._limit
            )
            self._outcomes += filter(None, [self._job.run()])
            if not self._job.too_large:
                break
        if not (fitting := list(filter(self._fits, self._outcomes))):
            raise InputError(
                f"No {unlimited.selection.model} model of these inputs fits in "
                f"{self._limit:,} bytes. Without a limit it needs {_bytes(unlimited):,}."
            )
        best = min(fitting, key=_error)
        assert best.selection.size is not None
        best.selection.size.update(
            vars(footprint(best.predictor, room=Room(total=self._limit))),
            limit=int(self._limit),
            unlimited_bytes=_bytes(unlimited),
            unlimited_error=_error(unlimited),
        )
        return best

    def unfinished(self) -> Outcome | None:
        """A result that fits, without any more training; None if there is none yet."""
        known = filter(None, [*self._outcomes, self._job.unfinished() if self._job else None])
        return next(filter(self._fits, known), None)

    def _fits(self, outcome: Outcome) -> bool:
        return self._limit is None or _bytes(outcome, self._limit) <= self._limit


def _bytes(outcome: Outcome, limit: int | None = None) -> int:
    return footprint(outcome.predictor, room=Room(total=limit)).total


def _error(outcome: Outcome) -> float:
    expected = outcome.selection.expected_error
    return outcome.selection.validation_error if expected is None else expected

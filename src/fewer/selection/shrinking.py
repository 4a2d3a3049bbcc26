"""Selects, and shrinks the model if it must fit a size."""

from fewer.errors import InputError
from fewer.export.footprint import Room, footprint
from fewer.selection.job import Job, Outcome
from fewer.selection.settings import Settings
from fewer.training.model import Model


class Shrinking:
    def __init__(self, job: Job, model: Model, settings: Settings) -> None:
        self._job, self._limit = job, settings.max_bytes
        self._versions = [model.scout, *model.smaller()] if self._limit else []
        self._outcomes: list[Outcome] = []

    def run(self) -> Outcome:
        unlimited = self._job.run()
        assert unlimited is not None
        if (limit := self._limit) is None or self._fits(unlimited):
            return unlimited
        for version in self._versions:
            self._job = self._job.with_model(
                version, lambda own: footprint(own, room=Room(total=limit)).total <= limit
            )
            self._outcomes += filter(None, [self._job.run()])
            if not self._job.too_large:
                break
        if not (fitting := list(filter(self._fits, self._outcomes))):
            raise InputError(
                f"No {unlimited.selection.model} model of these inputs fits in "
                f"{limit:,} bytes. Without a limit it needs {_bytes(unlimited):,}."
            )
        best = min(fitting, key=_error)
        assert best.selection.size is not None
        best.selection.size.update(
            limit=int(limit),
            unlimited_bytes=_bytes(unlimited),
            unlimited_error=_error(unlimited),
        )
        return best

    def unfinished(self) -> Outcome | None:
        """A result that fits, without any more training; None if there is none yet."""
        known = filter(None, [*self._outcomes, self._job.unfinished()])
        return next(filter(self._fits, known), None)

    def _fits(self, outcome: Outcome) -> bool:
        return self._limit is None or _bytes(outcome, self._limit) <= self._limit


def _bytes(outcome: Outcome, limit: int | None = None) -> int:
    return footprint(outcome.predictor, room=Room(total=limit)).total


def _error(outcome: Outcome) -> float:
    expected = outcome.selection.expected_error
    return outcome.selection.validation_error if expected is None else expected

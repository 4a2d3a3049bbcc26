"""A subset from the search on all rows, with what each outer fold's search would say instead."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from fewer.search.run import SearchRun
from fewer.selection.estimate import Estimate
from fewer.training.problem import Problem
from fewer.training.trainer import Step


@dataclass(frozen=True)
class Answer:
    """A step for each run. The first run saw all rows; any others are the outer folds."""

    problem: Problem
    runs: list[SearchRun]
    steps: list[Step]
    beats_mean: bool = False
    swaps: list[tuple[int, int]] = field(default_factory=list)

    @property
    def chosen(self) -> Step:
        return self.steps[0]

    @property
    def nested(self) -> bool:
        return len(self.runs) > 1

    @cached_property
    def estimate(self) -> Estimate:
        """From the outer folds, or without them from validation."""
        judges = slice(self.nested, None)
        return Estimate.of(self.problem, [r.plan for r in self.runs[judges]], self.steps[judges])

    def at(self, price: float) -> "Answer":
        return replace(self, steps=[run.at(price) for run in self.runs])

    def without_inputs(self) -> "Answer":
        return replace(self, steps=[run.baseline for run in self.runs])

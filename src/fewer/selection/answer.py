"""A subset from the search on all rows, with what each outer fold's search would say instead."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from fewer.data.folds import Plan
from fewer.search.run import SearchRun
from fewer.selection.estimate import Estimate
from fewer.selection.evidence import Support
from fewer.training.problem import Problem
from fewer.training.trainer import Step


@dataclass(frozen=True)
class Answer:
    """A step for each run. The first run saw all rows; any others are the outer folds."""

    problem: Problem
    runs: list[SearchRun]
    steps: list[Step]
    beats_baseline: bool = False
    support: dict[int, Support] = field(default_factory=dict)  # for each kept input
    swaps: list[tuple[int, int]] = field(default_factory=list)  # (kept, its substitute)
    scouted: list[Step] | None = None  # the steps of a lighter model, before they were refitted

    @property
    def chosen(self) -> Step:
        return self.steps[0]

    @property
    def nested(self) -> bool:
        return len(self.runs) > 1

    @property
    def judges(self) -> list[Plan]:
        """The outer folds' plans or, without them, that on all rows."""
        return [run.plan for run in self.runs[self.nested :]]

    @cached_property
    def estimate(self) -> Estimate:
        return Estimate.of(self.problem, self.judges, self.steps[self.nested :])

    @property
    def loses_to_no_change(self) -> bool:
        task, estimate = self.estimate.task, self.estimate
        if estimate.naive_error is None or not task.continuous or task.changes.all():
            return False
        return estimate.naive_error < estimate.error

    def validation(self, step: Step) -> Estimate:
        """Of a step on all rows, from the folds that guided its search."""
        return Estimate.of(self.problem, [self.problem.plan], [step])

    def with_steps(self, steps: list[Step]) -> "Answer":
        return replace(self, steps=steps, scouted=None)

    def at(self, price: float) -> "Answer":
        return self.with_steps([run.at(price) for run in self.runs])

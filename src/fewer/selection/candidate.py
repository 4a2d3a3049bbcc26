"""A subset that could be the answer, with the predictions by which it is judged."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewer.data.dataset import Subset
from fewer.data.folds import Plan
from fewer.predictor.predictor import Predictor
from fewer.selection.estimate import Estimate
from fewer.training.problem import Problem
from fewer.training.trainer import Step

_ASTRAY = 2.0  # times the validation error: more than the search's optimism explains


@dataclass(frozen=True, eq=False)
class Candidate:
    """A step for each plan. The first plan has all rows. Any others are the outer folds, whose
    steps are what a search without the fold's rows offers in place of the first."""

    problem: Problem
    plans: list[Plan]
    steps: list[Step]

    @property
    def subset(self) -> Subset:
        return self.steps[0].subset

    @property
    def nested(self) -> bool:
        return len(self.plans) > 1

    @property
    def scoring_plans(self) -> list[Plan]:
        """The outer folds' or, without them, that on all rows."""
        return self.plans[self.nested :]

    @cached_property
    def on_all_rows(self) -> "Candidate":
        """Without the outer folds."""
        return Candidate(self.problem, self.plans[:1], self.steps[:1]) if self.nested else self

    @cached_property
    def estimate(self) -> Estimate:
        """Of the error on new data."""
        return Estimate.of(self.problem, self.scoring_plans, self.steps[self.nested :])

    @property
    def validation(self) -> Estimate:
        """Of this very subset. It is optimistic, since all rows helped to find the subset."""
        return self.on_all_rows.estimate

    @cached_property
    def compared(self) -> Estimate:
        """The estimate without offsets between recordings, which drown the differences."""
        if self.problem.data.offsets is None:
            return self.estimate
        steps = self.steps[self.nested :]
        return Estimate.of(self.problem, self.scoring_plans, steps, with_offsets=False)

    @property
    def compared_validation(self) -> Estimate:
        return self.on_all_rows.compared

    @property
    def views(self) -> list[Estimate]:
        """Both of those or, without outer folds, the one."""
        return [self.compared, self.compared_validation][: 1 + self.nested]

    @cached_property
    def judged(self) -> Estimate:
        """What the size rule goes by."""
        return for_this_subset(self.compared, self.compared_validation)

    @cached_property
    def shown(self) -> Estimate:
        """What the table shows: the same, but with any offsets."""
        if self.problem.data.offsets is None:
            return self.judged
        return for_this_subset(self.estimate, self.validation)

    @cached_property
    def predictor(self) -> Predictor:
        assert self.steps[0].parts is not None
        return Predictor.of(self.problem.data, self.subset, self.steps[0].parts)


def for_this_subset(nested: Estimate, validation: Estimate) -> Estimate:
    """The nested estimate, unless the outer folds' subsets plainly don't speak for this one.

    They may be better, and then its validation counts. Or one fold's subset may go astray on its
    held-out rows, which would hide every gain. This subset's predictions then stand in there.
    """
    if nested is validation:
        return nested
    if nested.error > _ASTRAY * validation.error:
        worst = np.argmax(np.subtract(nested.fold_errors, validation.fold_errors))
        scores = np.where((nested.folds == worst)[:, None], validation.scores, nested.scores)
        nested = replace(nested, scores=scores)
    return max(nested, validation, key=lambda estimate: estimate.error)

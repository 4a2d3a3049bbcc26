"""A subset that could be the answer, with its out-of-fold predictions."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fewer.data.dataset import Subset
from fewer.data.folds import Plan
from fewer.predictor.fallback import Fallback
from fewer.predictor.predictor import Predictor
from fewer.selection.estimate import Estimate
from fewer.training.problem import Memories, Problem
from fewer.training.trainer import Step

_ASTRAY = 2.0  # times the validation error: more than the search's optimism explains


@dataclass(frozen=True, eq=False)
class Candidate:
    """A trained subset for each plan. The first plan has all rows. Any others are the outer folds,
    each with the subset that a search without its rows offers in place of the first."""

    problem: Problem
    plans: list[Plan]
    steps: list[Step]
    with_offsets: bool = True  # whether offsets between recordings count as errors
    # The inputs that get a fallback, each with the long memory that the others show without it.
    cover: dict[int, Memories] = field(default_factory=dict)
    fallbacks: dict[int, "Candidate"] = field(default_factory=dict)  # once they are fitted

    @property
    def subset(self) -> Subset:
        return self.steps[0].subset

    @property
    def nested(self) -> bool:
        return len(self.plans) > 1

    @property
    def scoring_plans(self) -> list[Plan]:
        return self.plans[1:] if self.nested else self.plans

    @cached_property
    def on_all_rows(self) -> "Candidate":
        """Without the outer folds."""
        return replace(self, plans=self.plans[:1], steps=self.steps[:1]) if self.nested else self

    @cached_property
    def within(self) -> "Candidate":
        """Scored within recordings. Subsets are compared so, since offsets that no input explains
        would drown their differences. Most data has none."""
        return self if self.problem.data.offsets is None else replace(self, with_offsets=False)

    @cached_property
    def estimate(self) -> Estimate:
        """Nested cross-validation, which has little bias but a high variance."""
        steps = self.steps[1:] if self.nested else self.steps
        return Estimate.of(self.problem, self.scoring_plans, steps, self.with_offsets)

    @property
    def validation(self) -> Estimate:
        """Cross-validation of this very subset. It is optimistic: all rows helped to find it."""
        return self.on_all_rows.estimate

    @cached_property
    def size_estimate(self) -> Estimate:
        """For the table of sizes: the nested estimate, unless the outer folds' subsets plainly
        don't speak for this one.

        One of them may go astray on its held-out rows, which would hide every gain. This subset's
        predictions then stand in for that fold. Or they may be better, and then validation counts.
        """
        nested, validation = self.estimate, self.validation
        if nested.error > _ASTRAY * validation.error:
            worst = np.argmax(np.subtract(nested.fold_errors, validation.fold_errors))
            scores = np.where((nested.folds == worst)[:, None], validation.scores, nested.scores)
            nested = replace(nested, scores=scores)
        return max(nested, validation, key=lambda estimate: estimate.error)

    @cached_property
    def predictor(self) -> Predictor:
        assert self.steps[0].parts is not None
        data = self.problem.data
        fallbacks = [
            Fallback(data.inputs[i].columns, each.steps[0].parts or [])
            for i, each in self.fallbacks.items()
        ]
        return Predictor.of(data, self.subset, self.steps[0].parts, fallbacks)

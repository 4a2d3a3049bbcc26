"""What a model must provide. It is an ensemble of members, often of just one."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from fewer.data.dataset import Subset
from fewer.data.folds import Plan
from fewer.data.sources import Source
from fewer.predictor.parts import Parts
from fewer.training.problem import Problem, Spread
from fewer.workers.parallel import Workers

Lenders = dict[int, int]  # for a stand-in's channel, the one whose random weights it takes


class Fit(NamedTuple):
    parts: Parts  # fitted on all the plan's cells
    scores: np.ndarray  # each row's from a fit that never saw it
    setting: int = 0  # which of its ridge values, or the like, validated best


class Member(ABC):
    """A way to fit, with fixed settings but for a list of cheap ones that it picks from itself."""

    has_settings: ClassVar[bool] = True  # whether there is such a list

    @abstractmethod
    def fit(self, problem: Problem, plan: Plan, channels: list[int], near: int | None) -> Fit:
        """Make each of the plan's fits. `near` is the setting that tuning found, if any."""

    def for_tuning(self) -> "Member":
        """A cheaper member that does well where this one does."""
        return self

    def borrowing(self, lenders: Lenders) -> "Member":
        """The same, but where it draws weights for each channel, some have those of others."""
        return self


@dataclass(frozen=True)
class Abilities:
    """What searches and the summary may rely on."""

    least_squares: bool = False  # its training residual is that of least squares on the inputs
    esnigma: bool = False  # it has the paper's score
    ranks_by_esnigma: bool = False
    remembers: bool = True  # it looks at earlier rows, and so can use delayed and slow sources
    fits_from_sums: bool = True  # a fit on a sample can be carried on to all rows
    ignores_inputs: bool = False  # a fit may leave out some of those that it is offered
    takes_lessons: bool = False  # its members can fit a plan without splits, at a given setting
    bends: bool = False  # it has no formula to keep plain, and so may fit a target's logarithm


class Model(ABC):
    kind: ClassVar[str]  # its name in options and files
    tabular: bool = False

    @property
    def name(self) -> str:
        return self.kind

    @property
    def abilities(self) -> Abilities:
        return Abilities()

    @property
    def for_search(self) -> "Model":
        """The model that the search trains: this one, or a lighter one that sees what it sees."""
        return self

    def ahead(
        self, problem: Problem, sources: Mapping[Plan, list[Source]], spread: Spread
    ) -> "Model":
        """The model once it has done the work that these plans, each on its sources, can share."""
        return self

    def extended(
        self,
        problem: Problem,
        inputs: Subset,
        residuals: np.ndarray,
        related: bool,
        workers: Workers,
    ) -> "Model | None":
        """The model with a costly further member, if that beats these out-of-fold residuals."""
        return None

    @abstractmethod
    def prepare(
        self, problem: Problem, sources: list[Source], spread: Spread
    ) -> list[list[Member]]:
        """Do the work that all subsets of these sources' channels, in all plans, have in common.

        Gives, for each place in the ensemble, the members that tuning chooses among.
        """

    def smaller(self) -> Iterator["Model"]:
        """Smaller versions of this model, roughly from the largest down, for a small chip."""
        return iter(())

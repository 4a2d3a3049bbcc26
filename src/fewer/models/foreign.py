"""Any scikit-learn regressor as the model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import get_tags

from fewer.data.folds import Plan
from fewer.data.sources import Source
from fewer.errors import InputError
from fewer.models.past import past_terms
from fewer.predictor.parts.foreign import Foreign, as_given
from fewer.terms import Program
from fewer.training.model import Abilities, Fit, Member, Model
from fewer.training.problem import Problem, Spread
from fewer.training.sums import Features
from fewer.workers import stopping


@dataclass(eq=False)
class Wrapped(Model):
    """The regressor gets the readings, with gaps filled and a column per category. On a time
    series it also gets each input's past."""

    regressor: Any

    def __post_init__(self) -> None:
        if isinstance(self.regressor, type) or not hasattr(self.regressor, "predict"):
            raise InputError(f"The model must be a name or a regressor, not {self.regressor!r}.")
        if is_classifier(self.regressor):
            raise InputError(f"{self.name} is a classifier. fewer predicts numbers, not classes.")

    @property
    def name(self) -> str:
        return type(self.regressor).__name__

    @property
    def abilities(self) -> Abilities:
        return Abilities(fits_from_sums=False)

    def smaller(self) -> Iterator[Model]:
        raise InputError(
            f"{self.name} can't be exported, so a limit on its size can't apply to it."
        )

    def prepare(
        self, problem: Problem, sources: list[Source], spread: Spread
    ) -> list[list[Member]]:
        settings = self.regressor.get_params()
        unseeded = [k for k, v in settings.items() if k.endswith("random_state") and v is None]
        seeded = clone(self.regressor).set_params(**dict.fromkeys(unseeded, problem.seed))
        # Only a step inside another estimator can pick columns by name. The others get arrays,
        # since some refuse names that users give their columns.
        nested = any(isinstance(value, BaseEstimator) for value in settings.values())
        return [[_ForeignMember(seeded, sources, by_name=nested and problem.data.named)]]


@dataclass(frozen=True, eq=False)
class _ForeignMember(Member):
    regressor: Any
    sources: list[Source]
    by_name: bool

    def fit(self, problem: Problem, plan: Plan, channels: list[int], near: int | None) -> Fit:
        data, task = problem.data, problem.data.task
        named = past_terms([source for source in self.sources if source.position in channels])
        program, names = Program(list(named.values())), list(named) if self.by_name else None
        table = Features(problem, program, shift=np.zeros(1)).at(np.arange(len(data)))
        aims, scores = data.scores * task.scale + task.centre, np.zeros(data.scores.shape)
        to_scores = np.diag(1 / task.scale), -task.centre / task.scale
        together = len(task.targets) > 1 and get_tags(self.regressor).target_tags.multi_output
        for cells in plan.fits:
            stopping.check()
            train, test = map(problem.rows, cells)
            given, targets = (
                as_given(table[train], names),
                [aims[train]] if together else aims[train].T,
            )
            fitted = [clone(self.regressor).fit(given, target) for target in targets]
            part = Foreign(program, *to_scores, fitted, names)
            if len(test):
                scores[test] = part.run(table[test], data.starts[test], part.start())
        if not np.isfinite(scores).all():
            raise InputError(f"A fold's score is undefined: {part.name} predicted NaN or infinity.")
        return Fit([(1.0, part)], scores)

"""Any scikit-learn regressor as the model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from fewer.data.folds import Plan
from fewer.data.sources import Source
from fewer.errors import InputError
from fewer.predictor.parts.foreign import Foreign
from fewer.terms import Program
from fewer.training.model import Fit, Member, Model
from fewer.training.problem import Problem, Spread
from fewer.workers import stopping


@dataclass(eq=False)
class Wrapped(Model, Member):
    """The regressor gets each row's readings, with gaps filled and a column per category."""

    regressor: Any

    def __post_init__(self) -> None:
        if isinstance(self.regressor, type) or not hasattr(self.regressor, "predict"):
            raise InputError(f"The model must be a name or a regressor, not {self.regressor!r}.")
        if is_classifier(self.regressor):
            raise InputError(f"{self.name} is a classifier. fewer predicts numbers, not classes.")

    @property
    def name(self) -> str:
        return type(self.regressor).__name__

    def smaller(self) -> Iterator[Model]:
        raise InputError(f"{self.name} can't be exported, so max_bytes can't apply to it.")

    def prepare(
        self, problem: Problem, sources: list[Source], spread: Spread
    ) -> list[list[Member]]:
        settings = self.regressor.get_params()
        unseeded = [k for k, v in settings.items() if k.endswith("random_state") and v is None]
        return [
            [Wrapped(clone(self.regressor).set_params(**dict.fromkeys(unseeded, problem.seed)))]
        ]

    def fit(self, problem: Problem, plan: Plan, channels: list[int], near: int | None) -> Fit:
        data = problem.data
        table = np.take(data.values, channels, axis=1)
        program = Program([data.channels[i].term for i in channels])
        to_scores = np.diag(1 / data.task.scale), -data.task.centre / data.task.scale
        together = len(data.target_names) > 1 and get_tags(self.regressor).target_tags.multi_output
        scores = np.zeros(data.targets.shape)
        for cells in plan.fits:
            stopping.check()
            train, test = map(problem.folds.mask, cells)
            targets = [data.targets[train]] if together else data.targets[train].T
            fitted = [clone(self.regressor).fit(table[train], target) for target in targets]
            part = Foreign(program, *to_scores, fitted)
            if test.any():
                scores[test] = part.predict(table[test], data.starts[test])
        if not np.isfinite(scores).all():
            raise InputError(f"A fold's score is undefined: {self.name} predicted NaN or infinity.")
        return Fit([(1.0, part)], scores)

"""Any scikit-learn regressor as the model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from fewer.data.folds import Plan
from fewer.errors import InputError
from fewer.predictor.parts import Foreign
from fewer.training.problem import Family, Fit, Problem, Recipe, Spread
from fewer.workers import stopping


@dataclass(frozen=True)
class Wrapped:
    """The regressor gets each row's readings, with gaps filled and a column per category."""

    regressor: Any
    abilities: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if isinstance(self.regressor, type) or not hasattr(self.regressor, "predict"):
            raise InputError(f"The model must be a name or a regressor, not {self.regressor!r}.")
        if is_classifier(self.regressor):
            raise InputError(f"{self.name} is a classifier. fewer predicts numbers, not classes.")

    @property
    def name(self) -> str:
        return type(self.regressor).__name__

    def smaller(self) -> Iterator[Recipe]:
        raise InputError(f"{self.name} can't be exported, so max_bytes can't apply to it.")

    def prepare(
        self, problem: Problem, channels: list[int], seed: int, spread: Spread
    ) -> list[Family]:
        settings = self.regressor.get_params()
        unseeded = [k for k, v in settings.items() if k.endswith("random_state") and v is None]
        return [[[Wrapped(clone(self.regressor).set_params(**dict.fromkeys(unseeded, seed)))]]]

    def fit(self, problem: Problem, plan: Plan, channels: list[int], near: int | None) -> Fit:
        data = problem.data
        table = np.take(data.values, channels, axis=1)
        readings = tuple(data.channels[i].term for i in channels)
        together = len(data.target_names) > 1 and get_tags(self.regressor).target_tags.multi_output
        predictions = np.zeros(data.targets.shape)
        for cells in plan.fits:
            stopping.check()
            train, test = map(problem.folds.mask, cells)
            targets = [data.targets[train]] if together else data.targets[train].T
            fitted = [clone(self.regressor).fit(table[train], target) for target in targets]
            part = Foreign(readings, fitted, data.target_mean, data.target_sd)
            if test.any():
                predictions[test] = part.predict(table[test], data.starts[test])
        if not np.isfinite(predictions).all():
            raise InputError(f"A fold's score is undefined: {self.name} predicted NaN or infinity.")
        return Fit(part, predictions)

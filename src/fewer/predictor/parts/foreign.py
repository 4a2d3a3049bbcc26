"""The user's own fitted scikit-learn estimators. They run, but can't be stored or exported."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from fewer.errors import InputError
from fewer.predictor.parts.base import Part
from fewer.storage import Content
from fewer.terms import Program


def as_given(values: np.ndarray, names: list[str] | None) -> np.ndarray | pd.DataFrame:
    return values if names is None else pd.DataFrame(values, columns=names)


@dataclass(frozen=True, eq=False)
class Foreign(Part):
    """The features are the estimators' answers, in the user's units, or each class's chance."""

    kind = "foreign"

    estimators: list[Any]
    names: list[str] | None  # of the terms, if the estimators take a data frame
    classes: np.ndarray | None = None  # for a classifier, what it calls each of the task's

    @property
    def name(self) -> str:
        return type(self.estimators[0]).__name__

    def run(self, values: np.ndarray, starts: np.ndarray, memory: np.ndarray) -> np.ndarray:
        return self._answers(as_given(values, self.names)) @ self.weights + self.intercept

    def _answers(self, given: np.ndarray | pd.DataFrame) -> np.ndarray:
        if self.classes is None:
            return np.column_stack([estimator.predict(given) for estimator in self.estimators])
        [classifier] = self.estimators
        if not hasattr(classifier, "predict_proba"):
            return np.ravel(classifier.predict(given))[:, None] == self.classes
        return classifier.predict_proba(given) @ (classifier.classes_[:, None] == self.classes)

    def _own_data(self) -> Content:
        raise InputError(
            f"{self.name} can't be stored as data, and fewer never pickles. "
            "Save the kept inputs' names, or select with one of fewer's own models."
        )

    @classmethod
    def _from_own_data(
        cls, data: Content, program: Program, weights: np.ndarray, intercept: np.ndarray
    ) -> Self:
        raise ValueError("a model file never holds code")

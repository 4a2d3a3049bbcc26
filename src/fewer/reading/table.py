"""What was read."""

from dataclasses import dataclass
from typing import Any, TextIO

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class Table:
    X: pd.DataFrame
    y: pd.DataFrame
    groups: np.ndarray
    recipe: dict[str, Any]
    labels: pd.DataFrame

    def summary(self) -> str:
        return f"Read {len(self.X)} rows: {self.X.shape[1]} inputs."

    def resolve(self, name: str) -> str:
        return name

    def write_predictions(self, values: np.ndarray, names: list[str], file: TextIO) -> None:
        answers = pd.DataFrame(np.asarray(values).reshape(len(self.X), -1), columns=names)
        pd.concat([self.labels, answers], axis=1).to_csv(file, index=False)

"""The fitted model: from raw readings to targets in their own units."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fewer.data.arrange import Arranged, Timing, arrange
from fewer.data.channels import Channel, expand, fill, last_known, refuse_infinity
from fewer.data.columns import Columns, check_width, names_of
from fewer.data.dataset import Dataset, Subset, read_targets, shift, with_targets
from fewer.data.task import Task
from fewer.errors import InputError
from fewer.predictor.parts import Parts, TermSum
from fewer.terms import Program, Term, format_sum


@dataclass(frozen=True, eq=False)
class Predictor:
    columns: list[str]  # every training column, in order, which names an array's columns
    features: int  # how many of those were in X; the rest are targets whose past is an input
    named: bool  # whether X gave the names
    flat: bool  # whether y had one dimension
    kept: list[str]
    channels: list[Channel]  # of the kept columns
    task: Task
    parts: Parts
    tabular: bool
    timing: Timing = field(default_factory=Timing)

    @staticmethod
    def of(data: Dataset, subset: Subset, parts: Parts) -> "Predictor":
        """The model that these parts make, which were trained on a subset of `data`."""
        return Predictor(
            columns=data.columns,
            features=data.features,
            named=data.named,
            flat=data.flat,
            kept=data.columns_of(subset),
            channels=[data.channels[i] for i in data.channels_of(subset)],
            task=data.task,
            parts=parts,
            tabular=data.tabular,
            timing=data.timing,
        )

    @property
    def target_names(self) -> list[str]:
        return self.task.names

    @property
    def horizon(self) -> int:
        return self.task.horizon

    @property
    def text_columns(self) -> list[str]:
        return [name for name in self.kept if self.categories(name)]

    def categories(self, column: str) -> list[str]:
        return [c.category for c in self.channels if c.column == column and c.category is not None]

    def predict(self, X: Any, groups: Any = None, y: Any = None) -> np.ndarray:
        """A row of targets for each row of X. With a horizon, `y` may give the targets' past."""
        arranged = self.arrange(X, groups, y if self.horizon else None)
        return self._predict(arranged)[arranged.clock.slot]

    def arrange(self, X: Any, groups: Any = None, y: Any = None) -> Arranged:
        """New data on the clock of training, with its inputs and targets under their names."""
        past = self.target_names if self.horizon and y is not None else []
        needed = [name for name in self.kept if name not in past]
        names = names_of(X)
        by_name = names is not None and (self.named or set(needed) <= set(names))
        only = needed if by_name else None
        arranged = arrange(X, y, groups, tabular=self.tabular, like=self.timing, only=only)
        table, targets = arranged.inputs, None if y is None else self._targets(arranged)
        by_label = table.numbered and set(needed) <= set(table.names) <= set(self.columns)
        if not by_name and (self.timing.by_position or not by_label) and (needed or table.names):
            check_width(width := len(table.names), [self.features, len(self.columns)])
            table = table.renamed(self.columns[:width])
        if past and targets:
            table = with_targets(table, targets)
        for name in self.kept:
            if name not in table.names:
                raise InputError(f"The model uses the past of {name!r}, so pass it as y.")
        return replace(arranged, inputs=table, targets=targets)

    def _predict(self, arranged: Arranged) -> np.ndarray:
        """A row of targets for each row on the clock."""
        table, starts = arranged.inputs, arranged.clock.starts
        rows = len(starts)
        raw = expand(table, [(channel.column, channel.category) for channel in self.channels])
        refuse_infinity(raw, [channel.column for channel in self.channels])
        values = fill(raw, self.channels, None if self.tabular else starts)
        position = {channel.term: i for i, channel in enumerate(self.channels)}
        total = np.zeros((rows, len(self.task.targets)))
        for weight, part in self.parts if rows else []:
            own = np.take(values, np.array([position[r] for r in part.readings], int), axis=1)
            total += weight * part.predict(own, starts)
        if not np.isfinite(total).all():
            raise InputError("A term or regressor of your own gave no finite number on these rows.")
        return self.task.decode(total, self._present(table, starts))

    def _present(self, table: Columns, starts: np.ndarray) -> np.ndarray | None:
        """The last known value of each target that is forecast as a change."""
        if not self.task.changes.any():
            return None
        present = np.zeros((len(starts), len(self.task.targets)))
        changing = [target for target in self.task.targets if target.change]
        raw = expand(table, [(target.name, None) for target in changing])
        present[:, self.task.changes] = last_known(
            raw, starts, np.array([t.mean for t in changing])
        )
        return present

    def compare(self, X: Any, y: Any, groups: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """What each row should have predicted, NaN where that is unknown, and what it did."""
        arranged = self.arrange(X, groups, y)
        labels = self.task.truth(read_targets(arranged))
        truth = arranged.clock.once(shift(labels, arranged.clock.starts, self.horizon))
        if np.isnan(truth).all():
            raise InputError("No row has a value for every target, so there is nothing to score.")
        return truth, self._predict(arranged)[arranged.clock.slot]

    def _targets(self, arranged: Arranged) -> Columns:
        targets, names = read_targets(arranged), self.target_names
        if len(targets.names) != len(names):
            raise InputError(f"y must have {len(names)} column(s), and as many rows as X.")
        if set(targets.names) != set(names):
            return targets.renamed(names)
        order = [*map(targets.names.index, names)]
        return Columns(names, targets.numbers[:, order], targets.labels, True)

    def formula(self) -> str | None:
        """One equation per target, if the model is a single sum of terms."""
        scores = len(self.task.targets)
        match self.parts:
            case []:
                part = TermSum(Program([]), np.zeros((0, scores)), np.zeros(scores))
            case [(1.0, TermSum() as only)]:
                part = only
            case _:
                return None
        equations = []
        for k, target in enumerate(self.task.targets):
            terms, weights = [*part.program.terms], [*target.scale * part.weights[:, k]]
            if target.change:
                terms, weights = [Term.of(target.name), *terms], [1.0, *weights]
            intercept = self.task.centre[k] + target.scale * part.intercept[k]
            equations.append(format_sum(target.name, terms, weights, intercept, self.horizon))
        return "\n".join(equations)

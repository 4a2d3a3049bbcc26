"""The task of predicting numbers: plain ones, angles, and forecasts for one or more horizons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fewer.data.angles import Circle
from fewer.data.columns import Columns
from fewer.data.labels import shift
from fewer.data.metrics import Metric
from fewer.data.target import Target
from fewer.data.task import Task
from fewer.errors import InputError
from fewer.jit import as_argument, kernel

# A prediction may lie this many training ranges outside that range: enough for a trend to carry
# on into the next season, and little enough that a spike in an input does no great harm.
OVERSHOOT = 0.75
# An end at which this share of the rows sits is a cap or a floor, and is never passed. A rounded
# reading also repeats its extreme a few times, so it takes more than `_PILED_ROWS` as well.
_PILED, _PILED_ROWS = 0.1, 10
# Zero is a floor if the labels come within this share of their range of it, and turn back, in so
# many of so many stretches. A trend comes near it only once.
_NEAR_ZERO, _RETURNS, _STRETCHES = 0.05, 3, 8


@dataclass(frozen=True, eq=False)
class Numbers(Task):
    kind = "numbers"
    continuous = True

    @classmethod
    def blank(
        cls, labels: Columns, metric: Metric, horizons: Sequence[int], angles: Mapping[str, float]
    ) -> Self:
        """With a score for each horizon of each column, or two for an angle. It is yet to learn."""
        targets, several = [], len(horizons) > 1
        for name, column in zip(labels.names, labels.numbers.T, strict=True):
            circle = Circle.of(column, angles[name]) if name in angles else None
            for horizon in horizons:
                target = Target(name, 0, 1, 1, 0, 0, circle=circle)
                if several:
                    target = replace(target, name=f"{name}+{horizon}", source=name, ahead=horizon)
                targets += [replace(target, wave=w) for w in circle.waves] if circle else [target]
        return cls(tuple(targets), metric, max(horizons))

    def relearned(
        self, truth: np.ndarray, present: np.ndarray | None, changes: np.ndarray | None = None
    ) -> Self:
        """`changes` marks the targets that are to be forecast as changes from `present`."""
        targets, changes = [], self.changes if changes is None else changes
        for k, target in enumerate(self.targets):
            known = ~np.isnan(truth[:, k])
            labels = truth[known, k]
            mean, sd = float(labels.mean()), float(labels.std()) or 1.0
            floored = not target.wave and _has_floor(labels)
            target = replace(
                target, mean=mean, sd=sd, scale=sd, change=bool(changes[k]), floored=floored
            )
            aims = target.bent(labels)
            if present is not None and target.change:
                aims = labels - present[known, k]
                target = replace(target, scale=float(np.sqrt(np.mean(aims**2))) or sd)
            elif target.reach:
                target = replace(target, scale=float(aims.std()) or sd)
            low, high = _limits(aims, target.change)
            targets.append(replace(target, low=low, high=high))
        for k in self.cosines:
            targets[k : k + 2] = _with_one_scale(targets[k], targets[k + 1], truth[:, k : k + 2])
        return replace(self, targets=tuple(targets))

    @cached_property
    def limits(self) -> np.ndarray:
        """The targets' `low`, then their `high`."""
        return np.array([(target.low, target.high) for target in self.targets], float).T.copy()

    @cached_property
    def outputs(self) -> Self:
        if not self.cosines:
            return self
        targets = list(self.targets)
        for k, circle in reversed(self.cosines.items()):
            cosine, sine = targets[k], targets.pop(k + 1)
            sd, mean = cosine.sd * circle.per_radian, float(circle.angle(cosine.mean, sine.mean))
            low, high = circle.start, circle.start + circle.period
            targets[k] = replace(cosine, mean=mean, sd=sd, scale=sd, low=low, high=high, wave=None)
        return replace(self, targets=tuple(targets))

    @cached_property
    def output_names(self) -> list[str]:
        return [target.name for target in self.outputs.targets]

    def as_outputs(self, table: np.ndarray) -> np.ndarray:
        if not self.cosines:
            return table
        table = table.copy()
        for k, circle in self.cosines.items():
            table[:, k] = circle.angle(table[:, k], table[:, k + 1])
        return np.delete(table, [k + 1 for k in self.cosines], axis=1)

    def truth(self, labels: Columns) -> np.ndarray:
        for name, texts in labels.labels.items():
            raise InputError(
                f"The target {name!r} holds text such as {''.join(texts[:1])!r}, "
                "but this model predicts numbers, not classes."
            )
        if len(self.targets) == len(labels.names):
            return labels.numbers
        truth = labels.numbers[:, [self.names.index(target.column) for target in self.targets]]
        for k, target in enumerate(self.targets):
            truth[:, k] = target.wave.of(truth[:, k]) if target.wave else truth[:, k]
        return truth

    def aimed(self, truth: np.ndarray, starts: np.ndarray) -> np.ndarray:
        if not self.several_horizons:
            return shift(truth, starts, self.horizon)
        each = zip(truth.T, self.horizons.tolist(), strict=True)
        return np.column_stack([shift(column, starts, horizon) for column, horizon in each])

    def encode(self, truth: np.ndarray, present: np.ndarray | None = None) -> np.ndarray:
        if self._bends:
            truth = np.column_stack(
                [t.bent(own) for t, own in zip(self.targets, truth.T, strict=True)]
            )
        return super().encode(truth, present)

    def decode(self, scores: np.ndarray, present: np.ndarray | None = None) -> np.ndarray:
        predictions = _unscaled(as_argument(scores, float), self.scale, self.centre, self.limits)
        for k in self._bends:
            predictions[:, k] = self.targets[k].unbent(predictions[:, k])
        if present is not None:
            predictions += np.where(self.changes, present, 0)
        if not any(target.floored for target in self.targets):
            return predictions
        # Without the present values, a change has no level to hold up.
        floors = (
            self.floors if present is not None else np.where(self.changes, -np.inf, self.floors)
        )
        return np.maximum(predictions, floors, out=predictions)

    @cached_property
    def floors(self) -> np.ndarray:
        return np.array([target.floor for target in self.targets])

    @cached_property
    def _bends(self) -> list[int]:
        return [k for k, target in enumerate(self.targets) if target.reach]

    @cached_property
    def _circles(self) -> dict[int, Circle]:
        return {k: t.circle for k, t in enumerate(self.targets) if t.circle and not t.wave}

    def residuals(self, truth: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        residuals = predictions - truth
        for k, circle in self._circles.items():
            residuals[:, k] = circle.shortest(residuals[:, k])
        return residuals

    def unwrapped(
        self, truth: np.ndarray, predictions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if not self._circles:
            return truth, predictions
        truth = self.centre + self.residuals(self.centre, truth)
        return truth, np.where(
            np.isnan(truth), predictions, truth + self.residuals(truth, predictions)
        )

    def error(self, truth: np.ndarray, predictions: np.ndarray) -> float:
        if self.cosines:
            return self.outputs.error(self.as_outputs(truth), self.as_outputs(predictions))
        return super().error(*self.unwrapped(truth, predictions))

    def holds(self, truth: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        inside = super().holds(truth, low, high)
        for k, (period, _) in self._circles.items():
            inside[:, k] = (truth[:, k] - low[:, k]) % period <= (high[:, k] - low[:, k]) % period
        return inside

    def score_limits(self, scores: np.ndarray) -> np.ndarray:
        limits = super().score_limits(scores)
        for k, target in enumerate(self.targets):
            if len(known := scores[~np.isnan(scores[:, k]), k]):
                limits[:, k] = _limits(known, target.change)
        return limits


@kernel
def _unscaled(
    scores: np.ndarray, scale: np.ndarray, centre: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    """Held within the limits. NumPy is slow to broadcast over two or three columns."""
    values = np.empty(scores.shape)
    for t in range(len(scores)):
        for k in range(scores.shape[1]):
            value = scores[t, k] * scale[k] + centre[k]
            values[t, k] = min(max(value, limits[0, k]), limits[1, k])
    return values


def _limits(aims: np.ndarray, change: bool) -> tuple[float, float]:
    ends = np.array([aims.min(), aims.max()])
    piled = (aims == ends[:, None]).sum(axis=1) > max(_PILED * len(aims), _PILED_ROWS)
    low, high = (ends + OVERSHOOT * np.ptp(ends) * np.array([-1, 1]) * ~piled).tolist()
    return (min(low, 0.0), max(high, 0.0)) if change else (low, high)


def _has_floor(labels: np.ndarray) -> bool:
    if labels.min() < 0 or len(labels) < _STRETCHES * _RETURNS:
        return False
    lows = np.minimum.reduceat(labels, np.arange(_STRETCHES) * len(labels) // _STRETCHES)
    returns = np.sum(lows <= _NEAR_ZERO * np.ptp(labels)) >= _RETURNS
    return bool(returns or np.sum(labels == 0) > _PILED_ROWS)


def _with_one_scale(cosine: Target, sine: Target, truth: np.ndarray) -> list[Target]:
    """No direction counts for more than another. The SD is that of the angle, in radians."""
    radians = Circle(2 * np.pi)
    turns = radians.shortest(radians.angle(*truth.T) - radians.angle(cosine.mean, sine.mean))
    sd, scale = np.sqrt([np.nanmean(turns**2), np.nanvar(truth, axis=0).mean()]).tolist()
    return [replace(t, sd=sd or 1.0, scale=scale or 1.0, low=-2, high=2) for t in (cosine, sine)]

"""A system's simulation error as a problem of least squares."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewer.linalg.levenberg_marquardt import Prior, descend
from fewer.models.state_space.sensitivities import jacobian
from fewer.models.state_space.series import Series
from fewer.models.state_space.system import System
from fewer.workers import stopping

# The share of the loss that a unit's say of one costs. A move of a unit's own weight costs less,
# and one of a linear weight least, so a curve must earn its place.
_RIDGE, _UNIT_RIDGE, _LINEAR_RIDGE = 2e-3, 6e-4, 2e-4
_PATIENCE, _WORTHWHILE = 6, 0.01  # a fit ends when so many steps gain less than this share
_STALLED = 1e-5  # or when one step gains less than this
_DAMPING = 0.1  # of the loss, at first
_CARRIED = 0.98  # of the last residual. What is left of it keeps the level from wandering off
_GROWTH = 100  # rows. A linear mode that grows e-fold in so many doubles the loss


class _Point(NamedTuple):
    """What the loss at some weights has worked out."""

    weights: np.ndarray
    system: System
    features: np.ndarray
    residuals: np.ndarray
    growth: np.ndarray  # further residuals. To refuse growth would stall every integrator's fit
    by_growth: np.ndarray  # their derivatives by the matrix's weights


class Descent:
    """Its weights are the matrix's, the limits, and what each of the recordings' `groups` adds to
    its first state. Without groups, the starts are forgotten before the first label.

    It counts its work in units that take about a nanosecond.
    """

    def __init__(
        self,
        system: System,
        series: Series,
        groups: np.ndarray | None = None,
        only_starts: bool = False,
        changes: bool = False,
    ) -> None:
        self._system, self._series, self._only_starts = system, series, only_starts
        self._free, self._learns_starts = system.free & (not only_starts), groups is not None
        self._groups = np.zeros(len(series.firsts), int) if groups is None else groups
        self._count, scores = int(self._free.sum()), len(system.readout)
        self._shared = self._count + 2 * system.states  # the weights that all groups have
        recordings = series.recordings[series.rows]
        self._ends = scores * np.cumsum(np.bincount(self._groups[recordings]))
        self._carried = (
            np.repeat(_CARRIED * (np.diff(recordings) == 0), scores) if changes else None
        )
        self._work = 0.0

    def run(self, work: float) -> System:
        """Until the gains are slight or the `work` is done. The first state is the groups' mean."""
        system, gains = self._system, list[float]()
        offsets = np.zeros(len(self._ends) * system.states)
        start = np.r_[system.matrix[self._free], system.limits.ravel(), offsets]
        (scale, prior), damping = self._scale_and_prior(start), _DAMPING * self._loss(start)
        for step in descend(
            start,
            self._loss,
            self._sums,
            prior,
            scale=scale,
            damping=damping,
            old_slope=self._slope,
        ):
            stopping.check()
            gains.append(step.gain)
            if self._work > work or sum(gains[-_PATIENCE:]) < _WORTHWHILE or step.gain < _STALLED:
                break
        system, offsets = self._unpacked(step.weights)
        first = system.first.copy()
        first[:, 0] += offsets.mean(axis=0)
        return replace(system, first=first)

    def _scale_and_prior(self, start: np.ndarray) -> tuple[np.ndarray, Prior]:
        """A slow state's weights are small, and must move in steps as small."""
        system, series = self._system, self._series
        changes = series.features(system)[series.few_rows] @ system.matrix[system.changes].T
        scale, ridge = np.ones(system.matrix.shape), np.full(system.matrix.shape, _RIDGE)
        scale[system.changes] = changes.std(axis=0).clip(1e-4, 1)[:, None]
        ridge[:, : system.seen], ridge[: system.units] = _LINEAR_RIDGE, _UNIT_RIDGE
        centre = system.matrix.copy()
        centre[system.units :, system.seen :] = 0
        rest = np.ones(len(start) - self._count)
        scales = np.r_[scale[self._free], rest]
        ridges = np.r_[ridge[self._free], rest * _RIDGE / len(self._ends)] / scales**2
        # Where no label tells a first state, it falls back on the states' mean.
        typical = np.tile(-system.first[:, 0] * self._learns_starts, len(self._ends))
        centres = np.r_[centre[self._free], system.limits.ravel(), typical]
        return scales, Prior(ridges, centres, relative=True)

    def _unpacked(self, weights: np.ndarray) -> tuple[System, np.ndarray]:
        matrix, states = self._system.matrix.copy(), self._system.states
        matrix[self._free] = weights[: self._count]
        limits = weights[self._count : self._shared].reshape(2, states)
        offsets = weights[self._shared :].reshape(-1, states)[self._groups]
        return replace(self._system, matrix=matrix, limits=limits), offsets

    def _loss(self, weights: np.ndarray) -> float:
        series, (system, offsets) = self._series, self._unpacked(weights)
        self._work += 2e5 + len(weights) ** 3 / 40
        if not (np.isfinite(weights).all() and (system.limits[0] < system.limits[1]).all()):
            return np.inf
        self._work += len(series.starts) * (40 + 4 * system.matrix.shape[1])
        features = system.features(series.of(system.inputs), series.starts, offsets)
        residuals = series.truth - (features @ system.readout.T)[series.rows]
        residuals = self._counted(residuals.reshape(-1, 1))[:, 0]
        error, (growth, slopes) = np.mean(residuals**2), system.growing_modes()
        growth, slopes = (_GROWTH * np.sqrt(error) * each for each in (growth, slopes))
        self._last = _Point(weights, system, features, residuals, -growth, slopes[:, self._free])
        return float(error + growth @ growth)

    def _counted(self, table: np.ndarray) -> np.ndarray:
        """The rows themselves, or their changes."""
        if self._carried is not None:
            scores = len(self._system.readout)
            table[scores:] -= self._carried[:, None] * table[:-scores]
        return table

    def _sums(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A group's first state shows only in its own rows, so their products are taken apart."""
        series, shared, point = self._series, self._shared, self._last
        table = jacobian(point.system, self._free, point.features, series.starts, series.rows)
        table, count, states = self._counted(table), table.shape[1], point.system.states
        self._work += 3e5 + len(series.starts) * (40 + count * (1 + states**2 / 24))
        self._work += table.size * (2 + count / 32)
        if not self._learns_starts:
            table[:, shared:] = 0
        if self._only_starts:
            table[:, :shared] = 0
        self._linearised, self._tables = point, np.split(table, self._ends[:-1])
        gram = np.zeros((len(weights), len(weights)))
        for group, rows in enumerate(self._tables):
            own = slice(shared + group * states, shared + (group + 1) * states)
            products = rows.T @ rows / len(table)
            gram[:shared, :shared] += products[:shared, :shared]
            gram[own, own] = products[shared:, shared:]
            gram[own, :shared] = products[shared:, :shared]
            gram[:shared, own] = products[:shared, shared:]
        gram[: self._count, : self._count] += point.by_growth.T @ point.by_growth
        return gram, self._slope()

    def _slope(self) -> np.ndarray:
        residuals, point, shared = self._last.residuals, self._linearised, self._shared
        pairs = zip(self._tables, np.split(residuals, self._ends[:-1]), strict=True)
        sums = np.array([own @ rows for rows, own in pairs]) / len(residuals)
        self._work += len(residuals) * shared / 2
        slope = np.r_[sums[:, :shared].sum(axis=0), sums[:, shared:].ravel()]
        moved = (self._last.weights - point.weights)[: self._count]
        slope[: self._count] += (point.growth - point.by_growth @ moved) @ point.by_growth
        return slope

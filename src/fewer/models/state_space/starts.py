"""Systems to begin a fit from, and the inputs that they get."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewer.jit import as_argument, kernel
from fewer.models.state_space.efforts import MOST_INPUTS
from fewer.models.state_space.fitting import regression, standardised
from fewer.models.state_space.series import Series
from fewer.models.state_space.system import System

_SCREENED = 512  # labels
_LAGS = np.r_[0, np.exp(-(2.0 ** -np.arange(12))), 1]  # from a delay of a row to an integrator
_PACES = 2 * np.pi / 2 ** np.r_[np.arange(1.5, 6, 0.5), 6, 7, 8]  # periods of 3 to 256 rows
_POLES = np.r_[_LAGS, np.exp(np.outer([1j - 0.08, 1j - 0.5], _PACES)).ravel()]
_PICKS = 12
_DRAWS = 8
_MOST_ALIKE = 0.75  # a linear fit always leaves some of a curve, and that is no noise
_TWINS = 0.8  # the correlation from which a linear fit may take one source for another
_MORE_UNITS = 4


class Mode(NamedTuple):
    source: int
    pole: complex
    rectified: bool = False  # whether the source's size drives it, whatever its sign
    left: float = np.inf  # the mean squared change that it and those before it leave
    gain: float = 0.0  # as a chi-square, on the labels that are about independent


class Starts:
    """Every source and its size go through a bank of lags, resonances and an integrator.

    A stepwise regression on their changes from label to label then finds the modes that matter.
    On the levels, any slow filter would match a target that wanders.
    """

    def __init__(self, series: Series) -> None:
        self._few, self._rows = series.thinned(_SCREENED), series.spread_rows(_SCREENED)

    @cached_property
    def modes(self) -> list[Mode]:
        few, sources = self._few, self._few.readings.shape[1]
        drives = np.hstack([few.readings, np.abs(few.readings) - np.abs(few.readings).mean(axis=0)])
        bank = _changes(few, _filtered(few, drives, _POLES)).reshape(len(few.rows) - 1, -1)
        left = _changes(few, few.truth).astype(np.float32)
        sizes = np.einsum("ij,ij->j", bank, bank)
        floor, modes = 1e-4 * sizes + 1e-12, []
        basis = np.zeros((0, len(bank)), np.float32)

        def take_out(column: np.ndarray) -> None:
            nonlocal basis, left, sizes
            column = column - (basis @ column) @ basis
            if (size := np.linalg.norm(column)) > 1e-6:
                basis = np.vstack([basis, unit := column / size])
                left, sizes = left - np.outer(unit, unit @ left), sizes - (unit @ bank) ** 2

        for _ in range(min(_PICKS, len(bank) // 12)):
            gains = np.sum((left.T @ bank) ** 2, axis=0) / np.maximum(sizes, floor)
            best, before = int(gains.argmax()), np.sum(left**2) + 1e-12
            drive, _, pole = np.unravel_index(best, (2 * sources, 2, len(_POLES)))
            for part in range(2):
                take_out(bank[:, (2 * drive + part) * len(_POLES) + pole])
            after = float(np.sum(left**2)) + 1e-12
            alike = np.clip(np.sum(left[1:] * left[:-1]) / after, 0, _MOST_ALIKE)
            gain = float(np.log(before / after) * len(left) * (1 - alike) / (1 + alike))
            modes.append(
                Mode(
                    int(drive) % sources,
                    complex(_POLES[pole]),
                    bool(drive >= sources),
                    after / left.size,
                    gain,
                )
            )
        return modes

    @property
    def plain_modes(self) -> list[Mode]:
        """Those that gain twice what the best of so many would by luck."""
        luck = 4 * np.log(4 * self._few.readings.shape[1] * len(_POLES))
        return [mode for mode in self.modes if mode.gain > luck]

    def beside(self, residuals: np.ndarray) -> float:
        """The error that the plain modes leave in the changes, over that of another model."""
        theirs = np.mean(_changes(self._few, np.nan_to_num(residuals[self._rows])) ** 2)
        return float(
            np.sqrt(
                min((mode.left for mode in self.plain_modes), default=np.inf) / (theirs + 1e-300)
            )
        )

    def inputs(self, doubtful: bool, twins: bool) -> tuple[int, ...]:
        """The sources of the plain modes, which their `twins` may follow. So may the `doubtful`
        ones, since a source may only act together with another."""
        sources = self._few.readings.shape[1]
        ranked = list(dict.fromkeys(mode.source for mode in [*self.modes[:1], *self.plain_modes]))
        alike = self._few.likeness(ranked).max(axis=0, initial=0)
        ranked += [
            k for k in np.argsort(-alike)[: 2 * len(ranked)].tolist() if twins and alike[k] > _TWINS
        ]
        if doubtful or not ranked:
            ranked += [*(mode.source for mode in self.modes), *range(sources)]
        return tuple(sorted(list(dict.fromkeys(ranked))[:MOST_INPUTS]))

    def modal(self, inputs: tuple[int, ...], states: int, units: int = 0) -> System:
        """The best modes side by side, with up to so many units for those that are rectified."""
        chosen: list[Mode] = []
        for mode in [*self.modes, *(Mode(inputs[0], pole) for pole in _LAGS)]:
            possible = not mode.rectified or (units >= 2 and mode in self.plain_modes)
            if possible and mode.source in inputs and _order([*chosen, mode]) <= states:
                chosen.append(mode)
                units -= 2 * mode.rectified
        return self._with_readout(self._side_by_side(inputs, chosen))

    def _side_by_side(self, inputs: tuple[int, ...], modes: list[Mode]) -> System:
        moves, drives = np.zeros((_order(modes),) * 2), list[np.ndarray]()
        for source, pole, *_ in modes:
            order = 1 + bool(pole.imag)
            first, block = sum(map(len, drives)), [[pole.real, -pole.imag], [pole.imag, pole.real]]
            moves[first : first + order, first : first + order] = np.array(block)[:order, :order]
            drives.append(np.outer([max(1 - abs(pole), 1e-3), 0][:order], np.equal(inputs, source)))
        scores = self._few.truth.shape[1]
        system = System.linear(inputs, moves, np.vstack(drives), scores)
        for k, mode in enumerate(modes):
            if mode.rectified:
                system = self._rectified(system, _order(modes[:k]), mode.source)
        return system

    def _rectified(self, system: System, state: int, source: int) -> System:
        """In place of the source, two mirrored units on it drive the state."""
        column = system.u.start + system.inputs.index(source)
        inward = np.zeros((2, system.seen))
        inward[:, 0], inward[:, column] = 0.6, [0.4, -0.4]
        system = system.with_units(inward)
        row, units = system.matrix[system.changes.start + state], self._few.features(system)[:, -2:]
        row[-2:], row[column] = -3 * row[column], 0
        row[0] = -units.mean(axis=0) @ row[-2:]
        return system

    def chain(self, inputs: tuple[int, ...]) -> System:
        """Two lags in a row, as of two tanks, or of a speed and a position. Its states mean
        something by themselves, so friction or an overflow acts on just one of them."""
        few, poles = self._few, _LAGS[1:]
        truth = few.truth - few.truth.mean(axis=0)
        truth = truth @ np.linalg.svd(truth, full_matrices=False)[2][0]
        # Two lags in a row are the difference of two side by side.
        nearby = 1 - 0.8 * (1 - poles)
        ones = np.ones((len(few.starts), 1))
        bank = _filtered(few, np.hstack([few.of(inputs), ones]), np.r_[poles, nearby])[:, :, 0]

        def tried(pair: tuple[int, int]) -> tuple[float, tuple[int, int], np.ndarray]:
            table = (bank[:, :, len(poles) + pair[1]] - bank[:, :, pair[0]]).astype(float)
            table -= table.mean(axis=0)
            weights = regression(table, truth)
            return float(np.sum((truth - table @ weights) ** 2)), pair, weights

        pairs = [(a, b) for a in range(len(poles) - 1) for b in range(a, len(poles))]
        _, (a, b), weights = min(map(tried, pairs), key=lambda found: found[0])
        paces = np.maximum(1 - np.array([poles[a], nearby[b]]), 1e-3)
        weights = paces[0] * weights / (np.linalg.norm(weights) + 1e-300)
        A, B = np.array([[poles[a], 0], [paces[1], nearby[b]]]), np.outer([1, 0], weights[:-1])
        system = System.linear(inputs, A, B, few.truth.shape[1])
        system.matrix[0, 0] = weights[-1]
        return self._with_readout(system, columns=[0, 2])

    def drawn(
        self, inputs: tuple[int, ...], states: int, units: int, random: np.random.Generator
    ) -> System:
        """The best of a few random systems, for where a rectifier hides every linear relation."""

        def draws() -> Iterator[tuple[float, System]]:
            for _ in range(_DRAWS):
                modes: list[Mode] = []
                while _order(modes) < states:
                    poles = _LAGS[:8] if _order(modes) == states - 1 else _POLES[len(_LAGS) :]
                    modes.append(Mode(random.choice(inputs), complex(random.choice(poles))))
                system = standardised(self._side_by_side(inputs, modes), self._few)[0]
                system = self._with_readout(widened(system, units, random), ridge=1e-2)
                yield self._few.error(system), system

        return min(draws(), key=lambda drawn: drawn[0])[1]

    def _with_readout(
        self, system: System, columns: list[int] | slice = slice(None), ridge: float = 1e-4
    ) -> System:
        system, features = standardised(system, self._few)
        readout = np.zeros(system.readout.shape)
        readout[:, columns] = regression(
            features[self._few.rows][:, columns], self._few.truth, ridge
        ).T
        return system.with_readout(readout)


def _order(modes: list[Mode]) -> int:
    return sum(1 + bool(mode.pole.imag) for mode in modes)


def widened(system: System, units: int, random: np.random.Generator) -> System:
    """With further units. Half of them see one state or input each, and the others a mix."""
    count = system.states if system.affine else system.seen - 1
    inward = random.normal(size=(units, count)) * (random.random((units, count)) < 3 / count)
    for j, own in enumerate(np.resize(random.permutation(count), units)):
        if j % 2 == 0 or not inward[j].any():
            inward[j] = np.eye(count)[own]
    inward *= 0.35 / np.linalg.norm(inward, axis=1, keepdims=True)
    return system.with_units(np.column_stack([random.uniform(-0.6, 0.6, units), inward]))


def with_stops(system: System, series: Series) -> System:
    """With limits that its states just reach, and which a fit can therefore move."""
    states = series.features(system)[series.rows, system.x]
    limits = np.quantile(states, [0.01, 0.97], axis=0) + np.array([[-1e-6], [1e-6]])
    return replace(system, limits=limits)


def _changes(series: Series, values: np.ndarray) -> np.ndarray:
    changes = np.diff(values, axis=0)
    changes[np.diff(series.recordings[series.rows]) > 0] = 0
    return changes - changes.mean(axis=0)


def _filtered(series: Series, drives: np.ndarray, poles: np.ndarray) -> np.ndarray:
    """By labelled row, drive, part and pole. The parts are the real and the imaginary one, or
    for a real pole, its state before and after that row's reading."""
    parts = as_argument(np.array([poles.real, poles.imag]), np.float32)
    return _filter(as_argument(drives.T, np.float32), series.starts, series.rows, parts)


@kernel
def _filter(
    drives: np.ndarray, starts: np.ndarray, rows: np.ndarray, poles: np.ndarray
) -> np.ndarray:
    count = poles.shape[1]
    out = np.empty((len(rows), len(drives), 2, count), np.float32)
    real, imaginary = np.zeros(count, np.float32), np.zeros(count, np.float32)
    for i in range(len(drives)):
        done = 0
        for t in range(rows[-1] + 1):
            if starts[t]:
                real[:], imaginary[:] = 0, 0
            drive = drives[i, t] + np.float32(1e-12)  # or a rest would end in slow subnormal floats
            if t == rows[done]:
                for p in range(count):
                    other = imaginary[p] if poles[1, p] else poles[0, p] * real[p] + drive
                    out[done, i, 0, p], out[done, i, 1, p] = real[p], other
                done += 1
            for p in range(count):
                a, b = real[p], imaginary[p]
                real[p] = poles[0, p] * a - poles[1, p] * b + drive
                imaginary[p] = poles[1, p] * a + poles[0, p] * b
    return out


def grown(
    system: System, series: Series, states: int, units: int, random: np.random.Generator
) -> System:
    """With the sources that show in its residuals, a state for the plainest mode there, and more
    units. Most of those refine the curves that have the most say."""
    modes = Starts(replace(series, truth=series.residuals(system))).plain_modes
    inputs = tuple(dict.fromkeys([*system.inputs, *(mode.source for mode in modes)]))[:MOST_INPUTS]
    system = system.rewired(inputs, np.eye(len(system.inputs), 1 + len(inputs), 1))
    if modes and modes[0].source in inputs and system.states < states:
        drive = np.zeros(system.matrix.shape[1])
        drive[system.u] = np.equal(inputs, modes[0].source)
        system = system.with_state(drive, float(np.clip(abs(1 - modes[0].pole), 1e-3, 1)))
    system, features = standardised(system, series)
    features = features[series.few_rows]
    room, seen = max(min(_MORE_UNITS, units - system.units), 0), system.seen
    say = np.abs(system.matrix[system.units :, seen:]).sum(axis=0) * features[:, seen:].std(axis=0)
    inward = 1.5 * system.matrix[np.argsort(-say)[: max(room - 1, 0)], :seen]
    drives = features[:, :seen] @ inward.T
    inward[:, 0] += random.uniform(-2, 2, len(inward)) * drives.std(axis=0) - drives.mean(axis=0)
    return widened(system.with_units(inward), room - len(inward), random)

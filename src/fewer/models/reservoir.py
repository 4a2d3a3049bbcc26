"""A leaky echo state network with a ridge readout."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

from fewer.data.dataset import Dataset
from fewer.data.folds import Plan
from fewer.errors import InputError
from fewer.models.base import Model
from fewer.predictor.network import DIAGONALS, Network, dense
from fewer.training.moments import RIDGES, Sheet, ridge_fits, settings_near, variances
from fewer.training.problem import Family, Fit, Problem, Recipe, Spread

UNITS = (100,)
LEAKS = (0.1, 0.5, "mixed")
INPUT_SCALES = (0.15, 0.5)
TABULAR_INPUT_SCALES = (0.3, 1.0, 2.0)
_BIAS = 0.5
_SLOWEST_LEAK = 0.02
_FLOAT32_RIDGE = 3e-6  # below this share of the states' sum of squares, rounding would show


@dataclass(eq=False, repr=False)
class Reservoir(Model):
    name = "reservoir"

    units: int | Sequence[int] | None = None
    leak: float | str | Sequence[float | str] | None = None
    input_scale: float | Sequence[float] | None = None
    ridge: float | Sequence[float] | None = None
    spectral_radius: float = 0.7
    networks: int = 1
    ranking: str = "occlusion"
    tabular: bool = False
    random_state: int | None = None

    @property
    def abilities(self) -> frozenset[str]:
        if self.ranking not in ("occlusion", "esnigma"):
            raise InputError(f"ranking must be 'occlusion' or 'esnigma', not {self.ranking!r}.")
        return frozenset({"esnigma", f"ranks by {self.ranking}"})

    def prepare(
        self, problem: Problem, channels: list[int], seed: int, spread: Spread
    ) -> list[Family]:
        tabular = problem.data.tabular
        sizes = _options("units", self.units, UNITS, lambda n: n >= 1 and n == int(n))
        leaks = _options("leak", self.leak, LEAKS, lambda a: a == "mixed" or 0 < a <= 1)
        default_scales = TABULAR_INPUT_SCALES if tabular else INPUT_SCALES
        scales = _options("input_scale", self.input_scale, default_scales, lambda s: s > 0)
        ridges = sorted(_options("ridge", self.ridge, (), lambda ridge: ridge >= 0))
        _options("spectral_radius", self.spectral_radius, (), lambda radius: 0 <= radius < 1)
        _options("networks", self.networks, (), lambda n: n >= 1 and n == int(n))
        seed = seed if self.random_state is None else self.random_state
        radius, width = 0 if tabular else self.spectral_radius, len(problem.data.channels)

        def learner(number: int, units: int, leak: float | str, scale: float) -> NetworkLearner:
            draw = _draw(seed, number, int(units), width)
            leaks = draw.leaks if leak == "mixed" else np.full(int(units), leak)
            return NetworkLearner(draw, leaks, scale, radius, np.array(ridges, float))

        grid = product(sizes, [1.0] if tabular else leaks, scales)
        return [[[learner(n, *settings) for n in range(self.networks)] for settings in grid]]

    def smaller(self) -> Iterator[Recipe]:
        units = int(np.max(UNITS if self.units is None else self.units))
        while (units := units // 2) >= 6:
            yield replace(self, units=units)


def _options(name: str, given: Any, default: tuple[Any, ...], valid: Any) -> tuple[Any, ...]:
    if given is None:
        return default
    options = tuple(given) if isinstance(given, list | tuple | np.ndarray) else (given,)
    try:
        if options and all(map(valid, options)):
            return options
    except TypeError:
        pass
    raise InputError(f"{given!r} is not a valid {name}. See help(fewer.Reservoir).")


@dataclass(frozen=True, eq=False)
class Draw:
    """A network's random numbers. Input weights are drawn once, for every channel."""

    input_weights: np.ndarray
    shifts: np.ndarray
    diagonals: np.ndarray  # with spectral radius 1
    bias: np.ndarray
    leaks: np.ndarray


@lru_cache(maxsize=32)
def _draw(seed: int, number: int, units: int, channels: int) -> Draw:
    random = np.random.default_rng([seed, number, units])
    shifts = random.permutation(np.arange(min(1, units - 1), units))[:DIAGONALS]
    diagonals = random.uniform(-1, 1, (len(shifts), units))
    diagonals /= np.abs(np.linalg.eigvals(dense(shifts, diagonals))).max()
    bias = random.uniform(-_BIAS, _BIAS, units)
    leaks = _SLOWEST_LEAK ** random.uniform(size=units)
    weights = random.integers(-127, 128, (channels, units)).astype(np.int8)
    return Draw(weights, shifts, diagonals, bias, leaks)


@dataclass(frozen=True, eq=False)
class NetworkLearner:
    draw: Draw
    leaks: np.ndarray
    input_scale: float
    radius: float
    ridges: np.ndarray  # the user's; empty to choose among `RIDGES`

    def network(self, data: Dataset, channels: list[int]) -> Network:
        remembers = slice(None if self.radius or not data.tabular else 0)
        return Network(
            channels=tuple(data.channels[i] for i in channels),
            input_weights=self.draw.input_weights[channels],
            gain=self.input_scale / 127 * (3 / len(channels)) ** 0.5,
            shifts=self.draw.shifts[remembers],
            diagonals=(self.radius * self.draw.diagonals[remembers]).astype(np.float32),
            bias=self.draw.bias.astype(np.float32),
            leak=self.leaks.astype(np.float32),
        )

    def borrowing(self, lenders: dict[int, int]) -> "NetworkLearner":
        weights = self.draw.input_weights.copy()
        weights[list(lenders)] = weights[list(lenders.values())]
        return replace(self, draw=replace(self.draw, input_weights=weights))

    def fit(self, problem: Problem, plan: Plan, channels: list[int], near: int | None) -> Fit:
        network = self.network(problem.data, channels)
        sheet = Sheet(problem, network)
        moments = sheet.moments()
        variance = max(variances(moments, network.units).mean(), 1e-12)
        given = len(self.ridges) > 0
        ridges = self.ridges if given else RIDGES * variance
        tried = settings_near(len(ridges), near)
        ridges = ridges[tried]
        squares = variance * moments[:, network.units, network.units].sum()
        if given and ridges[0] < _FLOAT32_RIDGE * squares:
            moments, ridges = sheet.moments(double=True), np.maximum(ridges, 1e-12 * squares)
        penalties = np.repeat(ridges[:, None], network.units, axis=1)
        weights, best = ridge_fits(moments, plan, penalties, per_row=not given)
        return sheet.fit(plan, weights, tried[best])

"""A leaky echo state network with a ridge readout."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

from fewer.data.folds import Plan
from fewer.data.sources import Source
from fewer.errors import InputError
from fewer.predictor.network import DIAGONALS, Network, dense
from fewer.predictor.parts import NetworkReadout
from fewer.terms import Program
from fewer.training.model import Abilities, Fit, Lenders, Member, Model
from fewer.training.problem import Problem, Spread
from fewer.training.ridge import RIDGES, ridge_fits, settings_near
from fewer.training.sums import Features, variances

UNITS = (100,)
LEAKS = (0.1, 0.5, "mixed")
INPUT_SCALES = (0.15, 0.5)
TABULAR_INPUT_SCALES = (0.3, 1.0, 2.0)
_BIAS = 0.5
# It takes at least so many links to go round the ring of units. Then a chip can settle a network in
# a few sweeps, and step it in place. On the public tasks, longer links gain nothing.
_HOPS = 12
_SLOWEST_LEAK = 0.02
_FLOAT32_RIDGE = 3e-6  # below this share of the states' sum of squares, rounding would show


@dataclass(eq=False, repr=False)
class Reservoir(Model):
    kind = "reservoir"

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
    def abilities(self) -> Abilities:
        if self.ranking not in ("occlusion", "esnigma"):
            raise InputError(f"ranking must be 'occlusion' or 'esnigma', not {self.ranking!r}.")
        return Abilities(esnigma=True, ranks_by_esnigma=self.ranking == "esnigma")

    def prepare(
        self, problem: Problem, sources: list[Source], spread: Spread
    ) -> list[list[Member]]:
        tabular = problem.data.tabular
        sizes = _options("units", self.units, UNITS, lambda n: n >= 1 and n == int(n))
        leaks = _options("leak", self.leak, LEAKS, lambda a: a == "mixed" or 0 < a <= 1)
        default_scales = TABULAR_INPUT_SCALES if tabular else INPUT_SCALES
        scales = _options("input_scale", self.input_scale, default_scales, lambda s: s > 0)
        ridges = sorted(_options("ridge", self.ridge, (), lambda ridge: ridge >= 0))
        _options("spectral_radius", self.spectral_radius, (), lambda radius: 0 <= radius < 1)
        _options("networks", self.networks, (), lambda n: n >= 1 and n == int(n))
        seed = problem.seed if self.random_state is None else self.random_state
        radius, width = 0 if tabular else self.spectral_radius, len(problem.data.channels)

        def member(units: int, leak: float | str, scale: float) -> Member:
            draws = [_draw(seed, n, int(units), width) for n in range(self.networks)]
            if leak != "mixed":
                draws = [replace(draw, leaks=np.full(int(units), leak)) for draw in draws]
            return NetworkMember(sources, draws, scale, radius, np.array(ridges, float))

        return [
            [member(*settings) for settings in product(sizes, [1.0] if tabular else leaks, scales)]
        ]

    def smaller(self) -> Iterator[Model]:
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
    longest = min(max(units // _HOPS, DIAGONALS), units - 1)
    shifts = random.permutation(np.arange(min(1, longest), longest + 1))[:DIAGONALS]
    diagonals = random.uniform(-1, 1, (len(shifts), units))
    diagonals /= np.abs(np.linalg.eigvals(dense(shifts, diagonals))).max()
    bias = random.uniform(-_BIAS, _BIAS, units)
    leaks = _SLOWEST_LEAK ** random.uniform(size=units)
    weights = random.integers(-127, 128, (channels, units)).astype(np.int8)
    return Draw(weights, shifts, diagonals, bias, leaks)


@dataclass(frozen=True, eq=False)
class NetworkMember(Member):
    """The mean of one network for each draw, each with its own readout."""

    sources: list[Source]
    draws: list[Draw]
    input_scale: float
    radius: float
    ridges: np.ndarray  # the user's; empty to choose among `RIDGES`

    def for_tuning(self) -> Member:
        return replace(self, draws=self.draws[:1]) if len(self.draws) > 1 else self

    def borrowing(self, lenders: Lenders) -> Member:
        draws = []
        for draw in self.draws:
            weights = draw.input_weights.copy()
            weights[list(lenders)] = weights[list(lenders.values())]
            draws.append(replace(draw, input_weights=weights))
        return replace(self, draws=draws)

    def fit(self, problem: Problem, plan: Plan, channels: list[int], near: int | None) -> Fit:
        wanted = set(channels)
        sources = [source for source in self.sources if source.position in wanted]
        program = Program([source.term for source in sources])
        networks = [self._network(draw, sources, problem.data.tabular) for draw in self.draws]
        fits = [self._fit(problem, plan, program, network, near) for network in networks]
        if len(fits) == 1:
            return fits[0]
        parts = [(1 / len(fits), part) for fit in fits for _, part in fit.parts]
        return Fit(parts, np.mean([fit.scores for fit in fits], axis=0), fits[0].setting)

    def _network(self, draw: Draw, sources: list[Source], tabular: bool) -> Network:
        remembers = slice(None if self.radius or not tabular else 0)
        weights = draw.input_weights[[source.position for source in sources]]
        for own, source in zip(weights, sources, strict=True):
            if turn := source.summary.number if source.summary else source.delay:
                # A channel's other sources drive the units with its weights in another order.
                np.random.default_rng(turn).shuffle(own)
        return Network(
            centre=np.array([source.channel.mean for source in sources]),
            spread=np.array([source.sd for source in sources]),
            input_weights=weights,
            gain=self.input_scale / 127 * (3 / len(sources)) ** 0.5,
            shifts=draw.shifts[remembers],
            diagonals=(self.radius * draw.diagonals[remembers]).astype(np.float32),
            bias=draw.bias.astype(np.float32),
            leak=draw.leaks.astype(np.float32),
        )

    def _fit(
        self, problem: Problem, plan: Plan, program: Program, network: Network, near: int | None
    ) -> Fit:
        features = Features(problem, program, network)
        moments = features.moments()
        variance = max(variances(moments, network.units).mean(), 1e-12)
        given = len(self.ridges) > 0
        ridges = self.ridges if given else RIDGES * variance
        tried = settings_near(len(ridges), near, plan)
        ridges = ridges[tried]
        squares = variance * moments[:, network.units, network.units].sum()
        if given and ridges[0] < _FLOAT32_RIDGE * squares:
            moments, ridges = features.moments(double=True), np.maximum(ridges, 1e-12 * squares)
        penalties = np.repeat(ridges[:, None], network.units, axis=1)
        weights, best = ridge_fits(moments, plan, penalties, per_row=not given)
        part = NetworkReadout(program, *features.readout(weights), network)
        return Fit([(1.0, part)], features.left_out(plan, weights), tried[best])

"""The default model: reservoirs, linear filters and a dictionary, each best on some data."""

from collections.abc import Iterator
from dataclasses import dataclass

from fewer.errors import InputError
from fewer.models.base import Model
from fewer.models.dictionary import Dictionary
from fewer.models.dictionary.learner import TermLearner
from fewer.models.dictionary.pool import make_pool
from fewer.models.filters import FilterLearner
from fewer.models.linear import Linear
from fewer.models.reservoir import Reservoir
from fewer.training.problem import Family, Problem, Recipe, Spread


@dataclass(eq=False, repr=False)
class Blend(Model):
    name = "blend"

    networks: int = 2
    units: int = 128
    terms: int = 16
    filters: int = 11
    tabular: bool = False

    def prepare(
        self, problem: Problem, channels: list[int], seed: int, spread: Spread
    ) -> list[Family]:
        if self.terms < 0 or self.filters < 1:
            raise InputError("A blend needs 0 or more terms, and 1 or more filters.")
        families: list[Family] = [
            [[FilterLearner.prepare(problem, channels, self.filters, spread)]]
        ]
        if self.terms:
            pool = make_pool(problem, channels, spread, rich=False)
            families.append([[TermLearner(pool, "forward", self.terms, sparing=False)]])
        if self.networks:
            reservoir = Reservoir(units=self.units, networks=self.networks)
            families += reservoir.prepare(problem, channels, seed, spread)
        return families

    def smaller(self) -> Iterator[Recipe]:
        for sizes in (2, 64, 12, 6), (1, 48, 8, 4), (1, 16, 0, 3), (0, 16, 0, 3):
            own = self.networks, self.units, self.terms, self.filters
            networks, units, terms, filters = map(min, sizes, own)
            yield Blend(networks, units, terms, filters)
        yield from (Dictionary(max_terms=4), Linear())

"""The default model: reservoirs, linear filters and a dictionary, each best on some data."""

from collections.abc import Iterator
from dataclasses import dataclass

from fewer.data.sources import Source
from fewer.errors import InputError
from fewer.models.dictionary import Dictionary
from fewer.models.dictionary.member import TermMember
from fewer.models.dictionary.pool import make_pool
from fewer.models.filters import FilterMember
from fewer.models.linear import Linear
from fewer.models.reservoir import Reservoir
from fewer.training.model import Member, Model
from fewer.training.problem import Problem, Spread


@dataclass(eq=False, repr=False)
class Blend(Model):
    kind = "blend"

    networks: int = 2
    units: int = 128
    terms: int = 16
    filters: int = 11
    tabular: bool = False

    def prepare(
        self, problem: Problem, sources: list[Source], spread: Spread
    ) -> list[list[Member]]:
        if self.terms < 0 or self.filters < 1:
            raise InputError("A blend needs 0 or more terms, and 1 or more filters.")
        places: list[list[Member]] = [
            [FilterMember.prepare(problem, sources, self.filters, spread)]
        ]
        if self.terms:
            pool = make_pool(problem, sources, spread, rich=False)
            places.append([TermMember(pool, "forward", self.terms, sparing=False)])
        if self.networks:
            reservoir = Reservoir(units=self.units, networks=self.networks)
            places += reservoir.prepare(problem, sources, spread)
        return places

    def smaller(self) -> Iterator[Model]:
        for sizes in (2, 64, 12, 6), (1, 48, 8, 4), (1, 16, 0, 3), (0, 16, 0, 3):
            own = self.networks, self.units, self.terms, self.filters
            networks, units, terms, filters = map(min, sizes, own)
            yield Blend(networks, units, terms, filters)
        yield from (Dictionary(max_terms=4), Linear())

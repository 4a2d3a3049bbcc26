"""The default model: five kinds of member, each best on some data."""

from collections.abc import Iterator
from dataclasses import dataclass

from fewer.data.sources import Source
from fewer.errors import InputError
from fewer.models.dictionary import Dictionary
from fewer.models.dictionary.member import TermMember
from fewer.models.dictionary.pool import make_pool
from fewer.models.filters import Filters
from fewer.models.layer import LayerMember
from fewer.models.linear import Linear
from fewer.models.reservoir import Reservoir
from fewer.models.trees.member import Effort, TreeMember
from fewer.training.model import Member, Model
from fewer.training.problem import Problem, Spread

_SCOUT_TREES, _SCOUT_UNITS = 40, 64


@dataclass(eq=False, repr=False)
class Blend(Model):
    kind = "blend"

    networks: int = 1
    units: int = 96
    terms: int = 16
    filters: int = 11
    tabular: bool = False
    trees: int = 160
    hidden: int = 40

    @property
    def scout(self) -> Model:
        """Fewer trees and units. The layers are left out: what they see, a reservoir sees too."""
        if not self.hidden and self.trees <= _SCOUT_TREES:
            return self
        networks = min(self.networks + self.hidden, 1)
        units, trees = min(self.units, _SCOUT_UNITS), min(self.trees, _SCOUT_TREES)
        return Blend(networks, units, self.terms, self.filters, self.tabular, trees, hidden=0)

    def prepare(
        self, problem: Problem, sources: list[Source], spread: Spread
    ) -> list[list[Member]]:
        if min(self.terms, self.trees, self.hidden) < 0 or self.filters < 1:
            raise InputError(
                "A blend needs 0 or more terms, trees and hidden units, and 1 or more filters."
            )
        places = Filters(self.filters).prepare(problem, sources, spread)
        if self.terms:
            pool = make_pool(problem, sources, spread, rich=False)
            places.append([TermMember(pool, "forward", self.terms, sparing=False)])
        if self.networks:
            reservoir = Reservoir(units=self.units, networks=self.networks)
            places += reservoir.prepare(problem, sources, spread)
        if self.trees:
            places.append(spread(TreeMember.prepare, [(sources, Effort.of(self.trees))]))
        if self.hidden:
            # One layer follows a clean law closely; the other is heavily damped, for noisy data.
            places.append([LayerMember(sources, self.hidden, (2, 3, 6, 12), 1500, 0.02, 0.03)])
            places.append([LayerMember(sources, self.hidden, (2, 4, 16, 32), 500, 0.3, 0.3)])
        return places

    def smaller(self) -> Iterator[Model]:
        for sizes in (1, 64, 12, 6, 40), (1, 48, 8, 4, 0), (1, 16, 0, 3, 0), (0, 16, 0, 3, 0):
            own = self.networks, self.units, self.terms, self.filters, self.trees
            networks, units, terms, filters, trees = map(min, sizes, own)
            yield Blend(networks, units, terms, filters, self.tabular, trees, hidden=0)
        yield from (Dictionary(max_terms=4), Linear())

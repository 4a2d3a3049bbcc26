"""The default model: five kinds of member, each best on some data, and a sixth where it wins."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from fewer.data.dataset import Dataset, Subset
from fewer.data.folds import Plan
from fewer.data.sources import Source
from fewer.errors import InputError
from fewer.models.dictionary import Dictionary
from fewer.models.dictionary.member import TermMember
from fewer.models.dictionary.pool import make_pool
from fewer.models.events import EventMember
from fewer.models.filters import Filters
from fewer.models.layer import LayerMember
from fewer.models.linear import Linear
from fewer.models.reservoir import Reservoir
from fewer.models.state_space import StateSpace
from fewer.models.state_space.probe import error_ratio
from fewer.models.trees.member import Effort, TreeMember
from fewer.training.model import Abilities, Member, Model
from fewer.training.problem import Problem, Spread
from fewer.workers.parallel import Workers

_SEARCH_TREES = 80
_INPUT_SCALES = (0.15, 0.5, 1.5)  # of the reservoir: from nearly linear units to saturated ones
_ALONE = 0.4  # beside a member with this share of their error, the others would get no weight
_LEADS = 0.65  # and beside one with this share, what they gain from an input is mostly luck
_CLASS_TREES = 640  # times the classes: their leaves then take 15 KB of flash
# With fewer rows, a longer formula or any tree only fits the noise, and gets no weight.
_ROWS_PER_TERM, _ROWS_FOR_TREES = 10, 100
_FEW_FILTERS = 4  # so few serve a chip with little RAM, and so does a layer on few terms
# Networks, units, terms, filters, trees and hidden units. Units, terms and filters take RAM, trees
# and the layer mostly flash, and which member earns its bytes depends on the data.
_SMALLER = (
    (1, 96, 12, 8, 80, 32),
    (1, 96, 0, 6, 60, 24),
    (1, 64, 8, 4, 40, 24),
    (1, 96, 0, 3, 0, 32),
    (1, 64, 0, 2, 0, 16),
    (1, 64, 0, 1, 0, 0),
    (1, 40, 0, 2, 0, 16),
    (1, 32, 0, 2, 24, 0),
    (1, 32, 0, 1, 0, 0),
    (0, 1, 0, 6, 50, 0),
    (0, 1, 0, 3, 30, 20),
    (0, 1, 0, 2, 50, 0),
    (0, 1, 0, 3, 0, 32),
    (1, 12, 0, 1, 0, 0),
    (0, 1, 0, 3, 0, 0),
)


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
    dynamics: bool = True

    @property
    def abilities(self) -> Abilities:
        return Abilities(bends=True, takes_lessons=True)

    @property
    def for_search(self) -> Model:
        """Fewer trees, and no reservoir or layer. Their random weights would steer the search."""
        if not (self.trees or self.terms):  # only the reservoir can then see a curve
            return replace(self, networks=1, hidden=0) if self.hidden else self
        if not (self.networks or self.hidden or self.trees > _SEARCH_TREES):
            return self
        trees = min(self.trees, _SEARCH_TREES)
        return _SearchBlend(0, self.units, self.terms, self.filters, self.tabular, trees, hidden=0)

    def _effort(self, data: Dataset) -> Effort:
        return Effort.of(min(self.trees, _most_trees(data)))

    def prepare(
        self, problem: Problem, sources: list[Source], spread: Spread
    ) -> list[list[Member]]:
        if min(self.terms, self.trees, self.hidden) < 0 or self.filters < 1:
            raise InputError(
                "A blend needs 0 or more terms, trees and hidden units, and 1 or more filters."
            )
        places = Filters(self.filters).prepare(problem, sources, spread)
        rows = len(problem.data)
        if self.filters > 1 and problem.data.task.continuous and not problem.data.tabular:
            # Where the law is a plain line, this member shows it, and carries a trend on best.
            places += Filters(each=1).prepare(problem, sources, spread)
        if self.trees and (events := EventMember.prepare(problem, sources)):
            places[-1] = [events]  # it has a line too, and each group of targets needs equal places
        if self.terms:
            pool = make_pool(problem, sources, spread, rich=False)
            places.append(
                [
                    TermMember(
                        pool,
                        "forward",
                        min(self.terms, max(rows // _ROWS_PER_TERM, 1)),
                        sparing=False,
                    )
                ]
            )
        if self.networks:
            scales = None if problem.data.tabular else _INPUT_SCALES
            reservoir = Reservoir(units=self.units, input_scale=scales, networks=self.networks)
            places += reservoir.prepare(problem, sources, spread)
        if self.trees and rows >= _ROWS_FOR_TREES:
            each = self.filters * 4 // 3  # trees have 14 terms where the filters have their 11
            places.append(spread(TreeMember.prepare, [(sources, self._effort(problem.data), each)]))
        if self.hidden:
            chain = (4, 16)[: self.filters - 1] if self.filters <= _FEW_FILTERS else (2, 4, 8, 32)
            places.append([LayerMember(sources, self.hidden, chain, 1000, 0.1, 0.1)])
        return places

    def extended(
        self,
        problem: Problem,
        inputs: Subset,
        residuals: np.ndarray,
        related: bool,
        workers: Workers,
    ) -> Model | None:
        if not (self.dynamics and inputs and problem.data.task.continuous) or problem.data.tabular:
            return None
        ratio = error_ratio(problem, inputs, residuals, related, workers)
        return (
            _WithDynamics(self, StateSpace(), alone=ratio < _ALONE, leads=ratio < _LEADS)
            if ratio < 1
            else None
        )

    def smaller(self) -> Iterator[Model]:
        own = self.networks, self.units, self.terms, self.filters, self.trees, self.hidden
        versions = (tuple(map(min, sizes, own)) for sizes in _SMALLER)
        for networks, units, terms, filters, trees, hidden in dict.fromkeys(versions):
            yield Blend(networks, units, terms, filters, self.tabular, trees, hidden)
        yield from (Dictionary(max_terms=8), Dictionary(max_terms=4), Linear())


class _SearchBlend(Blend):
    def _effort(self, data: Dataset) -> Effort:
        """Small trees, but so many that their luck averages out."""
        effort = Effort.light(self.trees)
        # Coarse trees miss a sharp border between classes, and any input that dilutes them helps.
        return effort if data.task.continuous else replace(effort, thresholds=127)


@dataclass(eq=False, repr=False)
class _WithDynamics(Model):
    kind = "blend"

    others: Model
    state_space: Model
    alone: bool  # whether the others are too far behind to earn their time
    leads: bool  # whether they are too far behind to have a say in the search

    @property
    def for_search(self) -> Model:
        others, state_space = self.others.for_search, self.state_space.for_search
        return replace(self, others=others, state_space=state_space, alone=self.leads)

    def ahead(
        self, problem: Problem, sources: Mapping[Plan, list[Source]], spread: Spread
    ) -> Model:
        return replace(self, state_space=self.state_space.ahead(problem, sources, spread))

    def prepare(
        self, problem: Problem, sources: list[Source], spread: Spread
    ) -> list[list[Member]]:
        places = [] if self.alone else self.others.prepare(problem, sources, spread)
        return places + self.state_space.prepare(problem, sources, spread)

    def smaller(self) -> Iterator[Model]:
        if not self.alone:
            yield self.state_space
        yield from self.state_space.smaller()
        yield self.others
        yield from self.others.smaller()


def _most_trees(data: Dataset) -> int:
    """A leaf has a number for each class, and a few recordings are soon learnt."""
    if data.task.continuous:
        return sys.maxsize
    return max(_CLASS_TREES // len(data.task.targets) // (1 + data.task.pools), 40)

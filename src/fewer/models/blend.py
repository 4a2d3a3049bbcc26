"""The default model: reservoirs, linear filters and a dictionary, blended."""

from fewer.core.problem import Family, Problem, Spread
from fewer.errors import InputError
from fewer.models.base import Model
from fewer.models.dictionary.learner import TermLearner
from fewer.models.dictionary.pool import make_pool
from fewer.models.filters import FilterLearner
from fewer.models.reservoir import Reservoir


class Blend(Model):
    """A weighted mean of three families, each of which wins on some kind of data.

    Parameters
    ----------
    networks : how many reservoirs to average; 0 for none.
    units : the number of neurons in each.
    terms : the size of the dictionary's formula; 0 for none.
    tabular : whether rows are independent.
    """

    name = "blend"

    def __init__(
        self, networks: int = 4, units: int = 100, terms: int = 32, tabular: bool = False
    ) -> None:
        self.networks = networks
        self.units = units
        self.terms = terms
        self.tabular = tabular

    def prepare(
        self, problem: Problem, channels: list[int], seed: int, spread: Spread
    ) -> list[Family]:
        if self.terms < 0:
            raise InputError(f"terms must be 0 or more, not {self.terms}.")
        families: list[Family] = [[[FilterLearner.prepare(problem, channels, spread)]]]
        if self.terms:
            pool = make_pool(problem, channels, spread)
            families.append([[TermLearner(pool, "forward", self.terms, sparing=False)]])
        if self.networks:
            reservoir = Reservoir(units=self.units, networks=self.networks)
            families += reservoir.prepare(problem, channels, seed, spread)
        return families

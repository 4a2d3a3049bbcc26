"""A linear model over a few terms, chosen from many."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fewer.errors import InputError
from fewer.models.base import Model
from fewer.models.dictionary.learner import METHODS, TermLearner
from fewer.models.dictionary.pool import make_pool
from fewer.terms import Term
from fewer.training.problem import Family, Problem, Recipe, Spread


@dataclass(eq=False, repr=False)
class Dictionary(Model):
    name = "dictionary"

    terms: Sequence[Term] = ()
    method: str = "floating"
    max_terms: int = 24
    tabular: bool = False

    @property
    def abilities(self) -> frozenset[str]:
        return frozenset({"may ignore inputs"})

    def prepare(
        self, problem: Problem, channels: list[int], seed: int, spread: Spread
    ) -> list[Family]:
        if self.method not in METHODS:
            raise InputError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}.")
        if self.max_terms < 1:
            raise InputError(f"max_terms must be at least 1, not {self.max_terms}.")
        pool = make_pool(problem, channels, spread, rich=True, own=self.terms)
        return [[[TermLearner(pool, self.method, self.max_terms, sparing=True)]]]

    def smaller(self) -> Iterator[Recipe]:
        terms = self.max_terms
        while terms := terms // 2:
            yield replace(self, max_terms=terms)

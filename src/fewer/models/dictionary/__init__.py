"""A linear model over a few terms, chosen from many."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fewer.data.sources import Source
from fewer.errors import InputError
from fewer.models.dictionary.member import METHODS, TermMember
from fewer.models.dictionary.pool import make_pool
from fewer.terms import Term
from fewer.training.model import Abilities, Member, Model
from fewer.training.problem import Problem, Spread


@dataclass(eq=False, repr=False)
class Dictionary(Model):
    kind = "dictionary"

    terms: Sequence[Term] = ()
    method: str = "floating"
    max_terms: int = 24
    tabular: bool = False

    @property
    def abilities(self) -> Abilities:
        return Abilities(ignores_inputs=True)

    def prepare(
        self, problem: Problem, sources: list[Source], spread: Spread
    ) -> list[list[Member]]:
        if self.method not in METHODS:
            raise InputError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}.")
        if self.max_terms < 1:
            raise InputError(f"max_terms must be at least 1, not {self.max_terms}.")
        pool = make_pool(problem, sources, spread, rich=True, own=self.terms)
        return [[TermMember(pool, self.method, self.max_terms, sparing=True)]]

    def smaller(self) -> Iterator[Model]:
        terms = self.max_terms
        while terms := terms // 2:
            yield replace(self, max_terms=terms)

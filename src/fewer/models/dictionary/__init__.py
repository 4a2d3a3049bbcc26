"""A linear model over a few terms, chosen from many."""

from collections.abc import Sequence

from fewer.core.problem import Family, Problem, Spread
from fewer.core.trainer import Step
from fewer.data.dataset import Dataset
from fewer.errors import InputError
from fewer.fitted.parts import Readout
from fewer.models.base import Model
from fewer.models.dictionary.learner import METHODS, TermLearner
from fewer.models.dictionary.pool import make_pool
from fewer.terms import Program, Term


class Dictionary(Model):
    """A short formula of powers, logarithms, exponentials, products, lags and moving averages.

    Parameters
    ----------
    terms : `Term` objects of your own, offered beside the built-in ones.
    method : how terms are chosen in each fold: "floating", "forward" or "backward".
    max_terms : the longest formula allowed. Validation chooses the length.
    tabular : whether rows are independent. No term then looks at earlier rows.

    After `fit`, `terms_` holds the chosen terms.

    >>> import fewer, numpy as np, pandas as pd
    >>> X = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (500, 3)), columns=[*"abc"])
    >>> fewer.Dictionary().fit(X, 2 * X.a * X.b + 1).formula()
    'y = 2*a*b + 1'
    """

    name = "dictionary"

    def __init__(
        self,
        terms: Sequence[Term] = (),
        method: str = "floating",
        max_terms: int = 24,
        tabular: bool = False,
    ) -> None:
        self.terms = terms
        self.method = method
        self.max_terms = max_terms
        self.tabular = tabular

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
        pool = make_pool(problem, channels, spread, self.terms)
        return [[[TermLearner(pool, self.method, self.max_terms, sparing=True)]]]

    def _describe(self, data: Dataset, step: Step) -> None:
        programs = [part.features for _, part in step.parts or [] if isinstance(part, Readout)]
        self.terms_ = [term for p in programs if isinstance(p, Program) for term in p.terms]

"""A model on all inputs, for the sake of its out-of-fold residuals."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from fewer.data.dataset import Dataset, Subset
from fewer.data.folds import Plan
from fewer.data.sampling import sample_rows
from fewer.data.sources import Source
from fewer.models.dictionary.member import TermMember
from fewer.models.dictionary.pool import make_pool
from fewer.models.filters import Filters
from fewer.training.model import Member, Model
from fewer.training.problem import Problem, Spread
from fewer.training.trainer import Ensemble, Trainer
from fewer.workers.parallel import Workers


class _Curves(Model):
    """A formula of a dozen terms, from the blend's small pool."""

    kind = "curves"

    def prepare(
        self, problem: Problem, sources: list[Source], spread: Spread
    ) -> list[list[Member]]:
        pool = make_pool(problem, sources, spread, rich=False)
        return [[TermMember(pool, "forward", 12, sparing=True)]]


LINEAR = Filters(each=7, most=240)  # takes about as long as one training of the default model
CURVED = _Curves()  # for what it is blind to, as a product is
_MOST_INPUTS = 80


class PreliminaryFit:
    def __init__(
        self,
        problem: Problem,
        workers: Workers,
        model: Model = LINEAR,
        memory: Sequence[Source] = (),
        only: Subset | None = None,
    ) -> None:
        self.problem, self.data, self.memory = problem, problem.data, tuple(memory)
        self._workers, self._model, self._only = workers, model, only

    @cached_property
    def inputs(self) -> Subset:
        if self._only is not None:
            return self._only
        remembered = {source.position for source in self.memory}
        remembering = {
            i for i, each in enumerate(self.data.inputs) if remembered & {*each.channels}
        }
        return _strongest(self.data) | remembering

    @cached_property
    def _ensemble(self) -> Ensemble:
        return Ensemble(self._model, self.problem, self.inputs, self._workers, self.memory)

    def residuals_in(self, plan: Plan, without: int | None = None) -> np.ndarray:
        """The true scores less the fit's, on the rows that the plan scores. All else is NaN."""
        [step] = Trainer(self._ensemble, plan, self.inputs).train([self.inputs - {without}])
        residuals, rows = np.full(self.data.scores.shape, np.nan), self.problem.rows(plan.scored)
        residuals[rows] = self.data.scores[rows] - step.scores
        return residuals

    @cached_property
    def residuals(self) -> np.ndarray:
        return self.residuals_in(self.problem.plan)

    def of(self, model: Model) -> "PreliminaryFit":
        return PreliminaryFit(self.problem, self._workers, model, self.memory)

    def on(self, data: Dataset) -> "PreliminaryFit":
        """The same fit on changed data, with folds made anew."""
        return PreliminaryFit(self.problem.on(data), self._workers, self._model, self.memory)

    def remembering(self, memory: Sequence[Source], only: Subset | None = None) -> "PreliminaryFit":
        """With other sources, and perhaps on `only` a few inputs."""
        return PreliminaryFit(self.problem, self._workers, self._model, memory, only)


def _strongest(data: Dataset) -> Subset:
    """Of very many inputs, those that correlate most with the targets."""
    if len(data.inputs) <= _MOST_INPUTS:
        return data.everything
    rows, _ = sample_rows(data, data.labelled)
    values = data.standardised(data.channels_of(data.everything), rows)
    strength = (((values - values.mean(axis=0)).T @ np.nan_to_num(data.scores[rows])) ** 2).sum(1)
    of_channel = dict(zip(data.channels_of(data.everything), strength, strict=True))
    merit = [-max(of_channel[c] for c in each.channels) for each in data.inputs]
    return frozenset(np.argsort(merit, kind="stable")[:_MOST_INPUTS].tolist())

"""Each model as a regressor by itself."""

import logging
from typing import Any, Self

import numpy as np

from fewer.data.dataset import Dataset
from fewer.data.folds import make_folds
from fewer.data.preparing import make_dataset
from fewer.diagnostics.diagnose import diagnose
from fewer.estimators.base import Regressor
from fewer.models import blend, dictionary, linear, reservoir, state_space
from fewer.predictor.parts import StateReadout
from fewer.predictor.predictor import Predictor
from fewer.search.ranking import esnigma_scores
from fewer.selection.estimate import Estimate
from fewer.selection.service import Service
from fewer.storage import Content
from fewer.terms import Term
from fewer.training.model import Model
from fewer.training.problem import Problem
from fewer.training.trainer import Ensemble, Step, Trainer
from fewer.workers.parallel import Workers, start_workers


class _Alone(Model, Regressor):
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Tune by cross-validation, and fit on all inputs. `groups` are the recordings.

        What was set aside or left out is logged as a warning, and kept in `notes_`.
        """
        data = make_dataset(X, y, groups, tabular=self.tabular)
        problem, inputs = Problem(data, make_folds(data)), data.everything
        with start_workers() as workers:
            problem = diagnose(problem, self, workers, max_lag=None, as_changes=False)
            data = problem.data
            step = _trained(self, problem, workers)
            residuals = np.full(data.scores.shape, np.nan)
            rows = problem.rows(problem.plan.scored)
            residuals[rows] = data.scores[rows] - step.scores
            if extended := self.extended(problem, inputs, residuals, related=True, workers=workers):
                step = min(step, _trained(extended, problem, workers))
        estimate = Estimate.of(problem, [problem.folds.plan], [step])
        predictor = Predictor.of(data, inputs, step.parts or [])
        self._adopt(Service.learn(data, estimate, predictor).predictor)
        self.validation_error_, self.notes_ = step.loss, data.notes
        for note in data.notes:
            logging.getLogger("fewer").warning(note)
        self._describe(data, step)
        return self

    def _describe(self, data: Dataset, step: Step) -> None:
        """Set any fitted attributes of the model's own."""


def _trained(model: Model, problem: Problem, workers: Workers) -> Step:
    inputs = problem.data.everything
    ensemble = Ensemble(model, problem, inputs, workers, problem.memory(problem.plan))
    return next(Trainer(ensemble, problem.plan, inputs).train([inputs]))


class Reservoir(reservoir.Reservoir, _Alone):
    """An echo state network. It tunes each setting that is left out, or given as a list.

    Parameters
    ----------
    units : the number of neurons; 100 if left out.
    leak : from 0 to 1, or "mixed" for a spread of time scales, one per unit.
    input_scale : the SD of a unit's drive, were the inputs independent.
    ridge : what is added to the diagonal of the states' Gram matrix.
    spectral_radius : of the recurrent weights, below 1.
    networks : how many differently drawn networks to average.
    ranking : how searches rank inputs: "occlusion", or "esnigma" for the paper's score.
    tabular : whether rows are independent. The network then has no memory.
    random_state : the seed of the weights; by default, the selector's.

    After `fit`, `esnigma_scores_` holds the ESNigma score of each column.

    >>> import fewer
    >>> X, y, run = fewer.simulate()
    >>> model = fewer.Reservoir().fit(X, y, groups=run)
    >>> model.score(X, y, groups=run) > 0.9
    True
    """

    @classmethod
    def paper(cls, **settings: Any) -> Self:
        """A reservoir that tunes over the ESNigma paper's grid."""
        grid: dict[str, Any] = {
            "units": (50, 100, 200, 500),
            "leak": (0.05, 0.1, 0.2),
            "ridge": (0.001, 0.01, 0.1, 1.0),
        }
        return cls(**grid | settings)

    def _describe(self, data: Dataset, step: Step) -> None:
        scores = esnigma_scores(data, step) if step.subset else {}
        by_name = {data.inputs[i].name: score for i, score in scores.items()}
        self.esnigma_scores_ = np.array([by_name.get(name, 0.0) for name in data.columns])


class Dictionary(dictionary.Dictionary, _Alone):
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

    def _describe(self, data: Dataset, step: Step) -> None:
        self.terms_ = [term for _, part in step.parts or [] for term in part.program.terms]


class Linear(linear.Linear, _Alone):
    """Least squares with an intercept, on each row's own readings.

    >>> import fewer, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(50, 2))
    >>> fewer.Linear().fit(X, X @ [2, -1] + 3).formula()
    'y = 2*x0 - 1*x1 + 3'
    """


class Blend(blend.Blend, _Alone):
    """The default: a weighted mean of linear filters, a dictionary, a reservoir, trees and a layer.

    Parameters
    ----------
    networks : how many reservoirs to average; 0 for none.
    units : the number of neurons in each.
    terms : the length of the dictionary's formula; 0 for none.
    filters : how many linear filters each input gets, from 1 to 11.
    tabular : whether rows are independent.
    trees : how many boosted trees; 0 for none.
    hidden : the number of units in a trained layer; 0 for none.
    dynamics : whether a `StateSpace` model may join, where it wins out of fold.
    """


class StateSpace(state_space.StateSpace, _Alone):
    """A nonlinear state-space model, for resonances, integrators, friction and saturation.

    It is fitted to its simulation error from several starts, and its order is chosen out of fold.

    Parameters
    ----------
    max_states : the highest order, up to 10.
    max_units : the most nonlinear units in a system; 0 for a linear model.
    systems : how many of the best systems to average, at most.

    After `fit`, `orders_` holds each system's number of states and of units.

    >>> import fewer, numpy as np
    >>> random = np.random.default_rng(0)
    >>> flow = random.normal(size=(1000, 1))
    >>> level = np.cumsum(flow) + random.normal(0, 0.1, 1000)
    >>> fewer.StateSpace().fit(flow, level).orders_[0]
    (1, 0)
    """

    def _describe(self, data: Dataset, step: Step) -> None:
        parts = [part for _, part in step.parts or [] if isinstance(part, StateReadout)]
        self.orders_ = [(len(part.equations.change), len(part.equations.inward)) for part in parts]


def stored_model(stored: str | Content | None) -> str | Model | None:
    """The `model` parameter that a model file's settings describe."""
    if not isinstance(stored, dict):
        return stored
    settings, faces = dict(stored), (Reservoir, Dictionary, Linear, Blend, StateSpace)
    if isinstance(terms := settings.get("terms"), list):
        settings["terms"] = [Term.from_data(t) if isinstance(t, list) else t for t in terms]
    return {face.kind: face for face in faces}[settings.pop("kind")](**settings)

"""Forward, backward and floating selection of inputs."""

from collections.abc import Callable, Iterator

from fewer.linalg import stepwise
from fewer.search.objective import Objective
from fewer.training.trainer import Step

_ALWAYS_REACHED = 20  # up to this many inputs, walking every size costs seconds at most
_PATIENCE = 5  # enough additions for inputs that only help together to meet
_NO_GAIN = 0.998  # a useless input often lowers the validation error this far, by luck


def forward(objective: Objective) -> Iterator[Step]:
    return _while_it_pays(objective, stepwise.forward)


def floating(objective: Objective) -> Iterator[Step]:
    return _while_it_pays(objective, stepwise.floating)


def backward(objective: Objective) -> Iterator[Step]:
    start = objective.step(objective.everything)
    yield start
    yield from stepwise.backward(objective, start)


def _while_it_pays(objective: Objective, moves: Callable[..., Iterator[Step]]) -> Iterator[Step]:
    """Among many inputs, stop once five more have brought no real gain."""
    endless = len(objective.everything) <= _ALWAYS_REACHED or (
        objective.limits.most < len(objective.everything)
    )
    yield (best := objective.step(objective.limits.keep))
    for step in moves(objective, best):
        yield step
        if step.loss < _NO_GAIN * best.loss or len(step.subset) <= objective.limits.fewest:
            best = step
        if len(step.subset) >= len(best.subset) + _PATIENCE and not endless:
            return

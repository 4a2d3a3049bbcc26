"""Forward, backward and floating selection, for inputs and for a dictionary's terms alike."""

from collections.abc import Iterator
from typing import Protocol, TypeVar


class Scored(Protocol):
    @property
    def subset(self) -> frozenset[int]: ...

    @property
    def loss(self) -> float: ...


S = TypeVar("S", bound=Scored)


class Moves(Protocol[S]):
    """Each gives the best neighbour of a step, or None where there is no move to make."""

    def best_addition(self, step: S) -> S | None: ...

    def best_removal(self, step: S) -> S | None: ...


def forward(moves: Moves[S], step: S) -> Iterator[S]:
    """Add what helps most, again and again."""
    while (larger := moves.best_addition(step)) is not None:
        yield (step := larger)


def backward(moves: Moves[S], step: S) -> Iterator[S]:
    """Remove what is missed least, again and again."""
    while (smaller := moves.best_removal(step)) is not None:
        yield (step := smaller)


def floating(moves: Moves[S], step: S) -> Iterator[S]:
    """Go forward, but step back for as long as that beats the best yet of the smaller size."""
    best = {len(step.subset): step}
    while (larger := moves.best_addition(step)) is not None:
        step = min(best.get(len(larger.subset), larger), larger, key=lambda known: known.loss)
        best[len(step.subset)] = step
        yield step
        for smaller in backward(moves, step):
            if smaller.loss >= best[len(smaller.subset)].loss:
                break
            best[len(smaller.subset)] = step = smaller
            yield step

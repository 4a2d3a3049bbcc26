"""Makes a model fit a chip.

The search runs once, without regard to size. If its model is too large, each smaller version is
fitted on the most inputs along the search's path that leave it room. Only the version that
validates best is then fitted in the outer folds.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewer.errors import InputError
from fewer.export.footprint import Room, footprint
from fewer.predictor.predictor import Predictor
from fewer.selection.candidate import Candidate
from fewer.selection.choosing import Choice
from fewer.selection.nested import NestedSearch
from fewer.selection.refit import refit
from fewer.selection.result import Entry
from fewer.training.model import Model
from fewer.workers.parallel import Workers

# A set on which the search had this many times the loss of the best fit so far isn't worth a try.
_HOPELESS = 1.15


class _Fitting(NamedTuple):
    """A model that has room on a candidate's inputs."""

    loss: float
    model: Model
    candidate: Candidate


def shrink(
    search: NestedSearch,
    choice: Choice,
    unlimited: Candidate,
    model: Model,
    room: Room,
    workers: Workers,
) -> tuple[Choice, Candidate]:
    """The choice that the limit leaves, and its fitted model."""
    if search.method.stops_itself and choice.predictive:
        steps = dict(zip(search.runs, choice.chosen.steps, strict=True))
        search.in_each_run(lambda run: run.walk_down(steps[run]))
        choice = replace(choice, path=search.path())
    price = search.limits.price
    cheaper = [c for c in choice.path if price(c.subset) < price(choice.chosen.subset)]
    best: _Fitting | None = None
    # A cheaper set would have no spares. Where sensors sleep, the data has their held readings.
    sets = [choice.chosen] if choice.chosen.cover else [choice.chosen, *reversed(cheaper)]
    for candidates in _with_dead_times([replace(c, problem=unlimited.problem) for c in sets], room):
        for version in model, *model.smaller():
            worst = _HOPELESS * best.loss if best else np.inf
            hopeful = candidates[:1] + [c for c in candidates[1:] if c.steps[0].loss < worst]
            found = _widest(version, hopeful, room, workers)
            if found and (best is None or found.loss < best.loss):
                best = found
    if best is None:
        raise InputError(
            f"No {model.name} model of these inputs fits in {room}. The best "
            f"one needs {room.needed_by(unlimited.predictor)}."
        )
    shrunk = best.candidate.subset != choice.chosen.subset
    choice = replace(choice, chosen=best.candidate, shrunk=shrunk)
    return choice, refit(best.candidate, best.model, workers)


def _with_dead_times(candidates: list[Candidate], room: Room) -> Iterator[list[Candidate]]:
    """The candidates with all dead times, and without those that would crowd out the rest."""
    problem = candidates[0].problem
    longest = max((source.delay for source in problem.memory(problem.plan)), default=0)
    if longest <= room.rows:
        yield candidates
    if longest > room.rows / 4:
        memories = {
            plan: tuple(source for source in sources if source.delay <= room.rows / 4)
            for plan, sources in problem.memories.items()
        }
        shorter = replace(problem, memories=memories)
        yield [replace(candidate, problem=shorter) for candidate in candidates]


def _widest(
    model: Model, candidates: list[Candidate], room: Room, workers: Workers
) -> _Fitting | None:
    """The model on the first of the candidates that leaves it room, found by bisection."""
    found, low, high, place = None, 0, len(candidates), 0
    while low < high:
        fitted = refit(candidates[place].on_all_rows, model, workers)
        if room.holds(fitted.predictor):
            found, high = _Fitting(fitted.steps[0].loss, model, candidates[place]), place
        else:
            low = place + 1
        # After the widest, the narrowest: often even that has no room.
        place = high - 1 if (low, high) == (1, len(candidates)) else (low + high) // 2
    return found


def size_under(room: Room, limited: Predictor, unlimited: Candidate) -> Entry:
    """The result's `size`, with the limits, and the size and error without them."""
    size = Entry(vars(footprint(limited, room=room)))
    free = footprint(unlimited.predictor.with_error_model())
    limits = {"limit": room.total, "max_flash": room.flash, "max_ram": room.ram}
    size.update({key: int(limit) for key, limit in limits.items() if limit})
    size.update(
        unlimited_bytes=free.total,
        unlimited_program=free.program,
        unlimited_ram=free.ram,
        unlimited_error=unlimited.estimate.error,
    )
    return size

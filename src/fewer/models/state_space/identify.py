"""Identifies systems for every fit of some plans, in rounds that share their work.

With four folds, the starts are fitted on each pair of folds. Those on three pairs compete for the
three folds that they span, and the winners of all four such sets compete for the fit on all rows.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fewer.data.folds import Cells, Plan
from fewer.data.sources import Source
from fewer.jit import as_argument
from fewer.models.state_space import tournament
from fewer.models.state_space.efforts import Effort, Rules
from fewer.models.state_space.series import Series
from fewer.models.state_space.tournament import Contender
from fewer.terms import Program
from fewer.training.problem import Problem, Spread

_USUAL_JOBS = (6, 4, 1)  # in each round, with four folds. More of them share the same work


class Job(NamedTuple):
    cells: Cells
    sources: tuple[Source, ...]
    earlier: tuple["Job", ...]  # on parts of its cells

    @property
    def round(self) -> int:
        return max((1 + job.round for job in self.earlier), default=0)


Found = dict[Job, list[Contender]]


class Library(NamedTuple):
    """What has been identified for one group of targets."""

    sources: dict[Plan, tuple[Source, ...]]
    found: Found
    directions: np.ndarray  # of the scores, which its systems give


def jobs_of(plan: Plan, sources: tuple[Source, ...], rounds: int) -> list[Job]:
    """One for each of the plan's fits."""

    def job(cells: Cells, earlier: Sequence[Job] = ()) -> Job:
        return Job(cells, sources, tuple(each for each in earlier if each.cells and rounds > 1))

    if plan.held_out or rounds < 3:
        splits = [job(train) for train, _ in plan.splits]
    else:
        splits = [job(own.cells, [job(train) for train, _ in own.splits]) for own in plan.outer()]
    return [*splits, job(plan.cells, splits)]


def identify(
    problem: Problem,
    wanted: Sequence[Job],
    known: Mapping[Job, list[Contender]],
    rules: Rules,
    spread: Spread,
) -> Found:
    """What is `known`, and the contenders of the wanted jobs and of those before them."""
    found, missing = (
        dict(known),
        [job for job in dict.fromkeys(_with_earlier(wanted)) if job not in known],
    )
    for number, (effort, usual) in enumerate(zip(rules.efforts, _USUAL_JOBS, strict=False)):
        jobs = [job for job in missing if job.round == number]
        # Folds that chose different inputs can't share their jobs, which then get less.
        count = min(len(jobs), 2 * len({job.cells for job in jobs}))
        effort = effort._replace(work=effort.work * usual / max(count, usual))
        if number == 0:
            found |= zip(
                jobs, spread(_first_round, [(job, rules, effort) for job in jobs]), strict=True
            )
            continue
        entries = [(job, [c for each in job.earlier for c in found[each]], effort) for job in jobs]
        picked = dict(zip(jobs, spread(_qualified, entries), strict=True))
        tasks = [
            (job, each, rules, effort) for job, contenders in picked.items() for each in contenders
        ]
        carried: Found = {job: [] for job in jobs}
        for (job, *_), contender in zip(tasks, spread(_carried_on, tasks), strict=True):
            carried[job].append(contender)
        found |= zip(
            jobs, spread(_shaken, [(job, carried[job], picked[job]) for job in jobs]), strict=True
        )
    return found


def _with_earlier(jobs: Sequence[Job]) -> Iterator[Job]:
    for job in jobs:
        yield from _with_earlier(job.earlier)
        yield job


def standardisation(sources: Sequence[Source]) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the spread of each source's `base`."""
    centre = [source.channel.mean - source.channel.level for source in sources]
    return np.array(centre), np.array([source.sd or 1.0 for source in sources])


def series_of(problem: Problem, job: Job, directions: np.ndarray | None = None) -> Series:
    data, program = problem.data, Program([source.base for source in job.sources])
    table = np.take(data.values, [data.position[each] for each in program.readings], axis=1)
    (centre, spread), rows = standardisation(job.sources), problem.rows(job.cells)
    readings = as_argument((program.run(table, data.starts) - centre) / spread, np.float64)
    truth = data.scores[rows] @ (problem.directions if directions is None else directions)
    return Series(readings, as_argument(data.starts, bool), rows, truth)


def _first_round(problem: Problem, job: Job, rules: Rules, effort: Effort) -> list[Contender]:
    return tournament.first_round(
        series_of(problem, job), rules, effort, (problem.seed, *job.cells)
    )


def _qualified(
    problem: Problem, job: Job, earlier: list[Contender], effort: Effort
) -> list[Contender]:
    return tournament.qualified(earlier, series_of(problem, job), effort.systems)


def _carried_on(
    problem: Problem, job: Job, contender: Contender, rules: Rules, effort: Effort
) -> Contender:
    seed = (problem.seed, *job.cells, *contender.lineage)
    return tournament.carried_on(contender, series_of(problem, job), rules, effort, seed)


def _shaken(
    problem: Problem, job: Job, contenders: list[Contender], before: list[Contender]
) -> list[Contender]:
    return tournament.shaken(contenders, series_of(problem, job), before)

"""Turns identified systems into parts, for any subset of the inputs that they were offered."""

from dataclasses import dataclass, field, replace

import numpy as np

from fewer.data.folds import Cells, Plan
from fewer.models.state_space.efforts import MOST_INPUTS, Rules
from fewer.models.state_space.fitting import fit, on_inputs
from fewer.models.state_space.identify import Job, Library, jobs_of, series_of, standardisation
from fewer.models.state_space.series import Series
from fewer.models.state_space.system import System
from fewer.models.state_space.tournament import team
from fewer.predictor.parts import Parts, StateReadout
from fewer.terms import Program
from fewer.training.model import Fit, Member
from fewer.training.problem import Problem

_STANDS_IN = 0.6  # the correlation from which a source is tried in the place of a missing one
_ROOM = 3.0  # training ranges that a state may go beyond that range, so an integrator counts on


@dataclass(frozen=True, eq=False)
class StateMember(Member):
    has_settings = False

    library: Library
    delays: frozenset[int]  # of the sources that it may use
    rules: Rules
    systems: int
    # A search asks for the same systems again and again, since they ignore most inputs.
    _adapted: dict[tuple[Cells, System, tuple[int, ...]], System] = field(default_factory=dict)

    def fit(self, problem: Problem, plan: Plan, channels: list[int], near: int | None) -> Fit:
        data, sources, directions = (
            problem.data,
            self.library.sources[plan],
            self.library.directions,
        )
        columns = {data.channels[i].term for i in channels}
        allowed = [
            k
            for k, source in enumerate(sources)
            if source.channel.term in columns and source.delay in self.delays
        ]
        scores, parts = np.zeros(data.scores.shape), Parts()
        jobs = jobs_of(plan, sources, len(self.rules.efforts))
        for job, (_, test) in zip(jobs, plan.fits, strict=True) if allowed else []:
            series, parts = series_of(problem, job, directions), []
            for weight, system in team(self.library.found[job], self.systems):
                system = _with_room(self._on(allowed, system, series, job.cells), series)
                if len(rows := problem.rows(test)):
                    own = series.features(system)[rows] @ system.readout.T
                    scores[rows] += weight * own @ directions.T
                parts.append((weight, _part(system, job).mixed(directions.T)))
        return Fit(parts, scores)

    def _on(self, allowed: list[int], system: System, series: Series, cells: Cells) -> System:
        """The system on the allowed sources. In a search it gets the same few steps whether or
        not it lost any, so that those steps favour no subset."""
        inputs = _with_stand_ins(system.inputs, allowed, series)
        if inputs == system.inputs and self.rules.adapting is None:
            return system
        if (key := (cells, system, inputs)) not in self._adapted:
            effort = self.rules.adapting or self.rules.efforts[0]
            rewired = on_inputs(system, inputs, series)
            self._adapted[key] = fit(rewired, series, effort.labels, effort.work)
        return self._adapted[key]


def _with_stand_ins(inputs: tuple[int, ...], allowed: list[int], series: Series) -> tuple[int, ...]:
    kept = [k for k in inputs if k in allowed]
    if missing := [k for k in inputs if k not in allowed]:
        alike = series.likeness(missing)[:, allowed]
        kept += [allowed[row.argmax()] for row in alike if row.max() > _STANDS_IN]
    return tuple(dict.fromkeys(kept or allowed))[:MOST_INPUTS]


def _with_room(system: System, series: Series) -> System:
    """A limit that training met is a stop, such as an overflow. The others only bound the state."""
    states = series.features(system)[series.rows, system.x]
    ends = np.array([states.min(axis=0), states.max(axis=0)])
    wide = ends + _ROOM * np.outer([-1, 1], ends[1] - ends[0] + 1e-3)
    return replace(system, limits=np.where(ends == system.limits, ends, wide))


def _part(system: System, job: Job) -> StateReadout:
    sources = [job.sources[k] for k in system.inputs]
    program, readout = Program([source.base for source in sources]), system.readout
    own = *standardisation(sources), system.equations
    return StateReadout(program, readout[:, 1:].T.copy(), readout[:, 0].copy(), *own)

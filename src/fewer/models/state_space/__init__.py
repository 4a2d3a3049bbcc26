"""A nonlinear state-space model, fitted to its simulation error."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from fewer.data.folds import Plan
from fewer.data.sources import Source
from fewer.errors import InputError
from fewer.models.state_space.efforts import FINAL, MOST_STATES, MOST_UNITS, SEARCH, Rules
from fewer.models.state_space.identify import Library, identify, jobs_of
from fewer.models.state_space.member import StateMember
from fewer.training.model import Member, Model
from fewer.training.problem import Problem, Spread

_SMALLER = ((4, 6), (2, 3))  # states and units


@dataclass(eq=False, repr=False)
class StateSpace(Model):
    kind = "state-space"

    max_states: int = MOST_STATES
    max_units: int = MOST_UNITS
    systems: int = 4

    def under(self, rules: Rules, systems: int | None = None) -> "Identified":
        if not (1 <= self.max_states <= MOST_STATES and self.max_units >= 0 and self.systems >= 1):
            raise InputError(
                f"A state-space model has 1 to {MOST_STATES} states, 0 or more units, "
                "and 1 or more systems."
            )
        rules = rules._replace(states=self.max_states, units=self.max_units)
        return Identified(rules, systems or self.systems)

    @property
    def for_search(self) -> Model:
        return self.under(SEARCH, systems=1)

    def ahead(
        self, problem: Problem, sources: Mapping[Plan, list[Source]], spread: Spread
    ) -> Model:
        return self.under(FINAL).ahead(problem, sources, spread)

    def prepare(
        self, problem: Problem, sources: list[Source], spread: Spread
    ) -> list[list[Member]]:
        return self.under(FINAL).prepare(problem, sources, spread)

    def smaller(self) -> Iterator[Model]:
        return self.under(FINAL).smaller()


@dataclass(eq=False, repr=False)
class Identified(Model):
    """With the systems that it has found so far, by the names of their targets."""

    kind = "state-space"

    rules: Rules
    systems: int
    libraries: dict[tuple[str, ...], Library] = field(default_factory=dict)

    def ahead(
        self, problem: Problem, sources: Mapping[Plan, list[Source]], spread: Spread
    ) -> "Identified":
        if problem.data.tabular:
            raise InputError("A state-space model follows rows in time, so they can't be tabular.")
        names = _names(problem)
        known = self.libraries.get(names, Library({}, {}, problem.directions))
        # Systems on more sources are adapted, and not found anew.
        wanted = {plan: _unfiltered(each) for plan, each in sources.items()}
        new = {plan: own for plan, own in wanted.items() if {*own} - {*known.sources.get(plan, ())}}
        jobs = [job for plan in new for job in jobs_of(plan, new[plan], len(self.rules.efforts))]
        found = identify(problem, jobs, known.found, self.rules, spread)
        library = known._replace(sources=known.sources | new, found=found)
        return replace(self, libraries=self.libraries | {names: library})

    def prepare(
        self, problem: Problem, sources: list[Source], spread: Spread
    ) -> list[list[Member]]:
        names, delays = _names(problem), frozenset(s.delay for s in sources)
        ready = (
            self
            if names in self.libraries
            else self.ahead(problem, {problem.plan: sources}, spread)
        )
        return [[StateMember(ready.libraries[names], delays, self.rules, self.systems)]]

    def smaller(self) -> Iterator[Model]:
        yield replace(self, systems=1)
        for states, units in _SMALLER:
            states, units = min(states, self.rules.states), min(units, self.rules.units)
            rules = SEARCH._replace(states=states, units=units, screens=False, adapting=None)
            yield Identified(rules, systems=1)


def _names(problem: Problem) -> tuple[str, ...]:
    return tuple(target.name for target in problem.data.task.targets)


def _unfiltered(sources: list[Source]) -> tuple[Source, ...]:
    """The readings, now and after their first dead time. Its states do what the others would.

    A filter of high order shows as several responses, one soon after another. The later ones have
    no true dead time, since a state for each row would bridge their distance.
    """
    plain = sorted((s for s in sources if not s.slowness), key=lambda source: source.delay)
    first = {source.position: source for source in reversed(plain) if source.delay}
    for response in (source for source in sources if source.slowness):
        late = first.get(response.position)
        if late and 0 < late.delay - response.delay <= MOST_STATES:
            del first[response.position]
    return (*(source for source in plain if not source.delay), *first.values())

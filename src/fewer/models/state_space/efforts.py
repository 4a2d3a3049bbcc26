"""Which starts are tried, and how much work each round gets. Work is counted and never timed, so
that the result is the same on any machine, with any number of workers."""

from typing import Literal, NamedTuple

MOST_STATES, MOST_UNITS, MOST_INPUTS = 10, 16, 8  # a step's time grows with the weights' square


class Effort(NamedTuple):
    """For one system in one round."""

    labels: int
    work: float  # a unit takes about a nanosecond
    systems: int  # that carry on


class Recipe(NamedTuple):
    start: Literal["modal", "rectified", "chain", "drawn"]
    states: int
    units: int
    affine: bool = False
    stops: bool = False  # whether its states begin with limits that they reach
    changes: bool = False  # whether it is first fitted to the labels' changes


class Rules(NamedTuple):
    recipes: tuple[Recipe, ...]
    efforts: tuple[Effort, ...]  # for each round
    screens: bool = True  # whether most starts get only the sources that plainly matter
    adapting: Effort | None = None  # in a search, for each subset
    states: int = MOST_STATES
    units: int = MOST_UNITS


# The first few differ the most, since the cheaper rules try only those.
_RECIPES = (
    Recipe("modal", 1, 0, changes=True),
    Recipe("modal", 2, 4, affine=True, changes=True),
    Recipe("rectified", 2, 4, changes=True),
    Recipe("modal", 6, 4, affine=True),
    Recipe("chain", 2, 4, affine=True, stops=True),
    Recipe("drawn", 3, 6, changes=True),
    Recipe("modal", 6, 6),
    Recipe("rectified", 4, 6),
    Recipe("chain", 2, 2, affine=True, stops=True),
    Recipe("chain", 2, 4, affine=True, changes=True),
    Recipe("modal", 3, 6, affine=True, changes=True),
    Recipe("chain", 2, 4, stops=True),
    Recipe("modal", 8, 6),
)
# One start alone misses a spring that stiffens in three draws of ten.
GLANCES = [
    Rules((recipe,), (Effort(600, 1e7, 0),)) for recipe in (Recipe("rectified", 3, 4), _RECIPES[1])
]
TRIAL = Rules(_RECIPES[:7], (Effort(1500, 3e7, 1),))
SEARCH = Rules(
    _RECIPES[:7],
    (Effort(1500, 5e7, 1), Effort(3000, 6e7, 2), Effort(3000, 6e7, 2)),
    adapting=Effort(3000, 6e7, 1),
)
FINAL = Rules(
    _RECIPES, (Effort(2000, 8e7, 2), Effort(8000, 3e8, 3), Effort(20_000, 1e9, 4)), screens=False
)

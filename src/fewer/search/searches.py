"""The searches by name, and what each needs of the rest of the job."""

from collections.abc import Callable
from dataclasses import dataclass

from fewer.errors import InputError, suggestion
from fewer.search import classic
from fewer.search.budget import Steps, spending
from fewer.search.constraints import Constraints
from fewer.search.esnigma import esnigma
from fewer.search.exact import check_feasible, exact
from fewer.search.guided import guided
from fewer.search.hill_climb import hill_climb
from fewer.training.model import Model


@dataclass(frozen=True)
class Search:
    name: str
    steps: Steps
    model: str = "blend"  # what the model "auto" means with it
    stops_itself: bool = False  # its last step is its answer
    is_final: bool = False  # its subsets are the paper's, or proven, and so are never changed
    needs_losses: bool = True  # it compares subsets by their validation, even without prices
    needs_esnigma: bool = False
    # Refuses too large a job: (inputs, limits, least squares or not, more rows than columns or not)
    check_size: Callable[[int, Constraints, bool, bool], None] | None = None

    def check_model(self, model: Model) -> None:
        abilities = model.abilities
        if self.needs_esnigma and not abilities.esnigma:
            raise InputError(
                f"The {self.name} search reads a reservoir's weights, so it can't run on the "
                f"{model.name} model. Use the reservoir, or the guided search."
            )


SEARCHES = {
    search.name: search
    for search in (
        Search("guided", spending(guided), needs_losses=False),
        Search(
            "esnigma", esnigma, "reservoir", stops_itself=True, is_final=True, needs_esnigma=True
        ),
        Search("hill-climb", hill_climb, stops_itself=True, is_final=True),
        Search("forward", classic.forward),
        Search("backward", spending(classic.backward)),
        Search("floating", classic.floating),
        Search("exact", exact, "linear", is_final=True, check_size=check_feasible),
    )
}


def find_search(name: str) -> Search:
    if name not in SEARCHES:
        raise InputError(
            f"There is no search {name!r}. Choose from {', '.join(SEARCHES)}."
            + suggestion(str(name), SEARCHES)
        )
    return SEARCHES[name]

"""A selection in the terminal: the answer first, then what each size would cost."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import box
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from fewer.errors import counted
from fewer.report import wording
from fewer.report.console import console, plain, say
from fewer.report.wording import error_of, listed, number
from fewer.search.searches import SEARCHES
from fewer.selection.result import Entry, Result

_ROWS = 14
_TARGETS = 3


@contextmanager
def progress_bar() -> Iterator[Callable[[float, int], None]]:
    """A bar on a terminal; in a log, a line as the work starts and at each quarter."""
    screen = console(stderr=True)
    columns = TextColumn("Selecting"), BarColumn(), TextColumn("{task.description}")
    bar = Progress(*columns, TimeElapsedColumn(), console=screen, transient=True)
    task, logged = bar.add_task("tuning", total=1), [0]

    def draw(share: float, trainings: int) -> None:
        bar.update(task, completed=share, description=f"{share:.0%}, {trainings} trainings")

    def log(share: float, trainings: int) -> None:
        if int(4 * share) > logged[0]:
            logged[0] = int(4 * share)
            say(f"Selecting: {share:.0%}, {trainings} trainings")

    if screen.is_terminal:
        with bar:
            yield draw
    else:
        say("Selecting...")
        yield log


def show(selection: Result) -> None:
    screen = console()

    def line(text: str = "", style: str | None = None) -> None:
        screen.print(plain(text), style=style, soft_wrap=True)

    line(wording.headline(selection), "bold green" if selection.finished else "bold yellow")
    for finding in wording.findings(selection):
        line(finding)
    if selection.kept and selection.formula:
        line()
        for equation in selection.formula.split("\n"):
            line(equation, "cyan")
    if selection.path:
        screen.print(_sizes(selection))
    for note in _notes(selection):
        line(note)


def _sizes(selection: Result) -> Table:
    nested, targets = selection.expected_error is not None, [*selection.target_errors][:_TARGETS]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    headings = ["", "inputs", *["price"] * bool(selection.prices)]
    headings += [f"{'expected' if nested else 'validation'}\nerror", "over\nbest"]
    for heading in [*headings, *(f"RMSE\n{plain(name)}" for name in targets)]:
        table.add_column(heading, justify="right")
    table.add_column(" change from the row above", overflow="fold")
    least = max(min(map(error_of, selection.path)), 1e-6 * selection.baseline_error)
    shown = _shown(selection)
    for entry, change in zip(shown, wording.changes(shown), strict=True):
        chosen = entry.inputs == selection.kept
        over = max(error_of(entry) / least - 1, 0)
        table.add_row(
            ">" if chosen else "",
            str(len(entry.inputs)),
            *[f"{entry.price:g}"] * bool(selection.prices),
            number(error_of(entry)),
            f"{over:+.0%}" if over < 10 else ">10x",
            *(number(entry.target_errors[name]) for name in targets),
            " " + plain(_briefly(change)),
            style="bold green" if chosen else None,
        )
    return table


def _briefly(change: list[str]) -> str:
    """
    >>> _briefly(["+a", "+b", "+c", "+d", "-e"])
    '+a +b +2 more -e'
    """
    words = []
    for sign in "+-":
        own = [word for word in change if word[0] == sign]
        words += own if len(own) <= 3 else [*own[:2], f"{sign}{len(own) - 2} more"]
    return " ".join(words)


def _shown(selection: Result) -> list[Entry]:
    """The smallest, the largest, and those nearest the chosen one."""
    path = selection.path
    at = next((k for k, entry in enumerate(path) if entry.inputs == selection.kept), 0)
    near = sorted(range(1, len(path) - 1), key=lambda k: abs(k - at))[: _ROWS - 2]
    return [path[k] for k in sorted({0, *near, len(path) - 1})]


def _notes(selection: Result) -> Iterator[str]:
    if len(selection.path) > _ROWS:
        yield "The report lists the sizes left out here."
    chosen = [e for e in selection.path if e.inputs == selection.kept and e.expected_error]
    if chosen and not SEARCHES[selection.search].stops_itself:
        smaller = [e for e in selection.path if e.price < selection.price]
        if any(e.expected_error <= chosen[0].expected_error for e in smaller):
            yield "A smaller set looks as good here, but did worse when trained on all the rows."
    for name, others in selection.substitutes.items():
        yield f"{name} could be replaced by {listed(others, word='or')}."
    stability = selection.stability or {}
    if shaky := [f"{n} ({stability[n]:.0%})" for n in selection.kept if stability.get(n, 1) < 0.6]:
        yield f"Few outer folds agreed on {listed(shaky, 8)}."
    for reason in "constant", "empty":
        if names := [n for n, entry in selection.verdicts.items() if entry.verdict == reason]:
            yield f"Dropped as {reason}: {listed(names, 8)}."
    yield (
        f"Error is {wording.metric_meaning(selection)}. Model: {selection.model}. "
        f"Search: {selection.search}, {counted(selection.trainings, 'training')}."
    )

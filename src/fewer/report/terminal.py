"""A selection in the terminal: the answer first, then the kept inputs, then other sizes."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

from fewer.errors import in_words, number
from fewer.report import errors, network, wording
from fewer.report.console import print_line, print_table, say
from fewer.report.effects import Effect
from fewer.report.wording import error_of
from fewer.selection.result import Entry, Result

_SIZES, _INPUTS = 8, 16  # the most rows; the report has the rest
_EQUATIONS, _EQUATION_LENGTH = 4, 100  # the most that can be taken in at a glance
_AGREED = 0.6  # of the outer folds: three of the usual four


@contextmanager
def progress_bar() -> Iterator[Callable[[float, int], None]]:
    """A bar on a terminal; in a log, a line as the work starts and at each quarter."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        columns = TextColumn("Selecting"), BarColumn(), TextColumn("{task.description}")
        screen = Console(stderr=True)
        with Progress(*columns, TimeElapsedColumn(), console=screen, transient=True) as bar:
            task = bar.add_task("tuning", total=1)
            yield lambda share, trainings: bar.update(
                task, completed=share, description=f"{share:.0%}, {trainings} trainings"
            )
        return
    quarters = 0

    def log(share: float, trainings: int) -> None:
        nonlocal quarters
        if int(4 * share) > quarters:
            quarters = int(4 * share)
            say(f"Selecting: {share:.0%}, {trainings} trainings")

    say("Selecting...")
    yield log


def show(s: Result, command: str | None = None) -> None:
    if s.estimates is None:
        _print_answer(s)
    else:
        network.show(s)
    print_line(f"{wording.origin(s)} {wording.method(s)}")
    _print_lines([f"Command: {command}"] if command else [])


def _print_answer(s: Result) -> None:
    print_line(wording.headline(s), "green" if s.finished else "yellow", bold=True)
    _print_lines(errors.sentences(s))
    _print_lines(wording.warnings(s), "yellow")
    _print_lines(errors.on_more_data(s))
    _print_lines(wording.dropped(s))
    print()
    if s.kept and not s.no_change:
        _print_inputs(s)
    if equations := wording.formula(s):
        short = len(equations) <= _EQUATIONS and max(map(len, equations)) <= _EQUATION_LENGTH
        _print_lines([*(equations if short else ["The report has the formula."]), ""], "cyan")
    if s.kept and not s.no_change and len(s.path) > 1:
        _print_sizes(s)
    _print_lines(_notes(s))


def _print_lines(lines: Iterable[str], colour: str | None = None) -> None:
    for line in lines:
        print_line(line, colour)


def _print_inputs(s: Result) -> None:
    """Those whose loss would hurt the most come first."""
    effects, lost, rows = Effect.of_each(s), wording.errors_if_lost(s), []
    timed, sleeps = any(len(effect.rows) > 1 for effect in effects.values()), bool(s.periods)

    def acts(column: str) -> list[str]:
        way, wait = (effects[column].way, effects[column].wait) if column in effects else ("", "")
        return [way, *[wait] * timed]

    sensors = dict(islice(s.by_sensor(lost).items(), _INPUTS))
    for name, [first, *more] in sensors.items():
        error = lost[first]
        own = [wording.period(s, first)] * sleeps + [
            wording.metric(s).show(error) if error is not None else ""
        ]
        rows.append([name, wording.verdict(s, first), *acts("" if more else first), *own])
        rows += [[f"  {column}", "", *acts(column)] for column in [first, *more] if more]
    numbers = [*["half of it after"] * timed, *["read every"] * sleeps, "error if lost"]
    print_table(["kept", "verdict", "effect of a rise"], numbers, rows)
    listed = [effects[name] for own in sensors.values() for name in own if name in effects]
    for verdict in dict.fromkeys(s.verdicts[own[0]].verdict for own in sensors.values()):
        print_line(f"{verdict.capitalize()}: {wording.VERDICTS[verdict]}")
    print_line(f"Error if lost: {wording.IF_LOST}")
    _print_lines(f"{each.name}: {each.course}" for each in listed if each.dynamics)
    print()


def _print_sizes(s: Result) -> None:
    path, targets = s.path, wording.tabled_targets(s)
    at = next((k for k, entry in enumerate(path) if entry.inputs == s.kept), None)
    # The smallest, the best, and those nearest the chosen one.
    best = min(range(len(path)), key=lambda k: error_of(path[k]))
    near = sorted(range(1, len(path)), key=lambda k: abs(k - (at or 0) + 1))[: _SIZES - 1]
    shown, priced = [path[k] for k in sorted({0, best, *near})], bool(s.prices)
    floor = 1e-6 * (s.baseline_error or 1)  # below this, errors differ only by rounding
    chosen = max(error_of(s if at is None else path[at]), floor)

    def row(entry: Entry, change: list[str]) -> list[str]:
        times = max(error_of(entry), floor) / chosen
        # Beside errors that are percentages themselves, another percentage would read as points.
        beside = f"{times:.2f}x" if s.classes else f"{round(times - 1, 2) + 0:+.0%}"
        remark = wording.remark(s, entry)
        beside = (beside if times < 10 else ">10x") + f", {remark}" * bool(remark)
        return [
            str(len(s.by_sensor(entry.inputs))),
            _briefly(change),
            *[f"{entry.price:g}"] * priced,
            wording.metric(s).show(error_of(entry)),
            "chosen" if entry.inputs == s.kept else beside,
            *(wording.target_cell(s, entry, name) for name in targets),
        ]

    heads = [
        *["price"] * priced,
        "wrong" if s.classes else "error",
        "vs chosen",
        *(wording.target_head(s, name) for name in targets),
    ]
    print_table(
        ["inputs", "change from the row above"], heads, map(row, shown, wording.changes(s, shown))
    )
    _print_lines(filter(None, [s.size_reason, wording.on_sizes(s)]))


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


def _notes(s: Result) -> Iterator[str]:
    if len(s.by_sensor(s.kept)) > _INPUTS:
        yield "The report has the other kept inputs."
    shares = {name: (s.stability or {}).get(own[0], 1) for name, own in s.by_sensor(s.kept).items()}
    if shaky := [
        f"{name} ({share:.0%} of the time)" for name, share in shares.items() if share < _AGREED
    ]:
        yield f"Repeated on parts of the data, the search didn't always keep {in_words(shaky, 8)}."
    yield from wording.notes(s)
    if (sd := wording.metric(s).factor) != 1:
        yield f"The error is {number(s.error)} of the target's standard deviation, {number(sd)}."

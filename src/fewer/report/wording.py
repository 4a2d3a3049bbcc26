"""The sentences that the terminal and the report have in common."""

from collections.abc import Sequence
from itertools import pairwise

from fewer.data.metrics import stored_metric
from fewer.selection.result import Entry, Result


def number(value: float) -> str:
    """Three significant digits, without an exponent where people wouldn't write one.

    >>> number(0.5), number(1234.5), number(0.000012)
    ('0.500', '1,234', '1.20e-05')
    """
    return f"{value:,.0f}" if 99.95 <= abs(value) < 1e9 else f"{value:#.3g}"


def listed(names: Sequence[str], most: int = 30, word: str = "and") -> str:
    """
    >>> listed(["a", "b", "c"]), listed(["a", "b", "c", "d"], most=2)
    ('a, b and c', 'a, b and 2 more')
    """
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most} more"]
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def headline(selection: Result, most: int = 30) -> str:
    kept, total = selection.kept, len(selection.kept) + len(selection.dropped)
    if not kept:
        return (
            f"Keep none of the {total} inputs: nothing predicts "
            f"{listed(list(selection.target_errors))} reliably better than the mean, "
            "so the model predicts the mean."
        )
    share = f"{len(kept)} of {total} inputs" if selection.dropped else f"all {total} inputs"
    price = f", at a price of {selection.price:g}" if selection.prices else ""
    return f"Keep {share if total > 1 else 'the one input'}{price}: {listed(kept, most)}."


def error_of(entry: Entry) -> float:
    """The expected error where outer folds measured one, else the validation error."""
    return entry.validation_error if entry.expected_error is None else entry.expected_error


def changes(path: Sequence[Entry]) -> list[list[str]]:
    """What each subset adds to the one before it, and takes away."""
    subsets: list[list[str]] = [[], *(entry.inputs for entry in path)]
    return [
        [f"+{name}" for name in now if name not in before]
        + [f"-{name}" for name in before if name not in now]
        for before, now in pairwise(subsets)
    ]


def metric_meaning(selection: Result) -> str:
    return stored_metric(selection.metric).meaning


def in_own_units(errors: dict[str, float]) -> str:
    return "RMSE " + listed([f"{number(error)} in {name}" for name, error in errors.items()], 6)


def findings(selection: Result) -> list[str]:
    """What to know about the errors, a sentence or two each."""
    s, lines = selection, []
    own = in_own_units(s.target_errors)
    mean = f"Predicting the mean gives {number(s.baseline_error)}."
    if not s.finished:
        lines.append("Unfinished: the search was interrupted, and this is the best found so far.")
    if s.expected_error is None:
        lines.append(
            f"Validation error: {number(s.validation_error)} ({own}). {mean} "
            "This error guided the search, so new data will likely show more."
        )
    else:
        lines.append(f"Expected error on new data: {number(s.expected_error)} ({own}). {mean}")
    if s.test_error is not None and s.test_target_errors:
        lines.append(f"Test error: {number(s.test_error)} ({in_own_units(s.test_target_errors)}).")
    if s.size and "unlimited_error" in s.size:
        lines.append(_made_to_fit(s.size))
    if s.kept and not s.beats_mean:
        lines.append(
            "The model isn't reliably better than the mean; constraints keep these inputs."
        )
    return lines


def _made_to_fit(size: Entry) -> str:
    kinds = [
        ("limit", "", size.flash + size.ram, "unlimited_bytes"),
        ("max_flash", " of flash", size.get("program"), "unlimited_program"),
        ("max_ram", " of RAM", size.ram, "unlimited_ram"),
    ]
    limited = [kind for kind in kinds if kind[0] in size]
    limits = " and ".join(f"{size[key]:,} bytes{words}" for key, words, _, _ in limited)
    needs = " and ".join(f"{needed:,}" for _, _, needed, _ in limited)
    free = " and ".join(f"{size[key]:,}" for *_, key in limited)
    return (
        f"The model was made to fit {limits}, and needs {needs}. Without a limit it would need "
        f"{free}, with an error of {number(size.unlimited_error)}."
    )


def verdict(entry: Entry) -> str:
    """
    >>> verdict(Entry(verdict="replaceable", others=["b", "c"]))
    'replaceable by b or c'
    """
    if entry.verdict == "replaceable":
        return "replaceable by " + listed(entry.others, word="or")
    if entry.verdict == "redundant":
        return "redundant with " + listed(entry.others, 3)
    return entry.verdict

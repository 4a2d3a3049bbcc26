"""How wrong a model will be, in the targets' own units, and beside what it has to beat."""

from collections.abc import Iterator
from typing import NamedTuple

from fewer.data.metrics import BALANCED
from fewer.errors import in_words, number, percent
from fewer.report import classes
from fewer.report.wording import baseline, metric, with_verdict
from fewer.selection.result import Result

_HORIZONS = 24  # that are listed, of all targets together
_NAMED, _TILED = 4, 2  # targets in a sentence, and with a tile of their own


class Tile(NamedTuple):
    figure: str
    caption: str


def sentences(s: Result) -> Iterator[str]:
    yield from _on_classes(s) if s.classes else _on_numbers(s)
    if s.expected_error is None:
        yield "This error guided the choices, so new data will likely show more."
    if s.worst_error_if_lost is not None and s.spares:
        worst = metric(s).show(s.worst_error_if_lost)
        none = "" if with_verdict(s, "spare", s.kept) else " No spare was found that helps."
        yield f"With any one kept sensor lost, expect an error of up to {worst}.{none}"
    if s.periods:
        yield f"Sensors that sleep save {percent(s.readings_saved)} of the readings."


def on_more_data(s: Result) -> Iterator[str]:
    if s.kept and not s.no_change and (fewer := s.with_fewer_rows):
        learnt = (
            f"trained on only {fewer.share:.0%} of these rows, the error would be "
            f"{metric(s).show(fewer.error)} instead of {metric(s).show(s.error)}"
        )
        if fewer.more_would_help:
            yield f"More data would likely help: {learnt}."
        else:
            yield f"There is no clear sign that more data like this would help: {learnt}."


def _goes_by_target(s: Result) -> bool:
    """Whether the overall error has no unit, and so can't lead."""
    return s.metric == "relative" and len(s.target_errors) > 1


def _baseline_by_target(s: Result) -> dict[str, float]:
    """Empty in an old stored model."""
    return (s.baseline_target_errors if s.naive_error is None else s.naive_target_errors) or {}


def _each(errors: dict[str, float], most: int = _NAMED) -> str:
    return in_words([f"{number(error)} in {name}" for name, error in errors.items()], most)


def _likely(s: Result) -> str:
    """The range, after a space, if there is one."""
    ends = [metric(s).show(end) for end in s.expected_range or ()]
    if len({*ends}) < 2:
        return ""
    return " From one stretch of data to another, the model's error is likely {} to {}.".format(
        *ends
    )


def _on_numbers(s: Result) -> Iterator[str]:
    (simplest, its_error), own = baseline(s), metric(s)
    lead = "Validation error" if s.expected_error is None else "Expected error on new data"
    if not _goes_by_target(s):
        yield (
            f"{lead}: {own.show(s.error)}, which is {own.meaning}. "
            f"Predicting {simplest} gives {own.show(its_error)}."
        )
        if likely := _likely(s):
            yield likely.strip()
        if len(s.target_errors) > 1:
            yield f"By target, the typical miss (RMSE) is {_each(s.target_errors)}."
    else:
        most, theirs = _HORIZONS if s.horizons else _NAMED, _baseline_by_target(s)
        yield (
            f"{lead}: {_each(s.target_errors, most)}. Each is the typical miss (RMSE), in its "
            "own units." + f" Predicting {simplest} gives {_each(theirs, most)}." * bool(theirs)
        )
        yield (
            f"Overall that is {own.show(s.error)}, and {own.show(its_error)} for {simplest}, with "
            f"each target's error divided by its standard deviation (SD).{_likely(s)}"
        )
    if s.test_error is not None and (tested := s.test_target_errors):
        each = f" ({_each(tested)})" * (len(s.target_errors) > 1)
        yield f"Test error: {own.show(s.test_error)}{each}."


def _on_classes(s: Result) -> Iterator[str]:
    (simplest, its_error), nested = baseline(s), s.expected_error is not None
    unit = " of recordings" if s.per_recording else ""
    alike = " with each class counting alike" if s.metric == BALANCED.name else ""

    def score(error: float, missed: dict[str, float]) -> str:
        shares = f"{classes.right(error)}{unit} right and {percent(error)} wrong"
        return f"{shares}{alike}; {classes.misses(missed)}."

    answering = simplest if s.naive_error is None else f"answering {simplest}"
    yield (
        f"{'Expected on new data' if nested else 'Validation'}: {score(s.error, s.target_errors)} "
        f"{answering[0].upper()}{answering[1:]} is {classes.right(its_error)} right."
    )
    if likely := _likely(s):
        yield likely.strip().replace("model's error is", "wrong answers are")
    if s.test_error is not None and s.test_target_errors:
        yield f"Test: {score(s.test_error, s.test_target_errors)}"


def tiles(s: Result) -> Iterator[Tile]:
    """The same figures, for the top of the report."""
    (simplest, its_error), show = baseline(s), metric(s).show
    where = "in validation" if s.expected_error is None else "expected on new data"
    if _goes_by_target(s) and (theirs := _baseline_by_target(s)):
        for name, error in list(s.target_errors.items())[:_TILED]:
            yield Tile(
                number(error), f"error in {name}, {where}; {simplest} gives {number(theirs[name])}"
            )
        return
    what = "wrong answers" if s.classes else f"error in {in_words(s.target_errors, _TILED)}"
    yield Tile(show(s.error), f"{what}, {where}")
    yield Tile(show(its_error), f"{what} by {'' if s.classes else 'predicting '}{simplest} instead")
    if s.test_error is not None:
        yield Tile(show(s.test_error), f"{what} on the test data")

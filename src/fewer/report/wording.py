"""The sentences on a whole selection that the terminal and the report have in common."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from fewer.data.metrics import Metric, stored_metric
from fewer.errors import counted, in_words, listed, number, percent, shown
from fewer.report import classes
from fewer.report.timeline import duration
from fewer.selection.result import NO_CHANGE, Entry, Result

_WORTH_SAYING = 0.95  # of the error: a smaller gain from late labels is not worth their trouble
_SPARSE = 0.5  # of the rows: where more have a label, the target is measured all along
_TABLED = 3  # targets, which still fit a terminal's line
_NAMED = 8  # dropped inputs of each kind
_CAN_GO = ["redundant", "no sign of use", "constant", "empty", "set aside", "not estimated"]
IF_LOST = "The error if that sensor fails in service, and the model runs on as it is."
VERDICTS = {
    "required": "You asked to keep it.",
    "needed": "Retrained without it, the model does clearly worse, for some target or class.",
    "replaceable": "With the other input in its place, the model does as well.",
    "spare": "It keeps the error low while another kept input is lost.",
    "unique": "Even all the other sensors together can't estimate it well enough.",
    "representative": "The other kept sensors can't estimate it well enough, or need its help.",
    "undecided": "It may help, but the data can't prove that it is needed, or that it can go.",
    "redundant": "It mostly repeats a kept input.",
    "no sign of use": "It shows no relation to the targets, on this data.",
    "left out": "You named other inputs, so it wasn't tried.",
    "constant": "It never changes.",
    "empty": "It has no readings.",
    "set aside": "A counter or a clock, which was not tried. --keep makes it an input.",
}
_NOT_SEARCHED = "required", "left out", "constant", "empty", "set aside"


def with_verdict(s: Result, verdict: str, names: Sequence[str]) -> list[str]:
    return list(s.by_sensor(name for name in names if s.verdicts[name].verdict == verdict))


def cannot_tell(s: Result) -> bool:
    """Whether no input was found of use, but none could be ruled out either."""
    undecided, useless = (with_verdict(s, v, s.dropped) for v in ("undecided", "no sign of use"))
    return (s.no_change or not s.kept) and bool(undecided) and not useless


def targets(s: Result) -> list[str]:
    """The user's target columns."""
    return [s.class_column] if s.class_column else list(s.target_errors)


def tabled_targets(s: Result) -> list[str]:
    """Those whose errors get a column of their own in the table of sizes."""
    names = [name for entry in reversed(s.path) for name in entry.get("worse_for", [])]
    names += [] if s.classes or len(s.target_errors) == 1 else targets(s)
    return list(dict.fromkeys(names))[:_TABLED]


def target_head(s: Result, name: str) -> str:
    return f"{shown(name)} missed" if s.classes else f"error in {name}"


def target_cell(s: Result, entry: Entry, name: str) -> str:
    return (percent if s.classes else number)(entry.target_errors.get(name, 0))


def on_sizes(s: Result) -> str:
    """What the errors in the table of sizes are."""
    if s.expected_error is None:
        return "These errors guided the search, so they are too low for the small sets."
    return (
        "Each error is from rows that the search for that many inputs never saw. Without those "
        "rows it may pick other inputs than are named here; --only measures a set that you name."
    )


def remark(s: Result, entry: Entry) -> str:
    """Why a set in the table of sizes wasn't chosen, where its overall error doesn't say."""
    if worse := entry.get("worse_for"):
        return f"worse for {listed(worse, 2)}"
    return "may be luck" * bool(entry.get("may_be_luck"))


def _without_inputs(s: Result) -> str:
    return f"always answering {classes.commonest(s)}" if s.classes else "the mean"


def headline(s: Result, most: int = 30) -> str:
    total, predicted = len(s.by_sensor(s.verdicts)), in_words(targets(s), 6)
    kept, things = list(s.by_sensor(s.kept)), "sensors" if s.sensors else "inputs"
    simplest = _without_inputs(s)
    does = "always gives that answer" if s.classes else "predicts the mean"
    none = f"Keep none of the {total} {things}" if total > 1 else "Don't keep the one input"
    if not s.kept and cannot_tell(s):
        return (
            f"{none} for now: there is too little data to tell whether "
            f"any predicts {predicted} better than {simplest}, so the model {does}."
        )
    if not s.kept:
        return (
            f"{none}: nothing predicts {predicted} reliably better than "
            f"{simplest}, so the model {does}."
        )
    share = f"{len(kept)} of {total} {things}" if s.dropped else f"all {total} {things}"
    price = f", at a price of {s.price:g}" if s.prices else ""
    keep = f"Keep {share if total > 1 else 'the one input'}{price}: {in_words(kept, most)}."
    if not s.no_change:
        return keep
    return f"{keep} {NO_CHANGE}{' There is too little data to tell more.' * cannot_tell(s)}"


def error_of(of: Entry | Result) -> float:
    """The expected error where outer folds measured one, else the validation error."""
    return of.validation_error if of.expected_error is None else of.expected_error


def baseline(s: Result) -> tuple[str, float]:
    """What a model has to beat, and the error of that."""
    if s.naive_error is not None:
        return '"no change"', s.naive_error
    return _without_inputs(s), s.baseline_error


def metric(s: Result) -> Metric:
    """As people read it. Where one target's error is relative, its RMSE gives away its SD."""
    pairs = (s.baseline_target_errors, s.baseline_error), (s.target_errors, s.error)
    sds = [next(iter(each.values())) / error for each, error in pairs if each and error]
    return stored_metric(s.metric).for_readers(targets(s), [*sds, 1.0][0])


def period(s: Result, column: str) -> str:
    """How long a sensor may sleep between readings."""
    return duration(s.periods[column], s.step) if s.periods and column in s.periods else ""


def warnings(s: Result) -> Iterator[str]:
    """What should make a reader trust the answer less."""
    if not s.finished:
        yield "Unfinished: the search was interrupted, and this is the best found so far."
    if s.test_notes:
        yield " ".join(s.test_notes)
    if s.no_change or not s.kept:
        return
    if s.naive_error is not None and error_of(s) >= s.naive_error:
        yield 'The model is no better than "no change".'
    elif not s.beats_mean:
        simplest = _without_inputs(s)
        why = (
            "though it follows the changes"
            if s.size_reason
            else "but constraints keep these inputs"
        )
        yield f"The model isn't reliably better than {simplest}, {why}."


def dropped(s: Result) -> Iterator[str]:
    """The inputs that can go, and apart from them those that the data can't judge."""
    kinds = [
        f"{in_words(names, _NAMED)} ({verdict})"
        for verdict in _CAN_GO
        if (names := with_verdict(s, verdict, s.dropped))
    ]
    if kinds:
        yield f"Can go: {'; '.join(kinds)}."
    if names := with_verdict(s, "left out", s.dropped):
        yield f"Left out, as you asked: {in_words(names, _NAMED)}."
    if names := with_verdict(s, "undecided", s.dropped):
        yield f"Dropped but undecided (may help, but not clearly): {in_words(names, _NAMED)}."


def notes(s: Result) -> Iterator[str]:
    """The result's own notes, but for those that the headline and the warnings give."""
    if s.size and "unlimited_error" in s.size:
        yield _made_to_fit(s.size, metric(s))
    sparse = s.labelled is not None and s.labelled <= _SPARSE
    if sparse and (late := s.late_labels) and late.error < _WORTH_SAYING * error_of(s):
        yield (
            f"In service, a true value every {duration(late.every, s.step)}, arriving "
            f"{duration(late.delay, s.step)} late, would cut the error to "
            f"{metric(s).show(late.error)}: see --label-delay in fewer predict."
        )
    yield from (note for note in s.notes if note not in (NO_CHANGE, *s.test_notes))


def _made_to_fit(size: Entry, metric: Metric) -> str:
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
        f"{free}, with an error of {metric.show(size.unlimited_error)}."
    )


def errors_if_lost(s: Result) -> dict[str, float | None]:
    """For each kept input, the worst loss first. A stored model of version 1 has no figures."""
    lost = {name: s.effects.get(name, Entry()).get("error_if_lost") for name in s.kept}
    return dict(sorted(lost.items(), key=lambda pair: -(pair[1] or 0)))


def changes(s: Result, path: Sequence[Entry]) -> list[list[str]]:
    """What each subset adds to the one before it, and takes away."""
    subsets: list[list[str]] = [[], *(list(s.by_sensor(entry.inputs)) for entry in path)]
    return [
        [f"+{name}" for name in now if name not in before]
        + [f"-{name}" for name in before if name not in now]
        for before, now in pairwise(subsets)
    ]


def verdict(s: Result, column: str) -> str:
    """Such as "replaceable by b or c"."""
    entry = s.verdicts[column]
    others = list(s.by_sensor(entry.others))
    if entry.verdict == "replaceable":
        return "replaceable by " + in_words(others, 3, "or")
    if entry.verdict == "redundant":
        return "redundant with " + in_words(others, 3)
    return f"spare for {in_words(others, 3)}" if others else str(entry.verdict)


def formula(s: Result) -> list[str]:
    if not (s.kept and s.formula):
        return []
    return [
        *s.formula.split("\n"),
        *["The class with the greatest score is the answer."] * bool(s.classes),
    ]


def origin(s: Result) -> str:
    """When it was selected, and from what. A loaded result knows neither its day nor its files."""
    day, files = f" on {s.day}" * bool(s.day), f" of {in_words(s.files, 3)}" * bool(s.files)
    recordings = f", in {counted(s.recordings, 'recording')}" * (s.recordings > 1)
    dates = f", dated {' to '.join(dict.fromkeys(s.dates or ()))}" * bool(s.dates)
    return f"Selected{day} from {counted(s.rows, 'row')}{files}{recordings}{dates}."


def method(s: Result) -> str:
    named = all(entry.verdict in _NOT_SEARCHED for entry in s.verdicts.values())
    return f"Model: {s.model}. Search: {'none' if named else s.search}."

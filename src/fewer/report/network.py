"""A network's selection, in the terminal and as a page."""

from collections.abc import Iterator
from typing import NamedTuple

from fewer.errors import counted, in_words, number
from fewer.report import charts, wording
from fewer.report.console import print_line, print_table
from fewer.report.errors import on_more_data
from fewer.report.page import render_page
from fewer.report.style import BLUE, GREY, ORANGE, Figure, plot, titled, trace
from fewer.selection.result import Entry, Result

_LISTED, _SIZES = 12, 8  # rows of the terminal's tables; the report has the rest
_UNFOLDED = 40  # rows of the report's tables that show without a click
_PLOTTED = 3  # of the dropped sensors: the best, the middle and the worst estimate
MEANING = (
    "An error is the typical miss (RMSE). To compare sensors, it is divided by each one's standard "
    "deviation (SD)."
)


class Dropped(NamedTuple):
    name: str
    error: float  # of its worst column, in that column's SDs
    rmse: str  # in each column's units
    baseline: str  # the same, of its mean
    others: str


class Kept(NamedTuple):
    name: str
    verdict: str
    serves: int  # dropped sensors that it is named for
    lost: float | None


def headline(s: Result, most: int = 30) -> str:
    kept, total = s.by_sensor(s.kept), len(s.by_sensor(s.verdicts))
    price = f", at a price of {s.price:g}" if s.prices else ""
    if not s.estimates:
        return f"Keep {len(kept)} of {total} sensors{price}, and estimate none."
    return f"Keep {len(kept)} of {total} sensors{price}: {in_words(kept, most)}."


def errors(s: Result) -> Iterator[str]:
    if not (each := dropped(s)):
        return
    low, high = s.expected_range or (s.error, s.error)
    beyond = sum(own.error > (s.within or 0) for own in each)
    worst = each[0]
    yield (
        f"Expected error on new data: the worst estimate is that of {worst.name}, typically off by "
        f"{worst.rmse} in its own units, or {number(worst.error)} SD."
        + f" Predicting its mean is off by {worst.baseline}."
        * bool(worst.baseline)
    )
    yield (
        f"Estimated within {s.within:g} SD: {len(each) - beyond} of the "
        f"{counted(len(each), 'dropped sensor')}."
    )
    yield (
        f"Over all sensors, with the kept ones as 0, it is {number(s.error)} SD, "
        f"likely {number(low)} to {number(high)} from one "
        f"stretch of data to another. Predicting the means gives {number(s.baseline_error)} SD."
    )
    if s.test_error is not None:
        yield f"Test error: {number(s.test_error)} SD overall."
    yield from on_more_data(s)


def dropped(s: Result) -> list[Dropped]:
    """The worst first."""
    estimates, found = s.estimates or {}, []
    for name, columns in s.by_sensor(estimates).items():
        others = s.by_sensor([other for c in columns for other in estimates[c].others])
        rmse, baseline = (
            ", ".join(number(own[column]) for column in columns) if own else ""
            for own in (s.target_errors, s.baseline_target_errors)
        )
        error = max(estimates[column].error for column in columns)
        found.append(Dropped(name, error, rmse, baseline, ", ".join(others) or "its mean"))
    return sorted(found, key=lambda own: -own.error)


def kept(s: Result) -> list[Kept]:
    """Those whose loss would hurt the most come first."""
    lost, estimates, found = wording.errors_if_lost(s), s.estimates or {}, []
    for name, columns in s.by_sensor(lost).items():
        served = [other for other, own in estimates.items() if set(columns) & set(own.others)]
        verdict = s.verdicts[columns[0]].verdict
        found.append(Kept(name, verdict, len(s.by_sensor(served)), lost[columns[0]]))
    return found


def _size_cells(s: Result, entry: Entry) -> list[str]:
    return [
        str(len(s.by_sensor(entry.inputs))),
        *[f"{entry.price:g}"] * bool(s.prices),
        number(entry.expected_error),
        number(entry.worst_error),
        str(entry.beyond),
        "chosen" * (entry.inputs == s.kept),
    ]


def _size_heads(s: Result) -> list[str]:
    return [
        "sensors",
        *["price"] * bool(s.prices),
        "overall (SD)",
        "worst (SD)",
        f"sensors over {s.within:g} SD",
        "",
    ]


def show(s: Result) -> None:
    print_line(headline(s), "green", bold=True)
    for line in errors(s):
        print_line(line)
    if s.test_notes:
        print_line(" ".join(s.test_notes), "yellow")
    print()
    if each := dropped(s):
        rows = (
            [own.name, own.others, own.rmse, own.baseline, number(own.error)]
            for own in each[:_LISTED]
        )
        print_table(["dropped", "estimated from"], ["error", "error of its mean", "in SDs"], rows)
    at = next(k for k, entry in enumerate(s.path) if entry.inputs == s.kept)
    spread = {round(k * (len(s.path) - 1) / (_SIZES - 3)) for k in range(_SIZES - 2)}
    shown = sorted(spread | {max(at - 1, 0), at})
    print_table([], _size_heads(s), (_size_cells(s, s.path[k]) for k in shown))
    if len(each) > _LISTED:
        print_line(f"Those are the {_LISTED} worst estimates. The report has them all.")
    if unique := [own.name for own in kept(s) if own.verdict == "unique"]:
        print_line(f"No others can stand in for {in_words(unique, 8)}.")
    for line in *wording.dropped(s), s.size_reason or "", *wording.notes(s), MEANING:
        print_line(line)


def error_curve(s: Result) -> Figure:
    sizes, dots = [entry.price for entry in s.path], {"mode": "lines+markers"}
    marker = {"size": 15, "color": ORANGE, "line": {"color": "white", "width": 2}}
    traces = [
        trace(sizes, [e.worst_error for e in s.path], "the worst sensor", GREY, 2, **dots),
        trace(sizes, [e.expected_error for e in s.path], "overall", BLUE, 2.5, **dots),
        trace([0, max(sizes)], [s.within] * 2, f"within {s.within:g}", GREY, 1.5, dash="dash"),
        {"x": [s.price], "y": [s.error], "name": "chosen", "mode": "markers", "marker": marker},
    ]
    x = titled("price of the kept sensors" if s.prices else "sensors kept")
    top = min(1.1 * max(s.within or 0, *(e.worst_error for e in s.path)), 1.5)
    return plot(traces, 360, x, titled("expected error, in SDs", range=[0, top]))


def _examples(s: Result) -> dict[str, Figure]:
    estimates, names = s.estimates or {}, list(s.target_errors)
    scored = s.test_scored or (s.sample and s.sample.scored)
    ranked = sorted(estimates, key=lambda name: estimates[name].error)
    if not (ranked and scored):
        return {}
    picked = dict.fromkeys(ranked[k * (len(ranked) - 1) // (_PLOTTED - 1)] for k in range(_PLOTTED))
    tabular = bool(s.sample and s.sample.tabular)
    return {n: charts.one_target(scored, names.index(n), n, s.step, tabular) for n in picked}


def render(s: Result, command: str | None) -> str:
    own = kept(s)
    return render_page(
        "network.html",
        s=s,
        wording=wording,
        things="sensors",
        command=command,
        headline=headline(s, 20),
        errors=list(errors(s)),
        meaning=MEANING,
        notes=[*wording.dropped(s), *wording.notes(s)],
        total=len(s.by_sensor(s.verdicts)),
        number=number,
        kept=own,
        dropped=dropped(s),
        unfolded=_UNFOLDED,
        meanings={each.verdict: wording.VERDICTS[each.verdict] for each in own},
        curve=error_curve(s),
        size_heads=_size_heads(s),
        sizes=[_size_cells(s, entry) for entry in s.path],
        examples=_examples(s),
        map=charts.input_map(s),
    )

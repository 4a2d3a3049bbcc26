"""What changed from one model to another: `fewer compare` in words, as JSON and as a page."""

from collections.abc import Iterator, Sequence

import numpy as np

from fewer.data.metrics import BUILT_IN, Metric
from fewer.errors import counted, in_words, number
from fewer.report import charts, wording
from fewer.report.console import print_line, print_table
from fewer.report.page import render_page
from fewer.report.style import BLUE, ORANGE, Figure, as_text, plot, titled, trace
from fewer.selection.comparison import Comparison
from fewer.selection.evaluation import FEWEST_LABELS, on_training_rows
from fewer.selection.result import Result
from fewer.selection.samples import Plotted
from fewer.storage import Content

_ORDINALS = "first", "second"
_LISTED = 3  # targets in the table


def came_and_went(old: Result, new: Result) -> tuple[list[str], list[str]]:
    """The columns that were added, and those that were removed."""
    return [n for n in new.kept if n not in old.kept], [n for n in old.kept if n not in new.kept]


def _changes(old: Result, new: Result) -> str:
    """Completes "The new model ..."."""
    added, removed = came_and_went(old, new)
    clauses = [f"adds {in_words(added, 12)}"] * bool(added)
    clauses += [f"drops {in_words(removed, 12)}"] * bool(removed)
    return ", and ".join(clauses) or "keeps the same inputs"


def since(old: Result, new: Result) -> str:
    """For a selection that takes an earlier one's place."""
    if (earlier := wording.targets(old)) != wording.targets(new):
        return f"The earlier model predicted {in_words(earlier, 6)}."
    text = f"Beside the earlier model, this one {_changes(old, new)}."
    if old.rows != new.rows:
        text += f" It had {counted(new.rows, 'row')} to learn from, and that one {old.rows:,}."
    if len({(s.metric, s.horizon, s.expected_error is None) for s in (old, new)}) == 1:
        before, after = (wording.metric(s).show(s.error) for s in (old, new))
        text += f" Its own estimate of its error is {after}, and that one's was {before}."
    return text


class Compared:
    """`paths` are the models as the user named them."""

    def __init__(self, found: Comparison, results: Sequence[Result], paths: Sequence[str]) -> None:
        self.found, self.results, self.paths = found, results, paths
        task = found.task
        self.metric: Metric = BUILT_IN[found.metric_name].for_readers(task.output_names, task.sd[0])

    def to_data(self) -> Content:
        found, (added, removed) = self.found, came_and_went(*self.results)
        return {
            "errors": found.errors,
            "better": found.better,
            "added": added,
            "removed": removed,
            "metric": found.metric_name,
            "target_errors": found.target_errors or None,
            "labels": len(found.rows.truth),
            "training_rows": list(found.trained_on),
            "verdict": self.verdict(),
        }

    def verdict(self) -> str:
        found = self.found
        leader, (ours, theirs) = found.leader, sorted(found.errors)
        model = f"The {_ORDINALS[leader]} model, {self.paths[leader]},"
        lower = f"its error is {1 - ours / (theirs or 1):.0%} lower"
        gains = np.subtract(*found.stretch_errors[[1 - leader, leader]])
        stretches = (
            f"of {len(gains)} stretches of the data, it errs less in {np.sum(gains > 0)} and more "
            f"in {np.sum(gains < 0)}"
        )
        if found.better is not None:
            return f"{model} is better by more than luck: {lower}, and {stretches}."
        if not found.has_enough_labels:
            return f"There is no winner: it takes {FEWEST_LABELS} labels to tell."
        if found.is_small:
            return "There is no winner: the luck of training may explain so small a difference."
        if found.is_unfair:
            return f"There is no winner. {model} errs less, but was trained on more of these rows."
        doubt = f"{model} looks better, but luck may explain it: {lower}, and {stretches}."
        seeds = f"The luck of training alone can change an error by {found.luck:.0%}."
        return f"There is no winner. {doubt} {seeds}"

    def findings(self) -> Iterator[str]:
        yield f"The second model {_changes(*self.results)}."
        for ordinal, share in zip(_ORDINALS, self.found.trained_on, strict=True):
            if share:
                yield on_training_rows(share, f"The {ordinal} model")
        for ordinal, model in zip(_ORDINALS, self.found.models, strict=True):
            if model.fingerprint is None:
                yield (
                    f"The {ordinal} model can't tell its training rows from new ones, "
                    "so make sure that these are new to it."
                )
        scored = "recording" if self.found.task.pools else "labelled row"
        yield (
            f"Both were scored on the same {counted(len(self.found.rows.truth), scored)}. "
            f"Error is {self.metric.meaning}."
        )

    def table(self) -> tuple[list[str], list[list[str]]]:
        """The heads of the columns of numbers, and the rows."""
        found, priced = self.found, any(s.prices for s in self.results)
        several = len(found.names) > 1 and found.target_errors and not found.models[0].is_network
        targets = list(found.target_errors[0])[:_LISTED] if several else []
        rows = [
            [
                f"{_ORDINALS[k]}: {self.paths[k]}",
                str(len(s.by_sensor(s.kept))),
                *[f"{s.price:g}"] * priced,
                self.metric.show(found.errors[k]),
                *(number(found.target_errors[k][name]) for name in targets),
            ]
            for k, s in enumerate(self.results)
        ]
        return ["inputs", *["price"] * priced, "error", *(f"error in {n}" for n in targets)], rows

    def show(self) -> None:
        print_line(self.verdict(), bold=True)
        print()
        print_table(["model"], *self.table())
        for line in self.findings():
            print_line(line)

    def render(self, command: str) -> str:
        heads, rows = self.table()
        return render_page(
            "comparison.html",
            verdict=self.verdict(),
            findings=list(self.findings()),
            heads=heads,
            rows=rows,
            errors=self._error_chart(),
            series=dict(self._series()),
            command=command,
        )

    def _error_chart(self) -> Figure:
        errors = self.found.stretch_errors * self.metric.factor
        places = np.arange(1, errors.shape[1] + 1)
        traces = [
            trace(places, own, as_text(path), colour, 2, mode="lines+markers")
            for own, path, colour in zip(errors, self.paths, (BLUE, ORANGE), strict=True)
        ]
        ticks = "" if self.found.task.continuous else ".1~%"
        y = titled("error", rangemode="tozero", tickformat=ticks)
        return plot(traces, 280, titled("stretch of the data"), y)

    def _series(self) -> Iterator[tuple[str, Figure]]:
        found, (first, second) = self.found, self.found.models
        rows, both = found.rows, np.stack(found.predictions, axis=2)
        where = np.arange(len(both)), rows.seconds, rows.recordings
        plotted = Plotted.among(len(both), *where, rows.truth, both)
        kept = {*first.kept, *second.kept} if first.is_network else ()
        names = [name for name in found.names if name not in kept and found.task.continuous]
        for name in names[: charts.PLOTTED_TARGETS]:
            k = found.names.index(name)
            each = zip(self.paths, (BLUE, ORANGE), plotted.predictions[:, k].T, strict=True)
            yield name, charts.over_time(plotted, k, name, first.timing.step, each)

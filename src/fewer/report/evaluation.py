"""`fewer evaluate` in words, as JSON and as a page."""

from collections.abc import Iterator

import numpy as np

from fewer.data.classes import Classes
from fewer.errors import counted, in_words, listed, number
from fewer.predictor.engine import LOST
from fewer.predictor.status import NOTICEABLE, WORDS
from fewer.predictor.watching import OUT_OF_RANGE
from fewer.report import classes
from fewer.report.console import plain, print_table
from fewer.report.page import render_page
from fewer.report.style import BLUE, GREY, INK, ORANGE, Figure, plot, rounded, titled, trace
from fewer.report.timeline import Places, TimeAxis
from fewer.selection.evaluation import FEWEST_LABELS, Evaluation, Piece, Shift, on_training_rows
from fewer.storage import Content

_LISTED = 12  # recordings in the terminal; beyond that, those with the most error
# Shares of the rows. A new season seldom takes a sensor out of its range on most, and a log at half
# the pace lacks far more than the few that any log drops.
_MOST, _MUCH = 0.9, 0.25
_POINTS, _BLOCKS, _PLOTTED_TARGETS = 3000, 60, 4
_BAND = {"fill": "tonexty", "fillcolor": "rgba(31,111,178,0.15)", "hoverinfo": "skip"}
_INTERVAL = {"fillcolor": "rgba(217,115,13,0.18)"}


def to_data(e: Evaluation) -> Content:
    def recording(piece: Piece) -> Content:
        own = {"labels": piece.labels, "error": piece.error, "bias": piece.bias}
        return {"name": piece.name, "rows": piece.rows} | own

    flagged = {name: e.tally.of(name) for name in e.tally.columns}
    return {
        "error": e.error,
        "metric": e.task.metric.name,
        "expected_error": e.expected_error,
        "expected_range": e.expected_range,
        "frozen_error": e.frozen_error,
        "target_errors": e.target_errors,
        "bias": e.whole.bias,
        "coverage": e.coverage,
        "training_rows": e.trained_share,
        "rows": e.whole.rows,
        "labels": e.whole.labels,
        "recordings": [*map(recording, e.recordings)],
        "shifted": {
            shift.input: {"mean_shift": shift.mean_shift, "out_of_range": shift.out_of_range}
            for shift in e.shifts
        },
        "faults": {
            name: {WORDS[flag]: rows for flag, rows in own.items() if rows}
            for name, own in flagged.items()
            if any(own.values())
        },
        "standing": e.standing,
        "verdict": verdict(e),
    } | e.class_figures


def _described(e: Evaluation) -> list[str]:
    """The targets that are numbers, and have labels."""
    return [name for name in e.estimated if name in e.whole.bias]


def findings(e: Evaluation) -> Iterator[str]:
    show = e.metric.show
    expected = show(e.expected_error)
    if e.expected_range:
        expected += ", likely between {} and {}".format(*map(show, e.expected_range))
    scored = counted(e.whole.labels, "recording" if e.task.pools else "labelled row")
    yield f"Measured error: {show(e.error)} on {scored}. That is {e.metric.meaning}."
    if e.predictor.is_network:
        yield "That is over all sensors, with the kept ones as 0."
    yield f"Expected: {expected}."
    if e.trained_share:
        yield on_training_rows(e.trained_share)
    if e.frozen_error is not None:
        yield f"Without the late labels, it would be {show(e.frozen_error)}."
    if isinstance(e.task, Classes):
        yield f"It is {classes.right(e.error)} right; {classes.misses(e.target_errors)}."
        if absent := [name for name in e.task.class_names if name not in e.target_errors]:
            yield f"No label is {listed(absent)}, so nothing shows whether it would catch that."
    for name in _described(e)[:_LISTED]:
        bias = e.whole.bias[name]
        yield (
            f"{name}: RMSE {number(e.target_errors[name])}, and on average {number(abs(bias))} "
            f"too {'high' if bias > 0 else 'low'}."
        )
    if len(_described(e)) > _LISTED:
        yield "--json has the errors of the other targets."
    if e.coverage is not None:
        yield f"The 90% interval held {e.coverage:.0%} of the labels."
    if e.shifts:
        yield f"Shifted since training: {in_words(map(Shift.describe, e.shifts), 8)}."
    elif e.predictor.kept:
        yield "No input has shifted since training."
    if summary := e.tally.summary():
        yield summary


def verdict(e: Evaluation) -> str:
    if e.standing == "undecided" and e.whole.labels >= FEWEST_LABELS:
        return "Training rows can't show whether the model still holds. Score it on new ones."
    if e.standing == "undecided":
        return (
            f"Too few labels to say whether the model still holds: it takes {FEWEST_LABELS}, "
            f"and these files have {e.whole.labels}."
        )
    if e.standing == "holds":
        thanks = e.frozen_error is not None and e.frozen_error > e.limit
        return f"The model still holds{', thanks to the late labels' * thanks}."
    times = f"{e.error / e.expected_error:,.1f} times" if e.expected_error else "more than"
    faults = [f"its error is {times} what was expected"] * e.errs_too_much
    if e.covers_too_few:
        faults.append(f"its 90% interval held only {e.coverage:.0%} of the labels")
    if names := e.broken_promises:
        faults.append(f"it estimates {in_words(names, 4)} clearly worse than it was selected to")
    worse = f"{', and '.join(faults or ['it runs without a sensor'])}. {_advice(e)}"
    if e.standing == "doubtful":
        return f"The model is in doubt: {worse}"
    return f"The model no longer holds: {worse}"


def _advice(e: Evaluation) -> str:
    if lost := e.tally.faults(LOST, NOTICEABLE):
        return f"Check the sensors first: {in_words(lost, 3)}."
    if outside := e.tally.faults(OUT_OF_RANGE, _MOST):
        return f"Check the sensors and their units first: {in_words(outside, 3)}."
    if e.lost_share > e.usual_lost_share + _MUCH:
        return (
            f"Check the logging first: it lacks {e.lost_share:.0%} of the rows at training's pace."
        )
    if e.is_mostly_bias and e.label_delay is None and e.predictor.errors:
        return (
            "Most of it is a steady offset, which late labels correct: try --label-delay, "
            "or select again with these files added."
        )
    return "Select again with these files added."


def _recording_rows(e: Evaluation, pieces: list[Piece]) -> tuple[list[str], list[list[str]]]:
    """The heads of the columns of numbers, and the rows."""
    targets = _described(e)[:_PLOTTED_TARGETS]
    heads = [f"bias of {name}" if len(e.whole.bias) > 1 else "bias" for name in targets]

    def row(piece: Piece) -> list[str]:
        error = "" if piece.error is None else e.metric.show(piece.error)
        biases = [number(piece.bias[name]) if name in piece.bias else "" for name in targets]
        return [piece.name, f"{piece.labels:,}", error, *biases]

    return ["labels", "error", *heads], [*map(row, pieces)]


def show(e: Evaluation) -> None:
    print(*map(plain, findings(e)), sep="\n", end="\n\n")
    if len(pieces := e.recordings) > _LISTED:
        pieces = sorted(pieces, key=lambda piece: -(piece.error or 0))[:_LISTED]
        if pieces := [piece for piece in pieces if piece.error]:
            print(f"The {len(pieces)} of {len(e.recordings):,} recordings with the most error:")
    if pieces and len(e.recordings) > 1:
        heads, rows = _recording_rows(e, pieces)
        print_table(["recording"], heads, rows)
    print(plain(verdict(e)))


def render(e: Evaluation, command: str) -> str:
    """One page that works offline."""
    heads, rows = _recording_rows(e, e.recordings)
    names = _described(e)[:_PLOTTED_TARGETS]
    series = {name: _series(e, e.task.output_names.index(name)) for name in names}
    if isinstance(e.task, Classes):
        series = {e.task.column: _classes(e, e.task)}
    return render_page(
        "evaluation.html",
        verdict=verdict(e),
        findings=list(findings(e)),
        errors=_error_chart(e),
        series=series,
        heads=heads,
        rows=rows,
        command=command,
    )


def _times(e: Evaluation, rows: np.ndarray) -> tuple[Places, Figure]:
    """Where the rows lie on the axis of time, and that axis."""
    every, seconds = e.trace.rows, e.trace.seconds
    axis = TimeAxis.of(every, seconds, e.predictor.timing.step)
    return axis.places(every[rows], seconds[rows]), axis.layout


def _error_chart(e: Evaluation) -> Figure:
    """The error of each block of rows. Blocks hold enough labels for that to mean something."""
    truth, predictions = e.trace.truth, e.trace.answers[:, 0]
    labelled = np.flatnonzero(~np.isnan(truth).all(axis=1))
    blocks = np.array_split(labelled, np.clip(len(labelled) // FEWEST_LABELS, 1, _BLOCKS))
    factor = e.metric.factor
    errors = [factor * e.task.error(truth[own], predictions[own]) for own in blocks]
    x, axis = _times(e, np.array([own[len(own) // 2] for own in blocks]))
    ends, _ = _times(e, labelled[[0, -1]])
    traces = [trace(ends, [factor * e.expected_error] * 2, "expected", GREY, 1.5, dash="dash")]
    if e.expected_range:
        low, high = ([factor * end] * 2 for end in e.expected_range)
        traces.append(trace(ends, low, "", BLUE, 0, showlegend=False, hoverinfo="skip"))
        traces.append(trace(ends, high, "expected range, for a long stretch", BLUE, 0, **_BAND))
    traces.append(trace(x, errors, "error", BLUE, 2, mode="lines+markers"))
    return plot(
        traces,
        280,
        axis,
        titled("error", rangemode="tozero", tickformat="" if e.task.continuous else ".1~%"),
    )


def _classes(e: Evaluation, task: Classes) -> Figure:
    truth, chances = e.trace.truth, e.trace.answers[:, 0]
    rows = np.flatnonzero(~np.isnan(truth[:, 0]))
    rows = rows[:: -(-len(rows) // _POINTS)]
    times, axis = _times(e, rows)
    return classes.over_time(task.class_names, times, axis, truth[rows], chances[rows])


def _series(e: Evaluation, k: int) -> Figure:
    """Long files are thinned. Labels are thinned by themselves, since they may be rare."""
    truth = e.trace.truth[:, k]
    rows, labelled = np.arange(len(truth)), np.flatnonzero(~np.isnan(truth))
    rows, labelled = (own[:: -(-len(own) // _POINTS)] for own in (rows, labelled))
    # A repeated row without numbers keeps a line from joining two recordings.
    breaks = np.flatnonzero(np.diff(e.trace.recordings[rows])) + 1
    value, low, high = np.insert(e.trace.answers[rows, :, k], breaks, np.nan, axis=0).T
    x, axis = _times(e, np.insert(rows, breaks, rows[breaks]))
    traces = []
    if e.coverage is not None:
        band = {"connectgaps": True}
        traces.append(
            trace(x, rounded(low), "", BLUE, 0, showlegend=False, hoverinfo="skip", **band)
        )
        traces.append(trace(x, rounded(high), "90% interval", BLUE, 0, **_BAND | band | _INTERVAL))
    dots = {"mode": "markers", "marker": {"size": 3 if len(labelled) > 300 else 6, "color": INK}}
    traces.append(trace(_times(e, labelled)[0], rounded(truth[labelled]), "true", INK, 1, **dots))
    traces.append(trace(x, rounded(value), "predicted", ORANGE, 1.4))
    return plot(traces, 300, axis, titled(e.task.output_names[k]))

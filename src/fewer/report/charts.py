"""The report's charts, as the plain data that Plotly draws."""

import re
from collections.abc import Iterable

import numpy as np

from fewer.errors import in_words
from fewer.maps.placement import Placement
from fewer.report import classes, wording
from fewer.report.map_chart import draw
from fewer.report.style import (
    BLUE,
    FAINT,
    GREY,
    INK,
    ORANGE,
    Figure,
    as_text,
    plot,
    rounded,
    titled,
    trace,
)
from fewer.report.timeline import TimeAxis
from fewer.report.wording import error_of
from fewer.selection.result import Result
from fewer.selection.samples import Plotted

_MAPPED = 300
_MOST_SWINGS = 100  # across the mean: more would fill a chart's width with one colour
PLOTTED_TARGETS = 4
# Pairs of targets that are a position, such as x and y, or pos_x_m and pos_y_m.
_AXES = [
    ("x", "y"),
    ("lon", "lat"),
    ("longitude", "latitude"),
    ("east", "north"),
    ("easting", "northing"),
]


def error_curve(s: Result) -> Figure:
    path, nested = s.path, s.expected_error is not None
    metric, sizes, traces = wording.metric(s), [entry.price for entry in path], []
    errors, chosen = [metric.factor * error_of(entry) for entry in path], metric.factor * s.error
    if nested:
        low, high = (
            [metric.factor * pick(entry.fold_errors) for entry in path] for pick in (min, max)
        )
        band = {"fill": "toself", "fillcolor": "rgba(31,111,178,0.12)", "hoverinfo": "skip"}
        outline = sizes + sizes[::-1], low + high[::-1]
        traces.append(trace(*outline, "best to worst stretch of data", BLUE, 0, **band))
    hints = [
        f"<b>{metric.show(error_of(entry))}</b> with {as_text(in_words(entry.inputs, 4))}"
        for entry in path
    ]
    shown = {"mode": "lines+markers", "hovertext": hints, "hoverinfo": "text"}
    traces.append(trace(sizes, errors, "best set of each size", BLUE, 2.5, **shown))
    simplest, baseline = wording.baseline(s)
    baseline, reach = metric.factor * baseline, [0, max(sizes, default=1)]
    traces.append(
        trace(reach, [baseline] * 2, as_text(simplest), GREY, 1.5, dash="dash", hoverinfo="skip")
    )
    marker = {"size": 15, "color": ORANGE, "line": {"color": "white", "width": 2}}
    final = {"name": "chosen", "mode": "markers", "marker": marker, "hoverinfo": "y"}
    traces.append({"x": [s.price], "y": [chosen]} | final)
    ticks = {"dtick": 1} if reach[1] <= 12 and not s.prices else {}
    x = titled("price of the inputs" if s.prices else "number of inputs", **ticks)
    top = 1.15 * max(baseline, chosen, min(max(errors, default=0), 2 * baseline))
    what = "wrong answers" if s.classes else f"error in {in_words(wording.targets(s), 2)}"
    if s.metric == "relative" and len(s.target_errors) > 1:
        what = "error overall, in SDs"
    y = titled(f"{'expected' if nested else 'validation'} {what}", range=[0, top])
    return plot(traces, 360, x, y | ({"tickformat": ".1~%"} if s.classes else {}))


def input_map(s: Result) -> Figure | None:
    if s.sample is None or len(s.sample.names) < 2:
        return None
    names = sorted(s.sample.names, key=lambda name: name not in s.kept)[:_MAPPED]
    matrix = s.sample.correlations(names)[:, [s.sample.names.index(name) for name in names]]
    np.fill_diagonal(matrix, 1)
    return draw(Placement.sketch(matrix, names), np.isin(names, s.kept))


def _broken(scored: Plotted, values: np.ndarray) -> list[float | None]:
    """With a gap between recordings, so that no line joins them."""
    return rounded(np.insert(values, np.flatnonzero(scored.starts)[1:], np.nan).tolist())


def _position(names: list[str]) -> list[int] | None:
    words = [set(re.split(r"[^a-z]+", name.lower())) for name in names]
    for axes in _AXES:
        found = [[k for k, own in enumerate(words) if axis in own] for axis in axes]
        if [len(each) for each in found] == [1, 1] and found[0] != found[1]:
            return [each[0] for each in found]
    return None


def predictions(s: Result, scored: Plotted, tabular: bool) -> dict[str, Figure]:
    """The charts of some scored rows, each under what it shows."""
    if s.classes:
        return {} if tabular or s.per_recording else {"The classes over time": _classes(s, scored)}
    names, figures = wording.targets(s), {}
    if not tabular and s.kept and (axes := _position(names)):
        figures["The true and the predicted track"] = _track(scored, names, axes)
    for k, name in enumerate(names[:PLOTTED_TARGETS]):
        figures[f"True and predicted {name}"] = one_target(scored, k, name, s.step, tabular)
    return figures


def one_target(scored: Plotted, k: int, name: str, step: float | None, tabular: bool) -> Figure:
    if tabular:
        return _against(scored, k, name)
    return over_time(scored, k, name, step, [("predicted", ORANGE, scored.predictions[:, k])])


def _classes(s: Result, scored: Plotted) -> Figure:
    axis = TimeAxis.of(scored.rows, scored.seconds, s.step)
    times = axis.places(scored.rows, scored.seconds)
    return classes.over_time(classes.names(s), times, axis.layout, scored.truth, scored.predictions)


def _track(scored: Plotted, names: list[str], axes: list[int]) -> Figure:
    truth, predicted = (
        [_broken(scored, values[:, k]) for k in axes]
        for values in (scored.truth, scored.predictions)
    )
    dots = {"mode": "markers", "marker": {"size": 3.5, "color": ORANGE, "opacity": 0.5}}
    traces = [
        trace(predicted[0], predicted[1], "predicted", ORANGE, 1, **dots),
        trace(truth[0], truth[1], "true track", INK, 1.2),
    ]
    return plot(traces, 400, titled(names[axes[0]]), titled(names[axes[1]], scaleanchor="x"))


def _against(scored: Plotted, k: int, name: str) -> Figure:
    truth, predicted = rounded(scored.truth[:, k]), rounded(scored.predictions[:, k])
    known = [value for value in truth if value is not None]
    ends = [min(known, default=0), max(known, default=0)]
    dots = {"mode": "markers", "marker": {"size": 5, "opacity": 0.5, "color": BLUE}}
    traces = [
        trace(ends, ends, "perfect", FAINT, 2),
        trace(truth, predicted, "rows", BLUE, 1, **dots),
    ]
    return plot(traces, 380, titled(f"true {name}"), titled("predicted"))


def over_time(
    scored: Plotted,
    k: int,
    name: str,
    step: float | None,
    lines: Iterable[tuple[str, str, np.ndarray]],
) -> Figure:
    """One target's truth, and over it some predictions, each with its name and colour."""
    axis = TimeAxis.of(scored.rows, scored.seconds, step)
    each = np.arange(len(scored.rows))
    each = np.sort(np.r_[each, each[scored.starts][1:]])  # a place for each gap, too
    times, truth = axis.places(scored.rows[each], scored.seconds[each]), scored.truth[:, k]
    # Where other targets have labels more often, this one's would be lines of no length.
    dots = {"mode": "lines+markers", "marker": {"size": 4}} if np.isnan(truth).any() else {}
    traces = [trace(times, _broken(scored, truth), "true", INK, 2, **dots)]
    traces += [
        trace(times, _broken(scored, values), as_text(label), colour, 1.3)
        for label, colour, values in lines
    ]
    known, x = truth[~np.isnan(truth)], axis.layout
    swings = np.count_nonzero(np.diff(known > known.mean())) if len(known) else 0
    if swings > _MOST_SWINGS:
        last = times[len(times) * _MOST_SWINGS // swings]
        title = x.get("title", {}).get("text", "time")
        x = x | titled(f"{title}, first part", range=[times[0], last])
    return plot(traces, 250, x, titled(name))

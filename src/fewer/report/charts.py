"""The report's charts, as the plain data that Plotly draws."""

import re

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
    sizes, errors, traces = [entry.price for entry in path], [*map(error_of, path)], []
    if nested:
        low, high = ([pick(entry.fold_errors) for entry in path] for pick in (min, max))
        band = {"fill": "toself", "fillcolor": "rgba(31,111,178,0.12)", "hoverinfo": "skip"}
        outline = sizes + sizes[::-1], low + high[::-1]
        traces.append(trace(*outline, "range of the folds", BLUE, 0, **band))
    hints = [
        f"<b>{wording.metric(s).show(error)}</b> with {as_text(in_words(entry.inputs, 4))}"
        for entry, error in zip(path, errors, strict=True)
    ]
    shown = {"mode": "lines+markers", "hovertext": hints, "hoverinfo": "text"}
    traces.append(trace(sizes, errors, "best set of each size", BLUE, 2.5, **shown))
    simplest, baseline = wording.baseline(s)
    reach = [0, max(sizes)]
    traces.append(
        trace(reach, [baseline] * 2, as_text(simplest), GREY, 1.5, dash="dash", hoverinfo="skip")
    )
    marker = {"size": 15, "color": ORANGE, "line": {"color": "white", "width": 2}}
    final = {"name": "the final model", "mode": "markers", "marker": marker, "hoverinfo": "y"}
    traces.append({"x": [s.price], "y": [error_of(s)]} | final)
    ticks = {"dtick": 1} if max(sizes) <= 12 and not s.prices else {}
    x = titled("price of the inputs" if s.prices else "number of inputs", **ticks)
    top = 1.15 * max(baseline, error_of(s), min(max(errors), 2 * baseline))
    y = titled(f"{'expected' if nested else 'validation'} error", range=[0, top])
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
    return _against(scored, k, name) if tabular else _over_time(scored, k, name, step)


def _classes(s: Result, scored: Plotted) -> Figure:
    axis = TimeAxis.of(scored.rows, scored.seconds, s.step)
    times = axis.places(scored.rows, scored.seconds)
    return classes.over_time(classes.names(s), times, axis.layout, scored.truth, scored.predictions)


def _track(scored: Plotted, names: list[str], axes: list[int]) -> Figure:
    truth, predicted = (
        [_broken(scored, values[:, k]) for k in axes]
        for values in (scored.truth, scored.predictions)
    )
    dots = {"mode": "markers", "marker": {"size": 3.5, "color": BLUE, "opacity": 0.45}}
    traces = [
        trace(predicted[0], predicted[1], "predicted", BLUE, 1, **dots),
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


def _over_time(scored: Plotted, k: int, name: str, step: float | None) -> Figure:
    axis = TimeAxis.of(scored.rows, scored.seconds, step)
    each = np.arange(len(scored.rows))
    each = np.sort(np.r_[each, each[scored.starts][1:]])  # a place for each gap, too
    times, truth = axis.places(scored.rows[each], scored.seconds[each]), scored.truth[:, k]
    # Where other targets have labels more often, this one's would be lines of no length.
    dots = {"mode": "lines+markers", "marker": {"size": 4}} if np.isnan(truth).any() else {}
    traces = [
        trace(times, _broken(scored, truth), "true", GREY, 2, **dots),
        trace(times, _broken(scored, scored.predictions[:, k]), "predicted", BLUE, 1),
    ]
    return plot(traces, 250, axis.layout, titled(name))

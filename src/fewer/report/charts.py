"""The report's charts, as the plain data that Plotly draws."""

import re

import numpy as np

from fewer.maps.placement import Placement
from fewer.report.map_chart import draw
from fewer.report.style import BLUE, FAINT, GREY, INK, ORANGE, Figure, as_text, plot, titled, trace
from fewer.report.wording import error_of, listed, number
from fewer.selection.result import Result, Sample

_MAPPED = 300
_PLOTTED_TARGETS = 4
# Pairs of targets that are a position, such as x and y, or pos_x_m and pos_y_m.
_AXES = [
    ("x", "y"),
    ("lon", "lat"),
    ("longitude", "latitude"),
    ("east", "north"),
    ("easting", "northing"),
]


def error_curve(s: Result) -> Figure:
    nested, sizes = s.expected_error is not None, [entry.price for entry in s.path]
    errors, traces = [error_of(entry) for entry in s.path], []
    if nested:
        low, high = ([pick(entry.fold_errors) for entry in s.path] for pick in (min, max))
        band = {"fill": "toself", "fillcolor": "rgba(31,111,178,0.12)", "hoverinfo": "skip"}
        outline = sizes + sizes[::-1], low + high[::-1]
        traces.append(trace(*outline, "range of the folds", BLUE, 0, **band))
    hints = [
        f"<b>{number(error)}</b> with {as_text(listed(entry.inputs, 4))}"
        for entry, error in zip(s.path, errors, strict=True)
    ]
    name = "expected error" if nested else "validation error"
    shown = {"mode": "lines+markers", "hovertext": hints, "hoverinfo": "text"}
    traces.append(trace(sizes, errors, name, BLUE, 2.5, **shown))
    reach = [0, max(sizes)]
    mean = [s.baseline_error] * 2
    traces.append(trace(reach, mean, "the mean alone", GREY, 1.5, dash="dash", hoverinfo="skip"))
    error = s.expected_error if nested else s.validation_error
    marker = {"size": 15, "color": ORANGE, "line": {"color": "white", "width": 2}}
    chosen = {"name": "chosen", "mode": "markers", "marker": marker, "hoverinfo": "skip"}
    traces.append({"x": [s.price], "y": [error]} | chosen)
    ticks = {"dtick": 1} if max(sizes) <= 12 and not s.prices else {}
    x = titled("price of the inputs" if s.prices else "number of inputs", **ticks)
    top = 1.15 * max(s.baseline_error, min(max(errors), 2 * s.baseline_error))
    unit = "mean distance" if s.metric == "euclidean" else "RMSE / SD"
    return plot(traces, 380, x, titled(unit, range=[0, top]))


def input_map(s: Result) -> Figure | None:
    if s.sample is None or len(s.sample.names) < 2:
        return None
    names = sorted(s.sample.names, key=lambda name: name not in s.kept)[:_MAPPED]
    matrix = s.sample.correlations(names)[:, [s.sample.names.index(name) for name in names]]
    np.fill_diagonal(matrix, 1)
    return draw(Placement.of(matrix, names=names), np.isin(names, s.kept))


def _broken(sample: Sample, values: np.ndarray) -> list[float | None]:
    """With a gap between recordings, so that no line joins them."""
    gapped = np.insert(values.astype(float), np.flatnonzero(sample.starts)[1:], np.nan)
    return [None if np.isnan(value) else float(f"{value:.9g}") for value in gapped]


def _position(names: list[str]) -> list[int] | None:
    words = [set(re.split(r"[^a-z]+", name.lower())) for name in names]
    for axes in _AXES:
        found = [[k for k, own in enumerate(words) if axis in own] for axis in axes]
        if [len(each) for each in found] == [1, 1] and found[0] != found[1]:
            return [each[0] for each in found]
    return None


def track(s: Result) -> Figure | None:
    names, sample = list(s.target_errors), s.sample
    if sample is None or sample.tabular or not s.kept or not (axes := _position(names)):
        return None
    truth, predicted = (
        [_broken(sample, values[:, k]) for k in axes]
        for values in (sample.truth, sample.predictions)
    )
    dots = {"mode": "markers", "marker": {"size": 3.5, "color": BLUE, "opacity": 0.45}}
    traces = [
        trace(predicted[0], predicted[1], "predicted", BLUE, 1, **dots),
        trace(truth[0], truth[1], "true track", INK, 1.2),
    ]
    return plot(traces, 440, titled(names[axes[0]]), titled(names[axes[1]], scaleanchor="x"))


def series(s: Result) -> list[Figure]:
    """Each target over time or, where rows are independent, against its prediction."""
    if (sample := s.sample) is None:
        return []
    figures = []
    for k, name in enumerate(list(s.target_errors)[:_PLOTTED_TARGETS]):
        truth, predicted = (_broken(sample, v[:, k]) for v in (sample.truth, sample.predictions))
        if sample.tabular:
            ends = [float(sample.truth[:, k].min()), float(sample.truth[:, k].max())]
            dots = {"mode": "markers", "marker": {"size": 5, "opacity": 0.5, "color": BLUE}}
            traces = [
                trace(ends, ends, "perfect", FAINT, 2),
                trace(truth, predicted, "rows", BLUE, 1, **dots),
            ]
            figures.append(plot(traces, 380, titled(f"true {name}"), titled("predicted")))
        else:
            rows = _broken(sample, sample.rows + 1)
            traces = [
                trace(rows, truth, "true", GREY, 2),
                trace(rows, predicted, "predicted", BLUE, 1),
            ]
            figures.append(plot(traces, 250, titled("row"), titled(name)))
    return figures

"""Draws a correlation map with Plotly."""

import html
from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go

if TYPE_CHECKING:
    from fewer.screening.maps import CorrelationMap

BLUE, GREY, FAINT, INK = "#1f6fb2", "#8b96a3", "#d5dbe1", "#1c2530"
STRONG = 0.8  # pairs that correlate this much are joined by a line
MOST_LINES = 150
MOST_LABELS = 40
LONGEST_LABEL = 24
PIXELS = 440  # about the map's size on screen, for telling which labels would collide
_SIDES = {
    f"{vertical} {horizontal}": np.array([across, up])
    for vertical, up in (("top", 1), ("bottom", -1), ("middle", 0))
    for horizontal, across in (("center", 0), ("right", 1), ("left", -1))
    if across or up
}


def as_text(name: str) -> str:
    """`name` as Plotly must get it, since it reads HTML, and TeX between dollar signs.

    >>> as_text("<b>$")
    '&lt;b&gt;&#36;'
    """
    return html.escape(name, quote=False).replace("$", "&#36;")


def draw(found: "CorrelationMap", kept: np.ndarray | None) -> go.Figure:
    count = len(found.names)
    marked = np.zeros(count, bool) if kept is None else kept
    labels, sides = _labels(found, marked)
    hints, size = _hints(found), 10 if count <= 60 else 6
    kinds = [("input", ~marked, {"color": BLUE, "size": size, "opacity": 0.8})]
    if kept is not None:
        kinds = [
            ("dropped", ~kept, {"color": GREY, "size": size - 1, "opacity": 0.7}),
            ("kept", kept, {"color": BLUE, "size": 13, "symbol": "diamond"}),
        ]
    traces = _guides(found)
    for name, chosen, marker in kinds:
        if found.points.shape[1] == 3:
            marker["size"] = marker["size"] / 2  # type: ignore[operator]
        points = _trace(
            found.points[chosen], name=name, mode="markers+text", marker=marker,
            text=labels[chosen], textposition=sides[chosen].tolist(),
            hovertext=hints[chosen], hoverinfo="text", showlegend=kept is not None,
        )  # fmt: skip
        traces += [points] if chosen.any() else []
    return go.Figure(traces, _layout(found))


def _trace(points: np.ndarray, **style: Any) -> dict[str, Any]:
    kind = {"type": "scatter", "cliponaxis": False} if points.shape[1] == 2 else {}
    return {"type": "scatter3d"} | kind | dict(zip("xyz", points.T, strict=False)) | style


def _lines(starts: np.ndarray, ends: np.ndarray, **style: Any) -> dict[str, Any]:
    path = np.stack([starts, ends, np.full_like(ends, np.nan)], axis=1)
    line = {"color": FAINT, "width": 1.5}
    return _trace(
        path.reshape(-1, ends.shape[1]), mode="lines", line=line, hoverinfo="skip", **style
    )


def _guides(found: "CorrelationMap") -> list[dict[str, Any]]:
    """Lines between strongly correlated inputs; for angles, rays and the unit circles."""
    points = found.points
    if found.method == "distance":
        first, second = np.nonzero(np.triu(np.abs(found.correlations) >= STRONG, 1))
        if not 0 < len(first) <= MOST_LINES:
            return []
        return [_lines(points[first], points[second], name=f"correlation of {STRONG} or more")]
    turn = np.linspace(0, 2 * np.pi, 97)
    circle = np.column_stack([np.cos(turn), np.sin(turn), 0 * turn])[:, : points.shape[1]]
    circles = [np.roll(circle, i, axis=1) for i in range(1 if points.shape[1] == 2 else 3)]
    rays = [_lines(0 * points, points, showlegend=False)] if len(points) <= MOST_LINES else []
    return rays + [_lines(ring[:-1], ring[1:], showlegend=False) for ring in circles]


def _hints(found: "CorrelationMap") -> np.ndarray:
    """What hovering shows: an input's name, and its true correlation with its closest others."""
    names, hints = [as_text(name) for name in found.names], []
    for i, row in enumerate(found.correlations):
        closest = [j for j in np.argsort(-np.abs(row), kind="stable")[:4] if j != i][:3]
        lines = [f"{row[j]:+.2f} with {names[j]}" for j in closest]
        hints.append("<br>".join([f"<b>{names[i]}</b>", *lines]))
    return np.array(hints, object)


def _labels(found: "CorrelationMap", kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's label and its side. Where none is free, only a kept input gets a label."""
    flat, crowded = found.points[:, :2], len(kept) > MOST_LABELS
    pixels = flat * PIXELS / (2 if found.method == "angle" else _extent(found))
    labels, sides = np.full(len(kept), "", object), np.full(len(kept), "top center", object)
    # Boxes as a centre and half a width and height. In a crowd, a label may cover a point.
    taken = [(*pixel, 4, 4) for pixel in pixels[kept | (not crowded)]]
    outward = -np.linalg.norm(flat, axis=1)
    for i in np.lexsort((outward, ~kept)):
        if not kept[i] and np.count_nonzero(labels) >= MOST_LABELS:
            break
        name = found.names[i]
        if len(name) > LONGEST_LABEL:  # names often differ only at their ends
            name = f"{name[: LONGEST_LABEL // 2]}…{name[1 - LONGEST_LABEL // 2 :]}"
        half, boxes = np.array([3.4 * len(name), 7]), np.reshape(taken, (-1, 4))
        options = sorted(_SIDES, key=lambda side: -_SIDES[side] @ flat[i] / np.hypot(*_SIDES[side]))
        centres = pixels[i] + np.array([_SIDES[side] for side in options]) * (half + 5)
        hits = (
            (np.abs(centres[:, None] - boxes[:, :2]) < half + boxes[:, 2:]).all(axis=2).sum(axis=1)
        )
        if hits.min() == 0 or kept[i]:
            labels[i], sides[i] = as_text(name), options[hits.argmin()]
            taken.append((*centres[hits.argmin()], *half))
    return labels, sides


def _extent(found: "CorrelationMap") -> float:
    """Never less than a set width, so that near copies look near even when alone."""
    return max(2 * float(np.abs(found.points).max()), 0.6)


def _layout(found: "CorrelationMap") -> dict[str, Any]:
    reach = 1.2 if found.method == "angle" else 0.58 * _extent(found)
    axis = {"range": [-reach, reach], "showticklabels": False, "zeroline": False, "title": ""}
    axis |= {"showgrid": found.method == "distance", "gridcolor": "#eef1f4", "dtick": 0.25}
    caption = f"Misfit {found.misfit:.3g}: typically {found.typical_error:.2f} off per pair"
    layout = {
        "template": "none",
        "height": 600,
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "title": {"text": caption, "font": {"size": 13}, "x": 0, "xref": "paper"},
        "margin": {"l": 8, "r": 8, "t": 56, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 0, "yanchor": "top"},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "align": "left"},
    }
    if found.points.shape[1] == 2:
        return layout | {"xaxis": axis, "yaxis": axis | {"scaleanchor": "x"}}
    axes = dict.fromkeys(["xaxis", "yaxis", "zaxis"], axis | {"showspikes": False})
    # Seen from almost above, labels fall where they were found not to collide.
    camera = {"eye": {"x": 0.25, "y": -0.5, "z": 1.4}, "up": {"x": 0, "y": 0, "z": 1}}
    return layout | {"scene": axes | {"aspectmode": "cube", "camera": camera}}

"""A correlation map as the plain data that Plotly draws."""

import numpy as np

from fewer.maps.placement import Placement
from fewer.report.style import BLUE, FAINT, GREY, INK, as_text
from fewer.storage import Content

STRONG = 0.8  # pairs that correlate this much are joined by a line
MOST_LINES = 150
CROWD = 60  # with more points than this, they shrink, and few are labelled
EYE = (0.0, -0.7, 1.5)  # from where a 3D map is first seen
LONGEST_LABEL = 24
PIXELS = 440  # about the map's size on screen, for telling which labels would collide
_SIDES = {
    f"{vertical} {horizontal}": np.array([across, up])
    for vertical, up in (("top", 1), ("bottom", -1), ("middle", 0))
    for horizontal, across in (("center", 0), ("right", 1), ("left", -1))
    if across or up
}


def draw(found: Placement, kept: np.ndarray | None) -> Content:
    count = len(found.names)
    marked = np.zeros(count, bool) if kept is None else kept
    labels, sides = _labels(found, marked)
    hints, size = _hints(found), 10 if count <= CROWD else 6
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
    return {"data": traces, "layout": _layout(found)}


def _trace(points: np.ndarray, **style: object) -> Content:
    kind = {"type": "scatter", "cliponaxis": False} if points.shape[1] == 2 else {}
    return {"type": "scatter3d"} | kind | dict(zip("xyz", points.T, strict=False)) | style


def _lines(starts: np.ndarray, ends: np.ndarray, **style: object) -> Content:
    path = np.stack([starts, ends, np.full_like(ends, np.nan)], axis=1)
    line = {"color": FAINT, "width": 1.5}
    return _trace(
        path.reshape(-1, ends.shape[1]), mode="lines", line=line, hoverinfo="skip", **style
    )


def _guides(found: Placement) -> list[Content]:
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


def _hints(found: Placement) -> np.ndarray:
    """What hovering shows: an input's name, and its true correlation with its closest others."""
    names, hints = [as_text(name) for name in found.names], []
    for i, row in enumerate(found.correlations):
        closest = [j for j in np.argsort(-np.abs(row), kind="stable")[:4] if j != i][:3]
        lines = [f"{row[j]:+.2f} with {names[j]}" for j in closest]
        hints.append("<br>".join([f"<b>{names[i]}</b>", *lines]))
    return np.array(hints, object)


def _on_screen(found: Placement) -> np.ndarray:
    """About where each point is first seen, in pixels from the middle."""
    pixels = found.points * PIXELS / (2 if found.method == "angle" else _extent(found))
    if pixels.shape[1] == 2:
        return pixels
    up = np.array([0, EYE[2], -EYE[1]]) / np.linalg.norm(EYE)
    return 0.75 * np.column_stack([pixels[:, 0], pixels @ up])


def _labels(found: Placement, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's label and its side. Where no side is free, only a kept input gets one."""
    pixels, crowded = _on_screen(found), len(kept) > CROWD
    labels, sides = np.full(len(kept), "", object), np.full(len(kept), "top center", object)
    # What a label must avoid, as a centre and half a width and height: the points, and two walls.
    boxes = np.column_stack([pixels, np.full(pixels.shape, 4)])
    boxes = np.vstack([boxes, [[side * 1.65 * PIXELS, 0, PIXELS, PIXELS] for side in (-1, 1)]])
    for i in np.lexsort((-np.linalg.norm(pixels, axis=1), ~kept)):
        gaps = np.linalg.norm(pixels[labels != ""] - pixels[i], axis=1)
        if crowded and not kept[i] and (gaps < PIXELS / 10).any():
            continue
        name = _shortened(found.names[i])
        half = np.array([3.6 * len(name), 7])
        options = sorted(_SIDES, key=lambda s: -_SIDES[s] @ pixels[i] / np.hypot(*_SIDES[s]))
        centres = pixels[i] + np.array([_SIDES[side] for side in options]) * (half + 5)
        overlaps = (half + boxes[:, 2:] - np.abs(centres[:, None] - boxes[:, :2])).clip(0)
        covered = overlaps.prod(axis=2).sum(axis=1)
        if covered.min() == 0 or kept[i]:
            labels[i], sides[i] = as_text(name), options[covered.argmin()]
            boxes = np.vstack([boxes, [*centres[covered.argmin()], *half]])
    return labels, sides


def _shortened(name: str) -> str:
    """Without its middle, since long names often differ only at their ends."""
    half = LONGEST_LABEL // 2
    return name if len(name) <= LONGEST_LABEL else f"{name[:half]}…{name[1 - half :]}"


def _extent(found: Placement) -> float:
    """Never less than a set width, so that near copies look near even when alone."""
    return max(2 * float(np.abs(found.points).max()), 0.6)


def _layout(found: Placement) -> Content:
    reach = 1.2 if found.method == "angle" else 0.58 * _extent(found)
    axis = {"range": [-reach, reach], "showticklabels": False, "zeroline": False}
    axis |= {"title": {"text": ""}}
    axis |= {"showgrid": found.method == "distance", "gridcolor": "#e6eaee", "dtick": 0.25}
    layout = {
        "template": "none",
        "height": 600,
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "title": {"text": found.summary(), "font": {"size": 13}, "x": 0, "xref": "paper"},
        "margin": {"l": 8, "r": 8, "t": 56, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 0, "yanchor": "top"},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "align": "left"},
    }
    if found.points.shape[1] == 2:
        axis |= {"constrain": "domain"}  # or each resize would zoom further out
        return layout | {"xaxis": axis, "yaxis": axis | {"scaleanchor": "x"}}
    axes = dict.fromkeys(["xaxis", "yaxis", "zaxis"], axis | {"showspikes": False})
    camera = {"eye": dict(zip("xyz", EYE, strict=True))}
    return layout | {"scene": axes | {"aspectmode": "cube", "camera": camera}}

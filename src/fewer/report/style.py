"""What all charts share: their colours and layout, and names made safe for Plotly."""

import html
from collections.abc import Iterable
from math import isnan
from typing import Any

Figure = dict[str, Any]
BLUE, ORANGE, GREY, FAINT, INK = "#1f6fb2", "#d9730d", "#8b96a3", "#d5dbe1", "#1c2530"


def as_text(name: str) -> str:
    """`name` as Plotly must get it, since it reads HTML, and TeX between dollar signs.

    >>> as_text("<b>$")
    '&lt;b&gt;&#36;'
    """
    return html.escape(name, quote=False).replace("$", "&#36;")


def plot(traces: list[Figure], height: int, x: Figure, y: Figure, **more: Any) -> Figure:
    axis = {"gridcolor": "#edf0f3", "zeroline": False, "automargin": True}
    layout = {
        "height": height,
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "margin": {"l": 48, "r": 12, "t": 30, "b": 40},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hoverlabel": {"bgcolor": "white", "align": "left"},
        "xaxis": axis | x,
        "yaxis": axis | y,
    }
    return {"data": traces, "layout": layout | more}


def rounded(values: Iterable[float]) -> list[float | None]:
    """Without digits that would only make the page larger. NaN becomes a gap."""
    return [None if isnan(value) else float(f"{value:.9g}") for value in values]


def titled(text: str, **style: Any) -> Figure:
    return {"title": {"text": as_text(text), "standoff": 8}} | style


def trace(x: Any, y: Any, name: str, colour: str, width: float, **style: Any) -> Figure:
    line = {"color": colour, "width": width, "dash": style.pop("dash", "solid")}
    return {"x": x, "y": y, "name": name, "mode": "lines", "line": line} | style

"""What all charts share: their colours, and names made safe for Plotly."""

import html

BLUE, ORANGE, GREY, FAINT, INK = "#1f6fb2", "#d9730d", "#8b96a3", "#d5dbe1", "#1c2530"


def as_text(name: str) -> str:
    """`name` as Plotly must get it, since it reads HTML, and TeX between dollar signs.

    >>> as_text("<b>$")
    '&lt;b&gt;&#36;'
    """
    return html.escape(name, quote=False).replace("$", "&#36;")

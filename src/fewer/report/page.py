"""One HTML page that works offline, with Plotly and its charts inside it."""

import json
from functools import cache
from typing import Any

import jinja2
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from fewer.errors import counted


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("fewer.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["plotly_source"] = get_plotlyjs
    templates.filters["plain_data"] = lambda figure: json.loads(to_json_plotly(figure))
    templates.filters["counted"] = counted
    return templates


def render_page(template: str, **context: Any) -> str:
    """Fill a file of `templates/`. It extends `page.html`, and draws with `chart.html`."""
    return _templates().get_template(template).render(context)

"""One HTML page that works offline, with Plotly and its charts inside it."""

from datetime import date
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from fewer.errors import counted, in_words, percent
from fewer.report.style import rounded


def _plotly_source() -> str:
    """Read from Plotly's package, since importing that would take longer than the whole page."""
    package = find_spec("plotly")
    assert package is not None
    folder = Path(str(package.origin)).parent
    return (folder / "package_data" / "plotly.min.js").read_text(encoding="utf-8")


def _plain_data(values: np.ndarray) -> list[Any]:
    return rounded(values.tolist()) if values.dtype.kind == "f" else list(values.tolist())


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("fewer.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(plotly_source=_plotly_source, today=date.today)
    templates.policies["json.dumps_kwargs"] = {"default": _plain_data, "separators": (",", ":")}
    templates.filters.update(counted=counted, in_words=in_words, percent=percent)
    return templates


def render_page(template: str, **context: Any) -> str:
    """Fill a file of `templates/`. It extends `page.html`, and draws with `chart.html`."""
    return _templates().get_template(template).render(context)

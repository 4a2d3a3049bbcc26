"""report.html"""

from html import escape

from fewer.output import wording
from fewer.selection import Selection


def render(selection: Selection, command: str | None) -> str:
    return f"<!doctype html><meta charset=utf-8>{render_inline(selection)}"


def render_inline(selection: Selection) -> str:
    lines = [wording.headline(selection), *wording.findings(selection)]
    return "".join(f"<p>{escape(line)}</p>" for line in lines)

"""report.html: the answer first, then the evidence for it."""

from html import escape

from fewer.report import charts, wording
from fewer.report.page import render_page
from fewer.selection.result import Result

_ORDER = [
    "required",
    "needed",
    "replaceable",
    "undecided",
    "redundant",
    "no sign of use",
    "constant",
    "empty",
    "set aside",
]
_UNFOLDED = 40  # rows of the table of verdicts that show without a click


def render(selection: Result, command: str | None) -> str:
    s, stability = selection, selection.stability or {}
    names = sorted(s.verdicts, key=lambda n: _ORDER.index(s.verdicts[n].verdict))
    shown = max(_UNFOLDED, len(s.kept))
    owner = {column: name for name, columns in s.sensors.items() for column in columns}
    rows = [
        {
            "name": name,
            "sensor": owner.get(name),
            "kept": name in s.kept,
            "verdict": wording.verdict(s.verdicts[name]),
            "stability": stability.get(name),
            "price": (s.prices or {}).get(owner.get(name, name)),
        }
        for name in names
    ]
    return render_page(
        "report.html",
        s=s,
        wording=wording,
        command=command,
        targets=list(s.target_errors),
        rows=rows[:shown],
        more_rows=rows[shown:],
        changes=wording.changes(s.path),
        curve=charts.error_curve(s) if s.path else None,
        map=charts.input_map(s),
        track=charts.track(s),
        series=charts.series(s),
    )


def render_inline(selection: Result) -> str:
    """For a notebook. The frame keeps the page's style and scripts apart from the notebook's."""
    return (
        f'<iframe srcdoc="{escape(render(selection, None))}" title="The selection" '
        'sandbox="allow-scripts" style="width:100%;height:900px;border:0"></iframe>'
    )

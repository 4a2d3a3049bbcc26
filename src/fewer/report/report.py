"""report.html: the answer first, then the evidence for it."""

from html import escape

from fewer.report import charts, classes, errors, network, wording
from fewer.report.effects import Effect
from fewer.report.page import render_page
from fewer.report.timeline import duration
from fewer.selection.result import Result

_UNFOLDED = 40  # rows of the table of verdicts that show without a click
_CURVES = 12  # of the kept inputs' responses; a browser takes a moment for each


def render(selection: Result, command: str | None) -> str:
    if selection.estimates is not None:
        return network.render(selection, command)
    s, stability, order = selection, selection.stability or {}, list(wording.VERDICTS)
    lost, effects = wording.errors_if_lost(s), Effect.of_each(s)
    names = [*lost, *sorted(s.dropped, key=lambda name: order.index(s.verdicts[name].verdict))]
    shown = max(_UNFOLDED, len(s.kept))
    rows = [
        {
            "name": name,
            "columns": columns,
            "kept": columns[0] in s.kept,
            "verdict": wording.verdict(s, columns[0]),
            "lost": lost.get(columns[0]),
            "period": wording.period(s, columns[0]),
            "stability": stability.get(columns[0]),
            "price": (s.prices or {}).get(name),
        }
        for name, columns in s.by_sensor(names).items()
    ]
    given = {entry.verdict for entry in s.verdicts.values()}
    sample, test = s.sample, s.test_scored
    return render_page(
        "report.html",
        s=s,
        wording=wording,
        errors=errors,
        things="inputs",
        command=command,
        classes=classes,
        show=wording.metric(s).show,
        targets=wording.targets(s),
        ahead=duration(s.horizon, s.step),
        effects=[] if s.no_change else [effects[name] for name in lost if name in effects],
        curves=_CURVES,
        meanings={name: text for name, text in wording.VERDICTS.items() if name in given},
        rows=rows[:shown],
        more_rows=rows[shown:],
        curve=charts.error_curve(s) if s.path else None,
        map=charts.input_map(s),
        held_out=sample and charts.predictions(s, sample.scored, sample.tabular),
        tested=test and charts.predictions(s, test, bool(sample and sample.tabular)),
        plotted_targets=charts.PLOTTED_TARGETS,
    )


def render_inline(selection: Result) -> str:
    """For a notebook. The frame keeps the page's style and scripts apart from the notebook's."""
    return (
        f'<iframe srcdoc="{escape(render(selection, None))}" title="The selection" '
        'sandbox="allow-scripts" style="width:100%;height:900px;border:0"></iframe>'
    )

"""What `fewer screen` and `fewer map` show: terminal tables, JSON and the map's page."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from rich import box
from rich.table import Column, Table

from fewer.report.console import console, plain
from fewer.screening import CorrelationMap

PAIRS_SHOWN = 10


def _print_table(texts: Sequence[str], numbers: Sequence[str], rows: Iterable[list[str]]) -> None:
    columns = [Column(head, overflow="fold") for head in texts]
    columns += [Column(head, justify="right", no_wrap=True) for head in numbers]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(plain, row))
    terminal = console()
    if not terminal.is_terminal:
        terminal.width = 10_000  # in a pipe, a long name should stay on one line
    terminal.print(table)
    print()


def _groups(result: pd.DataFrame) -> list[list[str]]:
    position = {name: i for i, name in enumerate(result["name"])}
    return [
        [name, *others]
        for name, others in zip(result["name"], result["redundant_with"], strict=True)
        if others and position[name] < position[others[0]]
    ]


def screen_as_dict(result: pd.DataFrame) -> dict[str, Any]:
    return {"inputs": result.to_dict("records"), "redundant": _groups(result)}


def print_screen(result: pd.DataFrame) -> None:
    """The inputs, the most relevant first, then what the table means."""
    rows = [
        [row.name, row.note, "", "", ""]
        if row.note
        else [
            row.name,
            "relevant" if row.relevant else "no sign",
            f"{row.p_value:.3f}" if row.p_value >= 0.001 else "<0.001",
            str(row.lag),
            f"{row.error:.3f}",
        ]
        for row in result.sort_values(["note", "p_value", "error"]).itertuples()
    ]
    _print_table(["input", "verdict"], ["p-value", "lag", "error alone"], rows)
    print(f"Relevant by itself: {result['relevant'].sum()} of {len(result)}.")
    for group in _groups(result):
        print(plain(f"Near copies of each other: {', '.join(group)}."))
    print("Error alone is the share of the target's variance that the input leaves.")
    if not (result["relevant"] | (result["note"] != "")).all():
        print("No sign doesn't mean no use: fewer select tries the inputs together.")


def print_map(found: CorrelationMap) -> None:
    if pairs := found.closest_pairs(PAIRS_SHOWN):
        rows = ([first, second, f"{correlation:+.3f}"] for first, second, correlation in pairs)
        _print_table(["most correlated", "with"], ["correlation"], rows)
    if found.left_out:
        print(plain(f"Left out, as constant or empty: {', '.join(found.left_out)}."))
    print(f"{found.summary()}.")


def map_page(found: CorrelationMap) -> str:
    from fewer.report.page import render_page

    return render_page("map.html", map=found, pairs=found.closest_pairs(PAIRS_SHOWN))

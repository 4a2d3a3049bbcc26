"""What `fewer screen` shows: a table for the terminal, or JSON."""

import pandas as pd

from fewer.report.console import plain, print_table
from fewer.storage import Content


def _groups(result: pd.DataFrame) -> list[list[str]]:
    position = {name: i for i, name in enumerate(result["name"])}
    return [
        [name, *others]
        for name, others in zip(result["name"], result["redundant_with"], strict=True)
        if others and position[name] < position[others[0]]
    ]


def screen_as_dict(result: pd.DataFrame) -> Content:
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
    print_table(["input", "verdict"], ["p-value", "lag", "error alone"], rows)
    print(f"Relevant by itself: {result['relevant'].sum()} of {len(result)}.")
    for group in _groups(result):
        print(plain(f"Near copies of each other: {', '.join(group)}."))
    print("Error alone is the share of the target's variance that the input leaves.")
    if not (result["relevant"] | (result["note"] != "")).all():
        print("No sign doesn't mean no use: fewer select tries the inputs together.")

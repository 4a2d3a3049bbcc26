"""What spares gain when a sensor fails, and what sleep saves, on the public tasks.

python benchmarks/upkeep.py DATA [spares] [sleep]
"""

import json
import logging
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
import tasks

import fewer


def fitted(task: tasks.Task, kind: type = fewer.Selector, **settings: object) -> tuple:
    start = time.process_time()
    selector = kind(n_jobs=1, **settings).fit(*task.split(task.train))
    return selector, time.process_time() - start


def worst_failures(selector: fewer.Selector, task: tasks.Task) -> dict[str, float]:
    """A sensor is dead on all test rows, or sticks at each recording's first reading."""
    X, y, runs = task.split(task.test)
    failures = {"dead": X * np.nan, "stuck": X.groupby(runs).transform("first")}
    return {
        way: max(
            selector.evaluate(X.assign(**{name: failed[name]}), y, runs)
            for name in selector.selection_.kept
        )
        for way, failed in failures.items()
    }


def spares(data: Path) -> None:
    rows = []
    for task in tasks.given(data):
        (plain, plain_cpu), (spared, cpu) = fitted(task), fitted(task, spares=1)
        before, after = worst_failures(plain, task), worst_failures(spared, task)
        sound = [each.evaluate(*task.split(task.test)) for each in (plain, spared)]
        ours, theirs = spared.selection_, plain.selection_
        rows.append(
            {"task": task.name, "kept": len(theirs.kept), "with spares": len(ours.kept)}
            | {way: after[way] / before[way] for way in before}
            | {"sound": sound[1] / sound[0], "dead over sound": after["dead"] / sound[1]}
            | {"flash": ours.size.flash / theirs.size.flash, "cpu": cpu / plain_cpu}
        )
    table = pd.DataFrame(rows).set_index("task")
    print(table.round(2).to_string(), table.agg(geometric_mean).round(3).to_string(), sep="\n\n")
    print(f"Extra sensors: {(table['with spares'] - table.kept).mean():.1f} on average.")


def _all_tasks(data: Path) -> Iterator[tuple[tasks.Task, type, dict]]:
    yield from ((task, fewer.Selector, {}) for task in tasks.given(data))
    for folder in sorted((data / "classes").iterdir()):
        whole = json.loads((folder / "task.json").read_text()).get("label") == "recording"
        yield (
            tasks.load(data, folder.name, "classes"),
            fewer.ClassSelector,
            {"per_recording": whole},
        )


def sleep(data: Path) -> None:
    """The test rows have only the readings that are due."""
    rows = []
    for task, kind, settings in _all_tasks(data):
        awake, awake_cpu = fitted(task, kind, **settings)
        asleep, cpu = fitted(task, kind, sleep=True, **settings)
        (X, y, runs), periods = task.split(task.test), asleep.selection_.periods
        ages = X.groupby(runs).cumcount()
        due = X.assign(**{name: X[name].where(ages % n == 0) for name, n in periods.items()})
        rows.append(
            {
                "task": task.name,
                "kind": kind.__name__,
                "saved": asleep.selection_.readings_saved,
                "error": asleep.evaluate(due, y, runs) / awake.evaluate(X, y, runs),
                "cpu": cpu / awake_cpu,
            }
        )
    table = pd.DataFrame(rows).set_index("task")
    means = {"saved": "mean", "error": geometric_mean, "cpu": geometric_mean}
    print(table.round(2).to_string(), table.groupby("kind").agg(means).round(3), sep="\n\n")
    print(f"Error over all tasks: {geometric_mean(table.error):.3f} times that without sleep.")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    fewer.Selector().fit(*fewer.simulate(4, 100))  # loads the kernels
    for name in sys.argv[2:] or ["spares", "sleep"]:
        globals()[name](Path(sys.argv[1]))

"""The default selection on the public tasks, beside the peers and a LightGBM that it tunes itself.

python benchmarks/accuracy.py DATA [--seeds N] [--first SEED] [--cut]
"""

import argparse
import time
from itertools import combinations
from pathlib import Path
from statistics import geometric_mean

import boosting
import numpy as np
import pandas as pd
import tasks

import fewer


def measure(task: tasks.Task, seed: int) -> dict:
    start = time.process_time()
    selector = fewer.Selector(random_state=seed, n_jobs=1).fit(*task.split(task.train))
    seconds, error = time.process_time() - start, selector.evaluate(*task.split(task.test))
    selection = selector.selection_
    low, high = selection.expected_range
    return {
        "task": task.name,
        "seed": seed,
        "error": error,
        "expected": selection.expected_error,
        "in range": low <= error <= high,
        "range": high / low,
        "share kept": len(selection.kept) / len(task.inputs),
        "flash": selection.size.flash,
        "ram": selection.size.ram,
        "cpu": seconds,
        "smaller looks as good": any(
            entry.price < selection.price and entry.expected_error <= selection.expected_error
            for entry in selection.path
        ),
        "selection": selection,
    }


def steadiness(selections: pd.Series) -> dict:
    """Over pairs of seeds: how far the kept sets overlap, and the inputs whose verdict turns."""
    overlaps, turned = [], set()
    for first, second in combinations(selections, 2):
        both, either = {*first.kept} & {*second.kept}, {*first.kept} | {*second.kept}
        overlaps.append(len(both) / len(either) if either else 1.0)
        for name in first.verdicts:
            verdicts = {first.verdicts[name].verdict, second.verdicts[name].verdict}
            if "needed" in verdicts and verdicts & {"redundant", "no sign of use"}:
                turned.add(name)
    return {"overlap": np.mean(overlaps or [1.0]), "turned": len(turned)}


def peer(task: tasks.Task) -> dict:
    start = time.process_time()
    return {"lightgbm": boosting.one_fit(task), "lightgbm cpu": time.process_time() - start}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first", type=int, default=10)
    parser.add_argument("--cut", action="store_true", help="use tasks cut from the public ones")
    options = parser.parse_args()
    chosen = list((tasks.cut if options.cut else tasks.given)(options.data))
    seeds = range(options.first, options.first + options.seeds)
    fewer.Selector().fit(*fewer.simulate(4, 100))  # so that no task pays for loading the kernels
    runs = pd.DataFrame([measure(task, seed) for task in chosen for seed in seeds])
    by_task, by_seed = runs.groupby("task", sort=False), runs.groupby("seed")
    table = by_task.mean(numeric_only=True).drop(columns="seed")
    table[["least", "most"]] = by_task.error.agg(["min", "max"])
    table[["flash", "ram"]] = by_task[["flash", "ram"]].max()
    table = table.join(pd.DataFrame({name: steadiness(s) for name, s in by_task.selection}).T)
    table = table.join(pd.DataFrame({task.name: peer(task) for task in chosen}).T)
    errors = by_seed.error.agg(geometric_mean)
    summary = {
        "share kept": by_seed["share kept"].mean(),
        "tasks in range": by_seed["in range"].sum(),
        "median range": by_seed["range"].median(),
        "cpu over lightgbm": by_seed.cpu.agg(geometric_mean)
        / geometric_mean(table["lightgbm cpu"]),
        "over lightgbm": errors / geometric_mean(table.lightgbm),
    }
    if not options.cut:
        peers = pd.read_csv(options.data / "baselines.csv").pivot(
            index="task", columns="peer", values="error"
        )
        table["over best peer"] = table.error / peers.min(axis=1)
        summary["over best peer"] = errors / geometric_mean(peers.min(axis=1))
        for name, own in peers.items():
            ratios = runs.error / runs.task.map(own)
            summary[f"over {name}"] = np.exp(np.log(ratios).groupby(runs.seed).mean())
    print(table.round(3).to_string(), end="\n\n")
    print(pd.DataFrame(summary).agg(["mean", "min", "max"]).T.round(3).to_string())
    print(f"\nKept sets overlap by {table.overlap.mean():.1%} between seeds.")
    print(f"Inputs whose firm verdict turns with the seed: {table.turned.sum():.0f}.")
    print(f"Runs where a smaller set looks as good: {runs['smaller looks as good'].sum()}.")


if __name__ == "__main__":
    main()

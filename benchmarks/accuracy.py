"""The default selection's test error on the public tasks, beside seven peers.

python benchmarks/accuracy.py DATA [--seeds N] [--cut]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import tasks

import fewer


def measure(task: tasks.Task, seed: int) -> dict:
    selector = fewer.Selector(random_state=seed).fit(*task.split(task.train))
    everything = fewer.Selector(keep=task.inputs, nested=False, random_state=seed)
    return {
        "task": task.name,
        "seed": seed,
        "error": selector.evaluate(*task.split(task.test)),
        "expected": selector.selection_.expected_error,
        "all inputs": everything.fit(*task.split(task.train)).evaluate(*task.split(task.test)),
        "share kept": len(selector.selection_.kept) / len(task.inputs),
    }


def geometric_mean(values: pd.Series) -> float:
    return float(np.exp(np.log(values).mean()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--cut", action="store_true", help="use the tasks cut from the six")
    options = parser.parse_args()
    chosen = (tasks.cut if options.cut else tasks.given)(options.data)
    runs = pd.DataFrame([measure(task, seed) for task in chosen for seed in range(options.seeds)])
    by_task = runs.groupby("task", sort=False)
    table = by_task.mean().drop(columns="seed")
    table[["least", "most"]] = by_task.error.agg(["min", "max"])
    by_seed = runs.groupby("seed")
    summary = {
        "share kept": by_seed["share kept"].mean(),
        "over all inputs": (runs.error / runs["all inputs"]).groupby(runs.seed).agg(geometric_mean),
    }
    if not options.cut:
        peers = pd.read_csv(options.data / "baselines.csv")
        table["over best peer"] = table.error / peers.groupby("task").error.min()
        for peer, error in peers.groupby("peer").error.agg(geometric_mean).items():
            summary[f"over {peer}"] = by_seed.error.agg(geometric_mean) / error
    print(table.round(3).to_string(), end="\n\n")
    print(pd.DataFrame(summary).agg(["mean", "min", "max"]).T.round(3).to_string())


if __name__ == "__main__":
    main()

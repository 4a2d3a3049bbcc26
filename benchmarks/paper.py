"""The ESNigma paper's Table 1 on public data, with the guided search beside it.

python benchmarks/paper.py DATA [--seeds N] [--grid]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import tasks

import fewer

TASKS = {"ble-flat": "euclidean", "ble-hall": "euclidean", "tennessee": "relative"}


def measure(task: tasks.Task, method: str, model: fewer.Reservoir, seed: int) -> dict:
    # The paper's searches need no outer folds to choose; guided runs as users get it.
    options = {"keep": task.inputs} if method == "all inputs" else {"search": method}
    selector = fewer.Selector(
        model, metric=TASKS[task.name], nested=method == "guided", random_state=seed, n_jobs=1
    ).set_params(**options)
    X, y, runs = task.split(task.train)
    start = time.process_time()
    selection = selector.fit(X, y, runs).selection_
    seconds, error = time.process_time() - start, selector.evaluate(*task.split(task.test))
    relative = pd.Series(selection.test_target_errors) / y.std()
    return {
        "task": task.name,
        "method": method,
        "error": error,
        "relative": np.sqrt(np.mean(relative**2)),
        "inputs": len(selection.kept),
        "trainings": selection.trainings,
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--grid", action="store_true", help="tune over the paper's grid")
    options = parser.parse_args()
    model = fewer.Reservoir.paper() if options.grid else fewer.Reservoir()
    fewer.Selector("reservoir").fit(*fewer.simulate(4, 50))  # loads the kernels
    runs = pd.DataFrame(
        measure(tasks.load(options.data, name), method, model, seed)
        for name in TASKS
        for method in ("all inputs", "esnigma", "hill-climb", "guided")
        for seed in range(options.seeds)
    ).groupby(["task", "method"], sort=False)
    table = runs.mean().assign(error_sd=runs.error.std(), most_inputs=runs.inputs.max())
    print(table.round(3).to_string(), end="\n\n")
    peers = pd.read_csv(options.data / "baselines.csv")
    print(peers[peers.task.isin(TASKS) & (peers.peer == "reservoirpy_hill_climb")].to_string())


if __name__ == "__main__":
    main()

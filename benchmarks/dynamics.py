"""The default selection on benchmarks of nonlinear system identification, and on simulated systems.

python benchmarks/dynamics.py DATA [NAME...]
python benchmarks/dynamics.py --simulated [--others N] [--seeds N] [NAME...]
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
import systems

import fewer
from fewer.predictor.parts import StateReadout

_WARM_UP = 50  # rows of a simulated test recording, which are not scored


def selected(
    X: pd.DataFrame, y: pd.Series, groups: pd.Series | None, seed: int
) -> tuple[fewer.Selector, dict]:
    start = time.process_time()
    selector = fewer.Selector(random_state=seed, n_jobs=1).fit(X, y, groups)
    orders = [
        f"{len(part.equations.change)}/{len(part.equations.inward)}"
        for _, part in selector.predictor_.parts
        if isinstance(part, StateReadout)
    ]
    selection = selector.selection_
    return selector, {
        "cpu": round(time.process_time() - start, 1),
        "expected": round(float(selection.expected_error * y.std()), 3),
        "states/units": " ".join(orders),
        "flash": selection.size and selection.size.flash,
    }


def published(folder: Path, seed: int) -> dict:
    """The RMSE of each test recording, after the rows that the benchmark leaves for a start."""
    facts = json.loads((folder / "task.json").read_text())
    train, test = (pd.read_csv(folder / f"{part}.csv") for part in ("train", "test"))
    [target] = facts["targets"]
    inputs = [name for name in train if name not in ("run", target)]
    selector, row = selected(train[inputs], train[target], train.run, seed)
    squares = (np.ravel(selector.predict(test[inputs], groups=test.run)) - test[target]) ** 2
    scored = test.groupby("run").cumcount() >= facts["warmup"]
    errors = np.sqrt(squares[scored].groupby(test.run).mean())
    return {"task": folder.name, "seed": seed, "rmse": errors.round(3).tolist()} | row


def simulated(name: str, seed: int, others: int) -> dict:
    train, test, noise = systems.simulate(name, seed, others)
    selector, row = selected(train.drop(columns="y"), train.y, None, seed)
    errors = (np.ravel(selector.predict(test.drop(columns="y"))) - test.y)[_WARM_UP:]
    row |= {"expected": round(float(row["expected"] / noise), 2), "kept": selector.selection_.kept}
    return {
        "system": name,
        "seed": seed,
        "over noise": round(float(np.sqrt(np.mean(errors**2)) / noise), 2),
    } | row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the data folder, unless simulated, and tasks")
    parser.add_argument("--simulated", action="store_true")
    parser.add_argument("--others", type=int, default=0, help="columns that don't matter")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    if not (options.simulated or options.names):
        parser.error("name the data folder, or pass --simulated")
    for seed in range(options.first, options.first + options.seeds):
        if options.simulated:
            for name in options.names or systems.SYSTEMS:
                print(simulated(name, seed, options.others), flush=True)
            continue
        data, *names = options.names
        for folder in sorted(Path(data, "dynamics").iterdir()):
            if folder.name in names or not names:
                print(published(folder, seed), flush=True)


if __name__ == "__main__":
    main()

"""The default selection on the public tasks with classes, beside LightGBM on hand-made windows.

python benchmarks/classes.py DATA [--seeds N] [--tasks A,B] [--no-peer]

DATA has a folder for each task, with task.json, train.csv and test.csv.
"""

import argparse
import json
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import fewer


@dataclass
class Task:
    name: str
    target: str
    recording: str
    per_recording: bool
    train: pd.DataFrame
    test: pd.DataFrame

    @classmethod
    def read(cls, folder: Path) -> "Task":
        about = json.loads((folder / "task.json").read_text())
        tables = (pd.read_csv(folder / name) for name in ("train.csv", "test.csv"))
        whole = about.get("label") == "recording"
        return cls(folder.name, about["targets"][0], about["recording"], whole, *tables)

    def split(self, table: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
        inputs = table.drop(columns=[self.target, self.recording])
        return inputs, table[self.target], table[self.recording]


def ours(task: Task, seed: int) -> dict:
    start = time.process_time()
    selector = fewer.ClassSelector(per_recording=task.per_recording, n_jobs=1, random_state=seed)
    result = selector.fit(*task.split(task.train)).selection_
    return {
        "cpu": time.process_time() - start,
        "error": selector.evaluate(*task.split(task.test)),
        "expected": result.expected_error,
        "share kept": len(result.kept) / selector.n_features_in_,
        "flash": result.size and result.size.flash,
    }


def windows(inputs: pd.DataFrame) -> np.ndarray:
    """For one recording: 5 lags, 7 averages, 2 spreads and 2 changes of each input."""
    averages = {rows: inputs.ewm(alpha=1 / rows).mean() for rows in (2, 4, 8, 16, 32, 128, 512)}
    lags = [inputs.shift(rows).bfill().fillna(0) for rows in (0, 1, 2, 4, 8)]
    spreads = [((inputs - averages[n]) ** 2).ewm(alpha=1 / n).mean() ** 0.5 for n in (4, 16)]
    return np.hstack([*lags, *averages.values(), *spreads, inputs - lags[1], inputs - averages[8]])


def peer(task: Task) -> dict:
    """LightGBM on all inputs, with its number of trees from four folds."""
    import lightgbm

    start = time.process_time()
    (old, labels, runs), (new, truth, new_runs) = task.split(task.train), task.split(task.test)
    x, new_x = (
        np.vstack([windows(own) for _, own in table.groupby(keys, sort=False)])
        for table, keys in ((old, runs), (new, new_runs))
    )
    y, classes = pd.factorize(labels, sort=True)
    fold = runs.to_numpy() % 4 if runs.nunique() >= 8 else np.arange(len(y)) * 16 // len(y) % 4
    options = {"objective": "multiclass", "num_class": len(classes), "num_leaves": 12}
    options |= {"feature_fraction": 0.3, "extra_trees": True, "max_bin": 63}
    options |= {"num_threads": 1, "verbose": -1}
    folds = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(4)]
    stop = [lightgbm.early_stopping(15, verbose=False)]
    curves = lightgbm.cv(options, lightgbm.Dataset(x, y), 200, folds=folds, callbacks=stop)
    rounds = max(len(curves["valid multi_logloss-mean"]), 20)
    chances = pd.DataFrame(lightgbm.train(options, lightgbm.Dataset(x, y), rounds).predict(new_x))
    if task.per_recording:
        chances, truth = chances.groupby(new_runs).mean(), truth.groupby(new_runs).first()
    wrong = classes[chances.to_numpy().argmax(axis=1)] != truth.to_numpy()
    return {"peer error": wrong.mean(), "peer cpu": time.process_time() - start}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--tasks", type=lambda text: text.split(","))
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    folders = sorted(path.parent for path in options.data.glob("*/task.json"))
    tasks = [Task.read(f) for f in folders if f.name in (options.tasks or [f.name])]
    X, y, run = fewer.simulate()  # so that no task pays for loading the kernels
    fewer.ClassSelector(nested=False, max_inputs=1).fit(X.iloc[:, :2], np.c_[y][:, 0] > 5, run)
    rows = {}
    with threadpool_limits(1):
        for task in tasks:
            own = pd.DataFrame([ours(task, seed) for seed in range(options.seeds)]).mean().to_dict()
            rows[task.name] = own | ({} if options.no_peer else peer(task))
    table = pd.DataFrame(rows).T
    table.loc["mean"] = means = table.mean()
    print(table.round(3).to_string())
    if not options.no_peer:
        print(f"Error: {means['error'] / means['peer error']:.2f} times the peer's.")
        print(f"CPU time: {means['cpu'] / means['peer cpu']:.2f} times the peer's.")


if __name__ == "__main__":
    main()

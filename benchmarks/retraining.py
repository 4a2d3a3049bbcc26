"""How often `fewer compare` names a winner, and whether the word on more data comes true.

python benchmarks/retraining.py FOLDER [--count N] [--first N]

FOLDER has a folder for each task or plant, with train.csv, test.csv and task.json.
"""

import argparse
import json
import logging
from pathlib import Path

import numpy as np
import pandas as pd

import fewer
from fewer.selection.comparison import Comparison, luck_of_training


def compared(first: fewer.Selector, second: fewer.Selector, test: tuple) -> Comparison:
    models, (X, y, run) = (first.predictor_, second.predictor_), test
    luck = luck_of_training([first.selection_, second.selection_])
    return Comparison.of(models, ([model.arrange(X, run, y)] for model in models), luck)


def measure(folder: Path) -> dict:
    targets = json.loads((folder / "task.json").read_text())["targets"]
    train, test = (
        (table.drop(columns=[*targets, "run"]), table[targets], table["run"])
        for table in (pd.read_csv(folder / name) for name in ("train.csv", "test.csv"))
    )
    first, second = (fewer.Selector(random_state=seed, n_jobs=1).fit(*train) for seed in (0, 1))
    result, by_seed = first.selection_, compared(first, second, test)
    if not result.kept:
        return {}
    found = {"seed wins": by_seed.better is not None, "seed": np.divide(*by_seed.errors)}
    needed = [name for name in result.kept if result.verdicts[name].verdict == "needed"]
    if needed and len(result.kept) > 1:
        gone = np.random.default_rng(0).choice(needed)
        rest = fewer.Selector(only=[name for name in result.kept if name != gone], n_jobs=1)
        without = compared(first, rest.fit(*train), test)
        found |= {"whole wins": without.better == 0, "without": 1 / np.divide(*without.errors)}
    # The later half, since the test rows follow it.
    half = fewer.Selector(n_jobs=1).fit(*(own[len(own) // 2 :] for own in train))
    if half.selection_.kept:
        found["promised"] = half.selection_.with_fewer_rows.more_would_help
        found["doubled"] = np.divide(*compared(first, half, test).errors)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    folders = sorted(path.parent for path in options.folder.glob("*/task.json"))
    each = pd.DataFrame({f.name: measure(f) for f in folders[options.first :][: options.count]}).T
    for column, title in ("seed wins", "another seed"), ("whole wins", "a needed input removed"):
        print(f"With {title}, a winner in {each[column].sum()} of {each[column].count()}.")
    costly = each["whole wins"][each.without > 1.25]
    print(f"Where that costs over 25% on the test rows, in {costly.sum()} of {len(costly)}.")
    print("The error after doubling the rows, by whether more data was said to help:")
    print(each.groupby("promised").doubled.agg(["count", "median"]))

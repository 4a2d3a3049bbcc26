"""Whole processes, from their start to their end: against LightGBM, and over shapes and cores.

python benchmarks/speed.py DATA [peer] [by_hand] [shapes] [sizes] [cores] [start]
"""

import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import boosting
import tasks
from timing import Usage, best_time, python

PLANTED = """
import time, numpy as np, pandas as pd, fewer
from scipy.signal import lfilter
random = np.random.default_rng(0)
X = lfilter([0.6], [1, -0.8], random.normal(size=({rows}, {inputs})), axis=0)
effects = np.column_stack([X[:, 0], np.tanh(np.roll(X[:, 1], 3)), 0.5 * X[:, 2] * X[:, 3]])
y = effects @ random.uniform(0.5, 1.5, (3, {targets}))
y += 0.3 * random.normal(size=y.shape)
X = pd.DataFrame(X).add_prefix("x")
if {categories}:
    X["x9"] = random.integers({categories}, size={rows}).astype(str)
fewer.Selector().fit(*fewer.simulate(4, 100))  # loads the kernels
clock = time.process_time if {rows} < 50_000 else time.perf_counter
start = clock()
kept = fewer.Selector(n_jobs={jobs}).fit(X, y).selection_.kept
print(clock() - start, *kept)
"""


def select(data: Path, name: str, out: Path, *more: object) -> Usage:
    folder = data / "tasks" / name
    targets = [f"--target={target}" for target in tasks.load(data, name).targets]
    options = "--recording", "run", "--test", folder / "test.csv", "--json", "--out", out
    return python("-m", "fewer", "select", folder / "train.csv", *targets, *options, *more)


def peer(data: Path, out: Path) -> None:
    """The whole command over one tuned LightGBM fit, whose imports and reading aren't counted."""
    ratios = []
    for task in tasks.given(data):
        ours = select(data, task.name, out, "--jobs", 1)
        theirs = best_time(partial(boosting.one_fit, task), 1)
        ratios.append(ours.cpu / theirs)
        print(f"{task.name}: {ours.cpu:.1f} against {theirs:.1f} CPU s", flush=True)
    print(f"over one LightGBM fit: {geometric_mean(ratios):.2f}x")


def by_hand(data: Path, out: Path) -> None:
    ratios = []
    for name in "debutanizer", "ble-flat", "seoul-bikes", "water-network":
        ours = select(data, name, out, "--jobs", 1)
        theirs = best_time(partial(boosting.elimination, tasks.load(data, name)), 1)
        ratios.append(ours.cpu / theirs)
        print(f"{name}: {ours.cpu:.1f} against {theirs:.1f} CPU s", flush=True)
    print(f"over recursive elimination around LightGBM: {geometric_mean(ratios):.2f}x")


def planted(rows: int, inputs: int, jobs: int = 1, targets: int = 1, categories: int = 0) -> float:
    used = python("-c", PLANTED.format(**locals()))
    seconds, *kept = used.out.split()
    print(
        f"{rows:,} x {inputs}, {targets} target(s), {jobs} core(s): {float(seconds):.1f} s, "
        f"{used.megabytes:.0f} MB, keeps {' '.join(kept)}"
    )
    return float(seconds)


def cores(data: Path, out: Path) -> None:
    print(f"two cores over one: {planted(60_000, 30, 1) / planted(60_000, 30, 2):.2f}x")


def shapes(data: Path, out: Path) -> None:
    base = planted(5000, 10)
    print(f"60 x 100 over 5,000 x 10: {planted(60, 100) / base:.2f}x")
    print(f"200 targets: {planted(5000, 10, targets=200) / base:.2f}x")
    print(f"an input with 50 categories: {planted(5000, 10, categories=50) / base:.2f}x")


def sizes(data: Path, out: Path) -> None:
    base = planted(40_000, 30)
    print(f"ten times the inputs: {planted(40_000, 300) / base:.1f}x")
    base = planted(3000, 200)
    print(f"2,000 inputs over 200: {planted(3000, 2000) / base:.1f}x")


def start(data: Path, out: Path) -> None:
    def seconds(*arguments: object) -> float:
        return min(python(*arguments).wall for _ in range(7))

    select(data, "ble-hall", out)
    predict = seconds("-m", "fewer", "predict", out, data / "tasks" / "ble-hall" / "test.csv")
    imports = seconds("-c", "import numpy, pandas, pyarrow.csv, numba, scipy.linalg, typer")
    print(f"--help: {seconds('-m', 'fewer', '--help'):.2f} s")
    print(
        f"predict: {predict:.2f} s; its libraries' import {imports:.2f} s: {predict / imports:.2f}x"
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peer, by_hand, shapes, sizes, cores, start)}
    with tempfile.TemporaryDirectory() as scratch:
        for chosen in sys.argv[2:] or parts:
            parts[chosen](Path(sys.argv[1]).resolve(), Path(scratch))

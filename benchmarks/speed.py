"""Whole processes, from their start to their end: against reservoirpy, over cores and over sizes.

python benchmarks/speed.py DATA [peer] [cores] [scale] [start]
"""

import json
import sys
import tempfile
from pathlib import Path

import tasks
from timing import Usage, python

HERE = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n"
PLANTED = """
import time, numpy as np, fewer
from scipy.signal import lfilter
random = np.random.default_rng(0)
X = lfilter([0.6], [1, -0.8], random.normal(size=({rows}, {inputs})), axis=0)
y = np.tanh(np.roll(X[:, 0], 3)) + 0.5 * X[:, 1] * X[:, 2] + X[:, 3]
y += 0.3 * random.normal(size={rows})
fewer.Selector().fit(X[:200, :4], y[:200])  # loads the kernels
start = time.perf_counter()
kept = fewer.Selector({model!r}, n_jobs={jobs}).fit(X, y).selection_.kept
print(time.perf_counter() - start, *kept)
"""


def select(data: Path, name: str, out: Path) -> Usage:
    folder = data / "tasks" / name
    targets = [f"--target={target}" for target in tasks.load(data, name).targets]
    options = "--recording", "run", "--test", folder / "test.csv", "--json", "--out", out
    return python("-m", "fewer", "select", folder / "train.csv", *targets, *options)


def peer(data: Path, out: Path) -> None:
    for name in "tennessee", "turbofan":
        ours = min(select(data, name, out) for _ in range(4))
        load = f"tasks.load(pathlib.Path({str(data)!r}), {name!r})"
        theirs = python(
            "-c", f"{HERE}import pathlib, peers, tasks; print(peers.hill_climb({load}))"
        )
        result = json.loads(ours.out)
        print(
            f"{name}: fewer {ours.cpu:.2f} CPU s ({ours.wall:.2f} s on the clock), keeps "
            f"{len(result['kept'])}, test error {result['test_error']:.3f}; reservoirpy "
            f"{theirs.cpu:.1f} CPU s, {theirs.out.strip()}: "
            f"{theirs.cpu / ours.cpu:.1f}x"
        )


def planted(rows: int, inputs: int, jobs: int | None = None, model: str = "auto") -> float:
    used = python("-c", PLANTED.format(rows=rows, inputs=inputs, jobs=jobs, model=model))
    seconds, *kept = used.out.split()
    print(
        f"{model}, {rows:,} x {inputs}, {jobs or 'all'} cores: {float(seconds):.1f} s, "
        f"{used.megabytes:.0f} MB, keeps {' '.join(kept)}"
    )
    return float(seconds)


def cores(data: Path, out: Path) -> None:
    print(f"two cores over one: {planted(100_000, 30, 1) / planted(100_000, 30, 2):.2f}x")


def scale(data: Path, out: Path) -> None:
    base = planted(40_000, 30)
    print(f"ten times the rows: {planted(400_000, 30) / base:.1f}x")
    print(f"ten times the inputs: {planted(40_000, 300) / base:.1f}x")
    planted(40_000, 300, model="dictionary")


def start(data: Path, out: Path) -> None:
    def seconds(*arguments: object) -> float:
        return min(python(*arguments).wall for _ in range(7))

    select(data, "ble-hall", out)
    predict = seconds("-m", "fewer", "predict", out, data / "tasks" / "ble-hall" / "test.csv")
    imports = seconds(
        "-c", "import numpy, pandas, pyarrow.csv, numba, scipy.linalg, typer, chardet"
    )
    print(f"--help: {seconds('-m', 'fewer', '--help'):.2f} s")
    print(
        f"predict: {predict:.2f} s; its libraries' import {imports:.2f} s: {predict / imports:.2f}x"
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peer, cores, scale, start)}
    with tempfile.TemporaryDirectory() as scratch:
        for chosen in sys.argv[2:] or parts:
            parts[chosen](Path(sys.argv[1]).resolve(), Path(scratch))

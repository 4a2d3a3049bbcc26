"""Selects on a folder of Parquet files, and on one of them: the time, the memory and the answer.

python benchmarks/scale.py FOLDER [--files 40] [--rows 500000] [--workers 2]

It writes the files into FOLDER, unless they are there. With --workers, it selects again on a local
Dask cluster. The default size takes 2.5 GB of disk.
"""

import argparse
import json
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from timing import Usage, python

TRUE = ["x0", "x1", "x2", "x3"]


def write(path: Path, rows: int, seed: int) -> None:
    """30 inputs with autocorrelation 0.9. Four of them make the target, with noise of 0.1."""
    import numpy as np
    import pandas as pd
    from scipy.signal import lfilter

    random = np.random.default_rng(seed)
    x = lfilter([0.19**0.5], [1, -0.9], random.standard_normal((30, rows), np.float32))
    y = x[0] + np.tanh(2 * np.roll(x[1], 3)) + 0.5 * x[2] * x[3] + 0.1 * random.normal(size=rows)
    table = pd.DataFrame(x.T, columns=[f"x{i}" for i in range(30)]).assign(y=y).astype("float32")
    table["time"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(seed * rows + table.index, "s")
    table.to_parquet(path, use_dictionary=False)


def select(path: Path, *options: str) -> Usage:
    """From the start of the process to its report."""
    with tempfile.TemporaryDirectory() as out:
        return python("-m", "fewer", "select", path, "--target=y", "--json", "--out", out, *options)


def show(name: str, run: Usage) -> None:
    result = json.loads(run.out)
    kept = "the true inputs" if result["kept"] == TRUE else result["kept"]
    print(
        f"{name}: {result['rows']:,} rows, {run.cpu:.1f} s of CPU, {run.wall:.1f} s, "
        f"{run.megabytes:,.0f} MB; kept {kept}, RMSE {result['target_errors']['y']:.4f}",
        flush=True,
    )


def peak() -> float:
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def on_cluster(folder: Path, workers: int, expected: Usage) -> None:
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=workers, **options) as cluster, cluster.get_client() as client:
        run = select(folder, "--scheduler", cluster.scheduler_address)
        peaks = ", ".join(f"{own:,.0f}" for own in client.run(peak).values())
    show("cluster, the client alone", run)
    print(f"workers: {peaks} MB; the same result: {run.out == expected.out}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", type=int, default=40)
    parser.add_argument("--rows", type=int, default=500_000, help="in each file")
    parser.add_argument("--workers", type=int, default=0)
    asked = parser.parse_args()
    paths = [asked.folder / f"part{i}.parquet" for i in range(asked.files)]
    asked.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as apart:
        # In another process, since a child's peak of memory starts from its parent's.
        small = Path(folder, "small.parquet")
        wanted = [(path, asked.rows, i) for i, path in enumerate(paths) if not path.exists()]
        list(apart.map(write, *zip((small, 3000, 0), *wanted, strict=True)))
        select(small)  # so that no run below compiles
    show("one file", one := select(paths[0]))
    show("all files", every := select(asked.folder))
    print(f"ratio: {every.cpu / one.cpu:.1f} in CPU time, {every.wall / one.wall:.1f} by the clock")
    if asked.workers:
        on_cluster(asked.folder, asked.workers, every)


if __name__ == "__main__":
    main()

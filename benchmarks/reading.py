"""Times fewer.read against pandas on generated logs.

Usage: python benchmarks/reading.py [ROWS]
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from fewer.files import read


def make_log(rows, inputs):
    values = np.random.default_rng(0).normal(50, 10, (rows, inputs + 1)).round(3)
    frame = pd.DataFrame(values, columns=[*(f"sensor {i}" for i in range(inputs)), "level"])
    frame.insert(0, "time", pd.date_range("2025-01-01", periods=rows, freq="10s"))
    return frame


def cpu_seconds(work, runs=3):
    """The least of some runs, summed over threads."""
    times = []
    for _ in range(runs):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def show(name, rows, own, peer):
    print(f"{name:28}{rows:10,}{own:7.2f}s{peer:7.2f}s{own / peer:7.1f}", flush=True)


def one_file(folder, rows):
    log, german = make_log(rows, 8), {"sep": ";", "decimal": ","}
    cases = {
        "clean, with dates": (log, {}, {}),
        "clean, 4 inputs, CRLF": (make_log(rows, 4), {}, {"lineterminator": "\r\n"}),
        "clean, numbers only": (log.drop(columns="time"), {}, {}),
        "clean, 1,000 inputs": (make_log(rows // 100, 1000), {}, {}),
        "decimal commas, day first": (log, german, {"date_format": "%d.%m.%Y %H:%M:%S"}),
    }
    path = folder / "log"
    for name, (frame, dialect, saving) in cases.items():
        frame.to_csv(path, index=False, **dialect, **saving)
        own = cpu_seconds(partial(read, path, "level"))
        show(name, len(frame), own, cpu_seconds(partial(pd.read_csv, path, **dialect)))
    log.to_parquet(path)
    own = cpu_seconds(partial(read, path, "level"))
    show("Parquet", rows, own, cpu_seconds(partial(pd.read_parquet, path)))


def merge_asof(paths):
    joined, *others = (pd.read_csv(path, parse_dates=["time"]) for path in paths)
    for other in others:
        joined = pd.merge_asof(joined, other, on="time")
    return joined


def ten_files(folder, rows):
    """A file for each sensor and one for the target, each on its own second of the step."""
    log, paths = make_log(rows, 9), []
    for lead, name in enumerate(reversed(log.columns[1:])):
        paths.append(folder / f"{name}.csv")
        own = {"time": log.time - pd.Timedelta(seconds=lead), name: log[name]}
        pd.DataFrame(own).to_csv(paths[-1], index=False)
    table = read(paths, "level")
    assert np.array_equal(table.X[table.y.level.notna()], merge_asof(paths)[table.X.columns])
    own = cpu_seconds(partial(read, paths, "level"), runs=2)
    show("ten files, joined by time", rows, own, cpu_seconds(partial(merge_asof, paths), runs=2))


def command_seconds(*arguments):
    """The CPU time of the whole process."""
    before = sum(os.times()[2:4])
    command = [sys.executable, "-m", "fewer", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    return sum(os.times()[2:4]) - before


def small_files(folder, files=3000):
    """`fewer predict` on many files. Its peer is the same command on the same rows in one."""
    for rows in 20, 200:
        log, each = make_log(files * rows, 4), folder / f"of {rows}"
        log.to_csv(folder / "whole.csv", index=False)
        log[:2000].to_csv(folder / "train.csv", index=False)
        each.mkdir()
        for i in range(files):
            log[i * rows : (i + 1) * rows].to_csv(each / f"{i}.csv", index=False)
        train = [
            folder / "train.csv",
            "--target",
            "level",
            "--keep",
            "sensor 0",
            "--keep",
            "sensor 1",
        ]
        command_seconds("select", *train, "--out", folder / "run")
        own, peer = (
            min(command_seconds("predict", folder / "run", path) for _ in range(2))
            for path in (each, folder / "whole.csv")
        )
        show(f"predict, {files:,} files of {rows}", len(log), own, peer)


def main(rows=1_000_000):
    print(f"{'file':28}{'rows':>10}{'fewer':>8}{'peer':>8}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as folder:
        one_file(Path(folder), rows)
        ten_files(Path(folder), rows)
        small_files(Path(folder))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

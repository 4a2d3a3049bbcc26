"""Times fewer.read against pandas.read_csv on generated logs.

Usage: python benchmarks/reading.py [ROWS]
"""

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


def cpu_seconds(work):
    """The least of three runs, summed over threads."""
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main(rows=1_000_000):
    log, german = make_log(rows, 8), {"sep": ";", "decimal": ","}
    cases = {
        "clean, with dates": (log, {}, {}),
        "clean, 4 inputs, CRLF": (make_log(rows, 4), {}, {"lineterminator": "\r\n"}),
        "clean, numbers only": (log.drop(columns="time"), {}, {}),
        "clean, 1,000 inputs": (make_log(rows // 100, 1000), {}, {}),
        "decimal commas, day first": (log, german, {"date_format": "%d.%m.%Y %H:%M:%S"}),
    }
    print(f"{'file':28}{'rows':>10}{'fewer':>8}{'pandas':>8}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for name, (frame, dialect, saving) in cases.items():
            frame.to_csv(path, index=False, **dialect, **saving)
            own = cpu_seconds(partial(read, path, "level"))
            peer = cpu_seconds(partial(pd.read_csv, path, **dialect))
            print(f"{name:28}{len(frame):10,}{own:7.2f}s{peer:7.2f}s{own / peer:7.1f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""Data that counts as long once `shrink` has made every threshold small."""

import numpy as np
import pandas as pd
from planted import drift

SMALL = {
    "fewer.scale.sampling.SAMPLE_ROWS": 2048,
    "fewer.scale.sampling.WINDOW": 256,
    "fewer.scale.sampling._FEWEST_LABELS": 200,
    "fewer.scale.batches.BATCH_ROWS": 5000,
    "fewer.scale.batches._RUN_UP": 32,
    "fewer.files.blocks.BLOCK_BYTES": 100_000,
    "fewer.files.blocks.BLOCK_CELLS": 10_000,
    "fewer.files.blocks._FEWEST_ROWS": 1000,
    "fewer.files.blocks._FIRST_BYTES": 4096,
}


def shrink(monkeypatch):
    for name, value in SMALL.items():
        monkeypatch.setattr(name, value)


def long_table(rows=24_000, seed=0):
    """y needs a and b, of a to d."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(drift(random, rows, 4, 0.8).round(4), columns=[*"abcd"])
    return table.assign(y=(table.a - 0.5 * table.b + 0.1 * random.normal(size=rows)).round(4))


def timed(table):
    times = pd.Timestamp("2024-05-13") + pd.to_timedelta(np.arange(len(table)), "s")
    return table.assign(time=times)


def write(table, folder, files, suffix="parquet"):
    folder.mkdir()
    for i, rows in enumerate(np.array_split(np.arange(len(table)), files)):
        part, path = table.iloc[rows], folder / f"day{i}.{suffix}"
        if suffix == "parquet":
            part.to_parquet(path, index=False, row_group_size=1700)
        else:
            part.to_csv(path, index=False)
    return folder

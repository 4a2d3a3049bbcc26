"""A few sensors for a whole network, beside the peers, and the time that large networks take.

python benchmarks/networks.py DATA [public] [default] [large]
"""

import sys
import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from timing import python

import fewer

SIZES = 3, 6, 12
CAP = 1.5  # SDs: one sensor that leaves its range must not decide the error
LARGE = """
import time, numpy as np, pandas as pd, fewer
from scipy.signal import lfilter
random, causes = np.random.default_rng(0), {causes}
hidden = lfilter([0.436], [1, -0.9], random.normal(size=(10_000, causes)), axis=0)
mix = random.normal(size=(causes, 1000)) if causes < 100 else np.eye(causes)[:, np.arange(1000) % causes]
X = hidden @ (mix / np.linalg.norm(mix, axis=0)) + 0.1 * random.normal(size=(10_000, 1000))
del hidden
start = time.process_time()
kept = fewer.NetworkSelector(n_jobs=1).fit(pd.DataFrame(X).add_prefix("s")).selection_.kept
print(time.process_time() - start, len(kept))
"""  # noqa: E501


def measure(folder: Path, **settings: object) -> dict:
    train, test = (pd.read_csv(folder / f"{part}.csv") for part in ("train", "test"))
    train_runs, test_runs = train.pop("run"), test.pop("run")
    start = time.process_time()
    selector = fewer.NetworkSelector(n_jobs=1, **settings).fit(train, groups=train_runs)
    seconds, selection = time.process_time() - start, selector.selection_
    estimates = selector.predict(test[selection.kept], groups=test_runs)
    errors = np.sqrt((((estimates - test) / train.std()) ** 2).mean())
    errors[selection.kept] = 0
    return {
        "task": folder.name,
        "kept": len(selection.kept),
        "error": np.sqrt((errors.clip(upper=CAP) ** 2).mean()),
        "expected": selection.expected_error,
        "dropped within 0.3": (errors[selection.dropped] <= 0.3).mean(),
        "worst": errors.max(),
        "cpu": seconds,
    }


def public(data: Path) -> None:
    folders = sorted((data / "networks").iterdir())
    table = pd.DataFrame([measure(folder, max_inputs=k) for folder in folders for k in SIZES])
    table = table.set_index(["task", "kept"])[["error", "expected", "cpu"]]
    peers = pd.read_csv(data / "network-baselines.csv").pivot(
        index=["task", "kept"], columns="peer", values="error"
    )
    table["over SSPOR"] = table.error / peers.pysensors_sspor
    table["over best peer"] = table.error / peers.min(axis=1)
    print(table.round(3).to_string(), table.agg(geometric_mean).round(3).to_string(), sep="\n\n")


def default(data: Path) -> None:
    table = pd.DataFrame(map(measure, sorted((data / "networks").iterdir())))
    print(table.round(3).to_string(index=False))


def large(data: Path) -> None:
    """1,000 sensors that mix 10 or 60 causes, that are 500 pairs, or that are all unrelated."""
    for causes in 10, 60, 500, 1000:
        used = python("-c", LARGE.format(causes=causes))
        seconds, kept = used.out.split()
        print(
            f"{causes} causes: keeps {kept}, in {float(seconds):.0f} s and {used.megabytes:.0f} MB"
        )


if __name__ == "__main__":
    fewer.NetworkSelector().fit(fewer.simulate(4, 100)[0])  # loads the kernels
    for name in sys.argv[2:] or ["public", "default", "large"]:
        globals()[name](Path(sys.argv[1]))

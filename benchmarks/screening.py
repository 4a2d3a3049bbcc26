"""How often `screen` is fooled, how often it finds a weak input, and how fast it and the maps are.

    python benchmarks/screening.py [--trials 200] [--seed 0] [--only PART] [--data DATA]

The parts are levels, hard, across, real, law, maps and speed; real needs --data.
The peer is the usual test of a correlation at each lag, with Bonferroni's correction.
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import signal, stats
from sklearn.manifold import smacof

import fewer
from fewer.data.preparing import make_dataset
from fewer.screening.labels import group_labels
from fewer.screening.recordings import tails_across_recordings
from fewer.screening.relevance import LEVEL, SHARE_ACROSS

ROWS, INPUTS, WEIGHT, LAG, LAGS = 1000, 20, 0.2, 5, 31
SLIDES = [[1, 0.8, 0.6, -0.1], [0.8, 1, 0.3, 0.3], [0.6, 0.3, 1, 0.5], [-0.1, 0.3, 0.5, 1]]
TIME = np.arange(ROWS)[:, None]


def drift(random, memory, shape=(ROWS, 1 + INPUTS)):
    return signal.lfilter([1], [1, -memory], random.normal(size=shape), axis=-2)


def plus(course, memory=0.0):
    """Independent series, the target first, that all follow `course`."""
    return lambda random: (drift(random, memory) + course, None)


def recordings(random, length, memory, course=lambda time, start: 0):
    count = ROWS // length
    levels = 5 * random.normal(size=(count, 1, 1 + INPUTS))
    shared = course(TIME[:length], random.integers(1000, size=(count, 1, 1)))
    table = drift(random, memory, (count, length, 1 + INPUTS)) + levels + shared
    return table.reshape(ROWS, -1), np.arange(ROWS) // length


def with_outages(random):
    table = drift(random, 1)
    table[np.repeat(random.random(ROWS // 10) < 0.3, 10), 1:] = np.nan
    return table, None


def with_stalls(random):
    running = np.repeat(random.random(ROWS // 10) > 0.3, 10)
    table = drift(random, 0.5) + TIME / 20
    return table[np.maximum.accumulate(running * TIME[:, 0])], None


def with_rare_target(random):
    table = drift(random, 0.95) + 4 * day(TIME)
    table[random.random(ROWS) > 0.1, 0] = np.nan
    return table, None


def day(time, start=0):
    return np.sin(2 * np.pi * (time + start) / 24)


BASIC = {
    "white noise": plus(0),
    "autocorrelation 0.95": plus(0, 0.95),
    "random walks": plus(0, 1),
    "common trend": plus(TIME / 100),
}
HARD = {
    "curved trend": plus(5 * np.exp(-TIME / 150)),
    "daily wave": plus(2 * day(TIME)),
    "on and off, period 96": plus(3 * (TIME % 96 < 40), 0.9),
    "skewed": lambda random: (np.exp(drift(random, 0)), None),
    "walks, recordings of 20": partial(recordings, length=20, memory=1),
    "walks, recordings of 50": partial(recordings, length=50, memory=1),
    "wave, recordings of 100": partial(
        recordings, length=100, memory=0, course=lambda time, start: 2 * day(time, start)
    ),
    "warm-up, recordings of 50": partial(
        recordings, length=50, memory=0.5, course=lambda time, _: 5 * np.exp(-time / 10)
    ),
    "walks with outages": with_outages,
    "trend, logger stalls": with_stalls,
    "wave, target on 10% of rows": with_rare_target,
}


def apart(make, count=4):
    """Recordings of uneven lengths. `make(random, time)` draws each, with unrelated columns."""

    def draw(random):
        lengths = random.integers(150, 350, count)
        table = np.vstack([make(random, np.arange(length)[:, None]) for length in lengths])
        return table, np.repeat(np.arange(count), lengths)

    return draw


def noise(random, time, *poles):
    """With the autoregressive `poles`; white without any."""
    white = random.normal(size=(200 + len(time), 1 + INPUTS))
    return signal.lfilter([1], np.poly(poles).real, white, axis=0)[200:]


def each(random):
    return random.normal(size=1 + INPUTS)


# What could fool the test across recordings.
RECORDINGS = {
    "walks": apart(lambda r, t: noise(r, t, 1)),
    "walks, 12 recordings": apart(lambda r, t: noise(r, t, 1), 12),
    "smooth drift": apart(lambda r, t: noise(r, t, 0.97, 0.97, 0.97)),
    "resonance": apart(lambda r, t: noise(r, t, 0.97 + 0.15j, 0.97 - 0.15j)),
    "rare jumps": apart(
        lambda r, t: (noise(r, t) * (noise(r, t) > 2.5)).cumsum(axis=0) + noise(r, t) / 50
    ),
    "noisy and quiet recordings": apart(lambda r, t: noise(r, t, 0.9) * np.exp(r.normal())),
    "a slope each": apart(lambda r, t: noise(r, t) + each(r) * t / 25),
    "starts far from rest": apart(lambda r, t: noise(r, t) + 20 * each(r) * np.exp(-t / 30)),
    "common warm-up": apart(lambda r, t: noise(r, t) + 20 * np.exp(-t / 30)),
    "common wave": apart(lambda r, t: noise(r, t, 0.9) + 4 * day(t, r.integers(24))),
}


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def peer_finds_any(X, y):
    X, known = np.where(np.isnan(X), np.nanmean(X, axis=0), X), np.flatnonzero(~np.isnan(y))
    rows = known[known >= LAGS]
    tails = [stats.pearsonr(X[rows - lag], y[rows, None], axis=0).pvalue for lag in range(LAGS)]
    return np.min(tails) * np.size(tails) < 0.05


def trial(make, random):
    table, groups = make(random)
    X, unrelated = table[:, 1:], table[:, 0]
    planted = pd.Series(X[:, 0]).ffill().bfill().to_numpy()
    y = unrelated + WEIGHT * planted[np.maximum(np.arange(ROWS) - LAG, 0)]
    found = fewer.screen(X, y, groups).iloc[0]
    fooled = fewer.screen(X, unrelated, groups)["relevant"].any()
    return fooled, peer_finds_any(X, unrelated), found.relevant, found.relevant and found.lag == LAG


def levels(options, kinds=BASIC):
    print(f"| {options.trials} trials | fooled | peer fooled | found | found at its lag |")
    print("|---|---|---|---|---|")
    for seed, (name, make) in enumerate(kinds.items()):
        random = np.random.default_rng([options.seed, seed])
        shares = np.mean([trial(make, random) for _ in range(options.trials)], axis=0)
        print(f"| {name} |", " | ".join(f"{share:.1%}" for share in shares), "|", flush=True)


def hard(options):
    levels(options, HARD)


def across(options):
    """False alarms on few recordings, and those that the test across recordings raises."""
    print(f"| {options.trials} trials | fooled | by the test across recordings |\n|---|---|---|")
    for seed, (name, make) in enumerate(RECORDINGS.items()):
        random = np.random.default_rng([options.seed, seed])
        drawn = (make(random) for _ in range(options.trials))
        shares = np.mean([alarms(table[:, 1:], table[:, 0], run) for table, run in drawn], axis=0)
        print(f"| {name} |", " | ".join(f"{share:.1%}" for share in shares), "|", flush=True)


def alarms(X, y, groups):
    if not fewer.screen(X, y, groups)["relevant"].any():
        return False, False
    data = make_dataset(X, y, groups)
    tails = tails_across_recordings(data, group_labels(data, data.labelled))
    return True, tails.min() < LEVEL * SHARE_ACROSS


def real(options):
    """On public tasks: finds among the inputs that predict the test rows, and false alarms."""
    if options.data is None:
        return
    tasks = []
    print("| task | recordings | inputs | relevant | predict alone | of those, relevant |")
    print("|---|--:|--:|--:|--:|--:|")
    for folder in sorted((options.data / "tasks").iterdir()):
        targets = json.loads((folder / "task.json").read_text())["targets"]
        train, test = (pd.read_csv(folder / f"{part}.csv") for part in ("train", "test"))
        X, y = train.drop(columns=["run", *targets]), train[targets]
        found = fewer.screen(X, y, train["run"]).set_index("name")["relevant"]
        X = X.select_dtypes("number").loc[:, lambda table: table.nunique() > 1].ffill().bfill()
        good = [c for c in X if any(explained(train, test, c, t) > 0.15 for t in targets)]
        counts = train["run"].nunique(), len(found), found.sum(), len(good), found[good].sum()
        print(f"| {folder.name} |", " | ".join(map(str, counts)), "|", flush=True)
        tasks.append((X.to_numpy(), y.to_numpy()))
    random = np.random.default_rng(options.seed)
    shares = np.mean([alarms(*mismatched(random, tasks)) for _ in range(options.trials)], axis=0)
    print("Inputs from other tasks: fooled in {:.1%}, across recordings in {:.1%}".format(*shares))


def explained(train, test, name, target):
    """R² on the test rows of a line through one input, against the training mean."""
    train, test = (rows[[name, target]].dropna().to_numpy().T for rows in (train, test))
    errors = np.polyval(np.polyfit(*train, 1), test[0]) - test[1]
    return 1 - np.mean(errors**2) / np.mean((train[1].mean() - test[1]) ** 2)


def mismatched(random, tasks):
    """One task's targets, cut into recordings, beside stretches of the other tasks' inputs."""
    own = random.integers(len(tasks))
    y = tasks[own][1][:3000]
    others = [X for k, (X, _) in enumerate(tasks) if k != own and len(X) >= len(y)]
    columns = [
        X[random.integers(len(X) - len(y) + 1) :, random.integers(X.shape[1])][: len(y)]
        for X in (others[k] for k in random.integers(len(others), size=INPUTS))
    ]
    return np.column_stack(columns), y, np.arange(len(y)) * random.choice([2, 4, 8]) // len(y)


def law(_):
    random = np.random.default_rng(0)
    for rows, inputs in (20, 1), (20, 5), (100, 30):
        X, y = random.normal(size=(5000, rows, inputs)), random.normal(size=(5000, rows, 1))
        errors = 1 - ((np.linalg.qr(X).Q.mT @ y) ** 2).sum(axis=(1, 2)) / (y**2).sum(axis=(1, 2))
        expected = fewer.chance_error(rows, inputs)
        agreement = stats.kstest(errors, expected.cdf).pvalue
        print(
            f"{rows} rows, {inputs} inputs: mean error {errors.mean():.4f}, by the law "
            f"{expected.mean():.4f}; Kolmogorov-Smirnov p {agreement:.2f}"
        )


def maps(_):
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 8)) @ random.normal(size=(8, 500)) ** 3
    R = np.corrcoef(X + random.normal(size=X.shape), rowvar=False)
    fewer.correlation_map(SLIDES).plot()
    for method in "distance", "angle":
        for dimensions in 2, 3:
            small = timed(fewer.correlation_map, R[:30, :30], method, dimensions)[1]
            large, seconds = timed(fewer.correlation_map, R, method, dimensions)
            print(
                f"{method} in {dimensions}D: the slides' matrix has misfit "
                f"{fewer.correlation_map(SLIDES, method, dimensions).misfit:.8f}; "
                f"30 inputs take {1000 * small:.0f} ms; 500 take {seconds:.2f} s "
                f"(misfit {large.misfit:.0f}) and {timed(large.plot)[1]:.2f} s to draw"
            )
    (_, stress), seconds = timed(smacof, 1 - np.abs(R), n_init=11, random_state=0)
    print(f"scikit-learn's SMACOF in 2D, 11 starts: {seconds:.2f} s (misfit {2 * stress:.0f})")


def speed(_):
    random = np.random.default_rng(0)
    fewer.screen(drift(random, 1), drift(random, 1)[:, 0])
    for name, cycle in ("random walks", 0), ("with a daily wave", 5):
        table = drift(random, 1, (10_000, 501)) + cycle * day(np.arange(10_000)[:, None])
        X, y = table[:, 1:], table[:, 0]
        own, peer = timed(fewer.screen, X, y)[1], timed(peer_finds_any, X, y)[1]
        print(f"10,000 x 500, {name}: {own:.1f} CPU seconds, {own / peer:.1f} times the peer's")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (levels, hard, across, real, law, maps, speed)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", type=Path, help="the folder that holds tasks/")
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        parts[name](options)

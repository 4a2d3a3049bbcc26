"""How often `screen` is fooled, how often it finds a weak input, and how fast it and the maps are.

    python benchmarks/screening.py [--trials 200] [--hard] [--only levels|law|maps|speed]

The peer is the usual test of a correlation at each lag, with Bonferroni's correction.
"""

import argparse
import time
from functools import partial

import numpy as np
import pandas as pd
from scipy import signal, stats
from sklearn.manifold import smacof

import fewer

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
    X, noise = table[:, 1:], table[:, 0]
    planted = pd.Series(X[:, 0]).ffill().bfill().to_numpy()
    y = noise + WEIGHT * planted[np.maximum(np.arange(ROWS) - LAG, 0)]
    found = fewer.screen(X, y, groups).iloc[0]
    fooled = fewer.screen(X, noise, groups)["relevant"].any()
    return fooled, peer_finds_any(X, noise), found.relevant, found.relevant and found.lag == LAG


def levels(options):
    print(f"| {options.trials} trials | fooled | peer fooled | found | found at its lag |")
    print("|---|---|---|---|---|")
    for seed, (name, make) in enumerate((HARD if options.hard else BASIC).items()):
        random = np.random.default_rng(seed)
        shares = np.mean([trial(make, random) for _ in range(options.trials)], axis=0)
        print(f"| {name} |", " | ".join(f"{share:.1%}" for share in shares), "|", flush=True)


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
    parts = {part.__name__: part for part in (levels, law, maps, speed)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--hard", action="store_true", help="cycles, recordings and gaps")
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        parts[name](options)

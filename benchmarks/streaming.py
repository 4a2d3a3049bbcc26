"""The streaming forecaster: accuracy and bandwidth on video, recovery, speed and memory.

python benchmarks/streaming.py DATA [--only video|recovery|speed|memory]

DATA holds video-baselines.csv, and video/NAME.csv for each trace that it names.
"""

import argparse
import csv
import resource
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from fewer import Forecaster
from fewer.terms import Program, Term

SKIPPED = 1200  # frames that the baselines leave out too
NOISE = 0.3


def bandwidth(sizes, reserved):
    overflow = np.mean(sizes > reserved)
    fixed = np.quantile(sizes, 1 - overflow)  # chosen in hindsight, which favours it
    print(
        f"  the 0.99 quantile overflows on {overflow:.2%} of frames, and saves "
        f"{1 - reserved.mean() / fixed:.1%} over a fixed reservation that overflows as often"
    )


def video(data):
    with (data / "video-baselines.csv").open() as file:
        peers = list(csv.DictReader(file))
    ratios = []
    for trace, period in dict.fromkeys((peer["trace"], int(peer["period"])) for peer in peers):
        sizes = np.loadtxt(data / "video" / f"{trace}.csv", skiprows=1)
        forecaster, forecasts, reserved, most = Forecaster(period=period), [], [], 0
        for size in sizes.tolist():
            forecasts.append(forecaster.forecast())
            reserved.append(forecaster.forecast(quantile=0.99))
            forecaster.learn_one(size)
            most = max(most, len(forecaster.terms))
        error = 100 * np.sum((sizes - forecasts)[SKIPPED:] ** 2) / np.sum(sizes[SKIPPED:] ** 2)
        best = min(float(peer["error"]) for peer in peers if peer["trace"] == trace)
        ratios.append(error / best)
        print(
            f"{trace}: error {error:.3f}, best peer {best:.3f}, ratio {error / best:.3f}; "
            f"at most {most} of {len(forecaster.dictionary)} terms; "
            f"least forecast {np.nanmin(forecasts):.0f}"
        )
        bandwidth(sizes[1:], np.array(reserved[1:]))
    print(f"geometric mean of the ratios: {np.exp(np.mean(np.log(ratios))):.3f}")


def rows_to_find_a_new_law(seed, period):
    random = np.random.default_rng(seed)
    change, x, y = random.integers(2000, 3000), random.normal(size=(5000, 3)), np.zeros(5000)
    (a, b, c), forecaster = x.T, Forecaster(period=period)
    for t in range(3, len(y)):
        old = 0.6 * y[t - 1] + 0.8 * a[t - 1]
        new = -0.4 * y[t - 2] + 0.7 * b[t - 1] * c[t - 1] + 0.6 * a[t - 3]
        y[t] = (old if t < change else new) + NOISE * random.normal()
        forecaster.learn_one(y[t], dict(zip("abc", x[t], strict=True)))
        if t >= change and {"y[t-1]", "b*c", "a[t-2]"} <= set(map(str, forecaster.terms)):
            return t - change + 1
    return np.inf


def error_after_a_stall(seed, target_too):
    """Over the 200 rows after an input, or everything, stood still for 20,000."""
    random = np.random.default_rng(seed)
    forecaster, y, x, errors = Forecaster(), 0.0, 0.0, []
    for t in range(22_200):
        stalled = 2000 <= t < 22_000
        if not (stalled and target_too):
            y = 0.6 * y + 0.8 * x + NOISE * random.normal()
        if not stalled:
            x = random.normal()
        errors.append(y - forecaster.forecast())
        forecaster.learn_one(y, {"a": x})
    return np.sqrt(np.mean(np.square(errors[-200:]))) / NOISE


def recovery(_):
    for period in (None, 12):
        rows = [rows_to_find_a_new_law(seed, period) for seed in range(21)]
        print(f"new law, period {period}: median {np.median(rows):.0f} rows, most {max(rows)}")
    for name, target_too in (("an input", False), ("every column", True)):
        errors = [error_after_a_stall(seed, target_too) for seed in range(5)]
        print(f"200 rows after a stall of {name}: at worst {max(errors):.2f} times the noise")


def stream(rows, period, seed=0):
    random, y, a = np.random.default_rng(seed), 0.0, 0.0
    for t in range(rows):
        y = 0.6 * y + 0.8 * a + (t % period == 0 if period else 0) + NOISE * random.normal()
        a = random.normal()
        yield y, {"a": a}


def speed(_):
    import padasip

    def seconds(step, rows):
        start = time.process_time()
        for row in rows:
            step(*row)
        return time.process_time() - start

    def ours(y, x):
        forecaster.learn_one(y, x)
        forecaster.forecast()

    def theirs(y, x):
        rls.predict(x)
        rls.adapt(y, x)

    for period in (None, 12):
        rows, forecaster = list(stream(21_000, period)), Forecaster(period=period)
        seconds(ours, rows[:1000])
        # padasip gets the same terms ready-made, and their cost isn't counted.
        table = np.array([(y, y, x["a"]) for y, x in rows])
        readings = [Term.of(name) for name in ("y", "usual y", "a")]
        values = np.nan_to_num(Program(forecaster.dictionary, readings).run(table), neginf=0)
        pairs = list(zip(table[1:, 0], np.ascontiguousarray(values), strict=False))
        rls = padasip.filters.FilterRLS(values.shape[1], mu=0.9999)
        turns = [slice(start, start + 2000) for start in range(1000, 21_000, 2000)]
        spent = np.sum([(seconds(ours, rows[t]), seconds(theirs, pairs[t])) for t in turns], axis=0)
        print(
            f"period {period}, {values.shape[1]} terms: fewer {20_000 / spent[0]:,.0f} rows/s, "
            f"padasip RLS {20_000 / spent[1]:,.0f} rows/s, ratio {spent[1] / spent[0]:.1f}"
        )


def memory(_):
    forecaster = Forecaster(period=12)
    for y, x in stream(1_000_000, 12):
        forecaster.learn_one(y, x)
        if forecaster.rows in (10_000, 100_000, 1_000_000):
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # as Linux counts
            print(f"peak memory after {forecaster.rows:,} rows: {peak:.1f} MB")


if __name__ == "__main__":
    # Memory goes first, so that no other part's peak can hide its growth.
    parts = {part.__name__: part for part in (memory, video, recovery, speed)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    with threadpool_limits(1):
        for name in [options.only] if options.only else parts:
            parts[name](options.data)

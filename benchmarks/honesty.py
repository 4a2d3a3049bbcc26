"""How often the default is right on planted traps, and how true its expected error is.

python benchmarks/honesty.py [--seeds N] [--first SEED] [answers] [errors] [memory] [responses]
"""

import argparse
import logging
from functools import partial

import cases
import numpy as np
from scipy.signal import lfilter

import fewer

# Each with the inputs to keep, and the share of the seeds that it gets.
ANSWERS = {
    "unrelated random walks": (cases.random_walks, "", 1),
    "a slow drift": (cases.drifting, "a", 0.5),
    "three machines": (cases.machines, "ab", 0.25),
    "seven machines": (partial(cases.machines, count=7), "ab", 0.25),
    "a start far from rest": (cases.far_from_rest, "ab", 0.5),
    "glitches": (cases.glitches, "ab", 0.25),
    "rare events": (cases.rare_events, "abc", 0.25),
    "Cauchy noise": (cases.cauchy, "ab", 0.25),
    "an outage": (cases.outage, "ab", 0.25),
    "sparse labels": (cases.sparse_labels, "abc", 0.25),
    "a tank": (cases.tank, "ab", 0.25),
    "a battery": (cases.battery, "a", 0.25),
    "a late class": (cases.late_class, "a", 0.25),
    "shuffled classes": (cases.shuffled_classes, "", 0.5),
    "classes among drift": (cases.drifting_classes, "", 0.5),
    "unrelated classes": (cases.unrelated_classes, "", 0.5),
    "a threshold as the class": (cases.threshold, "c", 0.5),
}


def select(case: tuple, seed: int) -> fewer.Selector:
    kind = fewer.ClassSelector if np.asarray(case[1]).dtype.kind == "U" else fewer.Selector
    return kind(random_state=seed, n_jobs=1).fit(*case)


def answers(seeds: range) -> None:
    for name, (make, right, share) in ANSWERS.items():
        own = seeds[: max(round(share * len(seeds)), 1)]
        kept = ["".join(select(make(seed), seed).selection_.kept) for seed in own]
        print(
            f"{name}: right in {kept.count(right)} of {len(own)}", [k for k in kept if k != right]
        )


def errors(seeds: range) -> None:
    for count, rows in (1, 60), (2, 150), (5, 100), (20, 50):
        expected, true = [], []
        for seed in range(seeds[0], seeds[0] + len(seeds) * (4 if count == 1 else 1)):
            selector = select(cases.recordings(seed, count, rows), seed)
            expected.append(selector.selection_.expected_error)
            true.append(selector.evaluate(*cases.recordings(seed + 10**6, 6000 // rows, rows)))
        ratios = np.divide(expected, true)
        print(
            f"{count} x {rows} rows: expected over true {ratios.mean():.3f}, "
            f"with a standard error of {ratios.std(ddof=1) / np.sqrt(len(ratios)):.3f}"
        )


def responses(seeds: range) -> None:
    near = []
    for seed in seeds:
        case, delay, rows = cases.random_process(seed)
        effect = select(case, seed).selection_.effects.get("a", {})
        found = np.array([effect.get("dead_time"), effect.get("time_constant")], float)
        near.append(abs(found - [delay, rows]) <= [max(2, delay / 10), rows / 4])
    delays, constants = np.sum(near, axis=0)
    print(f"Of {len(seeds)} dead times, {delays} are within 2 rows or 10%.")
    print(f"Of as many time constants, {constants} are within 25%.")


def memory(seeds: range) -> None:
    for seed, delay in zip(seeds, (7, 31, 100, 233, 400), strict=False):
        selection = select(cases.dead_time(seed, delay), seed).selection_
        print(
            f"dead time {delay}: keeps {selection.kept}, reports {selection.effects['a'].delay}, "
            f"error {selection.target_errors['y']:.3f}"
        )
    X, y, _ = cases.slow_response(seeds[0], rows=40_000)
    selector, old, new = select((X[:30_000], y[:30_000]), seeds[0]), np.s_[:30_000], np.s_[30_000:]
    bank = [lfilter([1 / n], [1, 1 / n - 1], X.a - X.a[old].mean()) for n in 2 ** np.arange(1, 12)]
    bank = np.column_stack([*bank, np.ones(len(X))])
    theirs = bank @ np.linalg.lstsq(bank[old], y[old])[0]
    ours, theirs = (np.sqrt(np.mean((own - y)[new] ** 2)) for own in (selector.predict(X), theirs))
    print(f"a lag of 1,000 rows: keeps {selector.selection_.kept}, {ours:.3f} against {theirs:.3f}")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    parts = {part.__name__: part for part in (answers, errors, memory, responses)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--first", type=int, default=4000)
    options = parser.parse_args()
    for chosen in options.parts:
        parts[chosen](range(options.first, options.first + options.seeds))

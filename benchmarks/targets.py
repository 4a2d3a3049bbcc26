"""Intervals beside MAPIE's, an angle beside its sine and cosine, and twelve horizons beside one.

python benchmarks/targets.py DATA [intervals] [angle] [horizons]
"""

import logging
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

import boosting
import lightgbm
import numpy as np
import pandas as pd
import tasks

import fewer

FORECAST = ["air-quality", "beijing", "debutanizer", "seoul-bikes", "solar", "water-network"]
HORIZONS = list(range(1, 13))


def judged(truth: np.ndarray, middle: np.ndarray, low: np.ndarray, high: np.ndarray) -> dict:
    """One target's 90% intervals: Winkler's score, and how often they hold, by the prediction."""
    truth, middle, low, high = (own[~np.isnan(truth)] for own in (truth, middle, low, high))
    missed = np.maximum(low - truth, 0) + np.maximum(truth - high, 0)
    fifths = np.array_split(missed[np.argsort(middle, kind="stable")] == 0, 5)
    by_fifth = {f"fifth {k}": own.mean() for k, own in enumerate(fifths, 1)}
    return {"score": np.mean(high - low + 20 * missed), "held": np.mean(missed == 0)} | by_fifth


def conformalised(task: tasks.Task) -> Iterator[dict]:
    """MAPIE's quantile regression on all inputs' windows, calibrated on the last quarter."""
    from mapie.regression import ConformalizedQuantileRegressor

    (x, y, _), (new, truth, _) = (boosting.prepared(task, own) for own in (task.train, task.test))
    cut, booster = (
        3 * len(x) // 4,
        lightgbm.LGBMRegressor(objective="quantile", n_jobs=1, verbose=-1),
    )
    booster.set_params(alpha=0.5, num_leaves=12, max_bin=63, colsample_bytree=0.3)
    for own, labels in zip(y.T, truth.T, strict=True):
        model = ConformalizedQuantileRegressor(booster, confidence_level=0.9)
        middle, ends = (
            model.fit(x[:cut], own[:cut]).conformalize(x[cut:], own[cut:]).predict_interval(new)
        )
        yield judged(labels, middle, *np.sort(ends[:, :, 0], axis=1).T)


def intervals(data: Path) -> None:
    """Scores are in the targets' SDs."""
    rows = {}
    for task in tasks.given(data):
        model, (X, y, runs) = (
            fewer.Selector(n_jobs=1).fit(*task.split(task.train)),
            task.split(task.test),
        )
        tables = [y.to_numpy(), model.predict(X, runs), *model.predict_interval(X, runs)]
        each = np.transpose(tables / task.train[task.targets].std().to_numpy(), (2, 0, 1))
        ours, peer = pd.DataFrame(judged(*own) for own in each), pd.DataFrame(conformalised(task))
        rows[task.name] = pd.concat(
            [ours.mean(), peer[["score", "held"]].mean().add_prefix("MAPIE ")]
        )
    table = pd.DataFrame(rows).T
    print(table.round(3).to_string(), table.mean().round(3).to_string(), sep="\n\n")
    ratio = geometric_mean(table.score / table["MAPIE score"])
    print(
        f"Score: {geometric_mean(table.score):.3f} as a geometric mean, {ratio:.3f} times MAPIE's."
    )


def angle(data: Path) -> None:
    task = tasks.load(data, "gait-phase", "angles")
    (X, y, runs), (new, truth, new_runs) = task.split(task.train), task.split(task.test)
    waves = pd.DataFrame({"sin": np.sin(np.deg2rad(y.phase)), "cos": np.cos(np.deg2rad(y.phase))})
    for name, labels in ("as it is", y.phase), ("by hand", waves):
        errors, kept = [], []
        for seed in range(15):
            model = fewer.Selector(n_jobs=1, random_state=seed).fit(X, labels, runs)
            answers = model.predict(new, new_runs)
            degrees = answers if answers.ndim == 1 else np.rad2deg(np.arctan2(*answers.T))
            errors.append(np.sqrt(np.nanmean(((degrees - truth.phase + 180) % 360 - 180) ** 2)))
            kept.append(len(model.selection_.kept))
        print(f"{name}: {np.mean(errors):.2f} degrees {np.round(errors, 2)}, from {kept} inputs")


def forecast(task: tasks.Task, horizon: int | list[int]) -> tuple[list[float], float]:
    """The test errors, and the CPU seconds of the selection."""
    start = time.process_time()
    model = fewer.Selector(horizon=horizon, n_jobs=1).fit(*task.split(task.train))
    seconds = time.process_time() - start
    model.evaluate(*task.split(task.test))
    return list(model.selection_.test_target_errors.values()), seconds


def horizons(data: Path) -> None:
    """Each of the twelve that is compared has a selection of its own."""
    rows, compared = {}, [1, 3, 6, 12]
    for task in (tasks.load(data, name) for name in FORECAST):
        (errors, seconds), own = forecast(task, HORIZONS), [forecast(task, h) for h in compared]
        ratios = {h: errors[h - 1] / alone for h, ([alone], _) in zip(compared, own, strict=True)}
        rows[task.name] = ratios | {"time": seconds / np.mean([each for _, each in own])}
    table = pd.DataFrame(rows).T
    print(table.round(3).to_string(), table.agg(geometric_mean).round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    fewer.Selector().fit(*fewer.simulate(4, 100))  # loads the kernels
    for name in sys.argv[2:] or ["intervals", "angle", "horizons"]:
        globals()[name](Path(sys.argv[1]))

"""The model that a skilled engineer would build by hand: LightGBM on windows of every input."""

import lightgbm
import numpy as np
import pandas as pd
from tasks import Task

QUIET = {"num_threads": 1, "verbose": -1}
WINDOWS = 16  # columns for each input


def windows(table: pd.DataFrame, runs: pd.Series) -> np.ndarray:
    """Within each recording: 5 lags, 7 averages, 2 spreads and 2 changes of each input."""

    def of(inputs: pd.DataFrame) -> np.ndarray:
        means = {rows: inputs.ewm(alpha=1 / rows).mean() for rows in (2, 4, 8, 16, 32, 128, 512)}
        lags = [inputs.shift(rows).bfill().fillna(0) for rows in (0, 1, 2, 4, 8)]
        spreads = [((inputs - means[n]) ** 2).ewm(alpha=1 / n).mean() ** 0.5 for n in (4, 16)]
        return np.hstack([*lags, *means.values(), *spreads, inputs - lags[1], inputs - means[8]])

    return np.vstack([of(own) for _, own in table.groupby(runs, sort=False)])


def prepared(task: Task, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The labelled rows' windows, standardised targets and recordings."""
    columns = task.inputs + task.targets
    scaled = (rows[columns] - task.train[columns].mean()) / task.train[columns].std()
    x = windows(scaled[task.inputs].groupby(rows["run"]).ffill().fillna(0), rows["run"])
    known = scaled[task.targets].notna().all(axis=1).to_numpy()
    return x[known], scaled[task.targets].to_numpy()[known], rows["run"].to_numpy()[known]


def _folds(runs: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    fold = runs % 4 if len(set(runs)) >= 4 else np.arange(len(runs)) * 4 // len(runs)
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]


def _tuned(x: np.ndarray, y: np.ndarray, runs: np.ndarray) -> tuple[dict, int]:
    """The better of two sizes of tree, and its number of rounds, by four folds."""
    best = np.inf, {}, 0
    for leaves in 6, 24:
        options = QUIET | {"num_leaves": leaves, "learning_rate": 0.07, "max_bin": 63}
        options |= {"feature_fraction": 0.3, "extra_trees": True}
        stop = [lightgbm.early_stopping(30, verbose=False)]
        curves = lightgbm.cv(options, lightgbm.Dataset(x, y), 600, _folds(runs), callbacks=stop)
        errors = curves["valid l2-mean"]
        best = min(best, (errors[-1], options, len(errors)), key=lambda found: found[0])
    return best[1:]


def _train(x: np.ndarray, y: np.ndarray, options: dict, rounds: int) -> lightgbm.Booster:
    return lightgbm.train(options, lightgbm.Dataset(x, y), rounds)


def one_fit(task: Task) -> float:
    """The test error of one tuned model for each target, on all inputs."""
    (x, y, runs), (new, truth, _) = prepared(task, task.train), prepared(task, task.test)
    guesses = [_train(x, own, *_tuned(x, own, runs)).predict(new) for own in y.T]
    return float(np.sqrt(np.mean((np.transpose(guesses) - truth) ** 2)))


def elimination(task: Task) -> None:
    """fewer's job by hand, for its time: tune once, then drop inputs by their gain, on all rows
    and in each of four outer folds. It walks the sizes that fewer does, with one fit for each."""
    x, y, runs = prepared(task, task.train)
    settings, count = [_tuned(x, own, runs) for own in y.T], len(task.inputs)
    for train, held in [*_folds(runs), (np.arange(len(x)), np.arange(1))]:
        kept = np.arange(count)
        while len(kept):
            columns, gains = (kept + count * np.arange(WINDOWS)[:, None]).ravel(), 0
            for own, tuned in zip(y.T, settings, strict=True):
                booster = _train(x[train][:, columns], own[train], *tuned)
                booster.predict(x[held][:, columns])
                gains += booster.feature_importance("gain").reshape(WINDOWS, -1).sum(axis=0)
            kept = kept[np.argsort(gains)[max(min(len(kept) // 5, len(kept) - 12), 1) :]]

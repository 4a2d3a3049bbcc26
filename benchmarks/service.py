"""The default model in service, on the public tasks' test rows: intervals, late labels, lost
sensors, and whether steps agree with the batch, and how fast they are.

python benchmarks/service.py DATA [--models FOLDER]
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import pandas as pd
import tasks
from accuracy import geometric_mean

import fewer
from fewer.predictor.watch import SILENT

EVERY, DELAY = 12, 6


def fitted(task: tasks.Task, folder: Path | None) -> fewer.Selector:
    path = folder and folder / f"{task.name}.json"
    if path and path.exists():
        return fewer.load(path)
    selector = fewer.Selector().fit(*task.split(task.train))
    if path:
        selector.save(path)
    return selector


def coverage(truth: np.ndarray, table: np.ndarray) -> float:
    return np.mean(((table[:, 1] <= truth) & (truth <= table[:, 2]))[~np.isnan(truth)])


def late_labels(task: tasks.Task, selector: fewer.Selector) -> dict:
    predictor, (X, y, run) = selector.predictor_, task.split(task.test)
    truth, labels = y.to_numpy(), y[np.arange(len(y)) % EVERY == 0].reindex(y.index)
    known = ~np.isnan(truth).all(axis=1)
    wrong = labels.copy()
    wrong.loc[labels.dropna().index[20]] = 100 * task.train[task.targets].abs().max().to_numpy()
    frozen = predictor.answer(predictor.arrange(X, run), level=90)
    taught, misled = (
        predictor.answer(predictor.arrange(X, run, own), label_delay=DELAY)
        for own in (labels, wrong)
    )
    errors = [predictor.task.error(truth[known], a.values[known]) for a in (frozen, taught, misled)]
    selection = selector.selection_
    return {
        "covered": coverage(truth, frozen.table),
        "with labels": coverage(truth, taught.table),
        "label gain": errors[1] / errors[0],
        "promised": selection.late_labels.error / selection.expected_error,
        "wrong label": errors[2] / errors[1],
        "ok": 1 - frozen.flags.any(axis=1).mean(),
    }


def dead_sensors(task: tasks.Task, selector: fewer.Selector) -> dict:
    """Each kept input in turn dies, a third of the way into every recording."""
    predictor, (X, y, run) = selector.predictor_, task.split(task.test)
    dead = (run.groupby(run).cumcount() >= run.map(run.value_counts()) // 3).to_numpy()
    scored, selection, rows = dead & y.notna().any(axis=1).to_numpy(), selector.selection_, []
    truth = y.to_numpy()[scored]
    sound = predictor.task.error(truth, predictor.predict(X, run)[scored])
    for i, name in enumerate(predictor.kept):
        lost = X.assign(**{name: X[name].mask(dead)})
        answers = predictor.answer(predictor.arrange(lost, run), level=90)
        held = predictor.predict(lost.groupby(run).ffill(), run)
        rows.append({
            "dead": predictor.task.error(truth, answers.values[scored]) / sound,
            "if lost": selection.effects[name].error_if_lost / selection.expected_error,
            "held": predictor.task.error(truth, held[scored]) / sound,
            "flagged": np.mean(answers.flags[dead, i] & SILENT > 0),
            "dead covered": coverage(truth, answers.table[scored]),
        })  # fmt: skip
    table = pd.DataFrame(rows)
    ratios = table[["dead", "if lost", "held"]].agg(geometric_mean)
    return {**ratios, "flagged": table.flagged.min(), "dead covered": table["dead covered"].mean()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", type=Path, help="keep the fitted models here, and reuse them")
    options, rows = parser.parse_args(), {}
    logging.getLogger("fewer").setLevel(logging.ERROR)
    for folder in sorted((options.data / "tasks").iterdir()):
        task = tasks.load(options.data, folder.name)
        selector = fitted(task, options.models)
        rows[task.name] = late_labels(task, selector) | dead_sensors(task, selector)
    table = pd.DataFrame(rows).T
    summary = table.agg(["mean", geometric_mean, "median", "min", "max"])
    print(pd.concat([table, summary]).round(3).to_string())


if __name__ == "__main__":
    main()

"""The default model in service, on the public tasks' test rows: intervals, late labels, cold
starts, lost sensors, and whether steps agree with the batch, and how fast they are.

python benchmarks/service.py DATA [--models FOLDER]

It needs gcc and LightGBM. The last columns are the most that the values of Python's steps, of a
pipe that is stopped and resumed, and of C differ from the batch's, in target SDs, with late labels
and a sensor that dies; then the microseconds of a step, and how many times as long LightGBM takes.
"""

import argparse
import ctypes
import io
import logging
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import tasks
from accuracy import geometric_mean
from threadpoolctl import threadpool_limits
from timing import best_time
from typer.testing import CliRunner

import fewer
from fewer.cli.app import app
from fewer.predictor.watching import SILENT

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


def cold_starts(task: tasks.Task, selector: fewer.Selector) -> dict:
    """The model is restarted as soon as it has warmed up, and scored while it is flagged."""
    predictor, (X, y, run) = selector.predictor_, task.split(task.test)
    rows = {"memory": predictor.memory, "warm-up": (warm_up := predictor.engine.warm_up)}
    if not warm_up:
        return rows
    pieces = pd.factorize(
        run.astype(str) + " " + (run.groupby(run).cumcount() // warm_up).astype(str)
    )[0]
    answers = predictor.answer(predictor.arrange(X, pieces), level=90)
    return rows | {"cold covered": coverage(y.to_numpy(), answers.table)}


def dead_sensors(task: tasks.Task, selector: fewer.Selector) -> dict:
    """Each kept input in turn dies, a third of the way into every recording."""
    predictor, (X, y, run) = selector.predictor_, task.split(task.test)
    dead = (run.groupby(run).cumcount() >= run.map(run.value_counts()) // 3).to_numpy()
    scored, selection, rows = dead & y.notna().any(axis=1).to_numpy(), selector.selection_, []
    truth = y.to_numpy()[scored]
    sound = predictor.task.error(truth, predictor.predict(X, run)[scored])
    trusting = replace(predictor, watch=replace(predictor.watch, leashes={}))
    for i, name in enumerate(predictor.kept):
        lost = X.assign(**{name: X[name].mask(dead)})
        answers = predictor.answer(predictor.arrange(lost, run), level=90)
        stuck, held = (own.predict(lost.groupby(run).ffill(), run) for own in (predictor, trusting))
        rows.append({
            "dead": predictor.task.error(truth, answers.values[scored]) / sound,
            "if lost": selection.effects[name].error_if_lost / selection.expected_error,
            "held": predictor.task.error(truth, held[scored]) / sound,
            "stuck": predictor.task.error(truth, stuck[scored]) / sound,
            "flagged": np.mean(answers.flags[dead, i] & SILENT > 0),
            "dead covered": coverage(truth, answers.table[scored]),
        })  # fmt: skip
    table = pd.DataFrame(rows)
    ratios = table[["dead", "if lost", "held", "stuck"]].agg(geometric_mean)
    shares = {"flagged": table.flagged.min(), "dead covered": table["dead covered"].mean()}
    overruled = np.any(predictor.predict(X, run) != trusting.predict(X, run), axis=1).mean()
    return {"kept": len(table), **ratios, **shares, "sound overruled": overruled}


def by_steps(selector: fewer.Selector, rows: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
    live, values = selector.start(), []
    for t, row in enumerate(rows.to_dict("records")):
        if t >= DELAY:
            live.correct(labels[t - DELAY], age=DELAY - 1)
        values.append(live.step(row).value)
    return np.array(values)


def by_pipe(selector: fewer.Selector, table: pd.DataFrame, folder: Path) -> np.ndarray:
    selector.save(folder / "model.json")
    command = f"predict {folder} - --state {folder}/state.json --label-delay {DELAY}"
    halves = (table[: len(table) // 2], table[len(table) // 2 :])
    runs = [CliRunner().invoke(app, command, half.to_csv(index=False)) for half in halves]
    return np.vstack([pd.read_csv(io.StringIO(run.stdout)) for run in runs])


def by_c(
    selector: fewer.Selector, rows: pd.DataFrame, labels: np.ndarray, folder: Path
) -> np.ndarray:
    selector.export(folder)
    (folder / "state.c").write_text('#include "fewer_model.h"\nfewer_model_state state;\n')
    command = "gcc -std=c99 -O1 -shared -fPIC fewer_model.c state.c -lm -o model.so"
    subprocess.run(command.split(), cwd=folder, check=True)
    library = ctypes.CDLL(str(folder / "model.so"))
    state = ctypes.byref(ctypes.c_char.in_dll(library, "state"))
    inputs, labels = (np.ascontiguousarray(own, np.float32) for own in (rows, labels))
    values = np.empty_like(labels)
    library.fewer_model_reset(state)
    for t, row in enumerate(inputs):
        if t >= DELAY:
            library.fewer_model_correct(state, labels[t - DELAY].ctypes, DELAY - 1)
        library.fewer_model_step(state, row.ctypes, values[t].ctypes)
    return values


def agreement(task: tasks.Task, selector: fewer.Selector) -> dict:
    predictor, test = selector.predictor_, task.test[task.test.run == task.test.run[0]][:1000]
    rows, y = test[predictor.kept].copy(), test[task.targets][::EVERY].reindex(test.index)
    rows.iloc[len(rows) // 3 :, 0] = np.nan
    batch = predictor.answer(predictor.arrange(rows, y=y), label_delay=DELAY).values
    with tempfile.TemporaryDirectory() as folder:
        others = {
            "steps": by_steps(selector, rows, y.to_numpy()),
            "pipe": by_pipe(selector, rows.join(y), Path(folder)),
            "C": by_c(selector, rows, y.to_numpy(), Path(folder)),
        }
    return {name: np.max(abs(own - batch) / predictor.task.sd) for name, own in others.items()}


def speed(task: tasks.Task, selector: fewer.Selector) -> dict:
    """LightGBM has its defaults, one target and the kept inputs, and gets each row as an array."""
    kept, train = selector.selection_.kept, task.train.dropna(subset=task.targets)
    data = lightgbm.Dataset(train[kept].to_numpy(), train[task.targets[0]])
    booster, live = lightgbm.train({"verbose": -1, "num_threads": 1}, data), selector.start()
    rows = task.test[kept][:400]
    records, arrays = rows.to_dict("records"), list(np.ascontiguousarray(rows)[:, None])
    work = [
        lambda: [live.step(row).value for row in records],
        lambda: [booster.predict(row) for row in arrays],
    ]
    with threadpool_limits(1):
        ours, theirs = np.min([[best_time(own, 1) for own in work] for _ in range(9)], axis=0)
    return {"step µs": 1e6 * ours / len(rows), "LightGBM": theirs / ours}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", type=Path, help="keep the fitted models here, and reuse them")
    options, rows = parser.parse_args(), {}
    np.seterr(divide="ignore")  # the geometric mean of gaps that are 0
    logging.getLogger("fewer").setLevel(logging.ERROR)
    for folder in sorted((options.data / "tasks").iterdir()):
        task = tasks.load(options.data, folder.name)
        selector = fitted(task, options.models)
        measures = [
            late_labels,
            cold_starts,
            *[dead_sensors, agreement, speed] * bool(selector.selection_.kept),
        ]
        rows[task.name] = {k: v for own in measures for k, v in own(task, selector).items()}
    table = pd.DataFrame(rows).T
    summary = table.agg(["mean", "median", "min", "max"])
    summary.loc["geometric mean"] = np.exp(np.log(table).mean())
    gaps = dict.fromkeys(["steps", "pipe", "C"], "{:.0e}".format)
    print(pd.concat([table, summary]).to_string(formatters=gaps, float_format="{:.3f}".format))
    pooled = np.exp((np.log(table.dead) * table.kept).sum() / table.kept.sum())
    print(f"A dead input, as a geometric mean over all {table.kept.sum():.0f}: {pooled:.3f}")


if __name__ == "__main__":
    main()

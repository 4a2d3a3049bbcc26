"""The default model on emulated chips: its size, its work, and what integers and limits cost.

    python benchmarks/device.py DATA [--task NAME] [--models DIR]

It needs gcc, and Debian's gcc-arm-none-eabi, qemu-system-arm, gcc-avr, avr-libc and simavr. Errors
come from running the C on the host over all test rows, and work from the first rows on a chip.
It fails if a model breaks its printed bounds or its limits, or disagrees with `predict`.
"""

import argparse
import ctypes
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import tasks

import fewer

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "export"))
from chips import emulate

UNO = {"max_flash": 20 * 1024, "max_ram": 1024}
EMULATED_ROWS = 24
MOST_GAP = 0.001  # of floats, in target SDs
MOST_GROWTH, MOST_POINTS = 1.02, 0.005  # of the error with integers, for numbers and for classes


def every_task(data: Path) -> Iterator[tuple[tasks.Task, dict[str, bool]]]:
    """Each task, with the options of a selector of classes if it needs one."""
    X, y, run = fewer.simulate()
    rows = X.join(y).assign(run=np.asarray(run))
    last = rows["run"] == rows["run"].iloc[-1]
    yield tasks.Task("demo", list(X), list(y), rows[~last], rows[last]), {}
    for path in [
        *sorted(data.glob("tasks/*/task.json")),
        *sorted(data.glob("classes/*/task.json")),
    ]:
        facts = json.loads(path.read_text())
        train, test = (pd.read_csv(path.with_name(f"{part}.csv")) for part in ("train", "test"))
        inputs = [name for name in train if name not in ("run", *facts["targets"])]
        options = {"per_recording": facts.get("label") == "recording"} if "kind" in facts else {}
        yield tasks.Task(path.parent.name, inputs, facts["targets"], train, test), options


def selected(task: tasks.Task, options: dict[str, int], path: Path) -> fewer.Selector:
    if not path.exists():
        kind = fewer.ClassSelector if "per_recording" in options else fewer.Selector
        X, y, run = task.split(task.train)
        kind(**options).fit(X, y.squeeze(axis=1), run).save(path)
    return fewer.load(path)


def readings(model: fewer.Selector, rows: pd.DataFrame) -> np.ndarray:
    codes = {
        name: rows[name].map({c: i for i, c in enumerate(model.predictor_.categories(name))})
        for name in model.predictor_.text_columns
    }
    return np.ascontiguousarray(rows.assign(**codes)[model.selection_.kept], np.float32)


def on_host(folder: Path, model: fewer.Selector, rows: pd.DataFrame) -> np.ndarray:
    command = [
        "gcc",
        "-std=c99",
        "-O1",
        "-shared",
        "-fPIC",
        "fewer_model.c",
        "-lm",
        "-o",
        "model.so",
    ]
    subprocess.run(command, cwd=folder, check=True)
    library, state = ctypes.CDLL(str(folder / "model.so")), np.zeros(2**20)
    outputs = np.empty((len(rows), model.predictor_.engine.outputs), np.float32)
    starts = rows["run"] != rows["run"].shift()
    for row, output, fresh in zip(readings(model, rows), outputs, starts, strict=True):
        if fresh:
            library.fewer_model_reset(state.ctypes)
        library.fewer_model_step(state.ctypes, row.ctypes, output.ctypes)
    return outputs


def measure(
    task: tasks.Task, options: dict[str, int], models: Path, scratch: Path
) -> dict[str, float]:
    model = selected(task, options, models / f"{task.name}.json")
    small = selected(task, options | UNO, models / f"{task.name}-uno.json")
    X, y, run = task.split(task.test)
    truth, predictions = model.predictor_.compare(X, y, run)
    scored = ~np.isnan(truth).any(axis=1)

    def error(outputs: np.ndarray) -> float:
        return model.predictor_.task.error(truth[scored], outputs[scored])

    row, sound = {"inputs": len(model.selection_.kept), "error": error(predictions)}, True
    for kind in "float", "integer":
        needs = model.export(folder := scratch / kind, integer=kind == "integer")
        outputs = on_host(folder, model, task.test)
        if kind == "float":
            unit = 1 if options else model.predictor_.task.sd
            row |= {"flash": needs.flash, "RAM": needs.ram}
            row["gap"] = (np.abs(outputs - predictions) / unit).max()
        else:
            row["integer error"] = error(outputs)
        for chip in "m0", "mega":
            if chip == "mega" and needs.program > 2**16:
                continue
            done = emulate(folder, chip, readings(model, task.test[:EMULATED_ROWS]))
            row[f"{chip} {kind}"] = np.median(done.work[1:])
            row["first"] = max(row.get("first", 0), done.work[0] / np.median(done.work[1:]))
            sound &= done.flash <= needs.program
            sound &= np.allclose(done.outputs, outputs[:EMULATED_ROWS], atol=0.05 * outputs.std())
        small.export(folder := scratch / f"uno-{kind}", integer=kind == "integer")
        done = emulate(folder, "uno", readings(small, task.test[:EMULATED_ROWS]))
        row["Uno flash"] = max(row.get("Uno flash", 0), done.flash)
        row["Uno RAM"] = max(row.get("Uno RAM", 0), done.ram)
    row |= {
        "Uno inputs": len(small.selection_.kept),
        "Uno error": error(on_host(folder, small, task.test)),
    }
    allowed = row["error"] + MOST_POINTS if options else row["error"] * MOST_GROWTH
    sound &= row["gap"] <= MOST_GAP and row["integer error"] <= allowed
    sound &= row["Uno flash"] <= UNO["max_flash"] and row["Uno RAM"] <= UNO["max_ram"]
    return row | {"classes": bool(options), "sound": sound}


def summarise(table: pd.DataFrame) -> None:
    numbers, classes = table[~table["classes"]], table[table["classes"]]
    for chip, unit in ("m0", "instructions"), ("mega", "cycles"):
        work, floats = numbers[f"{chip} integer"], numbers[f"{chip} float"]
        print(
            f"{chip}: a median of {work.median():,.0f} {unit} a step with integers, and "
            f"{(floats / work).median():.1f} times as many with floats"
        )
    growth, cost = (numbers[key] / numbers["error"] for key in ("integer error", "Uno error"))
    print(f"Integers: at most {growth.max():.4f} times the error of predict")
    print(f"Uno: {np.exp(np.log(cost).mean()):.2f} times the error, as a geometric mean")
    if len(classes):
        growth, cost = (
            100 * (classes[k] - classes["error"]) for k in ("integer error", "Uno error")
        )
        print(
            f"Classes: integers add at most {growth.max():.2f} points of wrong answers, "
            f"and a Uno {cost.mean():.1f} on average"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds tasks/ and classes/")
    parser.add_argument("--task", action="append", help="default: all")
    parser.add_argument("--models", type=Path, help="keep the selected models here, and reuse them")
    given, rows = parser.parse_args(), {}
    for task, options in every_task(given.data):
        if task.name in (given.task or [task.name]):
            with tempfile.TemporaryDirectory() as scratch:
                rows[task.name] = measure(
                    task, options, given.models or Path(scratch), Path(scratch)
                )
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(table.to_string(float_format=lambda x: f"{x:,.0f}" if x >= 1000 else f"{x:.4g}"))
    summarise(table)
    if not table["sound"].all():
        sys.exit(f"These broke a limit: {', '.join(table.index[~table['sound']])}")


if __name__ == "__main__":
    main()

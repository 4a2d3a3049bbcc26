"""The public tasks, and more that are cut from them by taking other columns as targets."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

# task: (new target, columns left out since they would give it away)
CUTS = {
    "air-quality": [("PT08.S5(O3)", []), ("T", ["AH"]), ("PT08.S3(NOx)", []), ("PT08.S4(NO2)", [])],
    "ble-flat": [("rssi_3", []), ("rssi_5", [])],
    "ble-hall": [("rx_000000000201", []), ("rx_b827ebf7d096", [])],
    "debutanizer": [("u5", []), ("u3", []), ("u6", ["u7"]), ("u1", [])],
    "tennessee": [
        ("xmeas_21", []),
        ("xmeas_11", []),
        ("xmeas_22", []),
        ("xmeas_20", []),
        ("xmeas_10", ["xmv_6"]),
    ],
    "turbofan": [("s11", []), ("s14", ["s9"]), ("s4", [])],
}


@dataclass(frozen=True)
class Task:
    name: str
    inputs: list[str]
    targets: list[str]
    train: pd.DataFrame
    test: pd.DataFrame

    def split(self, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series]:
        return rows[self.inputs], rows[self.targets], rows["run"]


def load(data: Path, name: str, kind: str = "tasks") -> Task:
    folder = data / kind / name
    targets = json.loads((folder / "task.json").read_text())["targets"]
    train, test = (pd.read_csv(folder / f"{part}.csv") for part in ("train", "test"))
    inputs = [c for c in train if c not in ("run", *targets) and train[c].nunique() > 1]
    return Task(name, inputs, targets, train, test)


def given(data: Path) -> Iterator[Task]:
    return (load(data, name) for name in sorted(path.name for path in (data / "tasks").iterdir()))


def cut(data: Path) -> Iterator[Task]:
    for task in given(data):
        for target, left_out in CUTS.get(task.name, []):
            inputs = [name for name in task.inputs if name not in (target, *left_out)]
            yield Task(f"{task.name}/{target}", inputs, [target], task.train, task.test)

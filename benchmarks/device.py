"""Flash and RAM of each kind of model on each task, built for a Cortex-M4.

    python benchmarks/device.py DATA [--task NAME] [--all-inputs]

It needs gcc and Debian's gcc-arm-none-eabi. "linked" is the flash of a whole program, with the
maths functions. "gap" is the most that C differs from `predict` on the test rows, in target SDs.
It fails if a model needs over 64 KB, breaks its printed bounds, or has a gap over 0.001.
"""

import argparse
import ctypes
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tasks

import fewer
from fewer.export.source import export
from fewer.predictor.predictor import Predictor

MODELS = ("auto", "reservoir", "dictionary", "linear")
MOST_BYTES = 64 * 1024
MOST_GAP = 0.001
ARM = "arm-none-eabi-gcc -std=c99 -Os -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16"
PROGRAM = """
#include "fewer_model.h"
fewer_model_state state;
void start(const float *inputs, float *outputs)
{
    fewer_model_reset(&state);
    fewer_model_step(&state, inputs, outputs);
}
"""


def call(command: str, folder: Path) -> str:
    return subprocess.check_output(command.split(), cwd=folder, text=True)


def build(folder: Path) -> tuple[int, int, int]:
    """Bytes of flash, of RAM with every function's stack at once, and of flash when linked."""
    (folder / "start.c").write_text(PROGRAM)
    call(f"{ARM} -fstack-usage -c fewer_model.c start.c", folder)
    link = "--specs=nano.specs -nostartfiles -Wl,--gc-sections,--entry=start"
    call(f"{ARM} {link} fewer_model.o start.o -lm -o linked.elf", folder)
    lines = call("arm-none-eabi-size fewer_model.o start.o linked.elf", folder).splitlines()
    model, start, linked = ([*map(int, line.split()[:3])] for line in lines[1:])
    stack = re.findall(r"\t(\d+)\tstatic", (folder / "fewer_model.su").read_text())
    return sum(model[:2]), start[2] + sum(map(int, stack)), sum(linked[:2])


def gap(predictor: Predictor, task: tasks.Task, folder: Path) -> float:
    call("gcc -std=c99 -O2 -shared -fPIC fewer_model.c start.c -lm -o model.so", folder)
    library = ctypes.CDLL(str(folder / "model.so"))
    state = ctypes.byref(ctypes.c_char.in_dll(library, "state"))
    X, _, run = task.split(task.test)
    inputs = np.ascontiguousarray(X[predictor.kept], np.float32)
    outputs = np.empty((len(X), len(predictor.task.targets)), np.float32)
    for row, output, fresh in zip(inputs, outputs, run != run.shift(), strict=True):
        if fresh:
            library.fewer_model_reset(state)
        library.fewer_model_step(state, row.ctypes, output.ctypes)
    sd = [target.sd for target in predictor.task.targets]
    return np.abs((outputs - predictor.predict(X, run)) / sd).max()


def report(task: tasks.Task, model: str, all_inputs: bool) -> bool:
    selector = fewer.Selector(model, keep=task.inputs if all_inputs else None)
    predictor = selector.fit(*task.split(task.train)).predictor_
    with tempfile.TemporaryDirectory() as name:
        needs = export(predictor, name)
        flash, ram, linked = build(Path(name))
        difference = gap(predictor, task, Path(name))
    counts = [len(predictor.kept), flash, needs.flash, ram, needs.ram, linked, needs.operations]
    cells = [task.name, model, *(f"{count:,}" for count in counts), f"{difference:.0e}"]
    print("|", " | ".join(cells), "|", flush=True)
    bounded = flash <= needs.flash and ram <= needs.ram
    return bounded and linked + ram <= MOST_BYTES and difference <= MOST_GAP


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds tasks/")
    parser.add_argument("--task", action="append", choices=list(tasks.CUTS), help="default: all")
    parser.add_argument("--all-inputs", action="store_true", help="keep every input")
    options = parser.parse_args()
    print("| task | model | inputs | flash | bound | RAM | bound | linked | operations | gap |")
    print("|---|---|" + "--:|" * 8)
    chosen = [tasks.load(options.data, name) for name in options.task or tasks.CUTS]
    passed = [report(task, model, options.all_inputs) for task in chosen for model in MODELS]
    if not all(passed):
        sys.exit(f"{passed.count(False)} of {len(passed)} models broke a limit.")


if __name__ == "__main__":
    main()

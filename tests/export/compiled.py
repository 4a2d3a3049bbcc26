"""Builds an export strictly and under sanitisers, and runs it."""

import subprocess
from dataclasses import replace

import numpy as np

from fewer.export.source import export

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
GCC = ["gcc", "-std=c99", *STRICT]
SANITISERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
# Each row in is a flag for a recording's start, then the inputs. The state starts as rubbish.
MAIN = """
#include <stdio.h>
#include <string.h>
#include "fewer_model.h"

int main(void)
{
    static fewer_model_state state;
    float row[1 + FEWER_MODEL_INPUTS], outputs[FEWER_MODEL_OUTPUTS];
    while (fread(row, sizeof row, 1, stdin)) {
        if (row[0]) {
            memset(&state, 0xff, sizeof state);
            fewer_model_reset(&state);
        }
        fewer_model_step(&state, row + 1, outputs);
        fwrite(outputs, sizeof outputs, 1, stdout);
    }
    return 0;
}
"""


def call(*command, folder, stdin=None):
    done = subprocess.run(command, cwd=folder, input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


def build(predictor, folder, integer=False):
    """A function from a frame of readings, and its recordings, to the C program's outputs."""
    export(predictor, folder, integer=integer)
    (folder / "main.c").write_text(MAIN)
    call(*GCC, *SANITISERS, "main.c", "fewer_model.c", "-lm", "-o", "model", folder=folder)

    def run(X, groups=None):
        groups = np.zeros(len(X)) if groups is None else np.asarray(groups)
        columns = [np.r_[True, groups[1:] != groups[:-1]]]
        for name in predictor.kept:
            codes = {label: i for i, label in enumerate(predictor.categories(name))}
            columns.append(X[name].map(codes) if X[name].dtype == "str" else X[name])
        rows = np.column_stack(columns).astype(np.float32)
        outputs = call(folder / "model", folder=folder, stdin=rows.tobytes())
        return np.frombuffer(outputs, np.float32).reshape(len(X), -1)

    return run


def holding(predictor):
    return replace(predictor, watch=replace(predictor.watch, stand_ins=None))


def check(predictor, folder, X, groups=None, within=1e-3, integer=False):
    outputs = build(predictor, folder, integer)(X, groups)
    sd = [target.sd for target in predictor.task.targets]
    assert np.abs((outputs - holding(predictor).predict(X, groups)) / sd).max() < within
    return outputs

"""Builds an export strictly and under sanitisers, and runs it."""

import subprocess
from pathlib import Path

import numpy as np

from fewer.export.cadence import Cadence
from fewer.export.footprint import NO_LIMIT
from fewer.export.source import CSource, write_files

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
GCC = ["gcc", "-std=c99", *STRICT]
SANITISERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
# Each row in is a flag for a recording's start, the inputs, and labels that are `AGE` steps old
# after it. Out come the outputs, the intervals' ends and the status. The state starts as rubbish.
AGE = 5
MAIN = f"""
#include <stdio.h>
#include <string.h>
#include "fewer_model.h"
#define N FEWER_MODEL_OUTPUTS

int main(void)
{{
    static fewer_model_state state;
    float row[1 + FEWER_MODEL_INPUTS + N], out[4][N];
    while (fread(row, sizeof row, 1, stdin)) {{
        if (row[0]) {{
            memset(&state, 0xff, sizeof state);
            fewer_model_reset(&state);
        }}
        fewer_model_step(&state, row + 1, out[0]);
        fewer_model_interval(&state, out[1], out[2]);
        for (int k = 0; k < N; k++)
            out[3][k] = (float)fewer_model_status(&state);
        fwrite(out, sizeof out, 1, stdout);
        fewer_model_correct(&state, row + 1 + FEWER_MODEL_INPUTS, {AGE});
    }}
    return 0;
}}
"""


def export(predictor, folder, name="fewer_model", integer=False, room=NO_LIMIT):
    source = CSource.of(predictor, name, integer, room, Cadence.of(predictor))
    write_files(source, Path(folder))
    return source.needs


def call(*command, folder, stdin=None):
    done = subprocess.run(command, cwd=folder, input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


def build(predictor, folder, integer=False, options=SANITISERS):
    """A function from a frame of readings, and its recordings, to the C program's outputs."""
    export(predictor, folder, integer=integer)
    (folder / "main.c").write_text(MAIN)
    call(*GCC, *options, "main.c", "fewer_model.c", "-lm", "-o", "model", folder=folder)

    def run(X, groups=None, labels=None):
        """With `labels`, it gives the intervals and the status too."""
        groups = np.zeros(len(X)) if groups is None else np.asarray(groups)
        columns = [np.r_[True, groups[1:] != groups[:-1]]]
        for name in predictor.kept:
            codes = {label: i for i, label in enumerate(predictor.categories(name))}
            columns.append(X[name].map(codes) if X[name].dtype == "str" else X[name])
        none = np.full((len(X), predictor.engine.outputs), np.nan)
        rows = np.column_stack([*columns, none if labels is None else labels]).astype(np.float32)
        outputs = call(folder / "model", folder=folder, stdin=rows.tobytes())
        answers = np.frombuffer(outputs, np.float32).reshape(len(X), 4, -1)
        return answers[:, 0] if labels is None else answers

    return run


def check(predictor, folder, X, groups=None, within=1e-3, integer=False):
    outputs = build(predictor, folder, integer)(X, groups)
    task = predictor.task.outputs
    assert np.abs(task.residuals(outputs, predictor.predict(X, groups)) / task.sd).max() < within
    return outputs

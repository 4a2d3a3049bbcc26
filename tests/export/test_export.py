"""The exported C is compiled strictly, run under sanitisers, and compared with `predict`."""

import shutil
import subprocess
from functools import cache

import numpy as np
import pandas as pd
import pytest

import fewer
from fewer import Term
from fewer.data.channels import Channel, expand, fill
from fewer.data.columns import to_columns
from fewer.data.metrics import METRICS
from fewer.data.task import Numbers, Target
from fewer.export.source import export
from fewer.predictor.parts import TermSum
from fewer.predictor.predictor import Predictor
from fewer.terms import Program
from fewer.terms.program import _OPS

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")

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


def build(predictor, folder):
    """A function from a frame of readings, and its recordings, to the C program's outputs."""
    export(predictor, folder)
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


def as_floats(X):
    """What C gets, so that the rounding of the readings isn't counted as its error."""
    return X.apply(lambda c: c.astype(np.float32).astype(float) if c.dtype == float else c)


def check(predictor, folder, X, groups=None, within=1e-3):
    outputs = build(predictor, folder)(X, groups)
    sd = [target.sd for target in predictor.task.targets]
    assert np.abs((outputs - predictor.predict(X, groups)) / sd).max() < within
    return outputs


def plant(seed, rows=900):
    random = np.random.default_rng(seed)
    slow = pd.DataFrame(random.normal(size=(rows, 3))).ewm(alpha=0.3).mean().to_numpy()
    X = pd.DataFrame({"flow": 2 * slow[:, 0], "heat": np.exp(slow[:, 1]), "idle": slow[:, 2]})
    X["mode"] = np.repeat(random.choice(["off", "on", "purge"], rows // 10), 10)
    level = np.tanh(X.flow.shift(2).bfill()) + np.log(X.heat) + (X["mode"] == "on")
    y = pd.DataFrame({"level": level, "rate": X.flow * X.heat + 40})
    y += random.normal(0, 0.02, y.shape)
    return X.mask(random.random(X.shape) < 0.05), y, np.arange(rows) * 3 // rows


def rough(seed):
    """New readings with gaps at a start, spikes, an unseen category and a one-row recording."""
    X, y, run = plant(seed)
    X.loc[:4] = X.loc[300:340, "flow"] = np.nan
    X.loc[[50, 600], "flow"], X.loc[[70, 90], "heat"] = [1e9, -1e30], [-5.0, 1e6]
    X.loc[100:103, "mode"], run[-1] = "flood", 9
    return X.join(y.mask(y > y.quantile(0.95))), run


KINDS = {
    "default": {},
    "reservoir": {"model": "reservoir"},
    "dictionary": {"model": "dictionary"},
    "linear": {"model": "linear"},
    "horizon": {"horizon": 3},
    "tabular": {"tabular": True},
    "one leak": {"model": fewer.Reservoir(units=300, leak=0.2, input_scale=0.5)},
    "mixed leaks": {"model": fewer.Reservoir(units=7, leak="mixed", networks=3)},
    "one unit": {"model": fewer.Reservoir(units=1)},
}


@cache
def fitted(kind):
    if kind == "nothing":
        X = pd.DataFrame({"flow": np.ones(100)})
        return fewer.Selector(nested=False).fit(X, np.arange(100) % 7).predictor_
    selector = fewer.Selector(nested=False, keep=["flow", "heat", "mode"], **KINDS[kind])
    return selector.fit(*plant(0)).predictor_


@pytest.mark.parametrize("kind", KINDS)
def test_c_agrees_with_predict(kind, tmp_path):
    outputs = check(fitted(kind), tmp_path, *rough(1))
    assert outputs.std(axis=0).min() > 1e-3


def test_a_model_that_keeps_nothing_gives_the_mean(tmp_path):
    assert fitted("nothing").kept == []
    outputs = check(fitted("nothing"), tmp_path, *rough(1))
    assert outputs == pytest.approx(2.95)


def test_infinities_are_clipped_and_bad_codes_are_no_reading(tmp_path):
    predictor, (X, _, run) = fitted("default"), plant(2)
    wild, tame = X.copy(), X.copy()
    wild["mode"] = X["mode"].map({"off": 0.0, "on": 1.0, "purge": 2.0})
    bad = [0, 20, 30, 40, 50, 60, 70]
    wild.loc[bad, "mode"], tame.loc[bad, "mode"] = [-1, 3, 0.5, 256, 1e30, np.inf, -np.inf], np.nan
    wild.loc[[5, 9], "flow"], tame.loc[[5, 9], "flow"] = [np.inf, -np.inf], [1e99, -1e99]
    assert build(predictor, tmp_path)(wild, run) == pytest.approx(
        predictor.predict(tame, run), abs=1e-4
    )


@pytest.mark.parametrize("model", [fewer.Blend(networks=1), fewer.Dictionary()], ids=repr)
@pytest.mark.parametrize("unit", [1e-9, 1e12, 1e-25])
def test_units_and_levels_cost_no_digits(model, unit, tmp_path):
    def converted(X):
        return as_floats(
            X.assign(flow=2388.06 + 0.07 * X.flow, heat=unit * X.heat, idle=X.idle / unit)
        )

    X, y, run = plant(0)
    y = (y.level + X.heat.ffill().bfill() ** 3) * unit
    predictor = model.fit(converted(X), y, run).predictor_
    check(predictor, tmp_path, converted(plant(1)[0]), run, within=1e-4)


@pytest.mark.parametrize(
    "model",
    [fewer.Blend(), fewer.Reservoir(), fewer.Reservoir(input_scale=0.02, leak=0.1)],
    ids=repr,
)
def test_a_noise_free_target_with_its_large_weights(model, tmp_path):
    X, _, run = plant(0, rows=3000)
    X = X[["flow"]].ffill().bfill().ewm(alpha=0.1).mean()
    y = (X.flow.diff().bfill() + X.flow**2).rename("y")
    check(model.fit(X, y, run).predictor_, tmp_path, X, run)


def handmade(terms, X):
    """A model with one target for each term, which is that term."""
    channels = [Channel(n, None, c.mean(), c.std(), c.min(), c.max()) for n, c in X.items()]
    program, starts = Program(terms), np.arange(len(X)) == 0
    used = [c for reading in program.readings for c in channels if c.term == reading]
    raw = expand(to_columns(X, "x"), [(c.column, None) for c in used])
    values = program.run(fill(raw, used, starts))
    mean, sd = values.mean(axis=0), values.std(axis=0)
    targets = [Target(str(term), 0.0, 1.0, 1.0, -np.inf, np.inf) for term in terms]
    parts = [(1.0, TermSum(program, np.diag(1 / sd), -mean / sd))]
    task = Numbers(tuple(targets), METRICS["relative"], 0)
    return Predictor(list(X), X.shape[1], True, False, list(X), channels, task, parts, False)


def signals(rows=400):
    noise = np.random.default_rng(0).normal(size=(4, rows))
    wide, level = 1e12 * np.exp(3 * noise[1]), 2388.06 + 0.07 * noise[2]
    return as_floats(pd.DataFrame({"a": noise[0], "wide": wide, "level": level, "b": noise[3]}))


a, b, wide, level = map(Term.of, ["a", "b", "wide", "level"])
TERMS = [
    *(a, a.lag(3), a.mean(5), a.sd(4), a.smooth(7), a.clip(-0.5, np.inf), a.scaled(3, -2)),
    *(a * b, a**2, a**3, a**4, a.tanh(), a.exp(), abs(a), a.log_square(), a.scaled(1).log_square()),
    *(wide.log(), wide.sqrt(), wide**-1, wide**3, wide**4, wide**0.3, wide.log_square()),
    *(level.log(), level.sqrt(), level**2, level**3, level**-1, level * level.lag(1), level * a),
    *(level.sd(8), level.mean(3).log(), level.log_square(), level.scaled(2388, 0.1).tanh()),
    a.clip(-9, 1).scaled(0, 0.01).exp(),
    a.scaled(1, -2).clip(0, 1).sqrt(),
    a.lag(2).lag(1).mean(3).lag(300).sd(2).smooth(3).lag(1),
    (a.lag(1) * b.smooth(1)).mean(1).scaled(2).lag(2) ** 2,
]


def test_every_operation(tmp_path):
    assert {node.op for node in Program(TERMS).nodes} == set(_OPS) - {"difference", "smooth_from"}
    X = signals()
    check(handmade(TERMS, X), tmp_path, X, np.arange(len(X)) // 350, within=1e-4)


def logged(level, places):
    X = signals()
    return X.assign(level=(level + 7 * X.b * 10.0**-places).round(places))


@pytest.mark.parametrize(("mean", "places"), [(2388.06, 2), (-0.0238806, 7), (9.1e11, -6)])
def test_short_decimals_lose_nothing_on_their_way_into_a_float(mean, places, tmp_path):
    X = logged(mean, places)
    predictor = handmade([level, level.sd(4), a], X)
    X.loc[[0, 9, 20], "level"] = [np.nan, np.nan, 1e38]
    check(predictor, tmp_path, X, within=1e-5)


def test_readings_between_the_decimals_are_left_as_they_are(tmp_path):
    X = logged(2388.06, 2)
    check(handmade([level], X), tmp_path, as_floats(X + 0.0005), within=1e-5)


def random_term(random, depth):
    if depth == 0:
        return [a, b, level.scaled(2388, 0.1)][random.integers(3)]
    x, rows = random_term(random, depth - 1), int(random.integers(2, 9))
    options = [x.lag(rows), x.mean(rows), x.sd(rows), x.smooth(rows), x.clip(-1, 9), x**2, abs(x)]
    options += [x.scaled(0.3, -1.5), x.scaled(0, 4).tanh(), x.scaled(0, 4).tanh().exp()]
    options += [x.log_square(), abs(x).scaled(-1).log(), x * random_term(random, depth - 1)]
    return options[random.integers(len(options))]


def random_model(seed, terms):
    random = np.random.default_rng(seed)
    return handmade([random_term(random, random.integers(4)) for _ in range(terms)], signals())


@pytest.mark.parametrize(("seed", "terms"), [(0, 1), (1, 3), (2, 80)])
def test_random_compositions(seed, terms, tmp_path):
    check(random_model(seed, terms), tmp_path, signals(), np.arange(400) // 90, within=1e-4)


def test_a_long_recording_does_not_drift(tmp_path):
    X = signals(200_000)
    X.loc[70_000:, "a"] = 3.0
    terms = [a.smooth(20_000), a.mean(16), a.sd(16), level.smooth(32), b.lag(66_000)]
    check(handmade(terms, X), tmp_path, X, within=1e-5)

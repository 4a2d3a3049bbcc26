"""The integer export: its accuracy, the Python twin that measures it, and the refusal."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from export.compiled import build, check
from export.examples import TERMS, every_part, fitted, handmade, plant, random_model, rough, signals

import fewer
from benchmarks import cases
from fewer.export.footprint import NO_LIMIT
from fewer.export.rounding import excerpt_of

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
STORED = Path(__file__).parents[1] / "stored"


def rms(errors):
    return np.sqrt(np.mean(errors**2, axis=0))


@pytest.mark.parametrize("kind", ["default", "tabular", "mixed leaks"])
def test_integers_follow_predict_through_spikes_and_gaps(kind, tmp_path):
    predictor, (X, run) = fitted(kind), rough(1)
    wild = X.assign(flow=X.flow.mask(X.flow.abs() > 1e8, X.flow * np.inf))
    errors = build(predictor, tmp_path, integer=True)(wild, run) - predictor.predict(X, run)
    assert (rms(errors) < 3e-3 * predictor.task.sd).all()


def test_a_part_that_serves_one_target_adds_nothing_to_the_other(tmp_path):
    X, y, _ = cases.sparse_labels(0)
    model = fewer.Blend(units=12, terms=4, trees=10, hidden=4).fit(X[[*"abc"]], y)
    check(model.predictor_, tmp_path, X[:100], within=0.01, integer=True)


def test_the_twin_in_python_rounds_as_c_does(tmp_path):
    predictor, X, run = every_part(), signals(), np.arange(400) // 150
    outputs = build(predictor, tmp_path, integer=True)(X, run)
    rows = excerpt_of(predictor, predictor.arrange(X, run))
    twin = NO_LIMIT.layout(predictor, integer=True).rounded(rows.values, rows.starts)
    assert (np.median(np.abs(twin - outputs), axis=0) < 1e-4).all()
    assert rms(twin - predictor.predict(X, run)) == pytest.approx(
        rms(outputs - predictor.predict(X, run)), rel=0.2
    )


def test_every_operation(tmp_path):
    X = signals()
    X["wide"] **= 0.2  # 31 bits can't hold both ends of a range of 1e8
    check(handmade(TERMS, X), tmp_path, X, np.arange(len(X)) // 350, 2e-3, integer=True)


def test_no_readings_overflow_random_compositions(tmp_path):
    predictor, X = random_model(2, 80), signals()
    check(predictor, tmp_path, X, within=0.01, integer=True)
    random = np.random.default_rng(0)
    for column in X:  # from end to end of the range, on each row and after long rests
        ends = random.choice([-np.inf, np.inf, np.nan], len(X))
        X[column] = np.r_[ends[:200], np.repeat(ends[:10], 20)]
    assert np.isfinite(build(predictor, tmp_path, integer=True)(X)).all()


def test_a_model_that_rounding_spoils_is_refused(tmp_path):
    X, _, run = plant(0)
    X = X[["flow"]].ffill().bfill().ewm(alpha=0.1).mean()
    model = fewer.Reservoir(input_scale=0.02, leak=0.5, ridge=1e-12)
    selector = fewer.Selector(model, nested=False).fit(X, X.flow.diff().bfill(), run)
    with pytest.raises(fewer.InputError, match=r"would spoil.*real rows"):
        selector.export(tmp_path / "c", integer=True)
    assert not (tmp_path / "c").exists()
    assert selector.export(tmp_path / "c").rounding is None


def test_the_command_measures_on_the_rows_in_the_model_or_in_files(fewer_cli, tmp_path):
    X, y, run = plant(0)
    fewer.Selector("linear", nested=False).fit(X, y, run).save("model.json")
    X[:250].to_csv("new.csv", index=False)
    assert "on 400 real rows" in fewer_cli("export", ".", "--integer").out
    assert "int32_t values[" in Path("fewer_model.h").read_text()
    rounding = json.loads(fewer_cli("export", ".", "new.csv", "--integer", "--json").out)[
        "rounding"
    ]
    assert (rounding["rows"], list(rounding["rms"])) == (250, ["level", "rate"])
    assert 0 < max(rounding["rms"].values()) < 1e-5
    assert fewer_cli("export", ".", "new.csv").code == 2


def test_a_model_file_of_version_1_has_no_rows_and_says_so(fewer_cli):
    done = fewer_cli("export", STORED / "model-1.json", "--integer")
    assert (done.code, "made-up rows" in done.out, "name a file" in done.err) == (0, True, True)
    done = fewer_cli("export", STORED / "model-1.json", STORED / "model-1-input.csv", "--integer")
    assert "30 real rows" in done.out


def test_a_start_that_sweeps_cannot_reach_takes_every_pass(tmp_path):
    predictor = every_part(trees=10)
    *others, (weight, part), _, _ = predictor.parts
    slow = {"diagonals": np.full_like(part.network.diagonals, 0.33), "bias": 0 * part.network.bias}
    restless = replace(part.network, gain=1e-5, settling=24, **slow)  # it is then still moving
    predictor = replace(predictor, parts=[*others[:1], (weight, replace(part, network=restless))])
    X, run = signals()[:60], np.arange(60) // 2
    for integer, within in (False, 1e-3), (True, 0.01):
        check(predictor, tmp_path, X, run, within, integer)
        assert "? 1 : 24;" in (tmp_path / "fewer_model.c").read_text()

"""The Arduino library on an emulated Uno, and the FMU under FMPy."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import fmpy
import numpy as np
import pandas as pd
import pytest
from export.compiled import GCC, call
from export.examples import plant
from fmpy.validation import validate_fmu
from planted import small_blend

import fewer

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
ODD = ['a<b>&"c"', "Temp °C [1]", "der(x).y", "tab\there\x01"]


def logged(seed=0, rows=900):
    """Rows 20 ms apart."""
    random = np.random.default_rng(seed)
    times = pd.date_range("2024-03-01", periods=rows, freq="20ms", name="time")
    X = pd.DataFrame(random.normal(size=(rows, 4)), times, ODD).rolling(3, 1).mean()
    return X, (X.iloc[:, :3].sum(axis=1) + np.tanh(X[ODD[3]])).rename("status")


def simulated(path, X, step, **options):
    """Each row's outputs, which come at the end of its step."""
    variables = fmpy.read_model_description(str(path)).modelVariables
    names = [own.name for own in variables if own.causality == "input"]
    rows = np.rec.fromarrays([step * np.arange(len(X)), *X.to_numpy().T], names=["time", *names])
    found = fmpy.simulate_fmu(str(path), stop_time=step * len(X), input=rows, **options)
    return pd.DataFrame(found).iloc[1:]


def test_a_unit_is_valid_and_gives_the_numbers_of_predict(tmp_path):
    model, X = fewer.Selector(small_blend(), only=ODD).fit(*logged()), logged(1, 200)[0]
    X.iloc[150:, 1] = 40
    assert model.export(tmp_path, "tank", kind="fmu").period == 0.02
    unit = tmp_path / "tank.fmu"
    assert validate_fmu(str(unit)) == []
    description = fmpy.read_model_description(str(unit))
    names = [own.name for own in description.modelVariables]
    assert names == [*ODD[:3], r"tab\there\x01", "status", "status_low", "status_high", "status_"]
    assert float(description.defaultExperiment.stepSize) == 0.02
    found = simulated(unit, X, 0.02, output_interval=0.02)
    expected = np.column_stack([model.predict(X), *model.predict_interval(X)])
    np.testing.assert_allclose(found[names[4:7]], expected, atol=1e-3 * logged()[1].std())
    assert (found.status_.iloc[140], found.status_.iloc[-1] > 0) == (0, True)
    said = []
    simulated(unit, X, 1, output_interval=1, logger=lambda *words: said.append(words[-1]))
    assert len(said) == 1
    sources = Path(fmpy.extract(str(unit), str(tmp_path / "unit")), "sources")
    call(*GCC, "-DFMI2_FUNCTION_PREFIX=tank_", "-c", "tank.c", "tank_fmu.c", folder=sources)
    assert b"T tank_fmi2DoStep" in call("nm", "tank_fmu.o", folder=sources)


@pytest.mark.parametrize(("classes", "codes"), [([-3, 5], [-3, 5]), (["lo<w", "up"], [0, 1])])
def test_a_unit_gives_the_class_and_its_probabilities(classes, codes, tmp_path):
    X, y = logged()
    model = fewer.ClassSelector("linear", nested=False)
    model.fit(X, pd.Series(np.take(classes, y > 0), X.index, name="state"))
    model.export(tmp_path, kind="fmu")
    unit = tmp_path / "fewer_model.fmu"
    assert validate_fmu(str(unit)) == []
    new = logged(1, 100)[0][model.selection_.kept]
    found, chances = simulated(unit, new, 0.02, output_interval=0.02), model.predict_proba(new)
    np.testing.assert_allclose(found[[f"p_{own}" for own in classes]], chances, atol=1e-4)
    assert found.state.tolist() == np.take(codes, chances.argmax(axis=1)).tolist()


def test_a_unit_can_go_back_to_a_saved_state(tmp_path):
    fewer.Selector("dictionary", nested=False).fit(*plant(0)).export(tmp_path, kind="fmu")
    folder = fmpy.extract(str(tmp_path / "fewer_model.fmu"), str(tmp_path / "unit"))
    description = fmpy.read_model_description(folder)
    unit, count = fmpy.instantiate_fmu(folder, description), len(description.modelVariables) - 1

    def after(*readings):
        for reading in readings:
            unit.setReal([0], [reading])
            unit.doStep(0, 1)
        return unit.getReal(range(count))

    after(1, 2)
    saved, first = unit.getFMUState(), after(0.5)
    after(3, -2)
    unit.setFMUState(saved)
    assert after(0.5) == first
    unit.freeFMUState(saved)
    unit.freeInstance()


@pytest.fixture
def on_a_grid(fewer_cli):
    X, y = logged()
    X.assign(y=y).set_axis([*ODD[:3], "*/ d", "y"], axis=1).to_csv("log.csv")
    options = "--step", "80ms", "--model", "linear", "--quick", "--out", "run"
    assert fewer_cli("select", "log.csv", "--target", "y", *options).code == 0
    return fewer.load("run")


def test_every_export_states_its_period_and_its_means(on_a_grid, fewer_cli):
    for kind in "c", "arduino", "fmu":
        done = fewer_cli("export", "run", "--as", kind)
        assert re.search(r"period is 0.08 s \(80ms\).* Inputs are means", done.out)
    found = json.loads(fewer_cli("export", "run", "--json").out)
    assert (found["period"], found["means"]) == (0.08, True)
    header = Path("fewer_model.h").read_text()
    assert "FEWER_MODEL_PERIOD_US 80000ULL" in header
    assert Path("fewer_model/src/fewer_model.h").read_text() == header
    assert "Inputs are means" in header
    assert "Inputs are means" in fmpy.read_model_description("fewer_model.fmu").description


def test_without_a_compiler_it_says_what_is_missing(on_a_grid, fewer_cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CC", raising=False)
    done = fewer_cli("export", "run", "--as", "fmu")
    assert (done.code, "needs a C compiler" in done.err, [*Path().glob("*.fmu")]) == (2, True, [])


@pytest.mark.skipif(not shutil.which("arduino-builder"), reason="needs arduino-builder")
def test_the_sketch_builds_for_an_uno_and_steps_on_means_at_the_pace(on_a_grid, fewer_cli):
    fewer_cli("export", "run", "--as", "arduino", "--out", "libraries")
    sketch = Path("libraries/fewer_model/examples/Predict/Predict.ino")
    # Each input reads 0 and 1 in turn. A line ends with its time, and the sixth ends the run.
    reading = "static uint8_t reads[9]; return reads[input]++ % 2;\nswitch (input)"
    ending = "Serial.println(millis()); if (millis() > 450) { Serial.flush(); cli(); SMCR = 1; "
    text = sketch.read_text().replace("switch (input)", reading)
    sketch.write_text(re.sub(r"Serial.println.*", ending + 'asm("sleep"); }', text))
    Path("build").mkdir()
    folders = [
        "-hardware",
        "/usr/share/arduino/hardware",
        "-hardware",
        "/usr/share/arduino-builder",
    ]
    folders += [
        "-tools",
        "/usr/bin",
        "-libraries",
        "libraries",
        "-build-path",
        Path("build").absolute(),
    ]
    # Debian's core needs a macro that its own compiler only defines for C.
    board = "-fqbn", "arduino:avr:uno", "-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=9"
    call("arduino-builder", "-compile", *folders, *board, sketch, folder=".")
    emulator = "simavr", "-f", "16000000", "-m", "atmega328p", "build/Predict.ino.elf"
    printed = subprocess.run(emulator, capture_output=True, timeout=60)
    lines = re.findall(rb"(-?\d+\.\d+),(\d+)", printed.stdout + printed.stderr)
    values, times = np.array(lines).astype(float).T
    means = pd.DataFrame(0.5, range(6), on_a_grid.selection_.kept)
    np.testing.assert_allclose(values, on_a_grid.predict(means), atol=1e-3)
    np.testing.assert_allclose(np.diff(times), 80, atol=3)

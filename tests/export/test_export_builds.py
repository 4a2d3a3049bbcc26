"""The export under other compilers, its size, its header, and the command that writes it."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from export.compiled import GCC, SANITISERS, STRICT, build, call, check, export
from export.examples import (
    TERMS,
    a,
    every_part,
    fitted,
    handmade,
    level,
    logged,
    meter,
    plant,
    signals,
    wide,
    with_fallbacks,
)
from shaped import vanes_ahead, with_logarithm
from sklearn.linear_model import Ridge

import fewer
from fewer import InputError, Term
from fewer.data.target import Target
from fewer.export.footprint import Room, footprint

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")

EVERY_KIND = ["default", "horizon", "tabular", "linear", "one unit", "nothing"]
EVERY_KIND += ["every operation", "a reading", "a window", "decimals", "parts", "meter"]
EVERY_KIND += ["fallbacks", "angles", "logarithm"]


def any_kind(kind):
    terms = {"every operation": TERMS, "a reading": [a], "a window": [a.sd(3)]}.get(kind)
    if kind in ("parts", "meter"):
        return every_part() if kind == "parts" else meter()[0]
    if kind == "fallbacks":
        return with_fallbacks()
    if kind in ("angles", "logarithm"):
        return (vanes_ahead() if kind == "angles" else with_logarithm()).predictor_
    if kind == "decimals":
        return handmade([a, level], logged(2388.06, 2))
    return handmade(terms, signals()) if terms else fitted(kind)


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
@pytest.mark.parametrize("kind", EVERY_KIND)
def test_the_source_is_clean_as_c_and_as_cpp(kind, tmp_path):
    export(any_kind(kind), tmp_path, "floats")
    export(any_kind(kind), tmp_path, "integers", integer=True, room=Room(total=4000))
    fussy = [*STRICT, "-Wshadow", "-Wdouble-promotion", "-S", "floats.c", "integers.c"]
    call("gcc", "-std=c99", *fussy, folder=tmp_path)
    call("g++", "-std=c++11", "-x", "c++", "-fsyntax-only", *fussy, folder=tmp_path)


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_two_models_link_into_one_cpp_program(tmp_path):
    export(fitted("default"), tmp_path, "tank")
    export(fitted("nothing"), tmp_path, "Pump2")
    (tmp_path / "main.cpp").write_text("""
        #include "tank.h"
        #include "Pump2.h"
        int main() {
            static tank_state tank;
            static Pump2_state pump;
            float in[TANK_INPUTS] = {}, out[TANK_OUTPUTS + PUMP2_OUTPUTS];
            tank_reset(&tank), Pump2_reset(&pump);
            tank_step(&tank, in, out + 1), Pump2_step(&pump, nullptr, out);
            return !(out[0] > 2.9f && out[0] < 3);
        }""")
    call(*GCC, "-c", "tank.c", "Pump2.c", folder=tmp_path)
    call("g++", *STRICT, "main.cpp", "tank.o", "Pump2.o", "-o", "both", folder=tmp_path)
    call(tmp_path / "both", folder=tmp_path)


@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="needs gcc-arm-none-eabi")
@pytest.mark.parametrize(
    ("kind", "integer"),
    [
        ("default", False),
        ("horizon", True),
        ("meter", True),
        ("parts", False),
        ("fallbacks", False),
        ("angles", False),
        ("logarithm", True),
    ],
)
def test_the_footprint_bounds_a_cortex_m4_build(kind, integer, tmp_path):
    needs = export(any_kind(kind), tmp_path, integer=integer)
    (tmp_path / "all.c").write_text('#include "fewer_model.c"\nfewer_model_state state;\n')
    options = ["-mcpu=cortex-m4", "-mthumb", "-Os", "-mfloat-abi=soft", *STRICT]
    call("arm-none-eabi-gcc", *options, "-c", "all.c", folder=tmp_path)
    flash, writable, state = map(
        int, call("arm-none-eabi-size", "all.o", folder=tmp_path).split()[6:9]
    )
    assert writable == 0
    assert flash <= needs.flash <= 1.1 * flash + 700
    assert state < needs.ram <= state + 480 + 100 * (kind == "angles")


@pytest.mark.skipif(not shutil.which("avr-gcc"), reason="needs gcc-avr")
@pytest.mark.parametrize(("standard", "integer"), [("c99", False), ("c99", True), ("gnu11", True)])
def test_an_avr_keeps_the_constants_out_of_ram(standard, integer, tmp_path):
    export(fitted("default"), tmp_path, integer=integer)
    options = ["-mmcu=atmega2560", f"-std={standard}", "-Os", *STRICT]
    call("avr-gcc", *options, "-c", "fewer_model.c", folder=tmp_path)
    sections = call("avr-size", "-A", "fewer_model.o", folder=tmp_path).decode()
    assert ".progmem" in sections
    assert not re.search(r"^\.(ro)?data\S* +[1-9]", sections, re.MULTILINE)


@pytest.mark.skipif(not shutil.which("avr-gcc"), reason="needs gcc-avr")
def test_an_avr_refuses_constants_that_it_cannot_reach(tmp_path, monkeypatch):
    monkeypatch.setattr("fewer.export.source._AVR_CONSTANTS", 1000)
    export(fitted("default"), tmp_path)
    call(*GCC, "-fsyntax-only", "fewer_model.c", folder=tmp_path)
    with pytest.raises(AssertionError, match="only from its first 64 KB"):
        call("avr-gcc", "-mmcu=atmega2560", "-c", "fewer_model.c", folder=tmp_path)


@pytest.mark.skipif(not shutil.which("xtensa-lx106-elf-gcc"), reason="needs gcc-xtensa-lx106")
@pytest.mark.parametrize("integer", [False, True])
def test_an_esp8266_keeps_the_constants_in_flash_and_reads_them_right(integer, tmp_path):
    model, X = fitted("default"), plant(1)[0]
    plain, by_words = (build(model, tmp_path, integer, own)(X) for own in ([], ["-DESP8266"]))
    np.testing.assert_array_equal(by_words, plain)
    options = "-DESP8266", "-Os", "-std=c99", *STRICT
    call("xtensa-lx106-elf-gcc", *options, "-c", "fewer_model.c", folder=tmp_path)
    sections = call("xtensa-lx106-elf-size", "-A", "fewer_model.o", folder=tmp_path).decode()
    in_ram = re.findall(r"^\.(?:ro)?data\S* +(\d+)", sections, re.MULTILINE)
    assert ".irom.text" in sections
    assert sum(map(int, in_ram)) < 100  # a switch's table of jumps


NASTY = [
    "*/ #error x /*",
    "a??/",
    "b\\\n#error x",
    "c\\",
    'Temp °C "%s"',
    "/*/",
    "\u202e\r\0{{ 1 }}",
]


def test_names_stay_in_their_comments(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(300, len(NASTY))), columns=NASTY)
    y = X.sum(axis=1).rename("*/ y ??/")
    X["*"] = random.choice(NASTY, len(X))
    predictor = fewer.Linear().fit(X, y).predictor_
    check(predictor, tmp_path, X)
    header = (tmp_path / "fewer_model.h").read_text(encoding="utf-8")
    assert 'inputs[4]  "Temp °C' in header
    code = call(*GCC, "-E", "-P", "fewer_model.c", folder=tmp_path)
    assert b"#error" not in code
    assert b"Temp" not in code


def test_the_header_lists_inputs_codes_and_outputs(tmp_path):
    predictor = fitted("horizon")
    export(predictor, tmp_path)
    header = (tmp_path / "fewer_model.h").read_text()
    assert re.findall(r'inputs\[\d\]  "(\w+)"', header) == predictor.kept
    assert re.findall(r'(\d) = "(\w+)"', header) == [("0", "off"), ("1", "on"), ("2", "purge")]
    assert "3 step(s) ahead" in header
    assert re.findall(r'outputs\[\d\]  "(\w+)"', header) == ["level", "rate"]


def test_builds_that_would_give_wrong_numbers_fail(tmp_path):
    export(fitted("linear"), tmp_path)
    with pytest.raises(AssertionError, match="without -ffast-math"):
        call(*GCC, "-ffast-math", "-c", "fewer_model.c", folder=tmp_path)
    export(fitted("dictionary"), tmp_path / "other")
    shutil.copy(tmp_path / "other/fewer_model.h", tmp_path)
    with pytest.raises(AssertionError, match="belongs to another model"):
        call(*GCC, "-c", "fewer_model.c", folder=tmp_path)


def test_what_c_cannot_hold_is_refused_and_nothing_is_written(tmp_path):
    X = signals()
    huge = fitted("linear")
    refused = {
        "Ridge": fewer.Selector(Ridge(), "forward", nested=False)
        .fit(X[["a"]], X.a + X.b)
        .predictor_,
        "wave": handmade([Term.custom("wave", np.sin, "a")], X),
        "'wide'.*other units": handmade([wide], X * 1e30),
        "'y'.*other units": replace(
            huge, task=replace(huge.task, targets=(Target("y", 0, 1e-50, 1e-50, -1, 1),) * 2)
        ),
    }
    for message, predictor in refused.items():
        with pytest.raises(InputError, match=message):
            export(predictor, tmp_path / "c")
    assert not (tmp_path / "c").exists()


@pytest.fixture
def model_file(tmp_path):
    fewer.Selector("linear", nested=False).fit(*plant(0)).save(tmp_path / "model.json")
    return tmp_path / "model.json"


def test_the_command(fewer_cli, model_file, tmp_path):
    needs = footprint(fewer.load(model_file).predictor_)
    done = fewer_cli("export", model_file, "--out", "new/c")
    assert done.code == 0
    assert re.findall(r" (\d[\d,]*) ", done.out) == [f"{n:,}" for n in vars(needs).values()]
    assert json.loads(fewer_cli("export", ".", "--name", "tank", "--json").out) == vars(needs) | {
        "rounding": None,
        "period": None,
        "means": False,
    }
    written = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.[ch]")}
    assert written == {"new/c/fewer_model.c", "new/c/fewer_model.h", "tank.c", "tank.h"}


@pytest.mark.parametrize("name", ["", "2x", "my-model", "../up", "_x", "é", "x\n", "Math"])
def test_a_name_that_c_cannot_use(fewer_cli, model_file, name):
    done = fewer_cli("export", model_file, "--out", "c", "--name", name)
    assert (done.code, done.out, Path("c").exists()) == (2, "", False)
    assert "name" in done.err


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_the_program_in_the_docs(tmp_path):
    page = (Path(__file__).parents[2] / "docs/device.md").read_text(encoding="utf-8")
    [code] = re.findall(r"```c\n(.*?)```", page, re.DOTALL)
    X, y, run = fewer.simulate(recordings=2, rows=100)
    predictor = fewer.Reservoir(units=20).fit(X, y, run).predictor_
    export(predictor, tmp_path)
    (tmp_path / "main.c").write_text(code)
    call(*GCC, *SANITISERS, "main.c", "fewer_model.c", "-lm", "-o", "locate", folder=tmp_path)
    rows = X[predictor.kept].to_csv(sep=" ", na_rep="nan", header=False, index=False)
    printed = call(tmp_path / "locate", folder=tmp_path, stdin=rows.encode())
    assert np.loadtxt(printed.splitlines()) == pytest.approx(predictor.predict(X), abs=0.006)

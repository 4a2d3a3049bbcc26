"""Where data can be read in two ways, the one that fits held-out rows is taken."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import cases
from fewer import ClassSelector, InputError
from fewer.data.arrange import arrange
from fewer.data.devices import find_device
from fewer.data.held import fresh_only, is_held

SEEDS = range(10)


def held(X, y):
    return is_held(np.asarray(y), X.to_numpy().T, X.index == 0)


@pytest.mark.parametrize("law", ["a + 0.5 * b", "a * b", "a.shift(10)"])
def test_lab_values_are_found_to_be_held(law):
    found = 0
    for random in map(np.random.default_rng, SEEDS):
        X = cases.series(random, 2000)
        y = X.eval(law, engine="python") + 0.1 * random.normal(size=len(X))
        found += held(X, y.where(X.index % 25 == 0).ffill())
    assert found >= 9


@pytest.mark.parametrize("shown", ["load * noise", "load + a", "load", "early + 0.1 * noise"])
def test_a_load_that_a_bench_holds_is_no_lab_value(shown):
    found = 0
    for random in map(np.random.default_rng, SEEDS):
        X, load = cases.series(random), np.repeat(random.uniform(1, 5, 30), 100)
        causes = X.assign(load=load, early=np.roll(load, -3), noise=random.normal(size=len(X)))
        found += held(X.assign(vibration=causes.eval(shown)), load)
    assert found <= 1


def test_the_note_on_held_values_gives_their_rows():
    _, note = fresh_only(np.array([1.0, 1, 1, 2, 2, 3]), np.arange(6) == 0, "y")
    assert "rows 0, 3 and 5" in note


@pytest.mark.parametrize("kind", ["devices", "product", "product that scales"])
def test_devices_have_their_own_past_and_products_share_one(kind):
    right = 0
    for random in map(np.random.default_rng, SEEDS):
        keys, X = random.integers(3, size=900), cases.series(random, 900, "abc")
        if kind == "devices":
            X.iloc[np.argsort(keys, kind="stable")] = X.to_numpy().copy()
        X = X.mul(1 + keys * (kind == "product that scales"), axis=0)
        X += 5 * random.normal(size=(3, 3))[keys]
        columns = {name: X[name].to_numpy() for name in X} | {"key": 1.0 * keys}
        found = find_device(random.exponential(size=900).cumsum(), columns, ["key"])
        right += found == ("key" if kind == "devices" else None)
    assert right >= 9


@pytest.mark.parametrize("memory", [0, 0.9])
def test_swapped_axes_get_a_question(memory):
    X = cases.series(np.random.default_rng(0), 1600, "abc", memory).to_numpy().reshape(20, 80, 3)
    with pytest.raises(InputError, match=r"80 rows and 3 inputs\?.*transpose\(0, 2, 1\)"):
        arrange(X.transpose(0, 2, 1), np.arange(20) % 2)
    assert arrange(list(X.transpose(0, 2, 1)), np.arange(20) % 2).inputs.numbers.shape == (60, 80)


@pytest.mark.parametrize(("rows", "inputs", "memory"), [(3, 80, 0.9), (10, 40, 0), (5, 30, 0)])
def test_recordings_may_have_more_inputs_than_rows(rows, inputs, memory):
    X = cases.series(np.random.default_rng(0), 20 * rows, range(inputs), memory).to_numpy()
    arranged = arrange(X.reshape(20, rows, inputs), np.arange(20) % 2)
    assert arranged.inputs.numbers.shape == X.shape


def test_the_baseline_of_two_even_classes_is_a_half():
    run = np.arange(600) // 100
    X = pd.DataFrame({"power": run % 2 + 0.2 * np.random.default_rng(0).normal(size=600)})
    selector = ClassSelector("linear").fit(X, np.array(["calm", "rough"])[run % 2], run)
    assert selector.selection_.baseline_error == pytest.approx(0.5)

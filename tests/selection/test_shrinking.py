"""A selection under a limit on the exported model's size."""

import numpy as np
import pandas as pd
import pytest
from export.chips import CHIPS, emulate
from planted import clear_cut

import fewer
from fewer import InputError, Selector
from fewer.report.wording import notes


def test_a_model_can_be_made_to_fit_a_size():
    X, y, run = clear_cut()
    small = Selector("reservoir", max_bytes=4000).fit(X, y, run).selection_
    free = Selector("reservoir").fit(X, y, run).selection_
    assert small.size.flash + small.size.ram <= 4000 < free.size.flash + free.size.ram
    assert (small.kept, small.size.unlimited_error) == (["a", "c"], free.expected_error)
    with pytest.raises(InputError, match="fits in 50 bytes"):
        Selector("linear", max_bytes=50).fit(X, y, run)


@pytest.mark.parametrize("search", ["guided", "hill-climb"])
def test_inputs_go_where_no_smaller_model_has_room_for_all(search):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 12))).add_prefix("u")
    y = X @ np.linspace(2, 0.9, 12)
    selection = Selector("linear", search, tabular=True, max_ram=480).fit(X, y).selection_
    assert 1 < len(selection.kept) < 12
    assert {*selection.kept} <= {*list(X)[: len(selection.kept) + 1]}  # neighbours nearly tie
    assert selection.size_reason.startswith("The size limit decided")
    assert selection.expected_error > 100 * selection.size.unlimited_error


def test_a_dead_time_that_the_ram_cannot_hold_is_done_without():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(4000, 2)), columns=["a", "b"])
    y = 0.5 * X.a.shift(300).fillna(0) + X.b
    selection = Selector("dictionary", nested=False, max_ram=1024).fit(X, y).selection_
    assert selection.size.ram <= 1024 < selection.size.unlimited_ram
    assert ("b" in selection.kept, "300" in selection.formula, selection.memory) == (
        True,
        False,
        {},
    )


@pytest.mark.skipif(not CHIPS["uno"].installed, reason="needs gcc-avr and simavr")
def test_the_demo_runs_on_an_uno_within_its_limits(tmp_path):
    X, y, run = fewer.simulate(recordings=3, rows=300)
    model = Selector(nested=False, max_flash=20 * 1024, max_ram=1024).fit(X, y, run)
    selection, X = model.selection_, X[model.selection_.kept][:10]
    assert selection.validation_error < 0.7 * selection.baseline_error
    assert "20,480 bytes of flash and 1,024 bytes of RAM" in " ".join(notes(selection))
    for integer in False, True:
        model.export(tmp_path, integer=integer)
        done = emulate(tmp_path, "uno", X.to_numpy())
        assert (done.flash <= 20 * 1024, done.ram <= 1024) == (True, True)
        assert done.outputs == pytest.approx(model.predict(X), abs=0.05)

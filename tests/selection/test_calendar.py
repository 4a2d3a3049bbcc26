"""The time of day and the day of the week, as free inputs."""

import datetime
import io
import shutil

import numpy as np
import pandas as pd
import pytest
from export.compiled import check
from long_data import shrink
from planted import drift
from shaped import office

import fewer
from fewer import InputError, Selector

CALENDAR = ["time of day", "day of week"]


@pytest.fixture(scope="module")
def clocked():
    return Selector("linear", calendar=True, max_inputs=1).fit(*office())


def test_the_clock_is_free_and_takes_no_sensors_place(clocked):
    assert clocked.selection_.kept == ["heat", *CALENDAR]
    assert clocked.selection_.price == 1
    assert clocked.get_feature_names_out().tolist() == ["heat"]
    clocked.evaluate(*office(1, start="2025-06-05 13:00"))
    assert clocked.selection_.test_target_errors["load"] < 0.22


def test_it_is_suggested_only_where_it_would_help():
    def suggests(X, y):
        return "--calendar" in " ".join(Selector("linear").fit(X, y).selection_.notes)

    X, load = office()
    assert suggests(X, load)
    others = (drift(np.random.default_rng(seed), len(X), 1, 0.95)[:, 0] for seed in range(12))
    assert sum(suggests(X, X.heat + other) for other in others) <= 1


def test_steps_take_the_time_and_c_the_hours_and_the_day(clocked, tmp_path):
    X, _ = office(1, days=8)
    by_name, by_argument = clocked.start(), clocked.start()
    steps = [
        (by_name.step(row).value, by_argument.step([row.heat], str(time)).value)
        for time, row in X.iterrows()
    ]
    np.testing.assert_allclose(np.transpose(steps), [clocked.predict(X)] * 2)
    assert by_name.due == ["heat"]
    if shutil.which("gcc"):
        added = {"time of day": X.index.hour * 1.0, "day of week": X.index.day_name().astype("str")}
        check(clocked.predictor_, tmp_path, X.assign(**added))


@pytest.mark.parametrize(
    ("zone", "options"), [(None, []), ("Europe/Rome", []), ("America/Denver", ["--step", "2h"])]
)
def test_files_and_feeds_go_by_local_time_across_a_clock_change(zone, options, fewer_cli, tmp_path):
    for name, (X, y) in ("old", office(zone=zone)), ("new", office(1, 5, "2025-10-31", zone)):
        X.assign(load=y).to_csv(tmp_path / f"{name}.csv")
    select = "select", "old.csv", "--target", "load", "--model", "linear", "--calendar", *options
    assert fewer_cli(*select, "--out", "run").code == 0
    model = fewer.load(tmp_path / "run")
    assert model.selection_.kept == ["heat", *CALENDAR]
    assert model.evaluate_files("new.csv") < 0.2
    whole = fewer_cli("predict", "run", "new.csv").out
    fed = fewer_cli("predict", "run", "-", stdin=(tmp_path / "new.csv").read_text()).out
    pd.testing.assert_frame_equal(*(pd.read_csv(io.StringIO(own)) for own in (whole, fed)))


def test_rows_without_times_get_a_clear_error(clocked):
    X, y = office(days=3)
    with pytest.raises(InputError, match="date and time"):
        Selector(calendar=True).fit(X.to_numpy(), y.to_numpy())
    with pytest.raises(InputError, match="date and time"):
        clocked.predict(X.reset_index(drop=True))
    with pytest.raises(InputError, match="date and time"):
        clocked.start().step({"heat": 1}, time="noonish")


def test_a_time_without_a_date_gives_no_day(clocked):
    for time in "9:30", "13:30:05", datetime.time(13, 30):
        assert clocked.start().step({"heat": 1}, time).status == "silent: day of week"


def test_it_needs_no_place_on_a_shortlist():
    selector = Selector("linear", calendar=True, shortlist=1).fit(*office())
    assert selector.selection_.kept == ["heat", *CALENDAR]


def test_long_data_takes_it(monkeypatch):
    shrink(monkeypatch)
    selection = Selector("linear", calendar=True).fit(*office(days=500)).selection_
    assert "fitted on all rows" in " ".join(selection.notes)
    assert selection.target_errors["load"] < 0.22

"""Python's inputs, on one clock."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fewer
from fewer.data.arrange import arrange
from fewer.data.durations import to_rows
from fewer.data.held import is_held
from fewer.data.pace import find_pace
from fewer.errors import InputError

ROWS = 240
TIMES = pd.date_range("2025-03-12", periods=ROWS, freq="10min")


def signals(seed=0, smoothing=0.2):
    noise = pd.DataFrame(np.random.default_rng(seed).normal(size=(ROWS, 3)), columns=[*"abc"])
    X = noise.ewm(alpha=smoothing).mean()
    return X, (X.a + X.c.shift(1, fill_value=0)).rename("y")


def fit(*data, **options):
    return fewer.Selector("linear", nested=False, **options).fit(*data)


def calendar(X):
    return X.assign(**{n: getattr(TIMES, n) for n in ("year", "month", "day", "hour", "minute")})


@pytest.mark.parametrize(
    "timed",
    [
        lambda X: X.set_axis(TIMES),
        lambda X: X.set_axis(TIMES.tz_localize("Asia/Tokyo")),
        lambda X: X.set_axis(TIMES.to_period("min")),
        lambda X: X.set_axis(TIMES - TIMES[0]),
        lambda X: X.assign(when=TIMES),
        lambda X: X.assign(when=TIMES).convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.assign(day=TIMES.date, hour=TIMES.time),
        calendar,
    ],
)
def test_times_order_the_rows_and_show_those_that_are_lost(timed):
    X, y = signals()
    rows = np.random.default_rng(0).permutation(np.flatnonzero(X.index % 6 != 2))
    arranged = arrange(timed(X).iloc[rows], y.to_numpy()[rows])
    expected = X.assign(y=y).where(pd.Series(X.index % 6 != 2), axis=0)
    found = np.c_[arranged.inputs.numbers[:, :3], arranged.targets.numbers]
    assert np.array_equal(found, expected, equal_nan=True)
    assert (arranged.clock.slot.tolist(), arranged.timing.step) == (rows.tolist(), 600)
    assert list(arranged.set_aside) == arranged.inputs.names[3:]


def test_python_agrees_with_the_command_line(tmp_path, fewer_cli):
    X, y = signals()
    frame = X.assign(id=X.index, y=y).set_axis(TIMES).rename_axis("time")[X.index % 6 != 2][::-1]
    frame.to_csv("log.csv")
    options = "--target y --horizon 10min --model linear --quick --out run"
    assert fewer_cli("select", "log.csv", *options.split()).code == 0
    command, table = fewer.load("run"), fewer.read("log.csv", "y")
    direct = fit(frame.drop(columns="y"), frame.y, horizon=timedelta(minutes=10))
    expected = command.predict(frame)
    for selector in direct, fit(table.X, table.y, table.groups, horizon="10min"):
        assert selector.selection_.horizon == 1
        assert "Set aside 'id' (counter)." in selector.selection_.notes
        assert np.allclose(selector.predict(frame).ravel(), expected)
        selector.save("model.json")
        lines = fewer_cli("predict", "model.json", "log.csv").out.splitlines()[1:]
        assert np.allclose([float(line.split(",")[1]) for line in lines], expected)
    assert "id" in fit(frame.drop(columns="y"), frame.y, keep=["id"]).selection_.kept


def test_y_is_paired_by_its_index_or_refused():
    X, y = signals()
    timed, labels = X.set_axis(TIMES), y.set_axis(TIMES)
    assert np.array_equal(arrange(timed, labels[::-1]).targets.numbers[:, 0], y)
    with pytest.raises(InputError, match=r"y\.loc\[X\.index\]"):
        arrange(X, y.sort_values())
    lab = labels[::5].shift(freq="3min")
    assert np.array_equal(arrange(timed, lab).targets.numbers[::5, 0], lab)


def test_devices_are_found_in_the_index_or_in_a_column():
    both = pd.concat({name: signals(i)[0].set_axis(TIMES) for i, name in enumerate("pq")})
    mixed = both.sort_index(level=1)
    for X in mixed, mixed.rename_axis(["unit", None]).reset_index("unit").iloc[:, [1, 2, 3, 0]]:
        arranged = arrange(X)
        assert np.array_equal(arranged.inputs.numbers[:, :3], both)
        assert np.flatnonzero(arranged.clock.starts).tolist() == [0, ROWS]


def test_columns_with_number_labels_are_matched_by_label():
    X, y = signals()
    X = pd.DataFrame(X.to_numpy())
    selector = fit(X, y)
    assert np.array_equal(selector.predict(X[[2, 0, 1]]), selector.predict(X.to_numpy()))
    assert np.array_equal(selector.transform(X[[2, 0, 1]]), X[[0, 2]])


def test_masked_cells_are_gaps():
    X, y = (np.ma.masked_greater(own.to_numpy(), 0.5) for own in signals())
    arranged = arrange(X, y)
    assert np.array_equal(np.isnan(arranged.inputs.numbers), X.mask)
    assert np.array_equal(np.isnan(arranged.targets.numbers[:, 0]), y.mask)


def test_lists_and_cubes_are_recordings():
    X, y = signals()
    cube, grid = X.to_numpy().reshape(3, 80, 3), y.to_numpy().reshape(3, 80)
    expected = fit(X, y, X.index // 80).predict(X, X.index // 80)
    frames = [X[i : i + 80] for i in (0, 80, 160)]
    for recordings, targets in (cube, grid), (list(cube), list(grid)), (frames, y):
        assert np.allclose(fit(recordings, targets).predict(recordings), expected)
    assert arrange(cube, ["u", "v", "u"]).targets.numbers[::80, 0].tolist() == [0, 1, 0]
    with pytest.raises(InputError, match="80 rows in X, but 79"):
        arrange(cube, grid[:, 1:])


def test_arrow_and_polars_keep_names_categories_and_times():
    X, y = signals()
    frame = X.assign(mode=pd.Categorical([2, 7] * 120), when=TIMES)[::-1]
    table = pa.Table.from_pandas(frame, preserve_index=False)
    backed = table.to_pandas(types_mapper=pd.ArrowDtype)
    for own in table, table.to_batches()[0], backed, pl.from_pandas(frame.astype({"mode": str})):
        inputs = arrange(own, pa.array(y)).inputs
        assert (inputs.names, inputs.labels) == (list(frame), {"mode": ["2", "7"]})
        assert np.array_equal(inputs.numbers[:, :3], X)


def test_sample_weights_are_refused():
    X, y = signals()
    for weights in np.random.default_rng(0).random(ROWS), np.where(y > 0, 0.7, 1.6), X.index + 1:
        with pytest.raises(InputError, match="sample weights"):
            arrange(X, y, weights)
    assert arrange(X, y, X.index // 80 / 2).clock.starts.sum() == 3


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("smoothing", [0.02, 0.2, 1])
def test_held_values_are_told_from_targets_that_stay_level(seed, smoothing):
    (X, y), rng = signals(seed, smoothing), np.random.default_rng(seed)
    held = y.where(rng.random(ROWS) < 0.1).fillna(y[::7]).ffill()
    noise, starts = 0.1 * X.b.sample(frac=1, random_state=0).to_numpy(), X.index == 0
    assert is_held(held.to_numpy(), X.to_numpy().T, starts)
    for target, inputs in [
        (held, X.assign(a=held + noise)),  # a set point, which an input follows at once
        (held, X.assign(a=held.ewm(alpha=0.4).mean() + noise)),  # or slowly
        (1.0 * (held > held.median()), X),
        ((20 * np.sin(X.index.to_series() / 70)).round(), X),
        (y.clip(upper=y.quantile(0.2)), X),
    ]:
        assert not is_held(target.to_numpy(), inputs.to_numpy().T, starts)


@pytest.mark.parametrize("lost", [0, 0.3, 0.6])
def test_jitter_and_lost_rows_are_no_change_of_pace(lost):
    rng = np.random.default_rng(0)
    seconds = (np.arange(50_000) + rng.normal(0, 0.02, 50_000))[rng.random(50_000) >= lost]
    pace = find_pace(np.diff(seconds))
    assert (pace.step, pace.rows, pace.slowest) == (pytest.approx(1, 0.01), 1, 0)


def test_durations_become_rows():
    spans = [12, "12", "2h", "1h 60 min", "7200s", timedelta(hours=2), np.timedelta64(2, "h")]
    assert {to_rows(span, 600, "--horizon") for span in spans} == {12}
    for span, step, message in [
        ("1h", None, "no times"),
        ("15min", 600, "10min or 20min"),
        ("1s", 600, "such as 10min"),
        ("1M", 60, "duration such as"),
        (-1, 60, "0 or more"),
        (1.5, 60, "whole number"),
    ]:
        with pytest.raises(InputError, match=f"--horizon.*{message}"):
            to_rows(span, step, "--horizon")


def test_lists_that_mix_text_and_numbers_keep_both():
    rows, labels = [[1.2, "on"], [np.nan, "off"], [0.5, np.nan]], ["hi", "lo", np.nan]
    for arranged in arrange(rows, labels), arrange([[row] for row in rows], labels, tabular=True):
        assert arranged.inputs.labels == {"x1": ["off", "on"]}
        assert arranged.targets.labels == {"y": ["hi", "lo"]}
        np.testing.assert_array_equal(
            arranged.inputs.numbers, [[1.2, 1], [np.nan, 0], [0.5, np.nan]]
        )
    with pytest.raises(InputError, match="Row 2 has no recording"):
        arrange(rows, groups=labels)

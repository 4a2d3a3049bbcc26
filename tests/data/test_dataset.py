import numpy as np
import pandas as pd
import pytest
from planted import clear_cut

from fewer import InputError
from fewer.data.preparing import make_dataset

pytestmark = pytest.mark.usefixtures("small_models")
nan = np.nan


def test_a_gap_holds_the_last_reading_of_its_own_recording():
    a = [nan, 1, nan, 3, nan, nan, nan, 8, nan, 4]
    data = make_dataset(pd.DataFrame({"a": a}), np.arange(10), groups=[0] * 5 + [1] * 5)
    assert data.values[:, 0].tolist() == [4, 1, 1, 3, 3, 4, 4, 8, 8, 4]


def test_a_gap_in_tabular_data_gets_the_mean():
    data = make_dataset(pd.DataFrame({"a": [1, nan, 3] * 3}), np.arange(9), tabular=True)
    assert data.values[:3, 0].tolist() == [1, 2, 3]


def test_a_horizon_shifts_within_recordings_and_offers_the_target():
    y = pd.Series(np.arange(14.0), name="level")
    data = make_dataset(np.ones((14, 1)), y, groups=[0] * 7 + [1] * 7, horizon=2)
    np.testing.assert_array_equal(data.targets[4:8, 0], [6, nan, nan, 9])
    assert [each.name for each in data.inputs] == ["level"]


def test_a_target_that_only_inherited_an_inputs_name_is_no_leak():
    X, _, _ = clear_cut()
    assert make_dataset(X, 2 * X.a).target_names == ["y"]


def test_a_spike_in_training_does_not_squash_the_other_readings():
    X, y, _ = clear_cut()
    X.loc[100, "a"] = 1e9
    data = make_dataset(X, y)
    assert data.channels[0].sd == pytest.approx(1, abs=0.15)
    assert data.values[:, 0].max() < 20


def test_rare_events_are_not_spikes():
    alarm = np.isin(np.arange(2000), [5, 900]).astype(float)
    assert make_dataset(alarm[:, None], np.arange(2000)).values[:, 0].tolist() == alarm.tolist()


def test_the_users_arrays_are_left_alone():
    X = np.array([[1, nan, 3, 4, 5, 6, 7, 8.0]]).T
    X.flags.writeable = False
    assert make_dataset(X, np.arange(8)).values[1] == 1
    assert np.isnan(X[1])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: (X[:5], y[:5]), "Too few rows: 5"),
        (lambda X, y: (X, 0 * y + 3), "'y' is constant"),
        (lambda X, y: (X.assign(b=X.b.mask(X.index == 7, np.inf)), y), "'b'.*infinity in row 7"),
        (lambda X, y: (X, y.mask(y.index == 3, -np.inf)), "'y'.*infinity in row 3"),
        (lambda X, y: (X, np.where(y > 0, "high", "low")), "ClassSelector"),
        (lambda X, y: (X, y[:-1]), "600 rows, but y has 599"),
        (lambda X, y: (X.assign(y=y), y), "'y' is also among the inputs"),
        (lambda X, y: (X.set_axis([*"abcda"], axis=1), y), "Two columns are named 'a'"),
        (lambda X, y: (X, pd.Series(pd.to_datetime(X.index))), "'y' holds times"),
        (lambda X, y: (X.assign(note=X.a.astype(str)), y), "'note' holds 600 different texts"),
        (lambda X, y: (X.assign(a=X.a * 1e200), y), "'a' holds numbers too large"),
    ],
)
def test_bad_data_gets_a_message_that_names_the_cause(spoil, message):
    with pytest.raises(InputError, match=message):
        make_dataset(*spoil(*clear_cut()[:2]))


@pytest.mark.parametrize("lag", [0, 5])
def test_bursts_are_kept_if_the_target_follows_them_and_else_clipped(lag):
    random = np.random.default_rng(0)
    rain, noise = 0.01 * random.normal(size=(2, 4000))
    rain[100::250] = random.uniform(1, 10, 16)
    followed = make_dataset(rain[:, None], np.roll(rain, lag) + noise)
    assert followed.values[:, 0].tolist() == rain.tolist()
    unrelated = make_dataset(rain[:, None], noise)
    assert unrelated.values.max() < 0.2
    assert "Clipped 16 spikes of 'x0' that no target follows: rows 100 (" in unrelated.notes[0]

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from streaming.streams import feed, law

from fewer import Forecaster, InputError

STORED = Path(__file__).parents[1] / "stored/stream-state-1.json"


@pytest.mark.parametrize(("period", "horizon"), [(None, 1), (6, 4), (300, 2)])
def test_resuming_at_any_row_changes_nothing(tmp_path, period, horizon):
    y, x = law(1400, period=period)
    y[:3], y[499], y[700:705], x[:200, 1] = np.nan, 1e9, np.nan, np.nan
    y[800:950], x[800:950] = y[800], x[800]
    whole, parts, forecasts = Forecaster(period, horizon), Forecaster(period, horizon), []
    stops = [0, 0, 2, 5, 199, 500, 703, 901, 1303, 1400]
    for start, end in pairwise(stops):
        forecasts += feed(parts, y[start:end], x[start:end]).tolist()
        parts.save(tmp_path / "state.json")
        parts = Forecaster.load(tmp_path / "state.json")
    np.testing.assert_array_equal(forecasts, feed(whole, y, x))
    assert parts.forecast(0.97) == whole.forecast(0.97)
    for name in ("changes", "errors", "spikes", "terms", "inputs"):
        assert getattr(parts, name) == getattr(whole, name)


def test_a_version_1_file_loads_with_its_own_terms_and_forecasts_as_it_did():
    forecaster = Forecaster.load(STORED)
    assert repr(forecaster) == "Forecaster(period=4, horizon=2, target='size')"
    assert len(forecaster.dictionary) == 8
    assert (
        forecaster.formula() == "size[t+2] = -0.263742*size + 0.214891*mean(size, 4) "
        "+ 1.44191*sqrt(abs(sd(size, 3))) + 0.44963*`usual size` + 0.811437*a + 1.73277"
    )
    assert forecaster.forecast() == pytest.approx(4.865227)
    assert forecaster.forecast(quantile=0.99) > 6
    forecasts = feed(forecaster, [2.5, 5.0, 1.5, 9.0], [[0.5], [-1.0], [0.0], [2.0]])
    np.testing.assert_allclose(forecasts, [2.3989827, 8.1973001, 1.9947079, 6.697335], rtol=1e-6)


def test_a_version_2_file_goes_on_as_it_did_and_is_written_back_alike(tmp_path):
    path = STORED.with_name("stream-state-2.json")
    forecaster = Forecaster.load(path)
    forecaster.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(path.read_text())
    assert forecaster.forecast(quantile=0.9) == pytest.approx(7.9178805)
    forecasts = feed(forecaster, [2.5, 5.0], [[0.5], [-1.0]])
    np.testing.assert_allclose(forecasts, [2.3424814, 9.3514435], rtol=1e-6)
    assert forecaster.forecast(quantile=0.9) == pytest.approx(10.6849442)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 99}, "newer"), ({"rows": 7}, "damaged"), ({"format": "x"}, "not a fewer")],
)
def test_a_file_that_cannot_be_trusted_is_refused(tmp_path, change, message):
    path = tmp_path / "state.json"
    path.write_text(json.dumps(json.loads(STORED.read_text()) | change))
    with pytest.raises(InputError, match=message):
        Forecaster.load(path)

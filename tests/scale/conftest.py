import pytest
from long_data import shrink


@pytest.fixture(autouse=True)
def _small_thresholds(monkeypatch):
    shrink(monkeypatch)

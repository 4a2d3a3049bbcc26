import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def tank():
    """A clean log of two days, ten minutes apart."""
    rng, rows = np.random.default_rng(0), 200
    frame = pd.DataFrame({"time": pd.date_range("2025-03-12 20:00", periods=rows, freq="10min")})
    for name, mean, sd in [
        ("flow", 1200, 90),
        ("Temp °C", 20, 4),
        ("tilt", 0, 1),
        ("level", 50, 5),
    ]:
        frame[name] = rng.normal(mean, sd, rows).round(2)
    return frame


@pytest.fixture
def save(tmp_path):
    """Writes text, bytes or a frame to a new file, and returns its path."""

    def write(content, name=None):
        path = tmp_path / (name or f"{len(list(tmp_path.iterdir()))}.csv")
        content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write

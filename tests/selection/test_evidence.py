from benchmarks import cases
from fewer import Selector
from fewer.selection import evidence


def test_inputs_are_tested_where_every_quick_scale_has_too_many_steps(monkeypatch):
    monkeypatch.setattr(evidence, "_MOST_CELLS", 0)
    monkeypatch.setattr(evidence, "_AMPLE_STEPS", 100)
    assert Selector("linear").fit(*cases.plain(0)).selection_.kept == ["a", "b"]

"""The kernel cache, on a small package that is imported afresh for each "run"."""

import importlib
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from fewer.data.dataset import _gather
from fewer.jit import _Notice
from fewer.kernel_cache import KernelCache, _hash_file

FILES = {
    "constants": "GAIN = 2",
    "inner": "from fewer.jit import kernel\n@kernel\ndef shift(x): return x + 1",
    "other": "UNUSED = 0",
    "outer": (
        "from fewer.jit import kernel\n"
        "from sample import inner, other\n"
        "from sample.constants import GAIN\n"
        "@kernel\ndef run(x): return GAIN * _later(x)\n"
        "@kernel\ndef _later(x): return inner.shift(x)"
    ),
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.core.config.CACHE_DIR", "")
    (tmp_path / "sample").mkdir()
    for name, source in (FILES | {"__init__": ""}).items():
        (tmp_path / "sample" / f"{name}.py").write_text(source)
    return tmp_path / "sample"


def imported():
    _hash_file.cache_clear()
    for name in [name for name in sys.modules if name.partition(".")[0] == "sample"]:
        del sys.modules[name]
    return importlib.import_module("sample.outer").run


def run():
    """The kernel's answer, and whether it came from the cache."""
    kernel = imported()
    return kernel(10), bool(kernel.stats.cache_hits)


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_a_kernel_is_compiled_again_only_when_what_it_inlines_changes(package):
    assert run() == (22, False)
    edit(package / "other.py", "0", "1")
    assert run() == (22, True)
    edit(package / "inner.py", "x + 1", "x + 5")
    assert run() == (30, False)
    edit(package / "constants.py", "2", "3")
    assert run() == (45, False)
    assert run() == (45, True)


def test_an_upgrade_under_a_running_program_leaves_no_old_kernel(package):
    kernel = imported()
    edit(package / "inner.py", "x + 1", "x + 5")
    assert kernel(10) == 22
    assert run() == (30, False)


@pytest.mark.parametrize(
    "damage", [lambda old: b"", lambda old: old[:999], lambda old: old[:999] + b"?" + old[1000:]]
)
def test_a_damaged_cache_is_replaced(package, damage):
    run()
    for path in package.rglob("*.nbc"):
        path.write_bytes(damage(path.read_bytes()))
    assert run() == (22, False)
    assert run() == (22, True)


def test_a_full_disk_only_costs_time(package, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    assert [run(), run()] == [(22, False)] * 2


def test_a_read_only_cache_is_read_and_one_that_stays_empty_is_named(package, monkeypatch, caplog):
    assert run() == (22, False)
    monkeypatch.setattr(KernelCache, "writable_folder", None)
    assert run() == (22, True)
    edit(package / "constants.py", "2", "3")
    assert [run(), run()] == [(33, False)] * 2
    _Notice().on_start(SimpleNamespace(data={"dispatcher": _gather}))
    assert "so will every run" in caplog.text

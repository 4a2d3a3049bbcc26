import io
import logging
import shutil
import signal
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings
from planted import small_blend

from fewer import Dictionary, models
from fewer.cli.app import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("seeded")
# A shell starts background jobs with Ctrl-C ignored, and the tests of Ctrl-C would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def shared():
    """The folder of public data beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the public data is not beside this checkout")
    return folder


@pytest.fixture(scope="module")
def small_models():
    """The names "auto" and "dictionary" mean small versions, for tests that select many times."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(models._NAMED, "blend", small_blend)
        patch.setitem(
            models._NAMED, "dictionary", partial(Dictionary, method="forward", max_terms=6)
        )
        yield


@pytest.fixture
def fewer_cli(monkeypatch, capsys, tmp_path):
    """Runs the command in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*args, stdin=None):
        monkeypatch.setattr(logging.getLogger("fewer"), "handlers", [])
        monkeypatch.setattr(sys, "argv", ["fewer", *map(str, args)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((stdin or "").encode())))
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=ended.value.code or 0, out=out, err=err)

    return run


def pytest_collection_modifyitems(items):
    """Pages come last, since their browser's event loop would confuse Dask's."""
    items.sort(key=lambda item: "browser" in getattr(item, "fixturenames", ()))


@pytest.fixture(scope="session")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser):
    """Opens a file in Chromium, and fails the test if the page errs, alerts or fetches."""
    faults, pages = [], []

    def open_it(path, width=1000):
        address = Path(path).resolve().as_uri()
        pages.append(page := browser.new_page(viewport={"width": width, "height": 800}))
        page.on("request", lambda sent: sent.url != address and faults.append(sent.url))
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(address)
        for frame in page.frames:
            frame.wait_for_selector(".chart:not(.drawn)", state="detached")
        return page

    yield open_it
    for page in pages:
        page.close()
    assert faults == []

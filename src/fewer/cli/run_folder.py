"""The folder that `fewer select` fills."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fewer.errors import InputError

RUNS = Path("fewer-runs")


@contextmanager
def run_folder(given: Path | None) -> Iterator[Path]:
    """Made before the work, so that a bad path costs no time, and removed if it stays empty."""
    folder = given or _next_free()
    if folder.is_file():
        raise InputError(f"{folder} is a file. --out names a folder for the run's three files.")
    made = given is None or not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield folder
    finally:
        if made:
            with suppress(OSError):
                folder.rmdir()


def _next_free() -> Path:
    RUNS.mkdir(exist_ok=True)
    number = max((int(p.name) for p in RUNS.iterdir() if p.name.isdecimal()), default=0)
    while True:
        number += 1
        with suppress(FileExistsError):  # another run took it first
            (folder := RUNS / f"{number:03}").mkdir()
            return folder

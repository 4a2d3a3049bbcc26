"""The folder that `fewer select` fills. Its files always come from one run."""

import shutil
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fewer.errors import InputError
from fewer.report.console import say

RUNS = Path("fewer-runs")
MODEL, RESULT, REPORT = FILES = "model.json", "result.json", "report.html"
_LONGEST_TURN = (
    5.0  # seconds; a turn is a copy and six renames, so after this its holder was killed
)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.earlier: Path | None = None  # where the run that it held before has gone

    @contextmanager
    def saving(self, finished: bool) -> Iterator[Path]:
        """A draft folder to write `FILES` in. They replace the old ones together, or not at all.

        An unfinished run replaces no model, which may be better: `path` moves to `unfinished/`.
        A run that is replaced is kept in a subfolder.
        """
        try:
            self.path.mkdir(parents=True, exist_ok=True)  # a run that shares it may have tidied up
            with (
                _ignoring_ctrl_c(),
                tempfile.TemporaryDirectory(prefix=".draft-", dir=self.path) as draft,
            ):
                yield Path(draft)
                with _turn(self.path):
                    if not finished and (self.path / MODEL).exists():
                        self.path /= "unfinished"
                        self.path.mkdir(exist_ok=True)
                    self.earlier = _move_in(Path(draft), self.path)
        except OSError as error:
            raise InputError(
                f"Nothing was saved in {self.path}: {error.strerror}. What it held is unchanged."
            ) from None
        if self.earlier:
            say(f"Moved the earlier run to {self.earlier}")


@contextmanager
def run_folder(given: Path | None) -> Iterator[RunFolder]:
    """Tried before the work, so that a bad path costs no time, and removed if it stays empty."""
    if given is not None and given.is_file():
        raise InputError(f"{given} is a file. --out names a folder for the run's three files.")
    with ExitStack() as tidying:
        try:
            made = given is None or not given.exists()
            path = given or _next_free()
            path.mkdir(parents=True, exist_ok=True)
            if made:
                tidying.callback(_remove_if_empty, path)
            with tempfile.TemporaryFile(dir=path, buffering=0) as trial:
                trial.write(b"?")
        except OSError as error:
            raise InputError(
                f"Can't write in {given or RUNS}: {error.strerror}. Name another folder with --out."
            ) from None
        for name in FILES:
            if (path / name).is_dir():
                raise InputError(f"{path / name} is a folder. Remove it, or name another --out.")
        yield RunFolder(path)


def _next_free() -> Path:
    RUNS.mkdir(exist_ok=True)
    number = max((int(p.name) for p in RUNS.iterdir() if p.name.isdecimal()), default=0)
    while True:
        number += 1
        with suppress(FileExistsError):  # another run took it first
            (folder := RUNS / f"{number:03}").mkdir()
            return folder


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _keep_earlier(draft: Path, folder: Path) -> Path | None:
    """Copies the folder's run, if it has one, to a new subfolder that appears whole."""
    if not (folder / MODEL).exists():
        return None
    (copy := draft / "earlier").mkdir()
    for name in FILES:
        if (folder / name).exists():
            shutil.copy2(folder / name, copy)
    numbers = [path.name.removeprefix("earlier-") for path in folder.glob("earlier-*")]
    number = 1 + max(map(int, filter(str.isdecimal, numbers)), default=0)
    return copy.rename(folder / f"earlier-{number}")


def _move_in(draft: Path, folder: Path) -> Path | None:
    """The old model's companions go, the model is replaced, and the new companions come.

    So even a crash between two steps leaves a whole model, and beside it only its own files.
    Returns where the old run is kept.
    """
    old = [name for name in FILES if (folder / name).exists()]
    for name in old:
        shutil.copymode(folder / name, draft / name)
    with ExitStack() as undoing:
        if earlier := _keep_earlier(draft, folder):
            undoing.callback(shutil.rmtree, earlier)
        for name in old:
            if name != MODEL:
                aside = (folder / name).replace(draft / f"old-{name}")
                undoing.callback(aside.replace, folder / name)
        (draft / MODEL).replace(folder / MODEL)
        undoing.pop_all()
    for name in RESULT, REPORT:
        (draft / name).replace(folder / name)
    return earlier


@contextmanager
def _turn(folder: Path) -> Iterator[None]:
    """Runs that share a folder take turns. Unlike a lock file, this leaves nothing behind."""
    mark, deadline = folder / ".saving", time.monotonic() + _LONGEST_TURN
    while time.monotonic() < deadline:
        with suppress(FileExistsError):
            mark.mkdir()
            break
        time.sleep(0.01)
    try:
        yield
    finally:
        _remove_if_empty(mark)


@contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    """Saving takes a moment and ends the run, so an interrupt could only lose the result."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)

"""Which files a path stands for, and what their names say."""

import os
import re
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from fewer.errors import InputError, counted, listed, sentence

Paths: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
PARTS = "(parts)"  # as a file's name, it stands for the Parquet dataset in its folder
_TABLE = re.compile(
    r".*\.(csv|tsv|tab|txt|dat|data|log|jsonl|ndjson|xlsx|parquet|pq|zip|mat|tdms|mf4|mdf)"
    r"(\.(gz|bz2|xz|zst))?",
    re.I,
)
_PROSE = re.compile(
    r"(readme|licen[cs]e)\b.*|.*\.(md|pdf|html?|png|jpe?g|svg|docx?|py|ipynb)", re.I
)
# What systems, Excel, Spark and LabVIEW keep for themselves.
HIDDEN = re.compile(
    r"\.|~\$|__|_(SUCCESS|temporary|(common_|spark_)?metadata)$|_(started|committed)_"
    r"|.*\.tdms_index$"
)
_PARQUET = (".parquet", ".pq")
_PART = re.compile(r"part[-.]\d|[0-9a-f]{32}-\d")  # as Spark, Dask and Arrow name them


def as_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def find_files(paths: Paths) -> tuple[list[Path], list[str]]:
    """The files, with each folder's data files in its place, and notes on those left out."""
    files, notes = [], []
    for path in as_paths(paths):
        is_folder = path.expanduser().is_dir()
        tables, note = files_in(path.expanduser(), str(path)) if is_folder else ([path], [])
        files += tables
        notes += note
    if not files:
        raise InputError("There are no files to read.")
    return files, notes


def files_in(folder: Path, origin: str) -> tuple[list[Path], list[str]]:
    every, passed = _walk(folder)
    others = [file for file in every if not _PROSE.fullmatch(file.name)]
    # Loggers make up suffixes of their own, but beside known ones those hold no tables.
    tables = [file for file in others if _TABLE.fullmatch(file.name)] or others
    notes = []
    if rest := sorted({file.name for file in set(every).difference(tables)}):
        notes.append(f"left out {counted(len(rest), 'other file')} in {origin} ({listed(rest)})")
    if passed:
        notes.append(f"left out {listed(passed)} in {origin}, as a name with _ in front is no data")
    if not tables:
        raise InputError(" ".join([f"{origin} holds no data files.", *map(sentence, notes)]))
    return list(dict.fromkeys(_dataset_of(file, folder) or file for file in tables)), notes


def parts_of(path: Path) -> list[Path]:
    """The files that hold a dataset's rows. Any other file is its own one part."""
    if path.name != PARTS:
        return [path.expanduser()]
    return [file for file in _walk(path.parent)[0] if _dataset_of(file, path.parent) == path]


def _dataset_of(file: Path, top: Path) -> Path | None:
    """Files under folders such as mode=idle are parts, and so are those that are named as such."""
    if file.suffix not in _PARQUET:
        return None
    folder = file.parent
    while folder != top and "=" in folder.name:
        folder = folder.parent
    is_part = folder != file.parent or folder.suffix in _PARQUET or _PART.match(file.name)
    return folder / PARTS if is_part else None


def _walk(top: Path) -> tuple[list[Path], list[str]]:
    """Each file once, and the names passed over that the user may miss."""
    files, passed, home = [], set(), top.resolve()
    waiting, seen = deque([(top, home)]), {*home.parents}
    while waiting:
        path, real = waiting.popleft()
        if real in seen:
            continue
        seen.add(real)
        if path.is_file():
            files.append(path)
        for child in sorted(path.iterdir()) if path.is_dir() and os.access(path, os.R_OK) else ():
            if HIDDEN.match(child.name):
                continue
            if child.name.startswith("_") and "=" not in child.name:
                passed.add(child.name)
            elif child.is_symlink():  # links wait, so that a file goes by its own name if it can
                waiting.append((child, Path(os.path.realpath(child))))
            else:
                waiting.appendleft((child, real / child.name))
    return sorted(files, key=_as_people_count), sorted(passed)


def _as_people_count(path: Path) -> list[str | int]:
    """day2 comes before day10."""
    return [int(s) if i % 2 else s for i, s in enumerate(re.split(r"(\d+)", path.as_posix()))]


def stem(path: Path) -> str:
    """A file's name without suffixes.

    >>> stem(Path("walk.2.csv.gz")), stem(Path("load 0.5.csv"))
    ('walk', 'load 0.5')
    """
    return re.split(r"(?<=\D)\.|(?<=.)\.(?=\D)", path.name, maxsplit=1)[0]


def class_of(path: Path, source: str) -> str:
    """The class that --target-from gives a file."""
    return stem(path) if source == "file" else Path(os.path.abspath(path.expanduser())).parent.name

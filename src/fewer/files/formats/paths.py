"""Which files a path stands for, and what their names say."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from fewer.errors import InputError, counted, listed

Paths: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
_TABLE = re.compile(
    r".*\.(csv|tsv|tab|txt|dat|data|log|jsonl|ndjson|xlsx|parquet|pq|zip)(\.(gz|bz2|xz|zst))?", re.I
)
_PROSE = re.compile(
    r"(readme|licen[cs]e)\b.*|.*\.(md|pdf|html?|png|jpe?g|svg|docx?|py|ipynb)", re.I
)
_HIDDEN = re.compile(r"\.|~\$|__|_SUCCESS$|_(common_)?metadata$")  # of systems, Excel and Spark


def as_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def find_files(paths: Paths) -> tuple[list[Path], list[str]]:
    """The files, with each folder's data files in its place, and notes on those left out."""
    files, notes = [], []
    for path in as_paths(paths):
        if not path.expanduser().is_dir():
            files.append(path)
            continue
        every = sorted(_visible(path.expanduser()), key=_as_people_count)
        others = [file for file in every if not _PROSE.fullmatch(file.name)]
        # Loggers make up suffixes of their own, but beside known ones those hold no tables.
        tables = [file for file in others if _TABLE.fullmatch(file.name)] or others
        if not tables:
            raise InputError(f"The folder {path} holds no data files.")
        if rest := sorted({file.name for file in set(every).difference(tables)}):
            notes.append(f"left out {counted(len(rest), 'other file')} in {path} ({listed(rest)})")
        files += tables
    if not files:
        raise InputError("There are no files to read.")
    return files, notes


def _visible(folder: Path) -> list[Path]:
    paths = (path for path in folder.rglob("*") if path.is_file())
    return [path for path in paths if not any(map(_HIDDEN.match, path.relative_to(folder).parts))]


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

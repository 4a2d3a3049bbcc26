"""What the user asked to read, and the recipe that a model keeps of it."""

import codecs
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from fewer.errors import InputError
from fewer.files.names import listed, tidy

# A recipe has these options, if they were given, and what the files themselves settled:
# "time", "separator", "decimal", "date_format" and "usual_step".
_REMEMBERED = ("recording", "missing", "columns", "long", "step", "tabular", "encoding", "sheet")


class Ambiguous(InputError):
    """A file can be read in two ways. Another file of the same kind may settle it."""


@dataclass
class Request:
    """Options bind every file. `known`, from training or other files, settles what one can't."""

    targets: list[str]
    inputs: list[str] | None = None  # None when every column may be one
    categories: frozenset[str] = frozenset()
    known: dict[str, Any] = field(default_factory=dict)
    find_time: bool = True
    recording: str | None = None
    time: str | None = None
    ignore: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    long: list[str] = field(default_factory=list)
    step: float | None = None
    tabular: bool = False
    encoding: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        self.targets = list(dict.fromkeys(_as_list(self.targets)))
        self.ignore, self.columns = _as_list(self.ignore), _as_list(self.columns, ",")
        self.columns, self.long = list(map(tidy, self.columns)), _as_list(self.long, ":")
        self.missing = [word.strip().lower() for word in _as_list(self.missing)]
        if self.missing != ["none"]:
            self.missing = list(dict.fromkeys(self.known.get("missing", []) + self.missing))
        self.step = self.known.get("step") if self.step is None else float(self.step)
        self._check()

    def _check(self) -> None:
        if self.long and (len(self.long) != 2 or not all(self.long)):
            raise InputError("--long takes two column names, as in --long sensor:value.")
        if bool(self.setting("long")) != (self.step is not None):
            raise InputError("--long NAME:VALUE and --step SECONDS go together. Pass both.")
        if self.step is not None and not 0 < self.step < math.inf:
            raise InputError(f"--step must be a positive number of seconds, not {self.step}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.date_format is not None and "%" not in self.date_format:
            raise InputError("--date-format takes strftime codes, as in %d/%m/%Y.")
        try:
            self.encoding = self.encoding and codecs.lookup(self.encoding).name
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"--encoding {self.encoding} is not known. Try cp1252.") from None

    def setting(self, name: str) -> Any:
        """An option as given, or else as in training."""
        return getattr(self, name) or self.known.get(name)

    @property
    def needed(self) -> list[str]:
        return list(dict.fromkeys([*(self.inputs or []), *self.targets]))

    @property
    def named(self) -> list[str]:
        """Names that the header should hold."""
        roles = [self.setting("recording"), self.setting("time"), *(self.setting("long") or [])]
        return [*self.needed, *filter(None, roles), *self.ignore]

    def recipe(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in (*_REMEMBERED, "decimal")}
        return self.known | {name: value for name, value in given.items() if value}

    def headerless(self, origin: str) -> InputError:
        lack = f"no line holds {listed(self.named)}" if self.named else "no line names the columns"
        return InputError(
            f"{origin}: {lack}. If the file has no header, name its columns with --columns a,b,c."
        )


def _as_list(value: Any, separator: str | None = None) -> list[str]:
    if isinstance(value, str):
        return value.split(separator) if separator else [value]
    if isinstance(value, Iterable):
        return list(map(str, value))
    return [] if value is None else [str(value)]

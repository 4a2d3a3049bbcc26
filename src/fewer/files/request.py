"""What the user asked to read, what the files settled, and the block that a model keeps of both."""

import codecs
import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from zoneinfo import available_timezones

from fewer.data import durations
from fewer.data.angles import checked_angles
from fewer.errors import InputError, suggestion
from fewer.files.names import match, tidy
from fewer.storage import Content


class Ambiguous(InputError):
    """A file can be read in two ways, or tells too little. Another of its kind may settle it."""


class NoTable(InputError):
    """A file holds no rows. Beside others, it is a side file."""


@dataclass(frozen=True)
class Options:
    """The reading options of the command line. They bind every file."""

    recording: str | None = None
    time: str | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()  # counters and clocks that stay inputs
    missing: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    long: tuple[str, ...] = ()
    step: float | timedelta | None = None
    tabular: bool = False
    as_is: bool = False
    classes: bool = False  # whether the targets' numbers are codes
    target_from: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    sheet: str | None = None
    zone: str | None = None  # of dates that name none
    angles: tuple[tuple[str, float], ...] = ()  # each with its period, or with 0 if it is none

    @classmethod
    def parse(cls, repair: bool = True, **given: Any) -> "Options":
        """From options as users write them, such as `long="tag:value"` or `missing=-999`."""
        raw = cls(**given)
        options = replace(
            raw,
            ignore=as_names(raw.ignore),
            keep=as_names(raw.keep),
            missing=tuple(word.strip().lower() for word in as_names(raw.missing)),
            columns=tuple(map(tidy, as_names(raw.columns, ","))),
            long=as_names(raw.long, ":"),
            step=None if raw.step is None else durations.parse(raw.step, "--step"),
            angles=tuple(checked_angles(raw.angles).items()),
            tabular=bool(raw.tabular),
            as_is=raw.as_is or not repair,
            encoding=raw.encoding and _codec(raw.encoding),
        )
        if options.long and (len(options.long) != 2 or not all(options.long)):
            raise InputError("--long takes two column names, as in --long sensor:value.")
        size = options.step.total_seconds() if isinstance(options.step, timedelta) else options.step
        if size is not None and not 0 < size < float("inf"):
            raise InputError(f"--step must be a positive number or duration, not {raw.step}.")
        if options.target_from not in (None, "file", "folder"):
            raise InputError(f"--target-from takes file or folder, not {options.target_from!r}.")
        if options.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {options.decimal!r}.")
        if options.zone is not None and options.zone not in available_timezones():
            raise InputError(
                f"--zone takes an IANA name such as Europe/Rome or UTC, not {options.zone!r}."
                + suggestion(options.zone, available_timezones())
            )
        if options.date_format is not None and "%" not in options.date_format:
            raise InputError("--date-format takes strftime codes, as in %d/%m/%Y.")
        return options

    def over(self, earlier: "Options") -> "Options":
        """These options, and `earlier` ones where these say nothing. Placeholders add up."""
        given = {f.name: value for f in fields(self) if (value := getattr(self, f.name))}
        if self.missing != ("none",):
            given["missing"] = tuple(dict.fromkeys(earlier.missing + self.missing))
        return replace(earlier, **given)


@dataclass
class Findings:
    """What earlier files settled, for a file that is too short to settle it."""

    time: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    calendar: bool = False  # whether the time is in columns such as year, month and day
    stopwatch: bool = False  # whether it is a number that counts from no known date
    time_columns: list[str] = field(default_factory=list)  # if there are several
    usual_step: float | None = None  # these five are a `Pace`
    rows_per_step: int = 1
    slowest_step: float = 0.0
    fastest_step: float = 0.0
    bridged: int = 0
    units: dict[str, str] = field(default_factory=dict)  # of columns whose cells state one
    lasting: list[str] = field(default_factory=list)  # on a grid, inputs that are logged on change
    angles: dict[str, float] = field(default_factory=dict)  # periods, for means on a grid
    device: str | None = None  # the column that tells devices apart
    leaders: list[str] = field(default_factory=list)  # in a join, whose times the rows take
    held: list[str] = field(default_factory=list)  # targets whose repeats are no labels
    classes: list[str] = field(default_factory=list)  # targets that are text


# The keys of a model file's `reading` block, and the fields that they fill.
_STORED_OPTIONS = {"codes": "classes"} | {
    key: key
    for key in (
        *("recording", "missing", "columns", "long", "step", "tabular", "as_is"),
        *("target_from", "encoding", "sheet", "zone"),
    )
}
_STORED_FINDINGS = (
    *("time", "stopwatch", "time_columns", "separator", "decimal", "date_format", "calendar"),
    *("usual_step", "rows_per_step", "slowest_step", "fastest_step", "bridged"),
    *("units", "lasting", "angles", "device", "leaders", "held", "classes"),
)


@dataclass(frozen=True)
class Reading:
    """How a model's training files were read. Its block in a model file leaves out defaults."""

    options: Options = field(default_factory=Options)
    found: Findings = field(default_factory=Findings)

    def to_data(self) -> Content:
        data = {key: getattr(self.options, name) for key, name in _STORED_OPTIONS.items()}
        data |= {key: getattr(self.found, key) for key in _STORED_FINDINGS}
        data["decimal"] = self.options.decimal or self.found.decimal
        if isinstance(data["step"], timedelta):
            data["step"] = f"{data['step'].total_seconds():f}s"
        if data["rows_per_step"] == 1:
            del data["rows_per_step"]
        return {key: list(v) if isinstance(v, tuple) else v for key, v in data.items() if v}

    @classmethod
    def from_data(cls, data: Content | None) -> "Reading":
        """A model that was fitted on plain arrays has no block."""
        data = copy.deepcopy(data or {})
        options = {name: data[key] for key, name in _STORED_OPTIONS.items() if key in data}
        found = {key: data[key] for key in _STORED_FINDINGS if key in data}
        return cls(Options.parse(**options), Findings(**found))


@dataclass(frozen=True)
class Extent:
    """A part of a file: rows of Parquet, or bytes of text."""

    start: int
    stop: int
    header: int = 0  # the bytes above a text's first row, which go with every part
    lines: int = 0  # between those and `start`

    def until(self, later: Self) -> Self:
        """This part and the next, as one."""
        return replace(self, stop=later.stop)


@dataclass(frozen=True)
class Request:
    """One reading of some files: which columns, by which options, and what is known so far."""

    targets: tuple[str, ...] = ()
    inputs: tuple[str, ...] | None = None  # None when every column may be one
    categories: frozenset[str] = frozenset()  # columns that are text, whatever they look like
    given: Options = field(default_factory=Options)
    remembered: Options = field(default_factory=Options)  # from training
    found: Findings = field(default_factory=Findings)  # the one part that reading changes
    find_time: bool = True
    extents: Mapping[Path, Extent] = field(default_factory=dict)  # of files that are read in part
    untyped: frozenset[str] = frozenset()  # inputs that may turn out to be numbers or text
    words: frozenset[str] | None = None  # a model's categories and classes, such as "NA"
    in_blocks: bool = False  # whether the same rows must come back whichever inputs are read
    calendar: bool = False  # whether a feed's rows get the time of day and the day of the week
    late_labels: bool = False  # whether the targets are readings to learn from, and aren't scored

    @classmethod
    def to_train(cls, targets: str | Iterable[str], **options: Any) -> "Request":
        given, names = Options.parse(**options), tuple(dict.fromkeys(as_names(targets)))
        return cls(names or (("class",) if given.target_from else ()), given=given)

    @classmethod
    def like(
        cls,
        reading: Content | None,
        inputs: Iterable[str],
        targets: str | Iterable[str] = (),
        categories: Iterable[str] = (),
        **options: Any,
    ) -> "Request":
        """For new data of a model, whose file holds `reading`. `options` override that."""
        stored = Reading.from_data(reading)
        from_arrays = stored.found == Findings()
        return cls(
            as_names(targets),
            tuple(inputs),
            frozenset(categories),
            Options.parse(**options),
            stored.options,
            stored.found,
            find_time=from_arrays or stored.found.time is not None or bool(stored.found.usual_step),
        )

    @cached_property
    def options(self) -> Options:
        """The options as given, or else as in training."""
        return self.given.over(self.remembered)

    @property
    def training(self) -> bool:
        return self.inputs is None

    @property
    def time(self) -> str | None:
        return self.given.time or self.found.time

    @property
    def date_format(self) -> str | None:
        return self.given.date_format or self.found.date_format

    @property
    def needed(self) -> list[str]:
        return list(dict.fromkeys([*(self.inputs or []), *self.targets]))

    def period_given(self, name: str) -> float | None:
        given = self.options.angles
        return next((period for own, period in given if match([own], [name])), None)

    def compared(self, names: Iterable[str]) -> list[str]:
        """The columns that tell whether a row repeats another. Labels change no prediction."""
        return list(
            self.targets if self.in_blocks else names if self.training else self.inputs or ()
        )

    @property
    def named(self) -> list[str]:
        """Names that the header should hold."""
        roles = [self.options.recording, self.time, *self.options.long]
        return [*self.needed, *filter(None, roles), *self.options.ignore]


def as_names(value: Any, separator: str | None = None) -> tuple[str, ...]:
    if isinstance(value, str):
        return tuple(value.split(separator)) if separator else (value,)
    if isinstance(value, Iterable):
        return tuple(map(str, value))
    return () if value is None else (str(value),)


def _codec(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise InputError(f"--encoding {name} is not known. Try cp1252.") from None

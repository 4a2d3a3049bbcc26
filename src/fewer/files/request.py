"""What the user asked to read, what the files settled, and the block that a model keeps of both."""

import codecs
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

from fewer.data import durations
from fewer.errors import InputError, suggestion
from fewer.files.names import tidy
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
    device: str | None = None  # the column that tells devices apart
    leaders: list[str] = field(default_factory=list)  # in a join, whose times the rows take
    held: list[str] = field(default_factory=list)  # targets whose repeats are no labels
    classes: list[str] = field(default_factory=list)  # targets that are text


@dataclass(frozen=True)
class Reading:
    """How a model's training files were read: the `reading` block of its file."""

    options: Options = field(default_factory=Options)
    found: Findings = field(default_factory=Findings)

    def to_data(self) -> Content:
        options, found = self.options, self.found
        step = options.step
        data = {
            "recording": options.recording,
            "missing": list(options.missing),
            "columns": list(options.columns),
            "long": list(options.long),
            "step": f"{step.total_seconds():f}s" if isinstance(step, timedelta) else step,
            "tabular": options.tabular,
            "as_is": options.as_is,
            "codes": options.classes,
            "target_from": options.target_from,
            "encoding": options.encoding,
            "sheet": options.sheet,
            "zone": options.zone,
            "time": found.time,
            "stopwatch": found.stopwatch,
            "time_columns": found.time_columns,
            "separator": found.separator,
            "decimal": options.decimal or found.decimal,
            "date_format": found.date_format,
            "calendar": found.calendar,
            "usual_step": found.usual_step,
            "rows_per_step": found.rows_per_step if found.rows_per_step != 1 else None,
            "slowest_step": found.slowest_step,
            "fastest_step": found.fastest_step,
            "bridged": found.bridged,
            "units": found.units,
            "lasting": found.lasting,
            "device": found.device,
            "leaders": found.leaders,
            "held": found.held,
            "classes": found.classes,
        }
        return {key: value for key, value in data.items() if value}

    @classmethod
    def from_data(cls, data: Content | None) -> "Reading":
        """A model that was fitted on plain arrays has no block."""
        data = data or {}
        options = Options(
            recording=data.get("recording"),
            missing=tuple(data.get("missing", ())),
            columns=tuple(data.get("columns", ())),
            long=tuple(data.get("long", ())),
            step=durations.parse(data["step"], "step") if "step" in data else None,
            tabular=data.get("tabular", False),
            as_is=data.get("as_is", False),
            classes=data.get("codes", False),
            target_from=data.get("target_from"),
            encoding=data.get("encoding"),
            sheet=data.get("sheet"),
            zone=data.get("zone"),
        )
        found = Findings(
            time=data.get("time"),
            separator=data.get("separator"),
            decimal=data.get("decimal"),
            date_format=data.get("date_format"),
            calendar=data.get("calendar", False),
            usual_step=data.get("usual_step"),
            rows_per_step=data.get("rows_per_step", 1),
            slowest_step=data.get("slowest_step", 0.0),
            fastest_step=data.get("fastest_step", 0.0),
            bridged=data.get("bridged", 0),
            stopwatch=data.get("stopwatch", False),
            time_columns=list(data.get("time_columns", ())),
            units=dict(data.get("units", {})),
            lasting=list(data.get("lasting", ())),
            device=data.get("device"),
            leaders=list(data.get("leaders", ())),
            held=list(data.get("held", ())),
            classes=list(data.get("classes", ())),
        )
        return cls(options, found)


@dataclass(frozen=True)
class Extent:
    """A part of a file: rows of Parquet, or bytes of text."""

    start: int
    stop: int
    header: int = 0  # the bytes above a text's first row, which go with every part
    lines: int = 0  # between those and `start`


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

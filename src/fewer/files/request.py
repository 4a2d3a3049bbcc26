"""What the user asked to read, what the files settled, and the block that a model keeps of both."""

import codecs
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from fewer.errors import InputError
from fewer.files.names import listed, tidy


class Ambiguous(InputError):
    """A file can be read in two ways. Another file of the same kind may settle it."""


@dataclass(frozen=True)
class Options:
    """The reading options of the command line. They bind every file."""

    recording: str | None = None
    time: str | None = None
    ignore: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    long: tuple[str, ...] = ()
    step: float | None = None
    tabular: bool = False
    encoding: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    sheet: str | None = None

    @classmethod
    def parse(cls, **given: Any) -> "Options":
        """From options as users write them, such as `long="tag:value"` or `missing=-999`."""
        raw = cls(**given)
        options = replace(
            raw,
            ignore=as_names(raw.ignore),
            missing=tuple(word.strip().lower() for word in as_names(raw.missing)),
            columns=tuple(map(tidy, as_names(raw.columns, ","))),
            long=as_names(raw.long, ":"),
            step=None if raw.step is None else float(raw.step),
            tabular=bool(raw.tabular),
            encoding=raw.encoding and _codec(raw.encoding),
        )
        if options.long and (len(options.long) != 2 or not all(options.long)):
            raise InputError("--long takes two column names, as in --long sensor:value.")
        if options.step is not None and not 0 < options.step < float("inf"):
            raise InputError(f"--step must be a positive number of seconds, not {options.step}.")
        if options.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {options.decimal!r}.")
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
    usual_step: float | None = None


@dataclass(frozen=True)
class Reading:
    """How a model's training files were read: the `reading` block of its file."""

    options: Options = field(default_factory=Options)
    found: Findings = field(default_factory=Findings)

    def to_data(self) -> dict[str, Any]:
        options, found = self.options, self.found
        data = {
            "recording": options.recording,
            "missing": list(options.missing),
            "columns": list(options.columns),
            "long": list(options.long),
            "step": options.step,
            "tabular": options.tabular,
            "encoding": options.encoding,
            "sheet": options.sheet,
            "time": found.time,
            "separator": found.separator,
            "decimal": options.decimal or found.decimal,
            "date_format": found.date_format,
            "usual_step": found.usual_step,
        }
        return {key: value for key, value in data.items() if value}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "Reading":
        options = Options(
            recording=data.get("recording"),
            missing=tuple(data.get("missing", ())),
            columns=tuple(data.get("columns", ())),
            long=tuple(data.get("long", ())),
            step=data.get("step"),
            tabular=data.get("tabular", False),
            encoding=data.get("encoding"),
            sheet=data.get("sheet"),
        )
        found = Findings(
            time=data.get("time"),
            separator=data.get("separator"),
            decimal=data.get("decimal"),
            date_format=data.get("date_format"),
            usual_step=data.get("usual_step"),
        )
        return cls(options, found)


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

    @classmethod
    def like(
        cls,
        reading: Mapping[str, Any] | None,
        inputs: Iterable[str],
        targets: str | Iterable[str] = (),
        categories: Iterable[str] = (),
        **options: Any,
    ) -> "Request":
        """For new data of a model, whose file holds `reading`. `options` override that."""
        stored = Reading.from_data(reading or {})
        return cls(
            as_names(targets),
            tuple(inputs),
            frozenset(categories),
            Options.parse(**options),
            stored.options,
            stored.found,
            find_time=reading is None or stored.found.time is not None,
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

    @property
    def named(self) -> list[str]:
        """Names that the header should hold."""
        roles = [self.options.recording, self.time, *self.options.long]
        return [*self.needed, *filter(None, roles), *self.options.ignore]

    def headerless(self, origin: str) -> InputError:
        lack = f"no line holds {listed(self.named)}" if self.named else "no line names the columns"
        return InputError(
            f"{origin}: {lack}. If the file has no header, name its columns with --columns a,b,c."
        )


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

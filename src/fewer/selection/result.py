"""The one result type. Its fields are the keys of result.json, and so are never renamed."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from datetime import date
from typing import Any, Self

from fewer.data.classes import Class
from fewer.selection.samples import Plotted, Sample

NO_CHANGE = 'Nothing reliably beats "no change", so that is what the model forecasts.'


class Entry(dict[str, Any]):
    """A JSON object whose keys can also be read as attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


@dataclass(repr=False)
class Result:
    """Which inputs to keep, and why. See the reference for each field."""

    kept: list[str]
    dropped: list[str]
    model: str
    search: str
    trainings: int
    path: list[Entry]
    expected_error: float | None
    stability: dict[str, float] | None
    substitutes: dict[str, list[str]]
    verdicts: dict[str, Entry]
    finished: bool
    beats_mean: bool
    metric: str
    tolerance: float
    validation_error: float
    baseline_error: float
    target_errors: dict[str, float]
    horizon: int
    rows: int
    recordings: int
    price: float
    prices: dict[str, float] | None
    sensors: dict[str, list[str]]
    formula: str | None
    esnigma_scores: dict[str, float] | None
    size: Entry | None = None
    test_error: float | None = None
    test_target_errors: dict[str, float] | None = None
    expected_range: list[float] | None = None
    naive_error: float | None = None
    effects: dict[str, Entry] = field(default_factory=dict)
    late_labels: Entry | None = None
    memory: dict[str, Entry] = field(default_factory=dict)
    step: float | None = None
    notes: list[str] = field(default_factory=list)
    class_column: str | None = None
    classes: list[Class] | None = None
    confusion: list[list[int]] | None = None
    per_recording: bool = False
    missed_without: dict[str, dict[str, float]] | None = None
    test_confusion: list[list[int]] | None = None
    test_notes: list[str] = field(default_factory=list)  # those of `notes` that the test gave
    no_change: bool = False  # whether the forecast is just the targets' present value
    size_reason: str | None = None  # how the kept set follows from `path`
    error_with_outliers: float | None = None  # on all labels as given, if some were left out
    worst_error_if_lost: float | None = None
    horizons: list[int] | None = None  # if there are several; `horizon` is then the longest
    naive_target_errors: dict[str, float] | None = None
    spares: int = 0  # failures that the set was made to survive
    periods: dict[str, int] | None = None  # if sensors sleep
    within: float | None = None  # for a network, as are the next
    estimates: dict[str, Entry] | None = None
    baseline_target_errors: dict[str, float] | None = None
    with_fewer_rows: Entry | None = None
    labelled: float | None = None  # the share of the rows, for the target with the fewest labels
    dates: list[str] | None = None  # of the first row and the last
    # These are only shown. They aren't saved, so that the same data always gives the same files.
    day: date | None = field(default=None, compare=False)  # of the selection
    files: list[str] = field(default_factory=list, compare=False)
    sample: Sample | None = field(default=None, compare=False)
    test_scored: Plotted | None = field(default=None, compare=False)

    @property
    def error(self) -> float:
        """The expected error where outer folds measured one, else the validation error."""
        return self.validation_error if self.expected_error is None else self.expected_error

    @property
    def readings_saved(self) -> float:
        """The share of the kept sensors' readings that their periods save."""
        periods = self.periods or {}
        shares = [1 / periods[columns[0]] for columns in self.by_sensor(periods).values()]
        return 1 - sum(shares) / len(shares) if shares else 0.0

    def by_sensor(self, columns: Iterable[str]) -> dict[str, list[str]]:
        """Some columns, by the sensors that they belong to. Most are a sensor by themselves."""
        owners = {column: name for name, own in self.sensors.items() for column in own}
        found: dict[str, list[str]] = {}
        for column in columns:
            found.setdefault(owners.get(column, column), []).append(column)
        return found

    def to_dict(self) -> dict[str, Any]:
        """The content of result.json."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.compare}

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Self:
        entries: dict[str, Any] = {
            "path": [Entry(entry) for entry in content["path"]],
            "verdicts": {name: Entry(entry) for name, entry in content["verdicts"].items()},
        }
        for key in "effects", "memory":
            entries[key] = {name: Entry(entry) for name, entry in content.get(key, {}).items()}
        if (estimates := content.get("estimates")) is not None:
            entries["estimates"] = {name: Entry(entry) for name, entry in estimates.items()}
        for key in "size", "late_labels", "with_fewer_rows":
            entries[key] = content.get(key) and Entry(content[key])
        return cls(**content | entries)

    def __repr__(self) -> str:
        error = "None" if self.expected_error is None else f"{self.expected_error:.3g}"
        return f"Selection(kept={self.kept}, dropped={self.dropped}, expected_error={error})"

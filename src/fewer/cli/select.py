"""`fewer select`"""

import json
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from fewer.cli.reading import Files, Targets, target_names, with_reading_options
from fewer.cli.run_folder import MODEL, REPORT, RESULT, run_folder
from fewer.errors import InputError, in_words
from fewer.report.console import command_line, say
from fewer.storage import write_atomically

if TYPE_CHECKING:
    from fewer.predictor.predictor import Predictor
    from fewer.selection.result import Result

ModelName = StrEnum(
    "ModelName", ["auto", "blend", "reservoir", "dictionary", "linear", "state-space"]
)
MetricName = StrEnum("MetricName", ["relative", "euclidean", "mae"])
SearchName = StrEnum(
    "SearchName", ["guided", "esnigma", "hill-climb", "forward", "backward", "floating", "exact"]
)
Many = list[str] | None
Out = Annotated[
    Path | None, Option(metavar="DIR", help="The run folder. Default: a new one in fewer-runs/.")
]


@with_reading_options
def select(
    files: Files,
    reading: dict[str, Any],
    targets: Targets = None,
    whole_network: Annotated[
        bool, Option("--all", help="No target: keep a few sensors, and estimate the others.")
    ] = False,
    within: Annotated[
        float | None,
        Option(metavar="SD", help="With --all: the most error for a dropped sensor. Default: 0.3."),
    ] = None,
    model: Annotated[
        ModelName, Option(metavar="NAME", help=f"One of {', '.join(ModelName)}. auto is the blend.")
    ] = ModelName.auto,
    search: Annotated[
        SearchName, Option(metavar="NAME", help=f"One of {', '.join(SearchName)}.")
    ] = SearchName.guided,
    metric: Annotated[
        MetricName,
        Option(metavar="NAME", help="relative (RMSE over SD), euclidean (distance) or mae."),
    ] = MetricName.relative,
    horizon: Annotated[
        Many, Option(metavar="H", help="Predict H rows ahead, or a time: 1h. Repeatable.")
    ] = None,
    calendar: Annotated[
        bool, Option("--calendar", help="The time of day and the weekday are free inputs.")
    ] = False,
    max_lag: Annotated[
        str | None, Option(metavar="ROWS", help="How far back to look. Default: from the data.")
    ] = None,
    classes: Annotated[
        bool, Option("--classes", help="The target's numbers are codes. Text needs no option.")
    ] = False,
    per_recording: Annotated[
        bool, Option("--per-recording", help="One class for each whole recording.")
    ] = False,
    balanced: Annotated[
        bool, Option("--balanced", help="Rare classes count as much as common ones.")
    ] = False,
    max_inputs: Annotated[int | None, Option(metavar="K", help="Keep at most K inputs.")] = None,
    keep: Annotated[Many, Option(metavar="COL", help="Keep this input. Repeatable.")] = None,
    only: Annotated[Many, Option(metavar="COL", help="Fit exactly these. Repeatable.")] = None,
    cost: Annotated[Many, Option(metavar="COL=PRICE", help="A price; 1 if left out.")] = None,
    budget: Annotated[float | None, Option(metavar="PRICE", help="The most to pay.")] = None,
    sensor: Annotated[Many, Option(metavar="NAME=A,B", help="Columns that go together.")] = None,
    spares: Annotated[
        int, Option(metavar="1", help="Keep working when any one kept sensor fails.")
    ] = 0,
    sleep: Annotated[
        bool, Option("--sleep", help="Also choose how seldom each sensor may be read.")
    ] = False,
    shortlist: Annotated[
        int | None, Option(metavar="N", help="Search only the N inputs that screen best.")
    ] = None,
    max_bytes: Annotated[
        str | None, Option(metavar="SIZE", help="Flash and RAM for the exported model, as 8KB.")
    ] = None,
    max_flash: Annotated[
        str | None, Option(metavar="SIZE", help="A chip's flash, for a whole program, as 20KB.")
    ] = None,
    max_ram: Annotated[
        str | None, Option(metavar="SIZE", help="A chip's RAM, for a whole program, as 1KB.")
    ] = None,
    test: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Data to score once, at the end.")
    ] = None,
    tolerance: Annotated[
        float, Option(metavar="PERCENT", help="How much more error a smaller subset may have.")
    ] = 2.0,
    quick: Annotated[bool, Option("--quick", help="No outer folds, so no expected error.")] = False,
    jobs: Annotated[int | None, Option(metavar="N", help="Threads. Default: all cores.")] = None,
    seed: Annotated[int, Option(metavar="N", help="For the random weights.")] = 0,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Train on this Dask cluster.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print result.json.")] = False,
    out: Out = None,
) -> None:
    """Choose the inputs to keep, fit the small model, and write a run folder."""
    from fewer.files.blocks import read_in_batches
    from fewer.files.request import Request
    from fewer.scale.archive import Archive, open_files

    classes = classes or per_recording or balanced
    if whole_network and (targets or classes or "target_from" in reading):
        raise InputError("--all estimates every sensor, so it takes no target. Pass one or other.")
    if within is not None and not whole_network:
        raise InputError("--within goes with --all. With a target, use --tolerance.")
    wanted = [] if whole_network else target_names(targets, reading)
    request = Request.to_train(
        wanted, keep=[*(keep or ()), *(only or ())], classes=classes, **reading
    )
    table = open_files(files, request, jobs, scheduler)
    say(table.summary())
    names = [] if whole_network else list(table.y.columns)
    if test:
        every = table.blocks.columns if isinstance(table, Archive) else list(table.X.columns)
        for _ in read_in_batches(test, Request.like(table.reading, every * whole_network, names)):
            pass  # so that a bad file costs no search

    from fewer.predictor.model_file import ModelFile
    from fewer.report import terminal
    from fewer.report.report import render
    from fewer.run import select_in_files
    from fewer.selection import select as run
    from fewer.selection.holdout import evaluate
    from fewer.selection.settings import ClassSettings, NetworkSettings, Settings
    from fewer.selection.stored_settings import settings_to_data

    kind: Callable[..., Settings] = Settings
    if classes or any(dtype.kind not in "fiub" for dtype in table.y.dtypes):
        weight = "balanced" if balanced else None
        kind = partial(ClassSettings, per_recording=per_recording, class_weight=weight)
    if whole_network:
        kind = partial(NetworkSettings, within=NetworkSettings.within if within is None else within)
    sensors = {
        name: [table.resolve(column) for column in columns.split(",")]
        for name, columns in _pairs(sensor, "--sensor NAME=A,B", str)
    }

    def resolve(name: str) -> str:
        return name if name in sensors else table.resolve(name)

    horizons = [int(own) if own.isdecimal() else own for own in horizon or ["0"]]
    settings = kind(
        model.value,
        search.value,
        metric=metric.value,
        horizon=horizons if len(horizons) > 1 else horizons[0],
        angles={table.resolve(n): p for n, p in reading.get("angles", {}).items()} or None,
        calendar=calendar,
        max_lag=max_lag,
        tabular=bool(reading.get("tabular")),
        repair=not reading.get("as_is"),
        tolerance=tolerance,
        nested=not quick,
        max_inputs=max_inputs,
        keep=[resolve(name) for name in keep or []],
        only=[*map(resolve, only)] if only else None,
        costs={resolve(n): price for n, price in _pairs(cost, "--cost COL=PRICE", float)},
        budget=budget,
        sensors=sensors,
        spares=spares,
        sleep=sleep,
        shortlist=shortlist,
        max_bytes=_bytes(max_bytes, "--max-bytes"),
        max_flash=_bytes(max_flash, "--max-flash"),
        max_ram=_bytes(max_ram, "--max-ram"),
        n_jobs=jobs,
        scheduler=scheduler,
        random_state=seed,
    )
    with run_folder(out) as folder:
        try:
            with terminal.progress_bar() as progress:
                outcome = select_in_files(settings, table, progress)
        except run.Interrupted as interrupted:
            outcome = interrupted.outcome
        except KeyboardInterrupt:
            say("Interrupted before any allowed subset was trained, so nothing was saved.")
            raise
        selection, predictor, _ = outcome
        selection.files = [*map(str, files)]
        try:
            if test and selection.finished:
                new = read_in_batches(test, predictor.request(table.reading, labelled=True))
                evaluate(outcome, map(predictor.arrange_table, new))
        finally:  # neither a bad test file nor a full disk may cost the answer
            result = json.dumps(selection.to_dict(), indent=1, allow_nan=False)
            try:
                with folder.saving(selection.finished) as draft:
                    stored = settings_to_data(settings)
                    saved = ModelFile(predictor, selection.to_dict(), stored, table.reading)
                    saved.save(draft / MODEL)
                    write_atomically(draft / RESULT, result + "\n")
                    write_atomically(draft / REPORT, render(selection, command_line()))
            finally:
                if as_json:
                    print(result)
                else:
                    terminal.show(selection, command_line())
    say(f"Saved {MODEL}, {RESULT} and {REPORT} in {folder.path}")
    if folder.earlier:
        _say_what_changed(folder.earlier, folder.path, selection, predictor)
    if not selection.finished:
        raise typer.Exit(130)


def _say_what_changed(
    earlier: Path, folder: Path, selection: "Result", predictor: "Predictor"
) -> None:
    from fewer.predictor.model_file import ModelFile
    from fewer.report.comparison import since
    from fewer.selection.comparison import check_comparable
    from fewer.selection.result import Result

    with suppress(InputError, OSError):  # the earlier file may be no sound model, or another's
        old = ModelFile.load(earlier)
        say(since(Result.from_dict(old.selection), selection))
        check_comparable(old.predictor, predictor)
        both = shlex.join(map(str, [earlier, folder]))
        say(f"To score both on rows that neither has seen: fewer compare {both} FILE")
    exports = [path for kind in ("*.h", "*.fmu", "*/src/*.h") for path in folder.glob(kind)]
    if exports:
        say(f"{in_words(map(str, exports), 3)} may be from the earlier model. Export again.")


def _pairs(given: Many, usage: str, convert: Callable[[str], Any]) -> list[tuple[str, Any]]:
    pairs: dict[str, Any] = {}
    for text in given or []:
        name, _, value = text.rpartition("=") if convert is float else text.partition("=")
        try:
            if not name or not value or name in pairs:
                raise ValueError(text)
            pairs[name] = convert(value)
        except ValueError:
            raise InputError(f"Expected {usage}, once for each name, but got {text!r}.") from None
    return list(pairs.items())


def _bytes(text: str | None, option: str) -> int | None:
    """
    >>> [_bytes(text, "--max-ram") for text in ("8KB", "1.5k", "900")]
    [8192, 1536, 900]
    """
    if text is None:
        return None
    if not (parts := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([km])i?)?b?", text.strip().lower())):
        raise InputError(f"Expected {option} as 8192 or 8KB, but got {text!r}.")
    return int(float(parts[1]) * {None: 1, "k": 1024, "m": 1024**2}[parts[2]])

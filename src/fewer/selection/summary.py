"""Puts a finished search into the user's names and units."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import date
from typing import NamedTuple

import numpy as np

from fewer.data.classes import Classes
from fewer.data.dataset import Dataset
from fewer.data.ordering import DAY, UNIX_TIME
from fewer.data.outliers import with_error_stated
from fewer.data.sources import Source
from fewer.data.task import Task
from fewer.errors import InputError, listed
from fewer.export.footprint import Room, footprint
from fewer.predictor.predictor import Predictor
from fewer.search.constraints import Constraints
from fewer.search.ranking import esnigma_scores
from fewer.selection.candidate import Candidate
from fewer.selection.choosing import Choice
from fewer.selection.clock_hint import on_calendar
from fewer.selection.effects import effects
from fewer.selection.estimate import Estimate
from fewer.selection.more_rows import with_fewer_rows
from fewer.selection.nested import NestedSearch
from fewer.selection.result import NO_CHANGE, Entry, Result
from fewer.selection.samples import Plotted, Sample
from fewer.selection.service import Service
from fewer.selection.settings import Settings
from fewer.selection.table import size_reason, table_of_sizes
from fewer.selection.verdicts import Findings, leak_notes, verdicts
from fewer.training.model import Model


class Outcome(NamedTuple):
    selection: Result
    predictor: Predictor
    candidate: Candidate | None = None  # what it was made from, unless it was loaded


def summarise(
    search: NestedSearch,
    choice: Choice,
    final: Candidate,
    findings: Findings,
    model: Model,
    settings: Settings,
) -> Outcome:
    """`final` is the chosen set, with the model that is to be delivered."""
    problem, estimate, limits = final.problem, final.estimate, search.limits
    data, memory = problem.data, problem.memory(problem.plan)
    # Classes are calibrated on these very inputs, which the outer folds may not have chosen.
    task = data.task.calibrated(final.validation.scores, final.validation.truth)
    covered = {i: (final.validation, each.validation) for i, each in final.fallbacks.items()}
    small = Room.of(vars(settings)).limited
    service = Service.learn(data, estimate, replace(final.predictor, task=task), covered, small)
    predictor, tolerance = service.predictor, settings.tolerance
    substitutes = {
        name: data.columns_of(new for kept, new in findings.substitutes if kept == old)
        for old, _ in findings.substitutes
        for name in data.columns_of([old])
    }
    kept_by_fold = [set(data.columns_of(step.subset)) for step in final.steps[1:]]
    stability = {
        name: sum(name in kept for kept in kept_by_fold) / max(len(kept_by_fold), 1)
        for name in data.columns
    }
    result = plain_result(final, service, limits, model, settings)
    assert result.sample is not None
    has_scores = model.abilities.esnigma and final.steps[0].parts and not choice.no_change
    scores = esnigma_scores(data, final.steps[0]) if has_scores else {}
    table = table_of_sizes(search, choice, final, tolerance)
    result = replace(
        result,
        trainings=search.main.trainings,
        path=table,
        size_reason=size_reason(search, choice, table, tolerance),
        stability=stability if final.nested else None,
        substitutes=substitutes,
        verdicts=verdicts(data, final.subset, search.required, findings, substitutes, result.sample)
        | _spares(data, choice)
        | {name: Entry(verdict="left out", others=[]) for name in data.columns_of(limits.barred)},
        effects=effects(problem, final.subset, predictor.parts),
        memory=_memory(memory, predictor.kept),
        beats_mean=result.beats_mean
        and (choice.predictive or choice.no_change or bool(data.changing_inputs)),
        with_fewer_rows=None
        if choice.no_change
        else with_fewer_rows(search, choice.chosen, result.error),
        formula=predictor.formula(),
        esnigma_scores={data.inputs[i].name: value for i, value in scores.items()} or None,
        notes=[
            *data.notes,
            *leak_notes(final),
            *_notes(choice),
            *_on_fallbacks(predictor),
            *on_calendar(data, estimate),
            *_on_logarithms(task),
        ],
        no_change=choice.no_change,
        spares=int(settings.spares),
        periods={n: data.periods.get(n, 1) for n in predictor.needed} if settings.sleep else None,
    )
    if data.given is not None:
        result.error_with_outliers = _error_as_given(data, estimate, predictor)
        result.notes = with_error_stated(result.notes, result.error_with_outliers)
    service.describe(result)
    return Outcome(_with_classes(result, choice, final, findings), predictor, final)


def plain_result(
    final: Candidate, service: Service, limits: Constraints, model: Model, settings: Settings
) -> Result:
    """What a result says of the data and of the final model. What a search found is yet to come."""
    data, estimate, predictor = final.problem.data, final.estimate, service.predictor
    task, means = data.task, estimate.means(final.problem, final.scoring_plans)
    prices = zip(data.inputs, limits.prices.tolist(), strict=True)
    on_clock = estimate.rows if data.origins is None else data.origins[estimate.rows]
    mean_error = task.error(estimate.truth, means)
    return Result(
        kept=predictor.kept,
        dropped=[name for name in data.columns if name not in predictor.kept],
        model=model.name,
        search=settings.search,
        trainings=0,
        path=[],
        expected_error=estimate.error if final.nested else None,
        expected_range=estimate.range if final.nested else None,
        naive_error=estimate.naive_error,
        naive_target_errors=estimate.naive_target_errors,
        stability=None,
        substitutes={},
        verdicts={},
        finished=True,
        beats_mean=estimate.error < mean_error,
        metric=task.metric.name,
        tolerance=float(settings.tolerance),
        validation_error=final.validation.error,
        baseline_error=mean_error,
        baseline_target_errors=task.target_errors(estimate.truth, means),
        target_errors=estimate.target_errors,
        horizon=data.horizon,
        horizons=sorted({*task.horizons.tolist()}) if task.several_horizons else None,
        rows=len(data.clock.starts),
        recordings=int(data.clock.starts.sum()),
        labelled=float(data.known.mean(axis=0).min()),
        dates=dates_of(data.clock.seconds if data.local is None else data.local),
        day=date.today(),
        step=data.step,
        price=limits.price(final.subset),
        prices={each.name: price for each, price in prices} if limits.priced else None,
        sensors={i.name: list(i.columns) for i in data.inputs if i.columns != (i.name,)},
        formula=None,
        esnigma_scores=None,
        size=_size_of(predictor),
        sample=Sample.of(data, Plotted.of(data.clock, on_clock, *estimate.outputs)),
    )


def dates_of(seconds: np.ndarray) -> list[str] | None:
    """The first day and the last, if these are dates."""
    first, last = np.fmin.reduce(seconds), np.fmax.reduce(seconds)
    if not UNIX_TIME[0] < first <= last < UNIX_TIME[1]:
        return None
    return [str(np.datetime64(int(end // DAY), "D")) for end in (first, last)]


def _spares(data: Dataset, choice: Choice) -> dict[str, Entry]:
    return {
        name: Entry(verdict="spare", others=[data.inputs[i].name for i in backed])
        for spare, backed in choice.spares.items()
        for name in data.inputs[spare].columns
    }


def _error_as_given(data: Dataset, estimate: Estimate, predictor: Predictor) -> float:
    """Labels that were left out are in no training fold, so the final model predicts them."""
    assert data.given is not None
    predictions = predictor.engine.run(_as_given(data, predictor), data.starts).values
    counts, task = ~data.known, data.task
    predictions[estimate.rows], counts[estimate.rows] = estimate.outputs[1], True
    truth = task.as_outputs(np.where(counts, data.given, np.nan))
    rows = ~np.isnan(truth).all(axis=1)
    return task.outputs.error(truth[rows], predictions[rows])


def _as_given(data: Dataset, predictor: Predictor) -> np.ndarray:
    """The engine's raw rows, with their gaps and dead values."""
    which = [data.position[channel.term] for channel in predictor.channels]
    raw = np.where(data.gaps(which), np.nan, data.values[:, which])
    for k, channel in enumerate(predictor.channels):
        if channel.differenced:
            raw[:, k] = np.where(data.gaps(which[k]), np.nan, np.nancumsum(raw[:, k]))
        elif channel.column in data.dead_values:
            raw[np.isnan(raw[:, k]) & data.outages[channel.column], k] = data.dead_values[
                channel.column
            ]
    return raw if data.present is None else np.hstack([raw, data.present[:, data.task.changes]])


def _notes(choice: Choice) -> Iterator[str]:
    problem = choice.chosen.problem
    if choice.no_change:
        yield NO_CHANGE
    if spurious := problem.data.columns_of(choice.spurious):
        yield (
            f"Left out {listed(spurious)}, also from the table of sizes: the readings' changes "
            "show no relation to the target's, so any gain came from drift or luck."
        )
    if confounded := problem.data.columns_of(problem.confounded - choice.chosen.subset):
        yield (
            f"Left out {listed(confounded)}: with so few stretches of each class, a slow drift "
            "can't be told from a sign of the class. Record each class again in another order, or "
            "name an input that you trust with --keep."
        )


def _on_logarithms(task: Task) -> Iterator[str]:
    if names := dict.fromkeys(target.column for target in task.targets if target.reach):
        yield f"The errors of {listed(names)} grow with the level, so the logarithm was fitted."


def _on_fallbacks(predictor: Predictor) -> Iterator[str]:
    covered = [name for fallback in predictor.fallbacks for name in fallback.columns]
    limits = zip(predictor.channels, predictor.watch.frozen_after, strict=True)
    can_freeze = {channel.column for channel, limit in limits if limit}
    if unseen := [name for name in covered if name not in can_freeze]:
        yield (
            f"A stuck reading of {listed(unseen)} can't be told from a sound one, so a fallback "
            "takes over only when there is no reading."
        )
    if covered and (bare := [name for name in predictor.needed if name not in covered]):
        yield f"There is no fallback for {listed(bare)}, since the forecast is a change from it."


def _with_classes(result: Result, choice: Choice, final: Candidate, findings: Findings) -> Result:
    estimate, searched = final.estimate, choice.chosen.validation.target_errors
    if not isinstance(task := estimate.task, Classes):
        return result

    def missed(without: Candidate) -> dict[str, float]:
        more = {name: e - searched[name] for name, e in without.validation.target_errors.items()}
        return {
            name: float(np.clip(share + more.get(name, 0), 0, 1))
            for name, share in estimate.target_errors.items()
        }

    inputs = final.problem.data.inputs
    return replace(
        result,
        class_column=task.column,
        classes=list(task.classes),
        confusion=task.confusion(estimate.truth, estimate.predictions).tolist(),
        per_recording=task.per_recording,
        missed_without={inputs[i].name: missed(each) for i, each in findings.without.items()},
    )


def _memory(memory: tuple[Source, ...], kept: list[str]) -> dict[str, Entry]:
    """For kept columns with a long memory: dead times, filters' rows and delays, and terms."""
    by_column = {name: [s for s in memory if s.channel.column == name] for name in kept}
    return {
        name: Entry(
            delays=sorted(s.delay for s in sources if not s.summary),
            averages=sorted([s.slowness, s.delay] for s in sources if s.slowness > 1),
            responses={s.summary.name: s.term.to_data() for s in sources if s.summary},
        )
        for name, sources in by_column.items()
        if sources
    }


def _size_of(predictor: Predictor) -> Entry | None:
    try:
        return Entry(asdict(footprint(predictor)))
    except InputError:  # it runs the user's own code, which can't be exported
        return None

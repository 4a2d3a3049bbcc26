"""Puts a finished search into the user's names and units."""

from dataclasses import asdict, replace

import numpy as np

from fewer.data.classes import Classes
from fewer.data.dataset import Subset
from fewer.data.sources import Source
from fewer.errors import InputError, listed
from fewer.export.footprint import footprint
from fewer.predictor.predictor import Predictor
from fewer.search.ranking import esnigma_scores
from fewer.selection.answer import Answer
from fewer.selection.effects import effects
from fewer.selection.estimate import Estimate
from fewer.selection.result import NO_CHANGE, Entry, Result
from fewer.selection.samples import Plotted, Sample
from fewer.selection.settings import Settings
from fewer.selection.verdicts import leak_notes, verdicts
from fewer.training.model import Model


def summarise(
    answer: Answer, predictor: Predictor, model: Model, required: Subset, settings: Settings
) -> Result:
    main, (chosen, *outer) = answer.runs[0], answer.steps
    problem, estimate, limits = answer.problem, answer.estimate, main.objective.limits
    data, memory = problem.data, problem.memory(problem.plan)
    stand_ins = {old: [j for i, j in answer.swaps if i == old] for old, _ in answer.swaps}
    substitutes = {
        name: data.columns_of(others)
        for old, others in stand_ins.items()
        for name in data.columns_of([old])
    }
    kept_by_fold = [set(data.columns_of(step.subset)) for step in outer]
    stability = {
        name: np.mean([name in kept for kept in kept_by_fold or [set()]]) for name in data.columns
    }
    prices = zip(data.inputs, limits.prices.tolist(), strict=True)
    on_clock = estimate.rows if data.origins is None else data.origins[estimate.rows]
    scored = Plotted.of(data.clock, on_clock, estimate.truth, estimate.predictions)
    sample, mean_error = Sample.of(data, scored), estimate.mean_error(problem, answer.judges)
    scores = esnigma_scores(data, chosen) if model.abilities.esnigma and chosen.parts else {}
    no_change = bool(data.changing_inputs) and not answer.beats_baseline
    result = Result(
        kept=predictor.kept,
        dropped=[name for name in data.columns if name not in predictor.kept],
        model=model.name,
        search=settings.search,
        trainings=main.trainings,
        path=_path(answer),
        expected_error=estimate.error if outer else None,
        expected_range=estimate.range if outer else None,
        naive_error=estimate.naive_error,
        stability={name: float(share) for name, share in stability.items()} if outer else None,
        substitutes=substitutes,
        verdicts=verdicts(answer, required, substitutes, sample),
        effects=effects(data, chosen.subset, predictor.parts, memory),
        memory=_memory(memory, predictor.kept),
        finished=True,
        beats_mean=estimate.error < mean_error if no_change else answer.beats_baseline,
        metric=data.task.metric.name,
        tolerance=float(settings.tolerance),
        validation_error=answer.validation(chosen).error,
        baseline_error=mean_error,
        target_errors=estimate.target_errors,
        horizon=data.horizon,
        rows=len(data.clock.starts),
        recordings=int(data.clock.starts.sum()),
        step=data.step,
        price=main.price(chosen),
        prices={each.name: price for each, price in prices} if limits.priced else None,
        sensors={i.name: list(i.columns) for i in data.inputs if i.columns != (i.name,)},
        formula=predictor.formula(),
        esnigma_scores={data.inputs[i].name: value for i, value in scores.items()} or None,
        size=_size(predictor),
        notes=[*data.notes, *leak_notes(answer), *[NO_CHANGE] * (no_change and not chosen.parts)],
        no_change=no_change and not chosen.parts,
        sample=sample,
    )
    return _with_classes(result, answer)


def _with_classes(result: Result, answer: Answer) -> Result:
    data, estimate = answer.problem.data, answer.estimate
    if not isinstance(task := estimate.task, Classes):
        return result
    doubted = data.columns_of(answer.problem.doubted - answer.chosen.subset)
    note = (
        f"Left out {listed(doubted)}: with so few stretches of each class, a slow drift can't be "
        "told from a sign of the class. Record each class again in another order, or name an "
        "input that you trust with --keep."
    )
    return replace(
        result,
        notes=result.notes + [note] * bool(doubted),
        class_column=task.column,
        classes=list(task.classes),
        confusion=task.confusion(estimate.truth, estimate.predictions).tolist(),
        per_recording=task.per_recording,
        missed_without={
            data.inputs[i].name: {
                name: float(np.clip(missed + own.costs.get(name, 0), 0, 1))
                for name, missed in estimate.target_errors.items()
            }
            for i, own in answer.support.items()
        },
    )


def _path(answer: Answer) -> list[Entry]:
    main, chosen, data = answer.runs[0], answer.chosen, answer.problem.data
    steps, entries = main.best | ({main.price(chosen): chosen} if chosen.subset else {}), []
    for price, step in sorted(steps.items()):
        own = answer if step is chosen else answer.at(price)
        estimate, validation = own.estimate, answer.validation(step)
        # Where the outer folds had other subsets, their error may be less than this one has.
        if step is not chosen and any(other.subset != step.subset for other in own.steps):
            estimate = max(estimate, validation, key=lambda each: each.error)
        entry = Entry(inputs=data.columns_of(step.subset), price=price)
        entry.update(_errors(answer, estimate, validation))
        if step is chosen and answer.scouted:  # what the other entries can be compared with
            lighter = answer.with_steps(answer.scouted)
            entry["lighter"] = _errors(answer, lighter.estimate, lighter.validation(lighter.chosen))
        entries.append(entry)
    return entries


def _errors(answer: Answer, estimate: Estimate, validation: Estimate) -> Entry:
    return Entry(
        validation_error=validation.error,
        expected_error=estimate.error if answer.nested else None,
        fold_errors=estimate.fold_errors if answer.nested else None,
        target_errors=estimate.target_errors,
    )


def _memory(memory: tuple[Source, ...], kept: list[str]) -> dict[str, Entry]:
    """For kept columns with a long memory: dead times, and each slow filter's rows and delay."""
    by_column = {name: [s for s in memory if s.channel.column == name] for name in kept}
    return {
        name: Entry(
            delays=sorted(s.delay for s in own if not s.slowness),
            averages=sorted([s.slowness, s.delay] for s in own if s.slowness),
        )
        for name, own in by_column.items()
        if own
    }


def _size(predictor: Predictor) -> Entry | None:
    try:
        return Entry(asdict(footprint(predictor)))
    except InputError:  # it runs the user's own code, which can't be exported
        return None

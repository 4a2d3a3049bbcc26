"""Puts a finished search into the user's names and units."""

from dataclasses import asdict

import numpy as np

from fewer.data.dataset import Dataset, Subset
from fewer.errors import InputError
from fewer.export.footprint import footprint
from fewer.predictor.predictor import Predictor
from fewer.search.constraints import Constraints
from fewer.search.ranking import esnigma_scores
from fewer.selection.answer import Answer
from fewer.selection.estimate import Estimate
from fewer.selection.result import Entry, Result, Sample
from fewer.selection.settings import Settings
from fewer.training.model import Model
from fewer.training.trainer import Step

_SHOWN_ROWS = 2400
_SAMPLED_VALUES = 200_000
_REDUNDANT = 0.8  # the correlation with a kept input from which a dropped one repeats it


def summarise(
    answer: Answer, predictor: Predictor, model: Model, limits: Constraints, settings: Settings
) -> Result:
    main, (chosen, *outer) = answer.runs[0], answer.steps
    data, final = answer.problem.data, answer.estimate

    def entry(step: Step) -> Entry:
        price = main.price(step)
        estimate = final if step is chosen else answer.at(price).estimate
        return Entry(
            inputs=data.columns_of(step.subset),
            price=price,
            validation_error=step.loss,
            expected_error=estimate.error if outer else None,
            fold_errors=estimate.fold_errors if outer else None,
            target_errors=estimate.target_errors,
        )

    path = main.best | ({main.price(chosen): chosen} if chosen.subset else {})
    stand_ins = {old: [j for i, j in answer.swaps if i == old] for old, _ in answer.swaps}
    substitutes = {
        name: data.columns_of(others)
        for old, others in stand_ins.items()
        for name in data.inputs[old].columns
    }
    kept_by_fold = [set(data.columns_of(step.subset)) for step in outer]
    sample = _sample(data, final)
    scores = esnigma_scores(data, chosen) if model.abilities.esnigma and chosen.subset else {}
    return Result(
        kept=predictor.kept,
        dropped=[name for name in data.columns if name not in predictor.kept],
        model=model.name,
        search=settings.search,
        trainings=main.trainings,
        path=[entry(path[price]) for price in sorted(path)],
        expected_error=final.error if outer else None,
        stability=(
            {n: sum(n in kept for kept in kept_by_fold) / len(outer) for n in data.columns}
            if outer
            else None
        ),
        substitutes=substitutes,
        verdicts=_verdicts(data, chosen.subset, limits.keep, substitutes, sample),
        finished=True,
        beats_mean=answer.beats_mean,
        metric=data.task.metric.name,
        tolerance=float(settings.tolerance),
        validation_error=chosen.loss,
        baseline_error=answer.without_inputs().estimate.error,
        target_errors=final.target_errors,
        horizon=data.horizon,
        rows=len(data),
        recordings=int(data.starts.sum()),
        price=main.price(chosen),
        prices=(
            {each.name: float(p) for each, p in zip(data.inputs, limits.prices, strict=True)}
            if limits.priced
            else None
        ),
        sensors={i.name: list(i.columns) for i in data.inputs if i.columns != (i.name,)},
        formula=predictor.formula(),
        esnigma_scores={data.inputs[i].name: value for i, value in scores.items()} or None,
        size=_size(predictor),
        sample=sample,
        notes=list(data.notes),
    )


def _size(predictor: Predictor) -> Entry | None:
    try:
        return Entry(asdict(footprint(predictor)))
    except InputError:  # it runs the user's own code, which can't be exported
        return None


def _sample(data: Dataset, estimate: Estimate) -> Sample:
    stride = -(-len(estimate.rows) // _SHOWN_ROWS)
    shown = slice(None, None, stride)
    rows = estimate.rows[shown]
    truth = data.targets[rows]
    channels = {data.channels[c].column: c for each in data.inputs for c in each.channels}
    names = [name for name in data.columns if name in channels]
    count = min(max(_SAMPLED_VALUES // max(len(names), 1), 500), len(data))
    sampled = np.sort(np.random.default_rng(0).choice(len(data), count, replace=False))
    return Sample(
        rows=rows,
        stride=stride,
        tabular=data.tabular,
        starts=np.diff(np.cumsum(data.starts)[rows], prepend=0) > 0,
        truth=truth,
        predictions=estimate.predictions[shown],
        names=names,
        readings=data.standardised([channels[name] for name in names], sampled),
    )


def _verdicts(
    data: Dataset,
    kept: Subset,
    forced: Subset,
    substitutes: dict[str, list[str]],
    sample: Sample,
) -> dict[str, Entry]:
    kept_names, forced_names = data.columns_of(kept), data.columns_of(forced)
    alike = np.abs(sample.correlations(kept_names)) >= _REDUNDANT
    repeats = dict(zip(sample.names, alike.T, strict=True))

    def verdict(name: str) -> Entry:
        if name in data.unusable:
            return Entry(verdict=data.unusable[name], others=[])
        if name in forced_names:
            return Entry(verdict="required", others=[])
        if name in kept_names:
            others = substitutes.get(name, [])
            return Entry(verdict="replaceable" if others else "needed", others=others)
        others = [
            other
            for other, close in zip(kept_names, repeats[name], strict=True)
            if close or name in substitutes.get(other, [])
        ]
        return Entry(verdict="redundant" if others else "no sign of use", others=others)

    return {name: verdict(name) for name in data.columns}

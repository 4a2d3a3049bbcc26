"""Puts a finished search into the user's names and units."""

from dataclasses import asdict, dataclass, field

import numpy as np

from fewer.data.dataset import Dataset, Subset
from fewer.errors import InputError
from fewer.export.footprint import footprint
from fewer.predictor.predictor import Predictor
from fewer.search.driver import Walk
from fewer.search.ranking import esnigma_scores
from fewer.selection.result import Entry, Evidence, Selection
from fewer.selection.sizing import Score, score
from fewer.training.problem import Recipe
from fewer.training.trainer import Step

_SHOWN_ROWS = 2400
_SAMPLED_VALUES = 200_000
_REDUNDANT = 0.8  # the correlation with a kept input from which a dropped one repeats it


@dataclass(frozen=True)
class Answer:
    """A step for each walk. The first walk saw all rows; any others are the outer folds."""

    walks: list[Walk]
    steps: list[Step]
    beats_mean: bool
    swaps: list[tuple[int, int]] = field(default_factory=list)


def summarise(
    answer: Answer, predictor: Predictor, model: Recipe, search: str, tolerance: float
) -> Selection:
    (main, *outer), (chosen, *outer_steps) = answer.walks, answer.steps
    data, limits = main.objective.trainer.data, main.objective.limits
    judges = outer or [main]
    final = score(judges, outer_steps or [chosen])

    def entry(step: Step) -> Entry:
        price = main.price(step)
        scored = final if step is chosen else score(judges, [walk.at(price) for walk in judges])
        return Entry(
            inputs=data.columns_of(step.subset),
            price=price,
            validation_error=step.loss,
            expected_error=scored.error if outer else None,
            fold_errors=scored.fold_errors if outer else None,
            target_errors=_target_errors(data, scored),
        )

    path = main.best | ({main.price(chosen): chosen} if chosen.subset else {})
    stand_ins = {old: [j for i, j in answer.swaps if i == old] for old, _ in answer.swaps}
    substitutes = {
        name: data.columns_of(others)
        for old, others in stand_ins.items()
        for name in data.inputs[old].columns
    }
    kept_by_fold = [set(data.columns_of(step.subset)) for step in outer_steps]
    evidence = _evidence(data, final)
    scores = esnigma_scores(data, chosen) if "esnigma" in model.abilities and chosen.subset else {}
    return Selection(
        kept=predictor.kept,
        dropped=[name for name in data.columns if name not in predictor.kept],
        model=model.name,
        search=search,
        trainings=main.trainings,
        path=[entry(path[price]) for price in sorted(path)],
        expected_error=final.error if outer else None,
        stability=(
            {n: sum(n in kept for kept in kept_by_fold) / len(outer) for n in data.columns}
            if outer
            else None
        ),
        substitutes=substitutes,
        verdicts=_verdicts(data, chosen.subset, limits.keep, substitutes, evidence),
        finished=True,
        beats_mean=answer.beats_mean,
        metric=main.objective.trainer.shop.metric,
        tolerance=float(tolerance),
        validation_error=chosen.loss,
        baseline_error=score(judges, [walk.mean for walk in judges]).error,
        target_errors=_target_errors(data, final),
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
        evidence=evidence,
    )


def _size(predictor: Predictor) -> Entry | None:
    try:
        return Entry(asdict(footprint(predictor)))
    except InputError:  # it runs the user's own code, which can't be exported
        return None


def _target_errors(data: Dataset, scored: Score) -> dict[str, float]:
    return dict(zip(data.target_names, scored.target_errors.tolist(), strict=True))


def _evidence(data: Dataset, scored: Score) -> Evidence:
    stride = -(-len(scored.rows) // _SHOWN_ROWS)
    shown = slice(None, None, stride)
    rows = scored.rows[shown]
    truth = data.targets[rows]
    channels = {data.channels[c].column: c for each in data.inputs for c in each.channels}
    names = [name for name in data.columns if name in channels]
    count = min(max(_SAMPLED_VALUES // max(len(names), 1), 500), len(data))
    sampled = np.sort(np.random.default_rng(0).choice(len(data), count, replace=False))
    return Evidence(
        rows=rows,
        stride=stride,
        tabular=data.tabular,
        starts=np.diff(np.cumsum(data.starts)[rows], prepend=0) > 0,
        truth=truth,
        predictions=truth + scored.residuals[shown] * data.target_sd,
        names=names,
        readings=data.standardised([channels[name] for name in names], sampled),
    )


def _verdicts(
    data: Dataset,
    kept: Subset,
    forced: Subset,
    substitutes: dict[str, list[str]],
    evidence: Evidence,
) -> dict[str, Entry]:
    kept_names, forced_names = data.columns_of(kept), data.columns_of(forced)
    alike = np.abs(evidence.correlations(kept_names)) >= _REDUNDANT
    repeats = dict(zip(evidence.names, alike.T, strict=True))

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

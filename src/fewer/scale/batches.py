"""Sends a sample's model over all rows, in batches, and adds up what comes back."""

import threading
from collections.abc import Callable, Iterator

import numpy as np

from fewer.data.classes import Classes
from fewer.data.columns import Columns
from fewer.data.sources import BRIEF
from fewer.diagnostics.outliers import bounds_for_more_rows
from fewer.predictor.predictor import Predictor
from fewer.scale.all_rows import AllRows
from fewer.scale.rows import Block, Blocks
from fewer.scale.running import FoldModel
from fewer.scale.sums import Sums, Trial, sum_up
from fewer.scale.survey import Survey, Windows
from fewer.selection.candidate import Candidate
from fewer.selection.summary import Outcome
from fewer.workers.parallel import Workers

BATCH_ROWS = 2**18  # in one task, at least
_SCORED_ROWS, _SCORED_CELLS = 2**18, 2**21  # that come back, for metrics and intervals
_RUN_UP, _SLOW_RUN_UP = 1024, 4  # rows for the usual filters to forget a start; times a slow one's
_AT_ONCE = threading.Semaphore(6)  # batches in one process; each takes about 100 MB


def pass_over(
    sampled: Outcome,
    blocks: Blocks,
    survey: Survey,
    sample: Windows,
    workers: Workers,
    progress: Callable[[float], None],
) -> AllRows:
    assert sampled.candidate is not None
    trial = _trial(sampled.predictor, sampled.candidate, blocks, survey, sample)
    windows, shared = survey.windows, workers.share(trial)
    folds = _nearest_folds(windows, *trial.sampled)
    tasks = [
        (shared, {i: blocks.each[i] for i in own}, windows.take(which), folds[which])
        for own in _batches(windows, trial)
        for which in [np.isin(windows.block, own)]
    ]
    sums = None
    # In waves, so that few results wait. They are added in order, whoever made them.
    for first in range(0, len(tasks), wave := 4 * workers.count):
        for own in workers.map(_sum_up, tasks[first : first + wave]):
            sums = own if sums is None else sums + own
        progress(min(first + wave, len(tasks)) / len(tasks))
    assert sums is not None
    return AllRows(sampled._replace(candidate=None), trial, sums)


def _sum_up(trial: Trial, blocks: dict[int, Block], windows: Windows, folds: np.ndarray) -> Sums:
    with _AT_ONCE:
        return sum_up(trial, blocks, windows, folds)


def _trial(
    model: Predictor, candidate: Candidate, blocks: Blocks, survey: Survey, sample: Windows
) -> Trial:
    problem, estimate, task = candidate.problem, candidate.estimate, model.task
    data, fold_models = problem.data, []
    for plan, step in zip(candidate.plans[1:], candidate.steps[1:], strict=True):
        offset = (
            0.0 if data.offsets is None else data.offsets[problem.rows(plan.cells)].mean(axis=0)
        )
        predictor = Predictor.of(data, step.subset, step.parts or [])
        fold_models.append(FoldModel(predictor, offset / task.scale))
    models = [model, *(own.predictor for own in fold_models)]
    needed = {name for each in models for name in each.needed + each.from_calendar}
    true_scores = task.encode(estimate.truth, estimate.present)
    memory = [s for s in problem.memory(problem.plan) if s.channel.column in model.kept]
    delay = max((source.delay for source in memory), default=0)
    slowness = max((source.slowness for source in memory), default=0)
    scored = estimate.rows if data.origins is None else data.origins[estimate.rows]
    order = np.argsort(scored)
    most = min(_SCORED_ROWS, _SCORED_CELLS // len(task.targets))
    counts, worth = survey.labels.max(axis=1).sum(keepdims=True), None
    if isinstance(task, Classes):
        # Each class keeps its share of the sample, so that scores keep their meaning.
        counts = _class_counts(task, survey)
        worth, most = task.centre * counts.sum() / np.fmax(counts, 1), most // len(counts)
    return Trial(
        model,
        fold_models,
        [name for name in blocks.columns if name in needed],
        [name for name in blocks.columns if data.unusable.get(name) in ("constant", "empty")],
        data.label_groups,
        np.array([end(true_scores, axis=0) for end in (np.nanmin, np.nanmax)]),
        bounds_for_more_rows(true_scores) if data.repair and task.continuous else None,
        (sample.counting(sample.position)[scored[order]], estimate.folds[order]),
        delay * (delay >= BRIEF),
        max(_RUN_UP + delay + _SLOW_RUN_UP * slowness, model.engine.warm_up)
        * model.engine.remembers,
        data.offsets is not None,
        worth,
        counts // most + 1,
    )


def _class_counts(task: Classes, survey: Survey) -> np.ndarray:
    labels = Columns(
        task.names, np.arange(len(survey.names))[:, None] * 1.0, {task.column: survey.names}, True
    )
    return (survey.labels.sum(axis=0) @ task.truth(labels)).astype(int)


def _nearest_folds(windows: Windows, positions: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Each window joins the fold of the nearest sampled row, in its own recording if it can.

    So a recording that is in one fold of the sample, or in none, is in one fold of all rows.
    """
    apart = 4 * (windows.position[-1] + windows.rows[-1]) * windows.recording.astype(float)
    seen = np.searchsorted(windows.position, positions, "right") - 1
    sampled = np.isin(windows.recording, windows.recording[seen])
    ours = apart + (windows.position + windows.rows // 2) * sampled
    theirs = apart[seen] + positions
    return folds[np.searchsorted((theirs[1:] + theirs[:-1]) / 2, ours)]


def _batches(windows: Windows, trial: Trial) -> Iterator[list[int]]:
    """Blocks in runs, so long that the rows which a cut costs are few."""
    least = max(BATCH_ROWS, 16 * (trial.run_up + trial.predictor.horizon))
    sizes, batch = np.bincount(windows.block, windows.rows), []
    for i in range(len(sizes)):
        batch.append(i)
        if sizes[batch].sum() >= least or i == len(sizes) - 1:
            yield batch
            batch = []

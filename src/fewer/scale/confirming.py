"""Tries a sample's model on all rows, fits it on them, and restates what it is worth."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewer.data.classes import Classes
from fewer.data.columns import Columns
from fewer.data.metrics import BALANCED
from fewer.data.task import Task
from fewer.errors import counted
from fewer.export.footprint import Room, footprint
from fewer.predictor.predictor import Predictor
from fewer.scale.readouts import Refit, refitted
from fewer.scale.rows import Blocks
from fewer.scale.running import Judge
from fewer.scale.sampling import spread_over
from fewer.scale.sums import Sums, Thinned, Trial, sum_up
from fewer.scale.survey import Survey, Windows
from fewer.selection.answer import Answer
from fewer.selection.estimate import likely_range
from fewer.selection.job import Outcome
from fewer.selection.result import Entry
from fewer.selection.samples import Scored
from fewer.selection.scoring import Score, by_name
from fewer.selection.service import error_sizes
from fewer.workers.parallel import Workers

BATCH_ROWS = 2**18  # in one task, at least
_SCORED_ROWS, _SCORED_CELLS = 2**18, 2**21  # that come back, for metrics and intervals
_RUN_UP, _SLOW_RUN_UP = 1024, 4  # rows for the usual filters to forget a start; times a slow one's
_WORSE, _LEAST_LEFT = 3.0, 0.25  # as for outages in a search: when doubtful rows are given up
_SURPRISE, _SURPRISES = 3.0, 8  # times a hard sampled window's squared error; windows to add
_BRIEF = 8  # rows: as in a search, so short a start stays in the errors


def confirm(
    sampled: Outcome,
    blocks: Blocks,
    survey: Survey,
    sample: Windows,
    workers: Workers,
    progress: Callable[[float], None],
) -> "Confirmation":
    assert sampled.answer is not None
    trial = _trial(sampled.predictor, sampled.answer, blocks, survey, sample)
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
        for own in workers.map(sum_up, tasks[first : first + wave]):
            sums = own if sums is None else sums + own
        progress(min(first + wave, len(tasks)) / len(tasks))
    assert sums is not None
    return Confirmation(sampled._replace(answer=None), trial, sums)


def _trial(
    model: Predictor, answer: Answer, blocks: Blocks, survey: Survey, sample: Windows
) -> Trial:
    problem, estimate, task = answer.problem, answer.estimate, model.task
    data, judges = problem.data, []
    for plan, step in zip(answer.judges, answer.steps[1:], strict=False):
        own = model if step.parts is None else Predictor.of(data, step.subset, step.parts)
        levels = 0.0 if data.levels is None else data.levels[problem.rows(plan.cells)].mean(axis=0)
        judges.append(Judge(own, levels / task.scale))
    needed = {name for own in [model, *(j.predictor for j in judges)] for name in own.needed}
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
        judges,
        [name for name in blocks.columns if name in needed],
        [name for name in blocks.columns if data.unusable.get(name) in ("constant", "empty")],
        data.label_groups,
        np.array([end(estimate.true_scores, axis=0) for end in (np.nanmin, np.nanmax)]),
        (sample.counting(sample.position)[scored[order]], estimate.folds[order]),
        delay * (delay >= _BRIEF),
        (_RUN_UP + delay + _SLOW_RUN_UP * slowness) * model.engine.remembers,
        data.levels is not None,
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


@dataclass(frozen=True, eq=False)
class Confirmation:
    sampled: Outcome
    trial: Trial
    sums: Sums

    @cached_property
    def _windows(self) -> np.ndarray:
        facts = np.concatenate(self.sums.windows)
        return facts[np.argsort(facts[:, 0])].T

    @property
    def loss(self) -> float:
        """The judges' root mean square error, in a unit that another sample shares."""
        _, labels, squares, _ = self._windows
        scale = np.exp(np.log(self.trial.predictor.task.scale).mean())
        return float(scale * np.sqrt(squares.sum() / max(labels.sum(), 1)))

    @property
    def with_new_categories(self) -> np.ndarray:
        """The windows in which a kept input has one that the model doesn't know."""
        return np.flatnonzero(self._windows[-1])

    def surprises(self, even: np.ndarray, tolerance: float) -> np.ndarray:
        """Windows that the sample should have had: with a new category or, if such windows cost
        more than the tolerance, with far more error than most of the `even` ones."""
        _, labels, squares, _ = self._windows
        usual = np.quantile(squares[even] / np.fmax(labels[even], 1), 0.75)
        excess = np.fmax(squares - _SURPRISE * usual * labels, 0)
        floor = 1e-12 * labels.sum()  # a perfect model's errors are all rounding
        matters = excess.sum() > 2 * max(tolerance, 1) / 100 * squares.sum() + floor
        # At even steps through the excess, so that several kinds of surprise get their turn.
        steps = (np.arange(_SURPRISES * matters) + 0.5) / _SURPRISES * excess.sum()
        new = spread_over(self.with_new_categories, _SURPRISES // 2)
        return np.union1d(np.searchsorted(np.cumsum(excess), steps), new)

    @cached_property
    def _drops_doubtful(self) -> bool:
        counts, *_, squares = self.sums.totals.sum(axis=(1, 2)).T
        sound, doubtful = squares / np.fmax(counts, 1)
        return bool(doubtful > _WORSE * sound and counts[0] > _LEAST_LEFT * counts.sum())

    @cached_property
    def _totals(self) -> np.ndarray:
        """By fold and target, of the rows that count."""
        return self.sums.totals[0] if self._drops_doubtful else self.sums.totals.sum(axis=0)

    @cached_property
    def _refit(self) -> Refit:
        moments = self.sums.moments.items()
        kept = {cell: own for cell, own in moments if not (cell.doubtful and self._drops_doubtful)}
        return refitted(self.trial, kept)

    @cached_property
    def _scored(self) -> Thinned:
        every = Thinned(*map(np.concatenate, zip(*self.sums.scored, strict=True)))
        order = np.argsort(every.position)
        order = order[~(every.doubtful[order] & self._drops_doubtful)]
        return Thinned(*(own[order] for own in every))

    @cached_property
    def _means(self) -> np.ndarray:
        """The targets' means, or the classes' shares, without each fold and then of all."""
        counts, sums = self._totals[:, :, 0], self._totals[:, :, 1]
        counts, sums = (
            np.vstack([own.sum(axis=0) - own, own.sum(axis=0)]) for own in (counts, sums)
        )
        means = [target.mean for target in self.trial.predictor.task.targets]
        return means + sums / np.fmax(counts, 1)

    @cached_property
    def _task(self) -> Task:
        task, scored = self.trial.predictor.task, self._scored
        if isinstance(task, Classes):
            shares = np.fmax(self._means[-1], 1e-12)
            weights = 1 / len(shares) / shares if task.metric == BALANCED else task.weights
            standing = replace(task, weights=tuple(weights * self.trial.strides))
            calibrated = standing.calibrated(scored.scores, scored.truth)
            return replace(calibrated, weights=tuple(map(float, weights)))
        counts, sums, squares, _ = self._totals.sum(axis=0).T
        sd = np.sqrt(np.fmax(squares / counts - (sums / counts) ** 2, 0))
        below, above = np.nan_to_num(self.sums.ends - self.trial.ends) * task.scale
        each = zip(task.targets, sd.tolist(), below.tolist(), above.tolist(), strict=True)
        targets = tuple(
            replace(t, sd=sd or t.sd, low=t.low + min(below, 0), high=t.high + max(above, 0))
            for t, sd, below, above in each
        )
        return replace(task, targets=targets)

    @cached_property
    def _predictions(self) -> np.ndarray:
        """The judges'. Their squared error is less by what the fit on all rows gains."""
        task, scored = self._task, self._scored
        predictions = task.decode(scored.scores, scored.present)
        if not task.continuous:
            return predictions
        counts, *_, squares = self._totals.sum(axis=0).T
        judged, (_, before, after) = np.fmax(squares / counts, 1e-300), self._refit
        left = np.fmax(judged - before + after, np.fmin(after, judged))
        nearer = scored.truth + (predictions - scored.truth) * np.sqrt(left / judged)
        return np.where(np.isnan(nearer), predictions, nearer)

    def _score(self, predictions: np.ndarray, rows: np.ndarray | bool = True) -> Score:
        task, truth, scores = self._task, self._scored.truth, []
        strata = [np.ones(len(truth), bool)] if task.continuous else (truth == 1).T
        for stratum, stride in zip(strata, self.trial.strides.tolist(), strict=True):
            own = Score.of(task, truth[stratum & rows], predictions[stratum & rows])
            scores.append(own._replace(labels=own.labels * stride, counts=own.counts * stride))
        return Score.pooled(task, scores)

    def _predictor(self) -> Predictor:
        model, task = self.trial.predictor, self._task
        channels = [
            replace(c, low=float(np.fmin(c.low, low)), high=float(np.fmax(c.high, high)))
            for c, (low, high) in zip(model.channels, self.sums.ranges.T, strict=True)
        ]
        rests = np.maximum(model.watch.frozen_after, self.sums.rests) * (
            model.watch.frozen_after > 0
        )
        watch, errors = replace(model.watch, channels=channels, frozen_after=rests), model.errors
        if errors:
            missed = self._scored.truth - self._predictions
            rms, quantiles = error_sizes(missed, self._scored.fold, task.scale)
            widening = errors.widening * (errors.rms / rms) ** 2
            errors = replace(errors, rms=rms, quantiles=quantiles, widening=widening)
        parts = self._refit.parts
        return replace(model, channels=channels, task=task, parts=parts, watch=watch, errors=errors)

    def outcome(self, room: Room) -> Outcome:
        old, model, scored = self.sampled.selection, self._predictor(), self._scored
        task, whole = model.task, self._score(self._predictions)
        assert whole.error is not None
        each = [self._score(self._predictions, scored.fold == k) for k in np.unique(scored.fold)]
        result = replace(
            old,
            target_errors=by_name(task, whole.errors),
            baseline_error=self._score(self._means[scored.fold]).error or 0.0,
            naive_error=self._score(scored.present).error if task.horizon else None,
            formula=model.formula(),
            size=old.size and Entry(old.size | vars(footprint(model, room=room))),
            verdicts=old.verdicts | self._idle_verdicts(),
            notes=[*old.notes, *self._notes()],
        )
        errors = Entry(target_errors=result.target_errors)
        if old.expected_error is None:
            errors["validation_error"] = result.validation_error = whole.error
        else:
            errors["expected_error"] = result.expected_error = whole.error
            errors["fold_errors"] = [own.error for own in each if own.error is not None]
            result.expected_range = likely_range(errors.fold_errors)
        result.path = [
            _restated(own, errors) if own.inputs == old.kept else own for own in old.path
        ]
        if old.sample:
            where = scored.position, scored.seconds, scored.recording
            shown = Scored.among(whole.labels, *where, scored.truth, self._predictions)
            result.sample = replace(old.sample, scored=shown)
        if isinstance(task, Classes):
            counts = task.confusion(scored.truth, self._predictions)
            result.confusion = _scaled(counts, self._means[-1] * self._totals[:, 0, 0].sum())
        return Outcome(result, model)

    def _idle_verdicts(self) -> dict[str, Entry]:
        """Had a column mattered where it moves, those rows would have been surprises."""
        verdicts = "empty", "constant", "no sign of use"
        return {
            n: Entry(verdict=verdicts[len(own)], others=[]) for n, own in self.sums.idle.items()
        }

    def _notes(self) -> Iterator[str]:
        if self.sums.wild:
            yield (
                f"Of all rows, {counted(self.sums.wild, 'wild label')} that no input foresees "
                "had no part in the fit and the errors."
            )
        if self._drops_doubtful:
            rows = counted(self.sums.totals[1, :, :, 0].sum(axis=0).max(), "row")
            early = ", or a dead time reached back before the recording" * bool(self.trial.delay)
            yield (
                f"Of all rows, {rows} had no part in the fit and the errors, since a kept input "
                f"was silent or frozen{early}."
            )


def _restated(entry: Entry, errors: Entry) -> Entry:
    """The chosen subset's entry in the path. Its `lighter` errors compare with the others'."""
    sampled = {key: own for key, own in entry.items() if key not in ("inputs", "price")}
    return Entry(entry | errors | {"lighter": entry.get("lighter", Entry(sampled))})


def _scaled(counts: np.ndarray, totals: np.ndarray) -> list[list[int]]:
    """Whole numbers in the proportions of each row of `counts`, which add up to its total."""
    ends = np.cumsum(counts, axis=1) * (totals / np.fmax(counts.sum(axis=1), 1))[:, None]
    return np.diff(np.round(ends), axis=1, prepend=0).astype(int).tolist()

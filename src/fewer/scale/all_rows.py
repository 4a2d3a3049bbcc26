"""What all rows say of a sample's model: its new fit, its worth, and what the sample lacked."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewer.data.classes import Classes
from fewer.data.metrics import BALANCED
from fewer.data.outliers import LEFT_OUT, outlier_note, rows_and_values, with_error_stated
from fewer.data.task import Task
from fewer.diagnostics.outages import does_harm
from fewer.errors import counted, shown
from fewer.export.footprint import Room, footprint
from fewer.predictor.parts import Parts
from fewer.predictor.predictor import Predictor
from fewer.scale.readouts import refitted
from fewer.scale.sampling import spread_over
from fewer.scale.sums import Outliers, Sums, Thinned, Trial
from fewer.selection.result import Entry
from fewer.selection.samples import Plotted
from fewer.selection.scoring import Score, by_name
from fewer.selection.service import error_model
from fewer.selection.summary import Outcome, dates_of
from fewer.selection.table import on_one_scale, restated

_SURPRISE = 3.0  # times a hard sampled window's squared error: windows of one kind differ by less
_ROUNDING = 1e-6  # of a target's scale, by which a label of 0 may come back negative
_SURPRISES = 8  # windows to add: two for each fold, and fewer than a sample has


@dataclass(frozen=True, eq=False)
class AllRows:
    sampled: Outcome
    trial: Trial
    sums: Sums

    @cached_property
    def _windows(self) -> np.ndarray:
        facts = np.concatenate(self.sums.windows)
        return facts[np.argsort(facts[:, 0])].T

    @property
    def loss(self) -> float:
        """The out-of-fold root mean square error, in a unit that another sample shares."""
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
        harmful = does_harm(doubtful, sound, counts[0] / max(counts.sum(), 1))
        return harmful and self.trial.predictor.timing.repair

    @cached_property
    def _totals(self) -> np.ndarray:
        """By fold and target, of the rows that count."""
        return self.sums.totals[0] if self._drops_doubtful else self.sums.totals.sum(axis=0)

    def _refitted_parts(self) -> Parts:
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
        lowest = task.centre + self.sums.ends[0] * task.scale
        lowest = np.where(task.changes, np.nanmin(scored.truth, axis=0), lowest)
        targets = list(task.targets)
        for k, target in enumerate(targets):
            if not target.wave:
                targets[k] = replace(
                    target,
                    sd=float(sd[k]) or target.sd,
                    low=target.low + float(min(below[k], 0)),
                    high=target.high + float(max(above[k], 0)),
                    floored=target.floored and bool(lowest[k] > -_ROUNDING * target.scale),
                )
        return replace(task, targets=tuple(targets))

    @cached_property
    def _predictions(self) -> np.ndarray:
        return self._task.decode(self._scored.scores, self._scored.present)

    @property
    def _outputs(self) -> tuple[np.ndarray, np.ndarray]:
        return self._task.as_outputs(self._scored.truth), self._task.as_outputs(self._predictions)

    def _score(
        self, truth: np.ndarray, predictions: np.ndarray, rows: np.ndarray | bool = True
    ) -> Score:
        task, scores = self._task, []
        for stratum, stride in zip(task.strata(truth), self.trial.strides.tolist(), strict=True):
            own = Score.of(task, truth[stratum & rows], predictions[stratum & rows])
            scores.append(own._replace(labels=own.labels * stride, counts=own.counts * stride))
        return Score.pooled(task, scores)

    @cached_property
    def _outliers(self) -> Outliers:
        return Outliers(*map(np.concatenate, zip(*self.sums.outliers, strict=True)))

    def _error_as_given(self) -> float:
        """On the thinned rows, of which none is given up here, and on every outlier."""
        task, every = self._task, Thinned(*map(np.concatenate, zip(*self.sums.scored, strict=True)))
        rest = self._score(every.truth, task.decode(every.scores, every.present))
        outliers = Score.of(task, self._outliers.truth, self._outliers.predictions)
        return Score.pooled(task, [rest, outliers]).error or 0.0

    def _predictor(self) -> Predictor:
        model, task = self.trial.predictor, self._task
        channels = [
            replace(c, low=float(np.fmin(c.low, low)), high=float(np.fmax(c.high, high)))
            for c, (low, high) in zip(model.channels, self.sums.ranges.T, strict=True)
        ]
        limits = model.watch.frozen_after
        rests = np.maximum(limits, self.sums.rests[int(self._drops_doubtful)]) * (limits > 0)
        watch, errors = replace(model.watch, channels=channels, frozen_after=rests), model.errors
        if errors:
            new = error_model(task.outputs, *self._outputs, self._scored.fold)
            widening = errors.widening * (errors.rms / new.rms) ** 2
            errors = replace(new, share=errors.share, fading=errors.fading, widening=widening)
        parts = self._refitted_parts()
        model = replace(model, fingerprint=self.sums.sketch.fingerprint())
        return replace(model, channels=channels, task=task, parts=parts, watch=watch, errors=errors)

    def outcome(self, room: Room) -> Outcome:
        old, model, scored = self.sampled.selection, self._predictor(), self._scored
        task, whole = model.task, self._score(scored.truth, self._predictions)
        assert whole.error is not None
        each = [
            self._score(scored.truth, self._predictions, scored.fold == k)
            for k in np.unique(scored.fold)
        ]
        # With classes, the baseline is one answer for all rows, as in `Estimate.mean_error`.
        means = self._means[scored.fold if task.continuous else np.full(len(scored.fold), -1)]
        naive = self._score(scored.truth, scored.present) if task.horizon else None
        baseline = self._score(scored.truth, means)
        result = replace(
            old,
            target_errors=by_name(task, whole.errors),
            baseline_error=baseline.error or 0.0,
            baseline_target_errors=by_name(task, baseline.errors),
            dates=dates_of(scored.seconds),
            with_fewer_rows=None,
            naive_error=naive and naive.error,
            naive_target_errors=naive and by_name(task, naive.errors),
            formula=model.formula(),
            size=old.size and Entry(old.size | vars(footprint(model, room=room))),
            verdicts=old.verdicts | self._idle_verdicts(),
            notes=[*(note for note in old.notes if LEFT_OUT not in note), *self._notes()],
            error_with_outliers=None,
        )
        if len(self._outliers.source) or self._drops_doubtful:
            result.error_with_outliers = self._error_as_given()
            result.notes = with_error_stated(result.notes, result.error_with_outliers)
        result.beats_mean &= whole.error < result.baseline_error
        errors = Entry(target_errors=result.target_errors)
        if old.expected_error is None:
            errors["validation_error"] = result.validation_error = whole.error
        else:
            errors["expected_error"] = result.expected_error = whole.error
            errors["fold_errors"] = [own.error for own in each if own.error is not None]
            result.expected_range = task.likely_range(errors.fold_errors, whole.labels)
        result.path = restated(old.path, old.kept, errors)
        rescaled = on_one_scale(old.error, whole.error)
        result.effects = {
            name: Entry(effect | {"error_if_lost": rescaled(effect.error_if_lost)})
            for name, effect in old.effects.items()
        }
        if old.worst_error_if_lost is not None:
            result.worst_error_if_lost = rescaled(old.worst_error_if_lost)
        if late := old.late_labels:
            result.late_labels = Entry(late | {"error": rescaled(late.error)})
        if old.sample:
            where = scored.position, scored.seconds, scored.recording
            shown = Plotted.among(whole.labels, *where, *self._outputs)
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
        source, truth, _ = self._outliers
        for name, labels in zip(
            self._task.output_names, self._task.as_outputs(truth).T, strict=False
        ):
            if (found := ~np.isnan(labels)).any():
                yield f"Of all rows, {outlier_note(name, source[found], labels[found])}"
        for name in dict.fromkeys(column for column, *_ in self.sums.spikes):
            each = [spikes for column, *spikes in self.sums.spikes if column == name]
            rows, readings = map(np.concatenate, zip(*each, strict=True))
            yield (
                f"Of all rows, the model clips {counted(len(rows), 'reading')} of {shown(name)}: "
                f"{rows_and_values(rows, readings)}."
            )
        if self._drops_doubtful:
            count = counted(self.sums.totals[1, :, :, 0].sum(axis=0).max(), "row")
            early = ", or a dead time reached back before the recording" * bool(self.trial.delay)
            yield (
                f"Of all rows, {count} {LEFT_OUT}, since a kept input was silent or "
                f"frozen{early}. The first is row {self.sums.first_doubtful}, counting from 0."
            )


def _scaled(counts: np.ndarray, totals: np.ndarray) -> list[list[int]]:
    """Whole numbers in the proportions of each row of `counts`, which add up to its total."""
    ends = np.cumsum(counts, axis=1) * (totals / np.fmax(counts.sum(axis=1), 1))[:, None]
    return np.diff(np.round(ends), axis=1, prepend=0).astype(int).tolist()

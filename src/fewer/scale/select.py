"""A selection on long data: it searches a sample, and then refits and scores on all rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewer.data.durations import to_rows
from fewer.data.preparing import horizons_in_rows
from fewer.diagnostics.diagnose import diagnose
from fewer.errors import counted, sentence
from fewer.export.footprint import Room
from fewer.files.blocks import kind_of_remark
from fewer.scale.all_rows import AllRows
from fewer.scale.batches import pass_over
from fewer.scale.rows import Blocks
from fewer.scale.sampling import Sampler, read_sample, window_length
from fewer.scale.survey import Survey, Windows, survey
from fewer.selection.nested import Progress
from fewer.selection.refit import refit
from fewer.selection.select import Interrupted, checked_model, make_problem, select
from fewer.selection.settings import Settings
from fewer.selection.summary import Outcome
from fewer.workers.parallel import Workers, start_workers

_REACH = 4  # a stretch is this many times as long as a horizon, or a lag that the user expects
_SEARCHING = 0.6  # of the progress bar


def select_long(
    settings: Settings, blocks: Blocks, y: Any, remarks: list[str], progress: Progress | None
) -> Outcome:
    model = checked_model(settings)
    tabular, classes = model.tabular or settings.tabular, bool(settings.labelling())
    step = blocks.timing.step
    reach = max(
        *horizons_in_rows(settings.horizon, step), to_rows(settings.max_lag or 0, step, "--max-lag")
    )
    length = window_length(blocks, tabular, classes)
    with start_workers(settings.n_jobs, settings.scheduler) as workers:
        found = survey(blocks, length, classes, workers)
        kinds = {*map(kind_of_remark, found.remarks)}
        remarks = [old for old in remarks if kind_of_remark(old) not in kinds] + found.remarks
        blocks = replace(blocks, notes=[*blocks.notes, *map(sentence, remarks)])
        stretch = length if tabular else max(length, _REACH * reach)
        sampler = Sampler(found, len(blocks.columns), classes, stretch)
        data = _LongData(settings, blocks, found, y, workers, progress)
        if model.abilities.remembers and not (tabular or classes) and data.remembers_long(sampler):
            sampler = sampler.lengthened()
        try:
            return data.select_recordings(sampler) if settings.pools else data.select(sampler)
        except KeyboardInterrupt:
            if data.latest is None:
                raise
            raise Interrupted(data.latest) from None


@dataclass
class _LongData:
    settings: Settings
    blocks: Blocks
    survey: Survey
    y: Any
    workers: Workers
    progress: Progress | None
    trainings: int = 0
    latest: Outcome | None = None  # for Ctrl-C

    def select(self, sampler: Sampler) -> Outcome:
        """If all rows show something that the sample lacked, it is added, once."""
        tolerance, even = self.settings.tolerance, sampler.even()
        sampled = self._search(chosen := sampler.with_rare(even))
        if len(chosen) == len(self.survey.windows):
            return sampled
        first = self._pass_over(sampled, chosen)
        del sampled  # which frees its memory
        outcome = self.latest = self._refitted(first, chosen)
        surprises = first.surprises(even, tolerance)
        if not len(np.setdiff1d(surprises, chosen)):
            return outcome
        chosen = np.union1d(chosen, sampler.with_their_past(surprises))
        second = self._pass_over(self._search(chosen), chosen)
        # A sample that is rich in hard rows may keep an input that all rows hardly need.
        dearer = second.sampled.selection.price > first.sampled.selection.price
        better = second.loss * (1 + dearer * tolerance / 100) <= first.loss
        knows_more = len(second.with_new_categories) < len(first.with_new_categories)
        return self._refitted(second, chosen) if better or knows_more else outcome

    def select_recordings(self, sampler: Sampler) -> Outcome:
        """A class for each recording has no sums over rows, so the sample's model is the last."""
        self._search(sampler.whole_recordings())
        assert self.latest is not None
        return self.latest

    def remembers_long(self, sampler: Sampler) -> bool:
        """Whether half a stretch would go by before an input's past has filled the model."""
        if len(sampler.even()) == len(self.survey.windows) or not len(long := sampler.few_long()):
            return False
        rows = read_sample(self.blocks, self.survey.windows.take(long), self.workers)
        model = checked_model(self.settings)
        problem, _ = make_problem(self.settings, model, rows, self.y)
        problem = diagnose(problem, model, self.workers, self.settings.max_lag, as_changes=True)
        memory = problem.memory(problem.plan)
        return any(source.delay + 2 * source.slowness > sampler.stretch / 2 for source in memory)

    def _search(self, chosen: np.ndarray) -> Outcome:
        sample = self.survey.windows.take(chosen)
        arranged = read_sample(self.blocks, sample, self.workers)
        try:
            outcome = select(self.settings, arranged, self.y, self._report)
        except Interrupted as interrupted:
            self.latest = self.latest or self._counted(interrupted.outcome, sample, fitted=False)
            raise
        self.latest = self.latest or self._counted(outcome, sample, fitted=False)
        return outcome

    def _pass_over(self, sampled: Outcome, chosen: np.ndarray) -> AllRows:
        candidate, sample = sampled.candidate, self.survey.windows.take(chosen)
        assert candidate is not None
        if any(step.parts is None for step in candidate.steps):  # a search drops its folds' models
            candidate = refit(candidate, checked_model(self.settings), self.workers)
        sampled = sampled._replace(candidate=candidate)
        return pass_over(sampled, self.blocks, self.survey, sample, self.workers, self._advance)

    def _refitted(self, found: AllRows, chosen: np.ndarray) -> Outcome:
        room = Room.of(vars(self.settings))
        outcome = found.outcome(room)
        fits = not room.limited or room.holds(outcome.predictor)  # new numbers may take more bytes
        sample = self.survey.windows.take(chosen)
        return self._counted(outcome if fits else found.sampled, sample, fitted=fits)

    def _counted(self, outcome: Outcome, sample: Windows, fitted: bool) -> Outcome:
        """With the counts of all the data, and a note on the sample."""
        found, result = self.survey, outcome.selection
        notes = [_note(sample, found, fitted)] * (len(sample) < len(found.windows)) + result.notes
        result = replace(result, rows=found.rows, recordings=found.recordings, notes=notes)
        return Outcome(result, outcome.predictor)

    def _report(self, share: float, trainings: int) -> None:
        self.trainings = trainings
        if self.progress:
            self.progress(_SEARCHING * share, trainings)

    def _advance(self, share: float) -> None:
        if self.progress:
            self.progress(_SEARCHING + (1 - _SEARCHING) * share, self.trainings)


def _note(sample: Windows, found: Survey, fitted: bool) -> str:
    apart = np.diff(sample.position) > sample.rows[:-1]
    stretches = 1 + int(np.sum(apart | (sample.age[1:] == 0)))
    searched = (
        f"The search used a sample: {sample.rows.sum():,} of {counted(found.rows, 'row')}, in "
        f"{stretches:,} stretch{'es' * (stretches > 1)}."
    )
    if not fitted:
        return f"{searched} The model and its errors are from that sample too."
    return (
        f"{searched} The model was then fitted on all rows, and its error measured on them. What "
        "is said of other subsets and of single inputs is from the sample."
    )

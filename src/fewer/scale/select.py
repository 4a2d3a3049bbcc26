"""The way into every selection. It samples where the data is long."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from fewer.data.durations import to_rows
from fewer.data.preparing import read_targets
from fewer.errors import counted, sentence
from fewer.export.footprint import Room
from fewer.files.parting import kind_of_remark
from fewer.files.table import Table
from fewer.scale import sampling
from fewer.scale.archive import Archive
from fewer.scale.confirming import Confirmation
from fewer.scale.rows import Blocks, in_memory
from fewer.scale.sampling import GROWTH, Sampler, read_sample, window_length
from fewer.scale.survey import Survey, Windows, survey
from fewer.scale.trying import confirm
from fewer.selection.job import Outcome, Progress
from fewer.selection.result import Result
from fewer.selection.select import Interrupted, arranged_for, checked_model, memory_in, select_on
from fewer.selection.settings import Settings
from fewer.workers.parallel import Workers, start_workers

_REACH = 4  # a stretch is this many times as long as a horizon, or a lag that the user expects
_SEARCHING = 0.6  # of the progress bar


def select(
    settings: Settings, X: Any, y: Any, groups: Any = None, progress: Progress | None = None
) -> Outcome:
    """On data in memory."""
    arranged = arranged_for(settings, X, y, groups)
    long = len(arranged.clock.starts) > GROWTH * sampling.SAMPLE_ROWS
    if not (long and _may_sample(settings) and checked_model(settings).abilities.fits_from_sums):
        return select_on(settings, arranged, y, groups, progress)
    blocks = in_memory(arranged, read_targets(arranged))
    return _select_in_blocks(settings, blocks, y, [], progress)


def select_in(settings: Settings, files: Table | Archive, progress: Progress | None) -> Outcome:
    """On what `open_files` gave."""
    if isinstance(files, Archive) and _may_sample(settings):
        return _select_in_blocks(settings, files.blocks, files.y, files.remarks, progress)
    table = files.whole() if isinstance(files, Archive) else files
    return select(settings, table.X, table.y.squeeze(axis=1), table.groups, progress)


def _may_sample(settings: Settings) -> bool:
    """The user's own splits name every row, and a class per recording needs all of it."""
    labelling, own_splits = settings.labelling(), not isinstance(settings.cv, Integral | None)
    return not own_splits and not (labelling and labelling.per_recording)


def _select_in_blocks(
    settings: Settings, blocks: Blocks, y: Any, remarks: list[str], progress: Progress | None
) -> Outcome:
    model = checked_model(settings)
    tabular, classes = model.tabular or settings.tabular, settings.labelling()
    spans = (settings.horizon, "--horizon"), (settings.max_lag or 0, "--max-lag")
    reach = max(to_rows(span, blocks.timing.step, option) for span, option in spans)
    length = window_length(blocks, tabular, bool(classes))
    with start_workers(settings.n_jobs, settings.scheduler) as workers:
        found = survey(blocks, length, bool(classes), workers)
        kinds = {*map(kind_of_remark, found.remarks)}
        remarks = [own for own in remarks if kind_of_remark(own) not in kinds] + found.remarks
        blocks = replace(blocks, notes=[*blocks.notes, *map(sentence, remarks)])
        stretch = length if tabular else max(length, _REACH * reach)
        sampler = Sampler(found, len(blocks.columns), bool(classes), stretch)
        rounds = _Rounds(settings, blocks, found, y, workers, progress)
        try:
            return rounds.run(sampler, model.abilities.remembers and not (tabular or classes))
        except KeyboardInterrupt:
            if rounds.latest is None:
                raise
            rounds.latest.selection.finished = False
            raise Interrupted(rounds.latest) from None


class _Rounds:
    """A search on a sample, and again on a better one where the first falls short."""

    def __init__(
        self,
        settings: Settings,
        blocks: Blocks,
        found: Survey,
        y: Any,
        workers: Workers,
        progress: Progress | None,
    ) -> None:
        self._settings, self._blocks, self._survey, self._y = settings, blocks, found, y
        self._workers, self._progress, self._trainings = workers, progress, 0
        self.latest: Outcome | None = None  # for Ctrl-C

    def run(self, sampler: Sampler, remembers: bool) -> Outcome:
        windows, tolerance = self._survey.windows, self._settings.tolerance
        if remembers and len(sampler.even()) < len(windows) and self._remembers_long(sampler):
            sampler = sampler.lengthened()
        even = sampler.even()
        sampled = self._search(chosen := sampler.with_rare(even))
        if _wavers(sampled.selection) and len(more := sampler.grown().even()) > len(even):
            del sampled  # which frees its memory
            sampled = self._search(chosen := sampler.with_rare(even := more))
        if len(chosen) == len(windows):
            return sampled
        first = self._confirm(sampled, chosen)
        del sampled
        outcome = self.latest = self._fitted(first, chosen)
        surprises = first.surprises(even, tolerance)
        if not len(np.setdiff1d(surprises, chosen)):
            return outcome
        chosen = np.union1d(chosen, sampler.with_their_past(surprises))
        second = self._confirm(self._search(chosen), chosen)
        # A sample that is rich in hard rows may keep an input that all rows hardly need.
        dearer = second.sampled.selection.price > first.sampled.selection.price
        better = second.loss * (1 + dearer * tolerance / 100) <= first.loss
        knows_more = len(second.with_new_categories) < len(first.with_new_categories)
        return self._fitted(second, chosen) if better or knows_more else outcome

    def _remembers_long(self, sampler: Sampler) -> bool:
        """Whether half a stretch would go by before an input's past has filled the model."""
        if not len(long := sampler.few_long()):
            return False
        rows = read_sample(self._blocks, self._survey.windows.take(long), self._workers)
        memory = memory_in(self._settings, rows, self._y)
        return any(source.delay + 2 * source.slowness > sampler.stretch / 2 for source in memory)

    def _search(self, chosen: np.ndarray) -> Outcome:
        sample = self._survey.windows.take(chosen)
        arranged = read_sample(self._blocks, sample, self._workers)
        try:
            outcome = select_on(self._settings, arranged, self._y, None, self._report)
        except Interrupted as interrupted:
            self.latest = self.latest or self._counted(interrupted.outcome, sample, fitted=False)
            raise
        self.latest = self.latest or self._counted(outcome, sample, fitted=False)
        return outcome

    def _confirm(self, sampled: Outcome, chosen: np.ndarray) -> Confirmation:
        sample = self._survey.windows.take(chosen)
        return confirm(sampled, self._blocks, self._survey, sample, self._workers, self._advance)

    def _fitted(self, found: Confirmation, chosen: np.ndarray) -> Outcome:
        room = Room.of(vars(self._settings))
        outcome = found.outcome(room)
        fits = not room.limited or room.holds(outcome.predictor)  # new numbers may take more bytes
        sample = self._survey.windows.take(chosen)
        return self._counted(outcome if fits else found.sampled, sample, fitted=fits)

    def _counted(self, outcome: Outcome, sample: Windows, fitted: bool) -> Outcome:
        """With the counts of all the data, and a note on the sample."""
        found, result = self._survey, outcome.selection
        notes = [_note(sample, found, fitted)] * (len(sample) < len(found.windows)) + result.notes
        result = replace(result, rows=found.rows, recordings=found.recordings, notes=notes)
        return Outcome(result, outcome.predictor)

    def _report(self, share: float, trainings: int) -> None:
        self._trainings = trainings
        if self._progress:
            self._progress(_SEARCHING * share, trainings)

    def _advance(self, share: float) -> None:
        if self._progress:
            self._progress(_SEARCHING + (1 - _SEARCHING) * share, self._trainings)


def _wavers(result: Result) -> bool:
    """Whether more rows may change the answer: half the outer folds disagree about an input that
    has no stand-in, or nothing was found at all."""
    settled = ("required", "replaceable", "redundant")
    return not result.beats_mean or any(
        abs(share - (name in result.kept)) >= 0.5 and result.verdicts[name].verdict not in settled
        for name, share in (result.stability or {}).items()
    )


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

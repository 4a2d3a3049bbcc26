"""Which windows a search gets: stretches that are spread evenly, and those with something rare."""

from dataclasses import dataclass, replace

import numpy as np

from fewer.data.arrange import Arranged
from fewer.data.channels import MOST_CATEGORIES
from fewer.data.clock import Clock
from fewer.data.counters import on_set_aside
from fewer.data.numbers import OVERSHOOT
from fewer.errors import sentence
from fewer.scale.rows import Blocks
from fewer.scale.survey import Survey, Windows
from fewer.workers.parallel import Workers

# An error from this many rows is known within a percent or so, which is half the usual tolerance.
SAMPLE_ROWS = 49_152
GROWTH = 4  # data with at most this many times the rows of a sample is searched whole
WINDOW = 4096  # rows: twice the longest dead time that is looked for
_MOST_CELLS = 2**24  # a search holds a few copies, of 134 MB each
_FEWEST_LABELS = 5000
_FEWEST_STRETCHES = 8  # two for each fold
_RARE_WINDOWS = 8  # that are added for each rare class, or for all far-out labels together
_GOLDEN = (5**0.5 - 1) / 2


def window_length(blocks: Blocks, tabular: bool, classes: bool) -> int:
    """Where no long memory is looked for, more and shorter stretches cover the data better."""
    if tabular:  # with at most 2**17 windows, a survey stays small
        return max(WINDOW // 64, sum(block.rows for block in blocks.each) >> 17)
    return WINDOW // 4 if classes else WINDOW


@dataclass(frozen=True, eq=False)
class Sampler:
    survey: Survey
    columns: int
    classes: bool
    stretch: int  # the fewest rows in a run, where the recording has them

    @property
    def most_rows(self) -> int:
        return _MOST_CELLS // (self.columns + len(self.survey.names))

    def lengthened(self) -> "Sampler":
        return replace(self, stretch=max(self.stretch, GROWTH * WINDOW))

    def few_long(self) -> np.ndarray:
        """Stretches in which the slowest response shows. None if the usual ones are as long."""
        usual = spread_over(self.even(), GROWTH)
        longer = self.lengthened().with_their_past(usual)
        rows = self.survey.windows.rows[longer].sum()
        gains = len(longer) > len(self.with_their_past(usual)) and rows <= self.most_rows
        return longer if gains else longer[:0]

    def even(self) -> np.ndarray:
        """All windows, or stretches that lie equally many labels apart."""
        windows, labels = self.survey.windows, self.survey.labels
        labels = labels.sum(axis=1, keepdims=True) if self.classes else labels
        totals = np.maximum(labels.sum(axis=0), 1)
        shares = (labels / totals).sum(axis=1) + 1e-300
        size = np.average(windows.rows, weights=shares)
        # Rows without labels teach little, so where labels are rare it takes more of them.
        density = (shares @ labels / (shares @ windows.rows)).min() + 1e-300
        wanted = max(SAMPLE_ROWS, _FEWEST_LABELS / density)
        rows = min(max(wanted, _FEWEST_STRETCHES * self.stretch), self.most_rows)
        if self.survey.rows <= min(max(2 * rows, GROWTH * SAMPLE_ROWS), self.most_rows):
            return np.arange(len(windows))
        span = max(min(round(self.stretch / size), int(rows / size / _FEWEST_STRETCHES)), 1)
        span = min(span, int(np.median(np.bincount(windows.recording)[windows.recording])))
        count = max(round(rows / size / span), _FEWEST_STRETCHES)
        # Equal distances could meet the same hour of every day. These offsets follow no cycle.
        at = (np.arange(count) + (np.arange(count) * _GOLDEN + 0.5) % 1) / count
        firsts = np.searchsorted(np.cumsum(shares), at * shares.sum())
        return self.around(firsts, span)

    def whole_recordings(self) -> np.ndarray:
        """As many as memory allows, evenly from each class, and several of a rare one."""
        recording, share = self.survey.windows.recording, self.most_rows / self.survey.rows
        holders = [np.unique(recording[own > 0]) for own in self.survey.labels.T]
        some = [spread_over(own, max(int(share * len(own)), _RARE_WINDOWS)) for own in holders]
        return np.flatnonzero(np.isin(recording, np.concatenate(some)) | (share >= 1))

    def around(self, which: np.ndarray, span: int) -> np.ndarray:
        """For each of these windows, `span` of its recording that end with it, or begin there."""
        recording = self.survey.windows.recording
        first = np.maximum(which - span + 1, np.searchsorted(recording, recording[which]))
        last = np.searchsorted(recording, recording[which], "right") - 1
        return np.unique(np.minimum(first[:, None] + np.arange(span), last[:, None]))

    def with_rare(self, even: np.ndarray) -> np.ndarray:
        return np.union1d(even, self.with_their_past(self._rare(even)))

    def _rare(self, even: np.ndarray) -> np.ndarray:
        """Windows with the classes that `even` has few of, or with labels far outside its range."""
        if self.classes:
            holders = [np.flatnonzero(own) for own in self.survey.labels.T]
            room = self.most_rows // 2 // int(self.survey.windows.rows.mean()) // len(holders)
            count = int(np.clip(room, 1, _RARE_WINDOWS))
            few = [own for own in holders if np.isin(own, even).sum() < count]
            return np.concatenate([even[:0], *(spread_over(own, count) for own in few)])
        lows, highs = self.survey.ends.transpose(1, 0, 2)
        low, high = np.fmin.reduce(lows[even]), np.fmax.reduce(highs[even])
        beyond = np.fmax(low - lows, highs - high) / np.fmax(high - low, 1e-150)
        furthest = np.nan_to_num(np.fmax.reduce(beyond, axis=1))
        far = np.flatnonzero(furthest > OVERSHOOT)  # where a prediction would be clipped
        return np.r_[spread_over(far, _RARE_WINDOWS - 1), far[np.argsort(furthest[far])[-1:]]]

    def with_their_past(self, which: np.ndarray) -> np.ndarray:
        return self.around(which, max(round(self.stretch / WINDOW), 1))


def spread_over(values: np.ndarray, count: int) -> np.ndarray:
    count = min(count, len(values))
    return values[(2 * np.arange(count) + 1) * len(values) // max(2 * count, 1)]


def read_sample(blocks: Blocks, windows: Windows, workers: Workers) -> Arranged:
    """Each stretch is a recording to the models, but folds go by the recordings as they were."""
    tasks = [(own, blocks.each[i], blocks.columns) for i, own in windows.by_block().items()]
    rows = windows.joined(workers.map(Windows.read, tasks))
    same = np.diff(np.repeat(windows.recording, windows.rows), prepend=-1) == 0
    none = np.zeros(0, int)
    clock = Clock(rows.source, none, rows.starts, rows.seconds, [], resumes=rows.starts & same)
    # The blocks that settled the columns may not have shown how many texts one has.
    texts = [name for name, own in rows.inputs.labels.items() if len(own) > MOST_CATEGORIES]
    found = {name: "text with many values" for name in texts if name not in blocks.set_aside}
    set_aside, notes = (
        blocks.set_aside | found,
        [*blocks.notes, *map(sentence, on_set_aside(found))],
    )
    return Arranged(rows.inputs, rows.targets, clock, blocks.timing, blocks.flat, set_aside, notes)

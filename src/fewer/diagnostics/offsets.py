"""Takes each machine's offset out of the targets, where no input explains it.

Left in, a few offsets are fitted by whichever inputs have offsets of their own, and they hide the
inputs that matter. Stated errors are still measured against the targets as they were.
"""

from dataclasses import replace

import numpy as np

from fewer.data.dataset import Dataset
from fewer.data.sources import term_bank
from fewer.diagnostics.preliminary import PreliminaryFit
from fewer.models.filters import looks
from fewer.terms import Program
from fewer.training.sums import Features

_TERMS, _MOST_TERMS, _MOST_ROWS = 5, 200, 20_000  # for each source, in all, and to fit them on
# A few offsets are easily fitted by luck. So with n recordings, a fit explains them only if it
# leaves less than (n / 12)**2 of their variance out of fold, which unrelated offsets seldom do.
_MANY_RECORDINGS = 12
_DOMINATES = 3.0  # times the variance within recordings: smaller offsets hide no input
_NOTE = "Levels differ between the recordings"


def with_offsets(fit: PreliminaryFit) -> PreliminaryFit:
    if not fit.data.repair or not np.ptp(fit.data.wholes):
        return fit
    data, offsets, notes = fit.data, np.zeros(fit.data.targets.shape), []
    for k, name in enumerate(target.name for target in data.task.targets):
        rows = np.flatnonzero(~np.isnan(fit.residuals[:, k]))
        recordings = np.unique(data.wholes[rows], return_inverse=True)[1]
        residuals, count = fit.residuals[rows, k], recordings[-1] + 1
        if (
            data.task.targets[k].wave
            or count < 2
            or 2 * np.mean(_means(residuals, recordings) ** 2) < np.mean(residuals**2)
        ):
            continue
        left = _left_by_fit_within(fit, rows, recordings, k)
        means = _means(left, recordings)
        noise, luck = np.var(left - means), min(count / _MANY_RECORDINGS, 1) ** 2
        # A fit that leans on unrelated sensors' offsets also takes in their ups and downs.
        spoilt = np.var(residuals - _means(residuals, recordings)) > _DOMINATES * noise
        explained = np.mean(residuals**2) < noise + luck * np.var(means)
        if np.var(means) < _DOMINATES * noise or (explained and (luck == 1 or not spoilt)):
            continue
        found = (means - means.mean()) * data.task.scale[k]
        offsets[:, k] = np.interp(np.arange(len(data)), rows, found)
        notes.append(
            f"{_NOTE}: {name!r} has offsets with an SD of "
            f"{found.std():.3g} that no input explains. Inputs were chosen on what happens within "
            "recordings. The expected error is that on a new machine, with an offset of its own."
        )
    return fit.on(replace(data, offsets=offsets, notes=[*data.notes, *notes])) if notes else fit


def without_offsets(data: Dataset) -> Dataset:
    notes = [note for note in data.notes if not note.startswith(_NOTE)]
    return data if data.offsets is None else replace(data, offsets=None, notes=notes)


def _means(values: np.ndarray, recordings: np.ndarray) -> np.ndarray:
    """For each row, the mean over its recording."""
    firsts = np.flatnonzero(np.diff(recordings, prepend=-1))
    sizes = np.diff(firsts, append=len(recordings))
    return np.repeat((np.add.reduceat(values, firsts).T / sizes).T, sizes, axis=0)


def _left_by_fit_within(
    fit: PreliminaryFit, rows: np.ndarray, recordings: np.ndarray, k: int
) -> np.ndarray:
    """Target k less linear terms that are fitted with an intercept for each recording."""
    sources = [*fit.data.sources_of(fit.inputs), *fit.memory]
    terms, _ = term_bank(sources, lambda x: looks(x)[:_TERMS], _MOST_TERMS)
    values, truth = Features(fit.problem, Program(terms)).at(rows), fit.data.scores[rows, k]
    some = slice(None, None, -(-len(rows) // _MOST_ROWS))
    x, y = (table[some] - _means(table[some], recordings[some]) for table in (values, truth))
    spread = np.maximum(values.std(axis=0), 1e-30)
    return truth - values @ (np.linalg.lstsq(x / spread, y, rcond=1e-4)[0] / spread)

"""Finds the value that a sensor reads while it is dead, such as 0, and makes it no reading.

A pump that is off reads 0 too. So both readings of the data are tried, and held-out rows decide:
the value is dead if the targets go on as usual on its rows, and are better predicted without it.
"""

from dataclasses import replace

import numpy as np

from fewer.data.channels import fill, seen_on
from fewer.data.dataset import Dataset
from fewer.data.labels import main_directions
from fewer.data.metrics import labelled_mean
from fewer.data.outliers import in_runs
from fewer.diagnostics.preliminary import CURVED, PreliminaryFit
from fewer.errors import counted, shown
from fewer.significance.sign_flips import block_sums, significant

_FEWEST = 5  # rows with the value, and other values; with fewer it is a spike, or a switch
_JUMP = 2.0  # times the RMS step: a level that the readings glide into is their own
_APART = 0.5  # SDs; the limit of a sensor's range has other readings close by
_GAIN = 0.95  # of the error; a smaller gain isn't worth overruling a sensor for
_TELLING = 0.02  # of the squared error: a smaller shift costs 1% of the RMSE to ignore
_STEADY = 0.85  # of the squared error on its rows: a shift that leaves so little hides no motion
_WARY = 10  # at the usual level, one dead sensor in twenty would pass for a state
_LAGS = 256  # rows by which a shift may come later

Suspects = dict[int, float]  # a value for each of some channels


def without_dead_values(fit: PreliminaryFit) -> PreliminaryFit:
    data = fit.data
    if not data.repair or data.task.pools:
        return fit
    # Sensors that fail on the same rows are judged together, or each would cover for the others.
    groups: dict[bytes, Suspects] = {}
    for i in data.channels_of(fit.inputs - data.past_inputs):
        if (value := _suspect(data, i)) is not None:
            groups.setdefault(np.packbits(_reads(data, i, value)).tobytes(), {})[i] = value
    undecided, tests = [], len(groups)
    for suspects in groups.values():
        blanked = _blanked(fit.data, suspects)
        i, value = next(iter(suspects.items()))
        rows = _reads(data, i, value)
        means = fit.on(_with_means(blanked, [*suspects], rows))
        if _marks_a_state(means.residuals, rows):
            continue
        if _is_better(means, fit, tests):
            fit = fit.on(blanked)
        elif not _is_better(fit, means, tests) and _lies_apart(value, blanked.values[:, i]):
            undecided.append(suspects)

    def curves_gain(suspects: Suspects) -> bool:
        return _is_better(fit.on(_blanked(fit.data, suspects)).of(CURVED), fit.of(CURVED), tests)

    # A linear fit is blind to some inputs. One with curves is slow, so it first tries all at once.
    if undecided and curves_gain({i: v for suspects in undecided for i, v in suspects.items()}):
        for suspects in undecided:
            if len(undecided) == 1 or curves_gain(suspects):
                fit = fit.on(_blanked(fit.data, suspects))
    return fit


def _suspect(data: Dataset, i: int) -> float | None:
    """A value that the readings jump to: zero, or an end that lies apart from all the others."""
    channel, readings = data.channels[i], data.values[~data.gaps(i), i]
    for value in dict.fromkeys([0.0, channel.low, channel.high]):
        at = readings == value
        if at.sum() < _FEWEST or channel.column in data.dead_values or channel.wave:
            continue
        others, steps = readings[~at], np.abs(np.diff(readings))
        if len(np.unique(others)) < _FEWEST:
            return None
        moves = steps[~at[1:] & ~at[:-1] & (steps > 0)]
        jumps = np.median(steps[at[1:] != at[:-1]]) ** 2 * len(moves) >= _JUMP**2 * (moves @ moves)
        if jumps and (value == 0 or _lies_apart(value, others)):
            return value
    return None


def _lies_apart(value: float, others: np.ndarray) -> bool:
    return bool(np.abs(others - value).min() > _APART * others.std())


def _reads(data: Dataset, i: int, value: float) -> np.ndarray:
    return np.asarray((data.values[:, i] == value) & ~data.gaps(i))


def _blanked(data: Dataset, suspects: Suspects) -> Dataset:
    """As if the suspect values had been gaps."""
    values, channels, notes = data.values.copy(), list(data.channels), list(data.notes)
    missing = np.zeros(values.shape, bool) if data.missing is None else data.missing.copy()
    dead_values, outages = dict(data.dead_values), dict(data.outages)
    for i, value in suspects.items():
        column, rows = channels[i].column, _reads(data, i, value)
        missing[:, i] |= rows
        raw = np.where(missing[:, i], np.nan, values[:, i])[:, None]
        [channels[i]], _ = seen_on([channels[i]], raw, ~missing[:, i])
        values[:, [i]] = fill(raw, [channels[i]], None if data.tabular else data.starts)
        dead_values[column], outages[column] = value, rows
        notes.append(
            f"{shown(column)} read {value:g} on {counted(rows.sum(), 'row')} while the target went "
            f"on as usual, so the model takes that value for no reading: "
            f"{in_runs(data.callers_rows(rows))}."
        )
    changed = replace(data, values=values, channels=channels, missing=missing, notes=notes)
    return replace(changed, dead_values=dead_values, outages=outages)


def _with_means(blanked: Dataset, which: list[int], rows: np.ndarray) -> Dataset:
    """In place of the dead values. Unlike held readings, they add no motion to the errors."""
    values = blanked.values.copy()
    values[np.ix_(rows, np.array(which))] = [blanked.channels[i].mean for i in which]
    return replace(blanked, values=values)


def _is_better(fit: PreliminaryFit, other: PreliminaryFit, tests: int) -> bool:
    """For some target. Errors count by their size, so that the few worst rows don't decide."""
    ours, theirs = np.abs(fit.residuals), np.abs(other.residuals)
    gains = block_sums(np.nan_to_num(theirs - ours)[fit.data.labelled])
    worthwhile = labelled_mean(ours) < _GAIN * labelled_mean(theirs)
    return bool((worthwhile & significant([gains], comparisons=tests)).any())


def _marks_a_state(residuals: np.ndarray, rows: np.ndarray) -> bool:
    """Whether the targets shift on these rows or after them, as they do when a pump is off.

    A lost input shifts them too, but wanders meanwhile, and in another direction each time.
    """
    edges = np.flatnonzero(np.diff(rows, prepend=False, append=False))
    later = np.minimum(edges[:, None] + np.arange(_LAGS), len(rows))

    def by_run(values: np.ndarray) -> np.ndarray:
        totals = np.r_[0, np.nancumsum(values)]
        return block_sums(totals[later[1::2]] - totals[later[::2]])

    for column in main_directions(residuals).T:
        centred = column - np.nanmean(column)
        sums, squares, counts = map(by_run, (centred, centred**2, ~np.isnan(column)))
        shifts = sums.sum(axis=0) ** 2 / np.maximum(counts.sum(axis=0), 1)  # squared, and summed
        lag = int(shifts.argmax())
        steady = shifts[lag] > _STEADY * squares[:, lag].sum()
        recurs = significant([sums[:, None]], two_sided=True, comparisons=_WARY)[0]
        if (steady or recurs) and shifts[lag] > _TELLING * np.nansum(centred**2):
            return True
    return False

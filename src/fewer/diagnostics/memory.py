"""Finds dead times and slow responses, beyond the 30 rows or so that every model remembers.

Long memory also fits drift. So a lag or a filter must show in the whitened residuals by more than
luck, and must then lower the validation error.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from fewer.data.dataset import Dataset
from fewer.data.folds import Plan
from fewer.data.labels import main_directions
from fewer.data.metrics import labelled_mean
from fewer.data.sources import BRIEF, Source
from fewer.diagnostics.preliminary import PreliminaryFit
from fewer.significance.sign_flips import critical_score
from fewer.terms import Program, Term

_LONGEST, _SHARE = 2000, 0.1  # rows, and of the rows: a longer lag leaves too few to test it on
_SHORTEST = 3  # the linear filters have every lag below this
_SLOWNESS = (64, 128, 256, 512, 1024, 2048)
_SHORT, _BLOCK = (1, 16, 32), 16  # the averages that a slow one must add to, and rows in a block
# What is left of the squared validation error, at most. A slow filter is held to more, since it
# has few independent values, and one lucky swing can improve a whole fold.
_DELAY_LEAVES, _SLOW_LEAVES = 0.96, 0.8
# Of the squared changes: in smooth series, any further lag lowers them a little.
_CHANGES_LEFT = 0.6
_EXACT = 1e-6  # of the variance: a fit that leaves less needs no further memory
_MOST_FOUND, _TRIED = 12, 2  # sources in all, and candidates of each kind in a round
_MOST_ROWS, _MOST_SIGNALS = 2**16, 3  # that are searched: more would only take time
_UNKNOWABLE = 3.0  # times the other rows' squared error
Proposal = tuple[float, list[Source]]  # with how well it matches the residuals


def usual_reach(data: Dataset) -> int:
    return min(int(_SHARE * len(data)), _LONGEST)


def find_memory(
    fit: PreliminaryFit, plan: Plan, reach: int, channels: Collection[int] | None = None
) -> tuple[Source, ...]:
    """The delayed and slow sources that the plan's own rows show, one after another."""
    data = fit.data
    sources = [s for s in data.sources_of(data.everything) if s.remembered]
    sources = [s for s in sources if channels is None or s.position in channels]
    if not sources or reach < _SHORTEST:
        return ()
    residuals = fit.residuals if plan == fit.problem.plan else fit.residuals_in(plan)
    first = int(np.argmin(np.isnan(residuals).all(axis=1)))
    rows = np.arange(first, min(first + _MOST_ROWS, len(data)))
    values = data.standardised([source.position for source in sources], rows)
    allowed = [slowness for slowness in _SLOWNESS if slowness < 1.5 * reach]
    starts, drives = data.starts[rows] | (rows == first), list(sources)
    filtered = _filtered(sources, values, starts, allowed)
    for _ in range(_MOST_FOUND):
        signals = main_directions(residuals[rows], _MOST_SIGNALS)
        # Slow filters go first: without the one that is needed, any lag helps a little.
        found = _slow(drives, filtered, signals, allowed), _delays(sources, values, signals, reach)
        best = [sorted(kind, key=lambda proposal: -proposal[0])[:_TRIED] for kind in found]
        known = {(s.position, s.delay, s.slowness) for s in fit.memory}
        for _, offered in chain(*best):
            if new := [s for s in offered if (s.position, s.delay, s.slowness) not in known]:
                trial = fit.remembering([*fit.memory, *new])
                if _helps(residuals, after := trial.residuals_in(plan), bool(new[0].slowness)):
                    fit, residuals = trial, after
                    break
        else:
            break
        if not new[0].slowness:  # a slow response may follow a dead time
            readings = values[:, [source.position == new[0].position for source in sources]]
            drives, more = drives + new, _filtered(new, readings, starts, allowed)
            filtered = np.concatenate([filtered, more], axis=1)
    return tuple(sorted(fit.memory, key=lambda s: (s.position, s.slowness, s.delay)))


def _helps(before: np.ndarray, after: np.ndarray, slow: bool) -> bool:
    """For some target. Under heavy drift, a delay's gain only shows in the residuals' changes."""

    def left(old: np.ndarray, new: np.ndarray) -> float:
        return float((new @ new + _EXACT * len(new) + 1e-300) / (old @ old + 1e-300))

    for old, new in zip(before.T, after.T, strict=True):
        old, new = old[~np.isnan(old)], new[~np.isnan(old)]
        if left(old, new) < (_SLOW_LEAVES if slow else _DELAY_LEAVES):
            return True
        if not slow and left(np.diff(old), np.diff(new)) < _CHANGES_LEFT:
            return True
    return False


def _delays(
    sources: list[Source], values: np.ndarray, signals: np.ndarray, reach: int
) -> Iterator[Proposal]:
    """Each source's best lag, by its cross-correlation with the whitened residuals."""
    reach = min(reach, len(values) - 1)
    size = -(-(len(values) + reach) // 2 ** (step := max(reach.bit_length(), 8))) * 2**step
    spectra = np.fft.rfft(np.ascontiguousarray(values.T, np.float32), size).conj()
    for signal in signals.T if reach >= _SHORTEST else []:
        whitened = np.fft.rfft(_whitened_twice(signal).astype(np.float32), size)
        matches = np.fft.irfft(spectra * whitened, size)
        chance = np.sqrt(np.einsum("ij,ij->i", matches, matches) / size) + 1e-30
        scores = np.abs(matches[:, _SHORTEST : reach + 1]) / chance[:, None]
        for k in np.flatnonzero(
            scores.max(axis=1) > critical_score(scores.size * signals.shape[1])
        ):
            yield scores[k].max(), [replace(sources[k], delay=_SHORTEST + int(scores[k].argmax()))]


def _whitened_twice(signal: np.ndarray) -> np.ndarray:
    """Forwards and then backwards, which correlates as if both series had the same filter.

    That is the test of generalised least squares, and it takes out drift. Gaps become zeros.
    """
    known, twice = ~np.isnan(signal), np.zeros(len(signal))
    if known.sum() > 2 * BRIEF:
        centred = signal[known] - signal[known].mean()
        past = np.column_stack([centred[1:-1], centred[:-2]])
        taps = np.r_[1, -np.linalg.lstsq(past.T @ past, past.T @ centred[2:])[0]]
        twice[known] = np.convolve(np.convolve(centred, taps, "valid"), taps[::-1])
    return twice


def _filtered(
    sources: list[Source], values: np.ndarray, starts: np.ndarray, allowed: list[int]
) -> np.ndarray:
    """By block of rows and source: the means of its short averages, and then of its slow ones."""
    count = len(values) // _BLOCK
    means, programs = np.empty((count, len(sources), len(_SHORT) + len(allowed))), {}
    for delay in {source.delay for source in sources}:
        x = Term.of("x").lag(delay)
        programs[delay] = Program([*map(x.smooth, _SHORT), *(x.smooth_from(n, 0) for n in allowed)])
    for k, column in enumerate(values[: count * _BLOCK].T):
        program = programs[sources[k].delay]
        terms = program.run(column[:, None], starts[: len(column)]).T
        means[:, k] = (terms.reshape(program.width, count, _BLOCK) @ np.full(_BLOCK, 1 / _BLOCK)).T
    return means


def _slow(
    sources: list[Source], filtered: np.ndarray, signals: np.ndarray, allowed: list[int]
) -> Iterator[Proposal]:
    """Each source's best slow filter, with its two neighbours, which between them fit any other."""
    scores, fits = np.zeros((2, len(allowed), len(sources)))
    for i, slowness in enumerate(allowed):
        averages = filtered[:, :, [*range(len(_SHORT)), len(_SHORT) + i]]
        terms, means = (
            _in_blocks(averages, slowness // 4 // _BLOCK),
            _in_blocks(signals, slowness // 4),
        )
        known = ~np.isnan(means).all(axis=1)
        terms, means = terms[known], np.nan_to_num(means[known])
        if (free := len(means) - len(_SHORT) - 2) >= BRIEF:
            fits[i] = _partial(terms, means)
            scores[i] = _partial(np.diff(terms, axis=0), np.diff(means, axis=0)) * np.sqrt(free)
    shares = filtered[:, :, len(_SHORT) :].std(axis=0) if len(filtered) else fits.T
    critical = critical_score(max(scores.size, 1) * signals.shape[1])
    for k in np.flatnonzero(scores.max(axis=0, initial=0) > critical):
        best = int(fits[:, k].argmax())
        offered = [
            # Rounded, so that folds which agree on the filters share their preparation.
            replace(sources[k], slowness=allowed[i], share=round(shares[k, i], 2), remembered=False)
            for i in range(max(best - 1, 0), min(best + 2, len(allowed)))
            if shares[k, i] > 0.005
        ]
        yield scores[:, k].max(), offered


def _in_blocks(values: np.ndarray, rows: int) -> np.ndarray:
    count = len(values) // rows
    blocks = values[: count * rows].reshape(count, rows, *values.shape[1:])
    return labelled_mean(blocks.swapaxes(0, 1))


def _partial(terms: np.ndarray, signals: np.ndarray) -> np.ndarray:
    """For each source, how well its last term correlates with a signal, given its other terms."""
    basis = np.linalg.qr((terms - terms.mean(axis=0)).swapaxes(0, 1))[0]
    signals = signals - signals.mean(axis=0)
    explained = (basis.swapaxes(1, 2) @ signals) ** 2
    left = (signals**2).sum(axis=0) - explained[:, :-1].sum(axis=1)
    return np.sqrt(explained[:, -1] / np.maximum(left, 1e-30)).max(axis=1).clip(0, 1)


def without_unseen_past(fit: PreliminaryFit) -> PreliminaryFit:
    """Drops the first labels of each recording, where they answer to readings from before it."""
    data, delay = fit.data, max((source.delay for source in fit.memory), default=0)
    if delay < BRIEF or not data.repair:
        return fit
    early, squares = data.ages < delay, labelled_mean(fit.residuals.T**2)
    ours, others = (squares[rows & ~np.isnan(squares)] for rows in (early, ~early))
    if not 0 < len(ours) < len(others) or ours.mean() < _UNKNOWABLE * others.mean():
        return fit
    note = (
        f"The first {delay:,} rows of a recording depend on readings from before it. They were "
        "left out of the fit and the errors, and predictions on them are rough."
    )
    return fit.on(data.relabelled(np.where(early[:, None], np.nan, data.targets), note))

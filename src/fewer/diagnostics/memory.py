"""Finds each input's response, and offers it to the models where out-of-fold error bears it out.

Responses are identified on whitened labels, which shows them through any drift. But on real data,
what they miss is no independent noise. So the error on the plain labels has the last word.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewer.data.dataset import Dataset, Subset
from fewer.data.durations import Span, to_rows
from fewer.data.folds import Plan
from fewer.data.labels import main_directions
from fewer.data.metrics import labelled_mean
from fewer.data.responses import Response
from fewer.data.sources import BRIEF, Source
from fewer.diagnostics.preliminary import PreliminaryFit
from fewer.diagnostics.responses.identify import LEAVES, identify
from fewer.diagnostics.responses.offering import SHORTEST, as_sources
from fewer.diagnostics.responses.record import Record
from fewer.training.problem import Memories, Problem

_LONGEST, _SHARE = 2000, 0.1  # rows, and of the rows: a longer lag leaves too few to test it on
# Of the squared changes: in smooth series, any further lag lowers them a little.
_CHANGES_LEFT = 0.6
_EXACT = 1e-6  # of the variance: a fit that leaves less needs no further memory
_MOST_SIGNALS = 3  # that are searched: more would only take time
_UNKNOWABLE = 3.0  # times the other rows' squared error


def reach_of(data: Dataset, max_lag: Span | None) -> int:
    """The longest dead time to look for."""
    if max_lag is not None:
        return to_rows(max_lag, data.step, "--max-lag")
    return min(int(_SHARE * len(data)), _LONGEST)


def find_responses(
    problem: Problem, plan: Plan, reach: int, channels: Sequence[int] | None = None
) -> tuple[Response, ...]:
    """Those that the plan's own labels show, to all channels or to some."""
    data = problem.data
    everything = [s.position for s in data.sources_of(data.everything) if s.remembered]
    scores = np.where(problem.folds.mask(plan.cells)[:, None], data.scores, np.nan)
    signals = dict(enumerate(main_directions(scores, _MOST_SIGNALS).T))
    if not data.task.continuous and len(signals) == 2:  # each class's score mirrors the other's
        del signals[0]
    among, channels = len(everything) * len(signals), everything if channels is None else channels
    return tuple(
        replace(response, score=k if scores.shape[1] <= _MOST_SIGNALS else None)
        for k, signal in signals.items()
        if not np.isnan(signal).all()
        for response in identify(Record.of(data, signal), channels, reach, among)
    )


def with_responses(fit: PreliminaryFit, responses: Sequence[Response]) -> PreliminaryFit:
    """The fit that remembers them, if it validates better. Curves alone are left to the models."""
    memory = as_sources(fit.problem, fit.problem.plan, responses)
    if not any(source.delay >= SHORTEST or source.slowness > 1 for source in memory):
        return fit
    inputs = _inputs(fit.data, responses)
    after = fit.remembering(memory, inputs).residuals
    return fit.remembering(memory) if _beats_plain(fit, inputs, after, memory) else fit


def _inputs(data: Dataset, responses: Sequence[Response]) -> Subset:
    return data.inputs_of(data.channels[response.position].column for response in responses)


def _beats_plain(
    fit: PreliminaryFit, inputs: Subset, residuals: np.ndarray, memory: Sequence[Source]
) -> bool:
    """Whether a fit with responses beats that on the same inputs without, and that on all."""
    rivals = fit.remembering((), inputs), fit.remembering(()) if fit.memory else fit
    return all(
        _helps(fit.problem, rival.residuals, residuals, LEAVES ** len(memory)) for rival in rivals
    )


def memories_of(fit: PreliminaryFit, responses: Sequence[Response], reach: int) -> Memories:
    """The sources of each plan, or none if they don't help on rows that had no say in them.

    Each outer fold identifies its own. It searches only the channels in which all rows show a
    response, since fewer rows would hardly show more.
    """
    if not fit.memory:
        return {}
    problem, channels = fit.problem, sorted({response.position for response in responses})
    found = {plan: find_responses(problem, plan, reach, channels) for plan in problem.plan.outer()}
    # A response that was luck shows in few folds. It would make its input look related to the end.
    votes = Counter(position for own in found.values() for position in {r.position for r in own})
    steady = {position for position, count in votes.items() if 2 * count > len(found)}
    memories = {
        plan: as_sources(problem, plan, [r for r in own if r.position in steady])
        for plan, own in found.items()
    }
    if not (final := tuple(source for source in fit.memory if source.position in steady)):
        return {}
    inputs, held_out = _inputs(fit.data, responses), np.full(fit.data.scores.shape, np.nan)
    for plan, memory in memories.items():
        rows = problem.rows(plan.held_out)
        held_out[rows] = fit.remembering(memory, inputs).residuals_in(plan)[rows]
    return memories | {problem.plan: final} if _beats_plain(fit, inputs, held_out, final) else {}


def _helps(problem: Problem, before: np.ndarray, after: np.ndarray, leaves: float) -> bool:
    """For some target, with the folds counting alike.

    Under heavy drift, a gain only shows in the residuals' changes.
    """

    def left(old: np.ndarray, new: np.ndarray) -> float:
        return float((new @ new + _EXACT * len(new) + 1e-300) / (old @ old + 1e-300))

    folds = problem.fold_of_rows(problem.plan)
    for old, new in zip(before.T, after.T, strict=True):
        known = ~np.isnan(old + new)
        pairs = [(old[own], new[own]) for k in set(folds[known]) for own in [known & (folds == k)]]
        shares = [(left(a, b), left(np.diff(a), np.diff(b))) for a, b in pairs]
        if shares and (np.log(shares).mean(axis=0) < np.log([leaves, _CHANGES_LEFT])).any():
            return True
    return False


def without_unseen_past(fit: PreliminaryFit) -> PreliminaryFit:
    """Drops the first labels of each recording, where they answer to readings from before it."""
    data, delay = fit.data, max((source.delay for source in fit.memory), default=0)
    if delay < BRIEF or not data.repair:
        return fit
    early, squares = data.ages < delay, labelled_mean(fit.residuals.T**2)
    ours, others = (squares[rows & ~np.isnan(squares)] for rows in (early, ~early))
    if not 0 < len(ours) < len(others) or ours.mean() < _UNKNOWABLE * others.mean():
        return fit
    # A start far from rest spoils the first rows too, but can be learnt. The dead time is the cause
    # only if the other rows need it as much. A wrong reading costs twice what no reading does.
    blind = fit.remembering([source for source in fit.memory if source.delay < BRIEF])
    loss = np.nanmean(labelled_mean(blind.residuals.T**2)[~early]) - others.mean()
    if others.mean() + 2 * loss < _UNKNOWABLE * others.mean():
        return fit
    note = (
        f"The first {delay:,} rows of a recording depend on readings from before it. They were "
        "left out of the fit and the errors, and predictions on them are rough."
    )
    return fit.on(data.relabelled(np.where(early[:, None], np.nan, data.targets), note))

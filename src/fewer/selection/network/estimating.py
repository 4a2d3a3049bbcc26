"""Fits the model that estimates a network's dropped sensors, and passes the kept ones through."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewer.data.dataset import Dataset, Subset
from fewer.data.metrics import METRICS
from fewer.data.numbers import Numbers
from fewer.data.target import Target
from fewer.models.neighbours import Neighbours
from fewer.predictor.parts import Parts, TermSum
from fewer.predictor.watch import Watch
from fewer.selection.candidate import Candidate
from fewer.selection.more_rows import for_a_network
from fewer.selection.network.searching import targets_of
from fewer.selection.refit import narrowed
from fewer.selection.result import Entry
from fewer.terms import Program
from fewer.training.blending import NEGLIGIBLE, blend_weights
from fewer.training.model import Fit, Model
from fewer.training.problem import Problem
from fewer.training.trainer import Ensemble, Step, Trainer
from fewer.workers.parallel import Workers

# With more kept channels, each dropped sensor has near neighbours, and a model on all of them
# learns little else.
_MOST_SHARED = 64
# Of more targets, the shared model fits only so many main patterns, to spare the memory.
_MOST_TARGETS, _PATTERNS = 200, 32
_MOST_COMPARED = 20_000  # rows: ample for a handful of weights
_AT_ONCE = 200_000  # labels, of which each member has several copies
_NAMED, _WORTH_NAMING = 3, 0.05  # neighbours, each with this share of the strongest one's variance


class Recipe(NamedTuple):
    shared: Model | None  # is fitted to all dropped sensors at once
    neighbours: bool  # whether each also has a fit of its own in the blend


class Estimated(NamedTuple):
    candidate: Candidate  # scored on the readings as they are, with their gaps
    sources: dict[int, list[str]]  # for each dropped target, the columns that tell it most
    with_fewer_rows: Entry | None = None  # its error is a factor

    @property
    def errors(self) -> np.ndarray:
        """Each target's, in its SDs."""
        task, errors = self.candidate.problem.data.task, self.candidate.estimate.target_errors
        return ([errors.get(n, 0.0) for n in task.output_names] / task.outputs.sd)[task.output_of]

    def keeping(self, more: Subset) -> "Estimated":
        """With further sensors passed through. The others' estimates stay as they are."""
        problem, [step] = self.candidate.problem, self.candidate.steps
        targets = targets_of(problem.data)
        added = [k for i in more for k in targets[i]]
        others = np.diag(~np.isin(np.arange(len(self.errors)), added))
        parts = [(weight, part.mixed(others)) for weight, part in (step.parts or [])[:-1]]
        sources = {k: own for k, own in self.sources.items() if k not in added}
        assert step.scores is not None
        candidate = _with_kept(problem, step.subset | more, parts, step.scores)
        return self._replace(candidate=candidate, sources=sources)


class _Member(NamedTuple):
    fit: Fit
    patterns: np.ndarray  # from its scores to those of the dropped targets


def estimate(
    data: Dataset, filled: Problem, kept: Subset, recipe: Recipe, workers: Workers
) -> Estimated:
    """`filled` has a label for every sensor on every row, and `data` only the real ones."""
    dropped = [k for i, own in enumerate(targets_of(data)) if i not in kept for k in own]
    rows, scored = filled.rows(filled.plan.scored), replace(filled, data=data)
    scores = np.zeros((len(rows), len(data.task.targets)), np.float32 if dropped else float)
    if not dropped:
        return Estimated(_with_kept(scored, kept, [], scores), {})
    problem, memory = narrowed(replace(filled, data=filled.data.for_targets(dropped)), kept)
    problem = replace(problem, data=_as_in_service(problem.data))
    inputs = problem.data.everything
    neighbours = Neighbours.of(problem, problem.sources(inputs, memory))
    channels = range(len(problem.data.channels))
    each = list(neighbours.around(range(len(dropped)), channels, whole=True))
    sources = {
        k: _named(problem.data, neighbours.shares(own))
        for k, own in zip(dropped, each, strict=True)
    }
    same = np.eye(len(dropped))
    members = [_Member(fit, same) for fit in neighbours.fits(each)] if recipe.neighbours else []
    relied_on, with_fewer_rows = len(members), for_a_network(neighbours)
    del neighbours
    if recipe.shared and (len(channels) <= _MOST_SHARED or not members):
        shared, patterns = _main_patterns(problem)
        ensemble = Ensemble(recipe.shared, shared, inputs, workers, memory)
        members += [_Member(fit, patterns) for fit in Trainer(ensemble, shared.plan, inputs).fits()]
    parts, wide = Parts(), np.eye(len(data.task.targets))[dropped]
    for (fit, patterns), weights in zip(
        members, _weights(problem, members, relied_on), strict=True
    ):
        if weights.any():
            shares = patterns * weights @ wide
            parts += [(weight, part.mixed(shares)) for weight, part in fit.parts]
            scores += fit.scores[rows] @ shares
    return Estimated(_with_kept(scored, kept, parts, scores), sources, with_fewer_rows)


def _as_in_service(data: Dataset) -> Dataset:
    """In a long gap, a kept sensor gets its stand-in from the others."""
    if data.missing is None:
        return data
    watch = Watch.learn(data, range(len(data.channels)))
    raw = np.where(data.missing, np.nan, data.values)
    return replace(data, values=watch.read(raw, data.starts | data.tabular)[0])


def _named(data: Dataset, shares: dict[int, float]) -> list[str]:
    ranked = sorted(shares, key=lambda channel: -shares[channel])
    telling = [c for c in ranked if shares[c] >= _WORTH_NAMING * shares[ranked[0]]]
    return list(dict.fromkeys(data.channels[c].column for c in telling))[:_NAMED]


def _main_patterns(problem: Problem) -> tuple[Problem, np.ndarray]:
    data = problem.data
    if (count := len(data.task.targets)) <= _MOST_TARGETS:
        return problem, np.eye(count)
    scores = data.scores[data.labelled]
    variances, directions = np.linalg.eigh(scores.T @ scores / len(scores))
    size, directions = np.sqrt(variances[-_PATTERNS:].mean()), directions[:, -_PATTERNS:]
    targets = tuple(Target(str(k), 0, 1, 1, -np.inf, np.inf) for k in range(_PATTERNS))
    task = Numbers(targets, METRICS["relative"], 0)
    patterns = replace(data, targets=data.scores @ directions / size, task=task)
    return replace(problem, data=patterns), size * directions.T


def _weights(problem: Problem, members: list[_Member], relied_on: int) -> np.ndarray:
    """For each member and target. A member that few targets want doesn't earn its bytes, unless it
    is among the first, which the search has relied on."""
    rows = problem.rows(problem.plan.scored)
    rows = rows[:: 1 + len(rows) // _MOST_COMPARED]
    truth, grams = problem.data.scores[rows], list[np.ndarray]()
    low, high = problem.data.task.score_limits(truth)[:, :, None]
    for some in np.array_split(np.arange(truth.shape[1]), 1 + truth.size // _AT_ONCE):
        scores = np.stack([own.patterns[:, some].T @ own.fit.scores[rows].T for own in members], 1)
        errors = scores.clip(low[some, None], high[some, None]) - truth.T[some, None]
        grams.extend(errors @ errors.transpose(0, 2, 1) / len(rows))
    weights = np.transpose([blend_weights(gram) for gram in grams])
    used = np.union1d(np.arange(relied_on), np.flatnonzero(weights.mean(axis=1) >= NEGLIGIBLE))
    weights[:] = 0
    weights[used] = np.transpose([_mix(gram[np.ix_(used, used)]) for gram in grams])
    return weights


def _mix(gram: np.ndarray) -> np.ndarray:
    """No worse than the best member."""
    weights, alone = blend_weights(gram), np.eye(len(gram))[gram.diagonal().argmin()]
    return min(weights, alone, key=lambda own: own @ gram @ own)


def _with_kept(problem: Problem, kept: Subset, parts: Parts, scores: np.ndarray) -> Candidate:
    """The last part gives each kept sensor's own reading, within the limits of a reading."""
    data = problem.data
    channels = {data.channels[i].key: data.channels[i] for i in data.channels_of(kept)}
    own = {k: channels[key] for k, key in enumerate(data.task.past_keys) if key in channels}
    targets = list(data.task.targets)
    for k, channel in own.items():
        # With this centre and a power of two for its scale, a reading comes back to the last digit.
        scale, (low, high) = 2.0 ** round(np.log2(targets[k].sd)), channel.limits
        targets[k] = replace(
            targets[k], mean=channel.level, scale=scale, low=low, high=high, floored=False
        )
    task, scores = replace(data.task, targets=tuple(targets)), scores.copy()
    program, places = Program([channel.term for channel in own.values()]), list(own)
    weights = np.diag(1 / task.scale)[places]
    through = TermSum(program, weights, -task.centre[places] @ weights)
    rows = problem.rows(problem.plan.scored)
    readings = data.table([data.position[term] for term in program.terms], rows)
    scores[:, places] = (readings - task.centre[places]) / task.scale[places]
    step = Step(kept, 0.0, [*parts, (1.0, through)], scores)
    return Candidate(replace(problem, data=replace(data, task=task)), [problem.plan], [step])

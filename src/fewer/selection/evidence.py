"""The three questions that a selection puts to the test of significance."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from fewer.data.labels import main_directions
from fewer.data.sources import Source
from fewer.selection.candidate import Candidate
from fewer.selection.estimate import Estimate, Scales
from fewer.significance.sign_flips import block_sums, significant
from fewer.significance.time_scales import COARSER, at_each, means_at
from fewer.terms import Program
from fewer.training.problem import Problem
from fewer.training.sums import Features

# Rows in a step. Changes this quick owe nothing to a drift, or to the luck of matching one.
QUICK = 16
# Folds that predict each other share their luck. On unrelated series, their predictions pass a test
# this many times as often as its level says.
FOLDS_AGREE = 3
# Of very many rows and readings, the finest scales are left out. The next still has a quarter of
# the ample steps, in which a correlation of 0.15 shows.
_MOST_CELLS, _AMPLE_STEPS = 2_000_000, 4000


def follow_targets(
    baseline: Estimate, models: Sequence[Estimate], target_sets: np.ndarray, comparisons: int = 1
) -> np.ndarray:
    """Whether each model's predictions move with the targets by more than luck.

    It is only valid on rows that had no say in the choice of inputs. Each column of
    `target_sets` is a test, on the sum over the targets for which it is 1.
    """
    tests = []
    for targets, scales in baseline.scales:
        products = []
        for k in targets:
            missed = baseline.residuals[:, k]
            table = np.column_stack([missed, *(missed - own.residuals[:, k] for own in models)])
            each = zip(scales, means_at(scales, table), strict=True)
            products.append([scale.products(means[:, 0], means[:, 1:]) for scale, means in each])
        by_scale = (np.concatenate(own, axis=2) for own in zip(*products, strict=True))
        tests += [own @ target_sets[targets] for own in by_scale]
    return significant(tests, comparisons=comparisons * FOLDS_AGREE)


def gain_is_real(
    simpler: Candidate,
    richer: Candidate,
    target_sets: np.ndarray | None = None,
    shortest: int = 1,
    comparisons: int = 1,
) -> bool:
    """Whether the richer set's squared errors are lower by more than luck.

    The gains in the outer folds and in validation are pooled. Without `target_sets`, so are those
    of all targets. Steps of fewer rows than `shortest` are left out.
    """
    pairs = [(simpler.within.estimate, richer.within.estimate)]
    if simpler.nested:
        pairs.append((simpler.within.validation, richer.within.validation))
    first = pairs[0][0]
    target_sets = np.ones((len(first.task.targets), 1)) if target_sets is None else target_sets
    tests = []
    for scales in (group.between(shortest, np.inf) for group in first.scales):
        each = (scales.means(own.residuals) for pair in pairs for own in pair)
        for scale, *means in zip(scales.each, *each, strict=True):
            gains = sum(map(scale.gains, means[::2], means[1::2]))
            tests.append((gains @ target_sets[scales.targets])[:, None])
    for k, rows in first.task.events(first.truth).items():
        if (target_sets[k] == target_sets.sum(axis=0)).any():  # there is a test on this class alone
            by_row = sum(a.residuals[rows, k] ** 2 - b.residuals[rows, k] ** 2 for a, b in pairs)
            tests.append(block_sums(np.reshape(by_row, (-1, 1, 1))))
    return bool(tests and significant(tests, comparisons=comparisons)[0])


def related_inputs(
    problem: Problem,
    inputs: Iterable[int],
    model: Estimate,
    longest: float = np.inf,
    comparisons: int = 1,
) -> set[int]:
    """The inputs whose readings move with the model's residuals by more than luck.

    The lags at one time scale reach to the next, so between them they cover every delay. Steps of
    more rows than `longest` are left out.
    """
    data, inputs = problem.data, list(inputs)
    owner = {channel: i for i in inputs for channel in data.inputs[i].channels}
    memory = [source for source in problem.memory(problem.plan) if source.position in owner]
    if not (sources := [*data.sources_of(inputs), *memory]):
        return set()
    sources.sort(key=lambda source: not _is_plain(source))
    columns = [source.position for source in sources if _is_plain(source)]
    terms = [source.base for source in sources[len(columns) :]]
    others = Features(problem, Program(terms)).at(model.rows) if terms else None
    most_steps = max(_MOST_CELLS // len(sources), _AMPLE_STEPS)

    def tests(group: Scales) -> Iterator[np.ndarray]:
        """Each group of targets reads the data once. It keeps its coarsest scale, however long."""
        scales = group.between(1, longest).each
        scales = [scale for scale in scales if len(scale.firsts) <= most_steps] or scales[-1:]
        means = scales[0].means(data.values, model.rows, columns)
        if others is not None:
            means = np.hstack([means, next(means_at(scales, others))])
        signals = means_at(scales, main_directions(model.residuals[:, group.targets]))
        for scale, own, readings in zip(scales, signals, at_each(scales, means), strict=True):
            yield from (scale.products(s, readings, 1 if data.tabular else COARSER) for s in own.T)

    related = significant(chain(*map(tests, model.scales)), two_sided=True, comparisons=comparisons)
    return {owner[source.position] for source, found in zip(sources, related, strict=True) if found}


def _is_plain(source: Source) -> bool:
    return not (source.summary or source.delay)

"""Narrows the catalogue to a pool of terms whose sums fit in memory.

The simplest terms are always in the pool. Of the rest, each cell of rows nominates those that
help it, and a fit may use only what its own training cells nominated. So one set of sums serves
every fold, and no validation row has a say in the terms that predict it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, combinations, islice

import numpy as np

from fewer.data.dataset import Dataset
from fewer.data.sampling import sample_rows
from fewer.data.sources import Source
from fewer.errors import InputError, suggestion
from fewer.linalg.least_squares import LeastSquares
from fewer.linalg.stepwise import forward
from fewer.models.dictionary.catalogue import LOOKS, Signal
from fewer.terms import Program, Term
from fewer.training.problem import Problem, Spread
from fewer.training.term_sums import TermSums
from fewer.workers import stopping

# For a rich pool and for the blend's, whose linear filters and trees have the rest:
_CORE = {True: 640, False: 120}  # terms that need no nomination
_SAMPLE = {True: 2048, False: 1024}  # rows from which a cell nominates
_CURVED = {True: 10, False: 4}  # of the strongest signals, those whose curves are nominated
_FACTORS = 600  # signals whose products are searched
_ROUNDS, _FITTED, _PAIRS = 2, 10, 10


@dataclass(frozen=True, eq=False)
class Pool:
    sums: TermSums
    owners: np.ndarray  # each term's channels, repeated to fill its row
    nominated: np.ndarray  # whether each cell vouches for each term
    curved: np.ndarray  # whether each term is nonlinear
    own: Sequence[Term]  # the user's


def make_pool(
    problem: Problem, sources: list[Source], spread: Spread, rich: bool, own: Sequence[Term] = ()
) -> Pool:
    data, cells = problem.data, problem.plan.cells
    channels = sorted({source.position for source in sources})
    looks = range(len(LOOKS))
    signals = [Signal(s, look, rich) for look in looks for s in sources if s.remembered or not look]
    core = _core(signals, len(sources), _CORE[rich]) + _usable(data, channels, own)
    nominations = spread(_nominate, [(channels, signals, cell, rich) for cell in cells])
    place = {term: i for i, term in enumerate(dict.fromkeys(chain(core, *nominations)))}
    nominated = np.zeros((problem.folds.count, len(place)), bool)
    for cell, terms in zip(cells, nominations, strict=True):
        nominated[cell, [place[term] for term in core + terms]] = True
    terms = list(place)
    most = max(len(term.readings) for term in terms)
    owners = np.array([[data.position[r] for r in (t.readings * most)[:most]] for t in terms])
    sums = TermSums.compute(problem, terms, spread)
    sound = np.isfinite(np.einsum("cii->i", sums.moments)[: len(terms)])
    for term in (t for t, ok in zip(terms, sound, strict=True) if not ok and t in own):
        raise InputError(f"The term {term} is NaN or infinite on some rows.")
    linear = {signal.linear for signal in signals}
    return Pool(sums, owners, nominated & sound, np.array([t not in linear for t in terms]), own)


def _usable(data: Dataset, channels: list[int], own: Sequence[Term]) -> list[Term]:
    for term in own:
        if not isinstance(term, Term):
            raise InputError(f"terms must be fewer.Term objects, not {term!r}.")
        if data.tabular and term.memory:
            raise InputError(f"The term {term} looks at earlier rows, but the data is tabular.")
        for reading in (r for r in term.readings if r not in data.position):
            raise InputError(
                f"The term {term} needs {reading}, which is not an input."
                + suggestion(reading.name, data.columns)
            )
    return [term for term in own if {data.position[r] for r in term.readings} <= {*channels}]


def _core(signals: list[Signal], width: int, room: int) -> list[Term]:
    """Whole tiers of terms, simplest first, for as long as they fit."""
    now = signals[:width]
    terms = [signal.linear for signal in signals[: max(room // width, 1) * width]]
    for tier in (
        (term for signal in now for term in signal.curves()),
        (term for signal in now for term in signal.spreads()),
        (term for a, b in combinations(now, 2) for term in a.products(b)),
    ):
        more = list(islice(tier, room + 1))
        if len(terms) + len(more) <= room:
            terms += more
    return terms


def _nominate(
    problem: Problem, channels: list[int], signals: list[Signal], cell: int, rich: bool
) -> list[Term]:
    """Fit a sample of the cell, and look for curves and products in what is left over."""
    data, mask = problem.data, problem.folds.mask((cell,))
    past = max(signal.source.delay + signal.source.slowness for signal in signals)
    rows, starts = sample_rows(data, mask, past, _SAMPLE[rich])
    scored, readings = mask[rows], [data.channels[i].term for i in channels]
    table = data.table(channels, rows)

    def values(terms: list[Term]) -> np.ndarray:
        stopping.check()
        return _normalised(Program(terms, readings).run(table, starts).T[:, scored])

    terms = [signal.linear for signal in signals]
    candidates, nominated = values(terms), {}
    targets = (data.scores[rows[scored]] @ problem.directions).T
    targets = (targets - targets.mean(axis=1, keepdims=True)).astype(np.float32)
    for _ in range(_ROUNDS):
        chosen, residuals = _fit(candidates, targets)
        strong = [i for i in chosen if i < len(signals)]
        factors = list(dict.fromkeys([*strong, *range(len(signals))]))[:_FACTORS]
        squared, pairs = _promising(candidates[factors], residuals)
        curved = [signals[i] for i in [*strong[: _CURVED[rich]], *(factors[k] for k in squared)]]
        new = [term for s in curved for term in [s.linear, *s.curves()]]
        new += [term for s in curved for term in s.spreads()]
        for a, b in pairs:
            first, second = (signals[i] for i in sorted((factors[a], factors[b])))
            new += [first.linear, second.linear, *first.products(second)]
        new = [term for term in dict.fromkeys(new) if term not in nominated]
        nominated.update(dict.fromkeys(new))
        terms, candidates = terms + new, np.vstack([candidates, values(new)])
    return list(nominated)


def _normalised(values: np.ndarray) -> np.ndarray:
    """Each row centred and of length one; zero where it is constant."""
    values = values - values[:, :1]
    values -= values.mean(axis=1, keepdims=True)
    length = np.sqrt(np.einsum("ij,ij->i", values, values))[:, None]
    return np.nan_to_num((values / np.where(length > 0, length, 1)).astype(np.float32), copy=False)


def _fit(candidates: np.ndarray, targets: np.ndarray) -> tuple[list[int], np.ndarray]:
    fit = LeastSquares(
        column=lambda j: (candidates @ candidates[j]).astype(float),
        diagonal=np.full(len(candidates), 1 + 1e-4),
        cross=(targets @ candidates.T).astype(float),
        total=float(np.vdot(targets, targets)),
        most=_FITTED,
    )
    list(forward(fit, fit.at([])))
    return fit.order, targets - fit.solve()[0].T.astype(np.float32) @ candidates[fit.order]


def _promising(signals: np.ndarray, residuals: np.ndarray) -> tuple[list[int], list[list[int]]]:
    """The signals whose squares, and the pairs whose products, best match the residuals."""
    squares = signals**2
    match = sum(((signals * residual) @ signals.T) ** 2 for residual in residuals)
    match = match / np.maximum(squares @ squares.T, 1e-12)
    upper = np.triu(match, 1).ravel()
    count = min(_PAIRS, int(np.count_nonzero(upper)))
    pairs = np.argpartition(-upper, count)[:count] if count else np.array([], int)
    return np.argsort(-match.diagonal())[:3].tolist(), [
        *map(list, np.transpose(np.divmod(np.sort(pairs), len(match))))
    ]

"""One hidden layer, trained by AdamW: the blend's member for smooth nonlinear laws."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fewer.data.folds import Plan
from fewer.data.sources import Source, term_bank
from fewer.jit import as_argument, kernel, lean_kernel
from fewer.linalg.lanes import LANES, greatest, least, load, store, total, zeros
from fewer.predictor.parts import Layer
from fewer.predictor.parts.base import CHUNK
from fewer.terms import Program, Term
from fewer.training.model import Fit, Member
from fewer.training.problem import Problem
from fewer.training.sums import Features, rows_of
from fewer.workers import stopping

_MOST_TERMS = 160
_MOST_ROWS = 50_000  # about as many as the steps ever visit
# Of its source's SD: a term that moves less is mostly rounding, and isn't magnified.
_FAINTEST = 0.02
_BATCH = 64
_RATE = 0.01
_HUBER = 1.0  # a residual beyond this many SDs of the target pulls no harder


@dataclass(frozen=True, eq=False)
class LayerMember(Member):
    has_settings = False

    sources: list[Source]
    units: int
    chain: tuple[int, ...]  # the rows of exponential averages, each of the one before it
    steps: int
    noise: float  # added to the standardised terms while training
    decay: float

    def _looks(self, x: Term) -> list[Term]:
        """The reading, and what each average in the chain takes from the one before it."""
        terms = [x]
        for rows in self.chain:
            terms.append(x - (x := x.smooth(rows)))
        return terms

    def fit(self, problem: Problem, plan: Plan, channels: list[int], near: int | None) -> Fit:
        sources = [source for source in self.sources if source.position in channels]
        terms, places = term_bank(sources, self._looks, _MOST_TERMS)
        program, folds = Program(terms), problem.folds
        features, rows = Features(problem, program, shift=np.zeros(1)), folds.rows(plan.cells)
        rows = rows[:: -(-len(rows) // _MOST_ROWS)]
        values = features.at(rows)
        centre = values.mean(axis=0)
        spread = np.maximum(values.std(axis=0), [_FAINTEST * sources[k].sd for k in places])
        z = as_argument((values - centre) / spread, np.float32)
        truth, parts = as_argument(problem.data.scores[rows] @ problem.directions, np.float32), []
        for train, _ in plan.fits:
            stopping.check()
            own = np.flatnonzero(folds.mask(train)[rows])
            part = self._part(program, centre, spread, *self._train(z, truth, own, problem))
            parts.append(part.mixed(problem.directions.T))
        fit_of = {cell: parts[k] for k, (_, test) in enumerate(plan.fits) for cell in test}
        scores = np.zeros(problem.data.scores.shape)
        for i, block in enumerate(features):
            for cell, at, _ in problem.chunks[i]:
                if cell in fit_of:
                    scores[i * CHUNK :][at] = fit_of[cell].run(rows_of(block, at), _NONE, _NONE)
        return Fit([(1.0, parts[-1])], scores)

    def _train(
        self, z: np.ndarray, truth: np.ndarray, rows: np.ndarray, problem: Problem
    ) -> tuple[np.ndarray, np.ndarray]:
        random = np.random.default_rng([problem.seed, self.steps])
        width, scores = z.shape[1], truth.shape[1]
        # The bypass is a further column for each score, and the biases are a last row.
        inward = np.zeros((width + 1, self.units + scores), np.float32)
        inward[:, : self.units] = random.uniform(-1, 1, (width + 1, self.units)) / np.sqrt(width)
        inward[-1, self.units :] = truth[rows].mean(axis=0)
        outward = random.uniform(-1, 1, (scores, self.units)).astype(np.float32)
        outward /= np.sqrt(self.units)
        # A fold makes as many passes over its rows as the fit on all. Few are soon learnt.
        share = len(rows) / min(int(problem.data.labelled.sum()), _MOST_ROWS)
        steps = int(min(self.steps * min(share, 1), 60 + len(rows))) + 2
        batches = random.choice(rows, (steps, _BATCH))
        jitter = self.noise * _normal(problem.seed)
        columns = inward.shape[1] + -inward.shape[1] % LANES
        padded = (np.pad(own, [(0, 0), (0, columns - own.shape[1])]) for own in (inward, outward))
        first, second = _train(z, truth, batches, jitter, *padded, self.units, self.decay)
        return first[:, : self.units + scores], second[:, : self.units]

    def _part(
        self,
        program: Program,
        centre: np.ndarray,
        spread: np.ndarray,
        inward: np.ndarray,
        outward: np.ndarray,
    ) -> Layer:
        hidden, bypass = np.split(inward.astype(float), [self.units], axis=1)
        gains = np.maximum(np.abs(hidden[:-1]).max(axis=0), 1e-12) / 127
        whole = np.round(hidden[:-1] / gains).astype(np.int8)
        weights = np.vstack([outward.T, bypass[:-1]])
        return Layer(program, weights, bypass[-1], centre, spread, whole, gains, hidden[-1])


_NONE = np.zeros(0)


@lru_cache(maxsize=4)
def _normal(seed: int) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(2**14, np.float32)


@kernel
def _train(
    z: np.ndarray,
    truth: np.ndarray,
    batches: np.ndarray,
    jitter: np.ndarray,
    inward: np.ndarray,
    outward: np.ndarray,
    units: int,
    decay: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The means of both sets of weights over the later half of the steps. Their rows are filled
    up with zeros to whole lanes."""
    (steps, batch), width, (scores, columns) = batches.shape, z.shape[1], outward.shape
    x, sums = np.ones((batch, width + 1), np.float32), np.empty((batch, columns), np.float32)
    # For each set of weights: the gradient, Adam's two moments, and the running mean.
    first, second = (
        np.zeros((4, *inward.shape), np.float32),
        np.zeros((4, scores, columns), np.float32),
    )
    errors, limit, at = np.zeros(scores, np.float32), np.float32(_HUBER), 0
    is_unit = np.zeros(columns, np.float32)
    for j in range(units):
        is_unit[j] = 1
    for step in range(steps):
        for b in range(batch):
            at = (at + 1009) % (len(jitter) - width)
            row, noise, noisy = z[batches[step, b]], jitter[at : at + width], x[b]
            for i in range(width):
                noisy[i] = row[i] + noise[i]
        _multiply(x.ravel(), width + 1, 1, inward, sums)
        for b in range(batch):
            own = b * columns  # this row of `sums` becomes the loss's gradient by itself
            for k in range(scores):
                lanes = zeros(sums)
                for j in range(0, units, LANES):
                    lanes = lanes + greatest(load(sums, own + j), 0) * load(
                        outward, k * columns + j
                    )
                error = sums[b, units + k] + total(lanes) - truth[batches[step, b], k]
                errors[k] = min(max(error, -limit), limit)
            for j in range(0, units, LANES):
                active, pull = greatest(load(sums, own + j), 0) * load(is_unit, j), zeros(sums)
                for k in range(scores):
                    place = k * columns + j
                    store(second, place, load(second, place) + errors[k] * active)
                    pull = pull + errors[k] * load(outward, place)
                store(sums, own + j, pull * least(active * 1e30, 1))
            for k in range(scores):
                sums[b, units + k] = errors[k]
        _multiply(x.ravel(), 1, width + 1, sums, first[0])
        _adamw(inward.ravel(), first.reshape(4, -1), step, steps, decay, inward.size - columns)
        _adamw(outward.ravel(), second.reshape(4, -1), step, steps, decay, outward.size)
    return first[3], second[3]


@lean_kernel
def _multiply(left: np.ndarray, down: int, across: int, right: np.ndarray, out: np.ndarray) -> None:
    """out = left @ right, where `left` has these strides. BLAS would take longer to pack them."""
    (inner, columns), last = right.shape, len(out) - 1
    for top in range(0, len(out), 4):
        p, q, r, s = top, min(top + 1, last), min(top + 2, last), min(top + 3, last)
        pa, qa, ra, sa = left[p * down :], left[q * down :], left[r * down :], left[s * down :]
        for j in range(0, columns, LANES):
            a = b = c = d = zeros(out)
            for i in range(inner):
                lanes, at = load(right, i * columns + j), np.uint64(i * across)
                a, b = a + pa[at] * lanes, b + qa[at] * lanes
                c, d = c + ra[at] * lanes, d + sa[at] * lanes
            store(out, p * columns + j, a)
            store(out, q * columns + j, b)
            store(out, r * columns + j, c)
            store(out, s * columns + j, d)


@kernel
def _adamw(
    weights: np.ndarray, state: np.ndarray, step: int, steps: int, decay: float, decayed: int
) -> None:
    gradient, pace, size, mean = state[0], state[1], state[2], state[3]
    rate = np.float32(_RATE * np.sqrt(1 - 0.99 ** (step + 1)) / (1 - 0.9 ** (step + 1)))
    kept, later = np.float32(1 - _RATE * decay), step - steps // 2
    share = np.float32(1 / (later + 1) if later >= 0 else 0)
    for i in range(decayed):
        weights[i] *= kept
    for i in range(len(weights)):
        # The small constants keep a dead unit's moments from sinking to slow, subnormal floats.
        pace[i] += np.float32(0.1) * (gradient[i] + np.float32(1e-20) - pace[i])
        size[i] += np.float32(0.01) * (gradient[i] * gradient[i] + np.float32(1e-12) - size[i])
        weights[i] -= rate * pace[i] / np.sqrt(size[i])
        mean[i] += share * (weights[i] - mean[i])
        gradient[i] = 0

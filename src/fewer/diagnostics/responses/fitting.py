"""Fits one response by generalised least squares, beside others whose shapes stay as they are."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product

import numpy as np

from fewer.data.responses import Response
from fewer.diagnostics.responses.record import Record
from fewer.linalg.levenberg_marquardt import minimise

_STEPS = 6
_WORTH_A_STEP = 2.0  # of χ²: a smaller gain is within a parameter's own uncertainty
_NARROWINGS = 6  # they place a relay's thresholds within a 200th of the rows
_NUDGE = 1e-4  # of a parameter, for its derivative
_STRETCHES = 40  # long enough to be independent, and enough to tell a variance within a quarter
# Where a response has the wrong form, its errors are large just where it acts, and so seem to
# inflate its gain without bound. Beyond this, they are taken for that.
_MOST_INFLATION = 4.0


@dataclass(frozen=True, eq=False)
class Explanation:
    """A record's signal as a sum of responses, and noise."""

    record: Record
    responses: tuple[Response, ...]
    outputs: np.ndarray  # a row for each response, at the labels
    residuals: np.ndarray

    @staticmethod
    def empty(record: Record) -> "Explanation":
        signal = record.signal
        return Explanation(record, (), np.empty((0, len(signal))), signal - signal.mean())

    @cached_property
    def noise(self) -> tuple[np.ndarray, float]:
        return self.record.noise(self.residuals)

    @property
    def variance(self) -> float:
        return float(self.residuals.var()) + 1e-30

    @property
    def taps(self) -> np.ndarray:
        return self.noise[0]

    def gain_over(self, other: "Explanation") -> float:
        """The χ² by which this one is likelier, less what uneven or slow errors add to it."""
        if self.noise[1] > other.noise[1]:
            return -other.gain_over(self)
        record, variance = self.record, self.noise[1]
        left, change = record.whitened(
            np.array([self.residuals, other.residuals - self.residuals]), self.taps
        )
        sums = np.add.reduceat(left * change, np.arange(_STRETCHES) * len(left) // _STRETCHES)
        spread = sums.var() * len(sums) / (variance * change @ change + 1e-300)
        inflation = min(max(spread, 1), _MOST_INFLATION)
        return float(record.count * np.log(other.noise[1] / variance) / inflation)

    def without(self, k: int) -> "Explanation":
        """The other responses' gains are fitted again."""
        responses, outputs = self.responses[:k] + self.responses[k + 1 :], self.outputs
        return _regressed(self.record, responses, np.delete(outputs, k, axis=0), self.taps)

    def on(self, record: Record) -> "Explanation":
        """The same, on some of the labels."""
        if record is self.record:
            return self
        kept = np.isin(self.record.labelled, record.labelled)
        return _regressed(record, self.responses, self.outputs[:, kept], self.taps)


def _regressed(
    record: Record, responses: tuple[Response, ...], outputs: np.ndarray, taps: np.ndarray
) -> Explanation:
    columns = np.vstack([np.ones(len(record.signal)), outputs, record.signal])
    whitened = record.whitened(columns, taps)
    gram = whitened @ whitened.T
    gains = _solve(gram[:-1, :-1], gram[-1, :-1])
    residuals = record.signal - gains @ columns[:-1]
    return Explanation(record, responses, outputs * gains[1:, None], residuals - residuals.mean())


def _solve(gram: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Dependent columns share a weight."""
    return np.linalg.solve(gram + np.diag(1e-9 * gram.diagonal() + 1e-30), right)


class Fitter:
    """Adds a response to `others`, under the noise model of `taps`.

    The descent only moves the dead time and the filter. The curve and the others' gains are
    linear, and are solved for at each step (variable projection).
    """

    def __init__(self, others: Explanation, taps: np.ndarray, reach: int) -> None:
        self._others, self.record, self._taps, self._reach = others, others.record, taps, reach
        signal = self.record.signal
        self._plain = np.vstack([signal, np.ones(len(signal)), others.outputs])
        self._fixed = self.record.whitened(self._plain, taps)
        self._fixed_gram = self._fixed @ self._fixed.T

    def fit(self, start: Response, move_delay: bool = True, steps: int = _STEPS) -> Explanation:
        knots, self._drives = self.record.drives(start)
        self._start, self._moves_delay = start, move_delay
        first = np.array([*start.parameters, *[start.delay] * move_delay])
        tolerance = _WORTH_A_STEP / self.record.count
        best = minimise(
            first, self._loss, self._equations, steps=steps * bool(len(first)), tolerance=tolerance
        )
        if self._tried is not best.weights:
            self._loss(best.weights)
        fixed, own = np.split(self._weights, [len(self._fixed) - 1])
        response = replace(
            self._response(best.weights),
            knots=knots,
            weights=tuple(own.tolist()),
        )
        outputs = np.vstack([self._others.outputs * fixed[1:, None], own @ self._filtered])
        residuals = self.record.signal - outputs.sum(axis=0)
        responses = (*self._others.responses, response)
        return Explanation(self.record, responses, outputs, residuals - residuals.mean())

    def as_relay(self, response: Response) -> Response:
        """With the thresholds that fit best, from a grid of quantiles that narrows around them."""
        record = self.record
        ordered = np.sort(record.readings(response.position))
        shares, step = np.array([*combinations(np.arange(1, 12, 2) / 12, 2)]), 1 / 12
        around = np.array([*product([0, -1, 1], repeat=2)])
        for _ in range(_NARROWINGS):
            at = (np.sort(shares.clip(0, 1)) * (len(ordered) - 1)).astype(int)
            drives = record.relays(response.position, ordered[at])
            own = record.whitened(record.filtered(drives, response), self._taps)
            cross = self._fixed @ own.T
            shared = _solve(self._fixed_gram[1:, 1:], cross[1:])
            left = np.einsum("ij,ij->i", own, own) - (shared * cross[1:]).sum(axis=0)
            gains = (cross[0] - self._fixed_gram[0, 1:] @ shared) ** 2 / (left + 1e-6)
            best = gains.argmax()
            shares, step = shares[best] + step * around, step / 2
        return replace(response, shape="relay", knots=tuple(ordered[at[best]].tolist()))

    def _response(self, parameters: np.ndarray) -> Response:
        values = parameters.tolist()
        delay = min(max(values.pop(), 0), self._reach) if self._moves_delay else self._start.delay
        return self._start.with_parameters(values, delay)

    def _loss(self, parameters: np.ndarray) -> float:
        response, record = self._response(parameters), self.record
        if not response.is_sound(len(record.rows)):
            self._tried = None
            return np.inf
        self._tried, self._filtered = parameters, record.filtered(self._drives, response)
        self._own = own = record.whitened(self._filtered, self._taps)
        count = len(self._fixed)
        self._gram = gram = np.empty((count + len(own),) * 2)
        gram[:count, :count], gram[count:, count:] = self._fixed_gram, own @ own.T
        gram[count:, :count] = own @ self._fixed.T
        gram[:count, count:] = gram[count:, :count].T
        self._weights = _solve(gram[1:, 1:], gram[0, 1:])
        return max(float(gram[0, 0] - self._weights @ gram[0, 1:]), 0.0)

    def _equations(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        record, own = self.record, self._weights[len(self._fixed) - 1 :]
        drive, nudged = (own @ self._drives)[None], parameters + _NUDGE * np.eye(len(parameters))
        moved = np.vstack([record.filtered(drive, self._response(each)) for each in nudged])
        slopes = record.whitened((moved - own @ self._filtered) / _NUDGE, self._taps)
        cross = np.hstack([slopes @ self._fixed.T, slopes @ self._own.T])
        # The linear weights follow each step, so only what they can't make up for counts.
        gram = slopes @ slopes.T - cross[:, 1:] @ _solve(self._gram[1:, 1:], cross[:, 1:].T)
        slope = cross[:, 0] - cross[:, 1:] @ self._weights
        if self._moves_delay and parameters[-1] <= 0 and slope[-1] <= 0:  # it stays at its bound
            gram[-1] = gram[:, -1] = slope[-1] = 0
        return gram, slope

"""Slow, obvious twins of the fast code."""

from itertools import accumulate, combinations

import numpy as np
from scipy.signal import lfilter


def states(network, table, starts):
    """The leaky echo state equation, a row at a time, in float64."""
    inward, recurrent = network.gain * network.input_weights.T, network.recurrent_weights()
    mean, sd = network.centre, network.spread
    history, a = [], network.leak
    for reading, start in zip(table, starts, strict=True):
        drive = inward @ ((reading - mean) / sd) + network.bias
        if start:
            x = np.zeros(network.units)
            for _ in range(network.settling):
                x = np.tanh(drive + recurrent @ x)
        else:
            x = (1 - a) * x + a * np.tanh(drive + recurrent @ x)
        history.append(x)
    return np.array(history)


def esnigma(network, readout, steps=4000):
    """Equations 1, 2 and 6 of the paper, with q = 1 and F the identity."""
    inward, recurrent = network.gain * network.input_weights.T, network.recurrent_weights()
    a, derivative = network.leak[:, None].astype(float), np.zeros(inward.shape)
    for _ in range(steps):
        derivative = (1 - a) * derivative + a * (inward + recurrent @ derivative)
    gains = np.array(
        [[np.abs(output * column).sum() for output in readout.T] for column in derivative.T]
    )
    return (100 * gains / gains.max(axis=0)).mean(axis=1)


def ridge(features, targets, penalty=0.0):
    """A function that predicts, with an unpenalised intercept."""
    centre, level = features.mean(axis=0), targets.mean(axis=0)
    left = np.vstack([features - centre, np.sqrt(penalty) * np.eye(len(centre))])
    right = np.concatenate([targets - level, np.zeros((len(centre), *targets.shape[1:]))])
    weights = np.linalg.lstsq(left, right)[0]
    return lambda new: (new - centre) @ weights + level


def rss(X, y, columns):
    own = X[:, sorted(columns)]
    return float(np.sum((ridge(own, y)(own) - y) ** 2))


def subsets(count):
    return [set(s) for size in range(1, count + 1) for s in combinations(range(count), size)]


def term(expression, columns):
    """A term's values over one recording. `columns` maps names to arrays."""
    if expression.op == "reading":
        return np.asarray(columns[expression.name], float)
    x, *rest = (term(arg, columns) for arg in expression.args)

    def window(t, rows):
        return x[np.maximum(np.arange(t - rows + 1, t + 1), 0)]

    def smooth(rows, start=None):
        values = [x[0] if start is None else start + (x[0] - start) / rows]
        for value in x[1:]:
            values.append(values[-1] + (value - values[-1]) / rows)
        return values

    def ring(period, decay):
        pole = np.exp(-1 / decay + 2j * np.pi / period)
        below = np.poly([pole, pole.conjugate()])
        return x[0] + lfilter([below.sum()], below, x - x[0])

    def total(low, high):
        return [*accumulate(x, lambda sum, value: min(max(sum + value, low), high), initial=0)][1:]

    def relay(low, high):
        return [*accumulate(x, lambda on, value: value > (low if on else high), initial=0)][1:]

    rules = {
        "ring": ring,
        "total": total,
        "relay": relay,
        "lag": lambda rows: [window(t, rows + 1)[0] for t in range(len(x))],
        "mean": lambda rows: [window(t, rows).mean() for t in range(len(x))],
        "sd": lambda rows: [window(t, rows).std() for t in range(len(x))],
        "smooth": smooth,
        "smooth_from": smooth,
        "mean_so_far": lambda: np.cumsum(x) / np.arange(1, len(x) + 1),
        "difference": lambda: x - rest[0],
        "clip": x.clip,
        "scaled": lambda centre, scale: (x - centre) / scale,
        "power": lambda exponent: x**exponent,
        "product": lambda: x * rest[0],
        "log_square": lambda: np.log(x**2 + 0.01),
    }
    rule = rules.get(expression.op) or (lambda: getattr(np, expression.op)(x))
    return np.array(rule(*expression.numbers))


def state_space(equations, readings, starts):
    """The features of a state-space model's equations, a row at a time."""
    rows = []
    for u, start in zip(readings, starts, strict=True):
        if start:
            x = np.clip(equations.first @ np.r_[1, u], *equations.limits)
        c = np.clip(equations.inward @ np.r_[1, x, u], -1, 1)
        rows.append(np.r_[1, x, u, (3 * c - c**3) / 2])
        x = np.clip(x + equations.change @ rows[-1], *equations.limits)
    return np.array(rows)

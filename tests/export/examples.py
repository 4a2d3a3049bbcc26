"""Models to export, and readings for them."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import fewer
from fewer import Term
from fewer.data.channels import Channel, expand, fill
from fewer.data.columns import to_columns
from fewer.data.metrics import METRICS
from fewer.data.numbers import Numbers
from fewer.data.target import Target
from fewer.predictor.fallback import Fallback
from fewer.predictor.network import Network
from fewer.predictor.parts import Layer, NetworkReadout, StateReadout, TermSum, Trees
from fewer.predictor.parts.state_space import Equations
from fewer.predictor.predictor import Predictor
from fewer.predictor.watch import Watch
from fewer.terms import Program


def as_floats(X):
    """What C gets, so that the rounding of the readings isn't counted as its error."""
    return X.apply(lambda c: c.astype(np.float32).astype(float) if c.dtype == float else c)


def plant(seed, rows=900):
    random = np.random.default_rng(seed)
    slow = pd.DataFrame(random.normal(size=(rows, 3))).ewm(alpha=0.3).mean().to_numpy()
    X = pd.DataFrame({"flow": 2 * slow[:, 0], "heat": np.exp(slow[:, 1]), "idle": slow[:, 2]})
    X["mode"] = np.repeat(random.choice(["off", "on", "purge"], rows // 10), 10)
    level = np.tanh(X.flow.shift(2).bfill()) + np.log(X.heat) + (X["mode"] == "on")
    y = pd.DataFrame({"level": level, "rate": X.flow * X.heat + 40})
    y += random.normal(0, 0.02, y.shape)
    return X.mask(random.random(X.shape) < 0.05), y, np.arange(rows) * 3 // rows


def rough(seed):
    """New readings with gaps at a start, spikes, an unseen category and a one-row recording."""
    X, y, run = plant(seed)
    X.loc[:4] = X.loc[300:340, "flow"] = np.nan
    X.loc[[50, 600], "flow"], X.loc[[70, 90], "heat"] = [1e9, -1e30], [-5.0, 1e6]
    X.loc[100:103, "mode"], run[-1] = "flood", 9
    return X.join(y.mask(y > y.quantile(0.95))), run


KINDS = {
    "default": {},
    "reservoir": {"model": "reservoir"},
    "dictionary": {"model": "dictionary"},
    "linear": {"model": "linear"},
    "horizon": {"horizon": 3},
    "tabular": {"tabular": True},
    "one leak": {"model": fewer.Reservoir(units=300, leak=0.2, input_scale=0.5)},
    "mixed leaks": {"model": fewer.Reservoir(units=7, leak="mixed", networks=3)},
    "one unit": {"model": fewer.Reservoir(units=1)},
}


@cache
def fitted(kind):
    if kind == "nothing":
        X = pd.DataFrame({"flow": np.ones(100)})
        return fewer.Selector(nested=False).fit(X, np.arange(100) % 7).predictor_
    selector = fewer.Selector(nested=False, keep=["flow", "heat", "mode"], **KINDS[kind])
    return selector.fit(*plant(0)).predictor_


def handmade(terms, X):
    """A model with one target for each term, which is that term."""
    channels = [Channel(n, None, c.mean(), c.std(), c.min(), c.max()) for n, c in X.items()]
    program, starts = Program(terms), np.arange(len(X)) == 0
    used = [c for reading in program.readings for c in channels if c.term == reading]
    raw = expand(to_columns(X, "x"), [(c.column, None) for c in used])
    values = program.run(fill(raw, used, starts))
    mean, sd = values.mean(axis=0), values.std(axis=0)
    targets = [Target(str(term), 0.0, 1.0, 1.0, -np.inf, np.inf) for term in terms]
    parts = [(1.0, TermSum(program, np.diag(1 / sd), -mean / sd))]
    task = Numbers(tuple(targets), METRICS["relative"], 0)
    watch = Watch(channels, *np.zeros((4, len(channels))), stand_ins=None)
    return Predictor(list(X), X.shape[1], True, False, list(X), channels, task, parts, False, watch)


def signals(rows=400):
    noise = np.random.default_rng(0).normal(size=(4, rows))
    wide, level = 1e12 * np.exp(3 * noise[1]), 2388.06 + 0.07 * noise[2]
    return as_floats(pd.DataFrame({"a": noise[0], "wide": wide, "level": level, "b": noise[3]}))


a, b, wide, level = map(Term.of, ["a", "b", "wide", "level"])
TERMS = [
    *(a, a.lag(3), a.mean(5), a.sd(4), a.smooth(7), a.clip(-0.5, np.inf), a.scaled(3, -2)),
    *(a * b, a**2, a**3, a**4, a.tanh(), a.exp(), abs(a), a.log_square(), a.scaled(1).log_square()),
    *(wide.log(), wide.sqrt(), wide**-1, wide**3, wide**4, wide**0.3, wide.log_square()),
    *(level.log(), level.sqrt(), level**2, level**3, level**-1, level * level.lag(1), level * a),
    *(level.sd(8), level.mean(3).log(), level.log_square(), level.scaled(2388, 0.1).tanh()),
    *(a - a.smooth(4), a - b.scaled(1, 3), level - level.lag(1), level.smooth_from(50, 2388.1)),
    a.clip(-9, 1).scaled(0, 0.01).exp(),
    a.mean_so_far(),
    *(a.smooth(2.5), a.ring(4, 9), level.ring(90, 200), a.scaled(0.1, -2).total(-9, 20)),
    *(level.scaled(2388.06).total(-40, 40), a.relay(-0.5, 1), a.scaled(1, -2).relay(0, 0.7)),
    a.scaled(1, -2).clip(0, 1).sqrt(),
    a.lag(2).lag(1).mean(3).lag(300).sd(2).smooth(3).lag(1),
    (a.lag(1) * b.smooth(1)).mean(1).scaled(2).lag(2) ** 2,
]


def logged(level, places):
    X = signals()
    return X.assign(level=(level + 7 * X.b * 10.0**-places).round(places))


def random_term(random, depth):
    if depth == 0:
        return [a, b, level.scaled(2388, 0.1)][random.integers(3)]
    x, rows = random_term(random, depth - 1), int(random.integers(2, 9))
    options = [x.lag(rows), x.mean(rows), x.sd(rows), x.smooth(rows), x.clip(-1, 9), x**2, abs(x)]
    options += [x.scaled(0.3, -1.5), x.scaled(0, 4).tanh(), x.scaled(0, 4).tanh().exp()]
    options += [x.log_square(), abs(x).scaled(-1).log(), x * random_term(random, depth - 1)]
    return options[random.integers(len(options))]


def random_model(seed, terms):
    random = np.random.default_rng(seed)
    return handmade([random_term(random, random.integers(4)) for _ in range(terms)], signals())


def random_system(random, program, centre, spread, states, units):
    """A state-space part for two scores, whose states often meet their limits."""
    seen = 1 + states + program.width
    change = random.normal(0, 0.03, (states, seen + units))
    change[:, 1 : 1 + states] -= 0.2 * np.eye(states)
    inward, first = (
        random.normal(0, 0.3, (units, seen)),
        random.normal(0, 0.2, (states, seen - states)),
    )
    equations = Equations(inward, change, first, np.outer([-0.4, 3], np.ones(states)))
    readout = random.normal(0, 0.2, (seen + units - 1, 2)), random.normal(size=2)
    return StateReadout(program, *readout, centre, spread, equations)


def every_part(seed=0, trees=40, units=24):
    """A model with random weights and a part of each kind, over two of the `signals`."""
    random, X = np.random.default_rng(seed), signals()
    base = handmade([a, level], X)
    terms = [a, level.lag(2), a.smooth(4), level - level.smooth(8), a.sd(4), a.scaled(1, -2)]
    program = Program(terms)
    values = program.run(X[["a", "level"]].to_numpy())
    centre, spread = values.mean(axis=0), values.std(axis=0)

    def readout(rows, size):
        return program, size * random.normal(size=(rows, 2)), random.normal(size=2)

    columns = random.integers(len(terms), size=(trees, 7))
    thresholds = values[random.integers(len(X), size=columns.shape), columns]
    thresholds += spread[columns] * random.normal(0, 0.02, columns.shape)
    thresholds[::5, -1] = thresholds[3] = 1e300  # splits that no row passes
    parents = random.integers(np.arange(7) + 1, size=columns.shape)
    forest = Trees(*readout(8 * trees, 0.05), parents, columns, thresholds, 0.02 * spread)
    forest.weights[: 8 * 10, 0] = 0
    inward = random.integers(-127, 128, (len(terms), units)).astype(np.int8)
    inward[:, 0] = 0
    gains, bias = random.normal(0, 0.005, units), random.uniform(-0.5, 0.5, units)
    layer = Layer(*readout(units + len(terms), 0.2), centre, spread, inward, gains, bias)

    def network(weights):
        diagonals = random.uniform(-0.6, 0.6, (3, units)).astype(np.float32)
        leak, shifts = random.uniform(0.02, 1, units), random.permutation(3) + 1
        drawn = Network(centre, spread, weights, 0.003, shifts, diagonals, bias, leak)
        return NetworkReadout(*readout(units, 0.3), drawn)

    sparse = inward * (np.arange(len(terms))[:, None] == random.integers(len(terms), size=units))
    parts = [forest, layer, network(inward), network(sparse)]
    parts += [random_system(random, program, centre, spread, *size) for size in ((3, 5), (1, 0))]
    return replace(base, parts=[*base.parts, *((0.5, part) for part in parts)])


def with_fallbacks():
    """Each of two inputs has a fallback with a part of every kind, and one of them sleeps."""
    base = every_part(trees=8, units=8)
    fallbacks = [
        Fallback((name,), every_part(seed, trees=8, units=8).parts[1:])
        for seed, name in enumerate(["a", "level"], 1)
    ]
    watch = replace(base.watch, periods={"a": 1, "level": 4}, patience=base.watch.patience + 12)
    return replace(base, fallbacks=fallbacks, watch=watch)


def meter(rows=400):
    """A forecast of a large meter's next reading, from how it has been moving."""
    moves = np.random.default_rng(0).uniform(0, 3.4, rows).round(1)
    X = pd.DataFrame({"kWh": (250_000 + moves.cumsum()).round(1)})
    change = Term.change_of("kWh")
    part = TermSum(Program([change, change.smooth(4)]), np.array([[0.7], [-0.2]]), np.zeros(1))
    target = Target("kWh", 250_300.0, 200.0, 2.0, -9.0, 9.0, change=True)
    channels = [Channel("kWh", None, 1.7, 1.0, 0.0, 3.4, differenced=True)]
    task = Numbers((target,), METRICS["relative"], 1)
    X.loc[[0, 1, 50, 51, 52, 200], "kWh"], X.loc[300:, "kWh"] = np.nan, X.kWh - 1000
    parts, watch = [(1.0, part)], Watch(channels, *np.zeros((4, 1)), stand_ins=None)
    return Predictor(["kWh"], 1, True, False, ["kWh"], channels, task, parts, False, watch), X

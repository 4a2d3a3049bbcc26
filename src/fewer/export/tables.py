"""The constants of an exported model, in the order in which C reads them."""

import numpy as np

from fewer.data.channels import Channel
from fewer.data.task import Target
from fewer.errors import InputError
from fewer.export.footprint import Layout, decimal_step
from fewer.export.instructions import LARGEST, Compiled, channel_frame
from fewer.predictor.network import Network
from fewer.predictor.parts import NetworkReadout
from fewer.predictor.predictor import Predictor
from fewer.terms import Program

Row = list[float]


class Tables:
    def __init__(self, predictor: Predictor) -> None:
        self.layout = layout = Layout(predictor)
        for channel in layout.channels:
            _check_range(channel.column, channel.mean, channel.sd)
        for target in predictor.task.targets:
            _check_range(target.name, target.mean, target.sd)
        self._compiled = Compiled(layout)
        self.instructions = self._compiled.instructions
        self.channels = [_channel(predictor, channel) for channel in layout.channels]
        self.decimals = list(map(_decimals, layout.channels))
        self.addresses = [self._compiled.address(place) for place in layout.summed]
        self.networks: list[Row] = []
        self.shifts: list[Row] = []
        self.input_weights: list[Row] = []
        self.units: list[Row] = []
        self._intercept = np.zeros(len(predictor.task.targets))
        self._weights = {place: np.zeros(len(predictor.task.targets)) for place in layout.summed}
        for weight, part in predictor.parts:
            self._intercept += weight * part.intercept
            if isinstance(part, NetworkReadout):
                self._add_network(part.program, part.network, weight * part.weights)
            else:
                self._add_terms(part.program, weight * part.weights)
        self.weights = list(zip(layout.summed.values(), self._weights.values(), strict=True))
        self.targets = list(map(_target, predictor.task.targets, self._intercept))

    def _add_terms(self, program: Program, weights: np.ndarray) -> None:
        for term, row in zip(program.terms, weights, strict=True):
            offset, scale = self._compiled.frame(term)
            self._intercept += offset * row
            self._weights[self.layout.places[term]] += scale * row

    def _add_network(self, program: Program, network: Network, readout: np.ndarray) -> None:
        """Zeros stand for the channels and diagonals that only other networks have."""
        layout, lacking = self.layout, self.layout.diagonals - len(network.shifts)
        inward = np.zeros((len(layout.channels), network.units), int)
        inward[[[c.term for c in layout.channels].index(t) for t in program.terms]] = (
            network.input_weights
        )
        diagonals = np.pad(network.diagonals, [(0, lacking), (0, 0)])
        leak = network.leak if len(network.shifts) else np.ones(network.units)
        leaks = [leak] if layout.mixed_leaks else []
        self.networks.append([float(network.gain), float(leak[0]), network.units])
        self.shifts.append(network.shifts.tolist() + [0] * lacking)
        self.input_weights += inward.T.tolist()
        self.units += np.vstack([network.bias, *leaks, diagonals, readout.T]).T.tolist()


def _check_range(name: str, mean: float, sd: float) -> None:
    if abs(mean) > 1e34 or (sd and not 1e-34 < sd < 1e34):
        raise InputError(
            f"The column {name!r} has a mean of {mean:g} and an SD of {sd:g}, "
            "which is too much to ask of a C float. Train on it in other units."
        )


def _channel(predictor: Predictor, channel: Channel) -> Row:
    frame, categories = channel_frame(channel), predictor.categories(channel.column)
    code = 0 if channel.category is None else categories.index(channel.category)
    stored = map(frame.stored, [channel.mean, *channel.limits])
    position = predictor.kept.index(channel.column)
    return [frame.offset, 1 / frame.scale, *stored, position, code, len(categories)]


def _decimals(channel: Channel) -> Row:
    level = channel_frame(channel).offset
    return [decimal_step(channel), float(np.float32(level)) - level]


def _target(target: Target, intercept: float) -> Row:
    """What rounding takes from the mean goes to the intercept, which is kept in two floats."""
    level = float(np.float32(target.mean))
    intercept += (target.mean - level) / (target.sd or 1)
    rounded = float(np.float32(intercept))
    limits = np.clip([target.low, target.high], -LARGEST, LARGEST)
    return [rounded, intercept - rounded, level, float(target.sd), *limits]

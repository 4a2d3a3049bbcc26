"""A model is a weighted sum of parts. Each kind has a file here, and one in `export`."""

from fewer.predictor.parts.base import Part
from fewer.predictor.parts.layer import Layer
from fewer.predictor.parts.network_readout import NetworkReadout
from fewer.predictor.parts.state_space import StateReadout
from fewer.predictor.parts.term_sum import TermSum
from fewer.predictor.parts.trees import Trees

# The kinds that a model file may hold.
KINDS: dict[str, type[Part]] = {
    part.kind: part for part in (TermSum, NetworkReadout, Trees, Layer, StateReadout)
}
Parts = list[tuple[float, Part]]  # each with its weight

__all__ = ["KINDS", "Layer", "NetworkReadout", "Part", "Parts", "StateReadout", "TermSum", "Trees"]

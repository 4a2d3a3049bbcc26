"""Layers of rectified units. Their linear bypass joins the model's sum of terms."""

from typing import NamedTuple

import numpy as np

from fewer.export.builder import Builder, Standardised, Weights
from fewer.export.section import FLOAT, Code, Constants, Section, Values, whole
from fewer.predictor.parts import Layer

_CODE = Code(170, 180, 420, 470)
_TEXT = """
STAGE void add_layers(model_state *state, struct tally *tally)
{
    const int8_t *inward = layer_inward;
    const number *row = layer_rows;
    for (size_t n = 0; n < COUNT(layers); n++) {
        struct layers_row layer;
        LOAD(layer, layers[n]);
        standardise(state, layer.first, layer.terms);
        for (size_t j = 0; j < layer.units; j++, inward += layer.terms, row += 1 + SCORES) {
            const number drive = dot(inward, state->standard, layer.terms) + NUMBER(row[0]);
            if (drive > 0)
                weigh(tally, row + 1, drive);
        }
{% if integer %}
        convert(tally, layer_factors + n * SCORES);
{% endif %}
    }
}
"""


class _Units(NamedTuple):
    inputs: Standardised
    inward: np.ndarray  # a row for each unit
    bias: np.ndarray
    weights: Weights

    def rounded(self, values: Values) -> np.ndarray:
        drives = self.inputs.rounded(values) @ self.inward.T + self.bias
        return self.weights.weigh(np.maximum(drives, 0))


def sections(builder: Builder, parts: list[tuple[float, Layer]]) -> list[Section]:
    layers = [units for weight, part in parts if (units := _units(builder, weight, part))]
    if not layers:
        return []
    shapes = [
        {"first": u.inputs.first, "terms": len(u.inputs.terms), "units": len(u.bias)}
        for u in layers
    ]
    inward = [row for u in layers for row in u.inward]
    rows = [row for u in layers for row in np.column_stack([u.bias, u.weights.rows])]
    tables = [
        Constants.of_structs("layers", "", shapes),
        Constants("layer_inward", "Each unit's weights for its terms.", np.dtype("i1"), inward),
        Constants("layer_rows", "Its bias, and its weights.", builder.instructions.dtype, rows),
        Constants("layer_factors", "", FLOAT, [u.weights.factors for u in layers]),
    ]
    return [
        Section(
            _TEXT,
            code=[_CODE],
            stack=150,
            operations=sum(2 * u.inward.size + 5 * u.weights.rows.size for u in layers),
            call="add_layers",
            tables=tables,
            twin=lambda values, _: np.sum([u.rounded(values) for u in layers], axis=0),
        )
    ]


def _units(builder: Builder, weight: float, part: Layer) -> _Units | None:
    """A unit's gain moves out through the rectifier, into its weights."""
    terms, (outward, bypass) = part.program.terms, np.split(weight * part.weights, [part.units])
    builder.add_terms(terms, bypass / part.spread[:, None])
    builder.intercept -= (part.centre / part.spread) @ bypass
    inward = whole(part.input_weights * np.sign(part.gains), np.int8).T
    live = inward.any(axis=1) & outward.any(axis=1)
    builder.intercept += np.maximum(part.bias[~live], 0) @ outward[~live]
    if not live.any():
        return None
    inward, sizes = inward[live], np.abs(inward[live].astype(float)).sum(axis=1)
    counts = builder.most_counts(terms, part.centre, part.spread)
    gains = np.abs(part.gains[live]) / counts
    bias = part.bias[live] / gains
    if builder.integer:
        # A unit that is always on or off in 32 bits has lost its say, which the check finds.
        bias = np.rint(np.clip(bias, -(2**29), 2**29))
    weights = builder.weights(outward[live] * gains[:, None], 2**15 * sizes + np.abs(bias))
    inputs = builder.standardise(terms, part.centre, part.spread, counts, sizes.max())
    return _Units(inputs, inward, bias, weights)

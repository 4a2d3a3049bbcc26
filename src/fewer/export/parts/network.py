"""Echo state networks and their readouts.

In integer arithmetic a unit's state has 30 bits, so that a slow leak doesn't stall, and the upper
half is what other units and the readout see. A drive counts in steps of a table of tanh.
"""

import math
from dataclasses import replace

import numpy as np

from fewer.export.builder import Builder
from fewer.export.section import FLOAT, Code, Constants, Field, Section, Values, whole
from fewer.predictor.network import TANH_LIMIT, TANH_P, TANH_Q, Network
from fewer.predictor.parts import NetworkReadout

_STATE = 2**14  # the upper half of a state of 1
_STEPS = 40  # of the table, in a drive of 1: 256 of them reach `TANH_LIMIT`, within 6e-5
_DRIVE = _STEPS * 2**16
_WEIGHT = 256 * _DRIVE / _STATE  # a weight of 1, where C drops 8 bits of its product with a state
_BIAS = _DRIVE / 256
_TANH = np.rint(_STATE * np.tanh(np.arange(257) / _STEPS)).clip(0, _STATE - 1).astype(np.int64)
_SETTLED = {False: 1e-4, True: 1e-3}  # how near sweeps must get the scores, by whether in integers
_CODE = Code(450, 490, 1150, 1290)
_MEMORY = Code(170, 190, 450, 500)
_SPARSE = Code(60, 70, 160, 180)


def sections(builder: Builder, parts: list[tuple[float, NetworkReadout]]) -> list[Section]:
    integer, diagonals = builder.integer, max(len(part.network.shifts) for _, part in parts)
    mixed = bool(diagonals) and any(np.ptp(part.network.leak) > 0 for _, part in parts)
    greatest = max(np.abs([*part.network.diagonals, part.network.bias]).max() for _, part in parts)
    stretch = math.ceil(greatest * _WEIGHT / (2**15 - 1)) or 1
    networks = [_Exported(builder, *part, diagonals, stretch) for part in parts]
    rows = [row for n in networks for row in n.rows(mixed)]
    tables = [
        Constants.of_structs("networks", "", [n.shape(mixed) for n in networks]),
        Constants(
            "network_inward",
            "Each unit's weights for its terms; where sparse, each after its term's place.",
            np.dtype("i1"),
            [row for n in networks for row in n.inward],
        ),
        Constants("unit_rows", "", builder.narrow, rows),
        Constants("network_factors", "", FLOAT, [n.factors for n in networks if integer]),
        Constants("tanh_table", "", np.dtype("i2"), [_TANH] if integer else []),
    ]

    def settling() -> int:
        counts = [n.sweeps() for n in networks]
        return max(counts) if all(counts) else 0

    facts = {"diagonals": diagonals, "mixed": mixed, "stretch": stretch, "settling": settling}
    facts |= {
        "steps": max(n.network.settling for n in networks),
        "one": _STATE,
        "limit": TANH_LIMIT,
    }
    facts |= {"numerator": TANH_P, "denominator": TANH_Q}
    facts["sparse"] = sparse = any(n.sparse for n in networks)
    facts["dense"] = not all(n.sparse for n in networks)
    facts["saturates"] = any(n.saturates for n in networks)
    held = sum(n.network.units + n.reach for n in networks) if diagonals else 0
    each = 2 * diagonals + (11 + 2 * builder.scores if integer else 25 + 5 * builder.scores)
    return [
        Section(
            '{% include "network.c.jinja" %}',
            code=[_CODE] + [_MEMORY] * bool(diagonals) + [_SPARSE] * sparse,
            stack=230,
            operations=sum(n.inward.size * (1 if n.sparse else 2) for n in networks)
            + each * len(rows),
            call="add_networks",
            facts=facts,
            tables=tables,
            state=[Field("units", builder.instructions.dtype, held)],
            twin=lambda values, starts: np.sum(
                [n.rounded(values, starts) for n in networks], axis=0
            ),
        )
    ]


class _Exported:
    """One network in the chip's arithmetic, with as many diagonals as any other has."""

    def __init__(
        self, builder: Builder, weight: float, part: NetworkReadout, diagonals: int, stretch: int
    ) -> None:
        self._integer, self._stretch = builder.integer, stretch
        self.network, self._readout = _renumbered(part.network, weight * part.weights, diagonals)
        network, terms = self.network, part.program.terms
        self.reach = int(network.shifts.max(initial=0))
        self._dense = network.input_weights.T
        links = max(np.count_nonzero(self._dense, axis=1).max(), 1)
        self.sparse, self.inward = 2 * links < len(terms) <= 256, self._dense
        if self.sparse:
            places = np.argsort(self._dense == 0, axis=1, kind="stable")[:, :links]
            pairs = np.dstack([places, np.take_along_axis(self._dense, places, axis=1)])
            self.inward = pairs.reshape(network.units, -1).astype(np.int8)
        counts, heaviest = network.gain, np.abs(self._dense.astype(int)).sum(axis=1).max()
        self._gain, self.factors = 1, np.ones(builder.scores)
        self._rows = np.column_stack(
            [network.bias, *network.diagonals, network.leak, self._readout]
        )
        if self._integer:
            # The terms get a little coarser, so that a whole number takes their sum to a drive.
            finest = builder.most_counts(terms, network.centre, network.spread)
            self._gain = math.ceil(network.gain * _DRIVE / finest) or 1
            counts = network.gain * _DRIVE / self._gain
            sizes = np.abs(self._readout)
            units = np.maximum(sizes.max(axis=0) / (2**15 - 1), sizes.sum(axis=0) / 2**24)
            units[units == 0] = 1
            scales = [_BIAS / stretch, *[_WEIGHT / stretch] * diagonals, 2**15, *1 / units]
            self._rows, self.factors = whole(self._rows * scales, np.int16), units * 256 / _STATE
        self.saturates = self._integer and heaviest * 2**15 * self._gain > 2**30
        self._inputs = builder.standardise(terms, network.centre, network.spread, counts, heaviest)

    def rows(self, mixed: bool) -> np.ndarray:
        return self._rows if mixed else np.delete(self._rows, 1 + len(self.network.shifts), axis=1)

    def shape(self, mixed: bool) -> dict[str, float]:
        network = self.network
        shape = {"first": self._inputs.first, "terms": len(self._inputs.terms), "gain": self._gain}
        shape |= {"units": network.units, "bytes": self.inward.shape[1], "sparse": int(self.sparse)}
        shape |= {f"shift{d}": shift for d, shift in enumerate(network.shifts.tolist())}
        leak = {} if mixed else {"leak": self._rows[0, 1 + len(network.shifts)].item()}
        return shape | {"reach": self.reach} | leak

    def sweeps(self) -> int:
        """How many sweeps give the scores of the network's settling steps; 0 if none do."""
        network, random = self.network, np.random.default_rng(0)
        z = random.normal(size=(len(network.centre), 32)) * np.linspace(0, 2, 32)
        drive = network.gain * self._dense @ z + network.bias[:, None]
        recurrent, swept = network.recurrent_weights(), np.zeros_like(drive)
        settled = swept.copy()
        for _ in range(network.settling):
            settled = np.tanh(drive + recurrent @ settled)
        for count in range(1, network.settling):
            wrapped = np.tril(recurrent) @ swept
            for j in reversed(range(network.units)):
                swept[j] = np.tanh(drive[j] + wrapped[j] + recurrent[j, j + 1 :] @ swept[j + 1 :])
            # The units' errors cancel in the first score, but not as they fade at their own rates.
            errors = swept - settled
            if np.sqrt(self._readout.T**2 @ errors**2).max() < _SETTLED[self._integer]:
                return count
        return 0

    def rounded(self, values: Values, starts: np.ndarray) -> np.ndarray:
        shifts, rows = self.network.shifts, self._rows.T.astype(np.int64)
        bias, *diagonals, leak = rows[: len(shifts) + 2]
        drives = self._inputs.rounded(values) @ self._dense.T * self._gain
        heard = (np.arange(len(bias)) + shifts[:, None]) % len(bias)

        def aim(drive: np.ndarray, shown: np.ndarray) -> np.ndarray:
            total = bias * 2**16 + sum(
                d * shown[..., h] for d, h in zip(diagonals, heard, strict=True)
            )
            drive = drive + (total >> 8) * self._stretch
            steps = np.interp(np.abs(drive) / 2**16, np.arange(len(_TANH)), _TANH)
            return np.rint(np.sign(drive) * steps).astype(np.int64)

        starts = starts | (len(shifts) == 0)
        shown = np.zeros_like(drives)
        for _ in range(self.network.settling if len(shifts) else 1):
            shown[starts] = aim(drives[starts], shown[starts])
        units = shown * 2**16 + 2**15
        for t in np.flatnonzero(~starts):
            units[t] = units[t - 1] + 2 * leak * (aim(drives[t], shown[t - 1]) - shown[t - 1])
            shown[t] = units[t] >> 16
        return shown @ rows[len(shifts) + 2 :].T / 256 * self.factors


def _renumbered(
    network: Network, readout: np.ndarray, diagonals: int
) -> tuple[Network, np.ndarray]:
    """The same network, with its units in the order that makes its shifts the shortest.

    Taking every k-th unit keeps diagonals diagonal. Short shifts settle in the fewest sweeps.
    """
    size, lacking = network.units, diagonals - len(network.shifts)
    factors = np.flatnonzero(np.gcd(np.arange(size + 1), size) == 1)
    factor = factors[((np.outer(factors, network.shifts) % size) ** 2).sum(axis=1).argmin()]
    order = np.argsort(np.arange(size) * factor % size)
    renumbered = replace(
        network,
        input_weights=network.input_weights[:, order],
        shifts=np.pad(network.shifts * factor % size, (0, lacking)),
        diagonals=np.pad(network.diagonals[:, order], [(0, lacking), (0, 0)]),
        bias=network.bias[order],
        leak=network.leak[order] if len(network.shifts) else np.ones(size),
    )
    return renumbered, readout[order]

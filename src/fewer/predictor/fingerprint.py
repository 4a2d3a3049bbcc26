"""Tells rows that a model was trained on from new ones, without holding them.

Each run of rows gets a hash, and the model keeps the smallest. Those are a random sample that any
other data draws alike, so the share of its own small hashes that match is the share of old rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from fewer.storage import Content

_KEPT = 512  # hashes: a stretch of a hundredth of the training rows still has five
_WIDTHS = 1, 4, 16  # rows in a run. Coarse readings repeat by chance, unless several are compared
# Pairs among single hashes. By Good and Turing's rule, twice this share of new runs match by luck.
_COINCIDENCES = 0.01
_ODD = np.uint64(0x9E3779B97F4A7C15)


def _mixed(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    hashes = (earlier * _ODD + later) * _ODD
    return hashes ^ (hashes >> np.uint64(29))


def _runs(rows: np.ndarray) -> Iterator[np.ndarray]:
    """The hashes for each width. Single precision overlooks what a text file's rounding changes."""
    with np.errstate(over="ignore"):
        bits = np.where(np.isnan(rows), np.nan, rows + 0.0).astype(np.float32).view(np.uint32)
    hashes, width = reduce(_mixed, bits.T, np.ones(len(rows), np.uint64)), 1
    hashes = hashes[np.diff(hashes, prepend=~hashes[:1]) != 0]  # a rest says nothing by its length
    for wanted in _WIDTHS:
        while width < wanted:
            hashes, width = _mixed(hashes[:-width], hashes[width:]), 2 * width
        yield hashes * _ODD >> np.uint64(16)


@dataclass(frozen=True, eq=False)
class Fingerprint:
    width: int
    hashes: np.ndarray  # of runs that came once
    limit: int  # no greater hash was kept

    def matches(self, rows: np.ndarray) -> np.ndarray:
        """How many sampled runs of these rows were in training, and how many were sampled."""
        hashes = dict(zip(_WIDTHS, _runs(rows), strict=True))[self.width]
        sampled = np.unique(hashes[hashes <= self.limit])
        return np.array([np.isin(sampled, self.hashes).sum(), len(sampled)])

    def to_data(self) -> Content:
        return {"width": self.width, "hashes": self.hashes.tolist(), "limit": self.limit}

    @classmethod
    def from_data(cls, data: Content) -> Self:
        return cls(int(data["width"]), np.array(data["hashes"], np.uint64), int(data["limit"]))


@dataclass(frozen=True, eq=False)
class Sketch:
    """For each width, the smallest hashes of some training rows, and how often each came."""

    each: list[tuple[np.ndarray, np.ndarray]]

    @staticmethod
    def of(rows: np.ndarray) -> "Sketch":
        counted = (np.unique(hashes, return_counts=True) for hashes in _runs(rows))
        return Sketch(
            [(hashes[:_KEPT].copy(), counts[:_KEPT].copy()) for hashes, counts in counted]
        )

    def __add__(self, other: "Sketch") -> "Sketch":
        each = []
        for pair in zip(self.each, other.each, strict=True):
            hashes, counts = map(np.concatenate, zip(*pair, strict=True))
            hashes, places = np.unique(hashes, return_inverse=True)
            each.append((hashes[:_KEPT], np.bincount(places, counts)[:_KEPT]))
        return Sketch(each)

    def fingerprint(self) -> Fingerprint | None:
        """With the shortest runs that tell rows apart. None if the data repeats itself too much."""
        for width, (hashes, counts) in zip(_WIDTHS, self.each, strict=True):
            once = counts == 1
            # Where even the longest runs come twice, a stretch was logged twice, which is no luck.
            lucky = np.sum(counts == 2) if width < _WIDTHS[-1] else 0
            if 2 * once.sum() > len(once) and lucky <= _COINCIDENCES * once.sum():
                limit = int(hashes[-1]) if len(hashes) == _KEPT else 2**48
                return Fingerprint(width, hashes[once], limit)
        return None

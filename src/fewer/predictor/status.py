"""Puts the flags of rows into words."""

from collections.abc import Sequence

import numpy as np

from fewer.data.channels import Channel
from fewer.errors import counted, shown
from fewer.predictor.decoding import CLIPPED
from fewer.predictor.engine import WARMING_UP
from fewer.predictor.watching import FROZEN, OUT_OF_RANGE, SILENT

WORDS = {SILENT: "silent", FROZEN: "frozen", OUT_OF_RANGE: "out of range"}
NOTICEABLE = 0.05  # of the rows; an input that is lost on fewer is no news in a real log
_ROW_WORDS = {CLIPPED: "prediction clipped", WARMING_UP: "warming up"}


def status_of(flags: Sequence[int], channels: list[Channel]) -> str:
    """One row's, such as "silent: flow; out of range: pressure". Empty when all is well."""
    faults = []
    for flag, word in WORDS.items():
        names = [c.column for c, own in zip(channels, flags, strict=False) if own & flag]
        faults += [f"{word}: {', '.join(dict.fromkeys(names))}"] * bool(names)
    return "; ".join(faults + [words for flag, words in _ROW_WORDS.items() if flags[-1] & flag])


def statuses(flags: np.ndarray, channels: list[Channel]) -> np.ndarray:
    """Each row's, with "ok" when all is well."""
    texts, faulty = np.full(len(flags), "ok", object), flags.any(axis=1)
    if not faulty.any():
        return texts
    kinds, which = np.unique(flags[faulty], axis=0, return_inverse=True)
    texts[faulty] = np.array([status_of(own, channels) for own in kinds], object)[which.ravel()]
    return texts


class Tally:
    """Counts the rows on which each input had each fault."""

    def __init__(self, channels: list[Channel]) -> None:
        self._places = {channel.column: i for i, channel in enumerate(channels)}
        self._counts = np.zeros((len(WORDS), len(channels)), int)
        self.columns = list(self._places)
        self.rows = self.faulty = self.clipped = self.warming_up = 0

    def add(self, flags: np.ndarray) -> "Tally":
        self.rows += len(flags)
        if not flags.any():
            return self
        flags = flags[flags.any(axis=1)]
        self.faulty += len(flags)
        self.clipped += int(np.count_nonzero(flags[:, -1] & CLIPPED))
        self.warming_up += int(np.count_nonzero(flags[:, -1] & WARMING_UP))
        self._counts += [np.count_nonzero(flags[:, :-1] & flag, axis=0) for flag in WORDS]
        return self

    def of(self, column: str) -> dict[int, int]:
        """The rows with each flag."""
        return dict(zip(WORDS, self._counts[:, self._places[column]].tolist(), strict=True))

    def faults(self, flags: int = SILENT | FROZEN | OUT_OF_RANGE, least: float = 0) -> list[str]:
        """A clause for each input's fault among `flags` that is on over `least` of the rows."""
        return [
            f"{shown(column)} was {WORDS[flag]} on {counted(count, 'row')}"
            for column in self._places
            for flag, count in self.of(column).items()
            if flag & flags and count > least * self.rows
        ]

    def summary(self) -> str:
        """A sentence, or nothing if every row was ok."""
        counts = {
            "the prediction was clipped": self.clipped,
            "the model was warming up": self.warming_up,
        }
        rows = [f"{what} on {counted(count, 'row')}" for what, count in counts.items() if count]
        clauses = "; ".join(self.faults() + rows)
        return clauses and f"Not ok on {self.faulty:,} of {counted(self.rows, 'row')}: {clauses}."

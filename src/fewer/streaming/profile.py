"""What the target usually does at each position of its period."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fewer.streaming.gauge import Gauge

PERIODS = 16  # that the average spans


@dataclass
class Profile:
    usual: np.ndarray  # by position, as are the next two
    latest: np.ndarray
    visits: np.ndarray
    peak: int = -1  # the position that stands out most

    @staticmethod
    def start(period: int) -> Profile:
        return Profile(np.zeros(period), np.zeros(period), np.zeros(period, np.int64))

    def learn(self, position: int, value: float, gauge: Gauge) -> None:
        usual, _ = self.at(position, gauge)
        self.visits[position] = visits = min(self.visits.item(position) + 1, PERIODS)
        self.usual[position], self.latest[position] = usual + (value - usual) / visits, value

    def at(self, position: int, gauge: Gauge) -> tuple[float, float]:
        """The usual and the latest value there or, until there is one, the latest anywhere."""
        if not self.visits.item(position):
            return gauge.last, gauge.last
        # The range forgets a wild spell much sooner than an average does.
        return gauge.within(self.usual.item(position)), self.latest.item(position)

    def find_peak(self) -> None:
        if self.visits.all():
            distances = np.abs(self.usual - self.usual.mean())
            # The first of equals, whatever the rounding: with two positions, both are as far.
            self.peak = int(np.argmax(distances >= (1 - 1e-6) * distances.max()))

"""What the target usually does at each position of its period."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fewer.streaming.ranges import RecentRange

PERIODS = 16  # that the average spans, which leaves it a fifth of the noise
MOVED = 3e4  # times the cycle's swing; the models' sums lose their precision as far out


@dataclass
class Season:
    usual: np.ndarray  # by position, as are the next two
    latest: np.ndarray
    visits: np.ndarray
    peak: int = -1  # the position that stands out most

    @staticmethod
    def start(period: int) -> Season:
        return Season(np.zeros(period), np.zeros(period), np.zeros(period, np.int64))

    def learn(self, position: int, value: float, recent: RecentRange) -> None:
        usual, _ = self.at(position, recent)
        self.visits[position] = visits = min(self.visits.item(position) + 1, PERIODS)
        self.usual[position], self.latest[position] = usual + (value - usual) / visits, value

    def at(self, position: int, recent: RecentRange) -> tuple[float, float]:
        """The usual and the latest value there or, until there is one, the latest anywhere."""
        if not self.visits.item(position):
            return recent.last, recent.last
        # The range forgets a spell of outliers much sooner than an average does.
        return recent.within(self.usual.item(position)), self.latest.item(position)

    def follow_level(self) -> None:
        """Start the averages afresh once the whole cycle has moved far from them.

        They would take hundreds of periods to forget a level that is many powers of ten away.
        """
        usual, latest = self.usual.tolist(), self.latest.tolist()
        far = MOVED * (max(latest) - min(latest))
        if far and all(abs(u - v) > far for u, v in zip(usual, latest, strict=True)):
            self.usual[:], self.visits[:] = latest, np.minimum(self.visits, 1)

    def find_peak(self) -> None:
        if self.visits.all():
            distances = np.abs(self.usual - self.usual.mean())
            # The first of equals, whatever the rounding: with two positions, both are as far.
            self.peak = int(np.argmax(distances >= (1 - 1e-6) * distances.max()))

"""One column's recent range, which tells a spike from a reading and keeps forecasts sane."""

import math
from dataclasses import dataclass

FAR = 3.0  # a reading this many ranges outside the range is doubted; noise never gets so far
PATIENCE = 12  # after so many far readings, even the farthest is a new level: faults are briefer
WARM_UP = 24  # changes of value that it takes to know a range to well within FAR
LARGEST = 1e45  # the sums hold sixth powers, which must not overflow


def reading(value: object) -> float:
    """`value` as a number, or NaN where it is no reading."""
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return math.nan
    return number if abs(number) < LARGEST else math.nan


@dataclass(slots=True)
class RecentRange:
    """The range spans the last one to two blocks of changes, so a stall doesn't shrink it."""

    block: int
    last: float = math.nan  # the latest reading that was believed
    low: float = math.inf
    high: float = -math.inf
    block_low: float = math.inf
    block_high: float = -math.inf
    changes: int = 0
    doubted: int = 0

    def believes(self, value: float) -> bool:
        """Take in a reading, and say whether it is fit to learn from."""
        if value != self.last:
            trusted = self.low <= value <= self.high or self.changes < WARM_UP
            near = value if trusted else self.within(value, FAR)
            if near != value and self.doubted < PATIENCE:
                # The range widens a step, so a new level or a recurring pulse is soon believed.
                self.doubted += 1
                self._cover(near)
                return False
            self.last = value
            self._cover(value)
        self.doubted = 0
        return True

    def within(self, value: float, ranges: float = 0.0) -> float:
        """`value`, held to no more than so many `ranges` outside the range."""
        margin = ranges * (self.high - self.low)
        return min(max(value, self.low - margin), self.high + margin)

    def limits(self) -> tuple[float, float]:
        """Where an expert's forecast may lie: a quarter beyond the range, but not across zero."""
        width = (self.high - self.low) / 4
        low, high = self.low - width, self.high + width
        return max(low, 0.0) if self.low >= 0 else low, min(high, 0.0) if self.high <= 0 else high

    def keep_sign(self, value: float) -> float:
        """`value`, at most halfway from the range to zero: sizes that are never zero stay so."""
        if self.low >= 0:
            return max(value, self.low / 2)
        return min(value, self.high / 2) if self.high <= 0 else value

    def _cover(self, value: float) -> None:
        self.changes += 1
        if self.changes % self.block == 0:
            self.low, self.high = self.block_low, self.block_high
            self.block_low, self.block_high = math.inf, -math.inf
        if value < self.block_low:
            self.block_low, self.low = value, min(self.low, value)
        if value > self.block_high:
            self.block_high, self.high = value, max(self.high, value)

"""One score of a task: what it stands for, and how it becomes a prediction."""

import math
from dataclasses import dataclass

import numpy as np

from fewer.data.angles import Circle, Wave
from fewer.storage import Content


@dataclass(frozen=True)
class Target:
    """prediction = clip(mean + scale*score, low, high), or where `change` is set,
    prediction = the target's present value + clip(scale*score, low, high).

    With a `reach`, what is clipped is a logarithm, which `unbent` then undoes. An angle has two
    scores of one name, each with its `wave`.
    """

    name: str  # of the output
    mean: float  # of the training labels
    sd: float
    scale: float
    low: float
    high: float
    change: bool = False
    floored: bool = False  # whether no prediction is negative
    source: str | None = None  # the user's column, where several horizons share it
    ahead: int | None = None  # and this one's horizon
    circle: Circle | None = None
    wave: Wave | None = None
    reach: float = 0.0  # from the mean down to where the logarithm ends; 0 for none
    lift: float = 0.0  # makes up for the mean of a logarithm lying below that of the target

    @property
    def column(self) -> str:
        return self.source or self.name

    def bent(self, values: np.ndarray) -> np.ndarray:
        """A logarithm that leaves values near the mean as they are."""
        if not self.reach:
            return values
        return self.mean + self.reach * np.log1p(
            np.maximum((values - self.mean) / self.reach, -0.999)
        )

    def unbent(self, values: np.ndarray) -> np.ndarray:
        if not self.reach:
            return values
        return self.mean + self.reach * np.expm1((values + self.lift - self.mean) / self.reach)

    @property
    def floor(self) -> float:
        return 0.0 if self.floored else -math.inf

    def to_data(self) -> Content:
        return {
            "name": self.name,
            "mean": self.mean,
            "sd": self.sd,
            "scale": self.scale,
            "low": self.low,
            "high": self.high,
            "change": self.change,
            "floored": self.floored,
            "source": self.source,
            "ahead": self.ahead,
            "circle": self.circle and {"period": self.circle.period, "start": self.circle.start},
            "sine": self.wave and self.wave.sine,
            "reach": self.reach,
            "lift": self.lift,
        }

    @staticmethod
    def from_data(data: Content) -> "Target":
        circle = (own := data["circle"]) and Circle(float(own["period"]), float(own["start"]))
        return Target(
            name=data["name"],
            mean=float(data["mean"]),
            sd=float(data["sd"]),
            scale=float(data["scale"]),
            low=float(data["low"]),
            high=float(data["high"]),
            change=bool(data["change"]),
            floored=bool(data["floored"]),
            source=data["source"],
            ahead=data["ahead"],
            circle=circle,
            wave=circle and circle.waves[bool(data["sine"])],
            reach=float(data["reach"]),
            lift=float(data["lift"]),
        )

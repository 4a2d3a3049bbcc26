"""The models that take over while a sensor is lost."""

from dataclasses import dataclass

from fewer.predictor.parts import Parts


@dataclass(frozen=True, eq=False)
class Fallback:
    """Parts that were fitted without one sensor."""

    columns: tuple[str, ...]  # the sensor's. It is lost if any of them is
    parts: Parts

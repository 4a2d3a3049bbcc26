"""What fewer's own models have in common."""

from collections.abc import Iterator
from typing import ClassVar

from fewer.training.problem import Recipe


class Model:
    name: ClassVar[str]
    tabular: bool

    @property
    def abilities(self) -> frozenset[str]:
        return frozenset()

    def smaller(self) -> Iterator[Recipe]:
        """Ever smaller versions of this model, for a device with little memory."""
        return iter(())

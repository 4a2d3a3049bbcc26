"""The built-in terms. None of them changes when an input is rescaled."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from fewer.data.channels import Channel
from fewer.data.sources import Source
from fewer.terms import Term

# Ways to look back, in order of use, since wide data starts with only the first few.
LOOKS: tuple[tuple[Callable[[Term, int], Term], int], ...] = (
    (Term.lag, 0),
    *((Term.mean, rows) for rows in (4, 16)),
    *((Term.lag, rows) for rows in (1, 2, 3, 4)),
    *((Term.mean, rows) for rows in (2, 8, 32)),
    *((Term.lag, rows) for rows in (5, 6, 8, 12, 16, 24)),
)
_SD_WINDOWS = (4, 16)


@dataclass(frozen=True)
class Signal:
    """A source, seen as it is or through a lag or a moving average."""

    source: Source
    look: int
    rich: bool  # whether to offer the terms that mainly make a formula exact and short

    @property
    def channel(self) -> Channel:
        return self.source.channel

    @cached_property
    def linear(self) -> Term:
        view, rows = LOOKS[self.look]
        return view(self.source.base, rows)

    @cached_property
    def clipped(self) -> Term:
        """Curves are trusted only within the training range."""
        return self.linear.clip(
            self.channel.low - self.channel.level, self.channel.high - self.channel.level
        )

    @cached_property
    def _centre(self) -> float:
        centre = self.channel.mean - self.channel.level
        return centre if abs(centre) > 0.25 * self.channel.sd else 0.0

    @cached_property
    def factors(self) -> list[Term]:
        """For products: centred, then as it is where that differs and zero is near."""
        if self.channel.category is not None:
            return [self.linear]
        centred = self.clipped.scaled(self._centre)
        return list(dict.fromkeys([centred, self.clipped] if self.rich else [centred]))

    def curves(self) -> list[Term]:
        channel = self.channel
        if channel.category is not None:
            return []

        def z(width: float) -> Term:
            return self.clipped.scaled(self._centre, width * channel.sd)

        reach = max(channel.high - channel.mean, channel.mean - channel.low) / channel.sd
        widths = [max(width, reach / 4) for width in ((1, 2) if self.rich else (2,))]
        curves = [factor**2 for factor in self.factors]
        curves += [z(0.5).tanh(), z(1).tanh(), abs(self.factors[0])]
        curves += [z(sign * width).exp() for width in widths for sign in (1, -1)]
        positive = channel.low > 0 and not channel.far
        curves += [self.clipped.log()] if positive else []
        if self.rich:
            curves += [self.factors[0] ** 3, self.clipped**-1 if positive else z(1).log_square()]
            curves += [self.clipped.sqrt()] if channel.low >= 0 and not channel.far else []
        return curves

    def spreads(self) -> list[Term]:
        wanted = self.channel.category is None and self.source.remembered and not self.look
        return [self.clipped.sd(rows) for rows in _SD_WINDOWS if wanted]

    def products(self, other: "Signal") -> list[Term]:
        if self.channel.column == other.channel.column and self.channel.category is not None:
            return []
        return list(dict.fromkeys(self.factors[k] * other.factors[k] for k in (0, -1)))


def loosened(term: Term) -> Term:
    """A built-in term whose readings may go a range further, but not to or across zero."""
    if term.op != "clip":
        return replace(term, args=tuple(map(loosened, term.args)))
    low, high = term.numbers
    return term.args[0].clip(low / 2 if low >= 0 else 2 * low - high, 2 * high - low)

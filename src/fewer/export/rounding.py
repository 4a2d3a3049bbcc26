"""What integer arithmetic costs in accuracy. Python works it out, without a compiler."""

from dataclasses import dataclass

import numpy as np

from fewer.data.arrange import Arranged
from fewer.data.channels import expand
from fewer.errors import InputError, counted, in_words
from fewer.export.layout import Layout
from fewer.predictor.excerpt import Excerpt
from fewer.predictor.parts import StateReadout
from fewer.predictor.predictor import Predictor

# Either is less than another seed changes, so rounding is never what decides a model's worth.
_MOST_GROWTH, _MOST_WRONG = 0.02, 0.005
_HARMLESS = 1e-4  # of a target's SD: a float's own rounding, which even a perfect fit must bear
_MOST_ROWS = 20_000  # more change no digit of the result, and take memory


@dataclass(frozen=True)
class Rounding:
    rows: int  # that it was measured on
    real: bool  # whether they were readings, rather than made up from the training ranges
    rms: dict[str, float]  # of the difference from `predict`, for each output, in its units
    largest: float  # of those differences on a single row, in any output
    growth: float  # as a share of a target's error, or with classes, of all answers
    classes: bool
    states: bool = False  # whether the model has states, in which rounding errors may add up

    @staticmethod
    def measure(
        predictor: Predictor, layout: Layout, errors: dict[str, float], rows: Excerpt | None = None
    ) -> "Rounding":
        """`errors` is each target's expected RMSE. Without `rows`, the model's own serve."""
        real = rows or predictor.excerpt
        rows, task = real or Excerpt.made_up(predictor.channels), predictor.task
        count, slow = len(rows.starts), _has_states(predictor)
        rows = _repeated(rows) if slow else rows
        exact = task.decode(predictor.engine.scores(rows.values, rows.starts))
        rounded = task.decode(layout.rounded(rows.values, rows.starts))
        differences = task.output_residuals(exact, rounded)
        rms, largest = np.sqrt(np.mean(differences**2, axis=0)), float(np.abs(differences).max())
        by_output = {t.name: own for t, own in zip(task.outputs.targets, rms.tolist(), strict=True)}
        if task.continuous:
            # Rounding is unrelated to the model's own errors, so their squares add up.
            with np.errstate(all="ignore"):
                each = np.hypot(1, rms / [errors.get(name, 0) for name in by_output]) - 1
            growth = np.where(rms <= _HARMLESS * task.outputs.scale, 0, each).max()
        else:
            # An answer that rounding changes is less likely to be right, by the model's own odds.
            answered = exact[np.arange(len(exact)), rounded.argmax(axis=1)]
            growth = np.mean(exact.max(axis=1) - answered)
        return Rounding(
            count, real is not None, by_output, largest, float(growth), not task.continuous, slow
        )

    def describe(self) -> str:
        rows = counted(self.rows, "real row" if self.real else "made-up row")
        largest = f"the largest difference is {self.largest:.2g}, on {rows}"
        if self.classes:
            moved = f"probabilities move by an RMS of up to {max(self.rms.values()):.2g}"
            return f"adds {100 * self.growth:.2f} points of wrong answers ({moved}; {largest})"
        sizes = in_words((f"{rms:.2g} in {name!r}" for name, rms in self.rms.items()), 4)
        return f"adds {self.growth:.2%} to the error (an RMS of {sizes}; {largest})"

    def check(self) -> None:
        if not self.growth <= (_MOST_WRONG if self.classes else _MOST_GROWTH):
            other = "a model with smaller weights, as a larger ridge gives"
            if self.states:
                other = "from fewer rows a second, since integers can't hold so slow a state"
            raise InputError(
                f"Rounding to integers would spoil this model: it {self.describe()}. Export it "
                f"with floats, or select {other}."
            )


def _has_states(predictor: Predictor) -> bool:
    return any(isinstance(part, StateReadout) for _, part in predictor.parts)


def _repeated(rows: Excerpt) -> Excerpt:
    """Again and again as one recording, which gives a slow state's errors time to add up."""
    values = np.resize(rows.values, (_MOST_ROWS, rows.values.shape[1]))
    return Excerpt(values, np.arange(_MOST_ROWS) == 0)


def excerpt_of(predictor: Predictor, arranged: Arranged) -> Excerpt:
    """New rows, as the model's terms get them."""
    watch, starts = predictor.watch, arranged.clock.starts[:_MOST_ROWS]
    if not len(starts):
        raise InputError("There are no rows to measure the rounding on.")
    raw = expand(arranged.inputs, predictor.engine.keys)[:_MOST_ROWS]
    return Excerpt(watch.read(raw, starts | predictor.tabular)[0], starts)

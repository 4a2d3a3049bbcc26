"""Scores a finished selection on test data, and explains an error that wasn't expected."""

from collections.abc import Iterable, Iterator

import numpy as np

from fewer.data.arrange import Arranged
from fewer.errors import in_words, number
from fewer.predictor.engine import LOST
from fewer.predictor.status import NOTICEABLE
from fewer.selection.evaluation import FEWEST_LABELS, Evaluation, on_training_rows
from fewer.selection.samples import Plotted
from fewer.selection.summary import Outcome


def evaluate(outcome: Outcome, batches: Iterable[Arranged]) -> float:
    """The error on data that took no part in any choice.

    It is noted in the selection, in place of any earlier test.
    """
    selection, predictor, _ = outcome
    found = Evaluation.of(predictor, selection, ((own, ()) for own in batches), own_metric=True)
    error = selection.test_error = found.error
    selection.test_target_errors = found.target_errors
    selection.test_confusion = found.class_figures.get("confusion")
    labelled = ~np.isnan(found.trace.truth).all(axis=1)
    rows, recordings, seconds, truth, answers = (own[labelled] for own in found.trace)
    count = found.whole.labels
    selection.test_scored = Plotted.among(count, rows, seconds, recordings, truth, answers[:, 0])
    others = [note for note in selection.notes if note not in selection.test_notes]
    selection.test_notes = list(_surprises(found, error, found.expected_range))
    selection.notes = [*others, *selection.test_notes]
    return error


def _surprises(found: Evaluation, error: float, expected: list[float] | None) -> Iterator[str]:
    if share := found.trained_share:
        yield f"The test data isn't new. {on_training_rows(share)}"
    if expected is None or (share and error < expected[1]):
        return
    low, high = expected
    if low <= error <= high or not found.task.exceeds(max(error, high), 0, 0):
        return
    show = found.metric.show
    outside = f"outside the expected range of {show(low)} to {show(high)}"
    if error < low:
        yield f"The test error is {outside}, and lower: these rows are easier than most."
        return
    yield f"The test error is {outside}: the model does worse on these rows."
    yield from list(_differences(found)) or [
        "No input has shifted much, and no steady bias explains it, so the way "
        "that the inputs relate to the target may have changed."
    ]


def _differences(found: Evaluation) -> Iterator[str]:
    if found.whole.labels < FEWEST_LABELS:
        yield f"With fewer than {FEWEST_LABELS} test labels, that may be chance."
    if biases := [
        f"{name} is predicted {number(abs(bias))} too {'high' if bias > 0 else 'low'}"
        for name, bias in found.large_biases.items()
    ]:
        yield f"Much of that is a bias: on average, {in_words(biases, 4)}."
    if shifts := [shift.describe() for shift in found.shifts]:
        yield f"Shifted from the training range: {in_words(shifts, 6)}."
    if lost := found.tally.faults(LOST, NOTICEABLE):
        yield f"In the test data, {in_words(lost, 3)}."

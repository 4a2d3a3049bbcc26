"""Leaves out glitches in the targets. One of them can outweigh all other labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewer.data.channels import Channel
from fewer.data.outliers import LIKE_SIZE, glitches, label_bounds, outlier_note
from fewer.diagnostics.preliminary import PreliminaryFit


def without_outliers(fit: PreliminaryFit) -> PreliminaryFit:
    """Far-out labels are dropped, unless the inputs foresee them."""
    data = fit.data
    bounds = label_bounds(data.scores)
    beyond = np.nan_to_num(data.scores - data.scores.clip(*bounds))
    if not data.repair or not beyond.any():
        return fit
    tamed = fit.on(data.relabelled(data.targets - beyond * data.task.scale))
    expected, used = tamed.data.scores - tamed.residuals, data.channels_of(fit.inputs)
    channels = [data.channels[i] for i in used]
    found = outlying(data.scores, bounds, expected, channels, data.values[:, used])
    if not found.any():
        return fit
    targets, notes = np.where(found, np.nan, data.targets), []
    for k in np.flatnonzero(found.any(axis=0)):
        rows = np.flatnonzero(found[:, k])
        labels = data.task.as_outputs(data.targets[rows])[:, data.task.output_of[k]]
        notes.append(
            outlier_note(
                data.task.targets[k].column, data.clock.source[rows + data.task.horizons[k]], labels
            )
        )
        if data.present is not None and not data.task.changes[k]:
            # A forecast from a glitch says nothing either.
            targets[np.isin(data.present[:, k], labels), k] = np.nan
    for cosine in data.task.cosines:  # an angle goes as a whole
        waves = targets[:, cosine : cosine + 2]
        waves[np.isnan(waves).any(axis=1)] = np.nan
    given = data.targets if data.given is None else data.given
    return fit.on(replace(data.relabelled(targets, *dict.fromkeys(notes)), given=given))


def outlying(
    scores: np.ndarray,
    bounds: np.ndarray,
    expected: np.ndarray,
    channels: Sequence[Channel],
    values: np.ndarray,
) -> np.ndarray:
    """Which true scores are glitches, given their predictions and the channels' `values`."""
    mean, sd, low, high = np.reshape([(c.mean, c.sd, *c.limits) for c in channels], (-1, 4)).T
    clipped = ((values == low) | (values == high)).any(axis=1, keepdims=True)
    # A spike is a glitch itself, and so no witness.
    readings, expected = (np.where(clipped, np.nan, x) for x in ((values - mean) / sd, expected))
    each = zip(scores.T, bounds.T, expected.T, strict=True)
    return np.column_stack(
        [glitches(column, tuple(ends), readings, predicted) for column, ends, predicted in each]
    )


def bounds_for_more_rows(real: np.ndarray) -> np.ndarray:
    """From true scores that have proved real. Events of a like size need no new proof."""
    low, high = label_bounds(real)
    least, greatest = np.nanmin(real, axis=0), np.nanmax(real, axis=0)
    return np.array(
        [
            np.where(least < low, LIKE_SIZE * least, low),
            np.where(greatest > high, LIKE_SIZE * greatest, high),
        ]
    )
